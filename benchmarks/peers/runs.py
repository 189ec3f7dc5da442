"""Turn a peer's runs into minimum bulk ESS per second."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import permutations
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.cases import Case, Floats, wrap
from benchmarks.ess import CHAINS, CORES, DRAWS, min_bulk_ess

# What a peer reports. Together these are the columns of stanmix's `Fit.draws`.
PARAMETERS = ("mu", "spread", "p", "sd_groups", "p_group")


class Length(NamedTuple):
    chains: int
    warmup: int
    draws: int


class Run(NamedTuple):
    draws: dict[str, Floats]  # (chain, draw, ...), with components last
    seconds: float  # warm-up and sampling, without compilation


Sampler = Callable[[Length, int], Run]


class Peer(NamedTuple):
    name: str
    package: str
    module: str  # has `samplers(case) -> list[Sampler]`, one for each setting worth trying


NUTPIE = Peer("nutpie", "nutpie", "benchmarks.peers.pymc_nutpie")
NUMPYRO = Peer("NumPyro", "numpyro", "benchmarks.peers.numpyro_nuts")
PLAIN_STAN = Peer("plain Stan", "cmdstanpy", "benchmarks.peers.plain_stan")

# Every peer gets nutpie's default warm-up. It is enough here, and Stan's 1,000 would cost more.
FULL = Length(CHAINS, warmup=400, draws=DRAWS)
# Fewer chains, not shorter ones: both cores stay busy and warm-up keeps its share of the time,
# so the rate needs no scaling. A shorter warm-up would adapt worse and understate the peer.
SHORT = FULL._replace(chains=CORES)


@cache
def rate(peer: Peer, case: Case, length: Length, seeds: range) -> float:
    samplers = import_module(peer.module).samplers(case)
    return best_rate(samplers, length, seeds, case.truth().mu if case.circular else None)


def best_rate(
    samplers: list[Sampler], length: Length, seeds: range, angles: Floats | None = None
) -> float:
    """Of the best sampler: the median over seeds of minimum bulk ESS per second."""
    by_sampler = ([sample(length, seed) for seed in seeds] for sample in samplers)
    return max(median(ess(run, angles) / run.seconds for run in runs) for runs in by_sampler)


def ess(run: Run, angles: Floats | None) -> float:
    draws = run.draws if angles is None else aligned(run.draws, angles)
    columns = [values.reshape(*values.shape[:2], -1) for values in draws.values()]
    return min_bulk_ess(np.concatenate(columns, axis=-1))


def aligned(draws: dict[str, Floats], true_mu: Floats) -> dict[str, Floats]:
    """Undo label switching and whole turns, neither of which is a sampler's fault."""
    orders = np.array(list(permutations(range(len(true_mu)))))
    closeness = np.cos(draws["mu"][..., orders] - true_mu).sum(axis=-1)
    order = orders[closeness.argmax(axis=-1)]
    ordered = {name: np.take_along_axis(values, order, axis=-1) for name, values in draws.items()}
    return ordered | {"mu": true_mu + wrap(ordered["mu"] - true_mu)}
