"""The modes of the posterior, each with its Laplace approximation, and of the likelihood."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, log_sum_exp, run_starts, softmax
from stanmix.data.compression import compress
from stanmix.data.points import Points
from stanmix.inference import em, likelihood
from stanmix.inference.coordinates import Coordinates
from stanmix.inference.newton import Gaussian, Objective, maximise
from stanmix.model.parameters import Params
from stanmix.model.specification import Model

LEAST_MASS = 0.001
_RIDGE = 0.1  # caps the sd of a flat direction at about 3
_CLIMB_DIRECTLY = 600  # points; more are compressed first


@dataclass(frozen=True)
class Frame:
    """Coordinates in which the posterior is close to standard normal."""

    coordinates: Coordinates
    gaussian: Gaussian

    def params(self, z: Floats, z_effects: Floats) -> Params:
        shared, effects = self.gaussian.at(z, z_effects)
        return self.coordinates.constrain(shared @ self.coordinates.tie.T, effects)[0]

    def scatter(self, count: int, sds: float, rng: np.random.Generator) -> Params:
        z, z_effects = self.gaussian.standard_normal(count, rng)
        return self.params(sds * z, sds * z_effects)


@dataclass(frozen=True)
class Mode:
    frame: Frame
    params: Params
    score: float  # the log of its posterior mass or, without priors, its log-likelihood


def log_posterior(
    coordinates: Coordinates, points: Points, with_priors: bool, shared: Floats, effects: Floats
) -> Floats:
    """(B, 1 + G): the term that all groups share, then each group's own."""
    model = coordinates.model
    params, log_prior, by_group = coordinates.constrain(shared @ coordinates.tie.T, effects)
    terms = np.column_stack([log_prior, by_group])
    if not with_priors:
        terms[:] = 0
    if model.grid:
        terms[:, 0] += log_sum_exp(likelihood.over_grid(model, params, points), axis=1)
        return terms
    column = np.maximum(points.source + 1, 0) if model.groups else np.zeros(len(points), np.intp)
    starts = run_starts(column)
    for rows in chunks(len(params), len(points) * model.size):
        each = likelihood.pointwise(model.family, params[rows], points) * points.count
        terms[rows, column[starts]] += np.add.reduceat(each, starts, axis=1)
    return terms


def find_modes(model: Model, table: Points, points: Points, with_priors: bool = True) -> list[Mode]:
    """Distinct modes, best first. Without priors they are maxima of the likelihood.

    The search runs on `points`, a stand-in for the exact `table`.
    """
    with np.errstate(all="ignore"):
        starts = em.candidates(model, points, keep_collapsed=with_priors)
        climbs = (_climb(model, starts[[j]], points, with_priors) for j in range(len(starts)))
        modes = [mode for mode in climbs if mode]
        if not modes:
            raise ValueError(
                "The data have no finite likelihood under this model. Check that `fixed` values "
                "and `priors` are in the units of y."
            )
        if len(modes) == 1:
            return modes
        found = Params.join([mode.params for mode in modes])
        signatures = em.signature(model, found, em.sketch(points, model.size))
        scores = np.array([mode.score for mode in modes])
        if points is not table:
            # With many rows, a tiny error per row could change which mode holds the mass.
            total = partial(likelihood.total, model.family, found)
            scores += total(table) - total(points)
    chosen = em.distinct(signatures, scores, 1.0, len(modes))
    return [replace(modes[j], score=scores[j]) for j in chosen]


def masses(modes: list[Mode]) -> Floats:
    return softmax(np.array([mode.score for mode in modes]), axis=0)


def _climb(model: Model, start: Params, points: Points, with_priors: bool) -> Mode | None:
    """Newton's method from one of EM's candidates, on nodes that are renewed as it moves."""
    family, rng = model.family, np.random.default_rng(0)
    coordinates, params = _coordinates_near(model, start, points, with_priors)
    shared, effects = (values[0] for values in coordinates.unconstrain(params))
    if model.groups and with_priors:
        effects = np.zeros_like(effects)
    tolerance, ridge = (0.005, _RIDGE) if with_priors else (1e-11 + 1e-14 * points.total, 1e-9)
    probes, accuracy = _jittered(model, params, rng), max(0.02, 1e-6 * points.total)
    for _ in range(4):
        nodes = points
        if len(points) > _CLIMB_DIRECTLY:
            probe = partial(likelihood.pointwise, family, probes)
            nodes = compress(points, probe, accuracy if with_priors else accuracy / 100)
        objective = partial(log_posterior, coordinates, nodes, with_priors)
        optimum = maximise(objective, shared, effects, points.total, tolerance, ridge)
        if optimum is None:
            return None
        shared, effects = optimum.gaussian.centre, optimum.gaussian.effect_centre
        params = coordinates.constrain(shared[None] @ coordinates.tie.T, effects[None])[0]
        error = 0.0
        if nodes is not points:
            error = (
                likelihood.total(family, params, points) - likelihood.total(family, params, nodes)
            )[0]
        score = optimum.value + error + with_priors * optimum.log_volume
        gaussian = optimum.gaussian
        if coordinates.sd_groups_row[0, 2]:
            gaussian = _widened(objective, gaussian)
        mode = Mode(Frame(coordinates, gaussian), params, score)
        if abs(error) < 5 * accuracy:
            break
        probes = Params.join([probes[:8], _jittered(model, params, rng)])
    return mode


