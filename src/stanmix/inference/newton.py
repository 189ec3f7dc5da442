"""Newton's method for S shared values and J values in each of G groups.

Each group's term depends only on the shared values and its own, so the Hessian is an arrow.
All groups can then be perturbed at once, and finite differences cost the same for any G. That
spares every family, prior and kind of interval a hand-written gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from stanmix.arrays import Floats

# (B, S) and (B, G, J) to (B, 1 + G): the shared term, then each group's.
Objective = Callable[[Floats, Floats], Floats]

_STEP_SIZES = np.array([2, 1, 0.5, 0.2, 0.05, 0.005])
_LONGEST_STEP = 2.0
_MAX_ITERATIONS = 100


@dataclass(frozen=True)
class Gaussian:
    """shared = centre + scale @ z, and effects = effect_centre + shear @ z + effect_scale * z'."""

    centre: Floats  # (S,)
    scale: Floats  # (S, S)
    effect_centre: Floats  # (G, J)
    effect_scale: Floats  # (G, J)
    shear: Floats  # (G, J, S)

    def at(self, z: Floats, z_effects: Floats) -> tuple[Floats, Floats]:
        effects = self.effect_centre + self.effect_scale * z_effects
        return self.centre + z @ self.scale.T, effects + np.tensordot(z, self.shear, (1, 2))

    def whiten(self, shared: Floats, effects: Floats) -> tuple[Floats, Floats]:
        z = np.linalg.solve(self.scale, (shared - self.centre).T).T
        return z, (effects - self.at(z, np.zeros_like(effects))[1]) / self.effect_scale

    def standard_normal(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        shapes = (count, len(self.centre)), (count, *self.effect_centre.shape)
        return rng.normal(size=shapes[0]), rng.normal(size=shapes[1])


@dataclass(frozen=True)
class Optimum:
    gaussian: Gaussian
    value: float
    log_volume: float


@cache
def _stencil(size: int) -> Floats:
    """The centre, a step each way along each axis, and a step along each pair of axes."""
    axes, (first, second) = np.eye(size), np.triu_indices(size, 1)
    return np.vstack([np.zeros((1, size)), axes, -axes, axes[first] + axes[second]])


def _differences(values: Floats, size: int) -> tuple[Floats, Floats]:
    """Each term's gradient (T, D) and negated Hessian (T, D, D), in units of the steps."""
    values = (values - values[0]).T
    up, down, pairs = np.split(values[:, 1:], [size, 2 * size], axis=1)
    first, second = np.triu_indices(size, 1)
    curvature = np.empty((len(values), size, size))
    curvature[:, first, second] = curvature[:, second, first] = up[:, first] + up[:, second] - pairs
    curvature[:, range(size), range(size)] = -up - down
    return (up - down) / 2, curvature


def _inverse_root(curvature: Floats, ridge: Floats) -> Floats:
    """R with R R' the inverse, after turning any direction of upward curvature downward."""
    values, vectors = np.linalg.eigh(curvature)
    definite = (vectors * np.abs(values)[..., None, :]) @ vectors.mT
    values, vectors = np.linalg.eigh(definite + ridge[..., None] * np.eye(ridge.shape[-1]))
    floor = 1e-9 * values.max(axis=-1, keepdims=True, initial=1e-30)
    root: Floats = vectors / np.sqrt(np.maximum(values, floor))[..., None, :]
    return root


def maximise(
    objective: Objective,
    shared: Floats,
    effects: Floats,
    rows: float,
    tolerance: float,
    ridge: float,
) -> Optimum | None:
    """Climb until less than `tolerance` is left to gain. None if the objective isn't finite.

    Args:
        rows: The number of observations, which sets the scale of curvature and rounding error.
        ridge: Added to the curvature, so that a flat direction gets a finite variance.
    """
    count, (groups, each) = len(shared), effects.shape
    size = count + each * bool(groups)
    # Steps are this many conditional sds: short, but far above rounding error.
    reach = 1e-3 * max(1, np.sqrt(rows / 1e4))
    step = np.full(count, reach / np.sqrt(rows) / 4)
    effect_step = np.full(effects.shape, reach)
    stencil = _stencil(size)
    within = stencil[:, None, count:] if groups else np.zeros((len(stencil), 0, each))
    optimum = None
    for _ in range(_MAX_ITERATIONS):
        values = objective(shared + step * stencil[:, :count], effects + effect_step * within)
        if not np.isfinite(values).all():
            if not np.isfinite(values[0]).all() or step.max(initial=0) < 1e-14:
                break
            step /= 100
            continue
        slope, curvature = _differences(values, size)
        corner = curvature[:, :count, :count].sum(axis=0)
        if (misjudged := np.abs(np.diag(corner)) > 1e3 * reach**2).any():
            step[misjudged] *= reach / np.sqrt(np.abs(np.diag(corner)[misjudged]))
            continue
        edge = curvature[1:, count:, :count].reshape(groups, each, count)
        blocks = curvature[1:, count:, count:].reshape(groups, each, each)
        own_slope = slope[1:, count:].reshape(groups, each)

        # Eliminate the groups, solve for the shared values, and substitute back.
        roots = _inverse_root(blocks, ridge * effect_step**2)
        inverses = roots @ roots.mT
        follow = -inverses @ edge
        root = _inverse_root(corner + np.einsum("gjs,gjt->st", edge, follow), ridge * step**2)
        shared_slope = slope[:, :count].sum(axis=0)
        move = root @ (root.T @ (shared_slope + np.einsum("gjs,gj->s", follow, own_slope)))
        own_move = np.einsum("gij,gj->gi", inverses, own_slope) + follow @ move
        value = float(values[0].sum())
        own_sd = effect_step * np.sqrt(np.einsum("gjj->gj", inverses))
        shear = effect_step[..., None] * (follow @ root)
        gaussian = Gaussian(shared, step[:, None] * root, effects, own_sd, shear)
        volumes = (gaussian.scale, effect_step[..., None] * roots)
        optimum = Optimum(gaussian, value, sum(np.linalg.slogdet(v)[1].sum() for v in volumes))
        if (shared_slope @ move + (own_slope * own_move).sum()) / 2 < tolerance:
            break

        move, own_move = step * move, effect_step * own_move
        sizes = _STEP_SIZES / max(1, np.abs(move).max(initial=0) / _LONGEST_STEP)
        own_move = np.clip(own_move, -_LONGEST_STEP, _LONGEST_STEP)
        trials = shared + sizes[:, None] * move, effects + sizes[:, None, None] * own_move
        gains = np.nan_to_num(objective(*trials).sum(axis=1) - value, nan=-1, posinf=-1)
        if gains.max() <= 0:
            break
        shared, effects = (trial[gains.argmax()] for trial in trials)
        step = reach / np.sqrt(np.abs(np.diag(corner)) / step**2 + 0.01)
        effect_step = reach / np.sqrt(np.abs(np.einsum("gjj->gj", blocks)) / effect_step**2 + 0.01)
    return optimum
