"""Derived answers, one for each member of an ensemble."""

import numpy as np

from stanmix.arrays import Complexes, Floats, Ints, Mask, chunks
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import Family
from stanmix.model.spaces import TURN, Circle, Space

# A peak is no ripple if it rises by this many sds of the density there, and holds this much.
_RISE, _LEAST_MASS = 2.0, 0.01


def mean_vectors(family: Family, mu: Floats, spread: Floats) -> Complexes:
    """Of components on a circle, as complex numbers."""
    if not family.circular:
        raise ValueError(
            'A mean direction and a resultant length need a circular family, such as "von_mises".'
        )
    vectors: Complexes = np.exp(-np.square(family.sd(spread)) / 2) * np.exp(1j * mu)
    return vectors


def _grid_points(ensemble: Ensemble) -> int:
    """Per component: fine for a single mixture, and well within Monte Carlo error for draws."""
    return 4096 if len(ensemble) == 1 else 96


def _shared(x: Floats) -> Floats:
    """One row if all are the same, since fixed kernels then need be evaluated only once."""
    return x[:1] if (x == x[0]).all() else x


def local_maxima(ensemble: Ensemble, ripples: bool = False) -> tuple[Ints, Floats, Floats]:
    """The member, position and log-density (per unit of y) of every peak.

    Args:
        ripples: Whether the densities have slight peaks that mean nothing, to be left out.
    """
    ensemble, space, points = ensemble.pooled(), ensemble.space, _grid_points(ensemble)
    found = []
    for rows in chunks(len(ensemble), points * len(ensemble.components) * ensemble.cost):
        some = ensemble[rows]
        x = _shared(some.grid(points, per_unit=True))
        height = some.logpdf(x) + space.log_jacobian(x)
        x = np.broadcast_to(x, height.shape)
        if space.circular:
            # The ends are copied. Computed again a turn away they would round differently, and
            # two level points across the seam could each look lower than the other.
            x = np.hstack([x[:, -1:] - TURN, x, x[:, :1] + TURN])
            height = np.hstack([height[:, -1:], height, height[:, :1]])
        rise, run = np.diff(height, axis=1), np.maximum(np.diff(x, axis=1), 1e-300)
        # The threshold keeps rounding noise on a flat stretch from posing as peaks.
        member, at = np.nonzero((rise[:, :-1] > 0) & (rise[:, 1:] <= 0))
        left, right = (member, at), (member, at + 1)
        low, high = ensemble.family.shaped_between
        real = (rise[left] - rise[right] > 1e-12) & (low < x[right]) & (x[right] < high)
        if ripples:
            real[real] = _stand_out(space, x, height, member[real], at[real] + 1)
        # The parabola through the three points.
        up, down, span = rise[left] / run[left], rise[right] / run[right], run[left] + run[right]
        offset = up / (up - down) * span / 2 - run[left] / 2
        top = height[right] + (up - down) / span * offset**2
        found.append(((member + rows.start)[real], (x[right] + offset)[real], top[real]))
    member, position, top = (np.concatenate(part) for part in zip(*found, strict=True))
    return member, position, top


def _stand_out(space: Space, x: Floats, height: Floats, member: Ints, at: Ints) -> Mask:
    """Which peaks of (B, M) log densities rise above the members' scatter and hold some mass."""
    from scipy.signal import peak_prominences, peak_widths

    density, start = np.exp(height), 0
    scatter = density.std(axis=0)[at]
    if space.circular:
        # Three turns, so that every peak has the whole circle on each side.
        start, x = x.shape[1] - 3, np.hstack([x[:, 1:-1] + turn for turn in (-TURN, 0, TURN)])
        density = np.tile(density[:, 1:-1], 3)
    # End to end, with a wall between the members.
    walled = np.pad(density, ((0, 0), (0, 1)), constant_values=1e300).ravel()
    peaks = member * (density.shape[1] + 1) + start + at
    found = peak_prominences(walled, peaks)
    ends = peak_widths(walled, peaks, prominence_data=found)[2:]
    along = np.pad(space.from_internal(x), ((0, 0), (0, 1)), "edge").ravel()
    left, right = (np.interp(end, np.arange(len(along)), along) for end in ends)
    prominence = found[0]
    return np.asarray((prominence > _RISE * scatter) & (prominence * (right - left) > _LEAST_MASS))


def activity_level(ensemble: Ensemble) -> Floats:
    """The mean of the density over its maximum."""
    if not isinstance(ensemble.space, Circle):
        raise ValueError('Activity level needs a circular family, such as "von_mises".')
    member, position, height = local_maxima(ensemble)
    flat = -np.log(ensemble.space.period)
    highest, top = np.full(len(ensemble), flat), np.zeros(len(ensemble))
    np.maximum.at(highest, member, height)
    if ensemble.family.any_shape and len(ensemble) > 1:
        # A curve that is free to wiggle overshoots a plateau somewhere in every draw, so its
        # maxima alone would never cover the truth. Every second draw is read at another's peak.
        tallest = height == highest[member]
        top[member[tallest]] = position[tallest]
        elsewhere = np.roll(top, len(top) // 2 + 1)[::2, None]
        own = ensemble[::2].logpdf(elsewhere) + ensemble.space.log_jacobian(elsewhere)
        # No peak is lower than the draw's average over its busiest half of the circle.
        starts = np.arange(24) * TURN / 24
        busiest = ensemble[::2].pooled().mass(starts, starts + TURN / 2)[:, 0].max(axis=1)
        highest[::2] = np.maximum(own[:, 0], flat + np.log(2 * busiest))
    level: Floats = np.exp(-highest) / ensemble.space.period
    return level


def overlap(a: Ensemble, b: Ensemble) -> Floats:
    """The area under both densities, for ensembles of equal length."""
    a, b = a.pooled(), b.pooled().on_scale_of(a.space)
    points = _grid_points(a) // 2
    areas = np.empty(len(a))
    for rows in chunks(
        len(a), points * (len(a.components) + len(b.components)) * (a.cost + b.cost)
    ):
        first, second = a[rows], b[rows]
        x, theirs = _shared(first.grid(points)), _shared(second.grid(points))
        if len(x) == len(theirs) == 1:
            x = np.union1d(x, theirs)[None]
        else:
            both = [np.broadcast_to(own, (len(first), own.shape[1])) for own in (x, theirs)]
            x = np.sort(np.hstack(both), axis=1)
        if a.space.circular:
            x = np.hstack([x, x[:, :1] + TURN])
        ends, middles = (
            np.minimum(first.densities(at), second.densities(at))[:, 0]
            for at in (x, (x[:, 1:] + x[:, :-1]) / 2)
        )
        simpson = (ends[:, 1:] + 4 * middles + ends[:, :-1]) / 6
        areas[rows] = (simpson * np.diff(x, axis=1)).sum(axis=1)
    return np.minimum(areas, 1)
