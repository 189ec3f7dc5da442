"""Run a job of worker.py in a child process that never outlives the call."""

import errno
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from stanmix.backend import worker
from stanmix.backend.progress import status_line

_REFRESH_SECONDS = 0.5
_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT)


class WorkerError(Exception):
    """A job failed. The message is the cause, in the words of the tool that failed."""


def run_worker(
    task: str,
    job: Mapping[str, object],
    scratch: Path,
    environment: Mapping[str, str],
    activity: str,
) -> None:
    """Call one of the worker's tasks, with `scratch` as its working and temporary folder."""
    import_path = [str(Path(entry).absolute()) for entry in sys.path]
    request = json.dumps({"task": task, "job": job, "import_path": import_path})
    # Nothing is written to this pipe. It closes when this process dies, even by SIGKILL, and
    # that tells the worker to stop.
    watched_end, held_end = os.pipe()
    with (
        os.fdopen(watched_end) as lifeline,
        os.fdopen(held_end, "w"),
        status_line(activity) as show,
        subprocess.Popen(
            # As a script, the worker does not pay for importing stanmix. -P keeps the modules
            # beside it from shadowing others.
            [sys.executable, "-P", worker.__file__, request],
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=scratch,
            env={**environment, "TMPDIR": str(scratch)},
            start_new_session=True,
        ) as process,
    ):
        try:
            complaint = _wait(process, show)
        except BaseException:
            worker.kill_with_descendants(process.pid)
            raise
        if process.returncode < 0:  # It was killed, so its compiler may still be running.
            worker.kill_with_descendants(process.pid)
            complaint = f"The process was stopped: {signal.strsignal(-process.returncode)}."

    if process.returncode != 0:
        for code in _NO_SPACE_ERRORS:
            if os.strerror(code) in complaint:
                raise OSError(code, os.strerror(code), str(scratch.parent))
        raise WorkerError(complaint)


def _wait(process: subprocess.Popen[bytes], show: Callable[[str], None]) -> str:
    """Show the worker's latest line of output until it ends, and return its stderr."""
    while True:
        try:
            return process.communicate(timeout=_REFRESH_SECONDS)[1].decode(errors="replace").strip()
        except subprocess.TimeoutExpired as running:
            output = (running.output or b"").decode(errors="replace")
            show(output.strip().rpartition("\n")[2])
