"""Each draw of a smooth density, split into negatives and positives.

Stan keeps the boundary between the classes in one place, so that covariates can't move it. But
each draw's density has a valley of its own, and where classes overlap, even that only roughly
gives their shares. So each draw is split again, which leaves its density as it was.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.parameters import Params
from stanmix.model.population import Population
from stanmix.model.terms import WEIGHTS
from stanmix.model.valleys import Profile, Valley, stands_out

# Without a clear valley, at least this share of the draws say nothing of the prevalence.
_LEAST_VAGUE = 0.2
_EXTREME_LOGIT, _STEEPEST = 27.0, 70.0
_CELLS = 64


def split_anew(population: Population, rows: float, rng: np.random.Generator) -> Params:
    """The population's draws, with new classes and weights."""
    params, smooth = population.params, population.model.smooth
    assert smooth is not None
    before = population.component_weights()[:, 0]
    weights = np.einsum("bk,bke->be", before, params.shapes)
    profile = Profile.of(smooth.kernels, weights)
    prevalence, rise = _at_valleys(profile, weights, smooth.valley, rows, rng)
    if smooth.evidence == "nothing":
        trust = max(2 * smooth.valley.probability - 1, 0) if smooth.valley else 0
        vague = rng.random(len(params)) >= trust * (1 - _LEAST_VAGUE)
        # A quarter of those have no positives, and a quarter no negatives.
        prevalence = np.where(vague, rng.uniform(-0.5, 1.5, len(params)), prevalence)
    wanted = np.clip(_logit(np.clip(prevalence, 0, 1)), -_EXTREME_LOGIT, _EXTREME_LOGIT)
    odds = np.exp(np.clip(rise, -_STEEPEST, _STEEPEST))

    def classes(offset: Floats) -> tuple[Floats, Floats]:
        own = odds * np.exp(offset)[:, None]
        return (negative := weights / (1 + own)), negative * own

    def log_odds(offset: Floats) -> Floats:
        negative, positive = (x.sum(axis=1) + 1e-300 for x in classes(offset))
        ratio: Floats = np.log(positive) - np.log(negative)
        return ratio

    reach = _STEEPEST + _EXTREME_LOGIT
    split = np.stack(classes(_solved(log_odds, wanted, reach)), axis=1)
    shares = split.sum(axis=2)
    p = _typical_weights(population, np.log(shares[:, 1] / shares[:, 0]), before[:, 1])
    return replace(smooth.weighted(params, split), p=p)


def _at_valleys(
    profile: Profile, weights: Floats, agreed: Valley | None, rows: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each draw's share above its own valley, with the error of overlap, and the (B, E) log odds
    that each kernel is positive.
    """
    size = len(profile.x)
    own, excess = profile.main_valleys()
    usual = agreed.place if agreed else int(np.searchsorted(np.cumsum(weights.mean(axis=0)), 0.5))
    valleys = np.where(stands_out(excess, rows), own, np.clip(usual, 1, size - 2))
    above = np.vecdot(weights, np.sign(np.arange(size) - valleys[:, None]) + 1) / 2
    rise = profile.steepness(valleys)[:, None] * (profile.x - profile.x[valleys, None])
    return rng.normal(above, profile.overlap(valleys)), rise


def _typical_weights(population: Population, wanted: Floats, before: Floats) -> Floats:
    """(B, 2) weights of the typical row, under which the log odds of all the rows are `wanted`."""

    def weights(logit: Floats) -> Floats:
        both: Floats = 1 / (1 + np.exp(np.column_stack([logit, -logit])))
        return both

    model, params = population.model, population.params
    if not model.regression.moves(WEIGHTS):
        return weights(wanted)
    few = population.fitted.merged(model.regression.covariates([WEIGHTS])).thinned(_CELLS)
    design = model.regression.design(few.table, [WEIGHTS])
    effects = design.effects(params)

    def overall(logit: Floats) -> Floats:
        each = design.moved(model.family, replace(params, p=weights(logit)), effects).log_weights
        shares = np.exp(each) @ few.weights + 1e-300
        odds: Floats = np.log(shares[:, 1] / shares[:, 0])
        return odds

    # The few cells need be right only about the change.
    now = overall(_logit(params.p[:, 1]))
    return weights(_solved(overall, now + wanted - _logit(before), _EXTREME_LOGIT))


def _solved(rising: Callable[[Floats], Floats], wanted: Floats, reach: float) -> Floats:
    """For each draw, where a function that is nowhere steep has the wanted value."""
    low, high = np.full(len(wanted), -reach), np.full(len(wanted), reach)
    short, over = np.full(len(wanted), -1.0), np.ones(len(wanted))
    while reach > 0.1:
        middle, reach = (low + high) / 2, reach / 2
        gap = rising(middle) - wanted
        low, short = np.where(gap < 0, (middle, gap), (low, short))
        high, over = np.where(gap < 0, (high, over), (middle, gap))
    root: Floats = low + (high - low) * short / (short - over)
    return root


def _logit(share: Floats) -> Floats:
    logit: Floats = np.log((share + 1e-300) / (1 - share + 1e-300))
    return logit
