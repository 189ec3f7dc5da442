"""What a family must supply. All values are on the internal scale, and arguments broadcast."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, Mask
from stanmix.model.links import IDENTITY, LOG, Link
from stanmix.model.priors import Prior


@dataclass(frozen=True)
class StanRows:
    """N weighted rows."""

    y: Floats
    count: Floats
    places: dict[str, Ints]  # by Stan's name, each row's distinct row of each parameter
    inexact: Mask  # whether each is known only to lie in an interval
    low: Floats  # of the inexact ones
    high: Floats

    @property
    def step(self) -> float:
        """Of rows that are all rounded alike, or all exact."""
        return float(np.max(self.high - self.low, initial=0))

    def columns(
        self, chosen: Mask | Ints | slice = slice(None), prefix: str = ""
    ) -> dict[str, Any]:
        """The counts and places of some rows."""
        columns = {"count": self.count} | self.places
        return {prefix + name: values[chosen] for name, values in columns.items()}


class Shape(NamedTuple):
    """A parameter beyond the mean and the spread, which has no units.

    It is positive or, if its prior reaches below 0, lies within (-1, 1).
    """

    name: str
    link: Link
    prior: Prior  # the default, whose bounds are those of any other
    start: float  # for the search for modes
    trials: tuple[float, ...]  # the values among which EM then chooses

    def check(self, value: float, name: str) -> None:
        low, high = self.prior.lower, self.prior.upper
        if not low <= value <= high:
            raise ValueError(f"`{name}` must lie from {low:g} to {high:g}; got {value:g}.")


@dataclass(frozen=True)
class Family(ABC):
    """A distribution with a mean `mu`, a spread, and any number of `shapes`.

    `arguments` are the values of these, in that order.
    """

    name: str
    log: bool = False  # whether it describes ln y
    program: ClassVar[str]
    spread_name: ClassVar[str]
    stan_spread_name: ClassVar[str]
    spread_link: ClassVar[Link] = LOG
    shapes: ClassVar[tuple[Shape, ...]] = ()
    circular: ClassVar[bool]
    spread_range: ClassVar[tuple[float, float]]
    # The narrowest width, and the widest, at which the arithmetic stays accurate.
    width_range: ClassVar[tuple[float, float]]
    # A component narrower than this share of a rounding step puts no row in the next interval.
    finest_share: ClassVar[float] = 0.1
    heavy_tailed: ClassVar[bool] = False  # whether a far row leaves its estimates alone
    any_shape: ClassVar[bool] = False  # whether it follows the data, ripples and all
    sums_grid: ClassVar[bool] = False  # whether its program can sum over a grid of spreads

    @property
    def names(self) -> list[str]:
        return ["mu", self.spread_name, *(shape.name for shape in self.shapes)]

    @property
    def stan_names(self) -> list[str]:
        return ["mu", self.stan_spread_name, *self.names[2:]]

    @property
    def links(self) -> list[Link]:
        return [IDENTITY, self.spread_link, *(shape.link for shape in self.shapes)]

    @property
    def component_titles(self) -> tuple[str, ...]:
        """What plots call the components, if not their numbers."""
        return ()

    def check_spread(self, spread: float, name: str) -> None:
        lowest, highest = self.spread_range
        if not lowest <= spread <= highest:
            rule = "be positive" if lowest else f"lie from 0 to {highest:.10g}"
            raise ValueError(f"`{name}` must {rule}; got {spread:g}.")

    def check_uniform(self, uniform: bool | float) -> None:
        if uniform and not self.circular:
            raise ValueError("`uniform` needs a circular family: the line has no uniform.")

    @abstractmethod
    def logpdf(self, x: Floats, *arguments: Floats) -> Floats: ...

    @abstractmethod
    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        """Log probability of (low, high), which on a circle spans at most one turn."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats: ...

    @abstractmethod
    def width(self, spread: Floats) -> Floats:
        """The distance over which the density changes, at most about 2 on a circle."""

    @abstractmethod
    def spread_of_width(self, width: Floats) -> Floats: ...

    @abstractmethod
    def sd(self, spread: Floats) -> Floats:
        """The standard deviation, or with heavy tails the scale; on a circle, sqrt(-2 ln R)."""

    @abstractmethod
    def spread_of_dispersion(self, dispersion: Floats) -> Floats:
        """EM's update of the spread, from the weighted mean squared distance."""

    def em_weight(
        self, squared_distance: Floats, spread: Floats, *shapes: Floats
    ) -> Floats | float:
        """How much EM's updates trust a point at that distance."""
        return 1.0

    def reach(self, chance: float, *shapes: Floats) -> Floats | float:
        """On the line, how many widths from the mean leave no more than this chance in a tail."""
        return 8.0

    def harmonics(self, spread: Floats, count: int) -> Floats | None:
        """On a circle, (count, ...) means of cos(h (x - mu)) from h = 1; if the last is tiny."""
        return None

    def landmarks(self, *arguments: Floats) -> Floats | None:
        """(B, M) values that resolve B densities, if their means and widths don't suffice."""
        return None

    @property
    def shaped_between(self) -> tuple[float, float]:
        """Beyond these, the model knows a density's mass but not its shape."""
        return -np.inf, np.inf

    @abstractmethod
    def default_spread_prior(self, k: int) -> Prior: ...

    @abstractmethod
    def stan_data(self, rows: StanRows, spreads: tuple[Prior, ...]) -> dict[str, Any]:
        """The rows, as this family's program declares them."""
