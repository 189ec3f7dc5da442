"""Regressions whose rows all differ, sampled on a few recombined rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from support import SIGMAS, assert_covers, assert_same_posterior, generator, mcse

import stanmix as sm
from stanmix.inference import modes, nodes

FORMULA = ["p ~ x", "mu_1 ~ x"]


def survey(rows, intercept=0.0):
    rng = generator(1)
    x = rng.normal(size=rows)
    positive = rng.random(rows) < special.expit(intercept + x)
    y = np.where(positive, 5 + 0.4 * x, 0) + rng.normal(size=rows) * np.where(positive, 1, 0.6)
    return pd.DataFrame({"x": x, "y": y, "site": "usual"})


def awkward(kind):
    table, formula = survey(900, -3.5 if kind.startswith("a rare component") else 0), FORMULA
    if kind == "high leverage":
        table.loc[:1, ["x", "y"]] = [[25, 14], [-20, 0.2]]
    elif kind == "a rare component with no slope":
        formula = "p ~ x"
    elif kind == "a rare level":
        table.loc[:3, "site"], formula = "rare", ["p ~ x", "shift ~ site"]
    elif kind == "outliers":
        table.loc[:2, "y"] = -3.5, 11, 12
    elif kind == "lines that cross":
        table["y"] = table["x"] * np.resize([-1, 1], 900) + generator(2).normal(0, 0.4, 900)
        formula = "mu ~ x"
    return {"data": table, "formula": formula, "k": 2, "accept": ["strays", "codes"]}


@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "high leverage",
        "a rare level",
        "a rare component",
        "a rare component with no slope",
        "outliers",
        "lines that cross",
    ],
)
def test_the_posterior_is_that_of_all_the_rows(kind):
    few, every = (
        sm.estimate("y", "normal", compress=x, seed=1 + x, **awkward(kind)) for x in (True, False)
    )
    # These keep their rows if there are several modes, or if the rare slope is loosely held.
    may_keep_rows = ("lines that cross", "a rare level", "a rare component")
    assert few.diagnostics.nodes < 200 or kind in may_keep_rows
    assert few.diagnostics.compression_error < nodes.MAX_COMPRESSION_ERROR
    if kind == "lines that cross":
        # Which line is component 0 may differ from run to run.
        assert_same_posterior(few.at(x=1).mass(0.8, None), every.at(x=1).mass(0.8, None))
    else:
        assert_same_posterior(few.draws, every.draws)


def test_a_small_survey_with_a_spline_is_recombined_too():
    options = {"data": survey(330), "formula": "p ~ s(x) + site", "k": 2, "draws": 500}
    options["data"].loc[::2, "site"] = "other"
    few, every = (
        sm.estimate("y", "normal", compress=x, seed=1 + x, **options) for x in (True, False)
    )
    assert few.diagnostics.nodes < 200
    assert_same_posterior(few.prevalence(by="site"), every.prevalence(by="site"))


def test_many_rows_with_a_rare_level_and_a_far_one_give_least_squares():
    rng, rows = generator(1), 40_000
    table = pd.DataFrame({"x": rng.normal(size=rows), "rare": np.arange(rows) % 13_001 == 77})
    table.loc[5, "x"] = 150
    table["y"] = 1 + 0.5 * table["x"] + 2 * table["rare"] + rng.normal(0, 0.1, rows)
    options = {"formula": "mu ~ x + rare", "accept": ["strays", "codes"], "seed": 1}
    fit = sm.estimate("y", "normal", data=table, **options)
    assert fit.diagnostics.nodes < 100
    design = np.column_stack([np.ones(rows), table[["x", "rare"]].astype(float)])
    best, (squares,), *_ = np.linalg.lstsq(design, table["y"])
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / rows)
    summary = fit.summary().loc[["mu[x]", "mu[rare=True]"]]
    assert (np.abs(summary["mean"] - best[1:]) < SIGMAS * mcse(summary) + 0.05 * errors[1:]).all()
    assert list(summary["sd"]) == approx(errors[1:], rel=0.1)


def test_the_search_on_a_subsample_ends_at_the_maximum_of_all_the_rows():
    table = survey(20_000)
    mle = sm.maximum_likelihood("y", "normal", k=2, data=table, formula=FORMULA)

    def log_likelihood(own):
        x = table["x"] - table["x"].mean()
        p = special.expit(special.logit(own["p_1"]) + own["p_1[x]"] * x)
        high = stats.norm(own["mu_1"] + own["mu_1[x]"] * x, own["sd_1"]).pdf(table["y"])
        return np.log(
            p * high + (1 - p) * stats.norm(own["mu_0"], own["sd_0"]).pdf(table["y"])
        ).sum()

    assert mle.log_likelihood == approx(log_likelihood(mle.params), abs=1e-5)
    for name in mle.params.index.drop("p_0"):
        for step in (-1e-3, 1e-3):
            assert (
                log_likelihood(mle.params + step * (mle.params.index == name)) < mle.log_likelihood
            )


@pytest.mark.parametrize(
    ("rows", "rare", "formula"), [(300_000, 200, None), (40_000, 60, "p ~ x")], ids=str
)
def test_a_cluster_of_one_row_in_a_thousand_is_found(rows, rare, formula):
    table = survey(rows)
    table["y"] = np.where(table["x"] > generator(2).logistic(size=rows), 4, 0)
    table["y"] += generator(3).normal(0, 0.6 + table["y"] / 10)
    table.loc[: rare - 1, "y"] = own = generator(4).normal(-5, 0.4, rare)
    fit = sm.estimate("y", "normal", k=3, data=table, formula=formula, accept="strays", seed=1)
    assert_covers(fit, {"mu_0": own.mean(), "sd_0": own.std(), "mu_1": 0, "mu_2": 4})
    assert fit.draws["sd_0"].mean() < 0.6


def test_rows_that_fail_their_check_are_replaced(monkeypatch):
    options = awkward("plain")
    usual = sm.estimate("y", "normal", seed=1, **options)
    monkeypatch.setattr(modes, "_PROBES_PER_WAY", 0.4)
    repaired = sm.estimate("y", "normal", seed=2, **options)
    assert repaired.diagnostics.compression_error < nodes.MAX_COMPRESSION_ERROR
    assert repaired.diagnostics.nodes > 0.4 * usual.diagnostics.nodes
    assert_same_posterior(repaired.draws, usual.draws)


def test_the_draws_do_not_depend_on_the_cores():
    options = {"data": survey(13_000), "formula": FORMULA, "k": 2, "seed": 1}
    one, two = (sm.estimate("y", "normal", cores=cores, **options).draws for cores in (1, 2))
    pd.testing.assert_frame_equal(one, two)
