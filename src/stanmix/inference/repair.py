"""Starts for a second run, with the metric learnt from the first."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, Mask
from stanmix.inference.chains import Start
from stanmix.inference.frames import Frame
from stanmix.inference.modes import Mode
from stanmix.inference.pooling import Pooling
from stanmix.model.parameters import Params
from stanmix.model.spaces import resultant, wrap
from stanmix.model.terms import MEAN, WEIGHTS

_COEFFICIENT = 99  # a place beyond those of all the parameters


def restarts(mode: Mode, pilot: Params, ends: list[int], roaming: bool) -> list[Start]:
    """A start at each of the pilot draws numbered in `ends`.

    Chains that must roam between modes or labels get a metric without correlations among the
    typical values, as wide for each component as for the widest, since any component may come
    to play any part.
    """
    frame = _loosened(mode.frame) if roaming else mode.frame
    middle = np.angle(resultant(pilot.mu))
    middle = mode.params.mu + wrap(middle - mode.params.mu)
    unwrapped = np.where(frame.coordinates.unbounded, middle + wrap(pilot.mu - middle), pilot.mu)
    outer, noise = frame.unwhitened(replace(pilot, mu=unwrapped))
    centre = outer.mean(axis=0)
    offsets = outer - centre
    # Some of the Laplace covariance keeps this definite if the pilot was stuck, and steady if it
    # has few draws for so many values.
    trust = 1 / (1 + len(centre) ** 2 / len(pilot) / 10)
    laplace = frame.scale @ frame.scale.T
    covariance = trust * offsets.T @ offsets / len(pilot) + (1.01 - trust) * laplace
    if roaming:
        covariance = _for_roaming(frame, covariance)
    sd = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(sd, sd) + 1e-10 * np.eye(len(sd))
    frame = replace(
        frame,
        centre=centre,
        scale=sd[:, None] * np.linalg.cholesky(correlation),
        level_centre=noise.mean(axis=0),
        level_scale=np.hypot(noise.std(axis=0), 0.1),
    )
    return [Start(frame, *frame.whitened(outer[end], noise[end])) for end in ends]


def _place_of_each(frame: Frame) -> Ints:
    """For each free value, the place of its parameter."""
    coordinates, size = frame.coordinates, frame.coordinates.model.size
    places = np.full(coordinates.first_fixed + len(coordinates.fixed_rows), _COEFFICIENT)
    places[:size], places[size : 2 * size - 1] = MEAN, WEIGHTS
    for place, own in enumerate(coordinates.other_places, 1):
        places[2 * size - 1 + own] = place
    free: Ints = places[coordinates.free]
    return free


def _loosened(frame: Frame) -> Frame:
    """With random terms following only the parameters that they move, since the others will go
    far from where the curvature was measured.
    """
    if not frame.pooling:
        return frame
    arrow, dense, levels, sds, ridge = frame.pooling.made_from
    regression, places = frame.coordinates.model.regression, _place_of_each(frame)
    moved = [regression.terms[effect.term].place for effect in regression.random]
    tied: Mask = np.ones(len(dense), bool)
    tied[: len(places)] = np.isin(places, [*moved, _COEFFICIENT])
    corner = np.where(np.outer(tied, tied) | np.eye(len(dense), dtype=bool), arrow.corner, 0)
    arrow = replace(arrow, corner=corner, edge=arrow.edge * tied)
    pooling = Pooling(frame.coordinates, arrow, dense, levels, sds, ridge)
    centre, scale = pooling.outer()
    return replace(frame, pooling=pooling, centre=centre, scale=scale)


def _for_roaming(frame: Frame, covariance: Floats) -> Floats:
    coordinates, places = frame.coordinates, _place_of_each(frame)
    # The free values are about this linear function of what the covariance describes.
    to_free = np.eye(len(covariance))
    first = 0
    if pooling := frame.pooling:
        first = len(covariance) - len(pooling.origin)
        own = slice(first, first + len(places))
        to_free[own, own] = pooling.scale[: len(places), : len(places)]
    covariance = to_free @ covariance @ to_free.T
    typical = first + np.flatnonzero(places < _COEFFICIENT)
    variance = np.zeros(coordinates.first_fixed)
    variance[coordinates.free[places < _COEFFICIENT]] = covariance[typical, typical]
    size = coordinates.model.size
    for members in coordinates.model.exchangeable:
        for block in (np.array(members), *(2 * size - 1 + coordinates.other_places[:, members])):
            variance[block] = variance[block].max()
    covariance[typical] = covariance[:, typical] = 0
    covariance[typical, typical] = variance[coordinates.free[places < _COEFFICIENT]]
    back = np.linalg.inv(to_free)
    roaming: Floats = back @ covariance @ back.T
    return roaming
