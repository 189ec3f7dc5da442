"""Answers about many cells, levels or rows, whose short cuts must match plain arithmetic."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from support import generator

import stanmix as sm
from stanmix.model.classes import Classes, SharedClasses
from stanmix.model.cutoffs import Aim, Cutoffs
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import FAMILIES
from stanmix.model.families.normal import Normal
from stanmix.model.readout import Readout
from stanmix.model.spaces import Line
from stanmix.results import leave_one_out, levels, membership_draws, survey

FEW = {"k": 2, "draws": 250, "seed": 1}


@pytest.fixture(scope="module")
def table():
    rng, rows = generator(1), 6000
    x, sex = rng.gamma(2, 1, rows), rng.choice(["f", "m"], rows)
    positive = rng.random(rows) < special.expit(x - 2 + (sex == "m"))
    y = np.where(positive, 4 + 0.1 * x, 0) + rng.normal(size=rows) * np.where(positive, 1, 0.6)
    return pd.DataFrame({"x": x, "sex": sex, "y": y, "w": rng.uniform(1, 3, rows)})


@pytest.fixture(scope="module")
def fit(table):
    return sm.estimate("y", "normal", data=table, formula=["p ~ x + sex", "mu_1 ~ x"], **FEW)


@pytest.fixture(scope="module")
def by_row(fit, table):
    """(draws, rows) chances of being positive, and each class's distribution."""
    own = fit.at(table).parameters()
    negative, positive = (stats.norm(own[f"mu_{j}"], own[f"sd_{j}"]) for j in (0, 1))
    return own["p_1"].to_numpy(), negative, positive


@pytest.fixture(scope="module")
def joint(table, by_row):
    p, negative, positive = by_row
    return (1 - p) * negative.pdf(table["y"]), p * positive.pdf(table["y"])


def test_binned_covariates_give_the_averages_of_all_the_rows(fit, table, by_row):
    p, negative, positive = by_row
    assert len(fit.population().nodes().table) < 1000
    men = (table["sex"] == "m").to_numpy()
    assert fit.prevalence(by="sex")["m"].to_numpy() == approx(p[:, men].mean(axis=1), rel=1e-4)
    above = (1 - p) * negative.sf(4.5) + p * positive.sf(4.5)
    assert fit.mass(4.5, None).to_numpy() == approx(above.mean(axis=1), rel=1e-4)
    assert fit.predict(seed=1)["x"].isin(table["x"]).all()


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
def test_a_number_that_is_also_a_factor_is_not_binned():
    rng = generator(1)
    people = pd.DataFrame({"year": np.arange(3000) % 100, "x": rng.normal(size=3000)})
    people["y"] = rng.normal(people["x"] / 100 + rng.normal(0, 0.3, 100)[people["year"]])
    options = {"formula": "mu ~ x + year + (1 | year)", "draws": 250, "seed": 1}
    fit = sm.estimate("y", "normal", data=people, **options)
    own = fit.at(people).parameters()
    below = stats.norm(own["mu"], own["sd"]).cdf(0).mean(axis=1)
    assert fit.mass(None, 0).to_numpy() == approx(below, rel=1e-4)


def test_no_bin_spans_two_forces_of_infection():
    rng = generator(1)
    age = rng.uniform(0, 40, 3000)
    positive = rng.random(3000) < -np.expm1(-0.01 * age - 0.1 * np.maximum(age - 15, 0))
    people = pd.DataFrame({"age": age, "y": rng.normal(5 * positive)})
    fit = sm.estimate("y", "normal", data=people, formula="p ~ catalytic(age, breaks=[15])", **FEW)
    young, old = np.hsplit(fit.at(age=[5, 30]).force_of_infection(by="age").to_numpy(), 2)
    negative = np.exp(-young * np.minimum(age, 15) - old * np.maximum(age - 15, 0))
    expected = np.average(np.where(age < 15, young, old), axis=1, weights=negative)
    assert fit.force_of_infection().to_numpy() == approx(expected, rel=1e-4)


@pytest.fixture(params=["rows", "runs"])
def merging(request, monkeypatch):
    if request.param == "runs":
        monkeypatch.setattr(survey, "_MOST_CELLS", 1)
        monkeypatch.setattr(survey, "_RUNS", 200)


def assert_bootstrapped(found, member, w):
    """Each draw lies about its own weighted mean membership, with the bootstrap's sd."""
    w = w / w.sum()
    share = member @ w
    within = (member * (1 - share[:, None]) ** 2 + (1 - member) * share[:, None] ** 2) @ w**2
    sd = np.sqrt(within.mean() + (member * (1 - member) @ w**2).mean())
    assert (found - share).mean() == approx(0, abs=0.2 * sd)
    assert (found - share).std() == approx(sd, rel=0.12)


