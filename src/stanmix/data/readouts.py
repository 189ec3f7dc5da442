"""The `Readout` of some observations: their detection limits, and any rounding."""

from dataclasses import dataclass, field

import numpy as np

from stanmix.arrays import Floats, Mask, safe_log
from stanmix.data.observations import Observations
from stanmix.data.rounding import Rounding
from stanmix.model.readout import Readout

# In steps: floating point must not carry a value that is on the lattice to its neighbour.
_SLACK = 1e-6


@dataclass(frozen=True)
class Stepped(Readout):
    """Rounded readings or titres, which change only at the edges of their intervals."""

    rounding: Rounding = field(kw_only=True)
    origin: float = field(kw_only=True)  # a reading
    edges: tuple[float, float] = field(kw_only=True)  # where censoring begins, in the user's units

    @property
    def ends(self) -> Floats:
        return self.space.to_internal(np.array(self.edges))

    def around(self, x: Floats) -> tuple[Floats, Floats]:
        place = self._place(x)
        return self._threshold(np.floor(place + _SLACK)), self._threshold(np.ceil(place - _SLACK))

    def tied(self, low: Floats, high: Floats) -> Mask:
        with np.errstate(invalid="ignore"):
            return super().tied(low, high) | (self._place(high) - self._place(low) < 1.5)

    def cutoff(self, threshold: Floats, rising: bool) -> Floats:
        """The positive reading that is next to the threshold."""
        places, which = np.unique(np.rint(self._place(threshold)), return_inverse=True)
        readings = self.rounding.moved(np.array(self.origin), places - (not rising))
        # A titre of 40.00000000000001 would leave out the rows at 40.
        tidy = np.array([float(f"{y:.13g}") for y in readings])
        tidy[np.abs(tidy) < _SLACK * self.rounding.step * (not self.rounding.ratio)] = 0
        cutoffs: Floats = np.clip(tidy, *self.limits)[which]
        return cutoffs

    def applied(self, value: Floats, rising: bool) -> tuple[Floats, Floats]:
        steps = self._steps(value)
        place = np.ceil(steps - _SLACK) if rising else np.floor(steps + _SLACK) + 1
        threshold = self._threshold(place)
        return threshold, self.cutoff(threshold, rising)

    def _steps(self, y: Floats) -> Floats:
        gap = safe_log(np.maximum(y, 0) / self.origin) if self.rounding.ratio else y - self.origin
        return gap / self.rounding.step

    def _place(self, x: Floats) -> Floats:
        """Whole at the lower edge of each reading's interval."""
        return self._steps(self.space.from_internal(x)) + 0.5 * (not self.rounding.down)

    def _threshold(self, place: Floats) -> Floats:
        with np.errstate(over="ignore"):
            y = self.rounding.moved(np.array(self.origin), place - 0.5 * (not self.rounding.down))
        within: Floats = np.clip(self.space.to_internal(y), *self.ends)
        return within


def readout_of(observations: Observations) -> Readout:
    space, rounding = observations.space, observations.rounding
    if space.circular:
        return Readout(space)
    lower, upper = _limit(observations, -1), _limit(observations, 1)
    if rounding is None:
        return Readout(space, (lower, upper))
    seen = observations.rows.ties.values

    def bounds(limit: float, side: int) -> tuple[float, float]:
        if np.isinf(limit) or (rounding.ratio and limit <= 0):
            return limit, limit
        own = np.array([limit])
        # Beside readings of 10, "<10" stands for the next one down.
        reading = rounding.moved(own, side * (limit in seen))
        return float(reading[0]), float(rounding.censoring_edge(own, side, seen)[0])

    (lower, first), (upper, last) = bounds(lower, -1), bounds(upper, 1)
    return Stepped(space, (lower, upper), rounding=rounding, origin=seen[0], edges=(first, last))


def _limit(observations: Observations, side: int) -> float:
    """From `limits`, or from readings such as "<0.1": the innermost with nothing measured beyond.

    Where plates differ, that is the limit of the plate with the widest range.
    """
    rows, stated = observations.rows, observations.limits[side > 0]
    written = side * rows.y[rows.usable & (rows.side == side)]
    if not len(written):
        return stated
    furthest = (side * rows.ties.values).max()
    beyond = written[written >= furthest]
    if not len(beyond):
        return stated if np.isfinite(stated) else float(side * furthest)
    return float(side * beyond.min())
