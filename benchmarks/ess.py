"""The terms of the race: one run length and one estimator of ESS for every sampler."""

from benchmarks.cases import Floats

CHAINS = 4
DRAWS = 1000
CORES = 2


def min_bulk_ess(draws: Floats) -> float:
    """The least bulk ESS among the parameters of (chain, draw, parameter) draws."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min())
