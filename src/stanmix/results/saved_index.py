"""The index of a saved fit's rows as JSON, and back."""

import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pandas as pd

from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.labels import label_index
from stanmix.results.saved_labels import as_plain, decode, encode, in_zone


def write(rows: RowIndex) -> dict[str, Any]:
    """`index` holds labels of most types as text, and `labels` restores their types."""
    labels, levels = rows.labels, []
    plain: dict[str, Any] = {"names": [x if x is None else str(x) for x in labels.names]}
    if isinstance(labels, pd.RangeIndex):
        plain["range"] = [labels.start, labels.stop, labels.step]
    else:
        levels = [labels.get_level_values(place) for place in range(labels.nlevels)]
        plain["levels"] = [
            {"dtype": str(level.dtype), "values": list(map(as_plain, level.tolist()))}
            for level in levels
        ]
    typed = {
        "index_given": rows.given,
        "index_names": list(map(encode, labels.names)),
        "index_levels": list(map(_encode_level, levels)),
    }
    return {"index": plain, "labels": typed}


def read(header: Mapping[str, Any]) -> RowIndex:
    saved, labels = header["index"], header.get("labels")
    names = list(map(decode, labels["index_names"] if labels else saved["names"]))
    if "range" in saved:
        index = pd.RangeIndex(*saved["range"], name=names[0])
    else:
        typed = labels["index_levels"] if labels else [None] * len(names)
        levels = [
            _decode_level(exact) if exact else _level_from_text(level["dtype"], level["values"])
            for level, exact in zip(saved["levels"], typed, strict=True)
        ]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        index = index.set_names(names)
    if labels:
        return RowIndex(index, labels["index_given"])
    # A list of values and a Series with the default index were saved alike.
    return RowIndex(index, None if index.equals(pd.RangeIndex(len(index))) else True)


def _encode_level(level: pd.Index) -> dict[str, Any] | None:
    """A level of an index, or None if its dtype and its values as text say all."""
    if isinstance(level, pd.CategoricalIndex):
        distinct = list(map(encode, level.categories))
        return {"distinct": distinct, "codes": level.codes.tolist(), "ordered": level.ordered}
    if level.dtype.kind in "biufmM" or level.inferred_type == "string":
        return None
    return {"values": list(map(encode, level))}


def _decode_level(saved: dict[str, Any]) -> pd.Index:
    if "values" in saved:
        return label_index(map(decode, saved["values"]))
    distinct = label_index(map(decode, saved["distinct"]))
    return pd.Index(pd.Categorical.from_codes(saved["codes"], distinct, saved["ordered"]))


def _level_from_text(dtype: str, values: list[Any]) -> pd.Index:
    """A level from the name of its dtype, and its values as `as_plain` wrote them."""
    level = pd.Index(values, object)
    if dtype not in ("object", "str", "category"):
        level = level.where(~level.isin(["<NA>", "NaT"]), None)
    # No label is worth losing a fit for, so those that can't be converted stay as they were saved.
    with suppress(TypeError, ValueError, ImportError, NotImplementedError, ArithmeticError):
        level = _parsed(dtype, level)
        # A zone's name may parse as another zone.
        if not dtype.startswith(("interval", "str")) and not re.match("datetime64.*,", dtype):
            level = level.astype(dtype)
    return level.infer_objects() if dtype != "object" else level


def _parsed(dtype: str, text: pd.Index) -> pd.Index:
    if dtype.startswith(("datetime64", "timestamp")):
        zoned = "," in dtype
        moments = pd.to_datetime(text, utc=zoned, format="ISO8601")
        moments = moments.as_unit(dtype.partition("[")[2].partition(",")[0].partition("]")[0])
        if not zoned:
            return moments
        # A zone that has no name here is known by the offset that each value was written with.
        named = in_zone(moments, dtype.partition(",")[2])
        clock = pd.to_datetime(text.str.replace(r"[+-][\d:]+$", "", regex=True), format="ISO8601")
        fits = named is not None and named.tz_localize(None).equals(clock.as_unit(named.unit))
        return named if fits else text.map(pd.Timestamp)
    parse = {
        "timedelta": pd.Timedelta,
        "duration": pd.Timedelta,
        "decimal": Decimal,
        "date": datetime.date.fromisoformat,
        "time": datetime.time.fromisoformat,
    }.get(re.split(r"[\d\[]", dtype)[0])
    return text.map(parse, na_action="ignore") if parse else text
