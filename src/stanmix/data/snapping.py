"""Rows moved onto the lattice that the bulk of them lie on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stanmix.data.lattices import Lattice
from stanmix.data.observations import Observations
from stanmix.data.rows import censored
from stanmix.parsing.columns import name_rows


def snapped(observations: Observations, lattice: Lattice | None, column: pd.Series) -> Observations:
    """With each stray in the interval that holds it, and a notice that names the strays."""
    rows, rounding, space = observations.rows, observations.rounding, observations.space
    if lattice is None or rounding is None:
        return observations
    distinct = np.append(rows.ties.values, np.unique(rows.y[rows.side != 0]))
    if np.array_equal(lattice.snapped(distinct, rounding.down), distinct):
        return observations
    held = lattice.holds(rows.y)
    strays = rows.usable & (rows.side == 0) & ~held
    y = np.where(held | strays, lattice.snapped(rows.y, rounding.down), rows.y)
    limits = np.array(observations.limits)
    at_point = np.isfinite(space.to_internal(limits)) if lattice.ratio else np.zeros(2, bool)
    at_point[at_point] = lattice.holds(limits[at_point])
    limits[at_point] = lattice.snapped(limits[at_point], rounding.down)
    lower, upper = map(float, limits)
    y, side = censored(space.canonical(y), rows.side, (lower, upper))
    notice = (
        f"`y` is {replace(rounding, inferred=False)}, except in {name_rows(column, strays)}, "
        "which were rounded the same way. Check them, or pass "
        + ("resolution=0 for exact values." if lattice.ratio else "`resolution` to set the step.")
    )
    rows = replace(rows, y=y, side=side, notice=notice if strays.any() else "")
    return replace(observations, rows=rows, limits=(lower, upper))
