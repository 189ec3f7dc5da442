"""stanmix alone on millions of rows, each case in a new process so that its memory is its own."""

import json
import pickle
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import machine, ours
from benchmarks.cases import Case
from benchmarks.harness import Benchmark, Settings, python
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


def in_new_process(case: Case, seeds: range) -> tuple[float, float]:
    """ESS per second and peak megabytes. The data count as memory; drawing them does not."""
    with TemporaryDirectory() as folder:
        job = Path(folder, "job.pickle")
        job.write_bytes(pickle.dumps((case, case.data(), seeds), pickle.HIGHEST_PROTOCOL))
        rate, megabytes = json.loads(python("-m", __name__, str(job)).splitlines()[-1])
    return rate, megabytes


def measure(case: Case, settings: Settings, name: str) -> list[Row]:
    if case.n > MILLION:
        rate, megabytes = in_new_process(case, settings.seeds[:1])
        speed, limit = Row(f"{name} (1 seed)", f"{number(rate)} {RATE}"), 2000
    else:
        rate, megabytes = in_new_process(case, settings.seeds)
        label, peer = peer_rate(NUTPIE, replace(case, n=MEDIUM), settings)
        speed, limit = versus(name, RATE, rate, f"{label} at n={MEDIUM:,}", peer, 2), 500
    return [speed, under(f"{name}: peak memory", "MB", megabytes, limit)]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for case in CASES:
        yield Benchmark(str(case), partial(measure, case, settings))


if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as file:
        print(json.dumps([ours.rate(*pickle.load(file)), machine.peak_megabytes()]))
