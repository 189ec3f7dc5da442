"""Compiled Stan programs: from the wheel or the cache, or else built on first use."""

import os
import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from stanmix.backend.cache import cache_directory, exclusive_access
from stanmix.backend.compilation import build, fingerprint
from stanmix.backend.installation import install_toolchain
from stanmix.backend.source import read_with_includes
from stanmix.backend.toolchain import EXECUTABLE_SUFFIX, Toolchain, find_toolchain

STAN_DIRECTORY = Path(str(resources.files("stanmix.stan")))
BUNDLED_DIRECTORY = Path(__file__).parents[1] / "compiled"


def executable(name: str) -> Path:
    """The compiled form of the package's program `<name>.stan`."""
    return compile_program(STAN_DIRECTORY / f"{name}.stan")


def program_text(name: str) -> str:
    """The package's program `<name>.stan`, with its includes expanded."""
    return read_with_includes(STAN_DIRECTORY / f"{name}.stan")


def program_names() -> list[str]:
    return sorted(source.stem for source in STAN_DIRECTORY.glob("*.stan"))


def compile_all(names: Iterable[str] | None = None) -> None:
    """Compile the named programs, or all of the package's, ahead of their first use."""
    for name in program_names() if names is None else names:
        executable(name)


def bundled_path(name: str, code: str) -> Path:
    """Where a wheel has this program. The text is in the name, so an edit never finds it."""
    return BUNDLED_DIRECTORY / f"{name}-{fingerprint(name, code)}"


def compile_program(source: Path) -> Path:
    """The compiled form of any Stan file, installing CmdStan first if there is none.

    Includes are relative to the file's folder, and line numbers in Stan's messages count the
    included lines. Nothing is remembered between calls, so a changed source, cache or CmdStan
    is always noticed.
    """
    code = read_with_includes(source)
    name = re.sub(r"\W", "_", source.stem, flags=re.ASCII)
    if os.access(bundled := bundled_path(name, code), os.X_OK):
        return bundled
    cache = cache_directory()

    def cached_path(toolchain: Toolchain) -> Path:
        digest = fingerprint(name, code, toolchain)
        return cache / "programs" / f"{name}-{digest}{EXECUTABLE_SUFFIX}"

    try:
        toolchain = find_toolchain(cache)
        if toolchain and (target := cached_path(toolchain)).exists():
            return target
        with exclusive_access(cache):
            # Look again: whoever held the lock may have done the work.
            toolchain = find_toolchain(cache) or install_toolchain(cache)
            target = cached_path(toolchain)
            if not target.exists():
                build(name, code, toolchain, cache, target)
            return target
    except OSError as error:
        raise RuntimeError(
            f"Could not prepare {source.name}: {error}. Free some space there, or set "
            f"STANMIX_CACHE (now {cache}) to a writable folder with 2 GB free."
        ) from None
