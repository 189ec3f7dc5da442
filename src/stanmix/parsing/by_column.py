"""Options of `estimate_many` that differ by column of `y`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from stanmix.parsing.labels import Label, label_text, nearest, places_of

# These are dicts by parameter already, so only a dict of dicts is by column.
_BY_PARAMETER = ("priors", "fixed")


def options_by_column(
    options: Mapping[str, Any], labels: list[Label], data: pd.DataFrame | None
) -> list[dict[str, Any]]:
    """Each column's options. A column that a dict leaves out gets that option's default."""
    each: list[dict[str, Any]] = [{} for _ in labels]
    for name, value in options.items():
        shared = dict.fromkeys(range(len(labels)), value)
        given = _entries(name, value, labels, data) if is_by_column(name, value) else shared
        for place, one in given.items():
            each[place][name] = one
    return each


def is_by_column(name: str, value: Any) -> bool:
    if name == "data" or not isinstance(value, Mapping):
        return False
    if name not in _BY_PARAMETER:
        return True
    nested = {isinstance(one, Mapping | pd.Series) for one in value.values() if one is not None}
    if len(nested) > 1:
        raise ValueError(
            f"`{name}` mixes entries for columns with entries for parameters. Give each column a "
            "whole dict of its own, or one dict for them all."
        )
    return True in nested


def _entries(
    name: str, value: Mapping[Any, Any], labels: list[Label], data: pd.DataFrame | None
) -> dict[int, Any]:
    """By the place of each column that has one."""
    places = places_of(value, labels).tolist()
    found = {place: one for place, one in zip(places, value.values(), strict=True) if place >= 0}
    # A dict may cover more of the assay than is fitted, but a spare key may also be a misspelling.
    others = set() if data is None else set(map(label_text, data.columns))
    for key, place in zip(value, places, strict=True):
        if place < 0 and len(found) < len(labels) and label_text(key) not in others:
            raise ValueError(
                f"`{name}` is a dict by column, but its key {key!r} is not a column of `y`. "
                + nearest(str(key), list(map(label_text, labels)))
            )
    return found
