"""Any kind of column as a pandas Series, and messages that point at its rows."""

from collections.abc import Mapping, Set, Sized
from typing import Any, NoReturn

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stanmix.arrays import Ints, Mask
from stanmix.parsing.arguments import MAX_ROWS

MISSING_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"]


def as_series(values: Any, name: str) -> pd.Series:
    """A list, array, column of any table library, or single value, as a Series."""
    if len(shape := getattr(values, "shape", ())) > 1 or isinstance(values, Mapping | Set):
        raise ValueError(
            f"`{name}` must be one column of values; got a {type(values).__name__} of shape "
            f"{shape}. Select a single column, such as table['reading']."
        )
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    if isinstance(values, Sized) and len(values) > MAX_ROWS:
        raise ValueError(
            f"`{name}` has {len(values):,} rows, over the limit of {MAX_ROWS:,}. "
            "Tabulate the values and pass `counts`."
        )
    column = nw.from_native(_native(values), series_only=True)
    index = values.index if isinstance(values, pd.Series) else None
    if column.implementation.is_pandas():
        return column.to_native()
    return pd.Series(_contents(column), index, copy=False)


def _native(values: Any) -> Any:
    """The values as a column that narwhals takes."""
    if isinstance(values, pd.MultiIndex):
        values = values.to_flat_index()
    # Arrow data, whether bare or inside pandas, are all read the one way.
    if isinstance(getattr(values, "dtype", None), pd.ArrowDtype):
        return pd.array(values, copy=False).__arrow_array__()
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(values, arrow.Array):
        return arrow.chunked_array([values])
    if nw.dependencies.is_into_series(values):
        return values
    return pd.Series(values if np.iterable(values) else [values], copy=False)


def _contents(column: nw.Series[Any]) -> Any:
    """What pandas would hold for these values. narwhals' `to_pandas` would need pyarrow."""
    dtype = column.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
    if dtype.is_integer() and column.null_count():
        # As floats, long identifiers would merge.
        missing = column.is_null().to_numpy()
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), missing)
    if dtype.is_numeric() or dtype in (nw.Datetime, nw.Duration):
        return column.to_numpy()
    # Not `to_numpy`, which gives the missing rows of an Arrow dictionary another row's label.
    objects = np.fromiter(column.to_list(), object, len(column))
    if nw.is_ordered_categorical(column):
        return pd.Categorical(objects, column.cat.get_categories().to_list(), ordered=True)
    return objects


def distinct_text(column: pd.Series) -> tuple[Ints, pd.Series]:
    """Each row's code (-1 if missing) and the distinct values as trimmed text."""
    try:
        codes, distinct = pd.factorize(column.astype(str).where(column.notna()))
    except UnicodeDecodeError:
        raise ValueError("A column holds bytes, not text. Decode it first.") from None
    # Normalising would turn 10² into 102.
    text = pd.Series(distinct, dtype=object).str.replace("[¹²³⁰-⁹]", "^", regex=True)
    return codes, text.str.normalize("NFKC").str.strip()


def spread_back[T: np.generic](
    values: NDArray[T], codes: Ints, missing: float = np.nan
) -> NDArray[T]:
    """One value per distinct text, repeated for its rows."""
    rows: NDArray[T] = np.append(values, values.dtype.type(missing))[codes]
    return rows


def name_rows(column: pd.Series, chosen: Mask) -> str:
    """How many rows are chosen, and the first few with their values."""
    first = column.iloc[np.flatnonzero(chosen)[:3]]
    shown = ", ".join(f"row {label}: {str(value)[:40]!r}" for label, value in first.items())
    count = int(np.count_nonzero(chosen))
    return f"{count:,} row{'s' * (count != 1)} ({shown})"


def refuse_rows(column: pd.Series, bad: Mask, name: str, problem: str, remedy: str) -> NoReturn:
    raise ValueError(f"`{name}` {problem} in {name_rows(column, bad)}. {remedy}")
