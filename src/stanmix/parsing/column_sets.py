"""Arguments that may stand for several columns."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.parsing.labels import Label, as_label, label_text
from stanmix.parsing.tables import column_of, has_index, read_table


class Columns(NamedTuple):
    """Several columns of one length, under the user's own labels."""

    each: dict[Label, pd.Series]
    indexed: bool  # whether they came with row labels
    named: bool  # whether they were picked from `data` by name
    title: Label = None  # of the table's headers

    @property
    def by_name(self) -> dict[str, Any]:
        """Ready for `RowIndex.beside`: with their row labels only if those are the user's."""
        return {
            label_text(label): column if self.indexed else column.array
            for label, column in self.each.items()
        }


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


def is_text_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple | pd.Index | np.ndarray) and np.iterable(value)
    return is_list and all(isinstance(one, str) for one in value)


def _are_names(value: Any, data: pd.DataFrame) -> bool:
    """Whether a list of text names columns, rather than giving a value for each row.

    Any two of three signs decide, so that a mistake in either kind of list gets its own message.
    """
    if not is_text_list(value):
        return False
    distinct, headers = set(value), {*data.columns, *(x.strip() for x in data.columns)}
    return sum([distinct <= headers, len(distinct) == len(value), len(value) != len(data)]) >= 2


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
