"""How well a fit predicts each of its rows from the others, by PSIS."""

import warnings

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, log_sum_exp
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.model.parameters import Params
from stanmix.results.fit import Fit
from stanmix.results.rowwise import interpolated
from stanmix.threads import in_parallel

FEWEST_DRAWS, _MOST_DRAWS = 100, 4000
_KNOTS = 384
# A Monte Carlo variance of a row's elpd that is too small to need smoothing or a check.
_NEGLIGIBLE_VARIANCE = 3 / _MOST_DRAWS
# Of the other rows, only so many of the worst get both, and any with a draw of this weight.
_MOST_SMOOTHED, _HEAVY_WEIGHT = 1000, 0.01
# Rows times draws. Beyond that, a row keeps its value from fewer draws if its log-likelihood varies
# so little that PSIS would leave it alone.
_MOST_CELLS, _SETTLED_VARIANCE = 10_000_000, 0.01
# Stands for the log of a zero likelihood, so that sums and squares stay finite.
_IMPOSSIBLE = -1e100


def leave_one_out(fit: Fit, order: Ints) -> Floats:
    """(rows, 3): the left-out and the in-sample log predictive density, and 0 if they are sound."""
    observations, family = fit.observations, fit.model.family
    points = observations.points(observations.rows, observations.rows.usable)[order]
    params = fit.posterior.params.thinned(_MOST_DRAWS)
    central = params.central(fit.model.space.circular)
    draws = len(params)

    def log_likelihood(members: Params, at: Points) -> Floats:
        floored: Floats = np.fmax(likelihood.pointwise(family, members, at).T, _IMPOSSIBLE)
        return np.ascontiguousarray(floored)

    def unsmoothed(at: Points) -> Floats:
        """With each row's heaviest importance weight last."""
        block = log_likelihood(params, at.compacted())
        inverse_total, total = log_sum_exp(-block, axis=1), log_sum_exp(block, axis=1)
        heaviest = np.exp(-block.min(axis=1) - inverse_total)
        return np.column_stack([np.log(draws) - inverse_total, total - np.log(draws), heaviest])

    def sampled(at: Points) -> Floats:
        result = np.vstack(
            in_parallel(lambda rows: unsmoothed(at[rows]), chunks(len(at), draws // 2))
        )
        doubtful, result[:, 2] = _doubtful(result[:, 2], draws), 0
        for rows in chunks(len(doubtful), draws):
            block = log_likelihood(params, at[doubtful[rows]].compacted())
            result[doubtful[rows], ::2] = list(map(_pareto_smoothed, block))
        return result

    def staged(at: Points) -> Floats:
        count = max(_MOST_CELLS // len(at), FEWEST_DRAWS)
        if 4 * count >= draws:
            return sampled(at)
        few = params.thinned(count)

        def moments(rows: slice) -> Floats:
            block = log_likelihood(few, at[rows])
            return np.array([block.mean(axis=1), block.var(axis=1, ddof=1)])

        mean, variance = np.hstack(in_parallel(moments, chunks(len(at), count)))
        # Both densities, to second order.
        result = np.column_stack([mean - variance / 2, mean + variance / 2, np.zeros(len(at))])
        if len(unsettled := np.flatnonzero((variance > _SETTLED_VARIANCE) | (mean < -1e50))):
            result[unsettled] = sampled(at[unsettled])
        return result

    def guessed(at: Points) -> Floats:
        return log_likelihood(central, at) * [1, 1, 0]

    knots = max(24, 4 * _KNOTS // max(4, observations.design.cells))
    result = interpolated(points, staged, guessed, knots)
    result[:, :2] += points.log_units()[:, None]
    return result


def _doubtful(heaviest: Floats, draws: int) -> Ints:
    """The rows to smooth. A heaviest weight bounds the variance, and equal weights are exact."""
    among_worst = np.sort(heaviest)[-_MOST_SMOOTHED:][0]
    chosen = heaviest >= min(among_worst, _HEAVY_WEIGHT)
    return np.flatnonzero(chosen & (heaviest - 1 / draws > _NEGLIGIBLE_VARIANCE))


def _pareto_smoothed(log_likelihood: Floats) -> tuple[float, bool]:
    """One row's left-out log density, and whether it is unreliable."""
    from arviz_stats.base import array_stats

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            log_weights, pareto_k = array_stats.psislw(log_likelihood)
    except ValueError:  # The largest weights are tied, so they have no tail to fit.
        log_weights, pareto_k = log_likelihood, np.nan
    if not (np.isfinite(pareto_k) and np.isfinite(log_weights).all()):
        return float(np.log(len(log_likelihood)) - log_sum_exp(-log_likelihood, axis=0)), True
    # ArviZ's threshold, which it keeps private: fewer draws need a lighter tail.
    threshold = min(1 - 1 / np.log10(len(log_likelihood)), 0.7)
    return float(log_sum_exp(log_likelihood + log_weights, axis=0)), bool(pareto_k > threshold)
