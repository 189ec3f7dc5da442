"""Distinct values with their counts, and the floor that ties put under a component's width."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Mask, tally
from stanmix.model.spaces import TURN, Circle, Space

# A normal of this sd has a peak of 1 / gap: no higher than an interval of that width can score.
_GAP_TO_WIDTH = 0.4


@dataclass(frozen=True)
class Ties:
    """Distinct values, sorted, and how often each occurs."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, values: Floats, counts: Floats | None, keep: Mask) -> Ties:
        return cls(*tally(values[keep], None if counts is None else counts[keep]))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, keep: Mask | slice) -> Ties:
        return Ties(self.values[keep], self.counts[keep])

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    @property
    def many(self) -> bool:
        return self.total - len(self) >= max(4, 0.2 * self.total)


def unrolled(space: Space, ties: Ties) -> tuple[Ties, Floats]:
    """The ties in an order in which their internal values increase, and those values.

    A circle is cut open at its widest gap, so that nothing depends on where its seam is.
    """
    values = ties.values
    if not isinstance(space, Circle):
        return ties, space.to_internal(values)
    cut = int(np.diff(values, append=values[0] + space.period).argmax()) + 1
    turned = Ties(np.roll(values, -cut), np.roll(ties.counts, -cut))
    x = turned.values / space.scale
    x[len(x) - cut :] += TURN
    return turned, x


def real_gaps(values: Floats) -> Floats:
    """Gaps between sorted values, without those that are only floating-point noise."""
    gaps = np.diff(values)
    real: Floats = gaps[gaps > 1e-12 * (values[-1] - values[0])]
    return real


def width_floor(x: Floats, counts: Floats, cell: float) -> float:
    """The narrowest component that sorted values x can support, if rounded to `cell`.

    It follows the spacing of the values and not their sd, which would blunt components that
    are narrow and far apart.
    """
    if len(x) < 2 or not len(real := real_gaps(x)):
        return 0.0
    close, wide = np.quantile(real[:: len(real) // 100_000 + 1], [0.1, 0.9], method="lower")
    if cell:
        return _GAP_TO_WIDTH * float(close - cell)
    # Ties in a sparse stretch would still pay for a spike, so cap what any can gain at 4 nats.
    tied = np.flatnonzero(counts > 1)
    neighbours = np.abs(x.take([tied - 1, tied + 1], mode="wrap") - x[tied])
    rewarding = neighbours.min(axis=0) * np.exp(-4 / counts[tied])
    return _GAP_TO_WIDTH * float(max(close, min(rewarding.max(initial=0), wide)))
