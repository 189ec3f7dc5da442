"""What a user waits for: imports, a new process, the first fit, and the mastiff example."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import stanmix as sm
from benchmarks.cases import Case
from benchmarks.harness import Benchmark, Settings, median_seconds, python, timed
from benchmarks.table import Row, number, under, verdict, versus
from stanmix.backend.cache import cache_directory
from stanmix.backend.toolchain import find_toolchain

CASE = Case("normal", 2, 500, groups=5)
PRELUDE = f"from benchmarks.cases import Case; case = {CASE!r}"
STANMIX_SCRIPT = f"""{PRELUDE}
import stanmix as sm
y, group = case.data()
print(sm.estimate(y, case.family, k=case.k, groups=group, seed=1, progress=False).summary())
"""
NUTPIE_SCRIPT = f"""{PRELUDE}
import arviz, nutpie
from benchmarks.peers.pymc_nutpie import compile_model
from benchmarks.peers.runs import PARAMETERS
trace = nutpie.sample(compile_model(case), chains=4, seed=1, progress_bar=False)
print(arviz.summary(trace, var_names=list(PARAMETERS)))
"""
IMPORT_LIMIT = 1.5  # times the time that pandas takes


def script_seconds(script: str, repeats: int) -> float:
    """Median time of a new process, after one run that fills the caches on disk."""
    run = partial(python, "-c", script)
    run()
    return median_seconds(run, repeats)


def new_process(settings: Settings, name: str) -> list[Row]:
    repeats = len(settings.seeds)
    seconds = script_seconds(STANMIX_SCRIPT, repeats)
    peer = script_seconds(NUTPIE_SCRIPT, repeats) if settings.can_run("nutpie") else None
    return [versus(name, "s", seconds, "PyMC + nutpie", peer, 3)]


def imports(settings: Settings, name: str) -> list[Row]:
    repeats = 2 * len(settings.seeds)
    seconds, peer = (script_seconds(f"import {each}", repeats) for each in ("stanmix", "pandas"))
    return [versus(name, "s", seconds, "import pandas", peer, 1 / IMPORT_LIMIT)]


def first_fit(name: str) -> list[Row]:
    """Compile and fit. CmdStan is already there: its download would time the network."""
    python("-c", STANMIX_SCRIPT)
    toolchain = find_toolchain(cache_directory())
    assert toolchain is not None
    with TemporaryDirectory() as cache:
        env = os.environ | {"STANMIX_CACHE": cache, "CMDSTAN": str(toolchain.cmdstan)}
        _, seconds = timed(lambda: python("-c", STANMIX_SCRIPT, env=env))
        files = (path for path in Path(cache, "programs").rglob("*") if path.is_file())
        programs = sum(os.access(path, os.X_OK) for path in files)
    shown = f"{number(seconds)} s, {programs} compiled"
    return [Row(name, shown, target="1 program", met=verdict(programs == 1))]


def mastiff_example(n: int) -> Any:
    sim = sm.simulate_mixture_of_two_normals(n=n, groups=list("ABCDE"), sd_groups=2, seed=1)
    bounds = {
        "mu_0": (-10, 10),
        "mu_1": (-10, 10),
        "sd_0": (0, 5),
        "sd_1": (0, 5),
        "sd_groups": (0, 3),
        "p": (0, 1),
    }
    fit = sm.estimate_mixture_of_two_normals(
        sim.data["y"], prior_boundaries=bounds, groups=sim.data["group"], seed=1
    )
    return sm.plot_posterior(fit, prior_samples=fit.sample_prior(), true_param_values=sim.params)


def mastiff(n: int, limit: float, settings: Settings, name: str) -> list[Row]:
    mastiff_example(CASE.n)  # Compile and import.
    seconds = median_seconds(partial(mastiff_example, n), len(settings.seeds))
    return [under(name, "s", seconds, limit)]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    yield Benchmark(f"new process to printed summary, n={CASE.n}", partial(new_process, settings))
    yield Benchmark("import stanmix", partial(imports, settings))
    yield Benchmark("first fit, empty cache, CmdStan installed", first_fit)
    for n, limit in ((500, 2), (1_000_000, 10)):
        yield Benchmark(f"mastiff example, n={n:,}", partial(mastiff, n, limit, settings))
