"""What the user sees on stderr during an install, a compile or a long run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def announce(message: str) -> None:
    # One write, so that lines from several threads stay whole.
    print(f"stanmix: {message}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def status_line(activity: str) -> Iterator[Callable[[str], None]]:
    """Show the elapsed time, and yield a function that refreshes it with a detail."""
    from tqdm import tqdm  # Slow to import, and a warm cache never needs it.

    # Redrawing a line would flood a log file. A notebook is no terminal, but redraws well.
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout = "{desc} [{elapsed}{postfix}]"
    with tqdm(desc=activity, bar_format=layout, leave=False, disable=not watched) as line:
        yield line.set_postfix_str
