"""The line and the circle: units, wrapping, distances and means.

Models work on an internal scale `x`: radians on the circle, and standardised values (of ln y
for a lognormal) on the line. A space converts between that and the user's `y`.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from stanmix.arrays import Complexes, Floats, safe_log
from stanmix.parsing.arguments import finite_number
from stanmix.parsing.readings import Kind

TURN = 2 * np.pi


def wrap(angle: Floats) -> Floats:
    """Radians in [-pi, pi]."""
    wrapped: Floats = angle - TURN * np.rint(angle / TURN)
    return wrapped


def is_whole_turn(length: Any) -> Any:
    """Whether an arc of so many radians is the whole circle, as Stan's angle_jacobian judges it."""
    return length >= TURN - 1e-9


def resultant(angle: Floats, axis: int = 0) -> Complexes:
    """The mean of unit vectors, as a complex number."""
    mean: Complexes = np.cos(angle).mean(axis=axis) + 1j * np.sin(angle).mean(axis=axis)
    return mean


def half_angle_sine(x: Floats, mu: Floats) -> Floats:
    """sin((x - mu) / 2), with no trigonometry on the broadcast array."""
    sine: Floats = np.sin(x / 2) * np.cos(mu / 2) - np.cos(x / 2) * np.sin(mu / 2)
    return sine


def _weighted_sum(x: Floats, weights: Floats) -> Floats:
    total: Floats = weights @ x if x.ndim == 1 else np.vecdot(weights, x)
    return total


@dataclass(frozen=True)
class Line:
    log: bool = False
    centre: float = 0.0
    scale: float = 1.0
    circular: ClassVar[bool] = False

    @property
    def spread_unit(self) -> float:
        return self.scale

    def to_internal(self, y: Floats) -> Floats:
        return ((safe_log(np.maximum(y, 0)) if self.log else y) - self.centre) / self.scale

    def from_internal(self, x: Floats) -> Floats:
        value = self.centre + self.scale * x
        with np.errstate(over="ignore"):
            return np.exp(value) if self.log else value

    def log_jacobian(self, x: Floats) -> Floats:
        """What turns a log-density of x into one of y."""
        log_y = self.centre + self.scale * x if self.log else np.zeros_like(x)
        jacobian: Floats = -np.log(self.scale) - np.where(np.isinf(log_y), 0, log_y)
        return jacobian

    def report_means(self, mu: Floats) -> Floats:
        return self.centre + self.scale * mu

    def report_positions(self, x: Floats) -> Floats:
        return self.from_internal(x)

    def canonical[T: Floats | float](self, y: T) -> T:
        return y

    def difference(self, a: Floats, b: Floats) -> Floats:
        return a - b

    def squared_distance(self, x: Floats, mu: Floats) -> Floats:
        gap: Floats = np.square(x - mu)
        return gap

    def mean(self, x: Floats, weights: Floats) -> Floats:
        """Means of x, (N,) or (..., N), under weights (..., N) that sum to 1."""
        return _weighted_sum(x, weights)

    def accepts(self, kind: Kind, name: str) -> None:
        if kind in ("clock", "compass"):
            raise ValueError(
                f"`{name}` holds {kind} values, which lie on a circle. "
                'Use the family "von_mises" or "wrapped_cauchy"; or, for a titre of 1:40, write 40.'
            )


