"""The hardware and software that a run used."""

import os
import platform
import re
import sys
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.ess import CORES
from stanmix.backend.cache import cache_directory
from stanmix.backend.toolchain import find_toolchain

PACKAGES = (
    "stanmix",
    "numpy",
    "scipy",
    "pandas",
    "cmdstanpy",
    "plotnine",
    "pymc",
    "nutpie",
    "numba",
    "numpyro",
    "jax",
    "scikit-learn",
    "pycircstat2",
)


def limit_cores() -> None:
    """Hold this process and its children to the same cores, where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])


def proc_field(file: str, field: str) -> str | None:
    """A value from Linux's /proc, or None elsewhere."""
    path = Path("/proc", file)
    found = path.exists() and re.search(rf"^{field}\s*:\s*(.+)$", path.read_text(), re.MULTILINE)
    return found[1] if found else None


def peak_megabytes() -> float:
    """This process's peak resident memory."""
    # On Linux, ru_maxrss starts from the peak of the parent, which here has loaded the peers.
    if peak := proc_field("self/status", "VmHWM"):
        return int(peak.removesuffix("kB")) * 1024 / 1e6
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def describe() -> str:
    processor = proc_field("cpuinfo", "model name") or platform.processor()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    installed = {package.name.lower(): package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    if toolchain := find_toolchain(cache_directory()):
        versions += f", CmdStan {'.'.join(map(str, toolchain.version))}"
    return (
        f"Hardware: {processor}, {cores} cores, {memory:.0f} GB, "
        f"{platform.system()} {platform.machine()}.\n\n"
        f"Versions: Python {platform.python_version()}, {versions}."
    )
