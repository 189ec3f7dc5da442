"""Where a smooth fit's kernels lie on the line."""

from collections.abc import Sequence

import numpy as np

from stanmix.arrays import Floats, Ints

# Kernels across the middle 99.6% of the data: at least, and at the finest spacing.
_FEWEST, _FINEST = 40, 160
# The finest spacing for parts of the data with curves of their own, and the most kernels then.
_FINEST_IN_PARTS, _MOST = 5000, 200
_TAIL = 0.002
# How fast the spacing may grow with distance, within that range and beyond it.
GROWTH, _TAIL_GROWTH = 0.2, 0.4
_MOST_IN_TAIL = 24
# A kernel's sd as a share of the spacing. Equal weights then ripple by one part in 2,000.
WIDTH = 0.65
# How far beyond a detection limit its kernel lies, as a share of that range and in its own sds.
_BEYOND, _BEYOND_SDS = 0.25, 4


def kernel_grid(
    x: Floats, count: Floats, side: Ints, cell: float, parts: Sequence[tuple[Floats, Floats]] = ()
) -> tuple[Floats, Floats]:
    """The kernels' centres and sds: close where the data are, and ever wider in the tails.

    The data give only the mass beyond a detection limit, so one kernel holds it. More would share
    it in any way, which is slow to sample.

    Args:
        x, count, side: Values, how often each was seen, and whether it is censored.
        cell: The step that the values were rounded to.
        parts: The measured values, in order, and the counts of each part that has its own curve.
    """
    order = np.argsort(x)
    x, count, side = x[order], count[order], side[order]
    low, high = _quantiles(x, count, np.array([_TAIL, 1 - _TAIL]))
    low, high = (low, high) if low < high else (x[0], x[-1])
    span, seen = high - low, count * (side == 0)
    # A stretch that holds a twelfth of the rows, or 25 of them, gets at least two kernels.
    stretches = [_stretches(x, seen, seen.sum() / 25, 12, span / _FINEST)]
    # So does one that holds a sixth of a part, or 10 of its rows.
    stretches += [_stretches(*own, own[1].sum() / 10, 6, span / _FINEST_IN_PARTS) for own in parts]
    starts, ends, gaps = np.concatenate(stretches, axis=1)
    while len(inner := _spaced(low, high, starts, ends, gaps, cell)) > _MOST:
        gaps = np.maximum(gaps, 1.5 * gaps.min())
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


def _stretches(x: Floats, count: Floats, number: float, most: int, finest: float) -> Floats:
    """(3, stretches) of equal count: the start, the end and the spacing that it needs."""
    edges = _quantiles(x, count, np.linspace(0, 1, int(np.clip(number, 1, most)) + 1))
    return np.array([edges[:-1], edges[1:], np.maximum(np.diff(edges) / 2, finest)])


def _spaced(
    low: float, high: float, starts: Floats, ends: Floats, gaps: Floats, cell: float
) -> Floats:
    span = high - low
    at = np.linspace(low, high, 8 * _FINEST if gaps.min() >= span / _FINEST else _FINEST_IN_PARTS)
    before: Floats = starts - at[:, None]
    beyond: Floats = at[:, None] - ends
    distance: Floats = np.maximum(before, beyond).clip(0)
    spacing = np.minimum((gaps + GROWTH * distance).min(axis=1), span / _FEWEST)
    spacing = np.maximum(spacing, min(cell / 2, span / 8))
    return at_spacing(at, spacing)


def at_spacing(at: Floats, spacing: Floats) -> Floats:
    """Points from the first of `at` to the last, whose gaps follow the spacing wanted at each."""
    steps = np.append(0, np.cumsum(np.diff(at) * 2 / (spacing[1:] + spacing[:-1])))
    centres: Floats = np.interp(np.linspace(0, steps[-1], round(steps[-1]) + 1), steps, at)
    return centres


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
