"""The subsets of rows that `by` makes in `estimate_many`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Ints, Mask
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.column_sets import is_text_list, read_columns
from stanmix.parsing.labels import Label, as_label, read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.tables import Column, Table, named_or_given


class Subsets(NamedTuple):
    """The rows of each combination of labels, and the names of the columns that hold them."""

    rows: dict[tuple[Label, ...], Ints | slice]
    names: tuple[Label, ...]


def read_subsets(
    by: Any, data: pd.DataFrame | None, index: RowIndex, needed: Mask, accepted: Accepted
) -> Subsets:
    """The combinations that the `needed` rows have, sorted by the first column and so on."""
    if by is None:
        return Subsets({(): slice(None)}, ())
    if data is None and (
        isinstance(by, str) or (is_text_list(by) and len(set(by)) == len(by) < len(needed))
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
        names, columns = tuple(several.each), several.by_name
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
    return Subsets(rows, names)
