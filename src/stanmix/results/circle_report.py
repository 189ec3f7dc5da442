"""What a printed fit says of the shape of a density on the circle."""

import numpy as np

from stanmix.model import answers
from stanmix.model.ensemble import Ensemble
from stanmix.model.peaks import LIKELY, SURE, peak_table
from stanmix.model.position_text import angle_texts
from stanmix.model.regression import GROUP
from stanmix.model.spaces import Circle
from stanmix.parsing.labels import label_titles
from stanmix.results.evidence import Evidence

_DRAWS, _MOST_GROUPS = 1000, 12


def shape_lines(evidence: Evidence) -> list[str]:
    """A heading and the peaks, unless one mean says it all; by group, if a few have own curves."""
    model, circle = evidence.model, evidence.model.space
    if not isinstance(circle, Circle) or not (model.smooth or model.k > 1):
        return []
    population, titles = evidence.population.thinned(_DRAWS), ["All rows"]
    if model.smooth and 0 < len(model.groups) <= _MOST_GROUPS:
        population = population.split_by((GROUP,))
        titles = label_titles(population.groups)
    elif model.regression.moves_components and not model.smooth:
        return []
    texts = [_shape(circle, one) for one in population.each_group()]
    if model.groups or model.regression.formulas:
        texts = list(map("{}: {}".format, titles, texts))
    return ["Peaks, with 95% intervals", *texts]


def _shape(circle: Circle, ensemble: Ensemble) -> str:
    table = peak_table(ensemble, 0.95).query(f"probability >= {LIKELY}")
    peaks = [
        "{} ({} to {}".format(*angle_texts(circle, np.array(values)))
        + (")" if round(chance, 2) >= SURE else f"; probability {chance:.2f})")
        for *values, chance in table.itertuples(index=False)
    ]
    text = ", ".join(peaks) or "None is likely"
    if circle.name != "hours":
        return f"{text}."
    level = np.quantile(answers.activity_level(ensemble), [0.5, 0.025, 0.975])
    return "{}. Activity level {:.2f} ({:.2f} to {:.2f}).".format(text, *level)
