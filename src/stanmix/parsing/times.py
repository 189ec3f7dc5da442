"""Clock times written as text. Each is read whole, by a fixed list of formats, or not at all."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stanmix.arrays import Floats, Mask, evenly

# No format names a month or am and pm, which the parser would read in the locale's language.
_CLOCK_FORMATS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f"]
_HALF_DAY_FORMATS = ["%I", "%I:%M", "%I:%M:%S", "%I:%M:%S.%f"]
# With a space for each separator, and m3 for March. The date is only checked, so day and month
# may be either way.
_DATE_FORMATS = [
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y%m%d"),
    *("%d m%m %Y", "m%m %d %Y", "%d m%m %y", "%Y m%m %d"),
]
_MONTHS = "january february march april may june july august september october november december"
_MONTH_CODES = {"sept": " m9 "} | {
    name: f" m{number} "
    for number, full in enumerate(_MONTHS.split(), 1)
    for name in (full, full[:3])
}
_WEEKDAY = r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
# Any other letters after a time might mean the afternoon, as "ch" does in Vietnamese.
_ZONES = (
    "z ut utc gmt acdt acst adt aedt aest akdt akst ast awst bst cat cdt cest cet chst cst eat edt "
    "eest eet est hdt hkt hst idt ist jst kst mdt msk mst ndt nst nzdt nzst pdt pkt pst sast sgt "
    "sst wat west wet wib wit wita"
)
_PARTS = (
    r"^(?:(?:-?\d+\s+days?,?\s+\+?)"
    r"|(?P<date>.{1,40}?)(?:,?\s+at\s+|[\s,]+|(?<=\d)t|(?<=[a-z]\d{4}):))??"
    r"(?P<time>\d\d?(?:h\d\d|:\d\d(?::[0-5]\d(?:\.\d+)?)?|(?=\s*[ap]\.?\s?m)))"
    r"\s*(?:(?:(?P<half>[ap])\.?(?:\s?m\.?)?|h|hrs?)(?![a-z]))?"
    rf"\s*(?:{_ZONES.replace(' ', '|')})?"
    # Only real offsets, or the end of "7:05-8:10" would pass for a zone.
    r"\s*(?:(?<=gmt)[+-]\d|(?<=utc)[+-]\d|[+-](?:0\d|1[0-4])(?::?(?:00|30|45))?)?"
    r"(?:\s+(?P<year>\d{4}))?$"
)


def clock_hours(text: pd.Series) -> Floats:
    """The time of day, as written, of each lower-case text; NaN where it isn't understood."""
    plain = text.str.fullmatch(r"\d\d:\d\d:[0-5]\d").to_numpy(bool)
    hours = np.empty(len(text))
    # There can be 86,400 of these, and they have no other parts to look for.
    hours[plain] = _seconds(text[plain], ["%H:%M:%S"]) / 3600
    if (rest := ~plain | np.isnan(hours)).any():
        hours[rest] = _from_parts(text[rest])
    return hours


def _from_parts(text: pd.Series) -> Floats:
    parts = text.str.extract(_PARTS).fillna("").astype(object)
    hours = _by_distinct(parts["time"].str.replace("h", ":") + parts["half"], _hours)
    # A year after the time, as C's ctime writes it, belongs to the date.
    dates = parts["date"] + " " + parts["year"]
    undated = (dates == " ").to_numpy(bool)
    sound = _by_distinct(dates, is_date)
    # With no date before it, "9:00-10:00" is a range and not a time in a zone.
    sound[undated] = ~text[undated].str.contains(r"^[\d:]{1,5}[ apm.]*-\s*\d\d(?::\d\d)?$")
    return np.where(sound, hours, np.nan)


def is_date(text: pd.Series) -> Mask:
    spaced = text.str.strip().str.replace(r"^(\d{4}):(\d\d):(\d\d)$", r"\1 \2 \3", regex=True)
    spaced = spaced.str.replace(r"(?<=\d)(?:st|nd|rd|th)\b", "", regex=True)
    spaced = spaced.str.replace(_WEEKDAY, "", regex=True)
    spaced = spaced.str.replace("[a-z]+", lambda word: _MONTH_CODES.get(word[0], "?"), regex=True)
    spaced = spaced.str.replace(r"[-/.,\s]+", " ", regex=True).str.strip()
    found: Mask = ~np.isnan(_seconds(spaced, _DATE_FORMATS))
    return found


def _hours(times: pd.Series) -> Floats:
    hours = _seconds(times, _CLOCK_FORMATS) / 3600
    if (halved := times.str.endswith(("a", "p")).to_numpy(bool)).any():
        # The parser knows neither 0:30 am nor 24:00.
        bare = times[halved].str[:-1].str.replace(r"^00?:", "12:", regex=True)
        afternoon = times[halved].str.endswith("p").to_numpy(bool)
        hours[halved] = _seconds(bare, _HALF_DAY_FORMATS) / 3600 + 12 * afternoon
    return np.where(times.isin(["24:00", "24:00:00"]), 24, hours)


def lacks_am_or_pm(text: pd.Series) -> Mask:
    """Times such as 8:10 among others that mostly say am or pm, so that they may be either."""
    half = r"\d\s*[ap](?:\.?\s?m)?\b"
    if text.iloc[evenly(len(text), 1000)].str.contains(half).mean() <= 0.5:
        return np.zeros(len(text), bool)
    either = text.str.contains(r"(?<![\d:+-])(?:[1-9]|1[0-2]):\d\d") & ~text.str.contains(half)
    bare: Mask = either.to_numpy(bool)
    return bare


def _seconds(text: pd.Series, formats: list[str]) -> Floats:
    """Seconds since midnight, by the first format that matches the whole text."""
    seconds = np.full(len(text), np.nan)
    # pandas reads "now" and "today" under any format.
    unread = text.str.contains(r"\d").to_numpy(bool, copy=True)
    for pattern in formats:
        if not unread.any():
            break
        moments = pd.to_datetime(text.array[unread], format=pattern, errors="coerce").to_numpy()
        seconds[unread] = (moments - moments.astype("datetime64[D]")) / np.timedelta64(1, "s")
        unread &= np.isnan(seconds)
    return seconds


def _by_distinct[T: np.generic](
    text: pd.Series, function: Callable[[pd.Series], NDArray[T]]
) -> NDArray[T]:
    codes, distinct = pd.factorize(text)
    values: NDArray[T] = function(pd.Series(distinct, dtype=object))[codes]
    return values
