"""Consistent labels for components on a circle, which has no order to enforce."""

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.model.parameters import Params
from stanmix.model.spaces import TURN, resultant, wrap
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN

_MAX_ROUNDS = 12
_MOST_COEFFICIENTS = 8


def aligned(model: Model, params: Params, reference: Params) -> tuple[Params, float]:
    """Draws permuted to resemble each other, and the share whose labels differ from most.

    This is k-means over permutations, starting from `reference`, with a variance for each
    component's mean, log width and log weight, and for the coefficients that differ the most.
    """
    switched = 0.0
    for members in model.exchangeable:
        telling = np.argsort(-reference.coefficients[0, members].std(axis=0))[:_MOST_COEFFICIENTS]
        features, centres = (
            _features(model, x, telling)[..., members] for x in (params, reference)
        )
        order = _cluster(features, centres[:, 0])
        full = np.tile(np.arange(model.size), (len(params), 1))
        full[:, members] = np.array(members)[order]
        switched = max(switched, float((order != np.arange(len(members))).any(axis=1).mean()))
        params = params.permuted(full) if switched else params
    return params, switched


def numbered(model: Model, params: Params) -> Params:
    """With exchangeable components numbered by their mean in [0, 2 pi)."""
    order = np.arange(model.size)
    for members in model.exchangeable:
        means = np.angle(resultant(params.mu[:, members])) % TURN
        order[members] = np.array(members)[np.argsort(means)]
    return params.permuted(order) if model.exchangeable else params


def _features(model: Model, params: Params, columns: Ints) -> Floats:
    """(features, B, K)"""
    width, own = model.family.width(params.spread), params.coefficients[..., columns]
    return np.array([params.mu, np.log(width), np.log(params.p + 1e-12), *own.transpose(2, 0, 1)])


def uncrossed(model: Model, params: Params, reference: Params) -> Params:
    """One mode's draws on the line, with its components swapped to have the reference's slopes.

    Lines that cross at the typical row may come in either order there.
    """
    for j in crossing(model):
        pair = [j, j + 1]
        own, theirs = (x.coefficients[:, pair].mean(axis=0) for x in (params, reference))
        gap = np.diff(params.mu[:, pair])
        close = gap.mean() < 4 * gap.std()
        if close and np.square(own[::-1] - theirs).sum() < np.square(own - theirs).sum() / 4:
            params = params.permuted(swapping(model.size, j))
    return params


def crossing(model: Model) -> list[int]:
    """Each component on the line that only its order tells from the next, though slopes differ."""
    if model.space.circular or not model.regression.moves(MEAN):
        return []
    return [j for j in range(model.k - 1) if model.role(j) == model.role(j + 1)]


def swapping(size: int, j: int) -> Ints:
    return np.array([*range(j), j + 1, j, *range(j + 2, size)])


def _offsets(features: Floats, centres: Floats) -> Floats:
    offsets: Floats = features - centres
    offsets[0] = wrap(offsets[0])
    return offsets


def _cluster(features: Floats, centres: Floats) -> Ints:
    """(B, M): which of a draw's components takes each label."""
    variance = np.ones_like(centres)
    variance[0] = np.exp(2 * centres[1]) / 4
    variance[3:] = centres[3:].var(axis=1, keepdims=True) / 16 + 1e-3
    order: Ints = np.empty(0, np.intp)
    for _ in range(_MAX_ROUNDS):
        offsets = _offsets(features[:, :, None, :], centres[:, None, :, None])
        # Heavy tails, so that one wandering component can't drag the others' labels with it.
        cost = np.log1p(np.square(offsets) / (8 * variance[:, None, :, None])).sum(axis=0)
        previous, order = order, _assign(cost)
        if np.array_equal(previous, order) or (order == np.arange(order.shape[1])).all():
            break
        sorted_features = np.take_along_axis(features, order[None], axis=2)
        centres = sorted_features.mean(axis=1)
        centres[0] = np.angle(resultant(sorted_features[0]))
        variance = np.square(_offsets(sorted_features, centres[:, None])).mean(axis=1) + 1e-20
    return order


def _assign(cost: Floats) -> Ints:
    """The cheapest permutation for each (label, component) matrix of costs."""
    size = cost.shape[1]
    if size == 2:
        swap = cost[:, 0, 1] + cost[:, 1, 0] < cost[:, 0, 0] + cost[:, 1, 1]
        return np.column_stack([swap, ~swap]).astype(np.intp)
    order: Ints = cost.argmin(axis=2)
    clashes = np.flatnonzero((np.sort(order, axis=1) != np.arange(size)).any(axis=1))
    if len(clashes):
        from scipy.optimize import linear_sum_assignment

        order[clashes] = [linear_sum_assignment(cost[draw])[1] for draw in clashes]
    return order
