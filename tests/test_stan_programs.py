"""Stan's log density against its NumPy twin, and the twin against a naive SciPy model."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import CASES, CIRCULAR, SHAPED, generator

import stanmix as sm
from stanmix.backend.programs import executable
from stanmix.backend.sampler import write_json
from stanmix.inference.coordinates import Bounded
from stanmix.inference.frames import point_of
from stanmix.inference.modes import find_modes
from stanmix.inference.problem import pose
from stanmix.inference.smoothing import smoothed
from stanmix.inference.stan_data import model_data
from stanmix.model.families import FAMILIES
from stanmix.model.request import Request

ROWS = 60
GROUPS = np.arange(ROWS) % 3
CONTROLS = [0, 0, 1] + [None] * (ROWS - 3)
FIRST_CONTROL = [0] + [None] * 200
TABLE = pd.DataFrame(
    {
        "x": np.sin(np.arange(ROWS)),
        "f": list("abc") * 20,
        "g": np.arange(ROWS) % 7,
        "h": np.arange(ROWS) // 15,
    }
)
FIXED_KAPPA = {"k": 1, "fixed": {"kappa": 900}}
SKEWED = {"mu": 0, "sd": 1, "skew": 0.9}
NEARLY_NORMAL = {"mu": 0, "sd": 1, "nu": 900}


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
    formulas = {
        "slopes": {"formula": ["mu ~ x", f"{spread}_1 ~ f", "p ~ x * f"]},
        "spreads alone": {"formula": f"{spread} ~ (1 | g)", "equal_spread": True},
        "crossed": {"formula": ["shift ~ (1 | g) + (1 | h)", "p ~ s(x)"], "known": CONTROLS},
        # Free spreads would let so many coefficients fit a few of the rows exactly.
        "random slopes": {
            "formula": ["mu ~ (x || g)", "p ~ (1 | g)"],
            "groups": GROUPS,
            "fixed": {spread: 0.6},
        },
        "rounded slopes": {"formula": ["mu ~ x", f"{spread} ~ x"], "resolution": 0.4},
        "rounded spreads": {"formula": f"{spread} ~ f", "resolution": 0.4},
        "set coefficients": {
            "formula": "p ~ x + f + (1 | g)",
            "priors": {"p_1[x]": (0, 2), "p_1[f=c]": stats.norm(1, 0.3)},
            "fixed": {"p_1[f=b]": 0.5},
        },
    }
    common |= {name: options | {"data": TABLE} for name, options in formulas.items()}
    if family in CIRCULAR:
        priors = {"mu_0": (-1, 2), "mu_1": stats.vonmises(2, loc=3)}
        common["equal and uniform"] = {"uniform": True, "equal_spread": True}
        return common | {"uniform": {"uniform": True}, "arc": {"priors": priors}}
    priors = {"mu_1": stats.norm(2, 1), "sd_0": stats.invgamma(3), "sd_1": stats.halfnorm(0, 2)}
    for shape in FAMILIES[family].names[2:]:
        signed = shape == "skew"
        own = stats.beta(2, 5, -1, 2) if signed else stats.lognorm(1, scale=5)
        priors |= {f"{shape}_0": stats.norm(0.3 if signed else 5, 2), f"{shape}_1": own}
        formula = ["mu ~ x", "sd ~ f", f"{shape} ~ x + (1 | g)"]
        common |= {
            "shapes": {"formula": formula, "data": TABLE},
            "rounded shapes": {"formula": f"{shape}_1 ~ f", "data": TABLE, "resolution": 0.4},
            "fixed shape": {"fixed": {f"{shape}_0": 0 if signed else 4}, "equal_spread": True},
        }
    common["log-uniform"] = {"priors": {"sd": stats.loguniform(0.1, 9)}}
    return common | {"censored": {"limits": (0.7, 3.5)}, "priors": {"priors": priors}}


MODELS = [(family, name, options) for family in CASES for name, options in variants(family).items()]
GRID = {"k": 1, "priors": {"kappa": stats.binom(12, 0.3)}}
MODELS += [("von_mises", "grid", GRID), ("von_mises", "grid rounded", GRID | {"resolution": 0.4})]
MODELS += [("normal", "conditional", {"conditional": True, "priors": {"mu": (-9, 9)}})]
AGES = TABLE.assign(age=1 + np.arange(ROWS) % 11)
FORCES = {
    "constant force": "p ~ catalytic(age)",
    "banded force": "p ~ catalytic(age, breaks=[4]) + f + (1 | g)",
    "smooth force": "p ~ catalytic(age, smooth=True)",
}
MODELS += [("normal", name, {"data": AGES, "formula": text}) for name, text in FORCES.items()]
SMOOTH = {
    "density": {"k": 1},
    "shifted density": {"k": 1, "formula": "shift ~ x", "limits": (-0.3, None)},
    "classes": {"known": CONTROLS, "limits": (-0.3, 4)},
    "rounded classes": {"resolution": 0.4, "groups": GROUPS},
    "classes with a force": {"formula": FORCES["banded force"]},
    "shifted classes": {"formula": ["shift ~ (1 | g)", "p ~ s(x)"], "known": CONTROLS},
    "shifted and rounded": {"formula": "shift ~ f", "resolution": 0.4, "limits": (None, 4)},
}
MODELS += [("normal", name, own | {"smooth": True, "data": AGES}) for name, own in SMOOTH.items()]
CURVES = {
    "round curve": {},
    "rounded curves": {"groups": GROUPS, "resolution": np.pi / 8},
    "curves by a formula": {"formula": "shape ~ x + (1 | h)"},
}
MODELS += [
    ("von_mises", name, own | {"k": "smooth", "data": TABLE}) for name, own in CURVES.items()
]
MODELS += [("normal", "curves", {"k": "smooth", "groups": GROUPS, "limits": (-0.3, None)})]
OTHERS = np.where(GROUPS[:, None] > [0, 1], 3 * np.cos(np.arange(2 * ROWS)).reshape(-1, 2), np.nan)
SWAPS = {"k": 1, "uniform": True, "non_targets": OTHERS, "data": TABLE}
TIED = {
    "swaps": SWAPS,
    "rounded swaps": SWAPS | {"resolution": 0.4, "formula": "p ~ x"},
    "swaps beside two": SWAPS | {"k": 2, "uniform": False},
    "opposite": {"opposite": True},
    "opposite and shifted": {"opposite": True, "formula": "shift ~ x", "data": TABLE},
}
MODELS += [(family, name, options) for family in CIRCULAR for name, options in TIED.items()]
MODELS += [("von_mises", "swaps' spreads", SWAPS | {"formula": "kappa ~ x + (1 | h)"})]
MODELS += [("wrapped_cauchy", "swaps' spreads", SWAPS | {"formula": "rho ~ x"})]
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
        names = {
            "k": 2,
            "uniform": False,
            "equal_spread": False,
            "priors": {},
            "fixed": {},
            "formula": None,
            "opposite": False,
        }
        request = Request.read(family, *(options.pop(*pair) for pair in names.items()))
        request = replace(request, conditional=options.pop("conditional", False))
        request = replace(request, smooth=options.pop("smooth", request.smooth))
        problem = pose(y, request, **options)
        problem = smoothed(problem) if request.smooth else problem
        self.model, self.table = problem.model, problem.observations.table
        self.mode = find_modes(self.model, self.table, self.table)[0]
        self.surface, self.gaussian = (
            replace(self.mode.surface, points=self.table),
            self.mode.optimum.gaussian,
        )
        self.sds = Bounded(self.model.regression.sd_priors)

    def scatter(self, count, width=1):
        """Points as flat vectors of the dense values, the levels and the free sds unconstrained."""
        rng = generator(1)
        dense, levels = self.gaussian.sample(count, width, rng)
        sds = self.sds.unconstrain(self.mode.optimum.sds)[self.sds.free]
        return np.hstack(
            [dense, levels.reshape(count, -1), rng.normal(sds, 0.3, (count, len(sds)))]
        )

    def split(self, point):
        dense, levels, free = np.split(
            point, np.cumsum([self.gaussian.centre.size, self.gaussian.level_centre.size])
        )
        raw = np.zeros((1, len(self.sds.free)))
        raw[0, self.sds.free] = free
        return (
            dense[None],
            levels.reshape(1, *self.gaussian.level_centre.shape),
            *self.sds.constrain(raw),
        )

    def params(self, point):
        dense, levels, sds, _ = self.split(point)
        return self.surface.params(dense, levels, sds[0])[0]

    def numpy(self, point):
        dense, levels, sds, log_prior = self.split(point)
        random = np.append(dense[0, len(self.surface.coordinates.free) :], levels.mT)
        scales = np.repeat(sds, self.model.regression.random_sizes)
        return (self.surface.height(dense, levels) + log_prior)[0] + stats.norm.logpdf(
            random, 0, scales
        ).sum()

    def z(self, point):
        frame = self.mode.frame
        outer, noise = frame.unwhitened(self.params(point))
        return np.concatenate(frame.whitened(outer[0], noise[0]))

    def stan(self, z, folder):
        data = model_data(self.model, self.table) | self.mode.frame.stan_data()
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
    points = twins.scatter(3)
    z = np.array([twins.z(point) for point in points])
    steps = 1e-5 * np.eye(z.shape[1])
    values, gradients = twins.stan(np.vstack([z, z[0] + steps, z[0] - steps]), tmp_path)
    expected = np.array([twins.numpy(point) for point in points])
    if twins.model.regression.random:
        expected -= [log_jacobian(twins.z, point) for point in points]
    assert np.ptp(expected) > 0.01
    assert np.ptp(values[:3] - expected) < 1e-5
    up, down = values[3:].reshape(2, -1)
    np.testing.assert_allclose(gradients[0], (up - down) / 2e-5, rtol=1e-4, atol=1e-4)


def log_jacobian(function, point):
    steps = 1e-5 * np.eye(len(point))
    return np.linalg.slogdet([function(point + step) - function(point - step) for step in steps])[1]


@each_model
def test_the_search_sees_the_slope_and_curvature_of_its_surface(family, options):
    twins = Twins(family, options)
    dense, levels = twins.gaussian.sample(1, 1, rng := generator(1))
    height, arrow = twins.surface.expand(dense[0], levels[0])
    a, b = twins.gaussian.sample(1, 1, rng)
    a, b = (a - twins.gaussian.centre)[0], (b - twins.gaussian.level_centre)[0]
    steps = np.array([-1e-3, 0, 1e-3])
    down, middle, up = twins.surface.height(
        dense + steps[:, None] * a, levels + steps[:, None, None] * b
    )
    curvature = a @ arrow.corner @ a + 2 * np.sum(b * (arrow.edge @ a))
    curvature += np.einsum("gi,gij,gj", b, arrow.blocks, b)
    assert height == pytest.approx(middle)
    assert arrow.slope @ a + np.sum(arrow.own_slope * b) == pytest.approx(
        (up - down) / 2e-3, rel=1e-3, abs=1e-2
    )
    # The search takes a force that changes with age to be linear in its coefficients.
    if (force := twins.model.regression.catalytic) and force.basis.any():
        return
    assert curvature == pytest.approx((2 * middle - up - down) / 1e-6, rel=0.02, abs=0.05)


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
        ("skew_normal", SKEWED, [-60, 60], {"k": 1, "fixed": {"sd": 1}}),
        ("skew_normal", SKEWED, [-9], {"k": 1, "fixed": {"skew": 0.99}, "limits": (-9, None)}),
        ("skew_normal", SKEWED, [-50, 90], {"k": 1, "fixed": {"sd": 1}, "resolution": 1}),
        ("student_t", {"mu": 0, "sd": 1, "nu": 1}, [1e5], {"k": 1, "resolution": 1}),
        ("student_t", NEARLY_NORMAL, [900], {"k": 1, "fixed": {"nu": 900, "sd": 1}}),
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
    points = twins.scatter(12, 2)
    values, gradients = twins.stan([twins.z(point) for point in points], tmp_path)
    assert np.isfinite(gradients).all()
    assert np.ptp(values - [twins.numpy(point) for point in points]) < 1e-4


def naive_pdf(family, mu, spread, *shapes):
    if shapes:
        return SHAPED[family](mu, spread, *shapes).pdf
    if family == "wrapped_cauchy":
        return lambda y: (1 - spread**2) / (1 + spread**2 - 2 * spread * np.cos(y - mu)) / 2 / np.pi
    return {
        "normal": stats.norm(mu, spread),
        "lognormal": stats.lognorm(spread, scale=np.exp(mu)),
        "von_mises": stats.vonmises(spread, mu),
    }[family].pdf


def naive_log_posterior(family, options, y, values):
    """Of the two-component model in three groups, written from docs/models.md alone."""
    (mu, spread, *shapes), (p, sd_groups) = values[:-5].reshape(-1, 2), values[-5:-3]
    by_group = values[-3:]
    if family in CIRCULAR:
        prior = stats.beta(2, 2) if family == "wrapped_cauchy" else stats.lognorm(2, scale=4)
        total = prior.logpdf(spread).sum()
    else:
        x = np.log(y) if family == "lognormal" else y
        total = stats.norm((x.min() + x.max()) / 2, np.ptp(x)).logpdf(mu).sum()
        total += stats.lognorm(1.5, scale=x.std() / 2).logpdf(spread).sum()
    if shapes:
        prior = stats.beta(2, 2, -1, 2) if family == "skew_normal" else stats.gamma(2, scale=10)
        total += prior.logpdf(shapes).sum()
    total += stats.halfnorm(scale=2).logpdf(sd_groups)
    total += stats.norm(special.logit(p), sd_groups).logpdf(special.logit(by_group)).sum()
    total -= np.log(by_group * (1 - by_group)).sum()
    pdfs = [naive_pdf(family, *own) for own in zip(mu, spread, *shapes, strict=True)]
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

    def natural(point):
        values = twins.model.free_columns(twins.params(point))
        # Means on a circle are reported within one turn.
        mu = twins.model.space.centre + twins.model.space.scale * twins.params(point).mu[0]
        return np.append(
            mu, [x[0] for name, x in values.items() if not name.startswith(("mu", "p_0"))]
        )

    gaps = [
        naive_log_posterior(family, options, twins.y, natural(point))
        + log_jacobian(natural, point)
        - twins.numpy(point)
        for point in twins.scatter(3)
    ]
    assert np.ptp(gaps) < 1e-5


@each_model
def test_unconstraining_inverts_constraining(family, options):
    twins = Twins(family, options)
    for point in twins.scatter(3):
        back = point_of(twins.surface.coordinates, twins.params(point))
        for found, original in zip(back, twins.split(point), strict=False):
            np.testing.assert_allclose(found, original, atol=1e-6)
