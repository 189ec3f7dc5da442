"""Data and assertions that several test files share."""

import json
import os
from functools import partial
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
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
    "skew_normal": {"mu": [0, 3], "sd": [0.5, 1], "skew": [-0.3, 0.6]},
    "student_t": {"mu": [0, 3], "sd": [0.5, 0.6], "nu": [8, 12]},
    "von_mises": {"mu": [0.8, 3.1], "kappa": [10, 5]},
    "wrapped_cauchy": {"mu": [0.8, 3.6], "rho": [0.8, 0.7]},
}
# These differ from another family only as the lognormal does from the normal, so the shared tests
# leave them out.
LOG_FORMS = {"log_skew_normal": "skew_normal", "log_student_t": "student_t"}
assert {*CASES, *LOG_FORMS} == set(FAMILIES)
CIRCULAR = [name for name, family in FAMILIES.items() if family.circular]
# Hundreds of comparisons are made, so each may fail by chance only about once in 100,000.
SIGMAS = 4.5
# Any value but 0 changes every seed, to show that no test depends on one seed's luck.
TEST_SEED = int(os.environ.get("STANMIX_TEST_SEED") or 0)


def reseeded(seed):
    """The seed that stands for this one under TEST_SEED.

    Only whole numbers change. Lists are derived from them, maybe for use in another process.
    """
    valid = isinstance(seed, Integral) and seed >= 0
    return [int(seed), TEST_SEED] if TEST_SEED and valid else seed


def generator(seed):
    """Tests use this in place of np.random.default_rng."""
    return np.random.default_rng(reseeded(seed))


def simulated(name):
    return pd.read_csv(DATA / f"{name}.csv")


def quantiles(*parts):
    """Evenly spaced quantiles of each (distribution, rows): data that owe nothing to a seed."""
    return np.concatenate([_ppf(one, (np.arange(rows) + 0.5) / rows) for one, rows in parts])


def _ppf(one, shares):
    if getattr(one, "dist", one).name != "vonmises":
        return one.ppf(shares)
    # SciPy would search for each quantile by itself, which takes seconds.
    x = np.linspace(*one.ppf([shares[0] / 2, 1 - shares[0] / 2]), 50_001)
    return np.interp(shares, one.cdf(x), x)


def default_quantiles(negatives=700, positives=300):
    return quantiles((stats.norm(0, 0.5), negatives), (stats.norm(3, 1), positives))


def skew_normal(mu, sd, skew):
    """SciPy's skew-normal with these moments, by Azzalini's formulas."""
    power = np.abs(skew) ** (2 / 3)
    delta = np.sign(skew) * np.sqrt(np.pi / 2 * power / (power + (2 - np.pi / 2) ** (2 / 3)))
    scale = sd / np.sqrt(1 - 2 * delta**2 / np.pi)
    location = mu - scale * delta * np.sqrt(2 / np.pi)
    return stats.skewnorm(delta / np.sqrt(1 - delta**2), location, scale)


# SciPy's form of each family that has a third parameter.
SHAPED = {"skew_normal": skew_normal, "student_t": lambda mu, sd, nu: stats.t(nu, mu, sd)}


def case_shapes(family, component=slice(None)):
    """The parameters in CASES beyond the mean and the spread."""
    return {name: values[component] for name, values in list(CASES[family].items())[2:]}


def case_quantiles(family, rows):
    """That many quantiles of each of the family's two components in CASES."""
    standard = {
        "normal": lambda sd: stats.norm(0, sd),
        "lognormal": lambda sd: stats.norm(0, sd),
        "von_mises": stats.vonmises,
        "wrapped_cauchy": stats.wrapcauchy,
    }.get(family) or partial(SHAPED[family], 0)
    means, *others = CASES[family].values()
    parts = [(standard(*own), rows) for own in zip(*others, strict=True)]
    y = np.repeat(means, rows) + quantiles(*parts)
    return wrapped(y) if family in CIRCULAR else np.exp(y) if family == "lognormal" else y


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
    assert len(a) and list(a.index) == list(b.index)
    means = (a["mean"] - b["mean"]) / np.hypot(mcse(a), mcse(b))
    sds = (a["sd"] - b["sd"]) / np.hypot(sd_error(a), sd_error(b))
    assert (means.abs() < SIGMAS).all(), means
    assert (sds.abs() < SIGMAS).all(), sds


def assert_covers(fit, truth, sds=SIGMAS):
    """Every named value lies within `sds` posterior sds of its posterior mean."""
    summary, truth = fit.summary(), pd.Series(truth)
    assert len(truth), "nothing to compare"
    assert set(truth.index) <= set(summary.index), "the fit lacks some of these parameters"
    scores = (summary["mean"][truth.index] - truth) / summary["sd"][truth.index]
    assert (scores.abs() < sds).all(), scores


def assert_density_matches(y, reference, **options):
    """A two-component fit gives the reference curve at every point, within Monte Carlo error."""
    priors = {"kappa": (0, 50)} if reference["family"] == "von_mises" else {"rho": (0, 1)}
    fit = sm.estimate(y, reference["family"], k=2, priors=priors, resolution=0, **options)
    space = fit.model.space
    at = np.arange(24) / 24 * space.period
    curves = fit.density(at, draws=4000)["density"].to_numpy().reshape(4, 1000, 24) * space.scale
    own_error = array_stats.mcse(curves, chain_axis=0, draw_axis=1, method="mean")
    # The reference is the mean of two runs whose largest gap, about two sds of a gap, is 0.04 sd.
    error = np.hypot(own_error, 0.01 * np.array(reference["sd"]))
    scores = (fit.density(at)["mean"] * space.scale - reference["mean"]) / error
    assert (scores.abs() < SIGMAS).all(), scores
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
