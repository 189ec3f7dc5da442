"""Turn the text of a Stan program into an executable."""

import hashlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from stanmix.backend.cache import scratch_directory
from stanmix.backend.progress import announce
from stanmix.backend.supervisor import WorkerError, run_worker
from stanmix.backend.toolchain import EXECUTABLE_SUFFIX, Toolchain

STANC_OPTIONS = {"O1": True}
CPP_OPTIONS = {
    # Without Eigen's assertions, and with more room to inline, -O2 samples faster than -O3.
    "O": "2",
    "CXXFLAGS_OPTIM": (
        "-DNDEBUG -DSTAN_NO_RANGE_CHECKS -fno-math-errno -fvisibility=hidden "
        "--param=inline-unit-growth=200"
    ),
    # A precompiled header doubles the time of the first compile and takes 900 MB.
    "PRECOMPILED_HEADERS": "false",
}
# Most programs multiply only thin matrices, for which Eigen's blocking costs more than it saves.
_NO_BLOCKING, _WIDE_PROGRAMS = " -DEIGEN_GEMM_TO_COEFFBASED_THRESHOLD=1000000", {"smooth"}

_SAFE_FOR_MAKE = re.compile(r"([A-Z]:)?[\w./\\-]+", re.ASCII)
_REPORTED_LINES = 15
_REPORTED_WIDTH = 200


def cpp_options(name: str) -> dict[str, str]:
    flags = CPP_OPTIONS["CXXFLAGS_OPTIM"] + _NO_BLOCKING * (name not in _WIDE_PROGRAMS)
    return CPP_OPTIONS | {"CXXFLAGS_OPTIM": flags}


def fingerprint(name: str, code: str, toolchain: Toolchain | None = None) -> str:
    """A short digest of everything that decides the executable. A wheel's has no toolchain."""
    built_by = (toolchain.version, str(toolchain.cmdstan)) if toolchain else ()
    return _digest(code, STANC_OPTIONS, cpp_options(name), *built_by)


def build(name: str, code: str, toolchain: Toolchain, cache: Path, target: Path) -> None:
    """Compile to `target`, in the cache, to which the caller must have exclusive access."""
    announce(f"compiling the {name} program (once; a minute or two).")
    # The lock guards one cache only, so another cache's folders must not look abandoned.
    prefix = f"stanmix-build-{_digest(str(cache))}-"
    with scratch_directory(_folder_safe_for_make(cache), prefix) as scratch:
        source = scratch / f"{name}.stan"
        source.write_text(code, encoding="utf-8")
        job = {
            "source": str(source),
            "stanc_options": STANC_OPTIONS,
            "cpp_options": cpp_options(name) | toolchain.make_variables(),
        }
        try:
            run_worker("compile", job, scratch, toolchain.environment(), f"Compiling {name}")
        except WorkerError as error:
            raise RuntimeError(
                f"Could not compile {source.name} with the CmdStan in {toolchain.cmdstan}:\n"
                f"{_first_errors(str(error))}\n"
                "If the program is not at fault, check that 3 GB of memory is free, then set "
                f"CMDSTAN to a CmdStan that works or delete {cache} to start afresh."
            ) from None

        # The build may be on another file system, and only a rename within one is atomic.
        target.parent.mkdir(exist_ok=True)
        with scratch_directory(cache) as staging:
            Path(shutil.move(source.with_suffix(EXECUTABLE_SUFFIX), staging)).replace(target)


def _folder_safe_for_make(cache: Path) -> Path:
    """Make cannot build a target whose path has a space, a quote or the like."""
    for candidate in (cache, tempfile.gettempdir(), "/tmp", "/var/tmp"):
        folder = Path(candidate).resolve()
        if _SAFE_FOR_MAKE.fullmatch(str(folder)) and os.access(folder, os.W_OK):
            return folder
    raise RuntimeError(
        "Compiling needs a writable folder whose path has no space or special character, "
        f"and neither {cache} nor {tempfile.gettempdir()} is one. Set TMPDIR to such a folder."
    )


def _first_errors(console: str) -> str:
    """The part of a long build log that says what went wrong."""
    # CmdStanPy closes the log with the command and a misreading of its exit status.
    lines = [line for line in console.partition("\nCommand [")[0].splitlines() if line.strip()]
    complaint = re.compile(r"\berror\b|\*\*\*|not found|No such file", re.IGNORECASE)
    first = next((i for i, line in enumerate(lines) if complaint.search(line)), 0)
    return "\n".join(line[:_REPORTED_WIDTH] for line in lines[first : first + _REPORTED_LINES])


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
