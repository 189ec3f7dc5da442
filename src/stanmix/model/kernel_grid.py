"""Where a smooth fit's kernels lie on the line."""

import numpy as np

from stanmix.arrays import Floats

# Kernels across the middle 99.6% of the data: at least, and at the finest spacing.
_FEWEST, _FINEST = 40, 160
_TAIL = 0.002
# How fast the spacing may grow with distance, within that range and beyond it.
GROWTH, _TAIL_GROWTH = 0.2, 0.4
_MOST_IN_TAIL = 24
# A kernel's sd as a share of the spacing. Equal weights then ripple by one part in 2,000.
WIDTH = 0.65
# How far beyond a detection limit its kernel lies, as a share of that range and in its own sds.
_BEYOND, _BEYOND_SDS = 0.25, 4


def kernel_grid(x: Floats, count: Floats, side: Floats, cell: float) -> tuple[Floats, Floats]:
    """The kernels' centres and sds: close where the data are, and ever wider in the tails.

    The data give only the mass beyond a detection limit, so one kernel holds it. More would share
    it in any way, which is slow to sample.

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
    gaps = np.maximum(np.diff(edges) / 2, span / _FINEST)
    at = np.linspace(low, high, 8 * _FINEST)[:, None]
    distance = np.maximum(np.maximum(edges[:-1] - at, at - edges[1:]), 0)
    spacing = np.minimum((gaps + GROWTH * distance).min(axis=1), widest)
    spacing = np.maximum(spacing, min(cell / 2, span / 8))
    steps = np.append(0, np.cumsum(np.diff(at[:, 0]) * 2 / (spacing[1:] + spacing[:-1])))
    inner = np.interp(np.linspace(0, steps[-1], round(steps[-1]) + 1), steps, at[:, 0])
    below, above = _tail(inner[1] - low, low - x[0]), _tail(high - inner[-2], x[-1] - high)
    centres = np.concatenate([low - below[::-1], inner, high + above])
    widths = WIDTH * np.gradient(centres)
    for end, way in ((0, -1), (-1, 1)):
        if (side == way).any():
            reach = max(_BEYOND * span, 2 * abs(centres[end] - x[end]))
            place = len(centres) * (way > 0)
            centres = np.insert(centres, place, x[end] + way * reach)
            widths = np.insert(widths, place, reach / _BEYOND_SDS)
    return centres, widths


def _quantiles(x: Floats, count: Floats, shares: Floats) -> Floats:
    kept = count > 0
    total = np.cumsum(count[kept])
    found: Floats = x[kept][np.searchsorted(total[:-1], shares * total[-1])]
    return found


def _tail(spacing: float, reach: float) -> Floats:
    """Distances that grow geometrically, until one kernel past `reach`."""
    growth = max(1 + _TAIL_GROWTH, (reach / spacing + 1) ** (1 / _MOST_IN_TAIL))
    distances: Floats = np.cumsum(spacing * growth ** np.arange(_MOST_IN_TAIL + 2))
    return distances[: np.searchsorted(distances, reach) + 1 + (reach > 0)]
