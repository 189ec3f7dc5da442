"""`Table`: covariates as plain arrays, and the user's `data` from which they are read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from stanmix.arrays import AnyArray, Ints, Mask, ranks
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label, as_label, label_column, nearest, places_of


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, with NaN for missing; or, given `labels`, their codes, with -1 for missing."""

    values: AnyArray
    labels: tuple[Label, ...] | None = None

    def __getitem__(self, rows: Any) -> Column:
        return Column(self.values[rows], self.labels)

    @property
    def missing(self) -> Mask:
        return np.isnan(self.values) if self.labels is None else self.values < 0

    def blanked(self, rows: Mask) -> Column:
        return Column(
            np.where(rows, np.nan if self.labels is None else -1, self.values), self.labels
        )

    def as_factor(self) -> tuple[Ints, tuple[Label, ...]]:
        if self.labels is not None:
            return self.values, self.labels
        distinct = np.unique(self.values[~self.missing])
        codes = np.where(self.missing, -1, np.searchsorted(distinct, self.values))
        return codes, tuple(map(as_label, distinct))


@dataclass(frozen=True, eq=False)
class Table:
    """With no columns, it still has a number of rows."""

    columns: dict[str, Column] = field(default_factory=dict)
    length: int = 1

    def __len__(self) -> int:
        return self.length

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, rows: Ints) -> Table:
        return Table({name: column[rows] for name, column in self.columns.items()}, len(rows))

    def only(self, names: Iterable[str]) -> Table:
        """Those of these columns that it has, in that order."""
        return Table({name: self.columns[name] for name in names if name in self}, len(self))

    def beside(self, other: Table) -> Table:
        return Table(self.columns | other.columns, len(self))

    def crossed(self, other: Table) -> Table:
        """Each of its rows with each of the other's, which change fastest."""
        own, theirs = np.divmod(np.arange(len(self) * len(other)), len(other))
        return self[own].beside(other[theirs])

    def distinct(self) -> tuple[Table, Ints]:
        """The distinct rows, sorted by the first column and so on, and which one each row is."""
        which: Ints = np.zeros(len(self), np.intp)
        for column in self.columns.values():
            own = ranks(column.values)
            which = ranks(which * (own.max(initial=0) + 1) + own) if which.any() else own
        example = np.zeros(which.max(initial=-1) + 1, np.intp)
        if self.columns:
            example[which] = np.arange(len(self))
        return self[example], which

    def places_in(self, other: Table) -> Ints:
        """For each row, a row of the other table with the same values, or -1."""
        columns = {}
        for name, own in self.columns.items():
            theirs = other.columns[name]
            values = own.values
            if own.labels is not None and own.labels is not theirs.labels:
                places = places_of(own.labels, theirs.labels or ())
                values = np.append(np.where(places < 0, -2, places), -1)[values]
            columns[name] = Column(np.append(values, theirs.values))
        distinct, which = Table(columns, len(self) + len(other)).distinct()
        found = np.full(len(distinct), -1)
        found[which[len(self) :]] = np.arange(len(other))
        matches: Ints = found[which[: len(self)]]
        return matches

    def row_labels(self) -> list[Label]:
        """Each row's label, or tuple of them for several columns; None if one is missing."""
        columns = []
        for codes, labels in map(Column.as_factor, self.columns.values()):
            padded = (*labels, None)
            columns.append([padded[code] for code in codes])
        rows = zip(*columns, strict=True)
        return [None if None in row else row if len(row) > 1 else row[0] for row in rows]

    def for_pandas(self) -> dict[str, Any]:
        return {
            name: one.values if one.labels is None else label_column(one.values, one.labels)
            for name, one in self.columns.items()
        }


def read_table(data: Any, name: str) -> pd.DataFrame:
    """A copy of a pandas, polars or Arrow table, or of a dict of columns, with names as text."""
    if isinstance(data, Mapping):
        columns = {key: as_series(values, f"{name}[{key!r}]") for key, values in data.items()}
        if len({len(column) for column in columns.values()}) > 1:
            raise ValueError(f"The columns of `{name}` differ in length. Give a whole table.")
        labels = None
        if indexed := [key for key, values in data.items() if isinstance(values, pd.Series)]:
            labels = data[indexed[0]].index
            index = RowIndex(labels, True, f"{name}[{indexed[0]!r}]")
            columns = {
                key: index.beside(values, f"{name}[{key!r}]") for key, values in data.items()
            }
        data = pd.DataFrame({key: column.array for key, column in columns.items()}, labels)
    elif not isinstance(data, pd.DataFrame):
        if not nw.dependencies.is_into_dataframe(data):
            raise ValueError(
                f"`{name}` must be a pandas, polars or Arrow table; got a {type(data).__name__}."
            )
        frame = nw.from_native(data, eager_only=True)
        data = pd.DataFrame({key: as_series(frame[key].to_native(), key) for key in frame.columns})
    table: pd.DataFrame = data.copy()
    return table.set_axis([str(key) for key in table.columns], axis=1)


def has_index(data: Any) -> bool:
    """Whether a table came with row labels, by which it is lined up."""
    columns = data.values() if isinstance(data, Mapping) else ()
    return isinstance(data, pd.DataFrame) or any(isinstance(one, pd.Series) for one in columns)


def column_of(table: pd.DataFrame, column: str, argument: str) -> pd.Series:
    """The column that an argument names. Spaces round a header don't count."""
    places = [j for j, key in enumerate(table.columns) if key == column]
    places = places or [j for j, key in enumerate(table.columns) if key.strip() == column]
    if not places:
        raise ValueError(
            f"`{argument}` names the column {column!r}, which the table lacks. "
            + nearest(column, table.columns)
        )
    if len(places) > 1:
        raise ValueError(f"The table has {len(places)} columns named {column!r}. Rename them.")
    return table.iloc[:, places[0]]


def named_or_given(table: pd.DataFrame | None, value: Any, argument: str) -> Any:
    """With a table, text is a column's name."""
    if table is None or not isinstance(value, str):
        return value
    return column_of(table, value, argument)
