"""`Readout`: the cut-offs that an assay's readings can tell apart."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Mask
from stanmix.model.spaces import Space


@dataclass(frozen=True)
class Readout:
    """Exact readings between two limits.

    A threshold is an internal value that parts the classes, and its cut-off is the reading that
    the user compares with. `rising` says that the positives are the higher readings.
    """

    space: Space
    limits: tuple[float, float] = (-np.inf, np.inf)  # in the user's units

    @property
    def ends(self) -> Floats:
        """The lowest threshold and the highest."""
        return self.space.to_internal(np.array(self.limits))

    def around(self, x: Floats) -> tuple[Floats, Floats]:
        """The nearest thresholds below and above, or the end that x lies beyond."""
        within = np.clip(x, *self.ends)
        return within, within

    def tied(self, low: Floats, high: Floats) -> Mask:
        """Whether all the values between two thresholds give the same reading."""
        tied: Mask = (high <= self.ends[0]) | (low >= self.ends[1])
        return tied

    def cutoff(self, threshold: Floats, rising: bool) -> Floats:
        # A limit is given as it was written, which converting it back would not do.
        at_limits = [threshold <= self.ends[0], threshold >= self.ends[1]]
        return np.select(at_limits, self.limits, self.space.from_internal(threshold))

    def applied(self, value: Floats, rising: bool) -> tuple[Floats, Floats]:
        """The threshold and the cut-off that a value within the limits amounts to."""
        return self.space.to_internal(value), value
