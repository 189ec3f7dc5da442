"""The data as marks under the axis."""

from typing import Any

import numpy as np
import pandas as pd

from stanmix.plots.scene import Scene
from stanmix.plots.style import p9

_MOST_MARKS = 800


def rug(scene: Scene, colour: str, low: float, high: float) -> list[Any]:
    """A mark between two heights for each value or, of many, for evenly spread ranks."""
    if not len(sample := scene.sample):
        return []
    ranks = np.linspace(0, sample.total, _MOST_MARKS, endpoint=False)
    marks = sample[np.unique(np.searchsorted(np.cumsum(sample.count), ranks, side="right"))]
    y = sample.space.from_internal(scene.in_window(marks.x))
    table = scene.placed(pd.DataFrame({"x": y, "panel": marks.cell}))
    mapping = p9.aes(x="x", xend="x", y=low, yend=high)
    return [p9.geom_segment(mapping, table, color=colour, alpha=0.6, size=0.3)]


def rug_note(*scenes: Scene) -> str:
    thinned = any(scene.sample.total > _MOST_MARKS for scene in scenes)
    return f"A rug marks up to {_MOST_MARKS} rows, evenly spread by rank" * thinned
