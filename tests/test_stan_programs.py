"""Stan's log density against its NumPy twin, and the twin against a naive SciPy model."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import CASES, CIRCULAR, generator

import stanmix as sm
from stanmix.backend.programs import executable
from stanmix.backend.sampler import write_json
from stanmix.inference.modes import find_modes, log_posterior
from stanmix.inference.problem import pose
from stanmix.inference.stan_data import model_data, tuning_data
from stanmix.model.building import Request
from stanmix.model.families import FAMILIES

ROWS = 60
GROUPS = np.arange(ROWS) % 3
CONTROLS = [0, 0, 1] + [None] * (ROWS - 3)
FIRST_CONTROL = [0] + [None] * 200
FIXED_KAPPA = {"k": 1, "fixed": {"kappa": 900}}


def variants(family):
    spread = FAMILIES[family].spread_name
    shaped = stats.beta(3, 2) if spread == "rho" else stats.gamma(3, scale=2)
    common = {
        "one": {"k": 1},
        "two": {},
        "counts": {"counts": 1 + GROUPS},
        "counts in groups": {"counts": 1 + np.arange(ROWS) % 4, "groups": GROUPS},
        "groups": {"groups": GROUPS},
        "three in groups": {"k": 3, "groups": GROUPS, "priors": {"p": stats.dirichlet([1, 2, 3])}},
        "equal spread": {"equal_spread": True, "priors": {spread: shaped, "p": (0.1, 0.8)}},
        "fixed": {"fixed": {"mu_0": 0.5, f"{spread}_1": 0.6, "p": 0.4}, "groups": GROUPS},
        "controls": {"known": CONTROLS, "priors": {"p": stats.beta(2, 3)}},
        "controls in groups": {"known": CONTROLS, "groups": GROUPS, "fixed": {"sd_groups": 0.7}},
        "rounded": {"resolution": 0.4, "groups": GROUPS},
    }
    if family in CIRCULAR:
        priors = {"mu_0": (-1, 2), "mu_1": stats.vonmises(2, loc=3)}
        common["equal and uniform"] = {"uniform": True, "equal_spread": True}
        return common | {"uniform": {"uniform": True}, "arc": {"priors": priors}}
    priors = {"mu_1": stats.norm(2, 1), "sd_0": stats.invgamma(3), "sd_1": stats.halfnorm(0, 2)}
    common["log-uniform"] = {"priors": {"sd": stats.loguniform(0.1, 9)}}
    return common | {"censored": {"limits": (0.7, 3.5)}, "priors": {"priors": priors}}


MODELS = [(family, name, options) for family in CASES for name, options in variants(family).items()]
GRID = {"k": 1, "priors": {"kappa": stats.binom(12, 0.3)}}
MODELS += [("von_mises", "grid", GRID), ("von_mises", "grid rounded", GRID | {"resolution": 0.4})]
MODELS += [("normal", "conditional", {"conditional": True, "priors": {"mu": (-9, 9)}})]
each_model = pytest.mark.parametrize(
    ("family", "options"), [pytest.param(f, o, id=f"{f}-{name}") for f, name, o in MODELS]
)


class Twins:
    def __init__(self, family, options, y=None):
        options = dict(options)
        if y is None:
            y = sm.simulate(family, ROWS - 3, seed=1, **CASES[family]).data.y
            y = np.append(np.exp([0.1, 0.3, 3]) if family == "lognormal" else [0.1, 0.3, 3], y)
        self.y = y
        request = Request(
            FAMILIES[family],
            options.pop("k", 2),
            options.pop("uniform", False),
            options.pop("equal_spread", False),
            options.pop("priors", {}),
            options.pop("fixed", {}),
            options.pop("conditional", False),
        )
        problem = pose(y, request, **options)
        self.model, self.table = problem.model, problem.observations.table
        self.mode = find_modes(self.model, self.table, self.table)[0]
        self.gaussian = self.mode.frame.gaussian
        self.size = self.gaussian.centre.size + self.gaussian.effect_centre.size

    def split(self, z):
        """Stan's flat vectors as z and z_effects, which it lays out column by column."""
        shared, effects = np.split(z, [self.gaussian.centre.size], axis=1)
        return shared, effects.reshape(len(z), *self.gaussian.effect_centre.shape[::-1]).mT

    def numpy(self, z):
        at = self.gaussian.at(*self.split(z))
        return log_posterior(self.mode.frame.coordinates, self.table, True, *at).sum(axis=1)

    def stan(self, z, folder):
        data = model_data(self.model, self.table) | tuning_data(self.mode.frame)
        write_json(folder / "data.json", data)
        write_json(folder / "z.json", {"params_r": z})
        command = "log_prob unconstrained_params=z.json data file=data.json output sig_figs=17"
        program = executable(self.model.family.program)
        subprocess.run([program, *command.split()], cwd=folder, check=True, capture_output=True)
        output = pd.read_csv(folder / "output.csv", comment="#").to_numpy()
        return output[:, 0], output[:, 1:]


