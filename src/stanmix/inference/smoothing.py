"""From a posed problem to a model of fixed kernels."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import ranks
from stanmix.data.observations import Observations, design_of
from stanmix.data.points import Points
from stanmix.inference.boundary import (
    find_boundary,
    refuse_a_class_of_strays,
    refuse_swapped_controls,
)
from stanmix.inference.pilot import Pilot, cell_widths, kernels_for, residuals, with_curve
from stanmix.inference.problem import Problem, with_rounding
from stanmix.model.curve_prior import ROUND_AMPLITUDE, CurvePrior, waves
from stanmix.model.effect_building import refuse_many_dense
from stanmix.model.families.kernels import Kernels
from stanmix.model.priors import Prior
from stanmix.model.regression import Regression
from stanmix.model.smooth import Smooth
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, Curve

# A rounding step matters once it passes this share of the spread of the middle of the data.
_COARSE = 0.01
_LEVELS_SEARCHED, _FEWEST_ROWS = 100, 10
MAX_CURVES = 20_000
# A wave is left out if the rows say this little of it beside its prior, at an sd of 1; but a
# term may always have so many coefficients.
_LEAST_INFORMATION, _CHEAP = 0.3, 64


def smoothed(problem: Problem) -> Problem:
    rounding, _, tentative = problem.recording
    if rounding and tentative:
        rounded = with_rounding(problem)
        table = rounded.observations.table
        problem = rounded if cell_widths(table).max() > _finest_step(problem) else problem
    model, observations = problem.model, problem.observations
    pooled = residuals(model, observations)
    if model.size == 1:
        model = _one_density(model, observations, pooled)
    else:
        model = _two_classes(model, Pilot.of(model, pooled), pooled)
        refuse_swapped_controls(problem, model, pooled[pooled.known >= 0])
        refuse_a_class_of_strays(problem, model, pooled)
    design = design_of(model.regression, observations.rows)
    return replace(problem, model=model, observations=observations.with_design(design))


def loosened(problem: Problem, names: list[str]) -> Problem | None:
    """With these sds of `shape` held at the size of unrelated curves, unless the user set any."""
    regression, request = problem.model.regression, problem.request
    if not names or request.priors or request.fixed:
        return None
    effects = tuple(
        replace(effect, sd=Prior.fixed_at(ROUND_AMPLITUDE))
        if isinstance(term := regression.terms[effect.term], Curve) and term.title in names
        else effect
        for effect in regression.effects
    )
    model = replace(problem.model, regression=replace(regression, effects=effects))
    return replace(problem, model=model)


def _finest_step(problem: Problem) -> float:
    """Rounding to any finer step is too little to matter."""
    model, table = problem.model, problem.observations.table
    if model.space.circular:
        return float(kernels_for(model, table.pooled()).widths.min()) / 3
    return _COARSE * float(np.ptp(table.quantiles([0.1, 0.9])))


def _one_density(model: Model, observations: Observations, pooled: Points) -> Model:
    parts = _largest_levels(model, observations)
    if model.space.circular:
        kernels = kernels_for(model, pooled, parts)
        prior = CurvePrior.on(kernels)
    else:
        pilot = Pilot.of(model, pooled, parts)
        kernels, prior = pilot.kernels, pilot.outlined_prior
    regression = with_harmonics(model.regression, kernels, observations)
    smooth = Smooth(kernels, prior.base_weights[None])
    return with_curve(replace(model, regression=regression), smooth, prior)


def _largest_levels(model: Model, observations: Observations) -> list[Points]:
    """The rows of each of the larger levels of each covariate, pooled."""
    table, parts = observations.table, []
    for name in model.regression.covariates([CURVE]):
        level = ranks(observations.rows.cells.columns[name].values)[table.cell]
        sizes = np.bincount(level, table.count)
        largest = np.argsort(-sizes)[: min(_LEVELS_SEARCHED, np.sum(sizes >= _FEWEST_ROWS))]
        parts += [table[level == one].pooled() for one in largest]
    return parts


def with_harmonics(
    regression: Regression, kernels: Kernels, observations: Observations
) -> Regression:
    """Each term of `shape` gets the waves that its rows could show, or more if they are cheap."""
    if not regression.moves_shape:
        return regression
    if (cells := len(observations.rows.cells)) > MAX_CURVES:
        raise ValueError(
            f"The formula of `shape` gives {cells:,} distinct curves, over the limit of "
            f"{MAX_CURVES:,}. Round its covariates, as to whole days."
        )
    basis, terms = waves(kernels), []
    variances, sizes = np.square(basis).mean(axis=0), observations.cell_sizes
    for term in regression.terms:
        assert isinstance(term, Curve) and term.along
        level = term.along.block(observations.rows.cells).level
        rows = sizes.sum() / term.along.size if level is None else np.bincount(level, sizes).max()
        count = max(np.sum(rows * variances > _LEAST_INFORMATION), _CHEAP // term.along.size, 4)
        terms.append(replace(term, basis=basis[:, : count + count % 2]))
    shaped = replace(regression, terms=tuple(terms))
    refuse_many_dense(sum(shaped.sizes) - int(np.prod(shaped.largest_factor)))
    return shaped


def _two_classes(model: Model, pilot: Pilot, pooled: Points) -> Model:
    evidence, valleys, positive = find_boundary(pilot, pooled)
    sides = np.array([1 - positive, positive])
    classes = sides * pilot.weights / (sides @ pilot.weights)[:, None]
    # The classes' sizes are for p to say. If the curve could say so too, they would form a ridge.
    prior = pilot.outlined_prior.keeping(classes[1] - classes[0], np.log(pilot.weights + 1e-300))
    smooth = Smooth(pilot.kernels, sides * prior.base_weights, tuple(valleys), evidence)
    return with_curve(model, smooth, prior)
