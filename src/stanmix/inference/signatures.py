"""Telling mixtures apart by their densities, whatever their components' labels."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, evenly, log_sum_exp, safe_log
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.design import Values
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN

# Points that stand for the data where the components differ from cell to cell.
_SKETCH_POINTS = 400


def signature(model: Model, params: Params, points: Points) -> Floats:
    """(B, M) vectors whose squared distance is about that in posterior sds, whatever the labels."""
    if points.design.moves_components:
        values = points.design.at(model.family, params, points.cell)
    else:
        values = points.design.at(model.family, params, evenly(points.design.cells, 64))
        overall = np.exp(values.log_weights).mean(axis=2, keepdims=True)
        values = Values(values.arguments, safe_log(overall))
    joint = likelihood.joint_of(model.family, values, points)
    parts = [log_sum_exp(joint, axis=1)]
    exchangeable = {j for members in model.exchangeable for j in members}
    # On the line, the order of the means says little of which slopes a component has.
    labelled = model.space.circular or model.regression.moves(MEAN)
    if labelled and (singled_out := sorted(set(range(model.k)) - exchangeable)):
        parts += [2 * np.exp((joint[:, j] - parts[0]) / 2) for j in singled_out]
    return np.hstack([part * np.sqrt(points.count) for part in parts])


def distinct(signatures: Floats, scores: Floats, apart: float, most: int) -> Ints:
    """The best few members that all lie further `apart` than this, best first."""
    remaining = np.argsort(-scores, kind="stable")
    remaining = remaining[np.isfinite(scores[remaining])]
    chosen: list[int] = []
    while len(remaining) and len(chosen) < most:
        chosen.append(remaining[0])
        gaps: Floats = signatures[remaining] - signatures[chosen[-1]]
        distance = np.square(gaps).sum(axis=1)
        remaining = remaining[distance > apart]
    return np.array(chosen, np.intp)


def sketch(points: Points, size: int) -> Points:
    """Few enough points to give the `signature` of mixtures of `size` components."""
    if not points.design.moves_components:
        return replace(binned(points.pooled(), 12 + 10 * size), design=points.design)
    return points.thinned(_SKETCH_POINTS)
