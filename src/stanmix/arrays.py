"""Array types, and the few array helpers that every layer uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Complexes = NDArray[np.complex128]
# Of any width, since long arrays of codes are int8 or int32 to save memory.
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool]
# Where the dtype is known only at run time, as for a column of numbers or of codes.
type AnyArray = NDArray[Any]

# Small enough to stay in cache, large enough to hide NumPy's overhead.
CHUNK_CELLS = 200_000
# Multiples of the golden ratio spread evenly from 0 to 1, and fall into step with no pattern.
GOLDEN = 0.6180339887498949


def chunks(length: int, cells_each: int) -> Iterator[slice]:
    """Cut `length` items into slices of about CHUNK_CELLS cells."""
    size = max(1, CHUNK_CELLS // max(cells_each, 1))
    return (slice(start, start + size) for start in range(0, length, size))


def log_sum_exp(values: Floats, axis: int) -> Floats:
    """SciPy's logsumexp without its overhead, which would dominate the mode search."""
    if values.shape[axis] == 2:
        # The usual case needs only one exponential.
        first, second = np.moveaxis(values, axis, 0)
        larger = np.maximum(first, second)
        pair: Floats = np.minimum(first, second, out=...)
        pair -= np.maximum(larger, -1e300)
        np.exp(pair, out=pair)
        pair += 1
        np.log(pair, out=pair)
        pair += larger
        return pair
    top = np.maximum(values.max(axis=axis, keepdims=True), -1e300)
    shifted = values - top
    total: Floats = safe_log(np.exp(shifted, out=shifted).sum(axis=axis)) + top.squeeze(axis)
    return total


def logistic(log_odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-log_odds))
    return chance


def softmax(values: Floats, axis: int) -> Floats:
    odds = np.exp(values - values.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    shares: Floats = odds
    return shares


def safe_log(values: Floats | float) -> Floats:
    """The logarithm, where 0 is expected and gives -inf without a warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def evenly(length: int, count: int) -> Ints:
    """Up to `count` evenly spread positions in range(length), the ends included."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(np.intp)


def systematic(weights: Floats, count: int) -> tuple[Ints, Floats]:
    """Up to `count` positions that stand for all by their weights, and the weight of each."""
    picks = (np.arange(count) + 0.5) * GOLDEN % 1 * weights.sum()
    chosen, times = np.unique(np.searchsorted(np.cumsum(weights), picks), return_counts=True)
    return chosen, times * weights.sum() / count


def run_starts(sorted_values: Floats | Ints) -> Ints:
    """Where each run of equal values begins."""
    changes = np.ones(len(sorted_values), bool)
    changes[1:] = sorted_values[1:] != sorted_values[:-1]
    return np.flatnonzero(changes)


def union(length: int, *positions: Ints) -> Ints:
    """The distinct ones among positions in range(length), in order. It is faster than a sort."""
    chosen = np.zeros(length, bool)
    for some in positions:
        chosen[some] = True
    return np.flatnonzero(chosen)


def tally(values: Floats, counts: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values, sorted, and their total counts."""
    if counts is None:
        distinct, totals = np.unique(values, return_counts=True)
        return distinct, totals.astype(float)
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, np.bincount(inverse, counts)


def ranks(values: AnyArray) -> Ints:
    """The place of each value among the distinct ones."""
    if values.dtype.kind != "i" or not len(values) or np.ptp(values) > 4 * len(values) + 10_000:
        return np.unique(values, return_inverse=True)[1]
    # Codes can be counted, which is faster than sorting them.
    codes = values - values.min()
    places: Ints = (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return places
