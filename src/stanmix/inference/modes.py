"""The modes of the posterior, each with its Laplace approximation, and of the likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from stanmix.arrays import Floats, Ints, softmax
from stanmix.data.compression import compress
from stanmix.data.cubature import matched
from stanmix.data.points import Points
from stanmix.inference import em, likelihood, relabelling
from stanmix.inference.coordinates import Coordinates
from stanmix.inference.curve import smooth_start
from stanmix.inference.frames import Frame, point_of
from stanmix.inference.newton import Optimum, maximise
from stanmix.inference.signatures import distinct, signature, sketch
from stanmix.inference.surface import Predictors, Surface
from stanmix.model.parameters import Params
from stanmix.model.priors import bounds_of
from stanmix.model.spaces import is_whole_turn
from stanmix.model.specification import Model

LEAST_MASS = 0.001
_RIDGE = 0.1  # caps the sd of a flat direction at about 3
_MANY_CELLS = 10_000
# So many are recombined before the search ends, about the mode of a twentieth of them.
_VERY_MANY_CELLS, _THINNING = 30_000, 20
_PROBES_PER_WAY, MOST_MATCHED = 1.3, 800
# A component is loosely held when its mean varies by this share of its width.
LOOSE = 0.3
_CLIMB_DIRECTLY = 600  # points; more are compressed first


@dataclass(frozen=True)
class Mode:
    surface: Surface
    optimum: Optimum
    params: Params
    score: float  # the log of its posterior mass or, without priors, its log-likelihood
    stand_in: Points | None = None  # for very many rows, near this mode only

    @cached_property
    def frame(self) -> Frame:
        return Frame.at(self.surface.coordinates, self.optimum)

    @cached_property
    def typical(self) -> Params:
        """A few draws with a seed of their own, so that no choice of method rests on the user's."""
        return self.scatter(64, 1, np.random.default_rng(0))

    @property
    def probes_needed(self) -> int:
        """To recombine its rows: a few more than the log-likelihood's quadratic has terms."""
        gaussian = self.optimum.gaussian
        dense, (groups, each) = len(gaussian.centre), gaussian.level_centre.shape
        ways = (dense * (dense + 3) + groups * each * (2 * dense + each + 3)) // 2
        return int(_PROBES_PER_WAY * ways)

    def scatter(self, count: int, sds: float, rng: np.random.Generator) -> Params:
        """Draws from its Laplace approximation, made that many times wider."""
        at = self.optimum.gaussian.sample(count, sds, rng)
        return self.surface.params(*at, self.optimum.sds)[0]


def find_modes(
    model: Model, table: Points, points: Points, with_priors: bool = True, cores: int = 0
) -> list[Mode]:
    """Distinct modes, best first. Without priors they are maxima of the likelihood.

    The search runs on `points`, a stand-in for the exact `table`. Given `cores` to do it on, it
    may recombine them.
    """
    with np.errstate(all="ignore"):
        if model.smooth:
            starts = smooth_start(model, points)
        else:
            starts = em.candidates(model, points, keep_collapsed=with_priors)
            if points.design.cells > _MANY_CELLS and not model.regression.largest_factor[0]:
                starts = _climbed_on_few(model, starts, points, with_priors)
                alone = cores and len(starts) == 1 and points.design.cells > _VERY_MANY_CELLS
                if alone and (mode := _climbed_on_stand_in(model, starts, points, cores)):
                    return [mode]
        climbs = (_climb(model, starts[[j]], points, with_priors) for j in range(len(starts)))
        modes = [mode for mode in climbs if mode]
        if not modes:
            raise ValueError(
                "The data have no finite likelihood under this model. Check that `fixed` values "
                "and `priors` are in the units of y."
            )
        if with_priors and not model.smooth:
            best = max(modes, key=lambda mode: mode.score)
            mirrored = (_climb(model, start, points, True) for start in _mirrored(model, best))
            modes += [mode for mode in mirrored if mode]
        if len(modes) == 1:
            return modes
        found = Params.join([mode.params for mode in modes])
        signatures = signature(model, found, sketch(points, model.size))
        scores = np.array([mode.score for mode in modes])
        if points is not table:
            # With many rows, a tiny error per row could change which mode holds the mass.
            total = partial(likelihood.total, model.family, found)
            scores += total(table) - total(points)
    chosen = distinct(signatures, scores, 1.0, len(modes))
    return [replace(modes[j], score=scores[j]) for j in chosen]


