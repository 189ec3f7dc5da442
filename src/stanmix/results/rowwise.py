"""Posterior averages for every row, without a rows-by-draws array."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.ensemble import Ensemble
from stanmix.model.parameters import Params
from stanmix.model.specification import Model

# Points of any strata to (N, C) values.
type RowFunction = Callable[[Points], Floats]

_AVERAGING_CELLS = 40_000_000
_FEWEST_DRAWS = 250
# Where even those are too many, a row keeps its mean over a few draws if its sd is this small.
# That leaves a Monte Carlo error of about 0.001.
_FIRST_DRAWS, _SETTLED_SD, _MOST_UNSURE = 25, 0.005, 0.02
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


def ensemble_membership(ensemble: Ensemble, points: Points) -> Floats:
    """(B, K, N), where a point's cell is its group."""
    shares = softmax(likelihood.joint_of(ensemble.family, ensemble.values(points.cell), points), 1)
    summed: Floats = shares.reshape(len(shares), len(ensemble.components), -1, len(points)).sum(2)
    return summed


@dataclass(frozen=True)
class Members:
    """Draws that give memberships: parameters for the points' design, or an ensemble."""

    model: Model
    draws: Params | Ensemble

    def __len__(self) -> int:
        return len(self.draws)

    def __getitem__(self, rows: slice | Ints) -> Members:
        return replace(self, draws=self.draws[rows])

    @property
    def pieces(self) -> int:
        """How many densities a point needs in each draw."""
        draws = self.draws
        return self.model.size * (draws.weights.shape[3] if isinstance(draws, Ensemble) else 1)

    def by_draw(self, points: Points) -> Floats:
        """(B, K, N)"""
        if isinstance(self.draws, Ensemble):
            return ensemble_membership(self.draws, points)
        return softmax(likelihood.log_joint(self.model.family, self.draws, points), axis=1)

    def mean(self, points: Points) -> Floats:
        """(N, K) posterior probabilities of each component."""
        if self.model.size == 1:
            return np.ones((len(points), 1))
        draws = self.draws
        circular = self.model.space.circular
        central = draws.central() if isinstance(draws, Ensemble) else draws.central(circular)

        def averaged(at: Points) -> Floats:
            cells = len(at) * self.pieces * (8 if at.rounding else 1)
            if (count := _AVERAGING_CELLS // cells) >= _FEWEST_DRAWS:
                return self._moments(at, count)[0]
            mean, variance = self._moments(at, _FIRST_DRAWS)
            unsure = variance.max(axis=1) > _SETTLED_SD**2
            if unsure.mean() > _MOST_UNSURE:
                # In so wide a posterior, the other rows may change in rare draws.
                return self._moments(at, _FEWEST_DRAWS)[0]
            if unsure.any():
                mean[unsure] = self._moments(at[unsure], _FEWEST_DRAWS)[0]
            return mean

        def guessed(at: Points) -> Floats:
            guess: Floats = replace(self, draws=central).by_draw(at)[0].T
            return guess

        shares = interpolated(
            points, averaged, guessed, max(128, 2048 // (int(points.cell.max()) + 1))
        )
        np.clip(shares, 0, 1, out=shares)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def _moments(self, points: Points, draws: int) -> tuple[Floats, Floats]:
        """(N, K) means and variances over up to that many draws."""
        some, sums = self[evenly(len(self), draws)], np.zeros((2, self.model.size, len(points)))
        # Many draws go together, so that they share the work on each point.
        for block in chunks(len(points), min(len(some), 100) * self.pieces):
            own = points[block]
            for rows in chunks(len(some), len(own) * self.pieces):
                each = some[rows].by_draw(own)
                sums[..., block] += each.sum(axis=0), np.einsum("bkn,bkn->kn", each, each)
        mean, square = sums.mT / len(some)
        return mean, square - mean**2
