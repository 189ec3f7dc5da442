"""The benchmark's models and their data, drawn without stanmix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SD_GROUPS = 1.0
WEIGHTS = {2: (0.6, 0.4), 4: (0.3, 0.2, 0.3, 0.2)}

# Means and spreads (sd, kappa or rho) by family, k and overlap. Overlapping components stay
# identifiable, so that every sampler has a single mode to explore.
COMPONENTS = {
    ("normal", 2, False): ((0, 4), (0.5, 1)),
    ("normal", 2, True): ((0, 2), (0.7, 1)),
    ("normal", 4, False): ((0, 5, 10, 15), (0.5, 1, 0.7, 1)),
    ("normal", 4, True): ((0, 2.5, 5, 7.5), (0.6, 0.8, 0.7, 0.9)),
    ("von_mises", 2, False): ((0.8, 3.1), (10, 5)),
    ("von_mises", 2, True): ((0.8, 2.2), (6, 4)),
    ("von_mises", 4, False): ((0.5, 2.1, 3.6, 5.2), (30, 20, 25, 20)),
    ("von_mises", 4, True): ((0.5, 2.1, 3.6, 5.2), (8, 6, 7, 6)),
    ("wrapped_cauchy", 2, False): ((0.8, 3.5), (0.85, 0.8)),
    ("wrapped_cauchy", 2, True): ((0.8, 2.2), (0.7, 0.65)),
    ("wrapped_cauchy", 4, False): ((0.5, 2.1, 3.6, 5.2), (0.9, 0.85, 0.9, 0.85)),
    ("wrapped_cauchy", 4, True): ((0.5, 2.1, 3.6, 5.2), (0.75, 0.7, 0.75, 0.7)),
}


class Truth(NamedTuple):
    mu: Floats  # (k,)
    spread: Floats  # (k,)
    p: Floats  # (k,)
    p_group: Floats  # (groups, k); one row, equal to p, without groups


class Data(NamedTuple):
    y: Floats
    group: NDArray[np.int64] | None


def wrap(angle: Floats) -> Floats:
    return (angle + np.pi) % (2 * np.pi) - np.pi


@dataclass(frozen=True)
class Case:
    family: str
    k: int
    n: int
    overlapping: bool = False
    groups: int = 0

    def __str__(self) -> str:
        spacing = "overlapping" if self.overlapping else "separated"
        groups = f", {self.groups} groups" if self.groups else ""
        return f"{self.family}, k={self.k}, {spacing}{groups}, n={self.n:,}"

    @property
    def circular(self) -> bool:
        return self.family != "normal"

    def truth(self) -> Truth:
        mu, spread = np.array(COMPONENTS[self.family, self.k, self.overlapping], dtype=float)
        p = np.array(WEIGHTS[self.k])
        if not self.groups:
            return Truth(mu, spread, p, p[None])
        effects = np.random.default_rng(0).normal(0, SD_GROUPS / np.sqrt(2), (self.groups, self.k))
        odds = p * np.exp(effects)
        return Truth(mu, spread, p, odds / odds.sum(axis=1, keepdims=True))

    def data(self) -> Data:
        """Always the same rows: a run's seeds vary the samplers, not the posterior."""
        rng = np.random.default_rng(1)
        truth = self.truth()
        group = rng.permutation(self.n) % len(truth.p_group)
        thresholds = truth.p_group.cumsum(axis=1)[group, :-1]
        component = (rng.random((self.n, 1)) > thresholds).sum(axis=1)
        mu, spread = truth.mu[component], truth.spread[component]
        if self.family == "normal":
            y = rng.normal(mu, spread)
        elif self.family == "von_mises":
            y = rng.vonmises(mu, spread)
        else:
            y = wrap(mu - np.log(spread) * rng.standard_cauchy(self.n))
        return Data(y, group if self.groups else None)
