"""What a printed fit says of the shape of a density on the circle."""

import numpy as np

from stanmix.model import answers
from stanmix.model.ensemble import Ensemble
from stanmix.model.peaks import LIKELY, SURE, peak_table
from stanmix.model.position_text import angle_texts
from stanmix.model.spaces import Circle
from stanmix.model.terms import CURVE
from stanmix.parsing.labels import label_titles
from stanmix.results.evidence import Evidence

_MOST_GROUPS = 12


def shape_lines(evidence: Evidence) -> list[str]:
    """A heading and the peaks, unless one mean says it all; by level, if a few have own curves."""
    model, circle = evidence.model, evidence.model.space
    if not isinstance(circle, Circle) or not (model.smooth or model.k > 1):
        return []
    if model.regression.moves_components and not model.smooth:
        return []
    cells = evidence.observations.rows.cells
    factors = [
        name
        for name in model.regression.covariates([CURVE])
        if len(cells.only([name]).distinct()[0]) <= _MOST_GROUPS
    ]
    population = evidence.population.split_by(tuple(factors[:1]))
    titles = label_titles(population.groups) if factors else ["All rows"]
    texts = [_shape(circle, one) for one in population.each_group()]
    if model.groups or model.regression.formulas:
        texts = list(map("{}: {}".format, titles, texts, strict=True))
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
