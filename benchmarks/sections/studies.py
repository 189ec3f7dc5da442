"""Minimum bulk ESS per second on whole studies, and in the families that have a shape."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from statistics import median

import numpy as np

import stanmix as sm
from benchmarks.ess import CHAINS, DRAWS, min_bulk_ess
from benchmarks.harness import Benchmark, Settings, timed
from benchmarks.peers import runs
from benchmarks.studies import DENSITY_AT, MODELS, Study
from benchmarks.table import RATE, Row, versus

# Each study, the rows that the peer is given, and the ratio wanted.
CASES = (
    (Study("memory", 15_360), 15_360, 2),
    (Study("memory with swaps", 7200), 7200, 2),
    (Study("serosurvey", 3000), 3000, 10),
    (Study("smooth circle", 200), 200, 10),
    (Study("smooth circle", 2000), 2000, 10),
    (Study("smooth line", 2000), 2000, 10),
    (Study("lognormal", 1_000_000), 5000, 2),
    (Study("skew_normal", 1_000_000), 5000, 2),
    (Study("student_t", 1_000_000), 5000, 2),
)


def our_rate(study: Study, seeds: range) -> float:
    model = MODELS[study.kind]
    call = partial(sm.estimate, "y", progress=False, **model)
    # An untimed fit compiles the program and loads what stanmix imports late.
    call(data=replace(study, n=480).data())

    def one(seed: int) -> float:
        fit, seconds = timed(partial(call, data=study.data(), seed=seed))
        draws = fit.draws.to_numpy()
        if model.get("k") == "smooth":
            curves = fit.density(DENSITY_AT[study.kind], draws=len(draws))["density"].to_numpy()
            draws = np.hstack([draws, curves.reshape(len(draws), -1)])
        return min_bulk_ess(draws.reshape(CHAINS, DRAWS, -1)) / seconds

    return median(map(one, seeds))


def compare(study: Study, rows: int, target: float, settings: Settings, name: str) -> list[Row]:
    peer = None
    if settings.can_run("nutpie"):
        samplers = import_module("benchmarks.peers.pymc_studies").samplers(replace(study, n=rows))
        peer = runs.best_rate(samplers, runs.FULL, settings.seeds)
    label = "nutpie" + f" at n={rows:,}" * (rows != study.n)
    return [versus(name, RATE, our_rate(study, settings.seeds), label, peer, target)]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    return (Benchmark(str(row[0]), partial(compare, *row, settings)) for row in CASES)
