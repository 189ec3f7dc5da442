"""Whether a rounding step that was only inferred is coarse enough to matter."""

import numpy as np

from stanmix.data.compression import reduced
from stanmix.inference import em
from stanmix.inference.problem import Problem, with_rounding
from stanmix.model.spaces import Line
from stanmix.model.terms import SPREAD

# Rounding matters once its step passes this share of the narrowest component's sd.
_COARSE = 1 / 3


def rounded_if_coarse(problem: Problem) -> Problem:
    """Intervals take longer to fit than exact values, so they are used only where they matter."""
    model, (rounding, _, tentative) = problem.model, problem.recording
    if not (rounding and tentative and model.k):
        return problem
    space, table = model.space, problem.observations.table
    with np.errstate(all="ignore"):
        best = em.candidates(model, reduced(table))[[0]]
    sd = model.family.sd(best.spread[0, : model.k]) * space.scale
    # Some rows' components are narrower than the typical row's.
    sd = sd / (3 if model.regression.moves(SPREAD) else 1)
    if isinstance(space, Line) and space.log and not rounding.ratio:
        lowest = problem.observations.rows.ties.values[0]
        sd = sd * np.maximum(space.from_internal(best.mu[0]), lowest)
    # The width of a component beyond a detection limit is anyone's guess.
    exact = table.x[table.side == 0]
    seen = space.circular | ((best.mu[0] >= exact.min()) & (best.mu[0] <= exact.max()))
    seen = seen[: model.k] if seen[: model.k].any() else np.ones(model.k, bool)
    return with_rounding(problem) if rounding.step > _COARSE * sd[seen].min() else problem
