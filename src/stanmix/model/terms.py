"""The terms of a predictor. Each turns a table of covariates into a block of its design."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.model.variables import Product, Variable, coded, product_names, product_title
from stanmix.parsing.labels import Label, places_of
from stanmix.parsing.tables import Table

# A term's `place` says which parameter it moves: these, or a family's further ones from 2 on.
WEIGHTS, MEAN, SPREAD = -1, 0, 1
CURVE = -2  # the log weights of a smooth fit's kernels


class Block(NamedTuple):
    """Columns of a design. With `level`, each row's one value goes in that level's column."""

    values: Floats  # (rows, columns); 0 where a covariate is missing
    level: Ints | None = None

    def only(self, cells: Ints) -> Block:
        return Block(self.values[cells], None if self.level is None else self.level[cells])


@dataclass(frozen=True, eq=False)
class FixedTerms:
    """All of a formula's fixed terms, in a coding that makes their prior the same however the
    covariates are coded. Coefficients are reported in the coding that the formula spells out.
    """

    place: int
    products: tuple[Product, ...]
    means: Floats  # of the columns over the fitted rows
    names: tuple[str, ...]  # of the reported coefficients
    report: Floats  # (names, columns): from the coefficients to the reported ones
    absolute: tuple[bool, ...]  # whether each is a level's own value, and not a difference

    @property
    def size(self) -> int:
        return len(self.means)

    @property
    def covariates(self) -> list[str]:
        return [variable.column for product in self.products for variable in product]

    def block(self, table: Table) -> Block:
        return Block(np.nan_to_num(coded(self.products, table) - self.means))


@dataclass(frozen=True, eq=False)
class Spline:
    """The wiggles of a natural cubic spline, whose straight part is among the fixed terms."""

    place: int
    column: str
    knots: Floats
    heights: Floats  # (knots, wiggles)
    by: Variable | None

    @property
    def size(self) -> int:
        return int(self.heights.shape[1]) * (len(self.by.levels) if self.by else 1)

    @property
    def covariates(self) -> list[str]:
        return [self.column, *([self.by.column] if self.by else [])]

    @property
    def title(self) -> str:
        return f"s({self.column}, by={self.by.column})" if self.by else f"s({self.column})"

    def block(self, table: Table) -> Block:
        x, (low, high) = table.columns[self.column].values, self.knots[[0, -1]]
        if (beyond := np.maximum(low - x, x - high) > 1e-9 * (high - low)).any():
            raise ValueError(
                f"`{self.column}` is {x[beyond][0]:g}, outside the range of {self.title}, which is "
                f"{low:g} to {high:g}. A spline says nothing beyond its data. To treat such rows "
                f"as the nearest that were seen, use .clip({low:g}, {high:g}) on the column."
            )
        values = through_knots(self.knots, self.heights, x)
        if self.by:
            values = (self.by.coded(table)[:, :, None] * values[:, None, :]).reshape(len(x), -1)
        return Block(np.nan_to_num(values))


def through_knots(knots: Floats, heights: Floats, x: Floats, derivative: int = 0) -> Floats:
    """Natural cubic splines at x. Derivatives are per length of the knots' range."""
    from scipy.interpolate import CubicSpline

    low, span = knots[0], np.ptp(knots)
    spline = CubicSpline((knots - low) / span, heights, bc_type="natural")
    values: Floats = spline((x - low) / span, derivative)
    return values


@dataclass(frozen=True, eq=False)
class Levels:
    """A coefficient for each level of a factor: an intercept, or a slope on one column."""

    place: int
    factors: tuple[str, ...]
    levels: tuple[Label, ...]  # tuples, for several factors
    slope: Product = ()
    slope_column: int = 0

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def covariates(self) -> list[str]:
        return [*(variable.column for variable in self.slope), *self.factors]

    @property
    def title(self) -> str:
        slope = product_names(self.slope)[self.slope_column]
        return f"{slope}|" * bool(slope) + ":".join(self.factors)

    @property
    def whole_title(self) -> str:
        """What the slopes on all the levels of a factor share, as `size|id` for `size=2|id`."""
        return f"{product_title(self.slope)}|" * bool(self.slope) + ":".join(self.factors)

    def unseen(self, table: Table) -> list[Label]:
        labels = table.only(self.factors).distinct()[0].row_labels()
        places = places_of(labels, self.levels)
        return [one for one, j in zip(labels, places, strict=True) if j < 0 and one is not None]

    def block(self, table: Table) -> Block:
        distinct, which = table.only(self.factors).distinct()
        labels = distinct.row_labels()
        level = np.where([one is None for one in labels], -1, places_of(labels, self.levels))[which]
        values = np.nan_to_num(coded((self.slope,), table)[:, [self.slope_column]])
        return Block(values * (level >= 0)[:, None], np.maximum(level, 0))


@dataclass(frozen=True, eq=False)
class Curve:
    """A curve over a smooth fit's kernels: one for all rows, or one for each column of a term.

    Its coefficients are those of the first harmonic for each column, then the second, and so on.
    """

    place: int
    title: str
    basis: Floats  # (kernels, harmonics)
    along: FixedTerms | Spline | Levels | None = None

    @property
    def harmonics(self) -> int:
        return int(self.basis.shape[1])

    @property
    def size(self) -> int:
        return self.harmonics * (self.along.size if self.along else 1)

    @property
    def covariates(self) -> list[str]:
        return self.along.covariates if self.along else []

    def block(self, table: Table) -> Block:
        return Block(np.broadcast_to(0.0, (len(table), self.size)))


@dataclass(frozen=True, eq=False)
class Catalytic:
    """A force of infection that is constant in each band of age.

    It isn't linear in its coefficients, so its block is empty, and `Design` adds its effect.
    """

    place: int
    column: str
    edges: Floats  # from 0; the last is infinite unless the force is smooth
    basis: Floats  # (bands, coefficients) of the log of the force
    typical_age: float
    shown: dict[str, int]  # the bands whose forces are reported, by name

    @property
    def size(self) -> int:
        return int(self.basis.shape[1])

    @property
    def covariates(self) -> list[str]:
        return [self.column]

    @property
    def title(self) -> str:
        return f"catalytic({self.column})"

    def block(self, table: Table) -> Block:
        return Block(np.broadcast_to(0.0, (len(table), self.size)))

    def ages(self, table: Table) -> Floats:
        """Just above 0 at least, so that a newborn who reads positive is not impossible."""
        ages = np.nan_to_num(table.columns[self.column].values, nan=self.typical_age)
        if (outside := (ages < 0) | (ages > self.edges[-1] * (1 + 1e-9))).any():
            raise ValueError(
                f"`{self.column}` is {ages[outside][0]:g}, but {self.title} counts the time at "
                f"risk from 0 to {self.edges[-1]:g}. Correct such rows, or leave them out."
            )
        above_zero: Floats = np.maximum(ages, 1e-6 * self.typical_age)
        return above_zero

    def exposure(self, ages: Floats) -> Floats:
        """(rows, bands) of the time spent in each."""
        return np.asarray(np.clip(ages[:, None] - self.edges[:-1], 0, np.diff(self.edges)))


type Term = FixedTerms | Spline | Levels | Curve | Catalytic


def factor_of(term: Term) -> Levels | None:
    """The random factor that a term has coefficients for, if any."""
    own = term.along if isinstance(term, Curve) else term
    return own if isinstance(own, Levels) else None
