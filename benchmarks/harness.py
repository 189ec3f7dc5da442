"""What every section shares: its settings, and ways to time a call or a new process."""

import json
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import stanmix as sm
from benchmarks import machine
from benchmarks.table import Row, number, under

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Benchmark:
    """A named case. `run` receives the name, to head its rows."""

    name: str
    run: Callable[[str], list[Row]]


@dataclass(frozen=True)
class Settings:
    seeds: range
    with_peers: bool

    def can_run(self, peer_package: str) -> bool:
        return self.with_peers and find_spec(peer_package) is not None


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    """The call's result and its wall-clock seconds."""
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def median_seconds(call: Callable[[], object], repeats: int) -> float:
    return median(timed(call)[1] for _ in range(repeats))


# How to prepare a call, and its target in seconds.
TimedCase = tuple[Callable[[], Callable[[], object]], float | None]


def timed_cases(
    cases: Mapping[str, TimedCase], programs: list[str], settings: Settings
) -> Iterator[Benchmark]:
    def run(name: str) -> list[Row]:
        sm.setup(programs)
        prepare, limit = cases[name]
        seconds = median_seconds(prepare(), len(settings.seeds))
        return [under(name, "s", seconds, limit) if limit else Row(name, f"{number(seconds)} s")]

    return (Benchmark(name, run) for name in cases)


def python(*arguments: str, env: Mapping[str, str] | None = None) -> str:
    """Run a new interpreter and return what it printed."""
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def in_new_process(job: Callable[[], float]) -> tuple[float, float]:
    """The job's result and its peak megabytes."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "job.pickle")
        path.write_bytes(pickle.dumps(job, pickle.HIGHEST_PROTOCOL))
        result, megabytes = json.loads(python("-m", __name__, str(path)).splitlines()[-1])
    return result, megabytes


if __name__ == "__main__":
    with Path(sys.argv[1]).open("rb") as file:
        print(json.dumps([pickle.load(file)(), machine.peak_megabytes()]))
