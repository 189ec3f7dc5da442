"""Model comparison by PSIS-LOO."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, chunks, log_sum_exp
from stanmix.data.lattices import find_lattice
from stanmix.data.points import Points
from stanmix.data.rounding import Rounding
from stanmix.inference import likelihood
from stanmix.model.parameters import Params
from stanmix.results.fit import Fit
from stanmix.results.rowwise import interpolated

_KNOTS = 384
_FEWEST_DRAWS = 100
_MOST_DRAWS = 4000
# A Monte Carlo variance of a row's elpd that is too small to need smoothing or a check.
_NEGLIGIBLE_VARIANCE = 3 / _MOST_DRAWS
# Rows times draws. Beyond that, a row keeps its value from fewer draws if its log-likelihood varies
# so little that PSIS would leave it alone.
_MOST_CELLS, _SETTLED_VARIANCE = 10_000_000, 0.01
# Stands for the log of a zero likelihood, so that sums and squares stay finite.
_IMPOSSIBLE = -1e100


def compare(fits: Mapping[Any, Fit]) -> pd.DataFrame:
    """Rank fits of the same data by expected log predictive density, best first.

    Columns: rank; elpd, per unit of y, with its se; p, the effective number of parameters;
    elpd_diff, how far below the best, with its dse; and warning, true where some row is too
    influential for the estimate to be reliable, or PSIS fails on it.
    """
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Fit) for f in fits.values())
    ):
        raise ValueError('`compare` takes a dict of named fits, such as {"one": a, "two": b}.')
    first_name, first = next(iter(fits.items()))
    # Strays were moved onto the others' step only in the fits that use the rounding.
    snap = {fit.observations.rounding is None for fit in fits.values()} == {True, False}
    data = {name: _data(fit, snap) for name, fit in fits.items()}
    reference = data[first_name]
    for name, fit in fits.items():
        if fit.is_prior or len(fit.posterior.params) < _FEWEST_DRAWS:
            raise ValueError(f"{name!r} must be a posterior with {_FEWEST_DRAWS} draws or more.")
        same_period = fit.model.space.circular == first.model.space.circular and (
            not fit.model.space.circular or fit.model.space.scale == first.model.space.scale
        )
        lacking = bool(fit.observations.rows.incomplete + first.observations.rows.incomplete)
        if not same_period or not all(
            map(np.array_equal, data[name][1:], reference[1:], strict=True)
        ):
            raise ValueError(
                f"{name!r} and {first_name!r} were fitted to different data, so they can't be "
                "compared. Give both the same y, units, counts, limits and known"
                + ", and drop the rows that lack a covariate of either." * lacking
                + "." * (not lacking)
            )
        if reference[2].any() and _lattice(fit) != _lattice(first):
            raise ValueError(
                f"{name!r} and {first_name!r} treat rounding differently, which moves the edge of "
                "their censored rows. Give both the same `resolution`, such as 0."
            )

    counts = reference[-1]
    pointwise, rows = {}, {}
    for name, fit in fits.items():
        elpd, fitted, unreliable = _leave_one_out(fit, data[name][0]).T
        pointwise[name] = elpd.copy()
        rows[name] = {
            "elpd": elpd @ counts,
            "se": _standard_error(elpd, counts),
            "p": max((fitted - elpd) @ counts, 0.0),
            "warning": bool(unreliable.any()),
        }
    order = sorted(rows, key=lambda name: -rows[name]["elpd"])
    table = pd.DataFrame([rows[name] for name in order], index=order)
    gaps = [pointwise[order[0]] - pointwise[name] for name in order]
    table.insert(0, "rank", range(len(table)))
    table.insert(4, "elpd_diff", [gap @ counts for gap in gaps])
    table.insert(5, "dse", [_standard_error(gap, counts) for gap in gaps])
    return table


def _data(fit: Fit, snap: bool) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    """An order of the usable rows that doesn't depend on the input's, then the rows in it."""
    rows = fit.observations.rows
    usable = rows.usable
    y, side, counts = rows.y[usable], rows.side[usable], rows.weights[usable]
    exact = snap and not fit.observations.rounding
    if exact and (lattice := find_lattice(rows.ties, fit.model.space)):
        y = np.where(side == 0, fit.model.space.canonical(lattice.snapped(y, False)), y)
    control = -1 - rows.known[usable]
    plain = rows.counts is None and not side.any() and not control.any()
    order = np.argsort(y, kind="stable") if plain else np.lexsort((counts, control, side, y))
    return order, y[order], side[order], control[order], counts[order]


def _lattice(fit: Fit) -> Rounding | None:
    rounding = fit.observations.rounding
    return replace(rounding, inferred=False) if rounding else None


def _standard_error(values: Floats, counts: Floats) -> float:
    return float(np.sqrt(np.square(values - np.average(values, weights=counts)) @ counts))


def _pareto_smoothed(log_likelihood: Floats) -> tuple[Floats, bool]:
    """One row's normalised log weights, and whether they can be trusted."""
    from arviz_stats.base import array_stats

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            log_weights, pareto_k = array_stats.psislw(log_likelihood)
    except ValueError:  # The largest weights are tied, so they have no tail to fit.
        log_weights, pareto_k = log_likelihood, np.nan
    if not (np.isfinite(pareto_k) and np.isfinite(log_weights).all()):
        return _raw_log_weights(log_likelihood), False
    # ArviZ's threshold, which it keeps private: fewer draws need a lighter tail.
    return log_weights, bool(pareto_k <= min(1 - 1 / np.log10(len(log_likelihood)), 0.7))


