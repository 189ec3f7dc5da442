"""How far a model's density is from the histogram of the data."""

from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.model.ensemble import Ensemble
from stanmix.model.spaces import TURN


class Misfit(NamedTuple):
    p_value: float
    misplaced: float  # the share of the histogram that would have to move
    # The stretch where the two differ the most, in internal values, and its shares of the rows.
    low: float = 0
    high: float = 0
    seen: float = 0
    expected: float = 0


def misfit(ensemble: Ensemble, sample: Points) -> Misfit:
    """A chi-square test over up to 24 bins, of points that are pooled and sorted."""
    from scipy.special import chdtrc

    if sample.total < 40:
        return Misfit(1, 0)
    edges = bin_edges(sample, int(np.clip(2 * sample.total**0.4, 4, 24)))
    if len(edges) < 2:
        return Misfit(1, 0)
    place = np.searchsorted(edges, sample.x + 1e-12 * sample.side)
    seen = np.bincount(place, sample.count, len(edges) + 1) / sample.total
    if ensemble.space.circular:
        seen = np.append(seen[1:-1], seen[0] + seen[-1])
        low, high = edges, np.append(edges[1:], edges[0] + TURN)
    else:
        low, high = np.append(-np.inf, edges), np.append(edges, np.inf)
    expected = np.maximum(ensemble.mass(low, high)[:, 0].mean(axis=0), 1e-12)
    statistic = 2 * sample.total * seen @ np.log(np.maximum(seen, 1e-300) / expected)
    p_value = float(chdtrc(len(seen) - 1, statistic))
    if ensemble.space.circular:
        p_value = min(p_value, _broad_misfit(ensemble, sample))
    runs = np.cumsum(np.append(0, np.diff(seen > expected)))
    worst = np.flatnonzero(
        runs == np.bincount(runs, np.square(seen - expected) / expected).argmax()
    )
    return Misfit(
        p_value,
        float(np.abs(seen - expected).sum() / 2),
        *map(float, (low[worst[0]], high[worst[-1]], seen[worst].sum(), expected[worst].sum())),
    )


def bin_edges(sample: Points, bins: int) -> Floats:
    """Of about that many bins of equal count. None parts a rounded or censored row."""
    exact = sample[sample.side == 0] if sample.side.any() else sample
    if len(exact) < 3:
        return np.zeros(0)
    ranks = np.searchsorted(np.cumsum(exact.count), np.arange(1, bins) / bins * exact.total)
    ranks = np.minimum(ranks, len(exact) - 2)
    edges = (
        exact[ranks].intervals[1] if exact.rounding else (exact.x[ranks] + exact.x[ranks + 1]) / 2
    )
    # Censored rows are known only to lie beyond the innermost limit.
    left, right = sample.x[sample.side < 0], sample.x[sample.side > 0]
    edges = np.unique(np.append(edges, [*np.sort(left)[-1:], *np.sort(right)[:1]]))
    seen = (edges >= left.max(initial=-np.inf)) & (edges <= right.min(initial=np.inf))
    return np.asarray(edges[seen])


def _broad_misfit(ensemble: Ensemble, sample: Points) -> float:
    """Cox's test of the first two harmonics. It sees an opposite mode that lies within one bin."""
    from scipy.special import chdtrc

    if sample.rounding and np.ptp(sample.intervals, axis=0).max() > TURN / 15:
        return 1.0
    few = binned(sample, 64)
    edges = _arc_edges(few)
    arcs = ensemble.thinned(32).mass(edges[:-1], edges[1:])[:, 0].mean(axis=0)
    of_arcs, of_rows = (
        np.exp(1j * np.outer(x, [1, 2])).view(float) for x in ((edges[:-1] + edges[1:]) / 2, few.x)
    )
    gap = few.count @ of_rows / sample.total - arcs @ of_arcs
    # The ridge keeps the far tail of a narrow peak from deciding.
    covariance = np.cov(of_arcs.T, aweights=arcs, ddof=0) + 0.003 * np.eye(4)
    return float(chdtrc(3, sample.total * gap @ np.linalg.solve(covariance, gap)))


def _arc_edges(points: Points) -> Floats:
    """Once round the circle, with short arcs where the rows are, and one for each rounded value."""
    low, high = points.intervals if points.rounding else (points.x, points.x)
    even = np.linspace(0, TURN, 72, endpoint=False)
    free = ((even[:, None] - low) % TURN >= high - low).all(axis=1)
    edges = np.sort(np.concatenate([even[free], low, high]) % TURN)
    edges = edges[np.diff(edges, append=edges[0] + TURN) > 1e-9]
    return np.append(edges, edges[0] + TURN)
