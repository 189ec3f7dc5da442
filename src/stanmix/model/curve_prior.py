"""The prior of the curve that gives a smooth fit's kernels their log weights."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, softmax
from stanmix.model.families.kernels import Kernels
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN

_HARMONICS_PER_KERNEL = 0.6
# The scale of the half-normal prior on the sd of the curve's second differences.
_ROUGHNESS = 0.4
# The sd of the jump to the kernel beyond a detection limit, in those second differences.
_JUMP = 12.0
# How far the curve typically strays from its outline, at most.
_FREEDOM = 1.7
_LOWEST_OUTLINE = -60.0
_KERNELS_PER_WAVE = 3
# Waves longer than this many kernels are about equally likely. Shorter ones fall off as a power.
_REACH, _FALL = 24, 1.25
# The scale of the half-normal prior on how far a curve round a circle typically strays.
ROUND_AMPLITUDE = 1.5


def _random_walk(size: int) -> Floats:
    """(size, H): standard normal coefficients give a curve whose second differences have an sd of
    1, but for the fastest wiggles, which the kernels would blur anyway.
    """
    second = np.diff(np.eye(size), 2, axis=0)
    roughness, shapes = np.linalg.eigh(second.T @ second)
    kept = slice(2, 1 + round(_HARMONICS_PER_KERNEL * size))
    # A sign that doesn't depend on the library's choice.
    bends = shapes[:, kept] * np.sign(shapes[0, kept]) / np.sqrt(roughness[kept])
    line = np.arange(size) - (size - 1) / 2
    return np.column_stack([line * np.linalg.norm(bends[:, 0]) / np.linalg.norm(line), bends])


def waves(kernels: Kernels) -> Floats:
    """(E, H), slowest first: standard normal coefficients give a curve that is as smooth in one
    place as in another, counted in kernels, and has a mean square of 1.
    """
    size = len(kernels.centres)
    count = 2 * (size // _KERNELS_PER_WAVE)
    turn = TURN * (np.arange(size)[:, None] + 0.5) / size
    if kernels.circular:
        cycles = np.arange(count) // 2 + 1.0
        shapes = np.cos(turn * cycles + np.arange(count) % 2 * TURN / 4)
    else:
        cycles = (np.arange(count) + 1) / 2
        shapes = np.cos(turn * cycles)
    basis: Floats = shapes * (1 + np.square(cycles * _REACH / size)) ** -_FALL
    basis /= np.sqrt(np.square(basis).sum(axis=1).mean())
    return basis


@dataclass(frozen=True)
class CurvePrior:
    """curve = outline + harmonics @ u, where u is normal with an sd of `roughness`."""

    outline: Floats  # (E,)
    harmonics: Floats  # (E, H), for second differences with an sd of 1
    roughness: float | None = None  # None if it is still to be learnt

    @classmethod
    def on(cls, kernels: Kernels) -> CurvePrior:
        """Its outline is a flat density, which falls away where the kernels widen in the tails."""
        if kernels.circular:
            return cls(np.log(kernels.widths), waves(kernels) * ROUND_AMPLITUDE / _ROUGHNESS)
        below, above = map(int, np.isfinite(kernels.visible))
        walk = _random_walk(len(kernels.centres) - below - above)
        walk = np.pad(walk, ((below, above), (0, 0)), "edge")
        jumps = _JUMP * np.eye(len(walk))[:, [0] * below + [-1] * above]
        flat = np.minimum(kernels.widths, np.quantile(kernels.widths, 0.7))
        return cls(np.log(flat), np.hstack([walk, jumps]))

    @property
    def unit(self) -> float:
        """The typical distance of the curve from its outline, for second differences of 1."""
        return float(np.sqrt(np.square(self.harmonics).sum(axis=1).mean()))

    @property
    def amplitude(self) -> Prior:
        """Of that distance."""
        if self.roughness:
            return Prior.fixed_at(self.roughness * self.unit)
        return Prior("norm", 0, 10 * _ROUGHNESS * self.unit, scale=_ROUGHNESS * self.unit)

    @property
    def base_weights(self) -> Floats:
        return softmax(np.maximum(self.outline - self.outline.max(), _LOWEST_OUTLINE), axis=0)

    def about(self, u: Floats, roughness: float) -> CurvePrior:
        """With its broadest harmonics held near those of a pilot fit, which become the outline.

        Where there are no rows, a random walk is free to fall without end but can't rise, and the
        sampler diverges at that wall. Where there are any, they outweigh this hold. The
        pilot's roughness is kept, since the data would seem to need none beside their own outline.
        """
        variances = np.square(roughness * self.harmonics).mean(axis=0)
        kept = 1 / (1 + variances / np.geomspace(1e-3, 1e3, 200)[:, None])
        kept = kept[max(int(np.searchsorted(kept @ variances, _FREEDOM**2)) - 1, 0)]
        outline = self.outline + self.harmonics @ (u * (1 - kept))
        return CurvePrior(outline, self.harmonics * np.sqrt(kept), roughness)

    def keeping(self, contrast: Floats, curve: Floats) -> CurvePrior:
        """Given that contrast @ curve is what it is for this curve."""
        direction = contrast @ self.harmonics
        move = direction * (contrast @ (curve - self.outline)) / (direction @ direction)
        others = np.linalg.svd(direction[None])[2][1:].T
        outline = self.outline + self.harmonics @ move
        return CurvePrior(outline, self.harmonics @ others, self.roughness)
