"""Replicates of the fitted rows, recorded as the data were."""

import numpy as np

from stanmix.arrays import Floats, Ints, chunks
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.data.readouts import readout_of
from stanmix.model.families import Family
from stanmix.model.parameters import Params

_LONG_PIECE = 400


def replicates(
    family: Family,
    params: Params,
    observations: Observations,
    points: Points,
    rng: np.random.Generator,
) -> Floats:
    """(B, N) values of y. Each row keeps its covariates, non-targets and any known component."""
    limits, y = _limits(observations), np.empty((len(params), len(points)))
    # Work on a draw is repeated for each piece of the rows, so pieces should be long.
    for draws in chunks(len(params), min(len(points), _LONG_PIECE)):
        few = params[draws]
        for rows, some in points.pieces(*few.mu.shape):
            exact = points.space.from_internal(_sampled(family, few, some, rng))
            y[draws, rows] = np.clip(points.space.canonical(_rounded(exact, observations)), *limits)
    return y


def _limits(observations: Observations) -> tuple[float, float]:
    """What a censored replicate reads as: the limit itself, as in the fitted rows."""
    rows, (lower, upper) = observations.rows, readout_of(observations).limits
    # A readout's limit is a step further out if it is also a value that can be measured.
    below, above = (rows.y[rows.usable & (rows.side == side)] for side in (-1, 1))
    return (
        max(lower, observations.limits[0], below.min() if len(below) else lower),
        min(upper, observations.limits[1], above.max() if len(above) else upper),
    )


def _sampled(family: Family, params: Params, points: Points, rng: np.random.Generator) -> Floats:
    arguments, log_weights = points.design.at(family, params, points.cell)
    chance = rng.random((len(params), 1, len(points)))
    drawn: Ints = (chance >= np.cumsum(np.exp(log_weights[:, :-1]), axis=1)).sum(axis=1)
    component = np.where(points.known < 0, drawn, points.known)
    if family.any_shape:
        # Cheaper than picking out dozens of arguments for each value.
        mu = np.broadcast_to(arguments[0], (*params.mu.shape, len(points)))
        each = family.sample(rng, mu, *arguments[1:])
        return np.take_along_axis(each, component[:, None], axis=1)[:, 0]
    mu, *others = (np.take_along_axis(x, component[:, None], axis=1)[:, 0] for x in arguments)
    if swap := points.design.swap:
        # Sorting puts the missing ones last.
        angles = np.sort(swap.angles[points.cell])
        which = (rng.random(mu.shape) * np.isfinite(angles).sum(axis=1)).astype(np.intp)
        mu = np.where(component == swap.place, angles[np.arange(len(points)), which], mu)
    return family.sample(rng, mu, *others)


def _rounded(y: Floats, observations: Observations) -> Floats:
    if not (rounding := observations.rounding):
        return y
    origin = observations.rows.ties.values[:1]
    with np.errstate(divide="ignore", over="ignore"):
        gap = np.log(y / origin) if rounding.ratio else y - origin
        values = rounding.moved(origin, np.floor(gap / rounding.step + 0.5 * (not rounding.down)))
    # A titre of 40.00000000000001 would not tie with the rows at 40.
    seen = observations.rows.ties.values
    slack = 1e-6 * (rounding.moved(seen, 1) - seen)
    nearest = np.minimum(np.searchsorted(seen + slack, values), len(seen) - 1)
    return np.where(np.abs(values - seen[nearest]) <= slack[nearest], seen[nearest], values)
