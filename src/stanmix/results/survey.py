"""`Survey`: the population that the fitted rows stand for, given their survey weights."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, run_starts, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.design import Values
from stanmix.model.families import Family
from stanmix.model.parameters import Params
from stanmix.model.population import Cells, Population

# Rows times draws, beyond which rows are merged into runs: so many in all, or in each group.
_MOST_CELLS, _RUNS, _GROUP_RUNS = 40_000_000, 1000, 100
# With more, the one row that moves a run would add its own level's uncertainty to the whole.
_MOST_COEFFICIENTS = 100


class _Rows(NamedTuple):
    """Sorted by cell."""

    points: Points
    weights: Floats
    cell: Ints
    offsets: Floats  # added to the logs of their memberships

    def membership(self, family: Family, params: Params) -> Floats:
        """(B, K, N)"""
        return softmax(likelihood.log_joint(family, params, self.points) + self.offsets, axis=1)

    def in_runs(self, family: Family, central: Params, groups: Ints) -> _Rows:
        """With rows of like membership merged. A run keeps their weight, its bootstrap variance
        and their mean membership at `central`. One of them says how that moves with the draws.
        """
        shares = self.membership(family, central)[0] + 1e-300
        best = np.argsort(shares, axis=0)[-2:]
        # A run has one cell, and the same two likeliest components.
        kind = (self.cell * len(shares) + best[-1]) * len(shares) + best[0]
        doubt = np.take_along_axis(shares, best[:1], axis=0)[0]
        order = np.lexsort((doubt, kind))
        shares, doubt, weights = shares[:, order], doubt[order], self.weights[order]
        group = groups[self.cell]
        # Runs are shorter where membership is in doubt, since only there does it move.
        effort = weights * (0.05 + np.sqrt(doubt))
        effort *= max(_RUNS // (group[-1] + 1), _GROUP_RUNS) / np.bincount(group, effort)[group]
        starts = np.union1d(run_starts(kind[order]), run_starts(np.floor(effort.cumsum() - effort)))
        if 5 * len(starts) > len(order):
            return self
        totals, squares, doubts, means = (
            np.add.reduceat(weights * x, starts, axis=-1)
            for x in (1, weights / self.points.count[order], doubt, shares)
        )
        middles = np.searchsorted(np.cumsum(weights * doubt), doubts.cumsum() - doubts / 2)
        middles = np.clip(middles, starts, np.append(starts[1:], len(order)) - 1)
        counts = np.maximum(np.rint(totals**2 / squares), 1)
        points = replace(self.points[order[middles]], count=counts)
        return _Rows(points, totals, self.cell[starts], np.log(means / totals / shares[:, middles]))


@dataclass(frozen=True)
class Survey(Population):
    """In each draw, every row gets a component from its membership, and its weight is multiplied
    by an exponential variate. That is the Bayesian bootstrap, which adds the sampling error.
    """

    points: Points | None = None  # one for each of the `fitted` rows
    SHARE_PLACES: ClassVar[tuple[int, ...]] = ()

    def weighted(
        self, cells: Cells, places: Collection[int] | None
    ) -> Iterator[tuple[Values, Floats]]:
        assert self.points is not None
        model, rng = self.model, np.random.default_rng(0)
        cell = cells.places_of(self.fitted.table)
        order = np.argsort(cell, kind="stable")[np.count_nonzero(cell < 0) :]
        rows = _Rows(self.points[order], self.fitted.weights[order], cell[order], np.zeros(1))
        few_terms = model.regression.starts[-1] <= _MOST_COEFFICIENTS
        if few_terms and len(order) * len(self) > _MOST_CELLS:
            central = self._probes.central(model.space.circular)
            rows = rows.in_runs(model.family, central, cells.group)
        points, starts, each = rows.points, run_starts(rows.cell), rows.weights / rows.points.count
        design, groups = model.regression.design(cells.table, places), run_starts(cells.group)
        # Draws that go together evaluate fixed kernels only once.
        for members in chunks(len(self), len(points) * model.size // (10 if model.smooth else 1)):
            params = self.params[members]
            weights = _bootstrapped(rows.membership(model.family, params), points.count, rng)
            weights *= each
            if len(starts) < len(points):
                weights = np.add.reduceat(weights, starts, axis=2)
            totals = np.add.reduceat(weights.sum(axis=1, keepdims=True), groups, axis=2)
            yield design.at(model.family, params), weights / totals[..., cells.group]

    def sample(
        self, cells: Cells, member: Ints, cell: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """A row's component follows the survey's shares of its cell, not the model's."""
        members, member = np.unique(member, return_inverse=True)
        by_cell = self[members].split_by(tuple(cells.table.columns))
        return by_cell.ensemble().sample(member, cell, rng)


def _bootstrapped(membership: Floats, counts: Floats, rng: np.random.Generator) -> Floats:
    """(B, K, N) sums of an exponential variate for each row that falls in each component."""
    if (counts != 1).any():
        return rng.standard_gamma(rng.multinomial(counts.astype(np.int64), membership.mT).mT)
    # The same for single rows, at a fifth of the cost.
    shape, weights = (len(membership), len(counts)), np.empty_like(membership)
    chance, left = rng.random(shape), rng.standard_exponential(shape)
    for j in range(membership.shape[1] - 1):
        chance -= membership[:, j]
        weights[:, j] = left * (chance < 0)
        left -= weights[:, j]
    weights[:, -1] = left
    return weights
