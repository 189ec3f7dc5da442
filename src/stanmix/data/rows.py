"""The user's columns, validated and still in their own units and order."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, Mask
from stanmix.data.angles import read_circle
from stanmix.data.codes import codes_on_line, refuse_codes
from stanmix.data.lattices import Lattice, sector_lattice
from stanmix.data.ties import Ties
from stanmix.model.families import Family, space_of
from stanmix.model.spaces import Space
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series, refuse_rows
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.readings import Readings, read, read_plain
from stanmix.parsing.tables import Table

type Limits = tuple[float, float]
NO_LIMITS = (-np.inf, np.inf)
_MAX_COUNT = 1e9


@dataclass(frozen=True)
class Rows:
    y: Floats  # NaN where missing; the limit where censored
    side: Ints  # -1 below y, 1 above y, 0 at y
    known: Ints  # a control's component, and -1 for a row of the sample
    cell: Ints  # its row of `cells`
    counts: Floats | None
    index: RowIndex
    cells: Table = field(default_factory=Table)  # the distinct rows of the model's covariates
    missing: int = 0  # rows that came without a y
    incomplete: int = 0  # other rows, which lack a covariate
    notice: str = ""  # of rows that were not read as written
    non_targets: Floats | None = None  # (cells, M) internal angles, by which cells may differ too

    @property
    def usable(self) -> Mask:
        present = ~np.isnan(self.y)
        return present if self.counts is None else present & (self.counts > 0)

    @property
    def in_sample(self) -> Mask:
        """The usable rows that aren't controls."""
        return self.usable & (self.known < 0)

    @property
    def weights(self) -> Floats:
        """How many observations each row holds."""
        return self.usable * (1.0 if self.counts is None else self.counts)

    @cached_property
    def cell_counts(self) -> Floats:
        """(2, cells): the observations in each, and those that are not controls."""
        weights = self.weights
        if not self.cells.columns and len(self.cells) == 1:
            return np.array([[weights.sum()], [weights @ (self.known < 0)]])
        controls = self.known >= 0
        everyone = np.bincount(self.cell, weights, len(self.cells))
        own = np.bincount(self.cell[controls], weights[controls], len(self.cells))
        return np.array([everyone, everyone - own])

    @cached_property
    def ties(self) -> Ties:
        """Of the uncensored rows."""
        return Ties.of(self.y, self.counts, self.usable & (self.side == 0))


class Input(NamedTuple):
    """What `read_rows` found."""

    rows: Rows
    space: Space
    sectors: Lattice | None  # that the names of compass points imply
    column: pd.Series  # `y` as it was given, for messages
    vouched: Floats  # values that look like a code or a total, but were accepted


def missing_notice(missing: int, incomplete: int = 0) -> str:
    counts = {"y": missing, "covariate": incomplete}
    parts = [f"{n:,} row{'s' * (n > 1)} with a missing {what}" for what, n in counts.items() if n]
    return f"Left out {' and '.join(parts)}."


def warn_of_rows(rows: Rows, stacklevel: int) -> None:
    """Say which rows were left out or moved."""
    if rows.missing or rows.incomplete:
        warnings.warn(missing_notice(rows.missing, rows.incomplete), stacklevel=stacklevel)
    if rows.notice:
        warnings.warn(rows.notice, stacklevel=stacklevel)


def refuse_empty(present: Mask) -> None:
    if not present.any():
        raise ValueError("`y` is empty: no row has a value. Check the column and any filter on it.")


def read_limits(limits: Any, family: Family) -> Limits:
    if limits is None:
        return NO_LIMITS
    if family.circular:
        raise ValueError("`limits` are detection limits on the line; a circle has none.")
    lower, upper = (
        open_end if _is_open(end, open_end) else arguments.finite_number(end, "limits")
        for end, open_end in zip(arguments.pair(limits, "limits"), NO_LIMITS, strict=True)
    )
    if lower >= upper:
        raise ValueError(f"`limits` must be (lower, upper) with lower < upper; got {limits!r}.")
    return lower, upper


def _is_open(end: Any, open_end: float) -> bool:
    return end is None or (isinstance(end, Real) and end == open_end)


