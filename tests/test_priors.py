"""SciPy's distributions as priors, in both of its styles."""

import copy
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from support import SIGMAS, mcse, sd_error

import stanmix as sm
from stanmix.model import prior_input
from stanmix.model.spaces import Circle, Line

Normal, Uniform, truncate = stats.Normal, stats.Uniform, stats.truncate
LINE = stats.norm.ppf((np.arange(30) + 0.5) / 30)
ANGLES = stats.vonmises.ppf((np.arange(12) + 0.5) / 12, 3)


def made(kind, **shapes):
    return stats.make_distribution(getattr(stats, kind))(**shapes)


def read(name, value):
    if name == "mu":
        return prior_input.mean_prior(value, name, Line())
    if name == "angle":
        return prior_input.mean_prior(value, "mu", Circle(24))
    return prior_input.positive_prior(value, name, 1 if name == "rho" else np.inf, name == "rho")


# A parameter, a new-style distribution and the same one frozen.
EQUALS = [
    ("mu", Normal(), stats.norm()),
    ("mu", Normal(mu=3, sigma=2), stats.norm(3, 2)),
    ("mu", Normal(mu=1e9, sigma=0.5), stats.norm(1e9, 0.5)),
    ("mu", 2 * Normal() + 3, stats.norm(3, 2)),
    ("mu", 1 - Normal(mu=3, sigma=2) / 4, stats.norm(0.25, 0.5)),
    ("mu", 2 * made("norm") - 1, stats.norm(-1, 2)),
    ("mu", Uniform(a=-1, b=4), stats.uniform(-1, 5)),
    ("mu", 1 - 2 * made("uniform"), stats.uniform(-1, 2)),
    ("mu", truncate(Uniform(a=0, b=9), ub=4), stats.uniform(0, 4)),
    ("mu", truncate(Normal(mu=1, sigma=2), -1, 7), stats.truncnorm(-1, 3, 1, 2)),
    ("mu", truncate(2 * Normal() + 1, -1, 7), stats.truncnorm(-1, 3, 1, 2)),
    ("mu", -truncate(Normal(mu=1, sigma=2), -1, 7), stats.truncnorm(-3, 1, -1, 2)),
    ("mu", truncate(Normal(), 10, 12), stats.truncnorm(10, 12)),
    ("mu", 2 * made("truncnorm", a=-1, b=3) + 1, stats.truncnorm(-1, 3, 1, 2)),
    ("mu", stats.log(3 * made("lognorm", s=2)), stats.norm(np.log(3), 2)),
    ("mu", stats.log(made("loguniform", a=1, b=10)), stats.uniform(0, np.log(10))),
    ("angle", Uniform(a=22, b=26), stats.uniform(22, 4)),
    ("sd", Normal(mu=1, sigma=2), stats.norm(1, 2)),
    ("sd", truncate(Normal(sigma=2), lb=0), stats.halfnorm(0, 2)),
    ("sd", abs(Normal(sigma=2)), stats.halfnorm(0, 2)),
    ("sd", abs(Uniform(a=-3, b=-1)), stats.uniform(1, 2)),
    ("sd", 2 * made("halfnorm"), stats.halfnorm(0, 2)),
    ("sd", stats.exp(Normal(mu=1, sigma=0.5)), stats.lognorm(0.5, scale=np.e)),
    ("sd", 3 * stats.exp(Normal()), stats.lognorm(1, scale=3)),
    ("sd", 10 ** Normal(mu=1, sigma=0.5), stats.lognorm(np.log(10) / 2, scale=10)),
    ("sd", 0.1 ** Normal(mu=1, sigma=0.5), stats.lognorm(np.log(10) / 2, scale=0.1)),
    ("sd", 1 / stats.exp(Normal(mu=1)), stats.lognorm(1, scale=1 / np.e)),
    ("sd", stats.exp(Uniform(a=0, b=2)), stats.loguniform(1, np.e**2)),
    ("sd", 10 ** Uniform(a=-2, b=1), stats.loguniform(0.01, 10)),
    ("sd", made("loguniform", a=0.1, b=5), stats.loguniform(0.1, 5)),
    ("sd", made("lognorm", s=2), stats.lognorm(2)),
    ("sd", made("gamma", a=3) / 2, stats.gamma(3, scale=0.5)),
    ("sd", made("gamma", a=0.001) * 1000, stats.gamma(0.001, scale=1000)),
    ("sd", made("expon") * 4, stats.expon(scale=4)),
    ("sd", made("invgamma", a=3) * 2, stats.invgamma(3, scale=2)),
    ("sd", 1 / (made("gamma", a=3) / 2), stats.invgamma(3, scale=2)),
    ("rho", made("beta", a=2, b=5), stats.beta(2, 5)),
    ("rho", made("beta", a=0.01, b=0.01), stats.beta(0.01, 0.01)),
    ("rho", 1 - made("beta", a=2, b=5), stats.beta(5, 2)),
]


