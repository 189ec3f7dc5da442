"""Newton's method on a `Surface`, with the random terms' sds estimated along the way."""

from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats
from stanmix.inference.linear import Arrow, downward, inverse_root
from stanmix.inference.pooling import Pooling, precisions
from stanmix.inference.surface import Surface

_STEP_SIZES = np.array([2, 1, 0.5, 0.2, 0.05, 0.005])
_LONGEST_STEP = 2.0
_MAX_ITERATIONS = 100
_MAX_SD_UPDATES = 12
_NEAR = 1.0  # what a step may still gain


@dataclass(frozen=True)
class Gaussian:
    """dense = centre + scale @ z, and levels = level_centre + shear @ z + level_scale * z'."""

    centre: Floats  # (S,)
    scale: Floats  # (S, S)
    level_centre: Floats  # (G, J)
    level_scale: Floats  # (G, J)
    shear: Floats  # (G, J, S)

    def at(self, z: Floats, z_levels: Floats) -> tuple[Floats, Floats]:
        levels = self.level_centre + self.level_scale * z_levels
        return self.centre + z @ self.scale.T, levels + np.tensordot(z, self.shear, (1, 2))

    def sample(self, count: int, sds: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
        shapes = (count, len(self.centre)), (count, *self.level_centre.shape)
        return self.at(rng.normal(0, sds, shapes[0]), rng.normal(0, sds, shapes[1]))


@dataclass(frozen=True)
class Optimum:
    gaussian: Gaussian  # at these sds
    sds: Floats
    pooling: Pooling | None
    value: float
    log_volume: float  # what turns `value` into the log of the mode's mass


def maximise(
    surface: Surface, dense: Floats, levels: Floats, sds: Floats, tolerance: float, ridge: float
) -> Optimum | None:
    """Climb from a point; None if the surface isn't finite there.

    Args:
        tolerance: Stop once a step would gain less than this.
        ridge: Added to the curvature, so that flat directions stay finite.
    """
    last, pooled, updates = None, surface.with_priors and len(sds) > 0, 0
    coordinates, pooling, near = surface.coordinates, None, _NEAR + 0.02 * levels.size

    def pool(arrow: Arrow, dense: Floats, levels: Floats, sds: Floats) -> Pooling:
        # One row says nothing like a normal about a weight, which is best left non-centred.
        return Pooling(coordinates, arrow.without(surface.lone), dense, levels, sds, ridge)

    for _ in range(_MAX_ITERATIONS):
        if not (expansion := surface.expand(dense, levels)):
            break
        (height, arrow), pooling, settled = expansion, None, True
        prior = precisions(coordinates, sds) if pooled else (0 * dense, 0 * levels[:1])
        gaussian, log_volume, move, own_move, gain = _step(arrow, dense, levels, *prior, ridge)
        # Only near the mode does the curvature say anything of the sds.
        if pooled and gain < near:
            pooling = pool(arrow, dense, levels, sds)
            if updates < _MAX_SD_UPDATES and not pooling.settled:
                sds, updates = np.clip(pooling.likely_sds, sds / 3, 3 * sds), updates + 1
                prior, pooling, settled = precisions(coordinates, sds), None, False
                gaussian, log_volume, move, own_move, gain = _step(
                    arrow, dense, levels, *prior, ridge
                )
        value = height + float(_log_prior(dense[None], levels[None], *prior)[0])
        last = arrow, Optimum(gaussian, sds, None, value, log_volume)
        if gain < tolerance:
            if settled:
                break
            continue
        if pooled and gain > near:
            move, own_move = _step(_damped(arrow, *prior), dense, levels, *prior, ridge)[2:4]
        # With no prior, a level can run off alone, and must not hold the others back.
        own_move = own_move if pooled else np.clip(own_move, -_LONGEST_STEP, _LONGEST_STEP)
        longest = max(np.abs(x).max(initial=0) for x in (move, own_move / 2))
        sizes = _STEP_SIZES / max(1, longest / _LONGEST_STEP)
        trials = dense + sizes[:, None] * move, levels + sizes[:, None, None] * own_move
        heights = surface.height(*trials) + _log_prior(*trials, *prior)
        gains = np.nan_to_num(heights - value, nan=-1, posinf=-1)
        if gains.max() > 0:
            dense, levels = (trial[gains.argmax()] for trial in trials)
        elif settled:
            break
    if last is None or not pooled:
        return last[1] if last else None
    arrow, optimum = last
    gaussian = optimum.gaussian
    pooling = pooling or pool(arrow, gaussian.centre, gaussian.level_centre, optimum.sds)
    return replace(optimum, pooling=pooling, log_volume=optimum.log_volume + pooling.log_volume)


def _damped(arrow: Arrow, precision: Floats, own: Floats) -> Arrow:
    """With no upward curvature in the random coefficients that could cancel their prior's."""
    random = np.ix_(precision > 0, precision > 0)
    corner, kept = arrow.corner.copy(), precision[precision > 0]
    corner[random] = downward(corner[random], kept) - np.diag(kept)
    return replace(arrow, corner=corner, blocks=downward(arrow.blocks, own[0]) - np.diag(own[0]))


def _log_prior(dense: Floats, levels: Floats, precision: Floats, own: Floats) -> Floats:
    """(B,) of the random coefficients, but for its constant."""
    log_prior: Floats = -(np.square(dense) @ precision + (np.square(levels) * own).sum((1, 2))) / 2
    return log_prior


def _step(
    arrow: Arrow, dense: Floats, levels: Floats, precision: Floats, own: Floats, ridge: float
) -> tuple[Gaussian, float, Floats, Floats, float]:
    """The Laplace approximation with its log volume, Newton's move, and what that should gain."""
    slope, own_slope = arrow.slope - precision * dense, arrow.own_slope - own * levels
    corner = arrow.corner + np.diag(precision)
    if not levels.size:
        root = inverse_root(corner, ridge)
        move = root @ (root.T @ slope)
        gaussian = Gaussian(dense, root, levels, levels, arrow.edge)
        return gaussian, float(np.linalg.slogdet(root)[1]), move, levels, float(slope @ move) / 2
    # Eliminate the levels, solve for the dense values, and substitute back.
    roots = inverse_root(arrow.blocks + np.diag(own[0]), 0 if own.all() else ridge)
    inverses = roots @ roots.mT
    follow = -inverses @ arrow.edge
    root = inverse_root(corner + np.tensordot(arrow.edge, follow, ((0, 1), (0, 1))), ridge)
    move = root @ (root.T @ (slope + np.tensordot(own_slope, follow, 2)))
    own_move = np.einsum("gij,gj->gi", inverses, own_slope) + follow @ move
    own_sd = np.sqrt(np.einsum("gjj->gj", inverses))
    log_volume = float(np.linalg.slogdet(root)[1] + np.linalg.slogdet(roots)[1].sum())
    gain = float(slope @ move + (own_slope * own_move).sum()) / 2
    return Gaussian(dense, root, levels, own_sd, follow @ root), log_volume, move, own_move, gain
