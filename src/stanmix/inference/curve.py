"""A smooth fit's curves in the search for modes: their start, slope and curvature.

Finite differences in each of their many coefficients would be slow, and kernels make these simple.
"""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, run_starts, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood, lines
from stanmix.inference.linear import Arrow
from stanmix.model.design import Design, Values
from stanmix.model.families.kernels import Kernels
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN, Block, Curve


def each_kernel(kernels: Kernels, points: Points, shift: Floats) -> Floats:
    """(N, E) densities, or probabilities of the inexact points."""
    each, inexact = kernels.densities(points.x - shift), points.inexact
    if inexact.any():
        own = np.broadcast_to(shift, len(points))[inexact]
        each[inexact] = kernels.masses(*(end - own for end in points.intervals))
    return each


def smooth_start(model: Model, points: Points) -> Params:
    """With the shifts of a common line, and a curve through a histogram of the residuals."""
    assert model.smooth is not None
    regression, share, size = model.regression, model.smooth.share, model.size
    plain = Params.plain(np.zeros((1, size)), np.ones((1, size)), np.full((1, size), 1 / size))
    flat, sds = regression.flat(lines.with_coefficients(model, plain))
    if regression.moves(MEAN):
        flat[0], points = lines.common_line(model, points)
    each = each_kernel(model.smooth.kernels, points, np.zeros(1)) * share.sum(axis=0) + 1e-300
    counts = points.count @ (each / each.sum(axis=1, keepdims=True))
    counts += np.minimum(share.sum(axis=0) / share.sum() * points.total, 0.2)
    term = regression.curve[0]
    columns = np.column_stack([term.basis, np.full(len(counts), 100)])
    square = columns.T @ (counts[:, None] * columns) + np.eye(term.size + 1) / sds[0, 0] ** 2
    fitted = np.linalg.solve(square, columns.T @ (counts * np.log(counts / share.sum(axis=0))))
    flat[0, len(regression.fixed_priors) :][: term.size] = fitted[:-1]
    p = share / share.sum(axis=0) @ counts
    return regression.filled(replace(plain, p=p[None] / p.sum()), flat, sds)


