"""Where a smooth fit's kernels lie, and the harmonics of the curve that weighs them."""

import numpy as np

from stanmix.arrays import Floats

# Kernels across the middle 99.6% of the data: at least, and at the finest spacing.
_FEWEST, _FINEST = 40, 160
_TAIL = 0.002
# How fast the spacing may grow with distance, within that range and beyond it.
_GROWTH, _TAIL_GROWTH = 0.2, 0.4
_MOST_IN_TAIL = 24
# A kernel's sd as a share of the spacing. Equal weights then ripple by one part in 2,000.
_WIDTH = 0.65
_HARMONICS_PER_KERNEL = 0.6


def kernel_grid(x: Floats, count: Floats, side: Floats, cell: float) -> tuple[Floats, Floats]:
    """The kernels' centres and sds: close where the data are, and ever wider in the tails.

    Args:
        x, count, side: Values, how often each was seen, and whether it is censored.
        cell: The step that the values were rounded to.
    """
    order = np.argsort(x)
    x, count, side = x[order], count[order], side[order]
    low, high = _quantiles(x, count, np.array([_TAIL, 1 - _TAIL]))
    low, high = (low, high) if low < high else (x[0], x[-1])
    span, widest = high - low, (high - low) / _FEWEST
    # A stretch that holds a twelfth of the rows, or 25 of them, gets at least two kernels.
    seen = count * (side == 0)
    edges = _quantiles(x, seen, np.linspace(0, 1, int(np.clip(seen.sum() / 25, 1, 12)) + 1))
    gaps = np.maximum(np.diff(edges) / 2, max(span / _FINEST, cell / 3))
    at = np.linspace(low, high, 8 * _FINEST)[:, None]
    distance = np.maximum(np.maximum(edges[:-1] - at, at - edges[1:]), 0)
    spacing = np.minimum((gaps + _GROWTH * distance).min(axis=1), widest)
    steps = np.append(0, np.cumsum(np.diff(at[:, 0]) * 2 / (spacing[1:] + spacing[:-1])))
    inner = np.interp(np.linspace(0, steps[-1], round(steps[-1]) + 1), steps, at[:, 0])
    # Censored rows may lie well beyond their limit.
    below = _tail(inner[1] - low, low - (x - span / 2 * (side < 0)).min())
    above = _tail(high - inner[-2], (x + span / 2 * (side > 0)).max() - high)
    centres = np.concatenate([low - below[::-1], inner, high + above])
    return centres, _WIDTH * np.gradient(centres)


def _quantiles(x: Floats, count: Floats, shares: Floats) -> Floats:
    kept = count > 0
    total = np.cumsum(count[kept])
    found: Floats = x[kept][np.searchsorted(total[:-1], shares * total[-1])]
    return found


def _tail(spacing: float, reach: float) -> Floats:
    """Distances that grow geometrically, until one kernel past `reach`."""
    growth = max(1 + _TAIL_GROWTH, (reach / spacing + 1) ** (1 / _MOST_IN_TAIL))
    distances: Floats = np.cumsum(spacing * growth ** np.arange(_MOST_IN_TAIL + 2))
    return distances[: np.searchsorted(distances, reach) + 2]


def harmonics(size: int) -> Floats:
    """(E, H): standard normal coefficients give a curve whose second differences have an sd of 1,
    but for the fastest wiggles, which the kernels would blur anyway.
    """
    second = np.diff(np.eye(size), 2, axis=0)
    roughness, shapes = np.linalg.eigh(second.T @ second)
    kept = slice(2, 1 + round(_HARMONICS_PER_KERNEL * size))
    # A sign that doesn't depend on the library's choice.
    bends = shapes[:, kept] * np.sign(shapes[0, kept]) / np.sqrt(roughness[kept])
    line = np.arange(size) - (size - 1) / 2
    return np.column_stack([line * np.linalg.norm(bends[:, 0]) / np.linalg.norm(line), bends])
