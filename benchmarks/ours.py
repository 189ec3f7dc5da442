"""The stanmix side of the sampling cases: whole `estimate` calls at default settings."""

from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import stanmix as sm
from benchmarks.cases import Case, Data
from benchmarks.ess import CHAINS, DRAWS, min_bulk_ess
from benchmarks.harness import timed


def estimate(case: Case, data: Data, seed: int = 1, **options: Any) -> Any:
    return sm.estimate(
        data.y, case.family, k=case.k, groups=data.group, seed=seed, progress=False, **options
    )


def rate(case: Case, data: Data, seeds: range) -> float:
    """Median over seeds of minimum bulk ESS per second."""
    # An untimed fit compiles the program and loads what stanmix imports late.
    small = replace(case, n=500)
    estimate(small, small.data())

    def one(seed: int) -> float:
        fit, seconds = timed(partial(estimate, case, data, seed))
        return min_bulk_ess(fit.draws.to_numpy().reshape(CHAINS, DRAWS, -1)) / seconds

    return median(map(one, seeds))
