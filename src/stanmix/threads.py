"""NumPy's linear algebra on one thread, for as long as a fit needs it.

A fit's matrices are small. On a busy machine, their threads would wait for each other far
longer than they work.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is shared by the process, so two threads could leave each other's in place."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with _controller().limit(limits=1, user_api="blas"):
        yield
