"""The family of a smooth fit on a circle: a weighted sum of fixed, wrapped normal kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats, safe_log
from stanmix.model.families.kernels import Kernels, log_of_sum
from stanmix.model.spaces import TURN, wrap

_POINTS_PER_KERNEL = 4


@dataclass(frozen=True, eq=False)
class RoundKernels(Kernels):
    """Its mean direction and mean resultant length only describe the weights, and move nothing.

    A kernel is far narrower than the circle, so only its nearest turn has any density.
    """

    circular = True
    spread_name = "rho"

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        lengths = np.exp(-np.square(self.widths) / 2)
        x, y = (weights @ (lengths * part(self.centres)) for part in (np.cos, np.sin))
        return np.arctan2(y, x), np.hypot(x, y)

    def offsets(self, x: Floats) -> Floats:
        return wrap(super().offsets(x))

    def masses(self, low: Floats, high: Floats) -> Floats:
        from scipy.special import ndtr

        # In the lower tail, where the cdf keeps its precision. A long arc reaches the next turn.
        middle, half = -np.abs(self.offsets((low + high) / 2)), (high - low)[..., None] / 2
        masses: Floats = ndtr((middle + half) / self.widths) - ndtr((middle - half) / self.widths)
        if np.max(half, initial=0) > 1:
            masses += ndtr((half - middle - TURN) / self.widths)
        return masses

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        return log_of_sum(self.densities, self._placed(arguments)[0], x)

    def sd(self, spread: Floats) -> Floats:
        sd: Floats = np.sqrt(-2 * safe_log(spread))
        return sd

    def width(self, spread: Floats) -> Floats:
        return np.clip(self.sd(spread), self.widths.min(), 2)

    def landmarks(self, *arguments: Floats) -> Floats:
        return self._knots[None]

    @cached_property
    def _knots(self) -> Floats:
        gaps = np.diff(self.centres, append=self.centres[0] + TURN)
        along = np.arange(_POINTS_PER_KERNEL) / _POINTS_PER_KERNEL
        return np.sort((self.centres[:, None] + gaps[:, None] * along).ravel() % TURN)

    def _placed(self, arguments: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
        return self.stacked(arguments), np.zeros(()), np.ones(())
