"""A rose's mean vectors: an arrow, an arc for its direction's interval, and their numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Complexes
from stanmix.data.points import Points
from stanmix.model.spaces import TURN
from stanmix.parsing.labels import Label, places_of
from stanmix.plots.dial import RIM, Dial
from stanmix.plots.style import INK, Facets, p9
from stanmix.results.description import MeanVector
from stanmix.results.fit import Fit

_ARC_RADIUS, _HEAD = RIM + 0.055, 0.09


def of_data(panels: list[Points], prob: float) -> list[MeanVector]:
    return [
        MeanVector.of_sample(
            one.x, one.count, prob, one.rounding.step / one.space.scale if one.rounding else 0
        )
        for one in panels
    ]


def of_fit(
    fit: Fit, by: tuple[str, ...], levels: tuple[Label, ...], prob: float, accept: Any
) -> list[MeanVector | None]:
    """One for each level, or None where the fit has no answer, as for a level of controls."""
    directions, lengths = (
        pd.DataFrame(answer(by=list(by), accept=accept))
        for answer in (fit.mean_direction, fit.resultant_length)
    )
    angles = directions.to_numpy() / fit.model.space.scale
    return [
        None if j < 0 else MeanVector.of_draws(angles[:, j], lengths.to_numpy()[:, j], prob)
        for j in (places_of(levels, list(directions.columns)) if by else [0])
    ]


def vector_layers(
    dial: Dial, vectors: Sequence[MeanVector | None], facets: Facets, below: float
) -> list[Any]:
    """A vector for each panel, with its numbers that far `below` the centre."""
    paths, texts = [], []
    for panel, vector in enumerate(vectors):
        if vector is not None:
            paths += [(panel, *path) for path in _paths(dial, vector)]
            texts.append({"panel": panel, "x": 0, "y": -below, "text": _text(dial, vector)})
    if not texts:
        return []
    table = pd.concat(
        dial.whole.table(np.angle(z), np.abs(z), panel=panel, part=part, path=number)
        for number, (panel, part, z) in enumerate(paths)
    )
    looks: dict[str, dict[str, Any]] = {
        "arrow": {"size": 0.7 if facets.small else 1, "linejoin": "round", "lineend": "round"},
        "arc": {"size": 1.2 if facets.small else 1.6},
        "ring": {"size": 0.5, "linetype": "dotted"},
    }
    mapping = p9.aes("x", "y", group="path")
    numbers, size = facets.placed(pd.DataFrame(texts)), 7 if facets.small else 9
    return [
        *(
            p9.geom_path(mapping, facets.placed(own), color=INK, **looks[str(part)])
            for part, own in table.reset_index(drop=True).groupby("part")
        ),
        p9.geom_text(p9.aes("x", "y", label="text"), numbers, size=size, va="top", color=INK),
    ]


def _paths(dial: Dial, vector: MeanVector) -> list[tuple[str, Complexes]]:
    """As complex numbers on the dial's face, where an axis has two ends."""
    paths = []
    if vector.arc is None:
        paths.append(("ring", _ARC_RADIUS * np.exp(1j * np.linspace(0, TURN, 49))))
    for end in range(dial.ends):
        if vector.arc is not None:
            angles = dial.on_face(np.linspace(*vector.arc, 24), end)
            paths.append(("arc", _ARC_RADIUS * np.exp(1j * angles)))
        if vector.length:
            tip = RIM * vector.length
            barb = tip - min(_HEAD, tip / 2) * np.exp(0.45j)
            arrow = np.array([0, tip, barb, tip, barb.conjugate()])
            paths.append(("arrow", arrow * np.exp(1j * dial.on_face(vector.direction, end))))
    return paths


def _text(dial: Dial, vector: MeanVector) -> str:
    length = f"R = {vector.length:.2f}"
    if vector.arc is None:
        what = "axis" if dial.ends > 1 else "time" if dial.is_clock else "direction"
        return f"No clear mean {what}\n{length}"
    values = dial.circle.from_internal(np.array([vector.direction, *vector.arc]))
    middle, lower, upper = dial.estimate_texts(values)
    return f"Mean {middle} ({lower} to {upper})\n{length}"
