"""Install conda-forge's CmdStan, with its compiler, into the cache."""

import os
import shutil
from pathlib import Path

from stanmix.backend.cache import scratch_directory
from stanmix.backend.channel import VARIABLE, Channel, chosen_channel
from stanmix.backend.progress import announce
from stanmix.backend.supervisor import WorkerError, run_worker
from stanmix.backend.toolchain import (
    OLDEST_VERSION_TEXT,
    TESTED_VERSION,
    Toolchain,
    cached_prefix,
    toolchain_at,
)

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

    prefix, channel = cached_prefix(cache), chosen_channel()
    announce(
        f"{absence}. Installing CmdStan {TESTED_VERSION} and a C++ compiler from {channel} into "
        f"{prefix} (once: 210 MB to download, 1 GB on disk). STANMIX_NO_DOWNLOAD=1 forbids this."
    )
    with scratch_directory(cache) as scratch:
        staged = scratch / "prefix"
        job = {
            "requirement": f"cmdstan =={TESTED_VERSION}",
            "staged": str(staged),
            "destination": str(prefix),
        }
        # Not in the job, since every user of the machine can read a command line.
        environment = {**os.environ, VARIABLE: channel.address}
        try:
            run_worker("install", job, scratch, environment, "Installing CmdStan")
        except WorkerError as error:
            raise RuntimeError(
                f"{absence}, and installing one from {channel} failed. {_remedy(channel)}, or "
                f"{_USE_YOUR_OWN}. The cause:\n{channel.censor(str(error))}"
            ) from None
        _forget_credentials(staged, channel)
        _remove_compiler_rpath(staged, prefix)
        shutil.rmtree(prefix, ignore_errors=True)  # The remains of one that was partly deleted.
        staged.rename(prefix)

    toolchain = toolchain_at(prefix / "bin" / "cmdstan")
    if toolchain is None:
        raise RuntimeError(f"{channel} left no usable CmdStan in {prefix}; {_USE_YOUR_OWN}.")
    return toolchain


def _describe_absence() -> str:
    absence = f"No CmdStan {OLDEST_VERSION_TEXT} or later was found"
    chosen = os.environ.get("CMDSTAN")
    return f"{absence} (CMDSTAN={chosen} is missing, unbuilt or too old)" if chosen else absence


def _remedy(channel: Channel) -> str:
    if channel.is_default:
        return (
            "Run stanmix.setup() with a network connection (set HTTPS_PROXY behind a proxy, or "
            f"{VARIABLE} to a mirror)"
        )
    return (
        f"Check the address and credentials in {VARIABLE}, and that it has conda-forge's "
        f"cmdstan {TESTED_VERSION} and its dependencies"
    )


def _forget_credentials(staged: Path, channel: Channel) -> None:
    """Conda's records say where each package came from, and a cache may be shared."""
    for record in staged.glob("conda-meta/*"):
        record.write_text(channel.censor(record.read_text(encoding="utf-8")), encoding="utf-8")


def _remove_compiler_rpath(staged: Path, prefix: Path) -> None:
    """Conda's GCC hands the linker this path unquoted, so a space in it breaks every link.

    Nothing is lost: CmdStan passes the same folder, quoted, as the home of TBB.
    """
    for specs in staged.glob("lib/gcc/*/*/specs"):
        specs.write_bytes(specs.read_bytes().replace(os.fsencode(f"-rpath {prefix}/lib"), b""))
