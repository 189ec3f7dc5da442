"""The log posterior as a surface over the free values and the random coefficients.

Its slope and curvature come from finite differences in the predictors: each mean, log spread and
logit is moved in all cells at once. Sparse products then give those of the coefficients, so the
likelihood is evaluated no more often for thousands of them than for none. No family needs a
hand-written gradient.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, chunks, log_sum_exp, run_starts
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.coordinates import Coordinates
from stanmix.inference.curve import CurveSlopes
from stanmix.inference.linear import Arrow
from stanmix.model.design import Values, typical
from stanmix.model.parameters import Params
from stanmix.model.terms import CURVE, MEAN, WEIGHTS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# On a link's scale, or as a share of a width: short, but far above rounding error.
_STEP = 3e-4


@cache
def _stencil(size: int) -> Floats:
    """The centre, a step each way along each axis, and a step along each pair of axes."""
    axes, (first, second) = np.eye(size), np.triu_indices(size, 1)
    return np.vstack([np.zeros((1, size)), axes, -axes, axes[first] + axes[second]])


def _differences(values: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """From (stencil, T) values, each term's gradient (T, D) and negated Hessian (T, D, D)."""
    size, values = len(steps), (values - values[0]).T
    up, down, pairs = (
        values[:, 1 : size + 1],
        values[:, size + 1 : 2 * size + 1],
        values[:, 2 * size + 1 :],
    )
    first, second = _pairs(size)
    curvature = np.empty((len(values), size, size))
    curvature[:, first, second] = curvature[:, second, first] = up[:, first] + up[:, second] - pairs
    curvature[:, range(size), range(size)] = -up - down
    return (up - down) / (2 * steps), curvature / np.outer(steps, steps)


@cache
def _pairs(size: int) -> tuple[Ints, Ints]:
    return np.triu_indices(size, 1)


class Predictors:
    """The D directions in which a cell's parameters can move, and the coefficients' design."""

    def __init__(self, coordinates: Coordinates, points: Points) -> None:
        model = self.model = coordinates.model
        self.design, size = points.design, model.size
        moved = np.zeros((len(model.family.names) + 1, size), bool)
        for effect in model.regression.effects:
            if (place := model.regression.terms[effect.term].place) != CURVE:
                moved[place] |= effect.loading.any(axis=0)
        axes = {MEAN: np.eye(size)[(coordinates.mean_rows[:, 2] > 0) | moved[MEAN]]}
        if model.opposite and len(axes[MEAN]):
            axes[MEAN] = (np.arange(size) < 2)[None].astype(float)
        for place, own in enumerate(coordinates.other_places, 1):
            varied = np.unique(own[coordinates.others.free[own] | moved[place]])
            axes[place] = (varied[:, None] == own).astype(float)
        axes[WEIGHTS] = coordinates.contrasts[: size * bool(model.weights_free or moved[-1].any())]
        self.count = sum(map(len, axes.values()))
        # By place, (D, K) effects of a unit step along each direction, and (K, D) the way back.
        self.axes, self.back, done = {}, {}, 0
        for place, own in axes.items():
            if len(own):
                self.axes[place] = np.zeros((self.count, size))
                rows = slice(done, done := done + len(own))
                self.axes[place][rows] = own
                self.back[place] = np.zeros((size, self.count))
                self.back[place][:, rows] = own.T / np.square(own).sum(axis=1)

    def matrix(self, params: Params) -> csr_array:
        """(cells * D, P) at one set of parameters."""
        if self.design.force:
            return self.model.regression.matrix(self.design.linearised(params), self.back)
        return self._constant_matrix

    @cached_property
    def _constant_matrix(self) -> csr_array:
        return self.model.regression.matrix(self.design, self.back)

    def of(self, params: Params) -> Floats:
        """(B, D) the typical row's predictors."""
        links, found = self.model.family.links, np.zeros((len(params), self.count))
        for place, back in self.back.items():
            own = np.log(params.p) if place == WEIGHTS else links[place].of(params.arguments[place])
            if place == WEIGHTS and self.design.force:
                own = np.log(-own[:, :1]) * [0, 1]
            found += np.where(np.isfinite(own), own, 0) @ back
        return found

    def steps(self, values: Values) -> Floats:
        width = self.model.family.width(values.arguments[1][0]).min(axis=1)
        of_means = self.axes[MEAN] @ np.maximum(width, 1e-9) if MEAN in self.axes else np.zeros(1)
        return np.broadcast_to(_STEP * np.where(of_means > 0, of_means, 1), self.count)


