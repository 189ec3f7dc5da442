"""Data and assertions that several test files share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import stanmix as sm
from stanmix.model.families import FAMILIES

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parent.parent
REFERENCE = json.loads((DATA / "reference.json").read_text())
MASTIFF_BOUNDS = {
    "mu_0": (-10, 10),
    "mu_1": (-10, 10),
    "sd_0": (0, 5),
    "sd_1": (0, 5),
    "sd_groups": (0, 3),
    "p": (0, 1),
}
# Two distinct components of each family. A new family adds its case here.
CASES = {
    "normal": {"mu": [0, 3], "sd": [0.5, 1]},
    "lognormal": {"mu": [0, 3], "sd": [0.4, 0.6]},
    "von_mises": {"mu": [0.8, 3.1], "kappa": [10, 5]},
    "wrapped_cauchy": {"mu": [0.8, 3.6], "rho": [0.8, 0.7]},
}
assert set(CASES) == set(FAMILIES)
CIRCULAR = [name for name, family in FAMILIES.items() if family.circular]
# Hundreds of comparisons are made, so each may fail by chance only about once in 100,000.
SIGMAS = 4.5


def simulated(name):
    return pd.read_csv(DATA / f"{name}.csv")


def default_quantiles(negatives=700, positives=300):
    """Evenly spaced quantiles of normal(0, 0.5) and normal(3, 1)."""
    parts = [(0, 0.5, negatives), (3, 1, positives)]
    return np.concatenate([stats.norm(m, s).ppf((np.arange(n) + 0.5) / n) for m, s, n in parts])


def wrapped(angle, period=2 * np.pi):
    return (np.asarray(angle) + period / 2) % period - period / 2


def mcse(summary):
    return summary["sd"] / np.sqrt(summary["ess_bulk"])


def sd_error(summary):
    """The Monte Carlo error of a posterior sd, for tails up to twice as heavy as a normal's."""
    return summary["sd"] / np.sqrt(summary[["ess_bulk", "ess_tail"]].min(axis=1))


def assert_same_posterior(first, second):
    """Two sets of draws agree in every mean and sd, within Monte Carlo error."""
    a, b = sm.summarise(first), sm.summarise(second)
    assert list(a.index) == list(b.index)
    means = (a["mean"] - b["mean"]) / np.hypot(mcse(a), mcse(b))
    sds = (a["sd"] - b["sd"]) / np.hypot(sd_error(a), sd_error(b))
    assert means.abs().max() < SIGMAS, means
    assert sds.abs().max() < SIGMAS, sds


def assert_covers(fit, truth, sds=4):
    summary = fit.summary()
    scores = ((summary["mean"] - pd.Series(truth)) / summary["sd"]).dropna()
    assert len(scores), "no parameter in common"
    assert scores.abs().max() < sds, scores


def assert_density_matches(y, reference, **options):
    """A two-component fit gives the reference curve within 0.15 posterior sd at every point."""
    priors = {"kappa": (0, 50)} if reference["family"] == "von_mises" else {"rho": (0, 1)}
    fit = sm.estimate(y, reference["family"], k=2, priors=priors, resolution=0, **options)
    space = fit.model.space
    density = fit.density(np.arange(24) / 24 * space.period)["mean"] * space.scale
    assert (np.abs(density - reference["mean"]) / reference["sd"]).max() < 0.15
    return fit


def assert_maximum_matches(y, family, expected, **options):
    mle = sm.maximum_likelihood(y, family, k=2, resolution=0, units="radians", **options)
    spread = FAMILIES[family].spread_name
    assert abs(mle.log_likelihood - expected["loglik"]) < 1e-6
    for j in range(2):
        assert abs(wrapped(mle.params[f"mu_{j}"] - expected["mu_rad"][j])) < 1e-4
        assert abs(mle.params[f"{spread}_{j}"] / expected[spread][j] - 1) < 1e-4
        assert abs(mle.params[f"p_{j}"] - expected["weight"][j]) < 1e-4


def assert_single_estimates_match(y, expected):
    """Descriptive statistics and both families' estimates equal those of R's circular."""
    described = sm.describe(y, "radians")
    assert described["n"] == expected["n"]
    assert abs(wrapped(described["mean"] - expected["circular_mean_rad"])) < 1e-9
    assert abs(described["resultant_length"] - expected["mean_resultant_length"]) < 1e-9
    for family, keys in {
        "von_mises": ("mu_rad", "kappa_exact", "loglik_at_exact"),
        "wrapped_cauchy": ("mu_rad_converged", "rho_converged", "loglik_at_converged"),
    }.items():
        mu, spread, log_likelihood = (expected[family.replace("_", "")][key] for key in keys)
        mle = sm.maximum_likelihood(y, family, units="radians", resolution=0)
        assert abs(wrapped(mle.params["mu"] - mu)) < 1e-5
        assert abs(mle.params.iloc[1] / spread - 1) < 1e-5
        assert abs(mle.log_likelihood - log_likelihood) < 1e-7
