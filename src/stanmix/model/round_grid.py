"""Where a smooth fit's kernels lie on a circle: evenly, but closer round any narrow peak."""

from collections.abc import Sequence

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.kernel_grid import GROWTH, WIDTH, at_spacing
from stanmix.model.spaces import TURN, wrap

_USUAL_KERNELS, _MOST_KERNELS = 48, 200
_SPACING, _FINEST = TURN / _USUAL_KERNELS, 2e-5
# A window holds a peak if those beside it have under this share of its rows, beyond such a chance;
# or if it has so many times the rows of the six around it.
_DROP, _RARE = 0.7, 2e-4
_TOWER, _TOWER_CHANCE = 4, 0.01
_KERNELS_PER_WINDOW = 4
# Fewer distinct values are more likely repeats of one event than a peak.
_FEWEST_VALUES = 5
_TRIALS = 300


def round_grid(samples: Sequence[tuple[Floats, Floats]], cell: float) -> tuple[Floats, Floats]:
    """The kernels' centres, increasing within one turn about 0, and their sds.

    Args:
        samples: Distinct angles with their counts: of all the rows, and then of any parts of them.
        cell: The step that they were rounded to.
    """
    # Starting from the mean direction makes the grid turn with the data.
    start = float(np.angle(samples[0][1] @ np.exp(1j * samples[0][0])))
    # Among many parts, some would show a peak by chance.
    peaks = [
        _narrow_peaks((x - start) % TURN, count, cell, len(samples) - 1 if place else 1)
        for place, (x, count) in enumerate(samples)
    ]
    place, window = np.concatenate(peaks, axis=1)
    while len(centres := _spaced(place, window)) > _MOST_KERNELS:
        window = np.maximum(window, 2 * window.min())
    gaps = np.diff(centres, append=TURN)
    order = np.argsort(centres := wrap(centres + start))
    return centres[order], (WIDTH * (gaps + np.roll(gaps, 1)) / 2)[order]


def _narrow_peaks(x: Floats, count: Floats, cell: float, searches: int) -> Floats:
    """(2, peaks): the middle and the width of each window that stands above its neighbours."""
    from scipy.special import betainc

    order = np.argsort(x)
    x, total = x[order], np.cumsum(count[order])
    # A rounded value's rows are spread over its interval.
    ends = np.column_stack([x - 0.499 * cell - 1e-12, x + 0.499 * cell]).ravel()
    below = np.column_stack([total - count[order], total]).ravel()
    ends, below = (
        np.concatenate([own - step, own, own + step])
        for own, step in ((ends, TURN), (below, total[-1]))
    )
    trials = np.searchsorted(total, (np.arange(_TRIALS) + 0.5) / _TRIALS * total[-1])
    middles, found = x[np.unique(trials)], [np.zeros((2, 0))]
    window = 2 * _SPACING
    while window >= max(0.99 * cell, _FINEST):
        edges = middles + window * np.array([-3.5, -1.5, -0.5, 0.5, 1.5, 3.5])[:, None]
        counts = np.diff(np.interp(edges, ends, below), axis=0)
        # Each window is centred on a row, which is no evidence of a peak.
        inside = np.maximum(counts[2] - 1, 0)
        near, far = counts[[1, 3]].sum(axis=0), counts[[0, 4]].sum(axis=0)
        if inside.max() < 2:
            break
        # Narrower windows are more, and a false peak among them costs more.
        looks = max(window / (2 * _SPACING), 1e-3) ** 2 / searches
        slight = betainc(inside + 1e-9, near + 1, 1 / (1 + 2 * _DROP)) < _RARE * looks
        # Few rows can show only a peak that towers over a wider stretch.
        towering = betainc(inside + 1e-9, near + far + 1, 1 / 7) < _TOWER_CHANCE * looks
        peaked = slight | (towering & (6 * inside > _TOWER * (near + far)))
        if not cell:
            peaked &= np.diff(np.searchsorted(ends, edges[2:4]), axis=0)[0] >= 2 * _FEWEST_VALUES
        found.append(np.array([middles[peaked], np.full(peaked.sum(), window)]))
        window /= np.sqrt(2)
    return np.concatenate(found, axis=1)


def _spaced(place: Floats, window: Floats) -> Floats:
    """From 0 round the circle."""
    if not len(place):
        return np.arange(_USUAL_KERNELS) * _SPACING
    reach = np.geomspace(window.min() / 4, 2, 60)
    near = place[window < 8 * window.min(), None] + np.append(-reach, reach)
    at = np.union1d(np.linspace(0, TURN, 1000), near[:: len(near) // 50 + 1] % TURN)
    spacing = np.full(len(at), _SPACING)
    for own in np.unique(window):
        distance = np.abs(wrap(at[:, None] - place[window == own])).min(axis=1)
        wanted = own / _KERNELS_PER_WINDOW + GROWTH * np.maximum(distance - own, 0)
        spacing = np.minimum(spacing, wanted)
    return at_spacing(at, spacing)[:-1]
