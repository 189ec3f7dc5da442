"""From a posed problem to a model of fixed kernels."""

from dataclasses import replace

import numpy as np

from stanmix.data.observations import design_of
from stanmix.data.points import Points
from stanmix.inference.boundary import (
    find_boundary,
    refuse_a_class_of_strays,
    refuse_swapped_controls,
)
from stanmix.inference.pilot import Pilot, cell_widths, residuals, with_curve
from stanmix.inference.problem import Problem, with_rounding
from stanmix.model.smooth import Smooth
from stanmix.model.specification import Model

# A rounding step matters once it passes this share of the spread of the middle of the data.
_COARSE = 0.01


def smoothed(problem: Problem) -> Problem:
    rounding, _, tentative = problem.recording
    if rounding and tentative:
        rounded = with_rounding(problem)
        table = rounded.observations.table
        coarse = cell_widths(table).max() > _COARSE * np.ptp(table.quantiles([0.1, 0.9]))
        problem = rounded if coarse else problem
    model, observations = problem.model, problem.observations
    pooled = residuals(model, observations)
    pilot = Pilot.of(model, pooled)
    if model.size == 1:
        prior = pilot.outlined_prior
        model = with_curve(model, Smooth(pilot.kernels, prior.base_weights[None]), prior)
    else:
        model = _two_classes(model, pilot, pooled)
        refuse_swapped_controls(problem, model, pooled[pooled.known >= 0])
        refuse_a_class_of_strays(problem, model, pooled)
    design = design_of(model.regression, observations.rows)
    return replace(problem, model=model, observations=observations.with_design(design))


def _two_classes(model: Model, pilot: Pilot, pooled: Points) -> Model:
    evidence, valleys, positive = find_boundary(pilot, pooled)
    sides = np.array([1 - positive, positive])
    classes = sides * pilot.weights / (sides @ pilot.weights)[:, None]
    # The classes' sizes are for p to say. If the curve could say so too, they would form a ridge.
    prior = pilot.outlined_prior.keeping(classes[1] - classes[0], np.log(pilot.weights + 1e-300))
    smooth = Smooth(pilot.kernels, sides * prior.base_weights, tuple(valleys), evidence)
    return with_curve(model, smooth, prior)