class CurveSlopes:
    """The log-likelihood's derivatives in the curves' coefficients, at one set of parameters.

    They are sums over vectors of changes in the kernels' log weights, each in one cell. `_scores`
    turns such vectors into their slopes in the coefficients.
    """

    def __init__(self, model: Model, params: Params, design: Design) -> None:
        assert model.smooth is not None
        self.family, self.mean, regression = model.smooth.kernels, params.mu[0], model.regression
        self.factor = regression.largest_factor if design.bends else (0, 0)
        # (K, cells or 1, E)
        self.weights = self.family.stacked(design.at(self.family, params).arguments)[0]
        self.terms: list[tuple[Curve, Block | None]] = []
        places: list[int] = []
        for effect, piece in regression.flat_pieces():
            if isinstance(term := regression.terms[effect.term], Curve):
                start = regression.starts[effect.term]
                block = next((x.block for x in design.bends if x.start == start), None)
                self.terms.append((term, block))
                places += range(piece.start, piece.stop)
        # Of the flat coefficients outside the largest factor.
        self.places = np.array(places[: len(places) - int(np.prod(self.factor))])

    def _members(self, values: Values, points: Points) -> tuple[Floats, Floats]:
        """(K, N, E) each point's probability of each class and kernel; and its cell's weights."""
        weights = self.weights[:, points.cell] if self.weights.shape[1] > 1 else self.weights
        shift = values.arguments[0][0, 0] - self.mean[0] if weights is self.weights else 0
        within = (each_kernel(self.family, points, np.asarray(shift)) + 1e-280) * weights
        within /= within.sum(axis=2, keepdims=True)
        if len(within) > 1:
            within *= softmax(likelihood.joint_of(self.family, values, points)[0], axis=0)[
                ..., None
            ]
        return within, weights

    def _changes(self, values: Values, points: Points) -> tuple[Floats, Floats]:
        """(N, E) slopes of each point's log-likelihood in the log weights; and its memberships."""
        members, weights = self._members(values, points)
        return (members - weights * members.sum(axis=2, keepdims=True)).sum(axis=0), members

    def _scores(self, changes: Floats, cells: Ints) -> tuple[Floats, Floats, Ints]:
        """(N, S) in the dense coefficients, and (N, J) in those of each vector's (N,) level."""
        dense, own, level = [], [np.zeros((len(cells), 0))], cells * 0
        for term, block in self.terms:
            scores = changes @ term.basis
            if block is None:
                dense.append(scores)
                continue
            columns = block.values[cells]
            if block.level is not None and sum(x.shape[1] for x in dense) == len(self.places):
                own.append(scores * columns)
                level = block.level[cells]
                continue
            if block.level is not None:
                columns = columns * (
                    block.level[cells, None] == np.arange(term.size // term.harmonics)
                )
            dense.append((scores[..., None] * columns[:, None]).reshape(len(cells), -1))
        return np.hstack(dense), np.hstack(own), level

    def expand(self, values: Values, points: Points) -> Arrow:
        (groups, each), size = self.factor, len(self.places)
        shapes = (size,), (size, size), (groups, each), (groups, each, each), (groups, each, size)
        arrow, seen = Arrow(*map(np.zeros, shapes)), np.zeros(self.weights.shape)
        for rows in chunks(len(points), (self.weights[:, 0].size + size) // 4):
            some = points[rows]
            changes, members = self._changes(values.take(some.cell), some)
            self._add(arrow, changes, some.cell, some.count, some.count)
            starts = run_starts(cell := some.cell * (seen.shape[1] > 1))
            seen[:, cell[starts]] += np.add.reduceat(members * some.count[:, None], starts, axis=1)
        # The rest of the curvature is that of the weights themselves, kernel by kernel.
        excess = self.weights * seen.sum(axis=2, keepdims=True) - seen
        kernels = np.eye(seen.shape[2])
        for weights, own in zip(self.weights, excess, strict=True):
            for rows in chunks(len(own), len(kernels) * (len(kernels) + size) // 4):
                changes = (kernels - weights[rows, None]).reshape(-1, len(kernels))
                cells = np.repeat(np.arange(len(own))[rows], len(kernels))
                self._add(arrow, changes, cells, np.zeros(len(cells)), own[rows].ravel())
        return arrow

    def _add(
        self, arrow: Arrow, changes: Floats, cells: Ints, to_slope: Floats, to_curvature: Floats
    ) -> None:
        """Add these multiples of the vectors' scores, and of their squares."""
        from scipy.sparse import csr_array

        dense, own, level = self._scores(changes, cells)
        arrow.slope[:] += to_slope @ dense
        arrow.corner[:] += dense.T @ (to_curvature[:, None] * dense)
        if own.size:
            groups, each = self.factor
            columns = (level[:, None] * each + np.arange(each)).ravel()
            layout = own.ravel(), columns, np.arange(0, own.size + 1, each)
            by_level = csr_array(layout, (len(own), groups * each)).T
            both = by_level @ (to_curvature[:, None] * np.hstack([own, dense]))
            arrow.own_slope[:] += (by_level @ to_slope).reshape(groups, each)
            arrow.blocks[:] += both[:, :each].reshape(groups, each, each)
            arrow.edge[:] += both[:, each:].reshape(groups, each, -1)

    def by_cell(self, values: Values, points: Points) -> Floats:
        """(cells, S) slopes in the dense coefficients."""
        slopes = np.zeros((points.design.cells, len(self.places)))
        for rows in chunks(len(points), self.weights[:, 0].size):
            some = points[rows]
            each = self._scores(self._changes(values.take(some.cell), some)[0], some.cell)[0]
            starts = run_starts(some.cell)
            slopes[some.cell[starts]] += np.add.reduceat(each * some.count[:, None], starts)
        return slopes
