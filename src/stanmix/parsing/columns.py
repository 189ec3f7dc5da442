"""Any kind of column as a pandas Series, and errors that point at its rows."""

from collections.abc import Mapping, Set, Sized
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, Mask
from stanmix.parsing.arguments import MAX_ROWS

MISSING_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"]


def as_series(values: Any, name: str) -> pd.Series:
    """A list, array, pandas or polars column, or single value, as a Series."""
    if np.ndim(values) > 1 if hasattr(values, "shape") else isinstance(values, Mapping | Set):
        raise ValueError(
            f"`{name}` must be one column of values; got a {type(values).__name__} of shape "
            f"{np.shape(values)}. Select a single column, such as table['reading']."
        )
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    if isinstance(values, Sized) and len(values) > MAX_ROWS:
        raise ValueError(
            f"`{name}` has {len(values):,} rows, over the limit of {MAX_ROWS:,}. "
            "Tabulate the values and pass `counts`."
        )
    if type(values).__module__.startswith("polars"):
        values = _from_polars(values)
    return pd.Series(values, copy=False) if np.iterable(values) else pd.Series([values])


def _from_polars(column: Any) -> Any:
    if getattr(column.dtype, "time_zone", None):
        # NumPy would give the time in UTC.
        column = column.dt.replace_time_zone(None)
    return column.to_numpy()


def beside(values: Any, name: str, y: pd.Series) -> pd.Series:
    """A column that describes the rows of `y`, matched to them by position."""
    column = as_series(values, name)
    if len(column) != len(y):
        raise ValueError(
            f"`{name}` must have one value for each row of `y`: it has {len(column):,} and `y` "
            f"has {len(y):,}. Take both from the same table."
        )
    reordered = isinstance(values, pd.Series) and not column.index.equals(y.index)
    if reordered and column.index.isin(y.index).all():
        raise ValueError(
            f"`{name}` and `y` hold the same row labels in different orders. Take both from the "
            f"same table, or pass {name}.to_numpy() to match them by position."
        )
    return column.set_axis(y.index)


def distinct_text(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each row's code (-1 if missing) and the distinct values as trimmed text."""
    try:
        codes, distinct = pd.factorize(column.astype(str).where(column.notna()))
    except UnicodeDecodeError:
        raise ValueError("A column holds bytes, not text. Decode it first.") from None
    return codes, pd.Series(distinct, dtype=object).str.normalize("NFKC").str.strip()


def spread_back(values: Floats, codes: Ints, missing: float = np.nan) -> Floats:
    """One value per distinct text, repeated for its rows."""
    rows: Floats = np.append(values, missing)[codes]
    return rows


def refuse_rows(column: pd.Series, bad: Mask, name: str, problem: str, remedy: str) -> NoReturn:
    first = column.iloc[np.flatnonzero(bad)[:3]]
    shown = ", ".join(f"row {label}: {str(value)[:40]!r}" for label, value in first.items())
    count = int(np.count_nonzero(bad))
    rows = "1 row" if count == 1 else f"{count:,} rows"
    raise ValueError(f"`{name}` {problem} in {rows} ({shown}). {remedy}")
