"""Numbers, censored readings, clock times and compass points."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from stanmix.arrays import Floats, Ints
from stanmix.parsing.columns import MISSING_WORDS, distinct_text, refuse_rows, spread_back

COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
_BEARINGS = {point.lower(): 22.5 * place for place, point in enumerate(COMPASS_POINTS)}
# Only the time as written matters, so a date before it and a zone after it are passed over.
_CLOCK = (
    r"^(?:[^:]*[\st])?(?P<hour>\d{1,2})(?=:|\s*[ap]\.?m)"
    r"(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:[a-z]{1,5})?\s*(?:[+-]\d\d:?(?:\d\d)?)?(?:\s\d{4})?$"
)
_LARGEST = 1e100

Kind = Literal["number", "clock", "compass"]


@dataclass(frozen=True)
class Readings:
    """`values` is NaN where missing. `side` is -1 for "<x", 1 for ">x" and otherwise 0."""

    values: Floats
    side: Ints
    kind: Kind = "number"


def read(column: pd.Series, name: str) -> Readings:
    """Read a column of measurements. Clock times come out in hours, compass points in degrees."""
    uncensored = np.zeros(len(column), np.int8)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if types.is_datetime64_any_dtype(column):
        local = column.dt.tz_localize(None)
        hours = _hours(local - local.dt.normalize())
        if not np.nansum(hours) and local.nunique() > 2:
            raise ValueError(
                f"`{name}` holds dates without times of day. For the time of year, pass "
                "`.dt.dayofyear` with units=Circle(period=365.25)."
            )
        return Readings(hours, uncensored, "clock")
    if types.is_timedelta64_dtype(column):
        return Readings(_hours(column), uncensored, "clock")
    if types.is_any_real_numeric_dtype(column):
        readings = Readings(column.to_numpy(float, na_value=np.nan, copy=True), uncensored)
    else:
        readings = _read_text(column, name)
    if (huge := np.abs(readings.values) > _LARGEST).any():
        problem = f"is infinite or beyond {_LARGEST:g}"
        refuse_rows(column, huge, name, problem, "Correct those values or set them to missing.")
    return readings


def read_plain(column: pd.Series, name: str) -> Floats:
    """Read a column that may hold only numbers and missing values."""
    readings = read(column, name)
    other = (readings.side != 0) | ((readings.kind != "number") & ~np.isnan(readings.values))
    if other.any():
        refuse_rows(column, other, name, "is not a plain number", "Give numbers.")
    return readings.values


def _hours(durations: pd.Series) -> Floats:
    hours: Floats = durations.dt.total_seconds().to_numpy(float, na_value=np.nan) / 3600
    return hours


def _read_text(column: pd.Series, name: str) -> Readings:
    codes, text = distinct_text(column)
    text = text.str.lower()
    present = ~text.isin(MISSING_WORDS).to_numpy()
    # The first reading says what kind of text this is; any row of another kind is refused.
    first = text[present].head(1)
    side = np.zeros(len(text))
    kind: Kind
    if first.str.contains(r":|\d\s*[ap]\.?m").any():
        kind, values = "clock", _clock_hours(text)
        problem, remedy = (
            "is not a clock time",
            "Write times like 22:40 or 10:40 pm, and 1:160 as 160.",
        )
    elif _bearings(first).notna().any():
        kind, values = "compass", _bearings(text).to_numpy(float)
        problem = "is not one of the 16 compass points"
        remedy = "Use names such as NNE or degrees throughout, and set calms to missing."
    else:
        kind, (values, side) = "number", _numbers(text)
        problem = "is not a number"
        remedy = 'Correct those values or set them to missing. Write censored ones like "<0.1".'
    unread = present & np.isnan(values)
    if unread.any():
        commas = unread & text.str.contains(r"\d,\d").to_numpy(bool)
        if commas.any():
            unread, problem = commas, "has a decimal comma or thousands separator"
            remedy = "Read the file with pandas.read_csv(..., decimal=',') or thousands=','."
        refuse_rows(column, spread_back(unread, codes, False), name, problem, remedy)
    return Readings(spread_back(values, codes), spread_back(side, codes, 0).astype(np.int8), kind)


def _numbers(text: pd.Series) -> tuple[Floats, Floats]:
    sign = text.str[:1]
    side = sign.isin([">", "≥"]).to_numpy(float) - sign.isin(["<", "≤"]).to_numpy(float)
    bare = text.str.replace(r"^[<>≤≥]=?\s*|\s*°$", "", regex=True)
    bare = bare.str.replace("\N{MINUS SIGN}", "-")
    # pandas says which are numbers, but only Python's float reads their last digit exactly.
    numbers = bare.where(pd.to_numeric(bare, errors="coerce").notna()).astype(float)
    return numbers.to_numpy(), side


def _bearings(text: pd.Series) -> pd.Series:
    return text.str.replace(r"orth|outh|ast|est|[\s-]", "", regex=True).map(_BEARINGS)


def _clock_hours(text: pd.Series) -> Floats:
    parts = text.str.extract(_CLOCK)
    hour = parts["hour"].astype(float)
    twelve = parts["half"].notna()
    hour = hour.mask(twelve, hour.where(hour <= 12) % 12 + 12 * (parts["half"] == "p"))
    seconds = 60 * parts["minute"].astype(float).fillna(0) + parts["second"].astype(float).fillna(0)
    hours = (3600 * hour + seconds) / 3600
    within_day: Floats = hours.where(hours <= 24).to_numpy(float)
    return within_day
