"""Stand in for many points by a few of them, reweighted to give the same log-likelihood.

Gauss nodes need rows that share their covariates. Without those, the rows' log-likelihoods still
vary with the parameters in only a few hundred ways. Carathéodory's theorem says that as many rows,
with positive weights, match all the rows in each of them.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints, evenly, run_starts
from stanmix.data.points import Points

# Gives the (P, N) log-likelihoods of N points under P sets of parameters.
type Probe = Callable[[Points], Floats]

# Points that are reduced at once, and that the ways are found from.
_BLOCK = 6000
# Beyond this share of the probes, the ways would describe the probes and not the posterior.
_MOST_WAYS = 0.7


def recombined(points: Points, probe: Probe, tolerance: float) -> Points:
    """The points themselves, if these probes are too few to do better."""

    seen, sizes, ways = _ways(points, probe)
    # Each node stands for many rows, and so multiplies whatever the ways leave out.
    # They leave out more of a new draw than of the probes that they were found from.
    left, counts = np.cumsum(sizes[::-1].clip(0))[::-1] / len(sizes), np.arange(len(sizes))
    errors = np.sqrt(left * seen.shape[1] / (counts + 1)) / (1 - counts / len(sizes))
    count = int(np.argmax(errors < tolerance))
    if not 0 < count < min(_MOST_WAYS * len(sizes), 0.6 * len(points)):
        return points
    return _matching(points, probe, (ways[:, :count] / np.sqrt(sizes[:count])).T, seen)


def matched(points: Points, probe: Probe, cores: int = 1, by_block: bool = False) -> Points:
    """As many points as probes, in all or in each block, which match them all exactly.

    So nothing rests on which rows were looked at first, which might miss a rare level or outlier.
    """
    seen, sizes, ways = _ways(points, probe)
    # The least way is that of no change at all.
    least = 1e-9 * float(sizes[0])
    scales = np.sqrt(sizes[:-1].clip(least))
    return _matching(points, probe, (ways[:, :-1] / scales).T, seen, cores, by_block)


def _changes(probe: Probe, points: Points) -> Floats:
    values = probe(points)
    values -= values.mean(axis=0)
    return values


def _ways(points: Points, probe: Probe) -> tuple[Floats, Floats, Floats]:
    """Some points' (P, N) changes; and their principal components' (P,) sizes and (P, P) ways."""
    some = points[evenly(len(points), _BLOCK)]
    seen = _changes(probe, some)
    weighted = seen * (some.count * points.total / some.total)
    sizes, ways = np.linalg.eigh(weighted @ weighted.T)
    return seen, sizes[::-1], ways[:, ::-1]


def _matching(
    points: Points, probe: Probe, ways: Floats, seen: Floats, cores: int = 1, by_block: bool = False
) -> Points:
    def of_block(start: int) -> tuple[Ints, Floats, Floats]:
        rows = np.arange(start, min(start + _BLOCK, len(points)))
        own = ways @ (seen if len(points) <= _BLOCK else _changes(probe, points[rows]))
        own = np.vstack([own, np.full(len(rows), 1 / np.sqrt(points.total))])
        chosen, weights = _reweighted(own, points.count[rows])
        return rows[chosen], weights, own[:, chosen]

    with ThreadPoolExecutor(cores) as pool:
        blocks = pool.map(of_block, range(0, len(points), _BLOCK))
        kept, weights, features = (np.concatenate(x, axis=-1) for x in zip(*blocks, strict=True))
    if by_block:
        return replace(points[kept], count=weights)
    chosen, weights = _reweighted(features, weights)
    return replace(points[kept[chosen]], count=weights)


def recombined_by_kind(points: Points, kind: Ints, probe: Probe, tolerance: float) -> Points:
    """Each run of points of one kind by itself, since those vary in far fewer ways than all do."""
    runs = np.split(np.arange(len(points)), run_starts(kind)[1:])
    pieces = [recombined(points[run], probe, tolerance / np.sqrt(len(runs))) for run in runs]
    names = ("x", "count", "cell", "known", "side")
    joined: dict[str, Any] = {x: np.concatenate([getattr(one, x) for one in pieces]) for x in names}
    return replace(points, **joined)


def _reweighted(features: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """At most as many columns as there are features, and weights that give the same sums."""
    from scipy.optimize import nnls

    kept, size = np.arange(len(weights)), len(features)
    while len(kept) > size:
        # Whole bundles of columns are dropped at once, which is far faster than one at a time.
        count = min(2 * size, len(kept))
        bundle = np.arange(len(kept)) % count
        padded = np.pad(features[:, kept] * weights, ((0, 0), (0, -len(kept) % count)))
        sums = padded.reshape(size, -1, count).sum(axis=1)
        factors = nnls(sums, sums.sum(axis=1), maxiter=30 * count)[0][bundle]
        kept, weights = kept[factors > 0], (weights * factors)[factors > 0]
    return kept, weights
