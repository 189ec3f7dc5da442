"""Moments in time: datetimes with a zone, or text with a date, a time and an offset from UTC."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from stanmix.arrays import Floats, Mask
from stanmix.parsing.columns import MISSING_WORDS, distinct_text, refuse_rows, spread_back
from stanmix.parsing.times import clock_hours, lacks_am_or_pm

# No ending that gives an offset is longer than " UTC +05:30".
_LONGEST_ZONE = 11
# Only real offsets, or the end of "7:05-8:10" would pass for one.
_ZONE = (
    r"(?P<zone>\s*(?:(?:(?:utc|gmt)\s?)?(?P<sign>[+\-\N{MINUS SIGN}])"
    r"(?P<hours>0\d|1[0-4]|(?<=[ct\s].)\d)(?::?(?P<minutes>00|30|45))?(?:\s(?:utc|gmt))?"
    r"|(?<![a-z])(?:z|utc?|gmt)))$"
)
_ISO = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?|\d{8}t\d{6}"
_DATE_BEFORE_TIME = (
    r"^(.*?\d.*?)(?:,?\s+at\s+|[\s,]+|(?<=\d)t|(?<=[a-z]\d{4}):)\d\d?(?:[:h]\d\d|\s*[ap]\.?\s?m)"
)
_ADD_A_ZONE = (
    "Say which zone the clock was set to, as in pandas.to_datetime({name}).dt.tz_localize("
    '"America/Chicago"). For a clock kept at UTC-6 all year, use the zone "-06:00".'
)
_WRITE_ISO = (
    "Write times like 2024-03-01 22:40 +02:00, or convert another format with "
    "pandas.to_datetime(..., format=..., utc=True)."
)


class Moments(NamedTuple):
    """Both are NaN where a time is missing."""

    days: Floats  # since the start of 1970 in UTC
    offsets: Floats  # the hours by which each row's clock is ahead of UTC


def read_moments(column: pd.Series, name: str) -> Moments:
    present = column.notna().to_numpy()
    if not present.any():
        return Moments(*np.full((2, len(column)), np.nan))
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        days, local = _days(column.dt.tz_convert(None)), _days(column.dt.tz_localize(None))
        return Moments(days, 24 * (local - days))
    if types.is_datetime64_any_dtype(column):
        refuse_rows(column, present, name, "has no time zone", _ADD_A_ZONE.format(name=name))
    if types.is_numeric_dtype(column):
        remedy = (
            "Sunrise depends on the date, so give datetimes with a zone. For seconds since 1970, "
            f'use pandas.to_datetime({name}, unit="s", utc=True).'
        )
        refuse_rows(column, present, name, "is a number, not a date and time,", remedy)
    # Datetimes in several zones come as objects, and print as text with their offsets.
    return _read_text(column, name)


def _days(naive: pd.Series) -> Floats:
    elapsed = naive.to_numpy("datetime64[us]") - np.datetime64(0, "us")
    days: Floats = elapsed / np.timedelta64(1, "D")
    return days


def _read_text(column: pd.Series, name: str) -> Moments:
    codes, text = distinct_text(column)
    text = text.str.lower()
    present = ~text.isin(MISSING_WORDS).to_numpy()

    def refuse(bad: Mask, problem: str, remedy: str) -> None:
        if bad.any():
            refuse_rows(column, spread_back(bad, codes, False), name, problem, remedy)

    local, offsets = _without_zones(text)
    iso = local.str.upper().where(local.str.fullmatch(_ISO).to_numpy(bool))
    days = _days(pd.to_datetime(iso, format="ISO8601", errors="coerce"))
    if (rest := present & np.isnan(days)).any():
        # A time with an abbreviation such as CST is read here, and refused below.
        other = days.copy()
        days[rest], other[rest] = _both_readings(local[rest])
        refuse(present & np.isnan(days), "is not a date with a time of day", _WRITE_ISO)
        refuse(lacks_am_or_pm(local), "lacks the am or pm that most rows have", "Add it to those.")
        remedy = 'Say which with pandas.to_datetime(..., format="%d/%m/%Y %H:%M %z", utc=True).'
        refuse(present & (days != other), "may have the day or the month first", remedy)
    problem = "has no time zone, or only an abbreviation that places share,"
    refuse(present & np.isnan(offsets), problem, _ADD_A_ZONE.format(name=name))
    return Moments(spread_back(days - offsets / 24, codes), spread_back(offsets, codes))


def _without_zones(text: pd.Series) -> tuple[pd.Series, Floats]:
    """The text up to any offset, and that offset in hours or NaN."""
    # Endings repeat even where every time differs.
    codes, endings = pd.factorize(text.str[-_LONGEST_ZONE:])
    parts = pd.Series(endings, dtype=object).str.extract(_ZONE)
    hours, minutes = (parts[part].astype(float).fillna(0) for part in ("hours", "minutes"))
    signed = (hours + minutes / 60) * np.where(parts["sign"] == "+", 1, -1)
    offsets = signed.where(parts["zone"].notna()).to_numpy(float)[codes]
    lengths = np.array([len(zone) if isinstance(zone, str) else 0 for zone in parts["zone"]])[codes]
    local = [one[: len(one) - cut] for one, cut in zip(text, lengths.tolist(), strict=True)]
    return pd.Series(local, dtype=object), offsets


def _both_readings(local: pd.Series) -> tuple[Floats, Floats]:
    """Days since 1970, twice. They differ if no date shows whether days or months come first."""
    codes, dates = pd.factorize(local.str.extract(_DATE_BEFORE_TIME)[0].fillna(""))
    dates = pd.Series(dates, dtype=object).str.replace(r"[-/.:,\s]+", " ", regex=True).str.strip()
    # With a year of two digits, any of three numbers could be the day.
    plain = dates.str.contains(r"^\d{4} ?\d\d? ?\d\d?$|[a-z].*\d{4}|\d{4}.*[a-z]").to_numpy(bool)
    known = _days(pd.to_datetime(dates.where(plain), format="mixed", errors="coerce"))
    orders = [
        np.where(plain, known, _days(pd.to_datetime(dates, format=order, errors="coerce")))
        for order in ("%d %m %Y", "%m %d %Y")
    ]
    unread = [np.isnan(days).sum() for days in orders]
    best = [days for days, count in zip(orders, unread, strict=True) if count == min(unread)]
    part_of_day = clock_hours(local) / 24
    return best[0][codes] + part_of_day, best[-1][codes] + part_of_day