def read_rows(
    y: Any,
    family: Family,
    *,
    units: Any,
    limits: Limits,
    counts: Any = None,
    known: Any = None,
    components: list[int | str],
    accepted: Accepted,
) -> Input:
    column = as_series(y, "y")
    readings, index = read(column, "y", not family.circular), RowIndex.of(y, column)
    if counts is not None:
        counts = read_counts(index.beside(counts, "counts"), readings.values)
    vouched = _check_total(column, readings.values, accepted)
    space: Space
    ties = None
    if family.circular:
        space, ties = read_circle(column, readings, counts, units, accepted)
    else:
        space = space_of(family, units, readings.values, readings.kind, "y")
        if accepted.offered:
            vouched = np.append(vouched, _check_codes(column, readings, counts, limits, accepted))
    values, side = censored(readings.values, readings.side, limits)
    if family.log and (values <= 0).any():
        remedy = (
            f'"{family.name}" needs positive readings. If these are below the assay\'s detection '
            'limit, pass limits=(that limit, None); otherwise use a family without "log".'
        )
        refuse_rows(column, values <= 0, "y", "is zero or negative", remedy)
    control: Ints = np.full(len(column), -1, np.int8)
    missing = int(np.isnan(values).sum())
    if known is not None:
        control = _read_known(index.beside(known, "known"), components)
    cell = np.zeros(len(column), np.int8)
    rows = Rows(values, side, control, cell, counts, index, missing=missing)
    if ties and counts is None and _within_one_turn(ties, space):
        rows.__dict__["ties"] = ties
    else:
        rows = replace(rows, y=space.canonical(values))
    sectors = sector_lattice(rows.ties) if readings.kind == "compass" else None
    return Input(rows, space, sectors, column, vouched)


def _within_one_turn(ties: Ties, space: Space) -> bool:
    """If so, the values need be neither wrapped nor sorted again."""
    ends = ties.values[[0, -1]]
    return np.array_equal(space.canonical(ends), ends)


def _check_total(column: pd.Series, values: Floats, accepted: Accepted) -> Floats:
    """A spreadsheet's row of totals would pass for one enormous reading. Gives it if accepted."""
    present = ~np.isnan(values)
    if np.count_nonzero(present) < 10:
        return values[:0]
    last = len(values) - 1 - present[::-1].argmax()
    others = values[:last]
    is_sum = np.isclose(values[last], np.nansum(others), rtol=1e-5, atol=0)
    if not is_sum or abs(values[last]) <= 3 * np.nanmax(np.abs(others)):
        return values[:0]
    if "total" not in accepted:
        remedy = accepted.remedy("Drop that row of totals.", "total", "it is a true reading")
        is_last = np.arange(len(values)) == last
        refuse_rows(column, is_last, "y", "is the sum of all the rows above", remedy)
    return values[[last]]


def _check_codes(
    column: pd.Series, readings: Readings, counts: Floats | None, limits: Limits, accepted: Accepted
) -> Floats:
    """Before censoring, which would count a code as a reading beyond the limit."""
    values = np.where(readings.side == 0, readings.values, np.nan)
    plain = ~np.isnan(values) if counts is None else ~np.isnan(values) & (counts > 0)
    codes = np.setdiff1d(codes_on_line(values[plain]), limits)
    refuse_codes(column, values, codes, accepted)
    return codes


def censored(values: Floats, side: Ints, limits: Limits) -> tuple[Floats, Ints]:
    """Apply detection limits: a value at or beyond one is known only to lie there."""
    side = side.copy()
    for direction, limit in zip((-1, 1), limits, strict=True):
        if np.isfinite(limit):
            beyond = (direction * values >= direction * limit) & (side != -direction)
            values = np.where(beyond, limit, values)
            side[beyond] = direction
    return values, side


def read_counts(column: pd.Series, y: Floats) -> Floats:
    counts = np.where(np.isnan(y), 0, read_plain(column, "counts"))
    if (bad := ~(counts >= 0) | (counts % 1 != 0)).any():
        problem = "is missing, negative or fractional"
        refuse_rows(column, bad, "counts", problem, "Give how often each value was seen, or 0.")
    if counts.sum() > _MAX_COUNT:
        raise ValueError(f"`counts` sum to {counts.sum():g}, over the limit of {_MAX_COUNT:g}.")
    return counts


def _read_known(column: pd.Series, components: list[int | str]) -> Ints:
    """Each control's component, and -1 for other rows."""
    names = {"true": "1", "false": "0", "uniform": str(len(components) - 1)}
    if components == [0, 1]:
        names |= {"negative": "0", "neg": "0", "positive": "1", "pos": "1"}
    if "uniform" not in components:
        del names["uniform"]
    given = column
    if not pd.api.types.is_any_real_numeric_dtype(column):
        text = column.astype(str).str.strip().str.lower()
        text = text.str.replace(r"([a-z])[\W_]*(control|ctrl)$", r"\1", regex=True).replace(names)
        column = text.where(column.notna())
    try:
        numbers = read_plain(column, "known")
    except ValueError:
        labels = given[pd.to_numeric(column, errors="coerce").isna() & (column != "")].dropna()
        raise ValueError(
            f"`known` holds component numbers, one of {components} for each control; got "
            f"{list(labels.unique()[:3])}. Map the controls' labels to those numbers, and leave "
            "every other row missing."
        ) from None
    # A swap can't be known, since nothing says which non-target it went to.
    allowed = [j for j, label in enumerate(components) if label != "swap"]
    if (bad := ~np.isnan(numbers) & ~np.isin(numbers, allowed)).any():
        components = [components[j] for j in allowed]
        remedy = f"Give one of {components} for a control, and leave the other rows missing."
        refuse_rows(column, bad, "known", "is not a component", remedy)
    return np.nan_to_num(numbers, nan=-1).astype(np.int8)
