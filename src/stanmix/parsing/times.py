"""Clock times written as text. Each is read whole, by a fixed list of formats, or not at all."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Mask

_TIME_FORMATS = [
    *("%H:%M", "%H:%M:%S", "%H:%M:%S.%f"),
    *("%I%p", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p"),
]
# With a space for each separator. The date is only checked, so day and month may be either way.
_DATE_FORMATS = [
    weekday + date
    for weekday in ("", "%a ", "%A ")
    for date in (
        *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y%m%d"),
        *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d", "%d%b%Y"),
    )
]
# Any other letters after a time might mean the afternoon, as "ch" does in Vietnamese.
_ZONES = (
    "z ut utc gmt acdt acst adt aedt aest akdt akst ast awst bst cat cdt cest cet chst cst eat edt "
    "eest eet est hdt hkt hst idt ist jst kst mdt msk mst ndt nst nzdt nzst pdt pkt pst sast sgt "
    "sst wat west wet wib wit wita"
)
_PARTS = (
    r"^(?:(?:-?\d+ days?,? \+?)|(?P<date>.{1,40}?)(?:,?\s+at\s+|[\s,]+|(?<=\d)t))??"
    r"(?P<time>\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?|(?=\s*[ap]\.?\s?m)))"
    r"\s*(?:(?:(?P<half>[ap])\.?(?:\s?m\.?)?|h|hrs?)(?![a-z]))?"
    rf"\s*(?:{_ZONES.replace(' ', '|')})?"
    # Only real offsets, or the end of "7:05-8:10" would pass for a zone.
    r"\s*(?:(?<=gmt)[+-]\d|(?<=utc)[+-]\d|[+-](?:0\d|1[0-4])(?::?(?:00|30|45))?)?"
    r"(?:\s(?P<year>\d{4}))?$"
)


def clock_hours(text: pd.Series) -> Floats:
    """The time of day, as written, of each lower-case text; NaN where it isn't understood."""
    parts = text.str.replace(r"\s+", " ", regex=True).str.extract(_PARTS).fillna("").astype(object)
    hours = _by_distinct(parts["time"] + parts["half"], _hours)
    # A year after the time, as C's ctime writes it, belongs to the date.
    dates = (parts["date"] + " " + parts["year"]).str.strip()
    dated = (dates == "").to_numpy(bool) | _by_distinct(dates, is_date)
    # With no date before it, "9:00-10:00" is a range and not a time in a zone.
    is_range = (dates == "") & text.str.contains(r"^[\d:]{4,5}\s*-\s*\d\d(?::\d\d)?$")
    return np.where(dated & ~is_range.to_numpy(bool), hours, np.nan)


def is_date(text: pd.Series) -> Mask:
    spaced = text.str.replace(r"^(\d{4}):(\d\d):(\d\d)$", r"\1 \2 \3", regex=True)
    spaced = spaced.str.replace(r"(?<=\d)(?:st|nd|rd|th)\b", "", regex=True)
    spaced = spaced.str.replace(r"[-/.,\s]+", " ", regex=True).str.strip()
    found: Mask = ~np.isnan(_seconds(spaced, _DATE_FORMATS))
    return found


def _hours(times: pd.Series) -> Floats:
    # The parser knows neither 24:00 nor 0:30 am.
    day_end = times.isin(["24:00", "24:00:00"]).to_numpy(bool)
    times = times.str.replace(r"^00?(?=:.*[ap]$)", "12", regex=True)
    seconds = _seconds(times.str.replace(r"([ap])$", r"\1m", regex=True), _TIME_FORMATS)
    return np.where(day_end, 24, seconds / 3600)


def _seconds(text: pd.Series, formats: list[str]) -> Floats:
    """Seconds since midnight, by the first format that matches the whole text."""
    seconds = np.full(len(text), np.nan)
    # pandas reads "now" and "today" under any format.
    unread = text.str.contains(r"\d").to_numpy(bool, copy=True)
    for pattern in formats:
        if not unread.any():
            break
        moments = pd.to_datetime(text[unread], format=pattern, errors="coerce")
        seconds[unread] = (moments - moments.dt.normalize()).dt.total_seconds()
        unread &= np.isnan(seconds)
    return seconds


def _by_distinct(text: pd.Series, function: Callable[[pd.Series], Floats]) -> Floats:
    codes, distinct = pd.factorize(text)
    values: Floats = function(pd.Series(distinct, dtype=object))[codes]
    return values
