"""`solar_time`, against sunrises found from the Astronomical Almanac's short formulas."""

import datetime as dt
import time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import brentq
from support import generator, wrapped

import stanmix as sm

pytestmark = pytest.mark.filterwarnings("error")

EPOCH = pd.Timestamp("2000-01-01 12:00", tz="UTC")
DULUTH = 46.79, -92.1
LOCAL = pd.Series(pd.to_datetime(["2024-03-13 22:40", None, "2024-01-02 07:05"]), list("cab"))
AWARE = LOCAL.dt.tz_localize("America/Chicago")


def height(days, latitude, longitude):
    """Degrees above the level of sunrise, by sidereal time and not by the equation of time."""
    anomaly = np.radians(357.528 + 0.9856003 * days)
    along = 280.46 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.02 * np.sin(2 * anomaly)
    along, tilt, north = np.radians(along), np.radians(23.439 - 4e-7 * days), np.radians(latitude)
    ascension = np.arctan2(np.cos(tilt) * np.sin(along), np.cos(along))
    declination = np.arcsin(np.sin(tilt) * np.sin(along))
    angle = np.radians(280.46061837 + 360.98564736629 * days + longitude) - ascension
    sine = np.sin(north) * np.sin(declination) + np.cos(north) * np.cos(declination) * np.cos(angle)
    return np.degrees(np.arcsin(sine)) + 0.833


def expected(moment, *place):
    now = (moment - EPOCH) / pd.Timedelta(days=1)
    up, ends = height(now, *place) > 0, []
    for way in (-1, 1):
        steps = now + way * np.arange(1440) / 1440
        first = np.flatnonzero((height(steps, *place) > 0) != up)[0]
        ends.append(brentq(height, steps[first - 1], steps[first], place))
    return ((6 if up else 18) + 12 * (now - ends[0]) / (ends[1] - ends[0])) % 24


def assert_agrees(times, latitude, longitude, minutes=0.5):
    found = sm.solar_time(times, latitude, longitude)
    rows = zip(times, *np.broadcast_arrays(latitude, longitude, found)[:2], strict=True)
    assert found.between(0, 24, inclusive="left").all()
    assert np.abs(wrapped(found - [expected(*row) for row in rows], 24)).max() < minutes / 60


@pytest.mark.parametrize(
    ("zone", "latitude", "longitude"),
    [
        ("America/Chicago", *DULUTH),
        ("Asia/Jakarta", -1.7, 101.3),
        # Sunrise drifts across midnight in UTC.
        ("UTC", 23.8, 90.4),
        ("Pacific/Kiritimati", 1.9, -157.4),
        ("Pacific/Fiji", -16.8, 179.99),
        ("Pacific/Fiji", -16.8, -179.99),
        ("Pacific/Apia", -13.8, 188.2),
        ("Asia/Shanghai", 39.5, 76.0),
    ],
)
def test_a_year_agrees_with_the_almanac(zone, latitude, longitude):
    times = pd.date_range("2023-01-01", "2024-01-01", periods=331, tz=zone)
    assert_agrees(times, latitude, longitude)


def test_sunset_may_fall_after_midnight():
    times = pd.date_range("2024-06-20", periods=150, freq="20min", tz="Atlantic/Reykjavik")
    assert_agrees(times, 64.15, -21.94, minutes=1)
    before, after = sm.solar_time(["2024-06-21 00:01Z", "2024-06-21 00:07Z"], 64.15, -21.94)
    assert before < 18 < after


@pytest.mark.parametrize("start", ["2024-03-09 12:00", "2024-11-02 12:00"])
def test_a_change_of_clocks_makes_no_jump(start):
    times = pd.date_range(start, periods=96, freq="15min", tz="America/Chicago")
    assert len({one.utcoffset() for one in times}) == 2
    found = sm.solar_time(times, *DULUTH)
    assert np.diff(found) % 24 == pytest.approx(0.25, abs=0.06)
    for same in (times.tz_convert("UTC"), list(times.to_pydatetime()), times.astype(str)):
        assert sm.solar_time(same, *DULUTH).to_numpy() == pytest.approx(found, abs=1e-6)


def test_each_row_may_have_its_own_place():
    rng = generator(1)
    times = EPOCH + pd.to_timedelta(rng.uniform(-15_000, 15_000, 200), "D")
    assert_agrees(times, rng.uniform(-60, 60, 200), rng.uniform(-180, 180, 200))


def test_places_are_matched_by_label_and_missing_ones_give_nan():
    north = pd.Series({"a": 0.0, "b": 30.0, "c": 46.79})
    found = sm.solar_time(AWARE, north, ["\N{MINUS SIGN}92.1°", "-92.1", "NA"])
    assert list(found.index) == list("cab")
    assert found["c"] == pytest.approx(expected(AWARE["c"], *DULUTH), abs=0.01)
    assert found[["a", "b"]].isna().all()


