"""The NumPy likelihood. Everything derives from one matrix of joint log-densities."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, chunks, log_sum_exp, safe_log
from stanmix.data.points import Points
from stanmix.model.design import Values
from stanmix.model.families import Family
from stanmix.model.parameters import Params
from stanmix.model.specification import Model


def joint_of(family: Family, values: Values, points: Points) -> Floats:
    """(B, K, N) log weights plus log-densities, or log-probabilities for points that are intervals.

    A control has only its own component.
    """
    arguments, log_weights = values
    if points.rounding:
        joint = family.log_mass(*points.intervals, *arguments)
    else:
        joint = family.logpdf(points.x, *arguments)
        if (inexact := points.inexact).any():
            own = (x if x.shape[2] == 1 else x[..., inexact] for x in arguments)
            joint[..., inexact] = family.log_mass(*points.intervals, *own)
    if (swap := points.design.swap) and swap.angles.shape[1] > 1:
        joint[:, swap.place] = _of_swaps(family, arguments[1][:, [swap.place]], points)
    if points.known.max() >= 0:
        certain = np.where(np.arange(joint.shape[1])[:, None] == points.known, 0, -np.inf)
        log_weights = np.where(points.known < 0, log_weights, certain)
    joint += log_weights
    return joint


def _of_swaps(family: Family, spread: Floats, points: Points) -> Floats:
    """(B, N) logs of the mean over each point's non-targets, from spreads (B, 1, N or 1)."""
    assert points.design.swap is not None
    angles = points.design.swap.angles[points.cell].T
    having, mu = np.isfinite(angles), np.nan_to_num(angles)
    if points.rounding:
        each = family.log_mass(*points.intervals, mu, spread)
    else:
        each = family.logpdf(points.x, mu, spread)
    shares = having / np.maximum(having.sum(axis=0), 1)
    return safe_log(np.einsum("bmn,mn->bn", np.exp(each), shares) + 1e-300)


def log_joint(family: Family, params: Params, points: Points) -> Floats:
    """(B, K, N)"""
    return joint_of(family, points.design.at(family, params, points.cell), points)


def pointwise(family: Family, params: Params, points: Points) -> Floats:
    """(B, N) log-likelihoods of single observations."""
    result = np.empty((len(params), len(points)))
    for rows, some in points.pieces(*params.mu.shape):
        result[:, rows] = log_sum_exp(log_joint(family, params, some), axis=1)
    return result


def total(family: Family, params: Params, points: Points) -> Floats:
    """(B,) log-likelihoods of all the points."""
    result = np.zeros(len(params))
    for rows in chunks(len(points), params.mu.size * points.design.depth):
        result += pointwise(family, params, points[rows]) @ points.count[rows]
    return result


def over_grid(model: Model, params: Params, points: Points) -> Floats:
    """(B, V) log-likelihood plus log prior at each of the model's grid of spreads."""
    return np.column_stack(
        [
            total(model.family, replace(params, spread=np.full_like(params.mu, value)), points)
            + np.log(chance)
            for value, chance in model.grid
        ]
    )
