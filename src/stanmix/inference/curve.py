"""A smooth fit's curve in the search for modes: its start, slope and curvature.

Finite differences in each of its many coefficients would be slow, and kernels make these simple.
"""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, run_starts, softmax
from stanmix.data.points import Points
from stanmix.inference import likelihood, lines
from stanmix.model.design import Values
from stanmix.model.families.kernels import Kernels
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN, Curve


def curve_design(model: Model) -> tuple[Ints, Floats]:
    """The places of the curve's P flat coefficients, and their (K, E, P) effects on log weights."""
    regression = model.regression
    return next(
        (np.arange(piece.start, piece.stop), effect.loading[0, :, None, None] * term.basis)
        for effect, piece in regression.flat_pieces()
        if isinstance(term := regression.terms[effect.term], Curve)
    )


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
    term = next(x for x in regression.terms if isinstance(x, Curve))
    columns = np.column_stack([term.basis, np.full(len(counts), 100)])
    square = columns.T @ (counts[:, None] * columns) + np.eye(term.size + 1) / sds[0, 0] ** 2
    fitted = np.linalg.solve(square, columns.T @ (counts * np.log(counts / share.sum(axis=0))))
    flat[0, len(regression.fixed_priors) :][: term.size] = fitted[:-1]
    p = share / share.sum(axis=0) @ counts
    return regression.filled(replace(plain, p=p[None] / p.sum()), flat, sds)


class CurveSlopes:
    """The log-likelihood's derivatives in the curve's coefficients, at one set of parameters."""

    def __init__(self, model: Model, params: Params) -> None:
        assert model.smooth is not None
        self.family, self.mean, self.weights = model.smooth.kernels, params.mu[0], params.shapes[0]
        self.places, design = curve_design(model)
        # A change in every log weight of a class changes nothing.
        self.design = design - self.weights[:, None] @ design

    def _members(self, values: Values, points: Points) -> Floats:
        """(K, N, E) each point's probability of each class and kernel."""
        classes = softmax(likelihood.joint_of(self.family, values, points)[0], axis=0)
        each = each_kernel(self.family, points, values.arguments[0][0, 0] - self.mean[0])
        within = each * self.weights[:, None] + 1e-280 * self.weights[:, None]
        members: Floats = within * (classes / within.sum(axis=2))[..., None]
        return members

    def expand(self, values: Values, points: Points) -> tuple[Floats, Floats]:
        """The (P,) slope, and the (P, P) negated curvature."""
        size = len(self.places)
        slope, curvature, seen = np.zeros(size), np.zeros((size, size)), 0 * self.weights
        for rows in chunks(len(points), self.weights.size):
            some = points[rows]
            members = self._members(values.take(some.cell), some)
            each = (members @ self.design).sum(axis=0)
            slope += some.count @ each
            curvature += each.T @ (some.count[:, None] * each)
            seen += some.count @ members
        excess = self.weights * seen.sum(axis=1, keepdims=True) - seen
        return slope, curvature + (self.design.mT @ (excess[..., None] * self.design)).sum(axis=0)

    def by_cell(self, values: Values, points: Points) -> Floats:
        """(cells, P) slopes."""
        slopes = np.zeros((points.design.cells, len(self.places)))
        for rows in chunks(len(points), self.weights.size):
            some = points[rows]
            each = (self._members(values.take(some.cell), some) @ self.design).sum(axis=0)
            starts = run_starts(some.cell)
            slopes[some.cell[starts]] += np.add.reduceat(each * some.count[:, None], starts)
        return slopes
