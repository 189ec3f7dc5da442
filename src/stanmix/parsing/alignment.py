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
    owner: str = "y"  # what messages call that column

    @classmethod
    def of(cls, y: Any, column: pd.Series) -> RowIndex:
        return cls(column.index, isinstance(y, pd.Series))

    def beside(self, values: Any, name: str) -> pd.Series:
        """A column that describes the rows of `y`, in their order and under their labels."""
        column = as_series(values, name)
        if len(column) != len(self.labels):
            raise ValueError(
                f"`{name}` must have one value for each row of `{self.owner}`: it has "
                f"{len(column):,} and `{self.owner}` has {len(self.labels):,}. Take both from the "
                "same table."
            )
        both_labelled = self.given is not False and isinstance(values, pd.Series)
        if both_labelled and _displaced(column.index, self.labels):
            column = self._aligned(column, name)
        return column.set_axis(self.labels)

    def _aligned(self, column: pd.Series, name: str) -> pd.Series:
        if self.given and column.index.is_unique and self.labels.is_unique:
            places = column.index.get_indexer_for(self.labels)
            if (places >= 0).all():
                return column.iloc[places]
            cause = f"`{name}` lacks the row {self.labels[places.argmin()]}"
        else:
            cause = "labels repeat" if self.given else f"`{self.owner}` may have had no index"
        raise ValueError(
            f"`{name}` and `{self.owner}` share row labels in different orders or places, but "
            f"can't be aligned, since {cause}. Take both from the same table, or pass "
            f"{name}.to_numpy() to match them by position."
        )


def _displaced(first: pd.Index, second: pd.Index) -> bool:
    """Whether the labels that two indexes of one length share contradict their positions."""
    if first.equals(second):
        return False
    codes = pd.Index(pd.factorize(first.to_flat_index().append(second.to_flat_index()))[0])
    a, b = codes[: len(first)], codes[len(first) :]
    in_b, in_a = a.isin(b), b.isin(a)
    if in_a.all() and in_b.all():
        return not a.equals(b)
    if _counts_rows(first) or _counts_rows(second):
        return not a[in_b].unique().equals(b[in_a].unique())
    # As when each column has lost its own missing rows.
    return bool((a != b)[in_a | in_b].any())


def _counts_rows(index: pd.Index) -> bool:
    """Whether it may be only a fresh numbering, which says nothing about where a row came from."""
    return index.dtype.kind in "iu" and index.equals(pd.RangeIndex(index[0], index[0] + len(index)))
