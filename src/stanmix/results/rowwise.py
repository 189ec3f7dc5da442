"""Posterior averages for every row, without a rows-by-draws array."""

from collections.abc import Callable

import numpy as np

from stanmix.arrays import Floats, chunks, evenly, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.ensemble import Ensemble

# Points of any strata to (N, C) values.
RowFunction = Callable[[Points], Floats]

_AVERAGING_CELLS = 40_000_000
_FEWEST_DRAWS = 250


def interpolated(points: Points, costly: RowFunction, cheap: RowFunction, knots: int) -> Floats:
    """`costly` at every point, though evaluated at only about `knots` in each stratum.

    `cheap` is a close guess, such as the same answer from a single draw. Only the gap between
    the two is interpolated, and that gap shrinks as the rows grow many.
    """
    strata = points.by_stratum()
    chosen = []
    for members in strata:
        members = members[np.argsort(points.x[members])]
        x = points.x[members]
        picks = np.flatnonzero(np.diff(x, prepend=-np.inf))
        if len(picks) > knots:
            by_width = np.searchsorted(x, np.linspace(x[0], x[-1], knots // 2, endpoint=False))
            picks = picks[evenly(len(picks), knots // 2)]
            picks = np.union1d(picks, np.searchsorted(x, x[by_width]))
        chosen.append(members[picks])
    at_knots = points[np.concatenate(chosen)]
    gaps = costly(at_knots) - cheap(at_knots)
    result = np.empty((len(points), gaps.shape[1]))
    for rows in chunks(len(points), 4):
        result[rows] = cheap(points[rows])
    pieces = np.split(gaps, np.cumsum([len(own) for own in chosen])[:-1])
    for members, own, gap in zip(strata, chosen, pieces, strict=True):
        for column, values in enumerate(gap.T):
            result[members, column] += np.interp(points.x[members], points.x[own], values)
    return result


def membership_by_draw(ensemble: Ensemble, points: Points) -> Floats:
    """(B, K, N)"""
    return softmax(likelihood.log_joint(ensemble.family, ensemble.params, points), axis=1)


def mean_membership(ensemble: Ensemble, points: Points) -> Floats:
    """(N, K) posterior probabilities of each component."""
    size, central = len(ensemble.components), ensemble.central()

    def averaged(at: Points) -> Floats:
        cells = len(at) * size * (8 if at.rounding else 1)
        some = ensemble.thinned(max(_FEWEST_DRAWS, _AVERAGING_CELLS // cells))
        total = np.zeros((size, len(at)))
        for rows in chunks(len(some), len(at) * size):
            total += membership_by_draw(some[rows], at).sum(axis=0)
        return total.T / len(some)

    knots = max(128, 2048 // len(ensemble.shares))
    shares = interpolated(points, averaged, lambda at: membership_by_draw(central, at)[0].T, knots)
    np.clip(shares, 0, 1, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
