"""`maximum_likelihood` beside scikit-learn and pycircstat2: time, and the maximum reached."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np

import stanmix as sm
from benchmarks.cases import Case, Floats
from benchmarks.harness import Benchmark, Settings, timed
from benchmarks.peers.em import FITTERS, TOLERANCE, Estimate
from benchmarks.table import Row, verdict, versus

CASES = tuple(
    Case(family, 2, 100_000, overlapping) for family in FITTERS for overlapping in (False, True)
)


def log_likelihood(case: Case, y: Floats, estimate: Estimate) -> float:
    """SciPy scores both sides on the exact data, so neither is taken at its word."""
    from scipy import stats

    mu, spread, p = estimate
    components = stats.vonmises(spread, mu) if case.circular else stats.norm(mu, spread)
    return float(np.log(components.pdf(y[:, None]) @ p).sum())


def our_fit(case: Case, y: Floats, k: int, seed: int) -> Estimate:
    params = sm.maximum_likelihood(y, case.family, k=k).params
    names = ("mu", "kappa" if case.circular else "sd", "p")
    return Estimate(*(np.array([params[f"{name}_{j}"] for j in range(k)]) for name in names))


def measure(
    fit: Callable[[Floats, int, int], Estimate], case: Case, seeds: range
) -> tuple[float, float]:
    """The median seconds and the best log-likelihood."""
    y = case.data().y
    fit(y[:500], case.k, 0)  # Late imports stay off the clock.
    estimates, seconds = zip(*(timed(partial(fit, y, case.k, seed)) for seed in seeds), strict=True)
    return median(seconds), max(log_likelihood(case, y, each) for each in estimates)


def compare(case: Case, settings: Settings, name: str) -> list[Row]:
    peer = FITTERS[case.family]
    seconds, reached = measure(partial(our_fit, case), case, settings.seeds)
    if not settings.can_run(peer.package):
        return [versus(name, "s", seconds, peer.name, None, 2)]
    peer_seconds, peer_reached = measure(peer.fit, case, settings.seeds)
    return [
        versus(name, "s", seconds, peer.name, peer_seconds, 2),
        Row(
            f"{name}: log-likelihood",
            f"{reached:,.3f}",
            f"{peer.name}: {peer_reached:,.3f}",
            target=f"as high, to {TOLERANCE}",
            met=verdict(reached >= peer_reached - TOLERANCE),
        ),
    ]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for case in CASES:
        yield Benchmark(f"maximum_likelihood, {case}", partial(compare, case, settings))
