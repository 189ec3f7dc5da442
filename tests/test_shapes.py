"""The families with a third parameter: the skew-normal and Student's t."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats
from support import (
    CASES,
    LOG_FORMS,
    SHAPED,
    assert_covers,
    case_quantiles,
    quantiles,
    skew_normal,
)

import stanmix as sm
from stanmix.model.families import FAMILIES


@pytest.mark.parametrize("skew", [-0.99, -1e-9, 0, 0.3, 0.99])
def test_a_skew_normals_parameters_are_its_moments(skew):
    y = np.linspace(-25, 31, 20_001)
    density = sm.Mixture("skew_normal", mu=3, sd=2, skew=skew).pdf(y)
    moments = [integrate.simpson(density * ((y - 3) / 2) ** power, x=y) for power in range(4)]
    assert moments == approx([1, 0, 1, skew], abs=1e-8)


@pytest.mark.parametrize(
    ("family", "shape"),
    [("skew_normal", skew) for skew in (-0.99, 0, 0.5)] + [("student_t", nu) for nu in (1, 7, 1e3)],
)
@pytest.mark.parametrize("low", [-70, -9, -1.6, -0.2, 1.4, 3, 40])
def test_masses_keep_their_digits_far_into_either_tail(family, shape, low):
    logpdf, high = SHAPED[family](0, 1, shape).logpdf, low + 0.05
    nodes, weights = np.polynomial.legendre.leggauss(200)
    expected = special.logsumexp(logpdf(low + (nodes + 1) * 0.025), b=weights * 0.025)
    found = FAMILIES[family].log_mass(*np.array([low, high, 0, 1, shape], float)[:, None])
    assert found == approx([expected], abs=1e-6)


@pytest.mark.parametrize(("family", "plain"), LOG_FORMS.items())
def test_a_log_form_is_its_family_in_ln_y(family, plain):
    x = case_quantiles(plain, 100)
    own, of_logs = (
        sm.maximum_likelihood(np.exp(x), family, k=2),
        sm.maximum_likelihood(x, plain, k=2),
    )
    assert own.log_likelihood == approx(of_logs.log_likelihood - x.sum())

    parts = [SHAPED[plain](*values) for values in zip(*CASES[plain].values(), strict=True)]
    x = np.linspace(-2, 4, 60_001)
    density = (parts[0].pdf(x) + parts[1].pdf(x)) / 2 / np.exp(x)
    mixture = sm.Mixture(family, **CASES[plain])
    assert mixture.pdf(np.exp(x)) == approx(density)
    peaks = x[1:-1][np.diff(np.sign(np.diff(density))) < 0]
    assert list(np.log(mixture.peaks().position)) == approx(peaks, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "shapes"), [("skew_normal", {"skew": [0.99, -0.9]}), ("student_t", {"nu": [1, 3]})]
)
def test_roc_curves_follow_the_shapes(family, shapes):
    (values,) = shapes.values()
    lower, upper = (SHAPED[family](mu, 1, value) for mu, value in zip((0, 2), values, strict=True))
    expected, _ = integrate.quad(lambda y: upper.pdf(y) * lower.cdf(y), -np.inf, np.inf)
    assert sm.Mixture(family, mu=[0, 2], sd=1, **shapes).auc() == approx(expected, abs=1e-5)


def test_a_cutoff_reaches_into_a_heavy_tail():
    mixture = sm.Mixture("student_t", mu=[0, 9], sd=1, nu=[1.5, 9])
    assert mixture.cutoff(specificity=0.9999)["cutoff"] == approx(stats.t.ppf(0.9999, 1.5))


@pytest.mark.parametrize(
    ("family", "name", "values", "start", "inverse_link"),
    [
        ("student_t", "nu", (3, 7), [1, 2], np.exp),
        ("skew_normal", "skew", (-0.5, 0.8), [-0.5, 1], lambda x: 0.991 * np.tanh(x)),
    ],
)
def test_a_shape_takes_a_formula(family, name, values, start, inverse_link):
    y = quantiles(*[(SHAPED[family](10, 2, value), 100) for value in values])

    def cost(v):
        return -SHAPED[family](v[0], v[1], inverse_link(np.repeat(v[2:], 100))).logpdf(y).sum()

    best = optimize.minimize(cost, [10, 2, *start], bounds=[(9, 11), (1, 3), (-3, 4), (-3, 4)]).x
    table = {"f": np.repeat(["a", "b"], 100)}
    mle = sm.maximum_likelihood(y, family, data=table, formula=f"{name} ~ 0 + f", resolution=0)
    assert list(mle.params[["mu", "sd", f"{name}[f=a]", f"{name}[f=b]"]]) == approx(best, abs=2e-3)


@pytest.mark.parametrize("family", SHAPED)
def test_normal_data_converge(family):
    fit = sm.estimate(quantiles((stats.norm(5, 2), 1000)), family, seed=1)
    assert fit.diagnostics.ok
    assert fit.diagnostics.cautions == []
    assert_covers(fit, {"mu": 5} | ({"skew": 0, "sd": 2} if "skew" in fit.draws else {}), sds=0.5)


@pytest.mark.parametrize("rows", [40, 5000])
def test_half_normal_data_converge_at_the_bound(rows):
    y = quantiles((stats.halfnorm(), rows))
    fit = sm.estimate(y, "skew_normal", seed=1)
    assert fit.diagnostics.ok
    assert fit.diagnostics.cautions == []
    assert fit.draws["skew"].median() > (0.98 if rows > 40 else 0.6)
    assert sm.maximum_likelihood(y, "skew_normal").params["skew"] == approx(0.99, abs=1e-5)


def test_shapes_have_their_priors_and_are_saved(tmp_path):
    y, table = case_quantiles("skew_normal", 30), {"f": ["a", "b"] * 30}
    options = {
        "data": table,
        "formula": "skew_1 ~ f",
        "priors": {"skew_0": stats.beta(6, 3, -1, 2)},
    }
    sm.estimate(y, "skew_normal", k=2, seed=1, **options).save(tmp_path / "fit.nc")
    prior = sm.load(tmp_path / "fit.nc").sample_prior(seed=1)
    for name, own in (("skew_0", stats.beta(6, 3, -1, 2)), ("skew_1", stats.beta(2, 2, -1, 2))):
        assert stats.kstest(prior.draws[name], own.cdf).pvalue > 1e-5
    own = prior.at(f="b").parameters().droplevel("row", axis=1)
    expected = sum(
        own[f"p_{j}"] * skew_normal(own[f"mu_{j}"], own[f"sd_{j}"], own[f"skew_{j}"]).cdf(1)
        for j in range(2)
    )
    assert list(prior.mass(None, 1, by="f")["b"]) == approx(list(expected), abs=1e-6)


def test_heavy_tails_are_not_told_to_share_an_sd():
    y = quantiles((stats.t(2), 300), (stats.t(2, 6), 300))
    cautions = sm.estimate(y, "student_t", k=2, equal_spread=True, seed=1).diagnostics.cautions
    (caution,) = (text for text in cautions if "not monotone" in text)
    assert "equal_spread" not in caution


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("skew_normal", {"fixed": {"skew": 1}}, "from -0.99 to 0.99; got 1"),
        ("skew_normal", {"priors": {"skew": (-3, 3)}}, "between -1 and 1"),
        ("skew_normal", {"priors": {"skew": stats.beta(2, 2)}}, "loc=-1 and scale=2"),
        ("student_t", {"priors": {"nu": (0, 0.5)}}, "from 1 to 1000"),
        ("log_student_t", {}, '"log_student_t" needs positive readings'),
    ],
)
def test_impossible_values_are_refused(family, options, message):
    with pytest.raises(ValueError, match=message):
        sm.estimate(quantiles((stats.norm(), 30)), family, **options)
