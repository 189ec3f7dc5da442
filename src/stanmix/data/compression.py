"""Replace many points by a few weighted nodes that give the same log-likelihood.

The log-likelihood sums a smooth function over the data. A panel of neighbouring points can
therefore be replaced by the Gauss quadrature rule of its own empirical distribution.
"""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, evenly, union
from stanmix.data.cubature import Probe
from stanmix.data.points import Points

# Where that leaves many nodes, the panels are mostly short, and fewer in each may do.
_NODES_PER_PANEL, _MANY_NODES, _NODES_PER_SHORT_PANEL = 4, 300, 2
_MAX_HALVINGS = 60


def gauss_nodes(points: Points, starts: Ints, order: int) -> tuple[Points, Ints]:
    """Each panel as at most `order` nodes with its first 2 order - 1 moments, and their panels."""
    sizes = np.diff(starts, append=len(points))
    first, last = points.x[starts], points.x[starts + sizes - 1]
    middle, half = (first + last) / 2, np.maximum((last - first) / 2, 1e-300)
    t = (points.x - np.repeat(middle, sizes)) / np.repeat(half, sizes)
    totals = np.add.reduceat(points.count, starts)

    # Lanczos on every panel at once gives the Jacobi matrices of their orthogonal polynomials.
    jacobi = np.zeros((len(starts), order, order))
    vector = np.sqrt(points.count / np.repeat(totals, sizes))
    previous: Floats | float = 0.0
    for j in range(order):
        residual = t * vector
        jacobi[:, j, j] = np.add.reduceat(residual * vector, starts)
        if j + 1 < order:
            residual -= np.repeat(jacobi[:, j, j], sizes) * vector + previous
            norm = np.sqrt(np.add.reduceat(residual * residual, starts))
            norm[norm < 1e-9] = 0
            jacobi[:, j + 1, j] = norm
            previous = np.repeat(norm, sizes) * vector
            vector = residual / np.repeat(np.where(norm > 0, norm, np.inf), sizes)
    roots, vectors = np.linalg.eigh(jacobi)
    x = middle[:, None] + half[:, None] * np.clip(roots, -1, 1)
    count = totals[:, None] * np.square(vectors[:, 0, :])

    # A panel with no more points than nodes keeps them as they are.
    small = sizes <= order
    place: Ints = np.arange(order)
    last_place: Ints = sizes[small, None] - 1
    own: Ints = np.minimum(place, last_place)
    own += starts[small, None]
    x[small] = points.x[own]
    count[small] = points.count[own] * (place <= last_place)
    panel, node = np.nonzero(count > 1e-12)
    return replace(points[starts[panel]], x=x[panel, node], count=count[panel, node]), panel


def binned(points: Points, bins: int) -> Points:
    """Each stratum as at most 4 x `bins` points, with no reference to a model.

    Edges of equal rank resolve a narrow spike, and edges of equal width isolate far outliers.
    """
    ends = np.append(points.starts[1:], len(points))
    if (ends - points.starts).max() <= 4 * bins:
        return points
    large = ends - points.starts > 4 * bins
    edges = [np.flatnonzero(~np.repeat(large, ends - points.starts))]
    for start, end in zip(points.starts[large], ends[large], strict=True):
        x = points.x[start:end]
        by_width = np.searchsorted(x, np.linspace(x[0], x[-1], bins, endpoint=False))
        edges.append(start + np.union1d(evenly(len(x), bins), by_width))
    return gauss_nodes(points, np.sort(np.concatenate(edges)), 2)[0]


def reduced(table: Points, detail: int = 1) -> Points:
    """A large table binned finely enough to stand in for it while nodes are chosen."""
    # A two-point bin's error falls as the fourth power of its width.
    bins = int(min(20 * table.total**0.25, 512))
    return binned(table, detail * max(24, bins // len(table.starts)))


def for_counting(table: Points) -> Points:
    """Runs of neighbours merged, so few that any count moves by far less than its own noise."""
    starts = table.starts
    if (step := int(0.05 * np.sqrt(table.total / len(starts)) / table.count.max())) < 2:
        return table
    # The extremes stay as they are.
    ends = np.append(starts[1:], len(table)) - 1
    seconds = np.minimum(starts + 1, ends)
    firsts = union(len(table), np.arange(0, len(table), step), starts, seconds, ends)
    return table.merged(firsts, kept=firsts + np.diff(firsts, append=len(table)) // 2)


def compress(points: Points, probe: Probe, tolerance: float) -> Points:
    """Halve panels until the error of the log-likelihood has an sd below `tolerance`."""
    sizes = np.diff(points.starts, append=len(points))
    best, exact = points, None
    for order in (_NODES_PER_PANEL, _NODES_PER_SHORT_PANEL):
        if np.minimum(sizes, order).sum() <= (most := 0.8 * len(best)):
            exact = probe(points) * points.count if exact is None else exact
            best = _halved(points, probe, exact, tolerance, order, most) or best
        if len(best) <= _MANY_NODES:
            break
    return best


def _halved(
    points: Points, probe: Probe, exact: Floats, tolerance: float, order: int, most: float
) -> Points | None:
    """The nodes of panels that are short enough, unless those are more than `most`."""
    starts = points.starts
    for _ in range(_MAX_HALVINGS):
        nodes, panel = gauss_nodes(points, starts, order)
        if len(nodes) > most:
            break
        first_nodes = np.searchsorted(panel, np.arange(len(starts)))
        errors = np.add.reduceat(probe(nodes) * nodes.count, first_nodes, axis=1)
        errors -= np.add.reduceat(exact, starts, axis=1)
        spread = errors.std(axis=0)
        # Errors that cancel at these probes need not cancel elsewhere.
        if max(errors.sum(axis=1).std(), np.sqrt(spread @ spread) / 2) < tolerance:
            return nodes
        sizes = np.diff(starts, append=len(points))
        middles = (points.x[starts] + points.x[starts + sizes - 1]) / 2
        below = np.add.reduceat(points.x < np.repeat(middles, sizes), starts)
        starts = np.union1d(starts, (starts + below)[spread >= spread.max() / 4])
    return None
