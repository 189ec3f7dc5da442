"""Each point's probability of each component, by draw or averaged over the draws."""

from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.ensemble import Ensemble
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.results.rowwise import interpolated
from stanmix.threads import one_blas_thread

_AVERAGING_CELLS = 40_000_000
_FEWEST_DRAWS = 250
# Where even those are too many, a row keeps its mean over a few draws if its sd is this small.
# That leaves a Monte Carlo error of about 0.001.
_FIRST_DRAWS, _SETTLED_SD, _MOST_UNSURE = 25, 0.005, 0.02


def ensemble_membership(ensemble: Ensemble, points: Points) -> Floats:
    """(B, K, N), where a point's cell is its group."""
    shares = softmax(likelihood.joint_of(ensemble.family, ensemble.values(points.cell), points), 1)
    summed: Floats = shares.reshape(len(shares), len(ensemble.components), -1, len(points)).sum(2)
    return summed


@dataclass(frozen=True)
class MembershipDraws:
    """Draws that give memberships: parameters for the points' design, or an ensemble."""

    model: Model
    draws: Params | Ensemble

    def __len__(self) -> int:
        return len(self.draws)

    def __getitem__(self, rows: slice | Ints) -> MembershipDraws:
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

    @one_blas_thread()
    def mean(self, points: Points) -> Floats:
        """(N, K) posterior probabilities of each component."""
        if self.model.size == 1:
            return np.ones((len(points), 1))
        draws = self.draws
        circular = self.model.space.circular
        central = draws.central() if isinstance(draws, Ensemble) else draws.central(circular)

        def averaged(at: Points) -> Floats:
            non_targets = swap.angles.shape[1] if (swap := at.design.swap) else 0
            cells = len(at) * (self.pieces + non_targets) * (8 if at.rounding else 1)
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
