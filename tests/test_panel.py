"""Many columns and labels in one call, and the table and file that come of it."""

import functools
import pickle
import warnings

import h5netcdf
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from scipy import stats
from support import quantiles

import stanmix as sm
from stanmix import batch, jobs
from stanmix.model.request import Request
from stanmix.parsing import arguments
from stanmix.parsing.column_sets import looks_like_identifier

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ROWS, SHARES = 240, {"tetanus": 0.75, "measles": 0.25}
ANTIGENS = list(SHARES)


def readings(share):
    positive = round(ROWS * share)
    return quantiles((stats.norm(0, 1), ROWS - positive), (stats.norm(8, 1), positive))


SURVEY = pd.DataFrame(
    {name: readings(share) for name, share in SHARES.items()}
    | {"site": ["hills", "coast"] * (ROWS // 2), "round": [10, 10, 2, 2] * (ROWS // 4)},
    index=np.arange(ROWS)[::-1] + 1000,
)


def many(y=ANTIGENS, **options):
    return sm.estimate_many(y, "normal", **{"data": SURVEY, "seed": 1} | options)


def assert_same(first, second):
    assert list(first) == list(second)
    for key in first:
        pd.testing.assert_frame_equal(first[key].draws, second[key].draws, check_exact=True)


@pytest.fixture(scope="module")
def plain():
    return many()


@pytest.fixture(scope="module")
def panel():
    """Measles was not measured on the coast."""
    data = SURVEY.assign(measles=SURVEY.measles.where(SURVEY.site != "coast"))
    with (
        pytest.warns(UserWarning, match="^'measles': Left out 120 rows with a missing y.$"),
        pytest.warns(UserWarning, match="1 of the fits failed.*'measles', 'coast'.*empty"),
    ):
        return many(data=data, by="site", k=2)


def test_each_column_gets_its_own_fit(plain):
    assert isinstance(plain, sm.Fits) and list(plain) == ANTIGENS
    for name, fit in plain.items():
        assert fit.draws.mu.mean() == pytest.approx(SURVEY[name].mean(), abs=0.1)
        assert fit.membership().index.equals(SURVEY.index)
    assert many(["measles"])["measles"].draws.equals(plain["measles"].draws)
    assert "prevalence" not in plain.summary().index.get_level_values("parameter")


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_every_kind_of_table_gives_the_same_fits(kind, plain):
    table = kind({name: SURVEY[name].to_numpy() for name in ANTIGENS})
    assert_same(many(table, data=None), plain)
    assert_same(many(SURVEY.columns[:2], data=table), plain)


def test_several_columns_of_labels_make_tuples_and_are_aligned():
    fits = many("tetanus", by=["site", "round"])
    assert list(fits) == [("coast", 2), ("coast", 10), ("hills", 2), ("hills", 10)]
    assert fits["coast", 2].membership().index.equals(SURVEY.index[3::4])
    assert fits.summary().index.names == ["site", "round", "parameter"]
    assert_same(many(SURVEY.tetanus, data=None, by=SURVEY[["site", "round"]].sort_index()), fits)
    assert_same(many("tetanus", by=list(zip(SURVEY.site, SURVEY["round"], strict=True))), fits)


def test_headers_keep_their_labels_and_their_name():
    table = SURVEY[ANTIGENS].set_axis(pd.Index([7, 3], name="bead"), axis=1)
    fits = many(table, data=None, by=SURVEY.site.rename("parameter"), limits={3: (0, None)})
    assert list(fits) == [(7, "coast"), (7, "hills"), (3, "coast"), (3, "hills")]
    assert fits.summary().index.names == ["bead", "parameter", "parameter_"]
    assert fits[3, "coast"].observations.limits == (0, np.inf)


def test_lists_of_values_are_not_taken_for_names():
    data = SURVEY.assign(hills=1, coast=2)
    as_text = list(map(repr, SURVEY.tetanus))
    assert_same(many(as_text, data=data, by=list(SURVEY.site)), many("tetanus", by="site"))


def test_options_may_differ_by_column():
    limits = {"measles": (-0.5, None), "round": (0, 1)}
    fits = many(limits=limits, k={"measles": 2}, fixed={"tetanus": {"sd": 4}})
    assert list(fits["tetanus"].draws) == ["mu"]
    assert not fits["tetanus"].observations.rows.side.any()
    assert (fits["measles"].observations.rows.side < 0).sum() == (SURVEY.measles <= -0.5).sum()
    assert "p_1" in fits["measles"].draws
    shared = many(limits=dict.fromkeys([*ANTIGENS, "rubella"], (-1, None)), fixed={"sd": 4})
    assert [(x.observations.limits[0], *x.draws) for x in shared.values()] == [(-1, "mu")] * 2


def test_a_fit_has_the_other_columns_of_the_panel_only_if_it_names_them():
    fits = many(formula={"measles": "mu ~ tetanus"})
    assert "mu[tetanus]" in fits["measles"].draws
    assert list(fits["tetanus"].observations.data.table) == ["site", "round"]


def test_columns_that_are_not_readings_are_reported(plain):
    table = SURVEY[["site", *ANTIGENS]].assign(child=np.arange(ROWS) // 2, blank=np.nan)
    with (
        pytest.warns(UserWarning, match="'child' looks like an identifier"),
        pytest.warns(UserWarning, match="2 of the fits failed.*`site` is not a number.*leave it"),
    ):
        fits = many(table, data=None)
    assert list(fits.failures) == ["site", "blank"]
    assert_same({name: fits[name] for name in ANTIGENS}, plain)
    assert list(fits.summary().index.unique("column")) == list(table)


def test_whole_readings_do_not_look_like_identifiers():
    assert looks_like_identifier(np.arange(100.0)[::-1])
    for n in (40, 150, 1000):
        for sd in (3, 30, 3000):
            values = np.random.default_rng(n).normal(0, sd, n).round()
            assert not looks_like_identifier(values)
            assert not looks_like_identifier(np.sort(values))


def test_units_are_judged_for_each_column():
    angles = quantiles((stats.vonmises(4), 60))
    table = pd.DataFrame({"onset": 6 + angles * 12 / np.pi, "heading": 180 + np.degrees(angles)})
    units = {"onset": "hours", "heading": "degrees"}
    summary = sm.estimate_many(table, "von_mises", units=units, seed=1).summary()
    assert list(summary["mean"].xs("mu", level="parameter")) == pytest.approx([6, 180], rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "tetanus"}, "only one fit. Pass `by`"),
        ({"data": None}, "names of several columns with `data`"),
        ({"y": ["tetanus", "measels"]}, "'measels'.*Did you mean 'measles'"),
        ({"y": ["tetanus", "tetanus"]}, "'tetanus' 2 times"),
        ({"y": []}, "no columns"),
        ({"y": SURVEY[["site"]]}, "`site` is not a number"),
        ({"by": ["site", "Round"]}, "Did you mean 'round'"),
        ({"by": ["a", "b"] * 5}, "one value for each row"),
        ({"y": SURVEY[ANTIGENS], "data": None, "by": "site"}, "pass their table as `data`"),
        ({"by": SURVEY[["site", "round"]].replace({2: None})}, "`round` is missing in 120 rows"),
        ({"limits": {"measels": (0, 1)}}, "'measels' is not a column.*Did you mean 'measles'"),
        ({"limits": {"measles": (1, 0)}}, "For the column 'measles'.*lower < upper"),
        ({"fixed": {"measles": {}, "tetanus": {}, "sd": 1}}, "mixes entries"),
        ({"limit": (0, 1)}, "'limit' is not an argument of `estimate`"),
        ({"using": sm.maximum_likelihood}, "`using` must be the function stanmix.estimate"),
        ({"using": "estimate"}, "Pass the function itself"),
        ({"using": functools.partial(sm.estimate, k=2)}, "arguments beside it"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        many(**options)


def test_size_limits(monkeypatch):
    monkeypatch.setattr(batch, "MAX_FITS", 2)
    assert len(many()) == 2
    with pytest.raises(ValueError, match="4 fits, over the limit of 2"):
        many(by="site")
    monkeypatch.setattr(arguments, "MAX_CELLS", 2 * ROWS - 1)
    with pytest.raises(ValueError, match="columns of `y` would take 480 numbers"):
        many()


def test_using_takes_the_model_and_the_options_from_the_chosen_function(monkeypatch):
    def two(y, family, *, data=None, fixed=None, chains=2, draws=2000, compress=True, seed=None):
        raise NotImplementedError

    def read_two(family, fixed):
        return Request.read(family, 2, False, False, None, fixed)

    monkeypatch.setitem(jobs.MODEL_READERS, two, read_two)
    assert_same(many(using=two), many(using=sm.estimate, k=2, chains=2, draws=2000))
    with pytest.raises(ValueError, match="'k' is not an argument of `two`"):
        many(using=two, k=2)


def test_the_summary_has_parameters_prevalence_and_failures(panel):
    summary = panel.summary(0.8)
    assert summary.index.names == ["column", "site", "parameter"]
    for key, fit in panel.items():
        own = summary.loc[key]
        expected = pd.concat([sm.summarise(fit.prevalence(), 0.8), fit.summary(0.8)])
        pd.testing.assert_frame_equal(own[expected.columns], expected, check_names=False)
        assert own["median"]["prevalence"] == pytest.approx(SHARES[key[0]], abs=0.03)
        assert set(own.error) == {""}
    errors = summary.xs("prevalence", level="parameter").error
    assert list(errors.index) == [(name, site) for name in ANTIGENS for site in ("coast", "hills")]
    assert errors["measles", "coast"] == str(panel.failures["measles", "coast"])
    assert summary.loc["measles", "coast"]["mean"].isna().all()
    with pytest.raises(ValueError, match="`prob` must lie between"):
        panel.summary(95)


def test_the_summary_carries_problems_and_cautions():
    with pytest.warns(sm.ConvergenceWarning):
        fits = many(draws=10, chains=2)
    row, diagnostics = fits.summary().loc["measles", "mu"], fits["measles"].diagnostics
    assert row.problems == " ".join(diagnostics.problems) != ""
    assert row.cautions == " ".join(diagnostics.cautions) != ""
    assert "problem" in repr(fits) and "caution" in repr(fits)


def test_a_refused_prevalence_leaves_the_parameters(panel, monkeypatch):
    def refuse(fit):
        raise ValueError("The data contradict it.")

    monkeypatch.setattr(sm.Fit, "prevalence", refuse)
    own = panel.summary().loc["tetanus", "hills"]
    assert own.error["prevalence"] == "The data contradict it."
    assert list(own.index[own["mean"].isna()]) == list(own.index[own.error != ""]) == ["prevalence"]
    assert "prevalence refused" in repr(panel)


def test_a_fixed_prevalence_is_summarised():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        summary = many(["measles"], k=2, fixed={"p": [0.75, 0.25]}).summary()
    assert summary["upper"]["measles", "prevalence"] == pytest.approx(0.25)


def test_the_repr_is_short(panel):
    lines = repr(panel).splitlines()
    assert lines[0] == "3 fits by column, site, and 1 that failed"
    assert lines[1].startswith("  tetanus, coast  n = 120, prevalence 0.7")
    assert lines[3].startswith("  measles, coast  failed: `y` is empty")
    assert len(repr(sm.Fits(dict.fromkeys(range(999), panel["tetanus", "hills"]))).split("\n")) < 20


def test_it_stays_a_dict(panel):
    copy = pickle.loads(pickle.dumps(panel))
    pd.testing.assert_frame_equal(copy.summary(), panel.summary())
    del copy["tetanus", "coast"]
    copy["measles", "coast"] = copy["measles", "hills"]
    assert list(copy.summary().index.unique("site")) == ["hills", "coast"]
    assert set(copy.summary().error) == {""}
    copy["odd"] = copy["measles", "hills"]
    with pytest.raises(ValueError, match="'odd' must be a tuple"):
        copy.summary()
    assert sm.Fits().summary().empty


def test_one_file_holds_it_all(panel, tmp_path):
    panel.save(tmp_path / "first.nc")
    sm.load(tmp_path / "first.nc").save(tmp_path / "second.nc")
    again = sm.load(tmp_path / "second.nc")
    assert_same(again, panel)
    pd.testing.assert_frame_equal(again.summary(), panel.summary())
    assert repr(again) == repr(panel)
    assert again.failures["measles", "coast"].type_name == "ValueError"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.nc", "second.nc"]

    panel["measles", "hills"].save(tmp_path / "one.nc")
    with (
        xarray.open_datatree(tmp_path / "first.nc") as whole,
        xarray.open_datatree(tmp_path / "one.nc") as alone,
    ):
        tree = whole["fit_3"]
        assert tree.attrs["label"] == "measles, hills"
        assert tree.equals(alone)


def test_any_label_is_saved(plain, tmp_path):
    keys = ["a/b", "é\0", 2.5, pd.Interval(1, 5), pd.Timestamp("2020-01-02"), ("x", 1)]
    fits = sm.Fits(dict.fromkeys(keys, plain["measles"]) | {"late": TimeoutError()}, [0])
    fits.save(tmp_path / "fits.nc")
    again = sm.load(tmp_path / "fits.nc")
    assert (list(again), again.names) == (keys, (0,))
    assert list(again.summary().index.unique(0)) == [*keys, "late"]
    assert again.summary().error.iloc[-1] == "TimeoutError"


def test_a_bad_file_is_refused_and_a_failed_save_changes_nothing(plain, tmp_path):
    plain.save(path := tmp_path / "fits.nc")
    content = path.read_bytes()
    weighted = plain["measles"].at(weights=np.ones(ROWS))
    with pytest.raises(ValueError, match="'weighted' is the result of `at`"):
        sm.Fits(plain | {"weighted": weighted}).save(path)
    assert path.read_bytes() == content
    for damaged in (content[: len(content) // 2], content.replace(b'"key"', b'"kez"')):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated, damaged"):
            sm.load(path)
    path.write_bytes(content)
    with h5netcdf.File(path, "a") as file:
        file.attrs["stanmix_format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade stanmix"):
        sm.load(path)
