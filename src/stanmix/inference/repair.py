"""Starts for a second run, with the metric learnt from the first."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.inference.chains import Start
from stanmix.inference.modes import Frame, Mode
from stanmix.inference.newton import Gaussian
from stanmix.model.parameters import Params
from stanmix.model.spaces import resultant, wrap


def restarts(mode: Mode, pilot: Params, ends: list[int], roaming: bool) -> list[Start]:
    """A start at each of the pilot draws numbered in `ends`.

    Chains that must roam between modes or labels get a diagonal metric, as wide for each
    component as for the widest, since any component may come to play any part.
    """
    coordinates, laplace = mode.frame.coordinates, mode.frame.gaussian
    model, tie = coordinates.model, coordinates.tie
    shared, effects = coordinates.unconstrain(pilot)
    angles = tie[: model.size][coordinates.unbounded].any(axis=0)
    middle = np.angle(resultant(shared[:, angles]))
    shared[:, angles] = middle + wrap(shared[:, angles] - middle)
    centre, effect_centre = shared.mean(axis=0), effects.mean(axis=0)
    offsets, effect_offsets = shared - centre, effects - effect_centre
    # A little of the Laplace covariance keeps this definite even if the pilot was stuck.
    covariance = offsets.T @ offsets / len(pilot) + 0.01 * laplace.scale @ laplace.scale.T
    shear = np.zeros_like(laplace.shear)
    if roaming:
        variance = tie @ np.diag(covariance)
        for members in model.exchangeable:
            for block in (np.array(members), model.size + np.array(members)):
                variance[block] = variance[block].max()
        scale: Floats = np.diag(np.sqrt(variance[tie.argmax(axis=0)]))
    else:
        sd = np.sqrt(np.diag(covariance))
        correlation = covariance / np.outer(sd, sd) + 1e-10 * np.eye(len(sd))
        scale = sd[:, None] * np.linalg.cholesky(correlation)
        z = np.linalg.solve(scale, offsets.T).T
        shear = np.tensordot(effect_offsets, z, (0, 0)) / len(pilot)
        effect_offsets = effect_offsets - np.tensordot(z, shear, (1, 2))
    effect_scale = np.hypot(effect_offsets.std(axis=0), 0.1 * laplace.effect_scale)
    frame = Frame(coordinates, Gaussian(centre, scale, effect_centre, effect_scale, shear))
    return [Start(frame, *frame.gaussian.whiten(shared[[end]], effects[[end]])) for end in ends]
