"""Checks of scalar arguments, and the size limits."""

from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_ROWS = 50_000_000
MAX_GROUPS = 5_000
MAX_COMPONENTS = 8
MAX_CHAINS = 64
MAX_DRAWS = 100_000
# Numbers held in one result, such as draws x groups x components: 1.6 GB.
MAX_CELLS = 200_000_000


def whole_number(value: Any, name: str, lowest: int, highest: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not (lowest <= int(value) <= highest)
    ):
        raise ValueError(
            f"`{name}` must be a whole number from {lowest:,} to {highest:,}; got {value!r}."
        )
    return int(value)


def finite_number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ValueError(f"`{name}` must be a finite number; got {value!r}.")
    return float(value)


def probability(value: Any, name: str) -> float:
    if not 0 < finite_number(value, name) < 1:
        raise ValueError(f"`{name}` must lie between 0 and 1, such as 0.95; got {value!r}.")
    return float(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"`{name}` must be True or False; got {value!r}.")
    return bool(value)


def pair(value: Any, name: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list | np.ndarray) or np.array(value, object).shape != (2,):
        raise ValueError(f"`{name}` must be a pair (lower, upper); got {value!r}.")
    return value[0], value[1]


def number_list(values: Any, name: str) -> list[float]:
    """One finite number, or a flat sequence of them."""
    return [finite_number(value, name) for value in np.atleast_1d(np.array(values, dtype=object))]


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise ValueError(
            f"`seed` must be a non-negative whole number or None; got {seed!r}."
        ) from None


def check_cells(cells: int, what: str, remedy: str) -> None:
    if cells > MAX_CELLS:
        raise ValueError(
            f"{what} would take {cells:,} numbers, over the limit of {MAX_CELLS:,}. {remedy}"
        )
