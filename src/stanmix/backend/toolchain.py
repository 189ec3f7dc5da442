"""Find a CmdStan, and work out what its makefiles need in order to compile."""

import os
import platform
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

OLDEST_VERSION = (2, 37)
OLDEST_VERSION_TEXT = ".".join(map(str, OLDEST_VERSION))
# The one that is installed. --O1 has given wrong gradients, so run the tests before raising it.
TESTED_VERSION = "2.39.0"
EXECUTABLE_SUFFIX = ".exe" if os.name == "nt" else ""

# Make reads every environment variable as a setting. A conda toolchain is complete in itself, so
# it sees only what Python needs to start and what macOS needs to find its SDK.
_NEEDED_BY_CONDA = re.compile(
    r"HOME|LANG|LC_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH|SDKROOT|DEVELOPER_DIR|CONDA_BUILD_SYSROOT"
)
# Any other may rely on the user's environment, but not on that of an enclosing make.
_SET_BY_MAKE = re.compile(r"MAKE\w+|MFLAGS|GNUMAKEFLAGS")


@dataclass(frozen=True)
class Toolchain:
    """A built CmdStan."""

    cmdstan: Path
    version: tuple[int, ...]

    def environment(self) -> dict[str, str]:
        """The whole environment in which to compile."""
        compiler = self._conda_compiler()
        if compiler is None:
            inherited = {k: v for k, v in os.environ.items() if not _SET_BY_MAKE.fullmatch(k)}
            return inherited | {"CMDSTAN": str(self.cmdstan)}
        inherited = {k: v for k, v in os.environ.items() if _NEEDED_BY_CONDA.fullmatch(k)}
        if platform.system() == "Darwin":
            inherited["SDKROOT"] = _macos_sdk()
        return inherited | {
            "CMDSTAN": str(self.cmdstan),
            "PATH": os.pathsep.join([str(compiler.parent), *os.get_exec_path()]),
            "CXX": compiler.name,  # Not its path, which make would split at a space.
        }

    def make_variables(self) -> dict[str, str]:
        """Overrides for CmdStan's make/local."""
        if self._conda_compiler() is None:
            return {}
        # Conda writes these paths at install time, so they are stale in a cache that has moved.
        # The makefiles quote the second but not the first.
        prefix = self.cmdstan.parent.parent
        paths = {"TBB_INC": shlex.quote(str(prefix / "include")), "TBB_LIB": str(prefix / "lib")}
        # Conda's GCC then shares the slowest part of a compile among the cores.
        parallel = dict.fromkeys(("CXXFLAGS_FLTO", "LDFLAGS_FLTO"), "-flto=auto")
        return paths | (parallel if platform.system() == "Linux" else {})

    def _conda_compiler(self) -> Path | None:
        """The compiler that conda installs beside CmdStan, if this one came from conda."""
        programs = self.cmdstan.parent
        if not (programs.parent / "conda-meta").is_dir():
            return None
        compilers = [*programs.glob("*-conda-*-c++"), *programs.glob("*-apple-*-clang++")]
        return compilers[0] if compilers else None


def _macos_sdk() -> str:
    """Where the system's headers are. Apple's clang finds them itself, but conda's does not."""
    if chosen := os.environ.get("SDKROOT") or os.environ.get("CONDA_BUILD_SYSROOT"):
        return chosen
    command = ["xcrun", "--sdk", "macosx", "--show-sdk-path"]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as error:
        cause = str(error)
    else:
        if answer.returncode == 0 and (sdk := answer.stdout.strip()):
            return sdk
        cause = answer.stderr.strip() or "it printed no path"
    raise RuntimeError(
        f"Compiling needs the macOS SDK, and xcrun found none ({cause}). "
        "Run `xcode-select --install`, or set SDKROOT to an SDK's folder."
    )


def find_toolchain(cache: Path) -> Toolchain | None:
    """The first usable of: CMDSTAN, the newest in ~/.cmdstan, and the one in the cache."""
    chosen = os.environ.get("CMDSTAN")
    if chosen and (toolchain := toolchain_at(Path(chosen).expanduser())):
        return toolchain
    releases = Path(os.path.expanduser("~/.cmdstan")).glob("cmdstan-*")  # noqa: PTH111 (no home is fine)
    usable = filter(None, map(toolchain_at, releases))
    newest = max(usable, key=lambda toolchain: toolchain.version, default=None)
    return newest or toolchain_at(cached_prefix(cache) / "bin" / "cmdstan")


def cached_prefix(cache: Path) -> Path:
    """The conda environment that stanmix installs."""
    return cache / "toolchain"


def toolchain_at(cmdstan: Path) -> Toolchain | None:
    """The CmdStan in a folder, unless it is absent, not yet built or too old."""
    try:
        makefile = (cmdstan / "makefile").read_bytes()
    except OSError:
        return None
    declared = re.search(rb"CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", makefile)
    if not declared or not (cmdstan / "bin" / f"stanc{EXECUTABLE_SUFFIX}").exists():
        return None
    version = tuple(map(int, declared.groups()))
    return Toolchain(cmdstan.resolve(), version) if version >= OLDEST_VERSION else None
