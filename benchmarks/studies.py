"""Simulated studies of the sizes that are published, each with the model that it calls for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.cases import wrap

PEOPLE, OTHERS = 16, [f"nt{j}" for j in range(1, 6)]
_RECALL = {"family": "von_mises", "uniform": True, "fixed": {"mu": 0}}
_BY_SIZE = ["kappa ~ 0 + C(size) + (1 | id)", "p ~ 0 + C(size) + (1 | id)"]
MODELS: dict[str, dict[str, Any]] = {
    "memory": _RECALL | {"formula": _BY_SIZE},
    "memory with swaps": _RECALL | {"formula": _BY_SIZE, "non_targets": OTHERS},
    "serosurvey": {"family": "normal", "k": 2, "formula": "p ~ s(age) + sex"},
    "smooth circle": {"family": "von_mises", "k": "smooth"},
    "smooth line": {"family": "normal", "k": "smooth"},
    "lognormal": {"family": "lognormal", "k": 2},
    "skew_normal": {"family": "skew_normal", "k": 2},
    "student_t": {"family": "student_t", "k": 2},
}
# Where smooth densities are judged, on either side.
DENSITY_AT = {"smooth circle": np.linspace(-3, 3, 24), "smooth line": np.linspace(0.5, 8, 24)}


@dataclass(frozen=True)
class Study:
    kind: str
    n: int

    def __str__(self) -> str:
        model = MODELS[self.kind]
        formula = model.get("formula")
        terms = ", by set size and person" if formula is _BY_SIZE else f", {formula}"
        return f"{self.kind}{terms * bool(formula)}, n={self.n:,}"

    def data(self) -> pd.DataFrame:
        rng, n = np.random.default_rng(self.n), self.n
        upper = rng.random(n) < 0.4
        match self.kind:
            case "memory":
                return _trials(rng, n, np.arange(1, 9), swaps=False)
            case "memory with swaps":
                return _trials(rng, n, np.array([2, 4, 6]), swaps=True)
            case "serosurvey":
                age, sex = rng.integers(1, 71, n), rng.choice(["f", "m"], n)
                upper = rng.random(n) < -0.85 * np.expm1(-age / (12 + 2 * (sex == "m")))
                y = rng.normal(3.5 * upper, 0.5 + upper / 5)
                return pd.DataFrame({"y": y, "age": age, "sex": sex})
            case "smooth circle":
                y = rng.vonmises(np.where(upper, 1.6, -1.5), np.where(upper, 8, 2))
            case "smooth line":
                y = np.where(upper, rng.normal(6, 1, n), rng.gamma(4, 0.5, n))
            case "lognormal":
                y = rng.lognormal(4 * upper, 0.5 + upper / 2)
            case "skew_normal":
                y = 5 * upper + stats.skewnorm.rvs(np.where(upper, -3, 3), random_state=rng)
            case _:
                y = 5 * upper + 0.6 * rng.standard_t(5, n)
        return pd.DataFrame({"y": y})


def _trials(rng: np.random.Generator, n: int, sizes: np.ndarray, swaps: bool) -> pd.DataFrame:
    person, size = np.arange(n) * PEOPLE // n, np.resize(sizes, n)
    own = rng.normal(0, 0.4, (3, PEOPLE))[:, person]
    odds = np.exp([3 - 0.4 * size + own[0], 0.1 * size - 0.7 + own[1], 0 * size])
    odds[1] *= swaps
    source = (rng.random(n) * odds.sum(axis=0) > odds.cumsum(axis=0)).sum(axis=0)
    others = rng.uniform(-np.pi, np.pi, (n, len(OTHERS)))
    error = rng.vonmises(0, np.exp(2.8 - 0.15 * size + own[2]) * (source < 2))
    table = pd.DataFrame(np.where(size[:, None] > np.arange(1, 6), others, np.nan), columns=OTHERS)
    return table.assign(y=wrap(error + (source == 1) * others[:, 0]), id=person, size=size)
