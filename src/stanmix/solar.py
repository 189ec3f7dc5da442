"""Time by the sun, with sunrise at 6 and sunset at 18."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from astral.julian import julianday_to_juliancentury
from astral.sun import eq_of_time, sun_declination

from stanmix.arrays import Floats, Mask, chunks
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series, refuse_rows
from stanmix.parsing.moments import read_moments
from stanmix.parsing.places import read_places, warn_of_zone

_JULIAN_DAY_OF_1970 = 2440587.5
# At sunrise the sun's centre is 50' below the horizon, which allows for its radius and refraction.
_HORIZON = np.sin(np.radians(-50 / 60))
_REFINEMENTS = 3


def solar_time(times: Any, latitude: Any, longitude: Any) -> pd.Series:
    """Convert clock times to hours by the sun, with sunrise at 6 and sunset at 18.

    Animals keep time by the sun, so clock times from different seasons or places blur their
    peaks. Solar hours run evenly from each sunrise to sunset, and on to the next sunrise. Times
    in polar day or night are refused.

    Args:
        times: Datetimes with a time zone, or text with a date, a time and an offset from UTC.
        latitude: Degrees north, with south negative: one number, or one for each row.
        longitude: Degrees east, with west negative: one number, or one for each row.

    Returns:
        A Series of hours from 0 to under 24, with the index of `times`, to fit with
        `units="hours"`. A row with a missing time or place gives NaN.

    Example:
        >>> dawns = ["2024-06-21 05:15 -05:00", "2024-12-21 07:50 -06:00"]
        >>> sm.solar_time(dawns, 46.79, -92.10).round().tolist()
        [6.0, 6.0]
    """
    column = as_series(times, "times")
    days, offsets = read_moments(column, "times")
    north, east = read_places(latitude, longitude, RowIndex.of(times, column))
    known = np.flatnonzero(~np.isnan(days + north + east))
    sun = _Sun.around(days[known])
    hours, is_up = np.full(len(column), np.nan), np.zeros(len(column), bool)
    for part in chunks(len(known), 4):
        rows = known[part]
        hours[rows], is_up[rows] = sun.hours(days[rows], np.radians(north[rows]), east[rows] / 360)
    if (polar := np.isnan(hours) & ~np.isnan(days + north + east)).any():
        day = "polar day, when the sun doesn't set,"
        night = "polar night, when the sun doesn't rise,"
        seasons = [name for name, up in ((day, True), (night, False)) if up in is_up[polar]]
        remedy = (
            f"At latitude {north[polar][0]:g} there is then no sunrise and sunset to measure from. "
            "Drop those rows or use clock times; or check that latitude comes before longitude."
        )
        refuse_rows(column, polar, "times", f"falls in {' or '.join(seasons)}", remedy)
    warn_of_zone(column, offsets, north, east)
    return pd.Series(hours, column.index, name="solar_time")


class _Crossing(NamedTuple):
    """The sunrise of a morning or the sunset of an afternoon."""

    day: Floats  # NaN if the sun stays on one side of the horizon
    up_at_noon: Mask


@dataclass(frozen=True)
class _Sun:
    """The sun's place at the start of some days, counted from 1970 in UTC.

    astral's own `sunrise` goes by calendar dates, so it skips a day or fails when an event drifts
    across midnight, and a moving animal would cost a call for each row. Here days are the sun's
    own, from one solar midnight to the next. Latitudes are in radians and longitudes in turns.
    """

    days: Floats
    declinations: Floats  # in radians
    leads: Floats  # of a sundial over mean time, in days

    @classmethod
    def around(cls, moments: Floats) -> _Sun:
        days = np.unique(np.unique(np.floor(moments))[:, None] + np.arange(-2, 4))
        centuries = [julianday_to_juliancentury(_JULIAN_DAY_OF_1970 + day) for day in days.tolist()]
        declinations = np.radians([sun_declination(century) for century in centuries])
        return cls(days, declinations, np.array(list(map(eq_of_time, centuries))) / 1440)

    def hours(self, moments: Floats, north: Floats, east: Floats) -> tuple[Floats, Mask]:
        """Solar time, NaN in polar day or night; and there, whether it is day."""
        half = np.floor(2 * (moments + east + np.interp(moments, self.days, self.leads)))
        own = self._crossing(half, north, east)
        after = moments >= own.day
        other = self._crossing(half + np.where(after, 1, -1), north, east)
        start, end = np.minimum(own.day, other.day), np.maximum(own.day, other.day)
        from_sunrise = (half % 2 == 0) == after
        hours = np.where(from_sunrise, 6, 18) + 12 * (moments - start) / (end - start)
        return hours % 24, own.up_at_noon & other.up_at_noon

    def _crossing(self, half: Floats, north: Floats, east: Floats) -> _Crossing:
        """In each numbered half of a solar day, of which the even ones are mornings."""
        sine, cosine, side = np.sin(north), np.cos(north), np.where(half % 2 == 0, -1, 1)
        mean_noon = half // 2 + 0.5 - east

        def reach(moments: Floats) -> Floats:
            """The cosine of the angle that the Earth turns between noon and the crossing."""
            declination = np.interp(moments, self.days, self.declinations)
            ratio: Floats = (_HORIZON - sine * np.sin(declination)) / (cosine * np.cos(declination))
            return ratio

        day = mean_noon + side / 4
        for _ in range(_REFINEMENTS):
            noon = mean_noon - np.interp(day, self.days, self.leads)
            day = noon + side * np.arccos(np.clip(reach(day), -1, 1)) / (2 * np.pi)
        up_at_noon, down_at_midnight = reach(mean_noon) < 1, reach(mean_noon + side / 2) > -1
        return _Crossing(np.where(up_at_noon & down_at_midnight, day, np.nan), up_at_noon)
