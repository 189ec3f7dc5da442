"""When `compare` warns. The draws are made here, so that their tails are known."""

import warnings
from dataclasses import replace

import arviz_stats
import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import stanmix as sm
from stanmix.inference.posterior import independent
from stanmix.model.parameters import Params

Y = stats.norm.ppf((np.arange(20) + 0.5) / 20)


@pytest.fixture(scope="module")
def fit():
    return sm.estimate(Y, "normal", fixed={"mu": 0}, seed=1)


def with_draws_of_sd(fit, sd):
    """In one chain, which ArviZ takes to be independent."""
    space, ones = fit.model.space, np.ones((len(sd), 1))
    params = Params.plain(space.to_internal(0 * ones), sd[:, None] / space.scale, ones)
    return replace(fit, posterior=independent(fit.model, params, 1))


def sds_with_tail(shape, draws):
    """Narrow sds, which give the outermost rows weights with about this Pareto shape."""
    exponential = stats.expon.ppf((np.arange(draws) + 0.5) / draws)
    return Y[-1] / np.sqrt(2 * (30 + shape * exponential))


@pytest.mark.parametrize(
    ("shape", "draws", "warns"),
    [
        (0.3, 100, False),
        (0.6, 100, True),
        (0.55, 400, False),
        (0.68, 400, True),
        (0.68, 4000, False),
        (0.8, 4000, True),
    ],
)
def test_fewer_draws_need_a_lighter_tail_as_in_arviz(shape, draws, warns, fit):
    fit = with_draws_of_sd(fit, sds_with_tail(shape, draws))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        loo = arviz_stats.loo(fit.to_arviz(log_likelihood=True), pointwise=True)
    assert (loo.pareto_k.max() > 0.7) == (shape > 0.7)
    assert sm.compare({"fit": fit}).warning["fit"] == loo.warning == warns


@pytest.mark.parametrize(
    "sd",
    [
        pytest.param(np.repeat([1, 0.4], [3600, 400]), id="a tied tail"),
        pytest.param(np.repeat([1, 0.4], [3980, 20]), id="a mostly tied tail"),
        pytest.param(np.append(np.linspace(0.9, 1.1, 3999), 1e-3), id="weights that underflow"),
    ],
)
def test_a_row_on_which_psis_fails_is_flagged_and_left_unsmoothed(sd, fit):
    row = sm.compare({"fit": with_draws_of_sd(fit, sd)}).loc["fit"]
    assert row.warning
    inverse = special.logsumexp(-stats.norm.logpdf(Y[:, None], 0, sd), axis=1, b=1 / len(sd))
    # The inner rows may be smoothed, but their weights are nearly equal.
    assert row.elpd == approx(-inverse.sum(), abs=0.02)


def test_a_row_that_a_draw_rules_out_is_flagged_and_ranked_last(fit):
    ruled_out = with_draws_of_sd(fit, np.append(np.linspace(0.9, 1.1, 3999), 1e-200))
    with np.errstate(over="ignore"):
        table = sm.compare({"ruled out": ruled_out, "sound": fit})
    assert list(table.index) == ["sound", "ruled out"]
    assert table.warning["ruled out"]


@pytest.mark.parametrize("draws", [25, 1000])
def test_equal_weights_are_exact_and_no_failure(draws):
    known = sm.estimate(Y, "normal", fixed={"mu": 0, "sd": 1}, draws=draws, seed=1)
    row = sm.compare({"known": known}).loc["known"]
    assert not row.warning
    assert (row.elpd, row.p) == approx((stats.norm.logpdf(Y).sum(), 0), abs=1e-9)
