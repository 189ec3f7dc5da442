"""Where the toolchain and the compiled programs live, and how to write there safely."""

import os
import shutil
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


@contextmanager
def scratch_directory(parent: Path, prefix: str = "partial-") -> Iterator[Path]:
    """A temporary folder, made after removing those that killed runs left behind.

    The caller must have exclusive access to the cache, or a live folder could be removed.
    """
    for abandoned in parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name:
        yield Path(name)