def _raw_log_weights(log_likelihood: Floats) -> Floats:
    relative = log_likelihood.min(axis=-1, keepdims=True) - log_likelihood
    log_weights: Floats = relative - log_sum_exp(relative, axis=-1)[..., None]
    return log_weights


def _leave_one_out(fit: Fit, order: Ints) -> Floats:
    """(rows, 3): the left-out and the in-sample log predictive density, and 0 if they are sound."""
    observations, family = fit.observations, fit.model.family
    points = observations.points(observations.rows, observations.rows.usable)[order]
    params = fit.posterior.params.thinned(_MOST_DRAWS)
    central = params.central(fit.model.space.circular)
    draws = len(params)

    def log_likelihood(members: Params, at: Points) -> Floats:
        floored: Floats = np.fmax(likelihood.pointwise(family, members, at).T, _IMPOSSIBLE)
        return np.ascontiguousarray(floored)

    def smoothed(at: Points) -> Floats:
        result = np.zeros((len(at), 3))
        for start in range(0, len(at), 64):
            block = log_likelihood(params, at[start : start + 64].compacted())
            log_weights = _raw_log_weights(block)
            # The largest weight bounds the variance. Equal weights are exact, and have no tail.
            variance = np.exp(log_weights.max(axis=1)) - 1 / draws
            for row in np.flatnonzero(variance > _NEGLIGIBLE_VARIANCE):
                log_weights[row], reliable = _pareto_smoothed(block[row])
                result[start + row, 2] = not reliable
            result[start : start + 64, 0] = log_sum_exp(block + log_weights, axis=1)
            result[start : start + 64, 1] = log_sum_exp(block, axis=1) - np.log(draws)
        return result

    def staged(at: Points) -> Floats:
        count = max(_MOST_CELLS // len(at), _FEWEST_DRAWS)
        if 4 * count > draws:
            return smoothed(at)
        few, result, variance = params.thinned(count), np.zeros((len(at), 3)), np.empty(len(at))
        for rows in chunks(len(at), count):
            block = log_likelihood(few, at[rows])
            mean, variance[rows] = block.mean(axis=1), block.var(axis=1, ddof=1)
            # Both densities, to second order.
            result[rows, :2] = mean[:, None] + variance[rows, None] * [-0.5, 0.5]
        unsettled = np.flatnonzero((variance > _SETTLED_VARIANCE) | (result[:, 0] < -1e50))
        result[unsettled] = smoothed(at[unsettled])
        return result

    def guessed(at: Points) -> Floats:
        return log_likelihood(central, at) * [1, 1, 0]

    knots = max(24, 4 * _KNOTS // max(4, observations.design.cells))
    result = interpolated(points, staged, guessed, knots)
    result[:, :2] += points.log_units()[:, None]
    return result