@each_model
def test_stan_and_numpy_agree_in_value_and_gradient(family, options, tmp_path):
    twins = Twins(family, options)
    z = generator(1).normal(size=(6, twins.size))
    values, gradients = twins.stan(z, tmp_path)
    assert np.ptp(values) > 0.1
    assert np.ptp(values - twins.numpy(z)) < 1e-6
    for axis, step in enumerate(1e-4 * np.eye(twins.size)):
        slope = (twins.numpy(z + step) - twins.numpy(z - step)) / 2e-4
        np.testing.assert_allclose(gradients[:, axis], slope, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "truth", "outliers", "options"),
    [
        ("normal", {"mu": [0, 1e6], "sd": 1}, [], {}),
        ("normal", {"mu": 0, "sd": 1}, [-60, 60], {"k": 1, "fixed": {"sd": 1}}),
        ("normal", {"mu": 0, "sd": 1}, [10], {"k": 1, "fixed": {"sd": 1}, "limits": (None, 10)}),
        ("normal", {"mu": 0, "sd": 1}, [-45], {"k": 1, "fixed": {"sd": 1}, "limits": (-45, None)}),
        ("normal", {"mu": 0, "sd": 1}, [1500], {"k": 1, "fixed": {"sd": 1}}),
        ("normal", {"mu": 0, "sd": 1}, [900], {"k": 1, "fixed": {"sd": 1}, "resolution": 1}),
        ("normal", {"mu": [0, 9], "sd": 1}, [-90], {"fixed": {"sd": 1}, "known": FIRST_CONTROL}),
        ("von_mises", {"mu": 3, "kappa": 900}, [0], FIXED_KAPPA | {"resolution": 0.05}),
        ("von_mises", {"mu": [0, 2], "kappa": [1e6, 800]}, [], {}),
        ("von_mises", {"mu": 3.14, "kappa": 800}, [0], {"k": 1, "fixed": {"kappa": 800}}),
        ("von_mises", {"mu": 0, "kappa": 0}, [], {"k": 1}),
        ("wrapped_cauchy", {"mu": [0, 3.14], "rho": 0.9999}, [1.5], {}),
        ("wrapped_cauchy", {"mu": 0, "rho": 0}, [], {"k": 1}),
    ],
)
def test_extremes_keep_values_exact_and_gradients_finite(
    family, truth, outliers, options, tmp_path
):
    y = np.append(sm.simulate(family, 200, seed=1, **truth).data.y, outliers)
    twins = Twins(family, options, y)
    z = 2 * generator(1).normal(size=(12, twins.size))
    values, gradients = twins.stan(z, tmp_path)
    assert np.isfinite(gradients).all()
    assert np.ptp(values - twins.numpy(z)) < 1e-4


def naive_pdf(family, mu, spread):
    if family == "wrapped_cauchy":
        return lambda y: (1 - spread**2) / (1 + spread**2 - 2 * spread * np.cos(y - mu)) / 2 / np.pi
    return {
        "normal": stats.norm(mu, spread),
        "lognormal": stats.lognorm(spread, scale=np.exp(mu)),
        "von_mises": stats.vonmises(spread, mu),
    }[family].pdf


def naive_log_posterior(family, options, y, values):
    """Of the two-component model in three groups, written from docs/models.md alone."""
    mu, spread, p, sd_groups, by_group = values[:2], values[2:4], values[4], values[5], values[6:]
    if family in CIRCULAR:
        prior = stats.beta(2, 2) if family == "wrapped_cauchy" else stats.lognorm(2, scale=4)
        total = prior.logpdf(spread).sum()
    else:
        x = np.log(y) if family == "lognormal" else y
        total = stats.norm((x.min() + x.max()) / 2, np.ptp(x)).logpdf(mu).sum()
        total += stats.lognorm(1.5, scale=x.std() / 2).logpdf(spread).sum()
    total += stats.halfnorm(scale=2).logpdf(sd_groups)
    total += stats.norm(special.logit(p), sd_groups).logpdf(special.logit(by_group)).sum()
    total -= np.log(by_group * (1 - by_group)).sum()
    pdfs = [naive_pdf(family, *pair) for pair in zip(mu, spread, strict=True)]
    half = options.get("resolution", 0) / 2
    for value, group, known in zip(y, GROUPS, options.get("known", [None] * ROWS), strict=True):
        weights = [1 - by_group[group], by_group[group]] if known is None else np.eye(2)[known]
        if half:
            terms = [integrate.fixed_quad(f, value - half, value + half, n=60)[0] for f in pdfs]
        else:
            terms = [pdf(value) for pdf in pdfs]
        total += np.log(np.dot(weights, terms))
    return total


@pytest.mark.parametrize("family", CASES)
@pytest.mark.parametrize("options", [{}, {"known": CONTROLS}, {"resolution": 0.3}], ids=str)
def test_the_twin_is_the_documented_model_with_its_jacobian(family, options):
    twins = Twins(family, options | {"groups": GROUPS})

    def natural(z):
        params, space = twins.mode.frame.params(*twins.split(z)), twins.model.space
        columns = space.centre + space.scale * params.mu, space.spread_unit * params.spread
        return np.column_stack([*columns, params.p[:, 1], params.sd_groups, params.weights[..., 1]])

    z, steps = generator(2).normal(size=(3, twins.size)), 1e-5 * np.eye(twins.size)
    expected = [
        naive_log_posterior(family, options, twins.y, values)
        + np.linalg.slogdet(natural(point + steps) - natural(point - steps))[1]
        for point, values in zip(z, natural(z), strict=True)
    ]
    assert np.ptp(twins.numpy(z) - expected) < 1e-5


@each_model
def test_unconstraining_inverts_constraining(family, options):
    twins = Twins(family, options)
    z = twins.split(generator(1).normal(size=(5, twins.size)))
    raw = twins.mode.frame.coordinates.unconstrain(twins.mode.frame.params(*z))
    for back, original in zip(twins.gaussian.whiten(*raw), z, strict=True):
        np.testing.assert_allclose(back, original, atol=1e-6)
