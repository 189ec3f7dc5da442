"""From a posed problem to a model of fixed kernels, and to what tells two classes of it apart."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.compression import reduced
from stanmix.data.observations import Observations, design_of
from stanmix.data.points import Points
from stanmix.inference import lines
from stanmix.inference.modes import Mode, find_modes
from stanmix.inference.problem import Problem, with_rounding
from stanmix.model.families.kernels import Kernels
from stanmix.model.kernel_grid import harmonics, kernel_grid
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.regression import Effect, Regression
from stanmix.model.smooth import Smooth
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN, Curve
from stanmix.model.valleys import Profile, Valley, agreed_valley
from stanmix.parsing.tables import Table

# The scale of the half-normal prior on the sd of the curve's second differences.
_ROUGHNESS = 0.4
# Both classes have a share of the kernels within these log odds of the valley.
_SHARED = 3.0
# A rounding step matters once it passes this share of the spread of the middle of the data.
_COARSE = 0.01
_FEWEST_CONTROLS = 10
# The tilt that controls' classes have, in log odds for each sd of the controls: at least, as the
# prior's mean and sd, and at most.
_TILT = Prior("norm", 1.0, 10.0, (), 2.5, 1.5)
_DRAWS = 400


def smoothed(problem: Problem) -> Problem:
    rounding, _, tentative = problem.recording
    if rounding and tentative:
        rounded = with_rounding(problem)
        table = rounded.observations.table
        middle = np.ptp(
            np.quantile(table.x, [0.1, 0.9], weights=table.count, method="inverted_cdf")
        )
        problem = rounded if _cells(table).max() > _COARSE * middle else problem
    model, observations = problem.model, problem.observations
    if model.size == 1:
        kernels = _kernels(model, _residuals(model, observations))
        model = _with_curve(model, Smooth(kernels, _even_share(kernels)[None]))
    else:
        model = _two_classes(model, observations)
    design = design_of(model.regression, observations.rows)
    return replace(problem, model=model, observations=observations.with_design(design))


def find_valley(model: Model, points: Points) -> tuple[Kernels, Valley | None]:
    """The kernels for some pooled rows, and the main valley of those that aren't controls.

    It comes from Laplace's approximation to their smooth density, and so needs no Stan.
    """
    kernels, sample = _kernels(model, points), points.sample
    mode = _density(model, Regression(), kernels, sample)
    best, draws = (
        Profile.of(kernels, params.shapes[:, 0])
        for params in (mode.params, mode.scatter(_DRAWS, 1, np.random.default_rng(0)))
    )
    return kernels, agreed_valley(best, draws, sample.total)


def _visible_range(points: Points) -> tuple[float, float]:
    """Between the detection limits that most of the censored rows have."""
    ends = []
    for side in (-1, 1):
        own = points[points.side == side]
        ends.append(np.average(own.x, weights=own.count) if len(own) else side * np.inf)
    return float(ends[0]), float(ends[1])


def _cells(points: Points) -> Floats:
    """The widths of the rounded rows' intervals, or 0."""
    low, high = points.intervals
    widths = (high - low)[points.side[points.inexact] == 0]
    finite: Floats = widths[np.isfinite(widths)]
    return finite if len(finite) else np.zeros(1)


def _kernels(model: Model, points: Points) -> Kernels:
    few = reduced(points)
    centres, widths = kernel_grid(few.x, few.count, few.side, float(_cells(few).min()))
    name, log = model.family.name, model.family.log
    return Kernels(name, log, centres=centres, widths=widths, visible=_visible_range(few))


def _even_share(kernels: Kernels) -> Floats:
    """Weights that make a flat density, which falls away where the kernels widen in the tails."""
    share: Floats = np.minimum(kernels.widths, np.quantile(kernels.widths, 0.7))
    return share / share.sum()


def _residuals(model: Model, observations: Observations) -> Points:
    """The rows, pooled without their shifts, which would blur or fill a valley."""
    table, shifts = observations.table, model.regression.of_shift()
    if not shifts.terms:
        return table.pooled()
    points = replace(table, design=design_of(shifts, observations.rows))
    single = _single(model, shifts)
    flat = lines.common_line(single, reduced(points))[0]
    params = lines.with_coefficients(
        single, single.sample_prior(1, np.random.default_rng(0)), flat[None]
    )
    # A common line confuses a plate's shift with its prevalence. The density's peaks don't.
    for _ in range(2):
        kernels = _kernels(model, without_shifts(points, params).pooled())
        params = _density(model, shifts, kernels, points.sample, observations).params
    return without_shifts(points, params).pooled()


