"""A first smooth density, by Laplace's approximation. It needs no Stan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.compression import reduced
from stanmix.data.observations import Observations, design_of
from stanmix.data.points import Points
from stanmix.inference import lines
from stanmix.inference.modes import Mode, find_modes
from stanmix.model.curve_prior import CurvePrior
from stanmix.model.families.kernels import Kernels
from stanmix.model.families.round_kernels import RoundKernels
from stanmix.model.kernel_grid import kernel_grid
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.regression import Effect, Regression
from stanmix.model.round_grid import round_grid
from stanmix.model.smooth import Smooth
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN, Curve
from stanmix.model.valleys import Profile, Valley, agreed_valleys
from stanmix.parsing.tables import Table
from stanmix.threads import one_blas_thread

_DRAWS, _FEWEST_VALUES = 400, 5


@dataclass(frozen=True)
class Pilot:
    """Of the rows that aren't controls."""

    kernels: Kernels
    prior: CurvePrior
    mode: Mode
    rows: float

    @classmethod
    @one_blas_thread()
    def of(cls, model: Model, pooled: Points, parts: Sequence[Points] = ()) -> Pilot:
        """The kernels cover the controls too."""
        kernels, sample = kernels_for(model, pooled, parts), pooled.sample
        prior = CurvePrior.on(kernels)
        single = _single(model, Regression(), kernels, prior)
        sample = replace(sample, design=single.regression.design(Table()))
        return cls(kernels, prior, find_modes(single, sample, reduced(sample))[0], sample.total)

    @property
    def weights(self) -> Floats:
        """(E,)"""
        weights: Floats = self.mode.params.shapes[0, 0]
        return weights

    @cached_property
    def valleys(self) -> list[Valley]:
        draws = self.mode.scatter(_DRAWS, 1, np.random.default_rng(0)).shapes[:, 0]
        best, likely = (Profile.of(self.kernels, x) for x in (self.weights[None], draws))
        return agreed_valleys(best, likely, self.rows)

    @property
    def outlined_prior(self) -> CurvePrior:
        u, amplitude = self.mode.params.coefficients[0, 0], self.mode.optimum.sds[0]
        return self.prior.about(u / self.prior.unit, amplitude / self.prior.unit)


def with_curve(model: Model, smooth: Smooth, prior: CurvePrior) -> Model:
    """Stan takes the curve for the first random term."""
    regression, size = model.regression, model.size
    term = Curve(CURVE, "amplitude", prior.harmonics / prior.unit)
    curve = Effect(len(regression.terms), "amplitude", np.ones((1, size)), {}, prior.amplitude)
    effects = (*(x for x in regression.effects if not x.sd), curve, *regression.random)
    return replace(
        model,
        family=smooth.kernels,
        regression=Regression((*regression.terms, term), effects, regression.formulas),
        means=(Prior.fixed_at(0),) * size,
        spreads=(Prior.fixed_at(1),) * size,
        smooth=smooth,
    )


def residuals(model: Model, observations: Observations) -> Points:
    """The rows, pooled without their shifts, which would blur or fill a valley."""
    table, shifts = observations.table, model.regression.of_shift()
    if not shifts.terms:
        return table.pooled()
    points = replace(table, design=design_of(shifts, observations.rows))
    line = _one_class(model, shifts)
    flat = lines.common_line(line, reduced(points))[0]
    start = line.sample_prior(1, np.random.default_rng(0))
    params = lines.with_coefficients(line, start, flat[None])
    # A common line confuses a plate's shift with its prevalence. The density's peaks don't.
    for _ in range(2):
        kernels = kernels_for(model, without_shifts(points, params).pooled())
        single = _single(model, shifts, kernels, CurvePrior.on(kernels))
        own = replace(points, design=design_of(single.regression, observations.rows))
        own = replace(own, known=np.full_like(own.known, -1))
        params = find_modes(single, own, reduced(own))[0].params
    return without_shifts(points, params).pooled()


def without_shifts(points: Points, params: Params) -> Points:
    """Rounded values count as exact, since their shifts take them off their lattice."""
    shifts = points.design.effects(params)[MEAN][0, 0]
    return replace(points, x=points.x - shifts[points.cell], rounding=None)


def cell_widths(points: Points) -> Floats:
    """Of the rounded rows' intervals, or 0."""
    low, high = points.intervals
    widths = (high - low)[points.side[points.inexact] == 0]
    finite: Floats = widths[np.isfinite(widths)]
    return finite if len(finite) else np.zeros(1)


def kernels_for(model: Model, points: Points, parts: Sequence[Points] = ()) -> Kernels:
    """For pooled points. A narrow peak in any of the `parts` counts too."""
    name, log = model.family.name, model.family.log
    if model.space.circular:
        samples = [(own.x, own.count) for own in (points, *parts)]
        centres, widths = round_grid(samples, float(cell_widths(points).min()))
        return RoundKernels(name, centres=centres, widths=widths, visible=(-np.inf, np.inf))
    few = reduced(points)
    measured = [(own.x, own.count) for x in parts if len(own := x[x.side == 0]) >= _FEWEST_VALUES]
    step = float(cell_widths(few).min())
    centres, widths = kernel_grid(few.x, few.count, few.side, step, measured)
    # Between the detection limits that most of the censored rows have.
    low, high = (
        float(np.average(own.x, weights=own.count)) if len(own) else side * np.inf
        for side in (-1, 1)
        for own in [few[few.side == side]]
    )
    return Kernels(name, log, centres=centres, widths=widths, visible=(low, high))


def _one_class(model: Model, regression: Regression) -> Model:
    return replace(
        model,
        regression=regression,
        equal_spread=False,
        means=(Prior.fixed_at(0),),
        spreads=(Prior.fixed_at(1),),
        shapes=(),
        lowest=(1.0,),
        alpha=(1.0,),
        controlled=(),
        conditional=False,
    )


def _single(model: Model, shifts: Regression, kernels: Kernels, prior: CurvePrior) -> Model:
    return with_curve(_one_class(model, shifts), Smooth(kernels, prior.base_weights[None]), prior)
