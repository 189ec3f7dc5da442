"""Each draw of a smooth density, split into negatives and positives.

Stan keeps the boundary between the classes in one place, so that covariates can't move it. But the
boundary is uncertain: each draw's density has a valley of its own, which only roughly gives the
classes' shares where they overlap, and controls allow many boundaries. So each is split again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, logistic
from stanmix.data.points import Points
from stanmix.inference.controls import Boundaries, typical_controls
from stanmix.inference.pilot import without_shifts
from stanmix.model.parameters import Params
from stanmix.model.population import Population
from stanmix.model.roots import roots_within
from stanmix.model.smooth import Smooth
from stanmix.model.split import Split
from stanmix.model.terms import MEAN, WEIGHTS
from stanmix.model.valleys import Profile, Valley, stands_out

# Without a clear valley, at least this share of the draws say nothing of the prevalence.
_LEAST_VAGUE = 0.2
_EXTREME_LOGIT, _STEEPEST = 27.0, 70.0
_CLOSE = 1e-4  # of log odds, and far below their posterior sd
_CELLS, _FEW_CELLS = 1000, 64
# A valley that 1% of the draws lack is passed over in 40% of them.
_DOUBT = 40
# The log odds need not rise along a straight line. The sd of the error that this makes, as a share
# of the rows that the best cut-off would misplace.
_BENT = 0.4


def split_anew(population: Population, table: Points, rng: np.random.Generator) -> Split:
    model, params, smooth = population.model, population.params, population.model.smooth
    assert smooth is not None
    few = population.fitted.merged(model.regression.covariates([WEIGHTS])).thinned(_CELLS)
    population = replace(population, fitted=few)
    before = population.component_weights()[:, 0]
    weights = np.einsum("bk,bke->be", before, params.shapes)
    if smooth.evidence == "controls":
        if model.regression.moves(MEAN):
            table = without_shifts(table, params.central(circular=False))
        prevalence, rise = _by_controls(smooth, weights, typical_controls(table.pooled()), rng)
    else:
        prevalence, rise = _at_valleys(smooth, weights, table.sample.total, rng)
    split = _with_prevalence(weights, prevalence, rise)
    shares = (split := split + 1e-300).sum(axis=2)
    p = _typical_weights(population, np.log(shares[:, 1] / shares[:, 0]), before[:, 1])
    return Split(p, split / shares[..., None], np.column_stack([before[:, 1], shares[:, 1]]))


def _with_prevalence(weights: Floats, prevalence: Floats, rise: Floats) -> Floats:
    """(B, 2, E) classes with that prevalence, from log odds that are moved up or down."""
    wanted = np.clip(_logit(np.clip(prevalence, 0, 1)), -_EXTREME_LOGIT, _EXTREME_LOGIT)
    odds = np.exp(np.clip(rise, -_STEEPEST, _STEEPEST))

    def excess(draws: Ints, offset: Floats) -> Floats:
        own = odds[draws] * np.exp(offset)[:, None]
        negative = weights[draws] / (1 + own)
        ratio: Floats = np.log((np.vecdot(negative, own) + 1e-300) / (negative.sum(1) + 1e-300))
        return ratio - wanted[draws]

    offset = roots_within(excess, np.zeros(len(wanted)), _STEEPEST + _EXTREME_LOGIT, _CLOSE)
    odds *= np.exp(offset)[:, None]
    return np.asarray(np.stack([weights, weights * odds], axis=1) / (1 + odds[:, None]))


def _by_controls(
    smooth: Smooth, weights: Floats, controls: Points, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each draw's prevalence, and the (B, E) log odds that each kernel is positive."""
    rise = Boundaries.of(smooth.kernels, weights.mean(axis=0), controls).draw(weights, rng)
    positive = logistic(rise)
    misplaced = np.vecdot(weights, np.minimum(positive, 1 - positive))
    return rng.normal(np.vecdot(weights, positive), _BENT * misplaced), rise


def _at_valleys(
    smooth: Smooth, weights: Floats, rows: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each draw's share above its own valley, with the error of overlap, and the (B, E) log odds
    that each kernel is positive.
    """
    profile, agreed = Profile.of(smooth.kernels, weights), smooth.valleys
    x = profile.x
    excess = profile.excess(_floors(agreed, x, len(weights), rng))
    usual = np.searchsorted(np.cumsum(weights.mean(axis=0)), 0.5)
    usual = np.clip(np.searchsorted(x, agreed[0].x) if agreed else usual, 1, len(x) - 2)
    valleys = np.where(stands_out(excess.max(axis=1), rows), excess.argmax(axis=1), usual)
    offsets: Ints = np.arange(len(x)) - valleys[:, None]
    sides: Ints = np.sign(offsets)
    above = np.vecdot(weights, sides + 1) / 2
    prevalence = rng.normal(above, profile.overlap(valleys))
    if smooth.evidence == "nothing":
        trust = max(2 * agreed[0].probability - 1, 0) if agreed else 0
        vague = rng.random(len(weights)) >= trust * (1 - _LEAST_VAGUE)
        # A quarter of those have no positives, and a quarter no negatives.
        prevalence = np.where(vague, rng.uniform(-0.5, 1.5, len(weights)), prevalence)
    return prevalence, profile.steepness(valleys)[:, None] * (x - x[valleys, None])


def _floors(valleys: Sequence[Valley], x: Floats, draws: int, rng: np.random.Generator) -> Mask:
    """(B, E) where a draw may have its valley: a chance dip can outdo that of a small class."""
    if not (clear := [one for one in valleys if one.clear]):
        return np.ones((draws, len(x)), bool)
    floors = np.array([(one.low < x) & (x < one.high) for one in clear])
    # The likeliest of many chance dips looks surer than it is, so some draws pass it over.
    doubts = np.minimum([_DOUBT * (1 - one.probability) for one in clear], 0.5)
    return np.asarray((rng.random((draws, len(clear))) >= doubts * (len(clear) > 1)) @ floors)


def _typical_weights(population: Population, wanted: Floats, before: Floats) -> Floats:
    """(B, 2) weights of the typical row, under which the log odds of all the rows are `wanted`."""

    def weights(logit: Floats) -> Floats:
        return logistic(np.column_stack([-logit, logit]))

    model, params = population.model, population.params
    if not model.regression.moves(WEIGHTS):
        return weights(wanted)
    few = population.fitted.thinned(_FEW_CELLS)
    design = model.regression.design(few.table, [WEIGHTS])
    effects = design.effects(params)[WEIGHTS]

    def overall(draws: Ints, logit: Floats) -> Floats:
        moved = Params.plain(params.mu[draws], params.spread[draws], weights(logit))
        each = design.moved(model.family, moved, {WEIGHTS: effects[draws]}).log_weights
        shares = np.exp(each) @ few.weights + 1e-300
        odds: Floats = np.log(shares[:, 1] / shares[:, 0])
        return odds

    # The few cells need be right only about the change.
    now, change = _logit(params.p[:, 1]), wanted - _logit(before)
    aim = overall(np.arange(len(now)), now) + change

    def excess(draws: Ints, logit: Floats) -> Floats:
        return overall(draws, logit) - aim[draws]

    return weights(roots_within(excess, now + change, _EXTREME_LOGIT, _CLOSE))


def _logit(share: Floats) -> Floats:
    logit: Floats = np.log((share + 1e-300) / (1 - share + 1e-300))
    return logit
