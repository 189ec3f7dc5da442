"""The studies' models in PyMC, with priors as weak as stanmix's. Each gives its starting values."""

from functools import partial

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.interpolate import BSpline

from benchmarks.cases import Floats
from benchmarks.peers.pymc_nutpie import adaptations
from benchmarks.peers.runs import Sampler
from benchmarks.studies import DENSITY_AT, OTHERS, PEOPLE, Study

type Start = dict[str, Floats | float]

KERNELS, SPLINES = 48, 10


def recall(table: pd.DataFrame, swaps: bool) -> Start:
    sizes, size = np.unique(table["size"], return_inverse=True)
    cell, start = size * PEOPLE + table["id"].to_numpy(), {}

    def by_cell(name: str, typical: Floats, scale: float) -> pt.TensorVariable:
        # Centred, since each person has many trials.
        own = pm.Normal(f"{name}_id", 0, pm.HalfNormal(f"{name}_sd", scale), shape=PEOPLE)
        start.update({name: typical, f"{name}_id": np.linspace(-0.6, 0.6, PEOPLE)})
        start[f"{name}_sd"] = 0.4
        return pt.exp(pm.Normal(name, 1, 2.5, shape=len(sizes))[:, None] + own).ravel()

    kappa, target = by_cell("kappa", 2.8 - 0.15 * sizes, 1), by_cell("target", 3 - 0.4 * sizes, 2)
    peak, y, total = 1 / pt.ive(0, kappa), table["y"].to_numpy(), 1 + target
    density = 1 + (target * peak)[cell] * pt.exp(kappa[cell] * (np.cos(y) - 1))
    if swaps:
        swap = by_cell("swap", 0.1 * sizes - 0.7, 2)
        falls = np.cos(y - table[OTHERS].to_numpy().T) - 1
        shares = np.isfinite(falls) / np.isfinite(falls).sum(axis=0)
        pairs = zip(shares, np.nan_to_num(falls), strict=True)
        density += (swap * peak)[cell] * sum(x * pt.exp(kappa[cell] * fall) for x, fall in pairs)
        total += swap
    pm.Potential("y", pt.log(density).sum() - (np.bincount(cell) * pt.log(total)).sum())
    return start


def curve(basis: Floats, scale: float, informed: int) -> pt.TensorVariable:
    """The first coefficients, which the data inform, are centred, and the rest are not."""
    amplitude, centred = pm.HalfNormal("amplitude", scale), np.arange(basis.shape[1]) < informed
    u = pm.Normal("u", 0, pt.where(centred, amplitude, 1), shape=len(centred))
    basis = basis / np.sqrt(np.square(basis).sum(axis=1).mean())
    return basis @ (u * pt.where(centred, 1, amplitude))


def two_classes(y: Floats) -> tuple[pt.TensorVariable, pt.TensorVariable]:
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", (y.min() + y.max()) / 2, np.ptp(y), shape=2, transform=ordered)
    return mu, pm.LogNormal("sd", np.log(y.std() / 2), 1.5, shape=2)


def serosurvey(table: pd.DataFrame) -> Start:
    y, (ages, age) = table["y"].to_numpy(), np.unique(table["age"], return_inverse=True)
    x = (ages - ages.mean()) / ages.std()
    knots = np.pad(np.linspace(x[0], x[-1], SPLINES - 2), 3, "edge")
    wiggles = BSpline.design_matrix(x, knots, 3) @ np.linalg.pinv(np.diff(np.eye(SPLINES), 2, 0))
    wiggles -= np.polynomial.polynomial.polyval(
        x, np.polynomial.polynomial.polyfit(x, wiggles, 1)
    ).T
    shapes, sizes, _ = np.linalg.svd(wiggles, full_matrices=False)
    by_age = curve(shapes * sizes, 2, informed=3)
    slopes = pm.Normal("slopes", 0, 2.5, shape=2)
    logits = (pm.Logistic("logit") + slopes[0] * x + by_age)[:, None] + slopes[1] * np.r_[-0.5, 0.5]
    odds, cell = pt.exp(logits).ravel(), 2 * age + (table["sex"] == "m").to_numpy()
    mu, sd = two_classes(y)
    low, high = (pt.exp(-0.5 * ((y - mu[j]) / sd[j]) ** 2) / sd[j] for j in range(2))
    counts = np.bincount(cell, minlength=2 * len(ages))
    pm.Potential("y", pt.log(low + odds[cell] * high).sum() - (counts * pt.log1p(odds)).sum())
    start = {"mu": np.array([0, 3.5]), "sd": np.array([0.5, 0.7]), "logit": 1.0, "amplitude": 1.0}
    return start | {"slopes": np.array([0.6, 0]), "u": np.cos(range(SPLINES - 2))}