def without_shifts(points: Points, params: Params) -> Points:
    """Rounded values count as exact, since their shifts take them off their lattice."""
    shifts = points.design.effects(params)[MEAN][0, 0]
    return replace(points, x=points.x - shifts[points.cell], rounding=None)


def _single(model: Model, regression: Regression) -> Model:
    """One class, whose mean and sd are the kernels' own."""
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


def _density(
    model: Model,
    shifts: Regression,
    kernels: Kernels,
    points: Points,
    observations: Observations | None = None,
) -> Mode:
    single = _with_curve(_single(model, shifts), Smooth(kernels, _even_share(kernels)[None]))
    if observations:
        points = replace(points, design=design_of(single.regression, observations.rows))
    else:
        points = replace(points, design=single.regression.design(Table()))
    return find_modes(single, points, reduced(points))[0]


def _with_curve(model: Model, smooth: Smooth, tilt: Floats | None = None) -> Model:
    """Stan takes the curve for the first random term, and any tilt for the first coefficient."""
    regression, size = model.regression, model.size
    basis = harmonics(len(smooth.kernels.centres))
    unit = float(np.sqrt(np.square(basis).sum(axis=1).mean()))
    terms, sd = [Curve(CURVE, "amplitude", basis / unit)], _ROUGHNESS * unit
    prior = Prior("norm", 0, 10 * sd, scale=sd)
    curve = Effect(len(regression.terms), "amplitude", np.ones((1, size)), {}, prior)
    fixed = [effect for effect in regression.effects if not effect.sd]
    if tilt is not None:
        terms.append(Curve(CURVE, "tilt", tilt[:, None]))
        fixed.insert(0, Effect(curve.term + 1, "tilt", np.eye(2)[1:], {}, priors=(_TILT,)))
    effects = (*fixed, curve, *regression.random)
    return replace(
        model,
        family=smooth.kernels,
        regression=Regression((*regression.terms, *terms), effects, regression.formulas),
        means=(Prior.fixed_at(0),) * size,
        spreads=(Prior.fixed_at(1),) * size,
        smooth=smooth,
    )


def _two_classes(model: Model, observations: Observations) -> Model:
    residuals = _residuals(model, observations)
    kernels, valley = find_valley(model, residuals)
    x, even, controls = kernels.centres, _even_share(kernels), residuals[residuals.known >= 0]
    clear = valley is not None and valley.clear and _on_their_sides(controls, valley)
    if controls.total >= _FEWEST_CONTROLS and not clear:
        smooth = Smooth(kernels, np.array([even, even]), valley, "controls")
        return _with_curve(model, smooth, _tilt(x, controls, residuals.sample))
    if valley is None:
        sample = residuals.sample
        middle = np.quantile(sample.x, 0.5, weights=sample.count, method="inverted_cdf")
        rise = 4 * (x - np.clip(middle, x[2], x[-3])) / _spread(sample)
    else:
        rise = valley.steepness * (x - valley.x)
    positive = np.where(np.abs(rise) < _SHARED, (1 + np.tanh(rise / 2)) / 2, rise > 0)
    positive[[0, -1]] = 0, 1
    share = even * np.array([1 - positive, positive])
    return _with_curve(model, Smooth(kernels, share, valley, "valley" if clear else "nothing"))


def _on_their_sides(controls: Points, valley: Valley) -> bool:
    """Whether each class's controls mostly lie on its side of the valley."""
    right = (controls.x + 1e-9 * controls.side > valley.x) == controls.known
    seen, rightly = (np.bincount(controls.known, controls.count * x, 2) for x in (1, right))
    return bool((rightly >= 0.75 * seen - 1).all())


def _spread(points: Points) -> float:
    """An sd that ignores the tails."""
    ends = np.quantile(points.x, [0.1, 0.9], weights=points.count, method="inverted_cdf")
    return float(np.ptp(ends) / 2.56 or np.ptp(points.x) / 4)


def _tilt(x: Floats, controls: Points, sample: Points) -> Floats:
    """The kernels' distances from the controls, in their sds, levelling off far from them."""
    most = controls[controls.known == np.bincount(controls.known, controls.count).argmax()]
    middle = np.quantile(most.x, 0.5, weights=most.count, method="inverted_cdf")
    distance = (x - middle) / max(_spread(most), _spread(sample) / 10)
    tilt: Floats = 5 * np.tanh(distance / 5)
    return tilt
