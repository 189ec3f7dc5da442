"""Install conda-forge's CmdStan, with its compiler, into the cache."""

import os
import shutil
from pathlib import Path

from stanmix.backend.cache import scratch_directory
from stanmix.backend.progress import announce
from stanmix.backend.supervisor import WorkerError, run_worker
from stanmix.backend.toolchain import OLDEST_VERSION_TEXT, Toolchain, cached_prefix, toolchain_at

_USE_YOUR_OWN = f"set CMDSTAN to a built CmdStan {OLDEST_VERSION_TEXT} or later"


def install_toolchain(cache: Path) -> Toolchain:
    """Download and install. The caller must have exclusive access to the cache."""
    absence = _describe_absence()
    if os.environ.get("STANMIX_NO_DOWNLOAD", "").lower() not in ("", "0", "false"):
        raise RuntimeError(
            f"{absence}, and STANMIX_NO_DOWNLOAD forbids downloading one. "
            f"Unset it and run stanmix.setup() with a network connection, or {_USE_YOUR_OWN}."
        )
    if os.name == "nt":
        raise RuntimeError(
            f"{absence}, and stanmix cannot install one on Windows. Use WSL, or {_USE_YOUR_OWN}."
        )

    prefix = cached_prefix(cache)
    announce(
        f"{absence}. Installing CmdStan and a C++ compiler from conda-forge into {prefix} "
        "(once: 210 MB to download, 1 GB on disk). STANMIX_NO_DOWNLOAD=1 forbids this."
    )
    with scratch_directory(cache) as scratch:
        staged = scratch / "prefix"
        job = {
            "requirement": f"cmdstan >={OLDEST_VERSION_TEXT},<3",
            "staged": str(staged),
            "destination": str(prefix),
        }
        try:
            run_worker("install", job, scratch, os.environ, "Installing CmdStan")
        except WorkerError as error:
            raise RuntimeError(
                f"{absence}, and installing one from conda-forge failed. Run stanmix.setup() "
                f"with a network connection (set HTTPS_PROXY behind a proxy), or {_USE_YOUR_OWN}. "
                f"The cause:\n{error}"
            ) from None
        _remove_compiler_rpath(staged, prefix)
        shutil.rmtree(prefix, ignore_errors=True)  # The remains of one that was partly deleted.
        staged.rename(prefix)

    toolchain = toolchain_at(prefix / "bin" / "cmdstan")
    if toolchain is None:
        raise RuntimeError(f"conda-forge left no usable CmdStan in {prefix}; {_USE_YOUR_OWN}.")
    return toolchain


def _describe_absence() -> str:
    absence = f"No CmdStan {OLDEST_VERSION_TEXT} or later was found"
    chosen = os.environ.get("CMDSTAN")
    return f"{absence} (CMDSTAN={chosen} is missing, unbuilt or too old)" if chosen else absence


def _remove_compiler_rpath(staged: Path, prefix: Path) -> None:
    """Conda's GCC hands the linker this path unquoted, so a space in it breaks every link.

    Nothing is lost: CmdStan passes the same folder, quoted, as the home of TBB.
    """
    for specs in staged.glob("lib/gcc/*/*/specs"):
        specs.write_bytes(specs.read_bytes().replace(os.fsencode(f"-rpath {prefix}/lib"), b""))
