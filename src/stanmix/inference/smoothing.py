"""From a posed problem to a model of fixed kernels, and to what tells two classes of it apart."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.observations import design_of
from stanmix.data.points import Points
from stanmix.inference.controls import FEWEST_CONTROLS, Boundaries
from stanmix.inference.pilot import Pilot, cell_widths, residuals, with_curve
from stanmix.inference.problem import Problem, with_rounding
from stanmix.model.smooth import Smooth, SmoothEvidence
from stanmix.model.specification import Model
from stanmix.model.valleys import Valley

# Both classes have a share of the kernels within these log odds of a valley.
_SHARED = 4.0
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
        model = _two_classes(model, pilot, pooled[pooled.known >= 0])
    design = design_of(model.regression, observations.rows)
    return replace(problem, model=model, observations=observations.with_design(design))


def _two_classes(model: Model, pilot: Pilot, controls: Points) -> Model:
    evidence, valleys, positive = _boundary(pilot, controls)
    sides = np.array([1 - positive, positive])
    classes = sides * pilot.weights / (sides @ pilot.weights)[:, None]
    # The classes' sizes are for p to say. If the curve could say so too, they would form a ridge.
    prior = pilot.outlined_prior.keeping(classes[1] - classes[0], np.log(pilot.weights + 1e-300))
    smooth = Smooth(pilot.kernels, sides * prior.base_weights, tuple(valleys), evidence)
    return with_curve(model, smooth, prior)


def _boundary(pilot: Pilot, controls: Points) -> tuple[SmoothEvidence, list[Valley], Floats]:
    """What tells the classes apart, the valleys, and each kernel's chance of being positive."""
    x, valleys = pilot.kernels.centres, pilot.valleys
    usable = [one for one in valleys if one.clear and _on_their_sides(controls, one)]
    if not usable and controls.total >= FEWEST_CONTROLS:
        boundaries = Boundaries.of(pilot.kernels, pilot.weights, controls)
        return "controls", valleys, boundaries.expected
    if valleys := usable or valleys:
        rise = valleys[0].steepness * (x - valleys[0].x)
    else:
        low, middle, high = x[np.searchsorted(np.cumsum(pilot.weights), [0.1, 0.5, 0.9])]
        rise = 10 * (x - np.clip(middle, x[2], x[-3])) / max(high - low, np.diff(x).min())
    positive = np.where(np.abs(rise) < _SHARED, (1 + np.tanh(rise / 2)) / 2, rise > 0)
    positive[[0, -1]] = 0, 1
    return "valley" if usable else "nothing", valleys, positive


def _on_their_sides(controls: Points, valley: Valley) -> bool:
    """Whether each class's controls mostly lie on its side of the valley."""
    right = (controls.x + 1e-9 * controls.side > valley.x) == controls.known
    seen, rightly = (np.bincount(controls.known, controls.count * x, 2) for x in (1, right))
    return bool((rightly >= 0.75 * seen - 1).all())
