"""Arguments of `estimate_many` that may stand for several columns, or differ by column."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, Mask
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.formulas import nearest
from stanmix.parsing.labels import Label, as_label, label_text, places_of, read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.tables import Column, Table, column_of, has_index, named_or_given, read_table

# These are dicts by parameter already, so only a dict of dicts is by column.
_BY_PARAMETER = ("priors", "fixed")


class Columns(NamedTuple):
    """Several columns of one length, under the user's own labels."""

    each: dict[Label, pd.Series]
    indexed: bool  # whether they came with row labels
    named: bool  # whether they were picked from `data` by name
    title: Label = None  # of the table's headers


def read_columns(value: Any, data: pd.DataFrame | None, argument: str) -> Columns | None:
    """A table's columns, or those of `data` that a list names. None if it is one column."""
    if isinstance(value, Mapping) or nw.dependencies.is_into_dataframe(value):
        table = read_table(value, argument)
        source = value if isinstance(value, Mapping | pd.DataFrame) else table
        labels = list(map(as_label, source))
        columns = [column for _, column in table.items()]
        title = value.columns.name if isinstance(value, pd.DataFrame) else None
        indexed, named = has_index(value), False
    elif data is not None and _are_names(value, data):
        labels = list(map(str, value))
        columns = [column_of(data, str(name), argument) for name in labels]
        title, indexed, named = None, True, True
    else:
        return None
    if not labels:
        raise ValueError(f"`{argument}` has no columns. Check how they were selected.")
    ((commonest, count),) = Counter(map(label_text, labels)).most_common(1)
    if count > 1:
        raise ValueError(
            f"`{argument}` has the column {commonest!r} {count} times. Give each once, under a "
            "name of its own."
        )
    return Columns(dict(zip(labels, columns, strict=True)), indexed, named, title)


def _is_text_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple | pd.Index | np.ndarray) and np.iterable(value)
    return is_list and all(isinstance(one, str) for one in value)


def _are_names(value: Any, data: pd.DataFrame) -> bool:
    """Whether a list of text names columns, rather than giving a value for each row.

    Any two of three signs decide, so that a mistake in either kind of list gets its own message.
    """
    if not _is_text_list(value):
        return False
    distinct, headers = set(value), {*data.columns, *(x.strip() for x in data.columns)}
    return sum([distinct <= headers, len(distinct) == len(value), len(value) != len(data)]) >= 2


def options_by_column(
    options: Mapping[str, Any], labels: list[Label], data: pd.DataFrame | None
) -> list[dict[str, Any]]:
    """Each column's options. A column that a dict leaves out gets that option's default."""
    each: list[dict[str, Any]] = [{} for _ in labels]
    for name, value in options.items():
        shared = dict.fromkeys(range(len(labels)), value)
        given = _entries(name, value, labels, data) if is_by_column(name, value) else shared
        for place, one in given.items():
            each[place][name] = one
    return each


def is_by_column(name: str, value: Any) -> bool:
    if name == "data" or not isinstance(value, Mapping):
        return False
    if name not in _BY_PARAMETER:
        return True
    nested = {isinstance(one, Mapping | pd.Series) for one in value.values() if one is not None}
    if len(nested) > 1:
        raise ValueError(
            f"`{name}` mixes entries for columns with entries for parameters. Give each column a "
            "whole dict of its own, or one dict for them all."
        )
    return True in nested


def _entries(
    name: str, value: Mapping[Any, Any], labels: list[Label], data: pd.DataFrame | None
) -> dict[int, Any]:
    """By the place of each column that has one."""
    places = places_of(value, labels).tolist()
    found = {place: one for place, one in zip(places, value.values(), strict=True) if place >= 0}
    # A dict may cover more of the assay than is fitted, but a spare key may also be a misspelling.
    others = set() if data is None else set(map(label_text, data.columns))
    for key, place in zip(value, places, strict=True):
        if place < 0 and len(found) < len(labels) and label_text(key) not in others:
            raise ValueError(
                f"`{name}` is a dict by column, but its key {key!r} is not a column of `y`. "
                + nearest(str(key), list(map(label_text, labels)))
            )
    return found


def looks_like_identifier(values: Floats) -> bool:
    """Whether whole numbers fill much of their range, and are never tied or else are in order.

    Readings that dense would have ties, and would rarely be sorted.
    """
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) < max(30, len(values) / 4) or (distinct % 1).any():
        return False
    filled = len(distinct) / (np.ptp(distinct) + 1)
    in_order, never_tied = (np.diff(values) >= 0).all(), len(distinct) == len(values)
    return bool(filled > 0.5 and (never_tied or (in_order and filled > 0.9)))


class Split(NamedTuple):
    """The rows of each combination of labels, and the names of the columns that hold them."""

    rows: dict[tuple[Label, ...], Ints | slice]
    names: tuple[Label, ...]


def read_split(
    by: Any, data: pd.DataFrame | None, index: RowIndex, needed: Mask, accepted: Accepted
) -> Split:
    """The combinations that the `needed` rows have, sorted by the first column and so on."""
    if by is None:
        return Split({(): slice(None)}, ())
    if data is None and (
        isinstance(by, str) or (_is_text_list(by) and len(set(by)) == len(by) < len(needed))
    ):
        raise ValueError(
            "`by` must have one value for each row of `y`. To name its columns instead, pass "
            "their table as `data`."
        )
    names: tuple[Label, ...]
    if (several := read_columns(by, data, "by")) is None:
        values = named_or_given(data, by, "by")
        name = by if isinstance(by, str) else getattr(values, "name", None)
        names, columns = ("by" if name in (None, "") else as_label(name),), {"by": values}
    else:
        names = tuple(several.each)
        columns = {
            label_text(label): column if several.indexed else column.array
            for label, column in several.each.items()
        }
    coded = {
        name: Column(*read_labels(index.beside(column, name), name, needed, accepted))
        for name, column in columns.items()
    }
    distinct, which = Table(coded, len(needed)).distinct()
    places = pd.Series(which).groupby(which).indices
    rows: dict[tuple[Label, ...], Ints | slice] = {}
    for j in np.unique(which[needed]):
        labels = ((one.labels or ())[one.values[j]] for one in distinct.columns.values())
        rows[tuple(labels)] = places[j]
    return Split(rows, names)
