"""Which row of one column goes with which row of another."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from stanmix.parsing.columns import as_series


@dataclass(frozen=True)
class RowIndex:
    """The index of `y`, against which the other columns are lined up."""

    labels: pd.Index
    # False if `y` came without an index, so that these only count its rows; None if not known.
    given: bool | None

    @classmethod
    def of(cls, y: Any, column: pd.Series) -> "RowIndex":
        return cls(column.index, isinstance(y, pd.Series))

    def beside(self, values: Any, name: str) -> pd.Series:
        """A column that describes the rows of `y`, in their order and under their labels."""
        column = as_series(values, name)
        if len(column) != len(self.labels):
            raise ValueError(
                f"`{name}` must have one value for each row of `y`: it has {len(column):,} and "
                f"`y` has {len(self.labels):,}. Take both from the same table."
            )
        both_labelled = self.given is not False and isinstance(values, pd.Series)
        if both_labelled and _reordered(column.index, self.labels):
            column = self._aligned(column, name)
        return column.set_axis(self.labels)

    def _aligned(self, column: pd.Series, name: str) -> pd.Series:
        if self.given and column.index.is_unique and self.labels.is_unique:
            places = column.index.get_indexer_for(self.labels)
            if (places >= 0).all():
                return column.iloc[places]
            cause = f"`{name}` lacks the row {self.labels[places.argmin()]}"
        else:
            cause = "labels repeat" if self.given else "`y` may have had no index"
        raise ValueError(
            f"`{name}` and `y` share row labels in different orders, but can't be aligned, since "
            f"{cause}. Take both from the same table, or pass {name}.to_numpy() to match them by "
            "position."
        )


def _reordered(first: pd.Index, second: pd.Index) -> bool:
    """Whether the labels that two indexes of one length share come in different orders."""
    if first.equals(second):
        return False
    codes = pd.Index(pd.factorize(first.to_flat_index().append(second.to_flat_index()))[0])
    a, b = codes[: len(first)], codes[len(first) :]
    shared_a, shared_b = a[a.isin(b)], b[b.isin(a)]
    if len(shared_a) == len(shared_b) == len(first):
        return not a.equals(b)
    return not shared_a.unique().equals(shared_b.unique())
