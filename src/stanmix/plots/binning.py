"""Bins that suit rounded values, and the counts in them. All values are internal."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, chunks
from stanmix.data.lattices import find_lattice
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.data.rounding import Rounding
from stanmix.data.snapping import snapped
from stanmix.model.spaces import TURN, Circle, Line

# A few tied directions are more likely exact than rounded to half a turn or a quarter.
_FEWEST_CELLS = 8
# Keeps a value that lies on an edge, such as 09:00, in the bin that starts there.
_NUDGE = 1e-9


def with_lattice(observations: Observations, rounding: str = "nearest") -> Observations:
    """With the lattice of tied values as their rounding, if they have none.

    A lattice too fine to matter to the likelihood still gives a histogram false spikes.
    """
    if observations.rounding:
        return observations
    rows, space = observations.rows, observations.space
    lattice = find_lattice(rows.ties, space) if rows.ties.many else None
    if not lattice or (
        isinstance(space, Circle) and space.period / lattice.step < _FEWEST_CELLS - 0.5
    ):
        return observations
    found = Rounding(lattice.step, rounding == "down", lattice.ratio, inferred=True)
    return snapped(replace(observations, rounding=found), lattice, pd.Series(rows.y))


def cells_per_turn(points: Points) -> int:
    """How many rounding intervals go round the circle, or 0 for exact values."""
    return round(TURN * points.space.scale / points.rounding.step) if points.rounding else 0


def circle_edges(points: Points, start: float, bins: int) -> Floats:
    """About `bins` bins round the circle from about `start`, holding whole rounding intervals."""
    if not (cells := cells_per_turn(points)):
        return start + np.linspace(0, TURN, bins + 1)
    step, known_edge = TURN / cells, points[:1].intervals[0][0]
    first: float = known_edge + step * np.floor((start - known_edge) / step + _NUDGE)
    equal = [n for n in range(int(0.6 * bins) + 1, int(1.5 * bins) + 1) if cells % n == 0]
    bins = min(equal, key=lambda n: abs(n - bins), default=min(bins, cells))
    return first + step * np.rint(np.linspace(0, cells, bins + 1))


def line_edges(points: Points, low: float, high: float, bins: int) -> Floats:
    """About `bins` bins from `low` to `high`, which for rounded points are ends of intervals."""
    edges, rounding, space = np.linspace(low, high, bins + 1), points.rounding, points.space
    if rounding is None:
        return edges
    if isinstance(space, Line) and space.log and not rounding.ratio:
        # Equal steps in y shrink along a log axis, so each edge finds its own nearest one.
        y = space.from_internal(edges)
        snapped = y[-1] - rounding.step * np.rint((y[-1] - y[1:]) / rounding.step)
        inside = np.unique(snapped[snapped > y[0] * (1 + _NUDGE)])
        return np.append(low, space.to_internal(inside))
    step = rounding.step / space.scale
    cells = max(1, round((high - low) / step))
    stride = max(1, round(cells / bins))
    return np.append(low + step * np.arange(0, max(1, cells - stride // 2), stride), high)


def extents(points: Points) -> tuple[Floats, Floats]:
    """The ends of uncensored points' intervals, which are equal for exact values."""
    if points.rounding is None:
        return points.x, points.x
    low, high = points.intervals
    # On a log axis, an interval that reaches down to 0 has no lower end to draw.
    return np.where(np.isfinite(low), low, 2 * points.x - high), high


def counts_in(points: Points, edges: Floats) -> Floats:
    """The uncensored points in each bin; on a circle the edges span one turn.

    A rounded point that straddles an edge is shared in proportion to its interval.
    """
    circular = points.space.circular
    x = edges[0] + (points.x - edges[0] + _NUDGE) % TURN if circular else points.x
    if points.rounding is None:
        return np.histogram(x, edges, weights=points.count)[0]
    low, high = extents(points)
    width = high - low
    if circular:
        low = x - _NUDGE - width / 2
    below = np.zeros(len(edges))
    for rows in chunks(len(points), len(edges)):
        for turn in (-TURN, 0, TURN) if circular else (0,):
            share = (edges[:, None] - (low[rows] + turn)) / width[rows]
            # Rounding drops the slivers that floating point leaves across an aligned edge.
            below += np.clip(share, 0, 1).round(6) @ points.count[rows]
    return np.diff(below).round(6)