def _climbed_on_few(model: Model, starts: Params, points: Points, with_priors: bool) -> Params:
    """Starts close to the modes of a subsample, without those that are clearly no rivals."""
    few = points.thinned_sparing_the_rare(_MANY_CELLS // 4).compacted()
    climbs = (_climb(model, starts[[j]], few, with_priors) for j in range(len(starts)))
    if not (modes := [mode for mode in climbs if mode]):
        return starts
    found = Params.join([mode.params for mode in modes])
    scores = np.nan_to_num(likelihood.total(model.family, found, points), nan=-np.inf)
    # What the subsample's own mode loses on all the rows, several times over.
    margin = 3 * len(modes[0].optimum.gaussian.centre) * points.total / len(few)
    scores[scores < scores.max() - margin] = -np.inf
    signatures = signature(model, found, sketch(few, model.size))
    return found[distinct(signatures, scores, points.total / len(few), len(modes))]


def _climbed_on_stand_in(model: Model, start: Params, points: Points, cores: int) -> Mode | None:
    """The only mode, after one pass over the rows; unless it proves to lie elsewhere."""
    some = points.thinned_sparing_the_rare(max(len(points) // _THINNING, _MANY_CELLS)).compacted()
    rough, rng = _climb(model, start, some, True), np.random.default_rng(0)
    if not rough or not 0 < rough.probes_needed <= MOST_MATCHED:
        return None
    # The subsample is weighted up, so its approximation is far narrower than its error.
    probes = rough.scatter(rough.probes_needed, np.sqrt(len(points) / len(some)), rng)
    if not is_firm(model, probes) or any(_mirrored(model, rough)):
        return None
    probe = partial(likelihood.pointwise, model.family, probes)
    stand_in = matched(points, probe, cores, by_block=True).compacted()
    if not (mode := _climb(model, rough.params, stand_in, True)):
        return None
    # Rows that the subsample lacks, such as outliers, may pull the mode out of the probes' reach.
    own, theirs = (likelihood.total(model.family, x, some) for x in (mode.params, probes))
    gaps = likelihood.total(model.family, rough.params, some) - np.append(own, theirs.min())
    return replace(mode, stand_in=stand_in) if gaps[0] < 2 * gaps[1] else None


def drift(model: Model, draws: Params) -> Floats:
    """(K,) the sd of each mean, as a share of its component's width."""
    width = np.median(model.family.width(draws.spread), axis=0)
    return np.asarray(model.space.difference(draws.mu, draws.mu[:1]).std(axis=0) / width)


def is_firm(model: Model, draws: Params) -> bool:
    """Whether no component is free enough to narrow, and stick to a heavy node."""
    stretch = np.log(model.family.width(draws.spread)).std(axis=0)
    return bool(max(drift(model, draws).max(), stretch.max()) < LOOSE)


def _mirrored(model: Model, mode: Mode) -> Iterator[Params]:
    """Starts with two lines in their other order, where they cross near the typical row."""
    for j in relabelling.crossing(model):
        gap = np.diff(mode.scatter(32, 1, np.random.default_rng(0)).mu[:, j : j + 2])
        if np.median(gap) < 3 * gap.std():
            yield replace(
                mode.params.permuted(relabelling.swapping(model.size, j)), mu=mode.params.mu
            )


def masses(modes: list[Mode]) -> Floats:
    return softmax(np.array([mode.score for mode in modes]), axis=0)


def _climb(model: Model, start: Params, points: Points, with_priors: bool) -> Mode | None:
    """Newton's method from one of EM's candidates, on nodes that are renewed as it moves."""
    family, rng = model.family, np.random.default_rng(0)
    params = _strictly_inside(model, start, points.total)
    precision = np.sqrt(params.p[0]) / family.width(params.spread[0])
    placement = _placement(np.where([prior.free for prior in model.means], precision, np.inf))
    coordinates = Coordinates(model, placement, bool(model.groups) and not with_priors)
    if coordinates.free_groups:
        params = _with_own_weights(model, params)
    dense, levels, sds = (values[0] for values in point_of(coordinates, params))
    predictors = Predictors(coordinates, points)
    tolerance, ridge = (0.005, _RIDGE) if with_priors else (1e-11 + 1e-14 * points.total, 1e-9)
    probes, accuracy = _jittered(model, params, rng), max(0.02, 1e-6 * points.total)
    for _ in range(4):
        nodes = points
        if len(points) > _CLIMB_DIRECTLY and not model.smooth:
            probe = partial(likelihood.pointwise, family, probes)
            nodes = compress(points, probe, accuracy if with_priors else accuracy / 100)
        surface = Surface(coordinates, predictors, nodes, with_priors)
        if not (optimum := maximise(surface, dense, levels, sds, tolerance, ridge)):
            return None
        dense, levels, sds = optimum.gaussian.centre, optimum.gaussian.level_centre, optimum.sds
        params = surface.params(dense[None], levels[None], sds)[0]
        error = 0.0
        if nodes is not points:
            error = (
                likelihood.total(family, params, points) - likelihood.total(family, params, nodes)
            )[0]
        score = optimum.value + error + with_priors * optimum.log_volume
        mode = Mode(surface, optimum, params, score)
        if abs(error) < 5 * accuracy:
            break
        probes = Params.join([probes[:8], _jittered(model, params, rng)])
    return mode


def _with_own_weights(model: Model, params: Params) -> Params:
    """With the typical weights moved into every group's coefficients."""
    coefficients = params.coefficients.copy()
    if effect := model.regression.group_effect:
        coefficients[..., model.regression.columns(effect.term)] += np.log(params.p)[..., None]
    return replace(params, coefficients=coefficients)


def _jittered(model: Model, params: Params, rng: np.random.Generator) -> Params:
    """Probes about a point whose uncertainty is not yet known."""
    many = params[np.zeros(12, np.intp)]
    width = model.family.width(many.spread)
    shift, stretch = rng.normal(0, 0.1, (2, *width.shape))
    spread = model.family.spread_of_width(width * np.exp(stretch))
    return replace(many, mu=many.mu + width * shift, spread=spread)


def _strictly_inside(model: Model, params: Params, rows: float) -> Params:
    """Moved off the bounds, where the unconstrained values would be infinite."""

    def inside(x: Floats, low: Floats, high: Floats, scale: Floats) -> Floats:
        margin = np.minimum(scale, high - low) * min(0.1, rows**-0.5)
        return np.clip(x, low + margin, high - margin)

    low, high = bounds_of(model.spreads)
    width = model.family.width(params.spread)
    change = np.abs(model.family.spread_of_width(width / 2) - params.spread)
    spread = inside(params.spread, low, high, change)
    low, high = bounds_of(model.means)
    mu = (
        inside(params.mu, low, high, width)
        if not model.space.circular
        else np.where(is_whole_turn(high - low), params.mu, inside(params.mu, low, high, width))
    )
    if not model.space.circular:
        # Means that coincide are spread apart, each within its own bounds.
        nudge = np.minimum(width.min(), high - low) * min(0.01, rows**-0.5 / 10) / model.size
        mu = np.maximum.accumulate(mu, axis=1) + nudge * np.arange(model.size)
    shapes = params.shapes.copy()
    for place, priors in enumerate(model.shapes):
        low, high = bounds_of(priors)
        shapes[..., place] = inside(shapes[..., place], low, high, np.ones(1))
    params = replace(params, mu=mu, spread=spread, shapes=shapes)
    if not any(prior.bounded for prior in model.regression.fixed_priors):
        return params
    flat, sds = model.regression.flat(params)
    for j, prior in enumerate(model.regression.fixed_priors):
        flat[:, j] = inside(flat[:, j], np.array(prior.lower), np.array(prior.upper), np.ones(1))
    return model.regression.filled(params, flat, sds)


def _placement(precision: Floats) -> Ints:
    placed: list[int] = []
    rows = []
    for j in np.argsort(-precision, kind="stable"):
        below = max((i for i in placed if i < j), default=-1)
        rows.append((j, below, min((i for i in placed if i > j), default=-1)))
        placed.append(j)
    return np.array(rows)