@pytest.mark.parametrize(
    "times",
    [
        AWARE.dt.as_unit("s"),
        AWARE.astype("category"),
        pa.array(AWARE),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(AWARE))),
        pl.from_arrow(pa.array(AWARE)),
        [
            dt.datetime(2024, 3, 13, 22, 40, tzinfo=ZoneInfo("America/Chicago")),
            None,
            dt.datetime(2024, 1, 2, 13, 5, tzinfo=dt.UTC),
        ],
        ["2024-03-13T22:40:00-05:00", "", "2024-01-02T13:05:00.000Z"],
        pl.Series(["2024-03-13 22:40-05", None, " 2024-01-02 13:05 UTC "]),
        ["2024:03:13 22:40:00-05:00", "NA", "2024/1/2 7:05 GMT-6"],
        ["Wed, 13 Mar 2024 22:40:00 -0500", "n/a", "January 2nd, 2024 at 7:05 UTC-06:00"],
        ["13MAR2024:22:40:00 -05:00 UTC", None, "20240102T130500Z"],
        ["3/13/2024 10:40 PM -05:00", None, "1/2/2024 7:05 AM -06:00"],
        ["13.03.2024 22:40 -05:00", None, "02.01.2024 07:05 -06:00"],
    ],
)
def test_every_kind_of_column_gives_the_same_hours(times):
    first, last = (expected(AWARE[row], *DULUTH) for row in "cb")
    found = sm.solar_time(times, *DULUTH).to_numpy()
    assert found == pytest.approx([first, np.nan, last], abs=0.01, nan_ok=True)


def test_one_time_or_none_will_do():
    assert sm.solar_time("2024-03-20 12:07:20+00:00", 0, 0).item() == pytest.approx(12, abs=0.01)
    assert sm.solar_time([None, "NA"], 0, 0).isna().all()
    assert sm.solar_time([], 0, 0).empty


def test_the_result_can_be_fitted():
    days = pd.date_range("2024-01-01 06:00", periods=366, tz="UTC")
    hours = sm.solar_time(days, 50, 0)
    mle = sm.maximum_likelihood(hours, "von_mises", units="hours")
    assert mle.params["mu"] == pytest.approx(6, abs=0.3)


def test_the_arctic_is_refused_only_while_the_sun_stays_up_or_down():
    tromso = 69.65, 18.96
    for start, end in [("01-17", "05-16"), ("07-28", "11-25")]:
        times = pd.date_range(f"2023-{start}", f"2023-{end}", periods=97, tz="Europe/Oslo")
        assert_agrees(times, *tromso, minutes=3)
    times = pd.Series(["2023-03-21 12:00Z", "2023-06-21 12:00Z", "2023-12-21 12:00Z"], [7, 8, 9])
    with pytest.raises(ValueError, match=r"polar day, [^.]*set, in 1 row \(row 8.*69.65.*Drop"):
        sm.solar_time(times.iloc[:2], *tromso)
    with pytest.raises(ValueError, match=r"in polar night.*1 row \(row 9"):
        sm.solar_time(times.iloc[::2], *tromso)
    with pytest.raises(ValueError, match=r"polar day.*or polar night.*3 rows"):
        sm.solar_time(times, -90, 0)


@pytest.mark.parametrize(
    ("times", "place", "message"),
    [
        (LOCAL, DULUTH, r"`times` has no time zone in 2 rows \(row c.*tz_localize"),
        ([AWARE["c"], LOCAL["b"]], DULUTH, r"no time zone.*1 row \(row 1"),
        (["2024-03-01 22:40"], DULUTH, "no time zone"),
        (["2024-03-01 22:40 CST"], DULUTH, "abbreviation"),
        (["22:40+02:00"], DULUTH, "not a date with a time"),
        (["2024-03-01 7:05-8:10"], DULUTH, "not a date with a time"),
        (["2024-03-01"], DULUTH, "not a date with a time"),
        (["2024-02-30 10:00Z"], DULUTH, "not a date with a time"),
        (["01/02/03 10:00Z"], DULUTH, "not a date with a time"),
        (["1/2/2024 10:00Z"], DULUTH, "the day or the month first.*format="),
        ([22.5], DULUTH, "is a number"),
        (AWARE, DULUTH[::-1], "`latitude` is not between -90 and 90; got -92.1.*swapped"),
        (AWARE, ([46, 46, 999], -92), r"`latitude`.*row b: '999'.*decimal degrees"),
        (AWARE, (46, 571_000), "`longitude` is not between -180 and 180"),
        (AWARE, (46, np.inf), "`longitude` is not between"),
        (AWARE, (46, "92 W"), "`longitude` is not a number; got 92 W.*west negative"),
        (AWARE, (None, -92), "`latitude` is missing"),
        (AWARE, ([46, 47], -92), "`latitude` must have one value for each row of `times`"),
    ],
)
def test_bad_input_is_refused(times, place, message):
    with pytest.raises(ValueError, match=message):
        sm.solar_time(times, *place)


def test_a_place_far_from_its_zone_is_questioned():
    with pytest.warns(UserWarning, match=r"`longitude` is 92.1.*2 rows.*wrong sign"):
        sm.solar_time(AWARE, 46.79, 92.1)
    with pytest.warns(UserWarning, match="swapped with `latitude`"):
        sm.solar_time(["2024-03-20 10:00-05:00"], -77.0, -12.0)
    sm.solar_time(AWARE.dt.tz_convert("UTC"), 46.79, 92.1)


def test_a_million_fixes_of_a_moving_animal_take_seconds():
    times = pd.date_range("2020-01-01", periods=1_000_000, freq="97s", tz="America/Chicago")
    drift = np.linspace(0, 5, len(times))
    start = time.process_time()
    hours = sm.solar_time(times, 45 + drift, -95 + drift)
    assert time.process_time() - start < 20
    assert np.abs(np.diff(hours) % 24 * 3600 / 97 - 1.1).max() < 0.5