@pytest.mark.parametrize(("name", "new", "frozen"), EQUALS, ids=[str(row[1]) for row in EQUALS])
def test_a_new_style_distribution_is_its_frozen_equal_even_in_another_process(name, new, frozen):
    sent = pickle.loads(pickle.dumps(prior_input.portable({name: new})))[name]
    expected = read(name, frozen)
    for prior in (read(name, new), read(name, sent)):
        assert prior.kind == expected.kind
        numbers, right = ([p.lower, p.upper, p.loc, p.scale, *p.shapes] for p in (prior, expected))
        assert numbers == approx(right, rel=1e-12)


def test_every_parameter_takes_one_and_its_prior_draws_follow_it():
    priors = {
        "mu_0": truncate(Normal(mu=-1, sigma=2), -4, 0),
        "mu_1": Uniform(a=1, b=6),
        "sd_0": truncate(made("gamma", a=2), 0.5, 3),
        "sd_1": stats.exp(Normal(sigma=0.3)),
        "p_1": made("beta", a=2, b=5),
        "sd_groups": abs(Normal(sigma=0.5)),
    }
    y, groups = np.append(LINE - 2, LINE + 4), ["a", "b", "c"] * 20
    draws = sm.estimate(y, "normal", k=2, groups=groups, priors=priors, seed=1).sample_prior().draws
    for name, prior in priors.items():
        assert stats.kstest(draws[name], prior.cdf).pvalue > 1e-5, name


