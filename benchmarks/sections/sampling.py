"""Minimum bulk ESS per second, beside the other samplers."""

from collections.abc import Iterator
from functools import partial

from benchmarks import ours
from benchmarks.cases import Case
from benchmarks.harness import Benchmark, Settings
from benchmarks.peers import runs
from benchmarks.peers.runs import NUMPYRO, NUTPIE, PLAIN_STAN, Peer
from benchmarks.table import RATE, Row, versus

SMALL = 500
MEDIUM = 5_000
LARGE = 100_000

# A covering set: each family meets each size, each k and both spacings.
CASES = (
    Case("normal", 2, SMALL, groups=5),
    Case("normal", 4, SMALL, groups=100),
    Case("von_mises", 2, 200),
    Case("von_mises", 4, SMALL, overlapping=True),
    Case("wrapped_cauchy", 2, 300, overlapping=True),
    Case("normal", 2, MEDIUM, groups=5),
    Case("normal", 2, MEDIUM, overlapping=True, groups=100),
    Case("normal", 4, MEDIUM, overlapping=True, groups=5),
    Case("von_mises", 2, MEDIUM),
    Case("wrapped_cauchy", 2, MEDIUM),
    Case("wrapped_cauchy", 4, MEDIUM),
    Case("normal", 2, LARGE, groups=5),
    Case("von_mises", 2, LARGE),
    Case("wrapped_cauchy", 2, LARGE, overlapping=True),
)


def targets(case: Case) -> dict[Peer, float | None]:
    """The peers that a case meets, and the ratio wanted over each."""
    if case.n >= LARGE:
        return {NUTPIE: 100}
    peers: dict[Peer, float | None] = dict.fromkeys((NUTPIE, NUMPYRO), 10 if case.n > SMALL else 2)
    return peers | ({PLAIN_STAN: 50} if case.n <= SMALL and case.k == 2 else {})


def peer_rate(peer: Peer, case: Case, settings: Settings) -> tuple[str, float | None]:
    """The peer's label, and its rate if it can run."""
    if not settings.can_run(peer.package):
        return peer.name, None
    if case.n >= LARGE:
        label = f"{peer.name} (shortened: {runs.SHORT.chains} chains, 1 seed)"
        return label, runs.rate(peer, case, runs.SHORT, settings.seeds[:1])
    return peer.name, runs.rate(peer, case, runs.FULL, settings.seeds)


def compare(case: Case, settings: Settings, name: str) -> list[Row]:
    rate = ours.rate(case, case.data(), settings.seeds)
    return [
        versus(name, RATE, rate, *peer_rate(peer, case, settings), target)
        for peer, target in targets(case).items()
    ]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for case in CASES:
        yield Benchmark(str(case), partial(compare, case, settings))
