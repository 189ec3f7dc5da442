"""Columns as users bring them, and the errors that bad ones get before Stan starts."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import stats
from support import default_quantiles

import stanmix as sm
from stanmix.backend import sampler

Y = default_quantiles(30, 20)
GROUPS = ["a", "b"] * 25


@pytest.fixture
def no_stan(monkeypatch):
    monkeypatch.setattr(sampler, "sample", lambda *_, **__: pytest.fail("Stan was started"))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        pd.Series,
        pd.Index,
        pl.Series,
        pa.array,
        lambda x: pa.table({"x": x})["x"],
        lambda x: pd.Series(x).convert_dtypes(dtype_backend="pyarrow"),
        lambda x: pa.array(x).dictionary_encode(),
        lambda x: pd.Series(x).convert_dtypes(),
        lambda x: pd.Series(x, dtype="category"),
        lambda x: [f" {value}\u00a0" for value in x],
        lambda x: pd.Series(x).astype("string"),
        lambda x: pl.Series([str(value) for value in x]).cast(pl.Categorical),
        lambda x: np.array(x, dtype=object),
    ],
)
def test_every_kind_of_column_gives_the_same_result(convert):
    expected = sm.maximum_likelihood(Y, "normal", k=2, groups=np.array(GROUPS)).params
    found = sm.maximum_likelihood(convert(Y), "normal", k=2, groups=convert(GROUPS)).params
    pd.testing.assert_series_equal(found, expected)


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, "", " NA "])
def test_missing_rows_are_counted_once_and_stay_aligned(blank):
    y = pd.Series([blank, *Y, blank], index=[f"id{j}" for j in range(52)], dtype=object)
    with pytest.warns(UserWarning, match="Left out 2 rows") as caught:
        fit = sm.estimate(y, "normal", k=2, groups=[None, *GROUPS, "c"], seed=1)
    assert [warning.filename for warning in caught] == [__file__]
    clean = sm.estimate(Y, "normal", k=2, groups=GROUPS, seed=1)
    pd.testing.assert_frame_equal(fit.draws, clean.draws)
    membership = fit.membership()
    assert membership.index.equals(y.index)
    assert membership.iloc[[0, -1]].isna().all(axis=None)
    assert membership.iloc[1:-1].to_numpy() == approx(clean.membership().to_numpy())


def test_masked_values_are_missing():
    with pytest.warns(UserWarning, match="1 row "):
        mle = sm.maximum_likelihood(np.ma.masked_equal([1.0, 2.0, -99.0, 6.0], -99), "normal")
    assert mle.params["mu"] == approx(3)


def test_categories_keep_their_order_and_intervals_are_labels():
    ages = pd.cut(np.arange(50), [-1, 9, 99, 200])
    assert list(
        sm.maximum_likelihood(Y, "normal", k=2, groups=ages).params.filter(like="p_1_").index
    ) == [
        "p_1_for_(-1, 9]",
        "p_1_for_(9, 99]",
    ]


SYDNEY = pd.Series(pd.to_datetime(["2024-01-10 22:00", "2024-07-10 22:00"])).dt.tz_localize(
    "Australia/Sydney"
)


@pytest.mark.parametrize(
    "times",
    [
        SYDNEY,
        pd.DatetimeIndex(SYDNEY),
        list(SYDNEY),
        SYDNEY.astype(str),
        pa.array(SYDNEY),
        pa.table({"seen": SYDNEY})["seen"],
        SYDNEY.astype(pd.ArrowDtype(pa.array(SYDNEY).type)),
        SYDNEY.dt.tz_convert("dateutil/Australia/Sydney"),
        pa.array([datetime.time(22)]),
        pa.array([datetime.timedelta(hours=22)]),
        pl.Series(list(SYDNEY.dt.to_pydatetime())).dt.convert_time_zone("Australia/Sydney"),
        SYDNEY.dt.tz_localize(None).to_numpy(),
        [datetime.time(21, 59, 30), datetime.time(22, 0, 30)],
        pl.Series([datetime.time(22)]),
        pd.to_timedelta(["22h"]),
        [datetime.timedelta(hours=22)],
        ["22:00", " 10:00 PM", "10 p.m.", "22:00:00.0"],
        ["2024-03-01T22:00:00Z", "01/03/2024 22:00", "1 Mar 2024 10:00pm", "3/1/24, 22:00 AEDT"],
    ],
)
def test_times_are_read_as_local_clock_time(times):
    assert sm.describe(times)["mean"] == approx(22)


def test_midnight_is_zero():
    times = ["23:00", "23:30", "00:00", "00:30", "01:00"]
    assert sm.describe(times)["mean"] == approx(0, abs=1e-9)
    assert sm.describe(["12:00 am", "24:00"])["mean"] == 0
    assert sm.maximum_likelihood(times, "von_mises").params["mu"] == 0


def test_a_missing_label_in_an_arrow_dictionary_stays_missing():
    groups = pa.chunked_array([pa.array([None, *GROUPS[1:]]).dictionary_encode()])
    with pytest.raises(ValueError, match="`groups` is missing in 1 row"):
        sm.maximum_likelihood(Y, "normal", k=2, groups=groups)


DATES = [datetime.date(2024, 3, day) for day in range(1, 9)]


@pytest.mark.parametrize(
    "dates",
    [
        DATES,
        pa.table({"day": DATES})["day"],
        pl.Series(DATES),
        pd.Series(DATES, dtype="date32[pyarrow]"),
        pd.to_datetime(DATES),
    ],
)
def test_dates_of_every_library_get_the_same_advice(dates):
    with pytest.raises(ValueError, match="dayofyear"):
        sm.describe(dates)


LEVELS = ["low", "mid", "high"]
ORDERED = pd.Categorical((["high", "low", "mid"] * 17)[:50], LEVELS, ordered=True)


@pytest.mark.parametrize(
    "groups",
    [
        ORDERED,
        pl.Series(list(ORDERED), dtype=pl.Enum(LEVELS)),
        pa.array(ORDERED),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ORDERED))),
    ],
)
def test_ordered_categories_of_every_library_keep_their_order(groups):
    found, plain = (
        sm.maximum_likelihood(Y, "normal", k=2, groups=labels).mixture.prevalence(by_group=True)
        for labels in (groups, list(ORDERED))
    )
    assert list(found.index) == LEVELS
    assert found.to_dict() == approx(plain.to_dict())


def test_compass_bearings():
    mle = sm.maximum_likelihood([80, 85, 90, 95, 100], "von_mises", units="compass")
    assert list(mle.params) == approx([90, 66.05], abs=0.01)
    assert sm.describe(["NE", "south east"])["mean"] == approx(90)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": []}, "empty"),
        ({"y": [np.nan, None]}, "empty"),
        ({"y": [2.0] * 9}, "constant"),
        ({"y": [1, np.inf, 3]}, r"infinite.*row 1"),
        ({"y": ["1,5", "2,25"]}, r"decimal comma.*2 rows.*decimal=','"),
        ({"y": ["1", "high"]}, r"not a number.*row 1: 'high'.*censored ones"),
        ({"y": [True, False]}, "not a number"),
        ({"y": [*Y, Y.sum(), None]}, r"sum of all the rows above.*row 50"),
        ({"groups": ["\uff41.", *GROUPS[1:]]}, "only by case"),
        ({"y": [*Y, -999, -999]}, "-999 in 2 rows.*missing"),
        ({"y": [10, 20, 40, 80] * 5, "family": "lognormal"}, 'titres.*rounding="down"'),
        ({"y": ["1:10", "1:40"]}, "titre"),
        ({"priors": {"mu": stats.norm}}, "needs its arguments"),
        ({"y": ["<1", "<2"]}, "Every value.*censored"),
        ({"y": np.ones((4, 2))}, "one column"),
        ({"y": pd.DataFrame({"y": Y})}, "one column"),
        ({"y": ["10:00", "11:30"]}, "circle"),
        ({"y": range(50_000_001)}, "over the limit"),
        ({"family": "gauss"}, "must be one of"),
        ({"k": 0}, "`k` must be"),
        ({"k": 9}, "`k` must be"),
        ({"k": 2.5}, "`k` must be"),
        ({"groups": GROUPS[1:]}, "49 and `y` has 50"),
        ({"groups": [None, *GROUPS[1:]]}, "`groups` is missing in 1 row"),
        ({"groups": ["A", *GROUPS[1:]]}, r"only by case.*row 0: 'A'"),
        ({"groups": ["a ", *GROUPS[1:]]}, r"only by case.*row 0: 'a '"),
        ({"y": pd.Series(Y), "groups": pd.Series(GROUPS, range(50, 0, -1))}, "different orders"),
        ({"groups": [[1], [2]] * 25}, "not lists"),
        ({"y": ["10²", "5"]}, "not a number.*10²"),
        ({"accept": "anything"}, "`accept` must be one of"),
        ({"y": np.arange(6000.0), "groups": range(6000)}, "over the limit of 5,000"),
        ({"groups": GROUPS, "k": 1}, "estimate_many"),
        ({"priors": {"sigma": (0, 1)}}, "'sigma'.*Its parameters are"),
        ({"priors": {"sd_groups": (0, 1)}}, "'sd_groups'"),
        ({"priors": {"sd": (2, 1)}}, "lower bound"),
        ({"priors": {"sd": (-1, 1)}}, "between 0 and"),
        ({"priors": {"p": (0, 2)}}, "between 0 and 1"),
        ({"priors": {"mu": (0, np.inf)}}, "finite"),
        ({"priors": {"mu_0": (5, 6), "mu_1": (0, 1)}}, "no room"),
        ({"priors": {"mu": stats.cauchy()}}, "can't be scipy.stats.cauchy"),
        ({"priors": {"sd": stats.randint(1, 4)}}, "single von Mises"),
        ({"priors": {"p": stats.beta(1, 1)}, "k": 3}, "dirichlet"),
        ({"fixed": {"mu_0": 3, "mu_1": 0}}, "no room"),
        ({"fixed": {"sd": 0}}, "positive"),
        ({"fixed": {"sd": 1}, "priors": {"sd": (0, 2)}}, "both"),
        ({"uniform": True}, "circular"),
        ({"units": "degrees"}, "circular"),
        ({"limits": (3, 1)}, "lower < upper"),
        ({"limits": 0.1}, "pair"),
        ({"counts": [0.5] * 50}, "fractional"),
        ({"counts": [0] * 50}, "empty"),
        ({"known": [2] * 50}, "not a component"),
        ({"known": Y > 1}, "Every row is a control"),
        ({"known": ["reactive"] * 50}, "component numbers"),
        ({"resolution": -1}, "`resolution` must"),
        ({"rounding": "up"}, "`rounding` must"),
        ({"y": np.sqrt(np.arange(50)), "rounding": "down"}, "Pass `resolution`"),
        ({"chains": 0}, "`chains`"),
        ({"draws": 10**6}, "`draws`"),
        ({"seed": -1}, "`seed`"),
        ({"y": np.arange(4000.0), "groups": range(4000), "draws": 10**5}, "over the limit"),
    ],
)
def test_bad_input_on_the_line(changes, message, no_stan):
    with pytest.raises(ValueError, match=message):
        sm.estimate(**{"y": Y, "family": "normal", "k": 2} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [80, 85, 90, 95, 100]}, 'Pass units="degrees"'),
        ({"y": [8, 14.5, 23]}, 'Pass units="hours"'),
        ({"y": [830, 1415, 2300], "units": "hours"}, "hours and minutes"),
        ({"y": [10, 350, 999], "units": "compass"}, "code for a missing value"),
        ({"y": [0, 360], "units": "degrees"}, "constant"),
        ({"y": ["10:00", "25:00"]}, "not a clock time.*row 1"),
        ({"y": ["10:00", "9.5"]}, "not a clock time"),
        ({"y": ["2024-01-01", "2024-01-02"]}, "not a number"),
        ({"y": pd.date_range("2024", periods=9)}, "dayofyear"),
        ({"y": ["N", "calm"]}, "compass points.*'calm'"),
        ({"y": ["N", "E"], "units": "degrees"}, 'units="compass"'),
        ({"y": ["<1", "2"]}, "no detection limits"),
        ({"y": ["1°", "3°"]}, "degree signs"),
        ({"y": ["N", "nest", "east"]}, "compass points.*'nest'"),
        ({"y": ["n.d.", "10:00", "11:30"]}, "not a clock time in 1 row.*'n.d.'"),
        ({"fixed": {"mu": 90}}, "`mu` is 90, too large"),
        ({"priors": {"mu": (22, 2)}}, "22, too large"),
        ({"units": "gradians"}, "`units` must be"),
        ({"limits": (0, 1)}, "a circle has none"),
        ({"fixed": {"kappa": -1}}, "from 0 to"),
        ({"priors": {"mu": (1, 1)}}, "empty"),
        ({"resolution": 4}, "`resolution` must"),
    ],
)
def test_bad_input_on_the_circle(changes, message, no_stan):
    with pytest.raises(ValueError, match=message):
        sm.estimate(**{"y": [0.1, 0.5, 0.7], "family": "von_mises"} | changes)