@pytest.mark.usefixtures("merging")
def test_survey_weights_have_the_moments_of_the_bootstrap(fit, table, joint):
    member, w = joint[1] / sum(joint), table["w"].to_numpy()
    assert_bootstrapped(fit.at(weights="w").prevalence(), member, w)
    men = fit.at(weights="w").prevalence(by="sex")["m"]
    assert_bootstrapped(men, member, w * (table["sex"] == "m").to_numpy())


@pytest.mark.usefixtures("merging")
def test_a_survey_of_overlapping_classes_follows_each_draw():
    rng = generator(1)
    positive = rng.random(6000) < 0.3
    y, w = rng.normal(2 * positive), rng.uniform(1, 2, 6000) * (1 + positive)
    fit = sm.estimate(y, "normal", equal_spread=True, **FEW)
    p, low, high, sd = (fit.draws[[x]].to_numpy() for x in ("p_1", "mu_0", "mu_1", "sd"))
    odds = p * stats.norm.pdf(y, high, sd) / ((1 - p) * stats.norm.pdf(y, low, sd))
    assert_bootstrapped(fit.at(weights=w).prevalence(), odds / (1 + odds), w)


@pytest.mark.usefixtures("merging")
def test_a_survey_over_binned_covariates_keeps_each_row_in_its_bin(fit, table, by_row, joint):
    (_, negative, positive), member = by_row, joint[1] / sum(joint)
    w = (table["x"] ** 2 * (table["sex"] == "m")).to_numpy() + 0.1
    above = (1 - member) * negative.sf(4.5) + member * positive.sf(4.5)
    found = fit.at(weights=w).mass(4.5, None)
    assert found.mean() == approx((above @ w).mean() / w.sum(), abs=0.2 * found.std())


def pieces_on_a_circle(family, spread):
    """Three members and two groups, each with a component of one piece and one of twenty."""
    rng = generator(1)
    mu, weights = rng.uniform(0, 2 * np.pi, (3, 2, 2, 20)), rng.uniform(size=(3, 2, 2, 20))
    weights[:, :, 0, 1:] = 0
    weights /= weights.sum(axis=(2, 3), keepdims=True)
    arguments = [mu, spread * rng.uniform(0.8, 1, mu.shape)]
    circle = sm.Circle(2 * np.pi)
    return Ensemble(FAMILIES[family], circle, arguments, weights, (), ("a", "b"), np.full(2, 0.5))


@pytest.mark.parametrize(
    ("family", "spread"),
    [("von_mises", x) for x in (0, 5, 300, 1e6)] + [("wrapped_cauchy", x) for x in (0.7, 0.99)],
)
def test_many_pieces_on_a_circle_have_the_density_of_their_sum(family, spread):
    ensemble = pieces_on_a_circle(family, spread)
    mu, own, weights = (x[..., None] for x in (*ensemble.arguments, ensemble.weights))

    def expected(x):
        pdf = stats.vonmises.pdf if family == "von_mises" else stats.wrapcauchy.pdf
        each = pdf((x[..., None, None, None, :] - mu) % (2 * np.pi), own + 1e-300)
        return (weights * each).sum(axis=(2, 3))

    shared, apart = np.linspace(-1, 7, 50), generator(2).uniform(0, 7, (3, 50))
    close = partial(approx, rel=1e-5, abs=1e-290)
    for x in (shared, apart):
        assert ensemble.densities(x) == close(expected(x))
        assert np.exp(ensemble.logpdf(x)) == close(expected(x).mean(axis=1))
    assert ensemble[1:].densities(shared) == close(expected(shared)[1:])
    assert close(expected(shared)) == np.vstack(list(ensemble.densities_by_value(shared))).T
    halved = replace(ensemble, weights=ensemble.weights / 2)
    assert halved.densities(shared) == close(expected(shared) / 2)
    fine = np.linspace(5, 8, 20_001)
    mass = halved.mass(fine[:1], fine[-1:])[..., 0]
    assert mass == approx(
        np.trapezoid(expected(fine), fine) / 2, abs=1e-3 if spread > 1e3 else 1e-6
    )


def test_rows_that_share_their_kappa_keep_their_own_densities():
    kappa, x = (
        np.repeat([[[0.0, 3, 3, 800]], [[1, 1, 2, 5]]], 2000, axis=2),
        np.linspace(0, 1, 8000),
    )
    found = FAMILIES["von_mises"].logpdf(x, np.zeros(1), kappa)
    assert found == approx(stats.vonmises.logpdf(x, kappa + 1e-300))


