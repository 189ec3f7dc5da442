"""A printed fit's table of parameters."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.model.naming import Quantity
from stanmix.model.position_text import angle_texts, degree_sign
from stanmix.model.spaces import Circle, Space

_MOST_ROWS = 60


def table_of(
    summary: pd.DataFrame, quantities: list[Quantity], space: Space
) -> tuple[pd.DataFrame, int]:
    """The summary's main rows as text, and how many more it has."""
    rows = {}
    shown = summary.loc[[name for q in quantities if q.kind != "detail" for name in q.names]]
    positions = [one.name for one in quantities if one.kind == "position"]
    for name, *values, bulk, tail, r_hat in shown.head(_MOST_ROWS).itertuples():
        # Two digits of the sd, and the same decimal places across the row.
        places = 1 - int(np.floor(np.log10(values[1]))) if values[1] > 0 else 3
        cells = [f"{x:.{max(places, 0)}f}" if places < 7 else _small(x, places) for x in values]
        if isinstance(space, Circle) and name in positions:
            cells = _angle_cells(space, np.array(values), cells, max(places, 0))
        rows[name] = [*cells, f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.3f}"]
    levels = sum(len(q.labels) for q in quantities if q.kind == "detail" and "[" in q.name)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=summary.columns)
    return table, len(shown) - len(rows) + levels


def _angle_cells(circle: Circle, values: Floats, plain: list[str], places: int) -> list[str]:
    """A row of the summary as clock times or bearings, if its units are those."""
    sd, sign = values[1], degree_sign(circle)
    if circle.name == "hours":
        spread = f"{60 * sd:.2g} min" if sd < 1.5 else f"{sd:.2g} h"
    elif sign:
        spread = plain[1] + sign
    else:
        return plain
    mean, *others = angle_texts(circle, np.delete(values, 1), places)
    return [mean, spread, *others]


def _small(value: float, places: int) -> str:
    digits = places + int(np.floor(np.log10(abs(value)))) + 1 if value else 1
    return f"{value:.{max(digits, 2)}g}"