def smooth(table: pd.DataFrame, kind: str) -> Start:
    y, place = table["y"].to_numpy(), np.arange(2 * KERNELS // 3)
    turn = np.arange(KERNELS) * 2 * np.pi / KERNELS
    at = np.append(y, DENSITY_AT[kind])[:, None]
    if kind == "smooth circle":
        kernels, cycles = np.exp((np.cos(at - turn) - 1) / (0.7 * turn[1]) ** 2), place // 2 + 1
        waves = np.cos(turn[:, None] * cycles + place % 2 * np.pi / 2)
    else:
        centres, step = np.linspace(y.min(), y.max(), KERNELS, retstep=True)
        kernels, cycles = np.exp(-0.5 * ((at - centres) / (0.7 * step)) ** 2), (place + 1) / 2
        waves = np.cos((turn[:, None] + turn[1] / 2) * cycles)
    heights = curve(waves * (1 + cycles**2 / 4) ** -1.25, 1.5, informed=2 * round(len(y) ** 0.2))
    weights = pt.special.softmax(heights, axis=0)
    pm.Deterministic("density", kernels[len(y) :] @ weights)
    pm.Potential("y", pt.log(kernels[: len(y)] @ weights).sum())
    return {"amplitude": 1.5, "u": np.cos(place)}


def lognormal(table: pd.DataFrame) -> Start:
    y = np.log(table["y"].to_numpy())
    (mu, sd), p = two_classes(y), pm.Dirichlet("p", np.ones(2))
    each = (p[j] / sd[j] * pt.exp(-0.5 * ((y - mu[j]) / sd[j]) ** 2) for j in range(2))
    pm.Potential("y", pt.log(sum(each)).sum())
    return {"mu": np.array([0.0, 4]), "sd": np.array([0.5, 1]), "p": np.array([0.6, 0.4])}


def shaped(table: pd.DataFrame, skewed: bool) -> Start:
    y = table["y"].to_numpy()
    (mu, sd), p = two_classes(y), pm.Dirichlet("p", np.ones(2))
    shape = pm.Normal("shape", 0, 4, shape=2) if skewed else pm.Gamma("shape", 2, 0.1, shape=2)

    def weighted_density(j: int) -> pt.TensorVariable:
        z, own = (y - mu[j]) / sd[j], shape[j]
        if skewed:
            return p[j] / sd[j] * pt.exp(-0.5 * z * z) * pt.erfc(-own / np.sqrt(2) * z)
        peak = pt.exp(pt.gammaln((own + 1) / 2) - pt.gammaln(own / 2)) / pt.sqrt(own) / sd[j]
        return p[j] * peak * pt.exp(-(own + 1) / 2 * pt.log1p(z * z / own))

    pm.Potential("y", pt.log(weighted_density(0) + weighted_density(1)).sum())
    start = {"mu": np.array([0.0, 5]), "sd": np.full(2, 1 if skewed else 0.6)}
    return start | {"p": np.array([0.6, 0.4]), "shape": np.array([3.0, -3] if skewed else [5.0, 5])}


BUILDERS = {
    "memory": partial(recall, swaps=False),
    "memory with swaps": partial(recall, swaps=True),
    "serosurvey": serosurvey,
    **{kind: partial(smooth, kind=kind) for kind in DENSITY_AT},
    "lognormal": lognormal,
    "skew_normal": partial(shaped, skewed=True),
    "student_t": partial(shaped, skewed=False),
}


def samplers(study: Study) -> list[Sampler]:
    with pm.Model() as model:
        start = {x: np.array(y, float) for x, y in BUILDERS[study.kind](study.data()).items()}
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=set())
    # A curve's own coefficients mean nothing to a user, and stanmix does not report them.
    judged = ["amplitude", "density"] if study.kind in DENSITY_AT else list(start)
    return adaptations(compiled, judged)
