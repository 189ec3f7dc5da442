"""A user's column as a covariate: numbers, or a factor."""

import numpy as np
import pandas as pd
from pandas.api import types

from stanmix.arrays import Mask
from stanmix.parsing.columns import (
    MISSING_WORDS,
    as_series,
    distinct_text,
    refuse_rows,
    spread_back,
)
from stanmix.parsing.labels import read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.readings import read_plain
from stanmix.parsing.tables import Column

# "none" is as likely to be a level, of treatment or of symptoms.
_MISSING = sorted(set(MISSING_WORDS) - {"none"})
_MOMENTS = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")


def absent(column: pd.Series) -> Mask:
    """Which rows have no value."""
    if types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column):
        missing: Mask = column.isna().to_numpy()
        return missing
    codes, text = distinct_text(column)
    return spread_back(text.str.lower().isin(_MISSING).to_numpy(), codes, True)


def holds_numbers(column: pd.Series, name: str) -> bool:
    """Whether a column that a formula names bare is a number. Text may be either."""
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        return False
    if types.is_any_real_numeric_dtype(column):
        return True
    if types.infer_dtype(column) in _MOMENTS:
        raise ValueError(
            f"`{name}` holds dates or times. Make a column of numbers from it, such as "
            f"({name} - start).dt.days, or write C({name}) for a factor."
        )
    codes, text = distinct_text(column)
    present = ~text.str.lower().isin(_MISSING).to_numpy()
    numeric = pd.to_numeric(text.str.replace(",", "."), errors="coerce").notna().to_numpy()
    if numeric[present].all():
        return bool(present.any())
    if numeric.sum() > 3 * np.count_nonzero(present & ~numeric):
        remedy = f"Correct those values or set them to missing, or write C({name}) for a factor."
        refuse_rows(
            column, spread_back(present & ~numeric, codes, False), name, "is not a number", remedy
        )
    return False


def read_covariate(
    values: pd.Series, name: str, numbers: bool, needed: Mask, accepted: Accepted
) -> Column:
    """Missing in the rows that lack a value, and in those not `needed` that hold anything new."""
    column = as_series(values, name)
    if numbers:
        return Column(
            read_plain(column if types.is_numeric_dtype(column) else column.where(needed), name)
        )
    needed = needed & ~absent(column)
    codes, labels = read_labels(column, name, needed, accepted)
    return Column(codes, labels)
