"""The data block of a Stan program."""

from typing import Any

import numpy as np

from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.modes import Frame
from stanmix.model.families.base import StanNodes
from stanmix.model.parameters import Params


def stan_data(frame: Frame, nodes: Points, typical: Params) -> dict[str, Any]:
    """`typical` is a point of the posterior, at which each node's density is scaled to about 1."""
    coordinates, gaussian = frame.coordinates, frame.gaussian
    model = coordinates.model
    nodes = nodes[np.argsort(nodes.inexact, kind="stable")]
    control = -1 - nodes.source
    allowed = (control < 0)[:, None] | (control[:, None] == np.arange(model.size))
    densities = likelihood.log_components(model.family, typical, nodes)[0].T
    best = np.where(allowed, densities, -np.inf).max(axis=1, keepdims=True)
    grid, chances = np.reshape(model.grid, (-1, 2)).T
    return {
        "K": model.size,
        "G": len(model.groups),
        "N": len(nodes),
        "y": nodes.x,
        "count": nodes.count,
        "group": np.maximum(nodes.source, 0) + 1,
        "log_factor": np.where(allowed, -best, -np.inf),
        "controls": np.bincount(control[control >= 0], nodes.count[control >= 0], model.size),
        "mu_prior": coordinates.mean_rows,
        "spread_prior": coordinates.spread_rows,
        "p_prior": np.array([model.lowest, model.alpha]),
        "sd_groups_prior": coordinates.sd_groups_row[0],
        "conditional": int(model.conditional),
        "placement": coordinates.placement + 1,
        "V": len(grid),
        "grid": grid,
        "grid_log_prior": np.log(chances),
        "S": len(gaussian.centre),
        "origin": coordinates.tie @ gaussian.centre,
        "scale": coordinates.tie @ gaussian.scale,
        "effect_shear": gaussian.shear.reshape(
            gaussian.effect_centre.size, len(gaussian.centre), order="F"
        ),
        "effects": np.array(
            [
                gaussian.effect_centre,
                gaussian.effect_scale,
                coordinates.information,
                coordinates.pull,
            ]
        ),
        "basis": coordinates.basis,
        **model.family.stan_data(StanNodes(*nodes.intervals, model.spreads)),
    }
