"""The parts of the model that do not depend on the tool.

The priors are stanmix's defaults:

    means on the line     normal(midrange of y, range of y), restricted to their order
    sd                    lognormal(ln(sd(y) / k), 1.5)
    means on the circle   uniform; sampled unbounded, so that no chain meets a seam
    kappa                 lognormal(ln 4, 2)
    rho                   beta(2, 2)
    p                     Dirichlet(1)
    sd_groups             half-normal(2)
    a group's weights     softmax(ln p + independent normal(0, sd_groups / sqrt 2))
"""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np
from scipy.linalg import helmert

from benchmarks.cases import SD_GROUPS, Case, Floats

# Below this many rows a group, non-centred effects mix better than centred ones.
ROWS_TO_CENTRE = 20


def inputs(case: Case) -> dict[str, Any]:
    """The data, and the priors' values that depend on it."""
    y, group = case.data()
    if case.circular:
        return {"cos_y": np.cos(y), "sin_y": np.sin(y)}
    return {
        "y": y,
        "group": group,
        "midrange": (y.min() + y.max()) / 2,
        "y_range": np.ptp(y),
        "log_sd": np.log(y.std() / case.k),
    }


def is_centred(case: Case) -> bool:
    return case.n >= ROWS_TO_CENTRE * case.groups


def contrasts(k: int) -> Floats:
    """A (k - 1, k) orthonormal basis of the directions to which softmax responds.

    Group effects in this basis leave the sampler no unidentified direction.
    """
    return helmert(k)


def start(case: Case) -> dict[str, Floats]:
    """Starting values: the truth, which is more than stanmix is told."""
    truth = case.truth()
    values = {"mu": truth.mu, "spread": truth.spread, "p": truth.p}
    if not case.groups:
        return values
    effects = np.log(truth.p_group) @ contrasts(case.k).T
    if not is_centred(case):
        effects = (effects - contrasts(case.k) @ np.log(truth.p)) * np.sqrt(2) / SD_GROUPS
    return values | {"sd_groups": np.array(SD_GROUPS), "effects": effects}


def log_likelihood(
    xp: ModuleType,
    i0e: Callable[[Any], Any],
    family: str,
    k: int,
    data: Mapping[str, Any],
    mu: Any,
    spread: Any,
    weights: Any,
) -> Any:
    """The log-likelihood up to a constant, in PyTensor or JAX (`xp`).

    `weights` is (k,), or (groups, k) for normals. Summing whole vectors of densities takes one
    logarithm a row, and lets the compiler fuse the whole sum into one loop.
    """

    def weighted_density(j: int) -> Any:
        if family == "normal":
            z = (data["y"] - mu[j]) / spread[j]
            return (weights[:, j] / spread[j])[data["group"]] * xp.exp(-0.5 * z * z)
        cosine = data["cos_y"] * xp.cos(mu[j]) + data["sin_y"] * xp.sin(mu[j])
        if family == "von_mises":
            return weights[j] / i0e(spread[j]) * xp.exp(spread[j] * (cosine - 1))
        rho = spread[j]
        return weights[j] * (1 - rho**2) / (1 + rho**2 - 2 * rho * cosine)

    return xp.log(sum(weighted_density(j) for j in range(k))).sum()
