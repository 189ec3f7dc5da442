"""Starts for the coefficients of the means, which Newton's method might not find from zero."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.points import Points
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN

# The most coefficients that EM refits in every start.
MOST_SLOPES = 24


def _prior(model: Model) -> tuple[Floats, Floats]:
    """Roughly each flat coefficient's prior mean and sd."""
    regression = model.regression
    fixed = [
        (np.clip(p.loc, p.lower, p.upper), min(p.scale, p.upper - p.lower))
        if p.precision
        else ((p.lower + p.upper) / 2, (p.upper - p.lower) / 3)
        for p in regression.fixed_priors
    ]
    loc, scale = np.reshape(fixed, (-1, 2)).T
    sds = np.repeat(starting_sds(model), regression.random_sizes)
    return np.append(loc, 0 * sds), np.append(scale, sds) + 1e-9


def log_prior(model: Model, params: Params) -> Floats:
    """(B,) roughly, of the coefficients."""
    loc, scale = _prior(model)
    total: Floats = -np.square((model.regression.flat(params)[0] - loc) / scale).sum(axis=1) / 2
    return total


def starting_sds(model: Model) -> Floats:
    sds = []
    for prior in model.regression.sd_priors:
        low, high = prior.lower, prior.upper
        guess = prior.scale / 2 if prior.kind != "uniform" else 1.0
        margin = min(guess, high - low) / 4
        sds.append(max(np.clip(guess, low + margin, high - margin), 1e-9))
    return np.array(sds)


def with_coefficients(model: Model, params: Params, flat: Floats | None = None) -> Params:
    """With these flat coefficients, or with their prior means."""
    flat = np.tile(_prior(model)[0], (len(params), 1)) if flat is None else flat
    return model.regression.filled(params, flat, np.tile(starting_sds(model), (len(params), 1)))


def common_line(model: Model, points: Points) -> tuple[Floats, Points]:
    """Flat coefficients by which all the means follow the data's own, and the residuals."""
    from scipy.sparse import csr_array, diags_array, hstack
    from scipy.sparse.linalg import spsolve

    space, (loc, scale) = model.space, _prior(model)
    average = np.zeros((model.size, 1))
    average[: model.k] = 1 / model.k
    matrix = model.regression.matrix(points.design, {MEAN: average})[points.cell]
    known = {prior.lower for prior in model.means[: model.k] if not prior.free}
    free = len(known) != 1 or any(prior.free for prior in model.means)
    matrix = hstack([csr_array(np.full((len(points), 1), float(free))), matrix], "csr")
    share = points.count / points.total
    centre = space.mean(points.x, share) if free else np.array(min(known))
    loc, scale = np.append(0, loc), np.append(1e3, scale)
    values, square = loc, matrix.T @ diags_array(points.count) @ matrix
    for _ in range(6 if space.circular else 2):
        residual = space.difference(points.x, centre + matrix @ values)
        ridge = (share @ np.square(residual) + 1e-12) / np.square(scale)
        slope = matrix.T @ (points.count * residual) - ridge * (values - loc)
        values = values + spsolve((square + diags_array(ridge)).tocsc(), slope)
    x = centre + space.difference(points.x - matrix[:, 1:] @ values[1:], centre)
    return values[1:], replace(points, x=x, rounding=None)


class Slopes:
    """The fixed coefficients of the means in a batch of EM's starts, refitted at each step."""

    def __init__(self, model: Model, points: Points, common: Floats) -> None:
        regression, size = model.regression, model.size
        self.model, self.points, self.common = model, points, common
        matrix = regression.matrix(points.design, {MEAN: np.eye(size)})
        matrix = matrix[(points.cell * size + np.arange(size)[:, None]).ravel()]
        used = np.unique(matrix.indices)
        self.own = used[used < len(regression.fixed_priors)]
        others = common.copy()
        others[self.own] = 0
        self.offset = (matrix @ others).reshape(size, -1)
        self.columns = matrix[:, self.own[:MOST_SLOPES]].toarray().reshape(size, len(points), -1)
        self.loc, self.scale = (x[self.own] for x in _prior(model))

    def scattered(self, count: int, rng: np.random.Generator) -> Floats:
        """(B, slopes), from near their prior means to well beyond their prior."""
        reach = np.resize([0.1, 0.3, 1, 2.5 if self.model.space.circular else 0.6], count)
        values: Floats = self.loc + self.scale * reach[:, None] * rng.normal(
            size=(count, len(self.own))
        )
        return values

    def effects(self, values: Floats) -> Floats:
        """(B, K, N)"""
        effects: Floats = self.offset + np.tensordot(values, self.columns, (1, 2))
        return effects

    def refitted(self, values: Floats, residual: Floats, precision: Floats) -> Floats:
        """By weighted least squares, given (B, K, N) residuals and their precisions.

        Each free mean will move to its own weighted average, so the columns are centred on that.
        """
        free = np.array([prior.free for prior in self.model.means])
        weighted = precision[:, :, None] * self.columns.mT
        sums = weighted.sum(axis=3)
        means = sums * (free / precision.sum(axis=2))[..., None]
        square = (weighted @ self.columns).sum(axis=1) - sums.mT @ means + np.diag(self.scale**-2.0)
        slope = (weighted @ residual[..., None])[..., 0].sum(axis=1)
        slope -= np.einsum("bks,bk->bs", means, (precision * residual).sum(axis=2))
        slope -= (values - self.loc) / self.scale**2
        moved: Floats = values + (np.linalg.pinv(square, hermitian=True) @ slope[..., None])[..., 0]
        return moved

    def flat(self, values: Floats) -> Floats:
        flat = np.tile(self.common, (len(values), 1))
        flat[:, self.own] = values
        return flat
