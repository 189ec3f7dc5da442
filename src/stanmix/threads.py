"""How work shares the cores: in threads of our own, with NumPy's linear algebra on one.

A fit's matrices are small. On a busy machine, their threads would wait for each other far
longer than they work.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

# More would only wait for the interpreter between their calls to NumPy.
_MOST_THREADS = 4
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is shared by the process, so two threads could leave each other's in place."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with _controller().limit(limits=1, user_api="blas"):
        yield


def available_cores() -> int:
    return os.process_cpu_count() or 1


@one_blas_thread()
def in_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The function of each item, in order. Only a few items are made ahead of their turn."""
    threads = min(available_cores(), _MOST_THREADS)
    caller = copy_context()  # NumPy's error settings are kept there.
    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(lambda x: caller.copy().run(function, x), items, buffersize=2 * threads)
        return list(results)