@dataclass(frozen=True)
class Circle:
    """Units that repeat with any period, to pass as `units`.

    Use it where "radians", "degrees", "compass" and "hours" don't fit. Answers are in the same
    units, from 0 up to the period.

    Args:
        period: The length of one turn: 365.25 for days of the year, 12 for months, or 180 for
            axes in degrees, whose two ends are alike.
        name: Leave it out. It tells the built-in units from one another.

    Example:
        >>> year = sm.Circle(period=365.25)
        >>> births = sm.Mixture("von_mises", mu=[350, 30], kappa=8, units=year)
        >>> round(births.mean_direction())
        7
    """

    period: float
    name: str = field(default="custom", kw_only=True)
    circular: ClassVar[bool] = True
    centre: ClassVar[float] = 0.0
    spread_unit: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        if finite_number(self.period, "period") <= 0:
            raise ValueError(f"`period` must be positive; got {self.period!r}.")
        object.__setattr__(self, "period", float(self.period))

    @property
    def scale(self) -> float:
        return self.period / TURN

    @property
    def start(self) -> float:
        """Where reported angles begin."""
        return -np.pi if self.name == "radians" else 0.0

    def to_internal(self, y: Floats) -> Floats:
        return self._within(y, -self.period / 2) / self.scale

    def from_internal(self, x: Floats) -> Floats:
        return x * self.scale

    def log_jacobian(self, x: Floats) -> Floats:
        return np.full_like(x, -np.log(self.scale))

    def report_means(self, mu: Floats) -> Floats:
        """Draws (B, ...) in the user's units, unwrapped around their circular mean."""
        middle = np.angle(resultant(mu))
        offsets = wrap(mu - middle) * self.scale
        # Placing the plain mean keeps what `summary` shows inside the period too.
        shift = offsets.mean(axis=0)
        unwrapped: Floats = self.canonical(middle * self.scale + shift) + (offsets - shift)
        return unwrapped

    def report_positions(self, x: Floats) -> Floats:
        return self.report_means(x)

    def canonical(self, y: Floats | float) -> Floats:
        return self._within(y, self.start)

    def _within(self, y: Floats | float, start: float) -> Floats:
        turns = np.floor((y - start) / self.period)
        wrapped = y - turns * self.period
        # A hair below the start would otherwise round to a whole period.
        return np.where(wrapped >= start + self.period * (1 - 1e-14), start, wrapped)

    def difference(self, a: Floats, b: Floats) -> Floats:
        return wrap(a - b)

    def squared_distance(self, x: Floats, mu: Floats) -> Floats:
        """The squared chord, 2 - 2 cos(x - mu)."""
        squared: Floats = np.square(2 * half_angle_sine(x, mu))
        return squared

    def mean(self, x: Floats, weights: Floats) -> Floats:
        angle: Floats = np.arctan2(*(_weighted_sum(part(x), weights) for part in (np.sin, np.cos)))
        return angle

    def matches(self, other: Circle) -> bool:
        """Whether a number means the same on both. A custom circle has no zero of its own."""
        named_apart = self.name != other.name and "custom" not in (self.name, other.name)
        return self.period == other.period and not named_apart

    def accepts(self, kind: Kind, name: str) -> None:
        if kind == "degree":
            if self.name in ("radians", "hours"):
                raise ValueError(
                    f"`{name}` has degree signs, but the units are {self.name}. Pass "
                    'units="degrees" (anticlockwise from the x axis) or units="compass" '
                    "(clockwise from north)."
                )
        elif kind != "number" and self != IMPLIED_UNITS[kind]:
            raise ValueError(
                f"`{name}` holds {kind} values, which don't suit the units ({self.name}). "
                f'Fit with units="{IMPLIED_UNITS[kind].name}", or give plain numbers'
                + (", such as `.dt.dayofyear` for dates." if self.name == "custom" else ".")
            )


type Space = Line | Circle

UNITS = {
    name: Circle(period, name=name)
    for name, period in {"radians": TURN, "degrees": 360, "compass": 360, "hours": 24}.items()
}
IMPLIED_UNITS = {"clock": UNITS["hours"], "compass": UNITS["compass"]}
# The margin lets 2 pi through when it was rounded up.
LARGEST_RADIANS = 6.29


def circle_of(units: Any, values: Floats, kind: Kind, name: str) -> Circle:
    """The circle that `units` names or, without units, that the values imply."""
    if isinstance(units, Circle):
        circle = units
    elif isinstance(units, str) and units.strip().lower() in UNITS:
        circle = UNITS[units.strip().lower()]
    elif units is None:
        circle = IMPLIED_UNITS.get(kind, UNITS["radians"])
        largest = np.nanmax(np.abs(values), initial=0)
        if kind == "number" and largest > LARGEST_RADIANS:
            likely = '"hours" (or "degrees")' if largest <= 24 else '"degrees" (or "compass")'
            raise ValueError(
                f"`{name}` reaches {largest:g}, too large for the default of radians. "
                f'Pass units={likely}, or units="radians" if they are.'
                + ' Write a time of 2230 as "22:30".'
                * bool(720 < largest <= 2400)
            )
    else:
        raise ValueError(
            f"`units` must be one of {', '.join(map(repr, UNITS))} or Circle(period=...); "
            f"got {units!r}."
        )
    circle.accepts(kind, name)
    return circle
