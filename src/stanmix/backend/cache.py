"""Where the toolchain and the compiled programs live, and how to write there safely."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from stanmix.backend.progress import announce


def cache_directory() -> Path:
    chosen = os.environ.get("STANMIX_CACHE")
    folder = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("stanmix")
    return folder.resolve()


@contextmanager
def exclusive_access(cache: Path) -> Iterator[None]:
    """Keep other threads and processes from writing to the cache.

    One lock covers every program: a compile takes gigabytes of memory, and the first one may
    also build parts of CmdStan that the others share.
    """
    from filelock import FileLock, Timeout  # Slow to import, and a warm cache never needs it.

    cache.mkdir(parents=True, exist_ok=True)
    _require_file_locks(cache)
    lock = FileLock(cache / "lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        announce(f"waiting for another install or compile in {cache}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _require_file_locks(cache: Path) -> None:
    """Without flock, filelock waits for ever, or uses a lock that a killed job can leave behind."""
    if sys.platform == "win32":
        return
    import fcntl

    # Nobody else has this file open, so a failure can't mean that the lock is taken.
    with tempfile.TemporaryFile(dir=cache) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise RuntimeError(
                f"The file system of {cache} can't lock files (flock: {error.strerror}), which "
                "installing and compiling need. Set STANMIX_CACHE to a folder on one that can, "
                "such as a local disk, or have this one mounted with flock."
            ) from None


@contextmanager
def scratch_directory(parent: Path, prefix: str = "partial-") -> Iterator[Path]:
    """A temporary folder, made after removing those that killed runs left behind.

    The caller must have exclusive access to the cache, or a live folder could be removed.
    """
    for abandoned in parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name:
        yield Path(name)
