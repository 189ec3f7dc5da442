"""Normal mixtures: the reference posterior, priors, awkward groups and invariances."""

import numpy as np
import pandas as pd
import pytest
from plotnine.data import faithful
from pytest import approx
from scipy import stats
from support import (
    CASES,
    MASTIFF_BOUNDS,
    REFERENCE,
    SIGMAS,
    assert_covers,
    assert_same_posterior,
    default_quantiles,
    generator,
    mcse,
    sd_error,
    simulated,
)

import stanmix as sm

DATA = simulated("sim_two_normals_groups")


def test_mastiff_posterior_matches_the_reference(mastiff_fit):
    summary, expected = mastiff_fit.summary(), pd.DataFrame(REFERENCE["two_normals_posterior"]).T
    assert list(summary.index) == list(expected.index)
    error = np.hypot(mcse(summary), expected["mcse"])
    assert ((summary["mean"] - expected["mean"]).abs() < SIGMAS * error).all()
    assert ((summary["sd"] - expected["sd"]).abs() < SIGMAS * sd_error(summary)).all()
    assert mastiff_fit.diagnostics.ok
    assert mastiff_fit.diagnostics.cautions == []


def test_mastiff_prior_is_conditional_and_the_general_one_is_not(mastiff_fit):
    table = pd.DataFrame(
        [(n, *b) for n, b in MASTIFF_BOUNDS.items()], columns=["param", "lower", "upper"]
    )
    preset = sm.estimate_mixture_of_two_normals(
        DATA.y_unitless, table, DATA.group, sample_posterior_not_prior=False, seed=1
    )
    general = sm.estimate(DATA.y_unitless, "normal", k=2, priors={"mu": (-10, 10)}, seed=1)
    for prior, means in [
        (preset, [0, 5]),
        (mastiff_fit.sample_prior(), [0, 5]),
        (general.sample_prior(), [-10 / 3, 10 / 3]),
    ]:
        summary = prior.summary().head(2)
        assert (np.abs(summary["mean"] - means) < SIGMAS * mcse(summary)).all()
    assert stats.kstest(preset.draws["sd_groups"], stats.uniform(0, 3).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    "prior",
    [
        stats.gamma(3, scale=0.5),
        stats.expon(scale=2),
        stats.lognorm(0.4, scale=2),
        stats.invgamma(4, scale=3),
        stats.halfnorm(scale=2),
        stats.truncnorm(-1, 2, loc=2, scale=1),
        stats.loguniform(0.3, 4),
        stats.uniform(0.5, 2),
    ],
    ids=lambda prior: prior.dist.name,
)
def test_each_scipy_prior_gives_the_posterior_that_quadrature_does(prior):
    y = np.array([-1.2, 0.3, 0.9, 1.7])
    fit = sm.estimate(y, "normal", fixed={"mu": 0}, priors={"sd": prior}, seed=1)
    sd = np.linspace(0.01, 40, 400_000)
    weights = prior.pdf(sd) * stats.norm(0, sd[:, None]).pdf(y).prod(axis=1)
    summary = fit.summary()
    assert summary["mean"]["sd"] == approx(
        np.average(sd, weights=weights), abs=SIGMAS * mcse(summary)["sd"]
    )
    assert stats.kstest(fit.sample_prior().draws["sd"], prior.cdf).pvalue > 1e-4


def test_a_mean_with_known_sd_has_the_conjugate_posterior():
    y = np.array([1.0, 2.5, 4.2])
    fit = sm.estimate(y, "normal", fixed={"sd": 2}, priors={"mu": stats.norm(-1, 1)}, seed=1)
    precision, summary = 1 + 3 / 4, fit.summary()
    assert list(fit.draws) == ["mu"]
    assert summary["mean"]["mu"] == approx(
        (y.sum() / 4 - 1) / precision, abs=SIGMAS * mcse(summary)["mu"]
    )
    assert summary["sd"]["mu"] == approx(precision**-0.5, abs=SIGMAS * sd_error(summary)["mu"])


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        (DATA.y_unitless, {}, REFERENCE["normal_maxima"]["sim_two_normals_groups"]["unequal_sd"]),
        (faithful.waiting, {}, REFERENCE["normal_maxima"]["old_faithful"]["unequal_sd"]),
        (
            faithful.waiting,
            {"equal_spread": True},
            REFERENCE["normal_maxima"]["old_faithful"]["equal_sd"],
        ),
    ],
)
def test_maximum_likelihood_matches_r(y, options, expected):
    mle = sm.maximum_likelihood(y, "normal", k=2, **options)
    assert mle.log_likelihood == approx(expected["loglik"], abs=1e-6)
    assert mle.log_likelihood == approx(mle.mixture.logpdf(y).sum())
    found = mle.mixture.params
    assert list(found) == approx(expected["mu"] + expected["sd"] + expected["weight"], rel=2e-4)


