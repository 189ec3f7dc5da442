"""Numbers, censored readings, clock times and compass points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from stanmix.arrays import Floats, Ints, Mask, evenly
from stanmix.parsing.columns import MISSING_WORDS, distinct_text, refuse_rows, spread_back
from stanmix.parsing.times import clock_hours, is_date, lacks_am_or_pm

COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
_WORDS = {"N": "north", "E": "east", "S": "south", "W": "west"}
_BEARINGS = {
    name: 22.5 * place
    for place, point in enumerate(COMPASS_POINTS)
    for name in (point.lower(), "".join(_WORDS[letter] for letter in point))
}
_LARGEST = 1e100
_TRIAL_VALUES = 25
_CORRECT = "Correct those values or set them to missing."
_FOR_DATES = "For the time of year, pass `.dt.dayofyear` with units=Circle(period=365.25)."

# "degree" is a number with a degree sign.
type Kind = Literal["number", "degree", "clock", "compass"]


@dataclass(frozen=True)
class Readings:
    """`values` is NaN where missing. `side` is -1 for "<x", 1 for ">x" and otherwise 0."""

    values: Floats
    side: Ints
    kind: Kind = "number"


def read(column: pd.Series, name: str, censorable: bool = False) -> Readings:
    """Read a column of measurements. Clock times come out in hours, compass points in degrees.

    Args:
        censorable: Whether a refusal of other text should say how to write a censored value.
    """
    uncensored = np.zeros(len(column), np.int8)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if types.is_datetime64_any_dtype(column):
        local = column.dt.tz_localize(None)
        hours = _hours(local - local.dt.normalize())
        if not np.nansum(hours) and local.nunique() > 2:
            raise ValueError(f"`{name}` holds dates without times of day. {_FOR_DATES}")
        return Readings(hours, uncensored, "clock")
    if types.is_timedelta64_dtype(column):
        return Readings(_hours(column), uncensored, "clock")
    if types.is_any_real_numeric_dtype(column):
        readings = Readings(column.to_numpy(float, na_value=np.nan, copy=True), uncensored)
    else:
        readings = _read_text(column, name, censorable)
    if (huge := np.abs(readings.values) > _LARGEST).any():
        problem = f"is infinite or beyond {_LARGEST:g}"
        refuse_rows(column, huge, name, problem, _CORRECT)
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


def _numbers(text: pd.Series) -> Floats:
    bare = text.str.replace(r"^[<>≤≥]=?\s*|\s*°$", "", regex=True)
    bare = bare.str.replace("\N{MINUS SIGN}", "-")
    # pandas says which are numbers, but only Python's float reads their last digit exactly.
    numbers: Floats = bare.where(pd.to_numeric(bare, errors="coerce").notna()).to_numpy(float)
    return numbers


def _bearings(text: pd.Series) -> Floats:
    bearings: Floats = text.str.replace(r"[\s-]", "", regex=True).map(_BEARINGS).to_numpy(float)
    return bearings


class _Reader(NamedTuple):
    kind: Kind
    read: Callable[[pd.Series], Floats]  # NaN where the text isn't of this kind
    problem: str
    remedy: str


_NUMBERS = _Reader("number", _numbers, "is not a number", _CORRECT)
_COMPASS = _Reader(
    "compass",
    _bearings,
    "is not one of the 16 compass points",
    "Use names such as NNE or degrees throughout, and set calms to missing.",
)
_CLOCK = _Reader(
    "clock",
    clock_hours,
    "is not a clock time",
    "Write times like 22:40, 10:40 pm or 2024-03-01 22:40, or convert another format with "
    "pandas.to_datetime(..., format=...).",
)


def _reader_for(text: pd.Series) -> _Reader:
    """The reader that suits most of the values, so that an error names the odd ones."""
    some = text.iloc[evenly(len(text), _TRIAL_VALUES)]
    clocks = some.str.contains(r"\d[:h]\d|\d\s*[ap]\.?\s?m").sum()
    if 2 * clocks > len(some):
        return _CLOCK
    votes = {
        _CLOCK: clocks,
        _COMPASS: np.isfinite(_bearings(some)).sum(),
        _NUMBERS: np.isfinite(_numbers(some)).sum(),
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else _NUMBERS


def _read_text(column: pd.Series, name: str, censorable: bool) -> Readings:
    codes, text = distinct_text(column)
    text = text.str.lower()
    present = ~text.isin(MISSING_WORDS).to_numpy()
    reader = _reader_for(text[present])
    values = reader.read(text)
    if (unread := present & np.isnan(values)).any():
        unread, problem, remedy = _diagnosis(text, unread, reader)
        if censorable and remedy == _CORRECT:
            remedy += ' Write censored ones like "<0.1".'
        refuse_rows(column, spread_back(unread, codes, False), name, problem, remedy)
    if reader is _CLOCK and (bare := lacks_am_or_pm(text)).any():
        problem = "lacks the am or pm that most rows have"
        refuse_rows(column, spread_back(bare, codes, False), name, problem, "Add it to those.")
    if reader is not _NUMBERS:
        return Readings(spread_back(values, codes), np.zeros(len(codes), np.int8), reader.kind)
    sign = text.str[:1]
    side = sign.isin([">", "≥"]).to_numpy(np.int8) - sign.isin(["<", "≤"]).to_numpy(np.int8)
    kind: Kind = "degree" if text.str.endswith("°").any() else "number"
    return Readings(spread_back(values, codes), spread_back(side, codes, 0), kind)


def _diagnosis(text: pd.Series, unread: Mask, reader: _Reader) -> tuple[Mask, str, str]:
    """The texts to name, with their problem and its remedy."""
    if text[unread].str.fullmatch(r"[<>≤≥=\s]*1\s*[:/]\s*\d+").all():
        return unread, "is written as a dilution", "Write a titre of 1:160 as 160."
    if reader is _NUMBERS:
        if is_date(text[unread].head(_TRIAL_VALUES)).all():
            return unread, "is not a number or a time, but a date,", _FOR_DATES
        if (commas := unread & text.str.contains(r"\d,\d").to_numpy(bool)).any():
            remedy = "Read the file with pandas.read_csv(..., decimal=',') or thousands=','."
            return commas, "has a decimal comma or thousands separator", remedy
    return unread, reader.problem, reader.remedy
