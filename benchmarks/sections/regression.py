"""Minimum bulk ESS per second where every row has its own covariates."""

from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from statistics import median

import stanmix as sm
from benchmarks.ess import CHAINS, DRAWS, min_bulk_ess
from benchmarks.harness import Benchmark, Settings, in_new_process, timed
from benchmarks.peers import runs
from benchmarks.slopes import Slopes
from benchmarks.table import RATE, Row, under, versus

LARGE = 100_000
# Each case, the one that the peer is run on, and the ratio wanted.
CASES = (
    (Slopes(1000), Slopes(1000), 2),
    (Slopes(2000), Slopes(2000), 2),
    (Slopes(2000, 20), Slopes(2000, 20), 2),
    (Slopes(LARGE), Slopes(LARGE), 50),
    (Slopes(1_000_000), Slopes(2000), 0.5),
)


def our_rate(case: Slopes, seeds: range) -> float:
    call = partial(sm.estimate, "y", "normal", k=2, formula=case.formula, progress=False)
    call(data=Slopes(500, case.plates).data())
    fits = (timed(partial(call, data=case.data(), seed=seed)) for seed in seeds)
    return median(
        min_bulk_ess(fit.draws.to_numpy().reshape(CHAINS, DRAWS, -1)) / seconds
        for fit, seconds in fits
    )


@cache
def peer_rate(case: Slopes, seeds: range) -> float:
    samplers = import_module("benchmarks.peers.pymc_slopes").samplers(case)
    if case.n >= LARGE:
        return runs.best_rate(samplers, runs.SHORT, seeds[:1])
    return runs.best_rate(samplers, runs.FULL, seeds)


def compare(
    case: Slopes, theirs: Slopes, target: float, settings: Settings, name: str
) -> list[Row]:
    peer = peer_rate(theirs, settings.seeds) if settings.can_run("nutpie") else None
    label = "nutpie" + f" at n={theirs.n:,}" * (theirs != case)
    label += f" (shortened: {runs.SHORT.chains} chains, 1 seed)" * (theirs.n >= LARGE)
    rate, megabytes = in_new_process(partial(our_rate, case, settings.seeds))
    memory = [under(f"{name}: peak memory", "MB", megabytes, 1000)] * (case.n > LARGE)
    return [versus(name, RATE, rate, label, peer, target), *memory]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    return (Benchmark(str(row[0]), partial(compare, *row, settings)) for row in CASES)
