"""The child process that installs and compiles; supervisor.py runs it as a script.

CmdStanPy changes directory, reads os.environ and configures logging, and rattler needs an event
loop of its own, so neither may run in the user's process. Progress goes to stdout, a line at a
time, and the cause of a failure to stderr.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def install(requirement: str, staged: str, destination: str) -> None:
    """Create a conda environment in `staged` that will work once renamed to `destination`."""
    import asyncio

    import rattler
    from rattler.install import InstallerReporter

    class DownloadReporter(InstallerReporter):
        def __init__(self) -> None:
            self.received: dict[int, int] = {}
            self.megabytes = 0

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            self.received[download_idx] = progress
            megabytes = sum(self.received.values()) // 10**6
            if megabytes > self.megabytes:
                self.megabytes = megabytes
                print(f"{megabytes} MB downloaded", flush=True)

    async def solve_and_install() -> None:
        records = await rattler.solve(
            [os.environ["STANMIX_CONDA_CHANNEL"]],
            [requirement],
            gateway=rattler.Gateway(cache_dir=Path.cwd() / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            staged,
            alternative_target_prefix=destination,
            cache_dir=Path.cwd() / "packages",
            reporter=DownloadReporter(),  # type: ignore[abstract]  # The other hooks are optional.
        )

    asyncio.run(solve_and_install())


def compile_stan(source: str, stanc_options: dict[str, Any], cpp_options: dict[str, Any]) -> None:
    """Build the executable beside its source."""
    import cmdstanpy

    with cmdstanpy.disable_logging():
        cmdstanpy.compile_stan_file(source, stanc_options=stanc_options, cpp_options=cpp_options)


def kill_with_descendants(leader: int) -> None:
    """End a worker, and the make and compiler that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    kill_with_descendants(os.getpid())


def _main() -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    request = json.loads(sys.argv[1])
    sys.path.extend(request["import_path"])  # Some notebook hosts add their packages at run time.
    tasks: dict[str, Callable[..., None]] = {"install": install, "compile": compile_stan}
    status = 0
    try:
        tasks[request["task"]](**request["job"])
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # Rattler's threads can still call into Python while the interpreter shuts down, and crash it.
    os._exit(status)


if __name__ == "__main__":
    _main()