def test_maximum_likelihood_frees_each_groups_weight():
    expected = REFERENCE["normal_maxima"]["sim_two_normals_groups"]["free_weight_per_group"]
    mle = sm.maximum_likelihood(DATA.y_unitless, "normal", k=2, groups=DATA.group)
    assert mle.log_likelihood == approx(expected["loglik"], abs=1e-6)
    by_group = mle.mixture.prevalence(by_group=True).to_dict()
    assert by_group == approx(expected["upper_weight_by_group"], abs=1e-5)


def test_maximum_likelihood_on_many_rows_is_exact():
    y = generator(1).normal(5, 2, 300_000)
    assert list(sm.maximum_likelihood(y, "normal").params) == approx([y.mean(), y.std()], rel=1e-6)


def awkward_groups():
    yield "two", sm.simulate_mixture_of_two_normals(300, ["a", "b"], seed=1).data
    yield "200", sm.simulate_mixture_of_two_normals(2000, range(200), seed=1).data
    plain = sm.simulate_mixture_of_two_normals(150, seed=1).data
    yield "one row each", plain.assign(group=range(150))
    negatives = pd.DataFrame({"y": default_quantiles(60, 0), "group": "none"})
    yield "no positives", pd.concat([plain.astype({"group": str}), negatives], ignore_index=True)


@pytest.mark.parametrize("data", [pytest.param(data, id=name) for name, data in awkward_groups()])
def test_awkward_groups_converge(data):
    fit = sm.estimate_mixture_of_two_normals(data.y, groups=data.group, seed=1)
    assert fit.diagnostics.ok
    assert fit.diagnostics.divergences == 0
    assert_covers(fit, {"mu_0": 0, "mu_1": 3, "sd_0": 0.5, "sd_1": 1})


@pytest.mark.parametrize("k", [1, 3, 8])
def test_any_number_of_components(k):
    simulation = sm.simulate("normal", 150 * k, mu=5.0 * np.arange(k), sd=0.8, seed=1)
    fit = sm.estimate(simulation.data.y, "normal", k=k, seed=1)
    assert list(fit.draws) == list(simulation.params.index)
    assert_covers(fit, simulation.params)


def test_three_components_in_groups():
    simulation = sm.simulate("normal", 900, mu=[0, 4, 9], sd=0.8, groups=list("abcdef"), seed=1)
    fit = sm.estimate(simulation.data.y, "normal", k=3, groups=simulation.data.group, seed=1)
    assert_covers(fit, simulation.params)
    assert fit.draws.filter(like="_for_c").sum(axis=1).to_numpy() == approx(1)


def test_narrow_components_far_apart_keep_their_widths():
    simulation = sm.simulate("normal", 400, mu=[0, 1e5], sd=[1, 2], seed=1)
    assert_covers(sm.estimate(simulation.data.y, "normal", k=2, seed=1), simulation.params)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-9), (-40, 1e6)])
def test_shifting_and_scaling_the_data_moves_the_fit_with_it(shift, factor):
    plain = sm.estimate(DATA.y_unitless, "normal", k=2, seed=1).draws
    moved = sm.estimate(shift + factor * DATA.y_unitless, "normal", k=2, seed=2)
    draws = moved.draws.copy()
    draws[["mu_0", "mu_1"]] -= shift
    draws[["mu_0", "mu_1", "sd_0", "sd_1"]] /= factor
    assert_same_posterior(plain, draws)
    assert moved.diagnostics.cautions == []


@pytest.mark.parametrize("family", CASES)
def test_row_order_and_cores_leave_the_draws_identical(family):
    data = sm.simulate(family, 300, groups=list("abc"), seed=1, **CASES[family]).data
    shuffled = data.sample(frac=1, random_state=generator(1))
    first = sm.estimate(data.y, family, k=2, groups=data.group, seed=7, cores=1)
    second = sm.estimate(shuffled.y, family, k=2, groups=shuffled.group, seed=7, cores=4)
    pd.testing.assert_frame_equal(first.draws, second.draws, check_exact=True)
    pd.testing.assert_frame_equal(first.membership(), second.membership().sort_index())


def test_equal_spread_gives_one_sd_and_monotone_membership():
    fit = sm.estimate_mixture_of_two_normals(
        DATA.y_unitless, MASTIFF_BOUNDS, equal_spread=True, seed=1
    )
    assert list(fit.draws) == ["mu_0", "mu_1", "sd", "p"]
    assert (np.diff(fit.membership(np.linspace(-6, 4, 50))[1]) >= 0).all()


def test_stan_progress_is_shown_only_when_asked_for(capsys, mastiff_fit):
    capsys.readouterr()
    sm.estimate_mixture_of_two_normals(DATA.y_unitless, seed=1)
    assert capsys.readouterr() == ("", "")
    sm.estimate_mixture_of_two_normals(DATA.y_unitless, report_stan_progress=True, seed=1)
    assert "chain 4: Iteration: 1100 / 1100" in capsys.readouterr().err
