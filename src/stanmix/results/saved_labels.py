"""Labels as JSON, and back."""

import datetime
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pandas as pd

from stanmix.parsing.labels import Label

# Not a `type` statement, which `isinstance` refuses.
_Plain = str | int | float | None


class _Tag(NamedTuple):
    kind: Any
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def in_zone(moments: Any, description: str) -> Any:
    """Moments in the time zone that a description names, such as a dtype or a tzinfo's text."""
    for path in re.findall(r"[A-Za-z][\w/+-]*", description):
        with suppress(KeyError, ValueError, OSError):
            return moments.tz_convert(ZoneInfo(path.rpartition("zoneinfo/")[2]).key)
    return None


def _moment(saved: list[str]) -> pd.Timestamp:
    moment = pd.Timestamp(saved[0])
    zoned = in_zone(moment, saved[1]) if moment.tz else None
    return zoned if zoned is not None and zoned.utcoffset() == moment.utcoffset() else moment


# A subclass comes before its parent. Saved files hold these names, so none may change.
_TAGS = {
    "missing": _Tag(type(pd.NA) | type(pd.NaT), str, lambda x: pd.NaT if x == "NaT" else pd.NA),
    "tuple": _Tag(tuple, lambda x: list(map(encode, x)), lambda x: tuple(map(decode, x))),
    "interval": _Tag(
        pd.Interval,
        lambda x: [encode(x.left), encode(x.right), x.closed],
        lambda x: pd.Interval(decode(x[0]), decode(x[1]), x[2]),
    ),
    "datetime": _Tag(datetime.datetime, lambda x: [x.isoformat(), str(x.tzinfo)], _moment),
    "date": _Tag(datetime.date, str, datetime.date.fromisoformat),
    "time": _Tag(datetime.time, str, datetime.time.fromisoformat),
    "duration": _Tag(datetime.timedelta, lambda x: str(pd.Timedelta(x)), pd.Timedelta),
    "period": _Tag(
        pd.Period, lambda x: [x.ordinal, x.freqstr], lambda x: pd.Period(ordinal=x[0], freq=x[1])
    ),
    "decimal": _Tag(Decimal, str, Decimal),
    "bytes": _Tag(bytes, bytes.hex, bytes.fromhex),
    "uuid": _Tag(UUID, str, UUID),
}


def as_plain(label: Label) -> _Plain:
    return label if isinstance(label, _Plain) else str(label)


def encode(label: Label) -> Any:
    """A JSON value. A label of any other type than these becomes text, as nothing is pickled."""
    for name, tag in _TAGS.items():
        if isinstance(label, tag.kind):
            return {name: tag.encode(label)}
    return as_plain(label.item() if hasattr(label, "dtype") and hasattr(label, "item") else label)


def decode(saved: Any) -> Label:
    if not isinstance(saved, dict):
        return as_plain(saved)
    ((name, value),) = saved.items()
    label: Label = _TAGS[name].decode(value)
    return label
