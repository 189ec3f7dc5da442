"""The user's names and labels, as ArviZ can use them and a netCDF file can hold them."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from stanmix.arrays import AnyArray
from stanmix.parsing.labels import Label, label_text


def storable(text: str) -> str:
    """HDF5 would end the text at a NUL."""
    return text.replace("\0", "%00")


def unused_name(wanted: str, taken: Collection[str]) -> str:
    """With underscores added until it is free. A slash would start a subgroup."""
    name = storable(wanted).replace("/", "%2F")
    while name in taken:
        name += "_"
    return name


def coordinate(labels: Sequence[Label]) -> AnyArray:
    """Numbers and text as they are. Other labels become text."""
    numbers = pd.Index(labels, tupleize_cols=False)
    if numbers.dtype.kind in "if":
        return np.asarray(numbers)
    return np.array([storable(x if isinstance(x, str) else label_text(x)) for x in labels], object)


def row_coordinate(index: pd.Index) -> AnyArray:
    """One level of a NumPy dtype, since ArviZ stacks the rows with other dimensions."""
    if isinstance(index, pd.MultiIndex):
        # Level by level, so that each label is written once. The code of a missing one is -1.
        first, *others = (
            np.append(coordinate(level.astype(str).tolist()), "nan")[codes]
            for level, codes in zip(index.levels, index.codes, strict=True)
        )
        for texts in others:
            first = first + ", " + texts
        return np.asarray(first)
    if isinstance(index, pd.CategoricalIndex) and not index.hasnans:
        return np.asarray(row_coordinate(index.categories)[index.codes])
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.dtype.kind == "M":
        index = pd.DatetimeIndex(index).tz_localize(None)
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        return np.asarray(index)
    return coordinate(index.tolist())
