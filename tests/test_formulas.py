"""Formulas and covariates as users write them, good and bad."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import quantiles

import stanmix as sm
from stanmix.model.effect_building import build_regression
from stanmix.model.request import Request
from stanmix.model.spaces import Line
from stanmix.model.term_building import Sample
from stanmix.parsing.tables import Column, Table

ROWS = np.arange(120)
TABLE = pd.DataFrame(
    {
        "y": quantiles((stats.norm(0, 0.5), 70), (stats.norm(4, 1), 50)),
        "age": 1.0 + ROWS * 7 % 40,
        "sex": np.array(["f", "m"])[ROWS % 2],
        "site": np.array(["north", "south", "west"])[ROWS % 3],
        "plot": ROWS % 5,
    }
)


def maximum(formula="p ~ age + sex", data=TABLE, **options):
    return sm.maximum_likelihood("y", "normal", data=data, formula=formula, **{"k": 2} | options)


CLEAN = maximum().params


@pytest.mark.parametrize(
    "data",
    [
        pl.from_pandas(TABLE),
        pa.Table.from_pandas(TABLE),
        TABLE.to_dict("list"),
        dict(TABLE.iloc[::-1]) | {"age": TABLE.age.to_numpy()[::-1], "sex": TABLE.sex},
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype(str),
        TABLE.rename(columns=" {} ".format),
        TABLE.iloc[::-1],
        TABLE.set_axis([0] * 120),
    ],
    ids=range(10),
)
def test_any_table_gives_the_same_fit(data):
    pd.testing.assert_series_equal(maximum(data=data).params, CLEAN, atol=1e-6)


@pytest.mark.parametrize(
    "text", ["p~sex+age", " p_1 ~ 1 + `age` + C(sex)\n", ["p ~ age + sex + age", "mu ~ 1"]]
)
def test_any_spelling_gives_the_same_fit(text):
    pd.testing.assert_series_equal(maximum(text).params[CLEAN.index], CLEAN, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["`age  in years`", "age.years", "class", "âge", "s", "`2019-age`"]
)
def test_awkward_names_are_usable(name):
    column = name.strip("`")
    found = maximum(f"p ~ {name} + sex", TABLE.rename(columns={"age": column})).params
    assert found[f"p_1[{column}]"] == pytest.approx(CLEAN["p_1[age]"])


def test_a_series_for_y_is_lined_up_with_the_table():
    shuffled = TABLE.y.sample(frac=1, random_state=0)
    found = sm.maximum_likelihood(shuffled, "normal", k=2, data=TABLE, formula="p ~ age + sex")
    pd.testing.assert_series_equal(found.params, CLEAN, atol=1e-6)


@pytest.mark.parametrize(
    ("column", "blank"), [("age", np.nan), ("age", "NA"), ("sex", None), ("sex", " ")]
)
def test_rows_that_lack_a_covariate_are_left_out_with_one_warning(column, blank):
    table = TABLE.astype({column: object})
    table.loc[[3, 90], column] = blank
    with pytest.warns(UserWarning, match="Left out 2 rows with a missing covariate") as caught:
        fit = sm.estimate("y", "normal", k=2, data=table, formula="p ~ age + sex", seed=1)
    assert len(caught) == 1
    clean = sm.estimate(
        "y", "normal", k=2, data=TABLE.drop([3, 90]), formula="p ~ age + sex", seed=1
    )
    pd.testing.assert_frame_equal(fit.draws, clean.draws)
    assert list(fit.membership().index[fit.membership()[0].isna()]) == [3, 90]


def test_controls_need_only_their_own_components_covariates():
    controls = pd.DataFrame({"y": quantiles((stats.norm(0, 0.5), 20)), "known": 0})
    table = pd.concat([TABLE, controls], ignore_index=True)
    fit = sm.estimate(
        "y", "normal", k=2, data=table, known="known", formula=["p ~ sex", "mu_1 ~ age"], seed=1
    )
    assert "n = 140" in str(fit) and "20 controls" in str(fit)
    with pytest.warns(UserWarning, match="20 rows with a missing covariate"):
        maximum("shift ~ site", table, known="known")


def test_controls_may_lie_outside_the_terms_of_the_weights():
    controls = pd.DataFrame(
        {"y": quantiles((stats.norm(0, 0.5), 20)), "known": 0, "site": "lab", "age": 0}
    )
    table = pd.concat([TABLE, controls], ignore_index=True)
    found = maximum(["p ~ site + log(age)", "shift ~ site + age"], table, known="known").params
    assert "shift[site=west]" in found and "p_1[site=lab]" not in found


def test_a_whole_terms_value_covers_levels_with_colons():
    table = TABLE.assign(hour=TABLE.site.map({"north": "08:00", "south": "12:00", "west": "16:00"}))
    found = maximum("p ~ C(hour)", table, fixed={"p[hour]": 0.25}).params.filter(like="[")
    assert list(found) == pytest.approx([0.25, 0.25])


def test_a_missing_group_is_still_refused():
    with pytest.raises(ValueError, match="`groups` is missing in 1 row"):
        maximum(data=TABLE.assign(site=TABLE.site.where(ROWS > 0)), groups="site")


def test_nested_factors_get_a_term_each():
    fit = sm.estimate("y", "normal", k=2, data=TABLE, formula="p ~ (1 | site/plot)", seed=1)
    assert {"sd_p_1[site]", "sd_p_1[site:plot]", "p_1[site:plot=('west', 4)]"} <= set(fit.draws)


def test_a_suffixed_formula_overrides_the_general_one():
    names = maximum(["mu ~ age", "mu_1 ~ sex"]).params.filter(like="[").index
    assert list(names) == ["mu_0[age]", "mu_1[sex=m]"]


ODD = TABLE.assign(
    one=1,
    months=12 * TABLE.age,
    male=TABLE.sex == "m",
    zero=ROWS,
    day=pd.date_range("2024-01-01", periods=120),
    typed=TABLE.age.astype(str).where(ROWS != 7, "12y"),
    comma=TABLE.age.astype(str).str.replace(".0", ",5"),
    coded=TABLE.age.where(ROWS != 7, 999),
    cased=TABLE.sex.where(ROWS != 7, "M"),
    empty=np.nan,
)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("p ~ one", "`one` is constant"),
        ("p ~ age + months", "`months` repeats what is in `age`"),
        ("p ~ sex + site + male", "`male` repeats what is in `sex`"),
        ("p ~ agee", "Did you mean 'age'"),
        ("p ~ Sex", "Did you mean 'sex'"),
        ("sigma ~ age", "no parameter"),
        ("mu_2 ~ age", "Did you mean 'mu"),
        ("p_0 ~ age", "against which the other"),
        ("p ~ (age | site)", r"Write \|\|"),
        ("p ~ age group", "backticks"),
        ("age + sex", "needs a parameter"),
        ("p ~ age^2", "compute anything else"),
        ("p ~ poly(age, 2)", r"calls poly\(\)"),
        ("p ~ __import__('os')", "holds"),
        ("p ~ s(age):sex", r"use s\(x, by=f\)"),
        ("p ~ s(age, k=5)", "smoothness is estimated"),
        ("p ~ s(sex)", "`sex` is not a number"),
        ("p ~ s(one)", "constant"),
        ("p ~ log(zero)", "needs positive values"),
        ("p ~ day", "holds dates"),
        ("p ~ typed", "row 7: '12y'"),
        ("p ~ comma", "decimal comma"),
        ("p ~ coded", "`coded` holds 999"),
        ("p ~ cased", "only by case"),
        ("p ~ empty", "Every row lacks a covariate"),
        ("p ~ (1 | site)", "takes no splines or random terms"),
        ("mu ~ 0 + age", r"no intercept, but two or more components need one.*Drop `0 \+`\.$"),
        ("p ~ C(zero) * C(plot) * sex", "over the limit of 500"),
        ("p ~ " + "*".join("abcdefghijklmnop"), "over 200 terms"),
        (["p ~ age", "p ~ sex"], "Two formulas"),
        (["shift ~ age", "mu ~ age"], "both shift and mu"),
        (["shift ~ sex", "mu_0 ~ C(sex)", "mu_1 ~ sex"], "both shift and mu"),
        (["mu ~ age", "mu_2 ~ sex"], "no parameter"),
        ("p ~ 1 | site + age", "its own brackets"),
        ("p ~ (0 | site)", "nothing in it"),
        ("shift ~ 0 + age", "measured from the typical row"),
        (3, "must be text"),
    ],
    ids=str,
)
def test_a_bad_formula_is_refused_with_its_cause(formula, message):
    with pytest.raises(ValueError, match=message):
        maximum(formula, ODD, resolution=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"p_1[agee]": 1}}, r"Did you mean 'p_1\[age\]'"),
        ({"k": 1}, "a single component has none"),
        ({"k": "auto"}, """or "smooth"; got 'auto'"""),
        ({"k": 3, "formula": "p_1 ~ 0 + age"}, "describes only some.*`p` on the left"),
        (
            {"formula": "mu ~ sex:site", "fixed": {"mu_0[sex=f:site=north]": 0}},
            r"`mu_0\[sex=f:site=north\]` sets a level's own value.*set a difference",
        ),
        ({"fixed": {"mu": [0, 1, 2]}}, r"one for each component \(k=2\); got \[0, 1, 2\]"),
        ({"fixed": {"sd": [1, [1, 2]]}}, "`sd` must be a finite number"),
        ({"data": [1, 2]}, "must be a pandas, polars or Arrow table"),
        ({"limits": (pd.NA, 8)}, "`limits` must be a finite number"),
        ({"limits": (0, [1, 2])}, "`limits` must be a finite number"),
        (
            {"data": {"y": TABLE.y.drop(3), "age": TABLE.age.drop(5)}},
            r"`data\['age'\]` and `data\['y'\]` share row labels",
        ),
        ({"counts": "n"}, "`counts` names the column 'n'"),
    ],
)
def test_bad_arguments_beside_a_formula_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        maximum(**options)


def test_one_name_sets_the_sds_of_all_a_factors_random_slopes():
    sim = sm.simulate(
        "normal",
        mu=0,
        sd=1,
        data=TABLE[["site", "plot"]],
        formula="mu ~ (0 + site || plot)",
        coefficients={"sd_mu[site|plot]": 2, "sd_mu[site=west|plot]": 3},
    )
    sds = sim.params[[f"sd_mu[site={site}|plot]" for site in ("north", "south", "west")]]
    assert sds.tolist() == pytest.approx([2, 2, 3])


def test_a_curves_trend_and_its_levels_are_each_set_by_their_printed_names():
    fixed = {"sd_shape[year]": 0.5, "sd_shape[1|year]": 0.25}
    request = Request.read("normal", "smooth", False, False, {}, fixed, "shape ~ year + (1 | year)")
    years = Sample(Table({"year": Column(np.arange(5.0))}, 5), np.ones(5))
    built = build_regression(request, Line(), years, years, ())[0]
    assert {built.terms[one.term].title: one.sd.lower for one in built.effects} == fixed


def test_a_formula_needs_data():
    with pytest.raises(ValueError, match="as `data`"):
        sm.estimate(TABLE.y, "normal", k=2, formula="p ~ age")


def test_a_far_row_is_a_stray_unless_its_covariates_explain_it():
    x = np.append(np.arange(60.0), 5000)
    y = 2 * x + np.append(quantiles((stats.norm(), 60))[np.arange(60) * 7 % 60], 0)
    options = {"formula": "mu ~ x", "family": "normal"}
    assert sm.maximum_likelihood(y, data={"x": x}, **options).params["mu[x]"] == pytest.approx(
        2, abs=0.01
    )
    with pytest.raises(ValueError, match="lies far from all the other values"):
        sm.maximum_likelihood(y, data={"x": np.append(x[:-1], 30)}, **options)


WORDS = ["age", "sex", "site", "plot", "s", "C", "log", "by", "0", "1", *"()+-*/:|,=`~", "||", " "]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=9))
def test_any_text_is_a_model_or_a_clear_refusal(words):
    try:
        assert np.isfinite(maximum("mu ~ " + "".join(words), k=1).log_likelihood)
    except ValueError as error:
        assert "formula" in str(error).lower() or "`" in str(error)
