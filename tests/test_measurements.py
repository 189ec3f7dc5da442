"""Detection limits, rounding, counts and controls."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from support import (
    CASES,
    CIRCULAR,
    assert_covers,
    assert_same_posterior,
    case_quantiles,
    default_quantiles,
    generator,
)

import stanmix as sm

QUANTILES = default_quantiles()


def test_a_detection_limit_gives_the_true_prevalence():
    y = np.maximum(QUANTILES, 0)
    mle = sm.maximum_likelihood(y, "normal", k=2, limits=(0, None))
    assert mle.params["p_1"] == approx(0.3, abs=1e-3)
    fit = sm.estimate(y, "normal", k=2, limits=(0, None), seed=1)
    assert fit.prevalence().mean() == approx(0.3, abs=0.005)
    assert "350 censored below" in str(fit)
    assert fit.diagnostics.cautions == []
    text = np.where(QUANTILES <= 0, "<0", QUANTILES.astype(str))
    assert list(sm.maximum_likelihood(text, "normal", k=2).params) == approx(list(mle.params))


def test_censoring_on_both_sides_matches_scipy():
    y = np.clip(generator(1).normal(5, 2, 300), 4, 7.5)
    data = stats.CensoredData(y[(y > 4) & (y < 7.5)], left=y[y == 4], right=y[y == 7.5])
    text = pd.Series(y.astype(str)).replace({"4.0": "<= 4", "7.5": " > 7.5"})
    for mle in (
        sm.maximum_likelihood(y, "normal", limits=(4, 7.5)),
        sm.maximum_likelihood(text, "normal"),
    ):
        assert list(mle.params) == approx(stats.norm.fit(data), abs=1e-3)


def test_a_pile_up_is_refused_unless_overridden():
    y = np.maximum(QUANTILES, 0)
    with pytest.raises(ValueError, match=r"pile up at the minimum.*limits=\(0, None\)"):
        sm.estimate(y, "normal", k=2)
    with pytest.raises(ValueError, match=r"pile up at the maximum.*limits=\(None, 3\)"):
        sm.estimate(np.minimum(QUANTILES, 3), "normal", k=2)
    with pytest.raises(ValueError, match="pile up"):
        sm.estimate(np.clip(QUANTILES, 0, 2), "normal", k=2)
    for override in ({"limits": (None, None)}, {"resolution": 0}):
        assert sm.maximum_likelihood(y, "normal", **override).params["mu"] == approx(y.mean())


def test_a_lognormal_is_a_normal_of_ln_y_reported_in_the_assays_units():
    on_log = sm.estimate(QUANTILES, "normal", k=2, seed=1)
    fit = sm.estimate(np.exp(QUANTILES), "lognormal", k=2, seed=2)
    assert_same_posterior(on_log, fit)
    assert_same_posterior(on_log.cutoff()["cutoff"], np.log(fit.cutoff()["cutoff"]))
    assert fit.density([np.e**3])["mean"][0] == approx(0.3 * stats.norm.pdf(0) / np.e**3, rel=0.02)
    assert list(fit.density([0, -1])["mean"]) == [0, 0]
    gap = sm.maximum_likelihood(QUANTILES, "normal").log_likelihood - QUANTILES.sum()
    assert sm.maximum_likelihood(np.exp(QUANTILES), "lognormal").log_likelihood == approx(gap)


def test_zero_readings_need_a_limit():
    y = np.append(np.exp(QUANTILES), [0, -0.2])
    with pytest.raises(ValueError, match=r"zero or negative in 2 rows.*limits="):
        sm.estimate(y, "lognormal", k=2)
    mle = sm.maximum_likelihood(y, "lognormal", k=2, limits=(0.5, None))
    assert mle.params["p_1"] == approx(0.3, abs=0.005)


def test_sector_counts_give_the_interval_kappa():
    table = {
        "y": [-22.5, 0, 22.5, 45],
        "counts": [33, 334, 33, 0],
        "family": "von_mises",
        "units": "degrees",
    }
    assert sm.maximum_likelihood(**table, resolution=22.5).params["kappa"] == approx(
        50.46, abs=0.01
    )
    assert sm.maximum_likelihood(**table, resolution=0).params["kappa"] == approx(40.06, abs=0.01)
    fit = sm.estimate(**table, seed=1)
    assert "rounded to the nearest 22.5 (inferred" in str(fit)
    assert_covers(fit, {"kappa": 50.46}, sds=0.5)
    names = sm.maximum_likelihood(
        ["nnw", " N", "North-northeast"], "von_mises", counts=[33, 334, 33]
    )
    assert names.params["kappa"] == approx(50.46, abs=0.01)


@pytest.mark.parametrize("rounding", ["nearest", "down"])
def test_rounded_values_match_a_direct_interval_fit(rounding):
    exact = generator(1).normal(10.3, 0.6, 500)
    low = np.floor(exact) if rounding == "down" else np.round(exact) - 0.5
    y = low if rounding == "down" else low + 0.5
    best = optimize.minimize(
        lambda t: -np.log(stats.norm(*t).cdf(low + 1) - stats.norm(*t).cdf(low)).sum(),
        [10, 1],
        method="Nelder-Mead",
    )
    mle = sm.maximum_likelihood(y / 10, "normal", rounding=rounding)
    assert list(10 * mle.params) == approx(best.x, abs=1e-3)
    assert mle.log_likelihood == approx(-best.fun + 500 * np.log(10), abs=1e-4)


def test_a_wrapped_cauchy_far_narrower_than_its_sectors():
    truth = sm.Mixture("wrapped_cauchy", mu=5, rho=0.98, units="compass")
    sectors = np.arange(0, 360, 45)
    counts = [round(1e6 * truth.mass(centre - 22.5, centre + 22.5)) for centre in sectors]
    mle = sm.maximum_likelihood(sectors, "wrapped_cauchy", counts=counts, units="compass")
    assert list(mle.params) == approx([5, 0.98], rel=1e-3)


def test_fine_rounding_is_not_inferred_and_stays_comparable():
    y = QUANTILES.round(2)
    assert "rounded" not in str(sm.estimate(y, "normal", k=2, seed=1))
    exact, interval = (sm.maximum_likelihood(y, "normal", k=2, resolution=r) for r in (0, 0.01))
    assert interval.log_likelihood == approx(exact.log_likelihood, abs=0.01)


def test_rounded_and_censored_rows_tile_the_line():
    y = np.clip(np.round(stats.norm(3.2, 1.1).ppf((np.arange(5000) + 0.5) / 5000)), 2, 5)
    assert list(sm.maximum_likelihood(y, "normal", limits=(2, 5)).params) == approx(
        [3.2, 1.1], abs=0.003
    )


def test_doubling_dilutions_are_rounded_on_the_ratio_scale():
    exact = np.exp(stats.norm(4, 0.6).ppf((np.arange(2000) + 0.5) / 2000))
    titres = 10 * 2 ** np.floor(np.log2(exact / 10))
    mle = sm.maximum_likelihood(titres, "lognormal", rounding="down")
    assert list(mle.params) == approx([4, 0.6], abs=0.003)


def test_whole_hours_must_say_how_they_were_rounded():
    exact = sm.simulate("von_mises", 3000, mu=14.2, kappa=5, units="hours", seed=1).data.y
    with pytest.raises(ValueError, match=r'rounding="down".*rounding="nearest"'):
        sm.estimate(np.floor(exact), "von_mises", units="hours")
    fit = sm.estimate(np.floor(exact), "von_mises", units="hours", rounding="down", seed=1)
    assert_covers(fit, {"mu": 14.2, "kappa": 5})


@pytest.mark.parametrize("family", CASES)
def test_ties_make_no_spikes(family):
    y = case_quantiles(family, 300)
    y = np.round(y / np.pi * 12) * np.pi / 12 if family in CIRCULAR else np.ceil(y * 4) / 4 - 0.125
    _, spreads, *_ = CASES[family].values()
    for resolution in (None, 0):
        mle = sm.maximum_likelihood(y, family, k=2, resolution=resolution)
        # Taking the values as exact adds step² / 12 to a variance, which here is at most 6%.
        assert list(mle.params[2:4]) == approx(spreads, rel=0.1)


def test_counts_equal_repeated_rows():
    values, counts = np.unique(QUANTILES.round(1), return_counts=True)
    tabulated = sm.estimate([*values, 99], "normal", k=2, counts=[*counts, 0], seed=1)
    repeated = sm.estimate(np.repeat(values, counts), "normal", k=2, seed=1)
    pd.testing.assert_frame_equal(tabulated.draws, repeated.draws)
    assert tabulated.membership()[1].iloc[-1] == approx(1)


def test_controls_inform_their_component_and_not_the_prevalence():
    sample, controls = default_quantiles(90, 10), default_quantiles(0, 400)
    y, known = np.append(sample, controls), [None] * 100 + [1] * 400
    groups = ["a", "b"] * 50 + [None] * 400
    fit = sm.estimate(y, "normal", k=2, known=known, groups=groups, seed=1)
    assert fit.prevalence().mean() == approx(0.1, abs=0.02)
    assert fit.summary()["sd"]["mu_1"] == approx(410**-0.5, rel=0.1)
    assert (fit.membership()[1][100:] == 1).all()
    assert sm.maximum_likelihood(y, "normal", k=2, known=known).params["p_1"] == approx(
        0.1, abs=0.01
    )
    with pytest.raises(ValueError, match="contradicts the order"):
        sm.estimate(y, "normal", k=2, known=[1] * 5 + [None] * 95 + [0] * 400)


def test_controls_keep_their_number_on_a_circle():
    data = sm.simulate("von_mises", 200, seed=1, **CASES["von_mises"]).data
    known = (1 - data.component).where(data.index < 10)
    fit = sm.estimate(data.y, "von_mises", k=2, known=known, seed=1)
    assert_covers(fit, {"mu_1": 0.8, "kappa_1": 10, "kappa_0": 5})
