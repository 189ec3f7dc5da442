"""Fits with more components than the data have. Run as a script, it prints each one's seconds and
whether it converged, with whichever stanmix is first on the path.
"""

import json
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np

import stanmix as sm
from benchmarks.cases import COMPONENTS, WEIGHTS, Floats, wrap


@dataclass(frozen=True)
class Spare:
    family: str
    true_k: int
    k: int
    n: int

    def __str__(self) -> str:
        return f"{self.family}, k={self.k} for {self.true_k}, n={self.n}"

    def data(self, seed: int) -> Floats:
        rng = np.random.default_rng([seed, self.n, self.k])
        own = rng.choice(2, self.n, p=WEIGHTS[2]) * (self.true_k - 1)
        mu, spread = np.array(COMPONENTS[self.family, 2, False])[:, own]
        if self.family == "normal":
            return rng.normal(mu, spread)
        if self.family == "von_mises":
            return rng.vonmises(mu, spread)
        return wrap(mu - np.log(spread) * rng.standard_cauchy(self.n))

    def fit(self, seed: int) -> tuple[float, bool]:
        y, start = self.data(seed), time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            fit = sm.estimate(y, self.family, k=self.k, seed=seed, progress=False)
        return time.perf_counter() - start, bool(fit.diagnostics.ok)


CASES = (
    Spare("normal", 1, 2, 300),
    Spare("normal", 2, 3, 500),
    Spare("normal", 2, 4, 250),
    Spare("von_mises", 1, 2, 300),
    Spare("von_mises", 2, 3, 500),
    Spare("von_mises", 2, 4, 250),
    Spare("wrapped_cauchy", 2, 3, 400),
)

if __name__ == "__main__":
    case, seeds = CASES[int(sys.argv[1])], map(int, sys.argv[2:])
    # An untimed fit compiles the program and loads what stanmix imports late.
    Spare(case.family, 2, 2, 300).fit(0)
    print(json.dumps([case.fit(seed) for seed in seeds]))
