"""A costly posterior summary at every row, by interpolating between a few."""

from collections.abc import Callable

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly
from stanmix.data.points import Points

# Points of any strata to (N, C) values.
type RowFunction = Callable[[Points], Floats]

# Interpolating in a stratum this small would take longer than it saves.
_SMALL_STRATUM = 8


def interpolated(points: Points, costly: RowFunction, cheap: RowFunction, knots: int) -> Floats:
    """`costly` at every point, though evaluated at only about `knots` in each stratum.

    `cheap` is a close guess, such as the same answer from a single draw. Only the gap between
    the two is interpolated, and that gap shrinks as the rows grow many.
    """
    order, starts = points.by_stratum()
    sizes = np.diff(starts, append=len(order))
    large = sizes > _SMALL_STRATUM
    direct = order[~np.repeat(large, sizes)]
    strata = [order[a : a + size] for a, size in zip(starts[large], sizes[large], strict=True)]
    chosen = [_knots(points.x, members, knots) for members in strata]
    at_knots = points[np.concatenate([direct, *chosen])]
    gaps = costly(at_knots) - _in_chunks(cheap, at_knots)
    result = _in_chunks(cheap, points)
    own_gaps, *pieces = np.split(gaps, np.cumsum([len(direct), *map(len, chosen)])[:-1])
    result[direct] += own_gaps
    for members, own, gap in zip(strata, chosen, pieces, strict=True):
        for column, values in enumerate(gap.T):
            result[members, column] += np.interp(points.x[members], points.x[own], values)
    return result


def _in_chunks(function: RowFunction, points: Points) -> Floats:
    return np.concatenate([function(points[rows]) for rows in chunks(len(points), 4)])


def _knots(all_x: Floats, members: Ints, count: int) -> Ints:
    members = members[np.argsort(all_x[members])]
    x = all_x[members]
    picks = np.flatnonzero(np.diff(x, prepend=-np.inf))
    if len(picks) > count:
        by_width = np.searchsorted(x, np.linspace(x[0], x[-1], count // 2, endpoint=False))
        picks = np.union1d(picks[evenly(len(picks), count // 2)], np.searchsorted(x, x[by_width]))
    return members[picks]
