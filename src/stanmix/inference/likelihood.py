"""The NumPy likelihood. Everything derives from one matrix of joint log-densities."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, chunks, log_sum_exp, safe_log
from stanmix.data.points import Points
from stanmix.model.families import Family
from stanmix.model.parameters import Params
from stanmix.model.specification import Model


def log_components(family: Family, params: Params, points: Points) -> Floats:
    """(B, K, N) log-densities, or log-probabilities for the points that are intervals."""
    mu, spread = params.mu[..., None], params.spread[..., None]
    if points.rounding:
        return family.log_mass(*points.intervals, mu, spread)
    densities = family.logpdf(points.x, mu, spread)
    if points.inexact.any():
        densities[..., points.inexact] = family.log_mass(*points.intervals, mu, spread)
    return densities


def log_weights(params: Params, points: Points) -> Floats:
    """(B, K, N), or (B, K, 1) if all the points share them. A control has only its component."""
    lowest = points.source.min()
    source = points.source[:1] if lowest == points.source.max() else points.source
    weights = params.weights
    if lowest < 0:
        batch, size = params.mu.shape
        certain = np.broadcast_to(np.eye(size)[::-1], (batch, size, size))
        weights = np.concatenate([weights, certain], axis=1)
    if len(source) < weights.shape[1]:
        return safe_log(weights[:, source].transpose(0, 2, 1))
    return np.take(safe_log(weights.transpose(0, 2, 1)), source, axis=2)


def log_joint(family: Family, params: Params, points: Points) -> Floats:
    """(B, K, N)"""
    joint = log_components(family, params, points)
    joint += log_weights(params, points)
    return joint


def pointwise(family: Family, params: Params, points: Points) -> Floats:
    """(B, N) log-likelihoods of single observations."""
    result = np.empty((len(params), len(points)))
    pieces = list(chunks(len(points), params.mu.size))
    for rows in pieces:
        some = points[rows] if len(pieces) > 1 else points
        result[:, rows] = log_sum_exp(log_joint(family, params, some), axis=1)
    return result


def total(family: Family, params: Params, points: Points) -> Floats:
    """(B,) log-likelihoods of all the points."""
    result = np.zeros(len(params))
    for rows in chunks(len(points), params.mu.size):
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
