"""Positives, cut-offs and ROC curves, against closed forms and SciPy."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, optimize, stats
from support import generator, quantiles

import stanmix as sm
from stanmix.arrays import safe_log
from stanmix.model import roc
from stanmix.model.classes import Classes
from stanmix.model.cutoffs import Aim, Cutoffs
from stanmix.model.ensemble import Ensemble
from stanmix.model.families.normal import Normal
from stanmix.model.readout import Readout
from stanmix.model.roots import roots_within
from stanmix.model.spaces import Line

pytestmark = pytest.mark.filterwarnings("error")

Y = quantiles((stats.norm(0, 1), 600), (stats.norm(3, 1), 400))
THREE = sm.Mixture("normal", mu=[6, 0, 3], sd=[1, 0.5, 0.8], p=[0.2, 0.5, 0.3])
FEW = {"k": 2, "draws": 500, "seed": 1}


def components(fit):
    d = fit.draws
    return stats.norm(d.mu_0, d.sd_0), stats.norm(d.mu_1, d.sd_1)


def binormal_auc(d):
    return stats.norm.cdf((d.mu_1 - d.mu_0) / np.hypot(d.sd_0, d.sd_1))


def same(found, expected, **tolerance):
    assert np.asarray(found) == approx(np.asarray(expected), **tolerance)


@pytest.fixture(scope="module")
def fit():
    groups = generator(1).choice(["a", "b", "c"], len(Y))
    return sm.estimate(Y, "normal", groups=groups, **FEW)


@pytest.fixture(scope="module")
def limited():
    return sm.estimate(Y, "normal", limits=(-0.5, 3.5), **FEW)


@pytest.fixture(scope="module")
def titres():
    """Doubling dilutions, written as "<10" and then 10, 20, 40 and so on."""
    steps = np.floor(1.5 * Y + 2).astype(int)
    y = ["<10" if step < 0 else str(10 * 2**step) for step in steps]
    return sm.estimate(y, "lognormal", rounding="down", **FEW)


def test_positive_chooses_the_components_of_a_mixture():
    assert THREE.prevalence() == approx(0.2)
    assert THREE.prevalence(positive=[0, 2]) == approx(0.5)
    assert THREE.prevalence(positive=np.int64(2)) == approx(0.3)

    def excess(x):
        above = 0.2 * stats.norm.pdf(x, 6, 1) + 0.3 * stats.norm.pdf(x, 3, 0.8)
        return above - 0.5 * stats.norm.pdf(x, 0, 0.5)

    x = optimize.brentq(excess, 0, 3)
    sensitivity = 0.4 * stats.norm.sf(x, 6, 1) + 0.6 * stats.norm.sf(x, 3, 0.8)
    same(THREE.cutoff(positive=[0, 2]), [x, sensitivity, stats.norm.cdf(x, 0, 0.5)])
    pairs = stats.norm.cdf([6 / np.hypot(1, 0.5), 3 / np.hypot(0.8, 0.5)])
    assert THREE.auc(positive=[0, 2]) == approx(pairs @ [0.4, 0.6], abs=1e-7)


def test_several_positives_in_a_fit():
    y = quantiles((stats.norm(0, 0.5), 300), (stats.norm(3, 0.5), 200), (stats.norm(6, 0.5), 100))
    table = pd.DataFrame({"y": y, "half": np.arange(600) % 2})
    three = sm.estimate("y", "normal", k=3, data=table, draws=500, seed=1)
    same(three.prevalence(positive=[1, 2]), 1 - three.draws.p_0)
    same(three.prevalence(positive=[1, 2], by="half")[0], 1 - three.draws.p_0)
    found = three.cutoff(0.99, positive=range(1, 3))
    same(found.cutoff, components(three)[0].ppf(0.99))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: THREE.prevalence(positive=3), r"one of the components \[0, 1, 2\]"),
        (lambda: THREE.prevalence(positive=True), "one of the components"),
        (lambda: THREE.prevalence(positive=[]), "one of the components"),
        (lambda: THREE.prevalence(positive=[0, 1, 2]), "none is negative"),
        (lambda: THREE.auc(positive=2), "no single cut-off"),
        (lambda: THREE.cutoff(0.9, 0.9), "Give only one"),
        (lambda: THREE.cutoff(sensitivity=95), "between 0 and 1"),
        (lambda: THREE.roc([95]), "from 0 to 1"),
        (lambda: sm.Mixture("lognormal", mu=[0, 3], sd=1).cutoff(at=-1), "possible reading"),
        (lambda: sm.Mixture("von_mises", mu=[0, 3], kappa=1).auc(), "on the line"),
        (lambda: sm.Mixture("normal", mu=0, sd=1).roc(), "only one"),
    ],
)
def test_bad_questions_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_cutoffs_for_a_sensitivity_and_at_a_value(fit):
    negative, positive = components(fit)
    x = positive.isf(0.9)
    same(fit.cutoff(sensitivity=0.9).T, [x, positive.sf(x), negative.cdf(x)])
    at = fit.cutoff(at=1.7, by="group")
    assert (at["cutoff"] == 1.7).all(axis=None)
    same(at["sensitivity", "b"], positive.sf(1.7))
    same(at["specificity", "c"], negative.cdf(1.7))


def test_low_readings_can_be_the_positives(fit):
    low, high = components(fit)
    x = high.isf(0.99)
    same(fit.cutoff(0.99, positive=0).T, [x, low.cdf(x), high.sf(x)])
    same(fit.roc(0.99, positive=0)[0.99], low.cdf(x))
    same(fit.auc(positive=0), binormal_auc(fit.draws), abs=1e-5)


def test_roc_and_auc_of_two_normals(fit):
    negative, positive = components(fit)
    curve = fit.roc()
    assert curve.index.equals(fit.draws.index)
    for specificity in (0, 0.5, 0.95, 0.999, 1):
        same(curve[specificity], positive.sf(negative.ppf(specificity)), abs=1e-6)
    same(fit.auc(), binormal_auc(fit.draws), abs=1e-5)
    same(fit.roc([0.9, 0.99], by="group")["b"], curve[[0.9, 0.99]])
    assert list(fit.auc(by="group")) == ["a", "b", "c"]
    assert len(sm.summarise(curve)) == curve.shape[1]


def test_draws_that_are_far_apart_each_get_their_own_answer(fit):
    prior = fit.sample_prior()
    same(prior.auc(), binormal_auc(prior.draws), abs=1e-3)
    same(prior.cutoff(0.99).cutoff, components(prior)[0].ppf(0.99), abs=1e-6)


def test_roc_follows_covariates():
    table = pd.DataFrame({"sex": np.arange(1000) % 2 * 1.0})
    table["y"] = Y + table.sex * (np.arange(1000) >= 600)
    moved = sm.estimate("y", "normal", data=table, formula="mu_1 ~ sex", **FEW)
    d = moved.draws
    each = [binormal_auc(d.assign(mu_1=d.mu_1 + half * d["mu_1[sex]"])) for half in (-0.5, 0.5)]
    same(moved.auc(by="sex").T, each, abs=1e-5)
    same(moved.at(sex=1).auc(), each[1], abs=1e-5)
    same(moved.auc(), np.mean(each, axis=0), abs=1e-4)


def test_no_cutoff_lies_beyond_a_limit(limited):
    negative, positive = components(limited)
    found = limited.cutoff(specificity=0.01)
    assert (found.cutoff == -0.5).all()
    same(found.specificity, negative.cdf(-0.5))
    same(limited.cutoff(sensitivity=0.01).sensitivity, positive.sf(3.5))
    with pytest.raises(ValueError, match=r"beyond the detection limit.*at=3\.5"):
        limited.cutoff(specificity=1 - 1e-12)
    with pytest.raises(ValueError, match=r"beyond the detection limit of -0\.5"):
        limited.cutoff(at=-1)
    reachable = positive.sf(-0.5)
    with pytest.warns(UserWarning, match="They give the limit"):
        found = limited.cutoff(sensitivity=(wanted := np.quantile(reachable, 0.2)))
    same(found.sensitivity, np.minimum(wanted, reachable))


def test_negatives_below_the_limit_put_the_cutoff_there():
    y = np.exp([-9] * 100 + list(quantiles((stats.norm(-0.5, 1), 400))))
    options = {"k": 2, "limits": (0.1, None), "fixed": {"mu_0": -10, "sd_0": 1}}
    hidden = sm.estimate(y, "lognormal", draws=500, seed=1, **options)
    found, d = hidden.cutoff(), hidden.draws
    assert (found.cutoff == 0.1).all()
    same(found.sensitivity, stats.norm.sf(np.log(0.1), d.mu_1, d.sd_1))
    assert sm.summarise(found)["median"]["cutoff"] == 0.1
    assert sm.maximum_likelihood(y, "lognormal", **options).mixture.cutoff()["cutoff"] == 0.1


def test_readings_beyond_a_limit_are_ties(limited):
    d, curve = limited.draws.iloc[7], limited.roc([0.05]).iloc[7]
    negative, positive = stats.norm(d.mu_0, d.sd_0), stats.norm(d.mu_1, d.sd_1)
    area = integrate.quad(lambda x: negative.pdf(x) * positive.sf(x), -0.5, 3.5)[0]
    area += negative.cdf(-0.5) * (1 - positive.cdf(-0.5) / 2)
    area += negative.sf(3.5) * positive.sf(3.5) / 2
    assert limited.auc().iloc[7] == approx(area, abs=1e-5)
    assert 1 - curve[0.05] == approx(positive.cdf(-0.5) * 0.05 / negative.cdf(-0.5))


def test_cutoffs_of_titres_are_titres(titres):
    negative, positive = components(titres)
    steps = 10.0 * 2 ** np.arange(30)
    specificity = negative.cdf(np.log(steps)[:, None])
    sensitivity = positive.sf(np.log(steps)[:, None])
    p = titres.draws.p_1.to_numpy()
    for found, place in (
        (titres.cutoff(0.95), (specificity < 0.95).sum(axis=0)),
        (titres.cutoff(sensitivity=0.9), (sensitivity >= 0.9).sum(axis=0) - 1),
        (titres.cutoff(), (p * sensitivity + (1 - p) * specificity).argmax(axis=0)),
        (titres.cutoff(at=80), np.full(len(p), 3)),
        (titres.cutoff(at=50), np.full(len(p), 3)),
        (titres.cutoff(0.001), np.full(len(p), 0)),
    ):
        assert list(found.cutoff) == list(steps[place])
        same(found.sensitivity, sensitivity[place, np.arange(len(p))])
    low = titres.cutoff(at=50, positive=0)
    assert (low.cutoff == 40).all()
    same(low.sensitivity, specificity[3])
    x = np.pad(specificity, [(1, 1), (0, 0)], constant_values=(0, 1))
    y = np.pad(sensitivity, [(1, 1), (0, 0)], constant_values=(1, 0))
    same(titres.auc(), np.trapezoid(y, x, axis=0), abs=1e-5)


def test_a_rounded_cutoff_starts_half_a_step_down():
    rounded = sm.estimate(np.round(Y * 2) / 2, "normal", resolution=0.5, **FEW)
    negative, _ = components(rounded)
    same(rounded.cutoff(at=1.5).specificity, negative.cdf(1.25))
    same(rounded.cutoff(0.99).cutoff, np.ceil(2 * negative.ppf(0.99) + 0.5) / 2)


class Cauchy(Normal):
    def logpdf(self, x, *arguments):
        return stats.cauchy.logpdf(x, *arguments)

    def log_mass(self, low, high, *arguments):
        return safe_log(stats.cauchy.cdf(high, *arguments) - stats.cauchy.cdf(low, *arguments))


def classes_of(family, mu, sd, weights):
    """From (B, 2, U) arrays."""
    mu, sd, weights = (x[:, None] * 1.0 for x in np.broadcast_arrays(mu, sd, weights))
    ensemble = Ensemble(family, Line(), [mu, sd], weights, (), (), np.ones(1))
    return Classes.of(ensemble, (1,), Readout(Line()))


def test_heavy_tails_and_a_class_of_no_weight():
    gaps, p = np.linspace(3, 5, 50), np.geomspace(1e-12, 0.5, 50)
    mu, weights = np.column_stack([0 * gaps, gaps]), np.column_stack([1 - p, p])
    classes = classes_of(Cauchy("cauchy"), mu[..., None], 1, weights[..., None])
    found = Cutoffs.of([classes], Aim("sensitivity", 0.999999)).columns["cutoff"]
    same(found[:, 0], stats.cauchy.isf(0.999999, gaps))
    same(roc.auc(classes), stats.cauchy.cdf(gaps / 2), abs=1e-3)
    expected = stats.cauchy.sf(stats.cauchy.ppf(0.99), gaps)
    same(roc.roc(classes, np.array([0.99]))[:, 0], expected, abs=1e-3)


@pytest.mark.parametrize("bump", [0.05, 0.3])
def test_of_several_crossings_the_cutoff_makes_the_fewest_errors(bump):
    mu, weights = np.array([[-4, 4], [2, 12]]), np.array([[0.4, 0.1], [bump, 0.5 - bump]])
    classes = classes_of(Normal("normal"), mu[None], 0.7, weights[None])
    x = np.linspace(*(mu * weights).sum(axis=1) * 2, 100_001)
    lower, upper = (stats.norm.cdf(x[:, None], mu[j], 0.7) @ weights[j] for j in (0, 1))
    found = Cutoffs.of([classes], Aim()).columns["cutoff"].item()
    assert found == approx(x[(upper - lower).argmin()], abs=1e-3)


def test_roots_take_few_evaluations():
    sizes = []

    class Counted(Normal):
        def log_mass(self, low, high, *arguments):
            sizes.append(high.size * (high.ndim == 5))
            return super().log_mass(low, high, *arguments)

    mu = generator(1).normal([[0, 2], [5, 9]], 0.1, (200, 2, 2))
    classes = classes_of(Counted("normal"), mu, 0.5, 0.25)
    found = Cutoffs.of([classes], Aim("specificity", 0.6)).columns["cutoff"]
    same(stats.norm.cdf(found, mu[:, 0], 0.5).mean(axis=1), np.full(200, 0.6))
    assert sum(sizes) < 12 * 200


def test_a_root_beyond_reach_gives_the_nearer_end():
    cubes = np.array([-1000, -8, 0, 1, 27, 1000.0])
    found = roots_within(lambda some, x: x**3 - cubes[some], np.full(6, 1.0), 5, 1e-12)
    assert found == approx([-5, -2, 0, 1, 3, 5], abs=1e-3)
