"""The covariates of the rows: those that a model uses, and the other columns of `data`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Mask
from stanmix.data.codes import codes_on_line, refuse_codes
from stanmix.data.rows import Rows
from stanmix.model.regression import GROUP
from stanmix.model.request import Request
from stanmix.model.targets import targets_of
from stanmix.model.terms import WEIGHTS
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series
from stanmix.parsing.covariates import holds_numbers, read_covariate
from stanmix.parsing.labels import read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.tables import Column, Table, column_of, read_table


@dataclass(frozen=True, eq=False)
class Data:
    """The user's table, a row for each row of y, as it is remembered for `by` and `weights`."""

    table: pd.DataFrame | None = None
    kept: tuple[str, ...] = ()  # the columns that `save` writes, beside the model's own
    group_name: str = GROUP  # the column that `groups` named
    y_name: str = "y"  # what the user calls y, for the axes of plots
    non_targets: tuple[str, ...] = ()  # the names of those columns, by which new rows give theirs

    @classmethod
    def read(cls, data: Any, groups: Any, keep: Any) -> Data:
        names = [] if keep is None else keep if isinstance(keep, list | tuple) else [keep]
        if data is None:
            if names:
                raise ValueError("`keep` names columns of `data`. Pass the table as `data`.")
            return cls()
        table = read_table(data, "data")
        kept = tuple(dict.fromkeys(str(column_of(table, str(name), "keep").name) for name in names))
        return cls(table, kept, groups if isinstance(groups, str) else GROUP)

    def naming(self, y: Any) -> Data:
        """With the name of the column y, if it has one in words."""
        name = getattr(y, "name", None)
        return (
            replace(self, y_name=name.strip()) if isinstance(name, str) and name.strip() else self
        )

    def lined_up(self, index: RowIndex, indexed: bool) -> Data:
        """In the order of the rows of y. A table that came with an index is matched by it."""
        if self.table is None:
            return self
        places = pd.Series(np.arange(len(self.table)), self.table.index)
        order = index.beside(places if indexed else places.to_numpy(), "data").to_numpy()
        table = self.table if np.array_equal(order, places) else self.table.iloc[order]
        return replace(self, table=table.set_axis(index.labels))


def with_covariates(
    rows: Rows, request: Request, data: Data, groups: Any, accepted: Accepted
) -> Rows:
    """With their cells, and without a y where they lack a covariate that they need."""
    needed, numbers = _needs(rows, request, groups is not None)
    if not needed:
        return rows
    columns = {}
    if groups is not None:
        labelled = rows.index.beside(groups, "groups")
        codes, labels = read_labels(labelled, "groups", needed[GROUP] & rows.usable, accepted)
        columns[GROUP] = Column(np.where(needed[GROUP], codes, -1), labels)
    for name in (name for name in needed if name not in columns):
        if data.table is None:
            raise ValueError(
                f"The formula names the column {name!r}. Pass the table that has it as `data`."
            )
        given = as_series(column_of(data.table, name, "formula"), name)
        numeric = numbers[name] if numbers[name] is not None else holds_numbers(given, name)
        own = needed[name] & rows.usable
        column = read_covariate(given, name, bool(numeric), own, accepted)
        columns[name] = column = column.blanked(~needed[name])
        if numeric and accepted.offered:
            suspects = codes_on_line(column.values[rows.usable & ~column.missing])
            refuse_codes(given, column.values, suspects, accepted, name)
    lacking = np.any([needed[name] & one.missing for name, one in columns.items()], axis=0)
    if rows.usable.any() and not (rows.usable & ~lacking).any():
        name = max(columns, key=lambda name: np.count_nonzero(columns[name].missing))
        raise ValueError(
            f"Every row lacks a covariate, most of them `{name}`. Fill it in, or take it out of "
            "the formula."
        )
    # Only the rows that are fitted make cells. One with a count of 0 gets answers if it has one.
    table, fitted = Table(columns, len(lacking)), rows.usable & ~lacking
    cells, cell = table.distinct()
    kept = np.bincount(cell, fitted, len(cells)) > 0
    return replace(
        rows,
        y=np.where(kept[cell] & ~lacking, rows.y, np.nan),
        cell=np.maximum(np.cumsum(kept, dtype=np.int32) - 1, 0)[cell],
        cells=cells[np.flatnonzero(kept)],
        incomplete=int(np.count_nonzero(lacking & rows.usable)),
    )


def _needs(
    rows: Rows, request: Request, grouped: bool
) -> tuple[dict[str, Mask], dict[str, bool | None]]:
    """By column: which rows need it, and whether it is a number, or None if its values must say.

    A control needs only the covariates of its own component.
    """
    sample = rows.known < 0
    needed = {GROUP: sample} if grouped else {}
    numbers: dict[str, bool | None] = {}
    for formula, place, targets in targets_of(request):
        moved = np.any([target.loading.any(axis=0) for target in targets], axis=0)
        own = sample if place == WEIGHTS else sample | moved[rows.known]
        smoothed = {smooth.column for smooth in formula.smooths}
        smoothed |= {formula.infection.column} if formula.infection else set()
        for name, form in formula.uses:
            needed[name] = needed.get(name, own) | own
            if form == "log" or name in smoothed:
                numbers[name] = True
            elif form == "plain":
                numbers[name] = numbers.get(name) or None
            else:
                numbers.setdefault(name, False)
    return needed, numbers
