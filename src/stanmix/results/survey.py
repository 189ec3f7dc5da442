"""`Survey`: the population that the fitted rows stand for, given their survey weights."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, run_starts, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.design import Values
from stanmix.model.population import Cells, Population


@dataclass(frozen=True)
class Survey(Population):
    """In each draw, every row gets a component from its membership, and its weight is multiplied
    by an exponential variate. That is the Bayesian bootstrap, which adds the sampling error.
    """

    points: Points | None = None  # one for each of the `fitted` rows

    def nodes(self, places: Collection[int] | None = None) -> Cells:
        """Rows are matched to their cells by value, so none can be binned."""
        return self.cells(places)

    def weighted(
        self, cells: Cells, places: Collection[int] | None
    ) -> Iterator[tuple[Values, Floats]]:
        assert self.points is not None
        model, rng = self.model, np.random.default_rng(0)
        cell = self.fitted.table.only(cells.table.columns).places_in(cells.table)
        order = np.argsort(cell, kind="stable")[np.count_nonzero(cell < 0) :]
        points, starts = self.points[order], run_starts(cell[order])
        each = self.fitted.weights[order] / points.count
        design, groups = model.regression.design(cells.table, places), run_starts(cells.group)
        for rows in chunks(len(self), len(points) * model.size):
            params = self.params[rows]
            membership = softmax(likelihood.log_joint(model.family, params, points), axis=1)
            weights = _bootstrapped(membership, points.count, rng)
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