def test_a_truncated_prior_gives_the_posterior_of_quadrature():
    prior = truncate(made("gamma", a=3), 0.9, 1.3)
    fit = sm.estimate(LINE, "normal", fixed={"mu": 0}, priors={"sd": prior}, seed=1)
    sd = 0.9 + 0.4 * (np.arange(2000) + 0.5) / 2000
    weights = special.softmax(prior.logpdf(sd) + stats.norm.logpdf(LINE[:, None], 0, sd).sum(0))
    summary = fit.summary().loc["sd"]
    assert abs(summary["mean"] - weights @ sd) < SIGMAS * summary["sd"] / summary["ess_bulk"] ** 0.5


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("mu", made("cauchy"), r"can't be Cauchy\(\).*norm"),
        ("mu", truncate(made("t", df=300), -1, 1), "can't be truncate"),
        ("mu", stats.Mixture([Normal(), Normal(mu=1)]), "can't be Mixture"),
        ("mu", stats.order_statistic(Normal(), r=1, n=3), "can't be order_statistic"),
        ("mu", Normal() ** 3, r"can't be \(StandardNormal"),
        ("mu", stats.exp(Normal()), "can't be exp"),
        ("mu", stats.poisson(3), r"can't be scipy\.stats\.poisson"),
        ("mu", stats.rv_discrete(values=([1, 2], [0.5, 0.5])), r"can't be scipy\.stats\.rv_disc"),
        ("angle", Normal(), "can't be StandardNormal.*vonmises"),
        ("sd", abs(Normal(mu=6)), "can't be abs"),
        ("sd", abs(Uniform(a=-1, b=1e4)), "can't be abs"),
        ("sd", Uniform(a=1, b=2) ** 2, r"can't be \(Uniform"),
        ("sd", 5 - made("gamma", a=2), "can't be -1"),
        ("sd", made("gamma", a=2) + 1, "can't be moved"),
        ("sd", Uniform(a=-1, b=1), "between 0 and inf"),
        ("rho", made("beta", a=2, b=2) / 2, "can't be moved or stretched"),
        ("mu", Normal, "needs its arguments"),
        ("mu", stats.norm, "needs its arguments"),
        ("sd", stats.randint, "needs its arguments"),
        ("mu", Normal(mu=[0, 3]), "one distribution.*mu_0"),
        ("sd", stats.gamma(2, scale=[1, 2]), "one distribution"),
        ("sd", stats.gamma([1, 2]), "one distribution"),
        ("mu", Normal(sigma=-1), "impossible arguments"),
        ("mu", Uniform(a=2, b=1), "impossible arguments"),
        ("mu", stats.norm("a"), "impossible arguments"),
        ("mu", stats.uniform(0, np.inf), "impossible arguments"),
        ("mu", stats.truncnorm(50, 60), "some mass between its bounds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_distributions_are_refused_with_the_cause(name, value, message):
    with pytest.raises(ValueError, match=message):
        read(name, value)


def test_a_truncated_beta_is_refused_for_a_weight():
    with pytest.raises(ValueError, match="can't be truncated"):
        sm.estimate(LINE, "normal", k=2, priors={"p": truncate(made("beta", a=2, b=2), 0.1, 0.9)})


def test_a_normal_that_copying_has_altered_is_refused():
    copied = copy.deepcopy(Normal(mu=3, sigma=2))
    if copied.mean() == 3:
        assert read("mu", copied) == read("mu", stats.norm(3, 2))
    else:
        with pytest.raises(ValueError, match="copied or pickled"):
            read("mu", copied)


TABLE = stats.rv_discrete(values=([1, 2, 4.5], [0.2, 0.3, 0.5]))
GRIDS = [
    (TABLE, [1, 2, 4.5], [0.2, 0.3, 0.5]),
    (TABLE(), [1, 2, 4.5], [0.2, 0.3, 0.5]),
    (TABLE(loc=0.1), [1.1, 2.1, 4.6], [0.2, 0.3, 0.5]),
    (TABLE(2), [3, 4, 6.5], [0.2, 0.3, 0.5]),
    (stats.randint(1, 6, loc=0.1), [1.1, 2.1, 3.1, 4.1, 5.1], [0.2] * 5),
    (stats.binom(2, 0.5, 1), [1, 2, 3], [0.25, 0.5, 0.25]),
    (stats.Binomial(n=2, p=0.25), [0, 1, 2], [9 / 16, 6 / 16, 1 / 16]),
    (made("randint", low=1, high=5), [1, 2, 3, 4], [0.25] * 4),
]


@pytest.mark.parametrize(("prior", "values", "chances"), GRIDS)
def test_a_discrete_prior_keeps_every_value(prior, values, chances):
    assert np.transpose(prior_input.grid_prior(prior, "kappa")) == approx(
        np.array([values, chances])
    )


def test_a_frozen_table_gives_the_exact_posterior():
    options = {"units": "radians", "fixed": {"mu": 0}, "priors": {"kappa": TABLE()}, "seed": 1}
    kappa = sm.estimate(ANGLES, "von_mises", **options).draws["kappa"]
    exact = special.softmax(
        np.log(TABLE.pk) + stats.vonmises.logpdf(ANGLES[:, None], TABLE.xk).sum(0)
    )
    shares = np.array([np.isclose(kappa, value).mean() for value in TABLE.xk])
    assert (np.abs(shares - exact) < SIGMAS * np.sqrt(exact * (1 - exact) / len(kappa))).all()


def test_an_endless_grid_is_refused():
    with pytest.raises(ValueError, match="2 to 10,000 values"):
        prior_input.grid_prior(stats.poisson(3), "kappa")


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("mu_1", stats.norm(5, 1e-7)),
        ("sd_1", stats.uniform(1, 1e-7)),
        ("p_1", stats.uniform(0.4, 1e-8)),
    ],
)
def test_a_prior_far_narrower_than_the_likelihood_is_the_posterior(name, prior):
    y = np.append(LINE - 2, LINE + 4)
    summary = sm.estimate(y, "normal", k=2, priors={name: prior}, seed=1).summary()
    assert abs(summary["mean"][name] - prior.mean()) < SIGMAS * mcse(summary)[name]
    assert abs(summary["sd"][name] - prior.std()) < SIGMAS * sd_error(summary)[name]


def test_draws_from_a_grid_are_its_very_values():
    grid = np.arange(1, 60) / 3
    priors = {"kappa": stats.rv_discrete(values=(grid, np.ones(59) / 59))}
    draws = sm.estimate(LINE / 3 + 2, "von_mises", priors=priors, seed=1).draws["kappa"]
    assert draws.nunique() > 1 and draws.isin(grid).all()
