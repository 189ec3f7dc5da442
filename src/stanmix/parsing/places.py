"""Latitudes and longitudes, in degrees north and east."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from stanmix.arrays import Floats, Mask
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import (
    MISSING_WORDS,
    as_series,
    distinct_text,
    name_rows,
    spread_back,
)

_DEGREES = "Give decimal degrees such as 47.25, with south and west negative."
# Hours between a zone's clocks and the sun: more than anywhere on Earth, and what is usual.
_FAR_FROM_ZONE, _NEAR_ZONE = 4, 2.5


class _Coordinate(NamedTuple):
    name: str
    column: pd.Series  # as it was given: one value, or one for each row
    degrees: Floats

    def refuse(self, bad: Mask, problem: str, remedy: str) -> None:
        if not bad.any():
            return
        if len(self.column) == 1:
            raise ValueError(f"`{self.name}` {problem}; got {self.column.iloc[0]}. {remedy}")
        raise ValueError(f"`{self.name}` {problem} in {name_rows(self.column, bad)}. {remedy}")


def read_places(latitude: Any, longitude: Any, index: RowIndex) -> tuple[Floats, Floats]:
    """A latitude and a longitude for each row of `times`, NaN where a row has none."""
    north, east = _read(latitude, "latitude", index), _read(longitude, "longitude", index)
    beyond = np.abs(north.degrees) > 90
    swapped = not ((np.abs(east.degrees) > 90).any() or (np.abs(north.degrees) > 360).any())
    remedy = "It looks swapped with `longitude`: latitude comes first." if swapped else _DEGREES
    north.refuse(beyond, "is not between -90 and 90", remedy)
    # Tracks that cross the date line often run from 0 to 360.
    beyond = (east.degrees < -180) | (east.degrees > 360)
    east.refuse(beyond, "is not between -180 and 180 (or 0 and 360)", _DEGREES)
    rows = len(index.labels)
    return np.broadcast_to(north.degrees, rows), np.broadcast_to(east.degrees, rows)


def _read(values: Any, name: str, index: RowIndex) -> _Coordinate:
    column = as_series(values, name)
    if len(column) != 1:
        column = replace(index, owner="times").beside(values, name)
    if types.is_any_real_numeric_dtype(column):
        degrees = column.to_numpy(float, na_value=np.nan)
        unread = np.zeros(len(column), bool)
    else:
        codes, text = distinct_text(column)
        bare = text.str.replace("\N{MINUS SIGN}", "-").str.removesuffix("°")
        degrees = spread_back(pd.to_numeric(bare, errors="coerce").to_numpy(float), codes)
        missing = text.str.lower().isin(MISSING_WORDS).to_numpy()
        unread = np.isnan(degrees) & ~spread_back(missing, codes, True)
    coordinate = _Coordinate(name, column, degrees)
    coordinate.refuse(unread, "is not a number", _DEGREES)
    coordinate.refuse(np.isnan(degrees) & np.isnan(degrees).all(), "is missing", _DEGREES)
    return coordinate


def warn_of_zone(times: pd.Series, offsets: Floats, north: Floats, east: Floats) -> None:
    """Where a swap or a lost minus would explain why the clocks are far from the sun's.

    It is no refusal, since a moment may be written in any zone. UTC says nothing of the place.
    """

    def hours_from(longitude: Floats) -> Floats:
        hours: Floats = np.abs((offsets - longitude / 15 + 12) % 24 - 12)
        return hours

    far = (np.abs(offsets) > 0.01) & (hours_from(east) > _FAR_FROM_ZONE)
    if not far.any():
        return
    slips = {
        "has the wrong sign (west is negative)": hours_from(-east) < _NEAR_ZONE,
        "is swapped with `latitude`": (hours_from(north) < _NEAR_ZONE) & (np.abs(east) <= 90),
    }
    if likely := [slip for slip, suits in slips.items() if (far & suits).any()]:
        odd = far & np.logical_or(*slips.values())
        warnings.warn(
            f"`longitude` is {east[odd][0]:g}, {hours_from(east)[odd][0]:.0f} hours from the time "
            f"zone of {name_rows(times, odd)}. Check whether it {' or '.join(likely)}. If the "
            "place and the zone are both right, so is the answer: give the times in UTC to say so.",
            stacklevel=3,
        )
