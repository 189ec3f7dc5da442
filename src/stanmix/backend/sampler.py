"""Run a compiled program, one process for each chain.

CmdStanPy's `sample` would add about 45 ms to a fit of 100, write to os.environ and the logging
set-up, and leave its chains running when only Python is interrupted.
"""

import json
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.backend.output import ChainOutput, Variables, read_chain
from stanmix.backend.progress import announce

_QUIET_SECONDS = 5.0
_DISK_FULL = (
    "Stan could not save its draws, so the disk is probably full. "
    "Free some space in the temporary folder, or set TMPDIR to another."
)
_this_thread = threading.local()


@dataclass(frozen=True)
class Tuning:
    """Only the step size is adapted: the programs' parameters are already whitened."""

    warmup: int
    thin: int
    adapt_delta: float
    max_depth: int
    step_size: float | None = None  # given, and so not adapted


@dataclass(frozen=True)
class Chain:
    data: Mapping[str, Any]
    inits: Mapping[str, Any]
    step_size: float | None = None  # of a chain that is continued, and so needs no warm-up


@dataclass(frozen=True)
class Output:
    """Stan leaves out variables of size 0, and so does this."""

    statistics: Floats  # (chains, draws, STATISTICS)
    draws: Variables  # (chains, draws, ...) of the variables asked for
    last: Variables  # (chains, ...) of every variable


def stop_on(event: threading.Event) -> None:
    """Let `event` stop this thread's runs, since Ctrl-C reaches only the main thread."""
    _this_thread.stop = event


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """As numbers and lists. Stan lets empty arrays be left out, and JSON can't give their shape."""
    return {name: np.asarray(value).tolist() for name, value in values.items() if np.size(value)}


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(plain(values)))


def sample(
    executable: Path,
    chains: Sequence[Chain],
    tuning: Tuning,
    *,
    variables: Collection[str],
    digits: int,
    draws: int,
    seed: int,
    cores: int,
    progress: bool | None,
) -> Output:
    """Draws of the named variables, which Stan writes with that many significant digits.

    Each draw is the last of `tuning.thin` iterations, and its "diverging" counts them all.
    `progress` True shows Stan's own lines; None gives a brief one every few seconds.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="stanmix-") as folder:
            report = _Progress(progress, len(chains), tuning)
            run = _Run(executable, tuning, variables, digits, draws, seed, Path(folder), report)
            statistics, kept, last = zip(*run.all(chains, cores), strict=True)
            return Output(np.array(statistics), _stacked(kept), _stacked(last))
    except OSError as error:
        raise RuntimeError(
            f"Stan could not be run: {error.strerror}. Make sure that the temporary folder "
            "(TMPDIR) has free space, and that stanmix's cache may hold programs."
        ) from error


def _stacked(chains: Sequence[Variables]) -> Variables:
    return {name: np.array([chain[name] for chain in chains]) for name in chains[0]}


class _Progress:
    def __init__(self, wanted: bool | None, chains: int, tuning: Tuning) -> None:
        self.wanted, self.percent = wanted, [0] * chains
        again = f"the last run was poor; sampling {tuning.thin} times as long as usual"
        self.activity = "sampling" if tuning.thin == 1 else again
        self.due = time.monotonic() + _QUIET_SECONDS

    def update(self, chain: int, line: str) -> None:
        if self.wanted is False or not (found := re.match(r"Iteration.*\[ *(\d+)%", line)):
            return
        self.percent[chain - 1] = int(found[1])
        if self.wanted:
            announce(f"chain {chain}: {line.strip()}")
        elif time.monotonic() >= self.due:
            self.due = time.monotonic() + _QUIET_SECONDS
            announce(f"{self.activity}, {np.mean(self.percent):.0f}% done.")


class _Run:
    def __init__(
        self,
        executable: Path,
        tuning: Tuning,
        variables: Collection[str],
        digits: int,
        draws: int,
        seed: int,
        folder: Path,
        progress: _Progress,
    ) -> None:
        self.executable, self.tuning, self.draws, self.seed = executable, tuning, draws, seed
        self.variables, self.digits = variables, digits
        self.folder, self.progress = folder, progress
        self.processes: list[subprocess.Popen[str]] = []
        self.stopped = False
        self.lock = threading.Lock()

    def all(self, chains: Sequence[Chain], cores: int) -> list[ChainOutput]:
        # The spare threads start the next chains while the last ones' output is being read.
        self.free_cores = threading.Semaphore(cores)
        with ThreadPoolExecutor(2 * cores) as pool:
            try:
                files: dict[int, str] = {}
                futures = []
                for number, chain in enumerate(chains, 1):
                    if id(chain.data) not in files:
                        files[id(chain.data)] = f"data-{number}.json"
                        write_json(self.folder / files[id(chain.data)], chain.data)
                    write_json(self.folder / f"inits-{number}.json", chain.inits)
                    data = files[id(chain.data)]
                    futures.append(pool.submit(self._one, number, data, chain.step_size))
                stop = getattr(_this_thread, "stop", None)
                while True:
                    done, running = wait(futures, 0.1, FIRST_EXCEPTION)
                    results = [future.result() for future in futures if future in done]
                    if not running:
                        return results
                    if stop and stop.is_set():
                        raise RuntimeError("Sampling was stopped.")
            finally:
                # After Ctrl-C or a failed chain, the others must not run on.
                with self.lock:
                    self.stopped = True
                    for process in self.processes:
                        process.kill()

    def _arguments(self, step_size: float | None) -> list[str]:
        # Stan's own thinning would drop the divergences along with the draws.
        tuning, iterations = self.tuning, self.draws * self.tuning.thin
        warmup = 0 if step_size else tuning.warmup
        step_size = step_size or tuning.step_size
        adapt = "engaged=0" if step_size else f"delta={tuning.adapt_delta}"
        return (
            f"random seed={self.seed} sample num_samples={iterations} num_warmup={warmup} "
            f"adapt {adapt} algorithm=hmc metric=unit_e engine=nuts max_depth={tuning.max_depth} "
            f"stepsize={step_size or 0.5} "
            f"output refresh={max((iterations + warmup) // 10, 1)} sig_figs={self.digits}"
        ).split()

    def _one(self, number: int, data: str, step_size: float | None) -> ChainOutput:
        output = f"draws-{number}.csv"
        with self.free_cores:
            self._run_stan(number, data, step_size, output)
        try:
            return read_chain(self.folder / output, self.variables, self.draws, self.tuning.thin)
        except EOFError:
            raise RuntimeError(_DISK_FULL) from None

    def _run_stan(self, number: int, data: str, step_size: float | None, output: str) -> None:
        command = [str(self.executable), f"id={number}", "data", f"file={data}"]
        command += [f"init=inits-{number}.json", *self._arguments(step_size), f"file={output}"]
        with self.lock:
            if self.stopped:
                raise RuntimeError("Sampling was stopped.")
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            self.processes.append(process)
        last = ""
        with process:
            for line in process.stdout or ():
                last = line.strip() or last
                self.progress.update(number, line)
        if process.returncode:
            raise RuntimeError(_explanation(process.returncode, last))


def _explanation(code: int, last_line: str) -> str:
    if "iostream error" in last_line:
        return _DISK_FULL
    if code < 0:
        return (
            f"The Stan sampler crashed or was killed (signal {-code}). Check that the machine has "
            "memory and disk space to spare, and try again."
        )
    return (
        f"The Stan sampler stopped early ({last_line[:160] or f'exit code {code}'}). Check that "
        "`fixed` values and `priors` are in the units of y and suit the data."
    )