def test_the_peaks_of_many_levels_come_from_fewer_draws(monkeypatch):
    monkeypatch.setattr(levels, "_MOST_CURVES", 1)
    rng = generator(1)
    y = rng.normal(8 * (rng.random(600) < 0.5))
    fit = sm.estimate(y, "normal", groups=np.arange(600) % 3, **FEW)
    found = fit.peaks(by="group")["position"].unstack()
    for j in (0, 1):
        own = fit.draws[f"mu_{j}"]
        assert found[j].to_numpy() == approx(own.median(), abs=0.4 * own.std())


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
def test_a_pooled_predictive_check_of_swaps_in_groups_has_one_interval_to_a_bin():
    others = pd.DataFrame({"other": generator(1).uniform(-np.pi, np.pi, 300)})
    truth = {"mu": 0, "kappa": 8, "swap": 0.3, "non_targets": ["other"]}
    trials = sm.simulate("von_mises", data=others, seed=1, **truth).data
    options = {"groups": np.arange(300) % 3, "fixed": {"mu": 0}, "draws": 250, "seed": 1}
    fit = sm.estimate("y", "von_mises", data=trials, non_targets=["other"], **options)
    bars = sm.plot_predictive(fit, by_group=False).layers[-1].geom.data
    assert (bars["median"] / bars["density_of_one"]).sum() == approx(300, rel=0.1)


@pytest.mark.parametrize("settled", [0.005, 0.04])
def test_memberships_from_few_draws_are_close_to_those_from_all(fit, joint, monkeypatch, settled):
    monkeypatch.setattr(membership_draws, "_AVERAGING_CELLS", 1)
    monkeypatch.setattr(membership_draws, "_SETTLED_SD", settled)
    expected = (joint[1] / sum(joint)).mean(axis=0)
    assert fit.membership()[1].to_numpy() == approx(expected, abs=0.02)


def test_a_comparison_from_few_draws_is_close_to_plain_importance_sampling(fit, joint, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_MOST_CELLS", 1)
    left_out, fitted = -np.log((1 / sum(joint)).mean(axis=0)), np.log(sum(joint).mean(axis=0))
    found = sm.compare({"fit": fit}).loc["fit"]
    assert found["elpd"] == approx(left_out.sum(), abs=1.5)
    assert found["p"] == approx((fitted - left_out).sum(), abs=1.5)


def test_smoothing_only_the_worst_rows_gives_arvizs_comparison(monkeypatch):
    import arviz

    monkeypatch.setattr(leave_one_out, "_MOST_SMOOTHED", 10)
    rng, groups = generator(1), np.arange(300) % 60
    y = rng.normal(4 * (rng.random(300) < rng.beta(2, 2, 60)[groups]))
    fit = sm.estimate(y, "normal", k=2, groups=groups, seed=1)
    found = sm.compare({"fit": fit}).loc["fit"]
    expected = arviz.loo(fit.to_arviz(log_likelihood=True))
    # Monte Carlo error alone is about sqrt(2 p / draws), or 0.1.
    assert (found["elpd"], found["p"]) == approx((expected.elpd, expected.p), abs=0.1)


@pytest.mark.filterwarnings("ignore:In .* of draws membership never crosses")
@pytest.mark.parametrize("options", [{}, {"resolution": 0.5}, {"limits": (-9, 1.5)}])
def test_the_cutoffs_of_many_levels_are_those_of_each_alone(options):
    rng, groups = generator(1), np.arange(1200) % 12
    y = rng.normal(3 * (rng.random(1200) < (groups + 1) / 13))
    y = np.round(2 * y) / 2 if "resolution" in options else y
    fixed = {"sd_0": 1, "sd_1": 1, "mu_1": 3}
    fit = sm.estimate(y, "normal", groups=groups, fixed=fixed, **FEW, **options)
    together = fit.cutoff(by="group")
    for level in (0, 5, 11):
        own, alone = together.xs(level, axis=1, level=1), fit.at(group=level).cutoff()
        # A near tie between two steps may fall either way.
        assert np.isclose(own, alone, atol=1e-4, equal_nan=True).all(axis=1).mean() > 0.995
    if not options:
        low, odds = fit.draws[["mu_0"]].to_numpy(), special.logit(fit.prevalence(by="group"))
        expected = ((low + 3) / 2 - odds / (3 - low)).to_numpy()
        expected = np.where((low < expected) & (expected < 3), expected, np.nan)
        assert together["cutoff"].to_numpy() == approx(expected, abs=1e-6, nan_ok=True)


def test_of_several_crossings_each_level_has_the_one_with_fewest_errors():
    mu, sd = np.array([[-4.0, 1.5], [0, 5]]), np.array([[1, 0.3], [0.3, 1]])
    within, shares = np.array([[0.8, 0.2], [0.2, 0.8]]), np.linspace(0.05, 0.95, 10)
    arrays = [x[None, None] for x in (mu, sd)]
    one = Ensemble(Normal("normal"), Line(), arrays, within[None, None] / 2, (), (), np.ones(1))
    weights = np.column_stack([1 - shares, shares])[None]
    classes = SharedClasses.tabulated(Classes.of(one, (1,), Readout(Line())), weights)
    x = np.linspace(-2.9, 4, 100_000)
    lower, upper = (within[..., None] * stats.norm(mu[..., None], sd[..., None]).cdf(x)).sum(axis=1)
    best = x[(np.outer(1 - shares, 1 - lower) + np.outer(shares, upper)).argmin(axis=1)]
    assert np.ptp(best) > 2
    assert Cutoffs.of([classes], Aim()).columns["cutoff"][0] == approx(best, abs=1e-3)