@dataclass(frozen=True)
class Surface:
    """A point is `dense`, which is the free values and then the random coefficients outside the
    largest factor, and that factor's (G, J) `levels`. The random coefficients' prior is left out.
    """

    coordinates: Coordinates
    predictors: Predictors
    points: Points
    with_priors: bool = True

    @cached_property
    def lone(self) -> Mask:
        """(G, J) which of the levels' coefficients move the weights of just one row."""
        regression, sample = self.coordinates.model.regression, self.points.sample
        groups, each = regression.largest_factor
        columns: list[Mask] = []
        for effect in regression.effects[::-1]:
            place, _, (values, level) = self.points.design.parts[effect.term]
            if level is not None and len(columns) < each:
                used = sample.count * (values[sample.cell, 0] != 0)
                one = (np.bincount(level[sample.cell], used, groups) < 1.5) & (place == WEIGHTS)
                columns += [one] * len(effect.loading)
        # A curve's coefficients have no columns here.
        columns = columns or [np.zeros(groups, bool)] * each
        return np.reshape(columns[::-1], (each, groups)).T.astype(bool)

    def params(self, dense: Floats, levels: Floats, sds: Floats) -> tuple[Params, Floats]:
        """The parameters at B points, and their log prior."""
        count, regression = len(self.coordinates.free), self.coordinates.model.regression
        params, beta, log_prior = self.coordinates.constrain(dense[:, :count])
        if regression.effects:
            flat = np.hstack([beta, dense[:, count:], levels.mT.reshape(len(dense), -1)])
            params = regression.filled(params, flat, np.tile(sds, (len(dense), 1)))
        return self.coordinates.model.shaped(params), log_prior * self.with_priors

    def height(self, dense: Floats, levels: Floats) -> Floats:
        """(B,)"""
        model = self.coordinates.model
        params, log_prior = self.params(dense, levels, np.ones(len(model.regression.random)))
        if model.grid:
            return log_prior + log_sum_exp(likelihood.over_grid(model, params, self.points), 1)
        return log_prior + likelihood.total(model.family, params, self.points)

    def expand(self, dense: Floats, levels: Floats) -> tuple[float, Arrow] | None:
        """The height, slope and curvature at a point, or None where they aren't finite."""
        sds = np.ones(len(self.coordinates.model.regression.random))
        params, log_prior = self.params(dense[None], levels[None], sds)
        if (model := self.coordinates.model).smooth and not self.predictors.count:
            # A density that nothing shifts has no parameter but its curves.
            points = self.points
            values = points.design.at(model.family, params)
            height = float(likelihood.total(model.family, params, points)[0])
            curves = CurveSlopes(model, params, points.design)
            return (height, curves.expand(values, points)) if np.isfinite(height) else None
        height, slope, curvature = self._by_cell(params)
        if not np.isfinite(height + log_prior[0] + curvature.sum()):
            return None
        arrow = self._of_coefficients(params, slope, curvature)
        if model.smooth:
            self._add_curve(params, arrow)
        return height + float(log_prior[0]), self._of_free_values(dense, arrow)

    def _by_cell(self, params: Params) -> tuple[float, Floats, Floats]:
        """The log-likelihood, and its (cells, D) slope and (cells, D, D) negated curvature."""
        model, predictors, points = self.coordinates.model, self.predictors, self.points
        family, count = model.family, predictors.count
        centre = points.design.at(family, params)
        steps = predictors.steps(centre)
        offsets = _stencil(count) * steps
        moves = {place: (offsets @ axes)[..., None] for place, axes in predictors.axes.items()}
        if model.grid:
            moved = typical(params).moved(family, moves).arguments[MEAN][..., 0]
            many = Params.plain(moved, moved, np.ones_like(moved))
            heights = log_sum_exp(likelihood.over_grid(model, many, points), axis=1)
            return float(heights[0]), *_differences(heights[:, None], steps)
        # Every parameter gets a row for each point of the stencil.
        moves = {MEAN: np.zeros((len(offsets), 1, 1))} | moves
        slope, curvature = (np.zeros((points.design.cells, *[count] * n)) for n in (1, 2))
        height = 0.0
        for rows in chunks(len(points), len(offsets) * model.size):
            some = points[rows]
            starts = run_starts(some.cell)
            cells, own = (
                some.cell[starts],
                np.repeat(np.arange(len(starts)), np.diff(starts, append=len(some))),
            )
            values = centre.take(cells).moved(family, moves, bool(points.design.force)).take(own)
            each = log_sum_exp(likelihood.joint_of(family, values, some), axis=1) * some.count
            height += float(each[0].sum())
            first, second = _differences(np.add.reduceat(each - each[0], starts, axis=1), steps)
            slope[cells] += first
            curvature[cells] += second
        return height, slope, curvature

    def _of_coefficients(self, params: Params, slope: Floats, curvature: Floats) -> Arrow:
        """Its dense values are the typical row's predictors, and then the dense coefficients."""
        regression, count = self.coordinates.model.regression, self.predictors.count
        groups, each = regression.largest_factor
        if not regression.effects:
            none = map(np.zeros, [(0, 0), (0, 0, 0), (0, 0, count)])
            return Arrow(slope.sum(axis=0), curvature.sum(axis=0), *none)
        from scipy.sparse import bsr_array

        matrix, cells = self.predictors.matrix(params), np.arange(len(slope) + 1)
        square = matrix.T.tocsr() @ (bsr_array((curvature, cells[:-1], cells)).tocsr() @ matrix)
        dense = matrix.shape[1] - groups * each
        gradient = np.append(slope.sum(axis=0), matrix.T @ slope.ravel())
        across = matrix.T @ curvature.reshape(-1, count)
        square = square.tocoo()
        row, column, value = square.row, square.col, square.data
        left = np.zeros((matrix.shape[1], dense))
        is_dense = column < dense
        left[row[is_dense], column[is_dense]] = value[is_dense]
        left = np.hstack([across, left])
        blocks, own = np.zeros((groups, each, each)), ~is_dense & (row >= dense)
        (first, level), second = (
            np.divmod(row[own] - dense, groups or 1),
            (column[own] - dense) // (groups or 1),
        )
        blocks[level, first, second] = value[own]
        return Arrow(
            gradient[: count + dense],
            np.vstack([np.hstack([curvature.sum(axis=0), across[:dense].T]), left[:dense]]),
            gradient[count + dense :].reshape(each, groups).T,
            blocks,
            left[dense:].reshape(each, groups, count + dense).transpose(1, 0, 2),
        )

    def _add_curve(self, params: Params, arrow: Arrow) -> None:
        """Fill in the rows and columns of a smooth fit's curve, which no predictor moves."""
        model, predictors, points = self.coordinates.model, self.predictors, self.points
        curve = CurveSlopes(model, params, points.design)
        centre = points.design.at(model.family, params)
        across = np.zeros((points.design.cells, predictors.count, len(curve.places)))
        for d, step in enumerate(predictors.steps(centre)):
            down, up = (
                curve.by_cell(centre.moved(model.family, move, bool(points.design.force)), points)
                for move in (
                    {
                        place: sign * step * x[None, d, :, None]
                        for place, x in predictors.axes.items()
                    }
                    for sign in (-1, 1)
                )
            )
            across[:, d] = (down - up) / (2 * step)
        by_coefficient = predictors.matrix(params).T @ across.reshape(-1, len(curve.places))
        others, levels = split_levels(by_coefficient.T, *model.regression.largest_factor)
        own = predictors.count + curve.places
        arrow.corner[own] = np.hstack([across.sum(axis=0).T, others])
        arrow.corner[:, own] = arrow.corner[own].T
        arrow.edge[..., own] = levels.transpose(1, 2, 0)
        alone = curve.expand(centre, points)
        arrow.slope[own], arrow.corner[np.ix_(own, own)] = alone.slope, alone.corner

    def _of_free_values(self, dense: Floats, arrow: Arrow) -> Arrow:
        """By the chain rule through the constraints, with the priors added."""
        coordinates, count = self.coordinates, self.predictors.count
        curved, free = coordinates.curved, len(coordinates.free)
        steps = np.full(len(curved), _STEP)
        values = np.tile(dense[:free], (len(_stencil(len(curved))), 1))
        values[:, curved] += _stencil(len(curved)) * steps
        params, beta, log_prior = coordinates.constrain(values)
        linear = np.hstack([self.predictors.of(params), beta])
        linear -= linear[0]
        # The likelihood's slope times the constraints' own curvature is part of the Hessian.
        terms = np.column_stack(
            [log_prior * self.with_priors, linear @ arrow.slope[: linear.shape[1]]]
        )
        own_slope, own_curvature = _differences(terms, steps)
        up, down = linear[1 : len(curved) + 1], linear[len(curved) + 1 : 2 * len(curved) + 1]

        jacobian = np.zeros((len(arrow.slope), len(dense)))
        jacobian[: linear.shape[1], curved] = (up - down).T / (2 * _STEP)
        straight = np.setdiff1d(np.arange(free), curved, assume_unique=True)
        coefficient = coordinates.free[straight] - coordinates.first_fixed
        jacobian[count + coefficient, straight] = 1
        jacobian[linear.shape[1] :, free:] = np.eye(len(dense) - free)
        slope, corner = arrow.slope @ jacobian, jacobian.T @ arrow.corner @ jacobian
        slope[curved] += own_slope[0]
        corner[np.ix_(curved, curved)] += own_curvature.sum(axis=0)
        loc, precision = coordinates.fixed_rows[coefficient, 2:].T
        slope[straight] -= self.with_priors * precision * (dense[straight] - loc)
        corner[straight, straight] += self.with_priors * precision
        return Arrow(slope, corner, arrow.own_slope, arrow.blocks, arrow.edge @ jacobian)


def split_levels(flat: Floats, groups: int, each: int) -> tuple[Floats, Floats]:
    """(B, P) coefficients as those outside the largest factor, and its (B, G, J)."""
    first = flat.shape[1] - groups * each
    return flat[:, :first], flat[:, first:].reshape(len(flat), each, groups).mT