def _widened(objective: Objective, gaussian: Gaussian) -> Gaussian:
    """Stretched along sd_groups, whose long tail towards 0 the curvature at the mode misses."""
    direction = gaussian.scale[-1] / np.linalg.norm(gaussian.scale[-1])
    steps = np.linspace(-15, 5, 21)
    line = gaussian.at(steps[:, None] * direction, np.zeros((21, *gaussian.effect_centre.shape)))
    chance = softmax(np.nan_to_num(objective(*line).sum(axis=1), nan=-np.inf), axis=0)
    sd = np.sqrt(chance @ np.square(steps - chance @ steps))
    # No further, or the steep side would need short steps.
    stretch = np.eye(len(direction)) + (np.clip(sd, 1, 2) - 1) * np.outer(direction, direction)
    return replace(gaussian, scale=gaussian.scale @ stretch, shear=gaussian.shear @ stretch)


def _jittered(model: Model, params: Params, rng: np.random.Generator) -> Params:
    """Probes about a point whose uncertainty is not yet known."""
    many = params[np.zeros(12, np.intp)]
    width = model.family.width(many.spread)
    shift, stretch = rng.normal(0, 0.1, (2, *width.shape))
    spread = model.family.spread_of_width(width * np.exp(stretch))
    return replace(many, mu=many.mu + width * shift, spread=spread)


def _coordinates_near(
    model: Model, start: Params, points: Points, with_priors: bool
) -> tuple[Coordinates, Params]:
    """Coordinates suited to a candidate, and the candidate itself with its groups' weights."""
    start, size = _strictly_inside(model, start, points.total), model.size
    p = start.p[0]
    # Along the eigenvectors of the weights' information, contrasts are nearly independent.
    centring = np.eye(size) - 1 / size
    _, vectors = np.linalg.eigh(np.diag(p) - np.outer(p, p) + centring)
    basis = vectors[:, 1:].T / np.sqrt(2)
    precision = np.sqrt(p) / model.family.width(start.spread[0])
    placement = _placement(np.where([prior.free for prior in model.means], precision, np.inf))
    empty = np.zeros((0, size - 1))
    coordinates = Coordinates(model, placement, basis, empty, empty)
    if not model.groups:
        return coordinates, start

    sample = points[points.source >= 0]
    starts = run_starts(sample.source)
    sizes = np.add.reduceat(sample.count, starts)[:, None]
    densities = softmax(likelihood.log_components(model.family, start, sample)[0], axis=0)
    weights = np.tile(p, (len(model.groups), 1))
    for _ in range(9):
        shares = densities * weights.T[:, sample.source]
        shares /= shares.sum(axis=0)
        rows = np.add.reduceat(shares * sample.count, starts, axis=1).T
        # The pseudo-rows stand in for the pooling.
        used, weights = weights, (rows + 2 * p) / (sizes + 2)
    lost = basis**2 @ shares - np.square(basis @ shares)
    information = sizes * (used @ basis.T**2 - np.square(used @ basis.T))
    information = np.maximum(
        information - np.add.reduceat(lost * sample.count, starts, axis=1).T, 0
    )
    contrasts = coordinates.contrasts(used)
    pull = information * contrasts + (rows - sizes * used) @ basis.T
    # One row says nothing like a normal about its group, which is best left non-centred.
    information, pull = information * (sizes > 1), pull * (sizes > 1)
    coordinates = Coordinates(model, placement, basis, information, pull, not with_priors)
    prior = model.sd_groups
    margin = min(0.3, (prior.upper - prior.lower) / 4)
    sd_groups = np.clip(contrasts.std(axis=0).mean(), prior.lower + margin, prior.upper - margin)
    return coordinates, replace(start, weights=used[None], sd_groups=np.array([sd_groups]))


def _strictly_inside(model: Model, params: Params, rows: float) -> Params:
    """Moved off the bounds, where the unconstrained values would be infinite."""

    def inside(x: Floats, low: Floats, high: Floats, scale: Floats) -> Floats:
        margin = np.minimum(scale, high - low) * min(0.1, rows**-0.5)
        return np.clip(x, low + margin, high - margin)

    low, high = np.array([(prior.lower, prior.upper) for prior in model.spreads]).T
    width = model.family.width(params.spread)
    change = np.abs(model.family.spread_of_width(width / 2) - params.spread)
    spread = inside(params.spread, low, high, change)
    low, high = np.array([(prior.lower, prior.upper) for prior in model.means]).T
    mu = (
        inside(params.mu, low, high, width)
        if not model.space.circular
        else np.where(high - low < 6.28, inside(params.mu, low, high, width), params.mu)
    )
    if not model.space.circular:
        # Means that coincide are spread apart, each within its own bounds.
        nudge = np.minimum(width.min(), high - low) * min(0.01, rows**-0.5 / 10) / model.size
        mu = np.maximum.accumulate(mu, axis=1) + nudge * np.arange(model.size)
    return replace(params, mu=mu, spread=spread)


def _placement(precision: Floats) -> Ints:
    placed: list[int] = []
    rows = []
    for j in np.argsort(-precision, kind="stable"):
        below = max((i for i in placed if i < j), default=-1)
        rows.append((j, below, min((i for i in placed if i > j), default=-1)))
        placed.append(j)
    return np.array(rows)
