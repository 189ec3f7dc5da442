"""Mixtures with components to spare, against draws from the prior weighted by the likelihood."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from pytest import approx
from scipy import special, stats
from support import SIGMAS, assert_same_posterior, generator, quantiles

import stanmix as sm
from stanmix.backend import sampler
from stanmix.inference import polar

pytestmark = pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")

PRIOR_DRAWS = 400_000
# The closest pairs keep the floor on widths far below the priors. The next invites a spike.
Y = np.array([-1.31, -0.62, -0.23, 0.47, 0.4701, 0.93, 0.9301, 2.55, 2.61, 3.07])
MEAN = stats.norm(1, 3)
ANYWHERE = stats.uniform(-np.pi, 2 * np.pi)
DENSITIES = {
    "normal": lambda y, mu, sd: stats.norm.pdf(y, mu, sd),
    "student_t": lambda y, mu, sd, nu: stats.t.pdf(y, nu, mu, sd),
    "von_mises": lambda y, mu, kappa: np.exp(kappa * (np.cos(y - mu) - 1)) / special.i0e(kappa),
    "wrapped_cauchy": lambda y, mu, rho: (1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(y - mu)),
}


@pytest.fixture
def all_polar(monkeypatch):
    """Every run is in polar coordinates, however well it goes."""
    sample = sampler.sample

    def spy(program, chains, *others, **options):
        assert all(chain.data["polar"] == [1] for chain in chains)
        return sample(program, chains, *others, **options)

    monkeypatch.setattr(sampler, "sample", spy)
    monkeypatch.setattr(polar, "_SHORTEST_STEP", 1e-3)
    monkeypatch.setattr(polar, "is_firm", lambda *_: False)


def telling(family, own, p):
    """Quantities that don't depend on the labels, from each parameter's (draws, k) values."""
    first, spread, *shapes = own.values()
    found = {"largest weight": p.max(axis=1), "last weight": p[:, own["mu"].shape[1] :].sum(axis=1)}
    found |= {f"spread {j}": x for j, x in enumerate(np.log(np.sort(spread)).T)}
    heaviest = np.arange(len(p)), p[:, : first.shape[1]].argmax(axis=1)
    found |= {"its cosine": np.cos(first[heaviest]), "its sine": np.sin(first[heaviest])}
    found |= {f"its shape {j}": x[heaviest] for j, x in enumerate(shapes)}
    if family == "normal":
        # Where the forces are damped.
        found["a spike"] = 1.0 * (spread.min(axis=1) < 0.05)
    return pd.DataFrame(found)


@pytest.mark.parametrize(
    ("family", "k", "priors", "options"),
    [
        ("normal", 2, {"mu": MEAN, "sd": stats.lognorm(1, scale=0.6)}, {}),
        ("normal", 3, {"mu": stats.uniform(-3, 8), "sd": stats.uniform(0.02, 2)}, {}),
        ("normal", 3, {"mu": MEAN, "sd": stats.gamma(4, scale=0.2)}, {"equal_spread": True}),
        ("student_t", 2, {"mu": MEAN, "sd": stats.uniform(0.2, 2), "nu": stats.uniform(1, 8)}, {}),
        ("von_mises", 3, {"mu": ANYWHERE, "kappa": stats.lognorm(1.2, scale=4)}, {}),
        ("von_mises", 2, {"mu": ANYWHERE, "kappa": stats.uniform(0, 30)}, {"uniform": True}),
        ("wrapped_cauchy", 2, {"mu": ANYWHERE, "rho": stats.beta(2, 4)}, {}),
    ],
)
def test_the_posterior_is_exact(family, k, priors, options, all_polar):
    rng, uniform = generator(1), options.get("uniform", False)
    own = {name: prior.rvs((PRIOR_DRAWS, k), rng) for name, prior in priors.items()}
    if options.get("equal_spread"):
        own["sd"][:] = own["sd"][:, :1]
    p = rng.dirichlet(np.ones(k + uniform), PRIOR_DRAWS)
    weights = np.ones(PRIOR_DRAWS)
    for y in Y:
        each = p[:, :k] * DENSITIES[family](y, *own.values())
        weights *= each.sum(axis=1) + p[:, k:].sum(axis=1)
    weights /= weights.sum()
    exact = telling(family, own, p)
    expected = weights @ exact
    its_error = np.sqrt(weights**2 @ (exact - expected) ** 2)

    given = {name: prior for name, prior in priors.items() if prior is not ANYWHERE}
    accept = ["strays", "heap", "units"]
    fit = sm.estimate(Y, family, k=k, priors=given, resolution=0, accept=accept, seed=1, **options)
    draws = fit.draws
    own = {x: np.broadcast_to(draws.filter(regex=f"^{x}"), (len(draws), k)) for x in priors}
    drawn = telling(family, own, draws.filter(regex="^p_").to_numpy())
    error = array_stats.mcse(drawn.to_numpy().reshape(4, 1000, -1), chain_axis=0, draw_axis=1)
    # An event too rare to be drawn has no error of its own to show.
    error = np.fmax(error, np.sqrt(weights @ (exact - expected) ** 2 / len(draws)))
    gaps = (drawn.mean() - expected).abs()
    assert (gaps <= SIGMAS * np.hypot(error, its_error)).all(), gaps


def test_the_means_come_in_order_and_agree_with_the_usual_coordinates(monkeypatch):
    y = quantiles((stats.norm(0, 0.5), 120), (stats.norm(3, 1), 80))
    usual = sm.estimate(y, "normal", k=2, seed=1)
    monkeypatch.setattr(polar, "is_firm", lambda *_: False)
    other = sm.estimate(y, "normal", k=2, seed=2)
    assert not usual.draws.equals(other.draws)
    assert (other.draws["mu_0"] < other.draws["mu_1"]).all()
    assert_same_posterior(usual.draws, other.draws)


def test_a_spare_component_is_recognised_before_sampling(monkeypatch):
    runs, sample = [], sampler.sample
    monkeypatch.setattr(sampler, "sample", lambda *a, **k: runs.append(a[1]) or sample(*a, **k))
    y = quantiles((stats.norm(0, 1), 150))
    fit = sm.estimate(y, "normal", k=2, seed=1)
    assert runs[0][0].data["polar"] == [1]
    below = fit.mass(None, 0)
    # The data are symmetric, and so is the posterior.
    error = array_stats.mcse(below.to_numpy().reshape(4, -1))
    assert below.mean() == approx(0.5, abs=SIGMAS * error)


@pytest.mark.parametrize(("sd", "priors"), [(0.005, None), (1, {"mu": (-1000, 1000)})])
def test_components_far_narrower_than_the_prior_keep_the_usual_coordinates(sd, priors, monkeypatch):
    runs, sample = [], sampler.sample
    monkeypatch.setattr(sampler, "sample", lambda *a, **k: runs.append(a[1]) or sample(*a, **k))
    y = quantiles((stats.norm(0, sd), 150), (stats.norm(1, sd), 150))
    sm.estimate(y, "normal", k=3, priors=priors, draws=20, seed=1)
    assert {chain.data["polar"][0] for run in runs for chain in run} == {0}


@pytest.mark.parametrize(
    "options",
    [
        {"k": 1},
        {"k": 2, "groups": [0, 1] * 5},
        {"k": 2, "priors": {"sd_0": (0.1, 1)}},
        {"k": 2, "fixed": {"p": 0.3}},
        {"k": 2, "known": [0, *[None] * 9]},
    ],
    ids=str,
)
def test_components_that_are_told_apart_keep_their_own_coordinates(options):
    fit = sm.estimate(
        Y, "normal", resolution=0, accept=["strays", "heap"], draws=20, seed=1, **options
    )
    assert not polar.suits(fit.model)
