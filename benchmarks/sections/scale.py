"""stanmix alone on millions of rows, each case in a new process so that its memory is its own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks import ours
from benchmarks.cases import Case
from benchmarks.harness import Benchmark, Settings, in_new_process
from benchmarks.peers.runs import NUTPIE
from benchmarks.sections.sampling import MEDIUM, peer_rate
from benchmarks.table import RATE, Row, number, under, versus

MILLION = 1_000_000
CASES = (
    Case("normal", 2, MILLION, groups=5),
    Case("von_mises", 2, MILLION),
    Case("wrapped_cauchy", 2, MILLION),
    Case("normal", 2, 10 * MILLION, groups=5),
    Case("von_mises", 2, 10 * MILLION),
)


def rate_and_memory(case: Case, seeds: range) -> tuple[float, float]:
    """The data count as memory; drawing them does not."""
    return in_new_process(partial(ours.rate, case, case.data(), seeds))


def measure(case: Case, settings: Settings, name: str) -> list[Row]:
    if case.n > MILLION:
        rate, megabytes = rate_and_memory(case, settings.seeds[:1])
        speed, limit = Row(f"{name} (1 seed)", f"{number(rate)} {RATE}"), 2000
    else:
        rate, megabytes = rate_and_memory(case, settings.seeds)
        label, peer = peer_rate(NUTPIE, replace(case, n=MEDIUM), settings)
        speed, limit = versus(name, RATE, rate, f"{label} at n={MEDIUM:,}", peer, 2), 500
    return [speed, under(f"{name}: peak memory", "MB", megabytes, limit)]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for case in CASES:
        yield Benchmark(str(case), partial(measure, case, settings))
