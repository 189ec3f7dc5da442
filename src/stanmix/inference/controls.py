"""Where controls put the boundary between two classes, in a density with no valley.

The log odds that a reading is positive rise along a line. Negative controls are then a sample from
the density times the chance of being negative, which gives the line's place and slope.
"""

from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats, chunks, logistic, softmax, tally
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.inference.curve import each_kernel
from stanmix.model.families.kernels import Kernels

FEWEST_CONTROLS = 10
# The slope, in log odds for each sd of the controls, is normal within these bounds. Two normal
# classes that are d sds apart have a slope of d.
_SLOPES, _SLOPE_MEAN, _SLOPE_SD = (1.0, 8.0), 3.0, 2.0
_PLACES, _STEPS = 60, 15
# Readings this many sds from the controls tell little more than nearer ones.
_LEVELLING = 5


def mean_rank(points: Points, among: Points) -> tuple[float, float]:
    """From 0 to 1, and its standard error if both come from one distribution."""
    x, counts = tally(among.x, among.count)
    below = np.append(0, np.cumsum(counts)) / among.total
    left, right = np.searchsorted(x, points.x, "left"), np.searchsorted(x, points.x, "right")
    ranks = (below[left] + below[right]) / 2
    error = np.sqrt((1 / points.total + 1 / among.total) / 12)
    return float(ranks @ points.count / points.total), float(error)


def typical_controls(pooled: Points) -> Points:
    """Without those of a class that the sample shows to be unlike its own members.

    Beyond the controls' median, away from the other class, the two should be spread alike. Blanks
    are too narrow for that, and a kit's strong positives have no rows of the sample among them.
    """
    kept = pooled.known >= 0
    for j in np.unique(pooled.known[kept]):
        outward = replace(pooled, x=pooled.x * (2 * j - 1))
        own, sample = outward[outward.known == j], outward.sample
        inner, middle = own.quantiles([0.05, 0.5])
        typical = bool((sample.x >= inner).any())
        if (sample.x >= middle).any():
            rank, error = mean_rank(sample[sample.x >= middle], own[own.x >= middle])
            typical = rank - 0.5 < max(3 * error, 0.15)
        kept &= typical | (pooled.known != j)
    return pooled[kept]


@dataclass(frozen=True)
class Boundaries:
    """G lines, on a grid that covers all the likely ones."""

    rise: Floats  # (G, E) log odds that each kernel is positive
    log_chance: Floats  # (G,) but for the part that depends on the classes' sizes
    seen: Floats  # (2,) controls of each class
    weights: Floats  # (E,) of the typical density

    @classmethod
    def of(cls, kernels: Kernels, weights: Floats, controls: Points) -> Boundaries:
        controls = binned(controls, 32)
        seen = np.bincount(controls.known, controls.count, 2)
        distance = _distances(kernels, weights, controls[controls.known == seen.argmax()])
        members = (each_kernel(kernels, controls, np.zeros(1)) + 1e-280) * (weights + 1e-12)
        members /= members.sum(axis=1, keepdims=True)
        box = np.array([[-8.0 - _LEVELLING, 8.0 + _LEVELLING], _SLOPES])
        for _ in range(3):
            axes = map(np.linspace, box[:, 0], box[:, 1], (_PLACES, _STEPS), strict=True)
            place, slope = grid = np.reshape(np.meshgrid(*axes), (2, -1))
            rise = slope[:, None] * (distance - place[:, None])
            positive = logistic(rise)
            if_positive: Floats = positive @ members.T
            own = np.where(controls.known, if_positive, logistic(-rise) @ members.T)
            # Jeffreys's prior on the prevalence, which doesn't discount none or all.
            spread = np.sqrt((positive @ weights) * (logistic(-rise) @ weights))
            prior = np.log((positive * logistic(-rise)) @ weights * slope / spread + 1e-300)
            prior -= np.square((slope - _SLOPE_MEAN) / _SLOPE_SD) / 2
            found = cls(rise, prior + np.log(own + 1e-300) @ controls.count, seen, weights)
            height = found._log_posterior(weights[None])[0]
            likely = grid[:, height > height.max() - 12]
            step = np.ptp(box, axis=1) / [_PLACES - 1, _STEPS - 1]
            box = np.column_stack([likely.min(axis=1) - step, likely.max(axis=1) + step])
            box[1] = np.clip(box[1], *_SLOPES)
        return found

    @property
    def expected(self) -> Floats:
        """(E,) each kernel's chance of being positive."""
        chances = softmax(self._log_posterior(self.weights[None]), axis=1)
        expected: Floats = np.clip(chances[0] @ logistic(self.rise), 1e-9, 1 - 1e-9)
        return expected

    def draw(self, weights: Floats, rng: np.random.Generator) -> Floats:
        """(B, E) log odds, along one line for each of B densities."""
        height = self._log_posterior(self.weights[None])[0]
        kept = height > height.max() - 25
        likely = replace(self, rise=self.rise[kept], log_chance=self.log_chance[kept])
        chosen = []
        for some in chunks(len(weights), len(likely.rise)):
            below = np.cumsum(softmax(likely._log_posterior(weights[some]), axis=1), axis=1)
            chosen.append((below[:, :-1] < rng.random((len(below), 1))).sum(axis=1))
        return np.take(likely.rise, np.concatenate(chosen), axis=0)

    def _log_posterior(self, weights: Floats) -> Floats:
        """(B, G)"""
        height = np.tile(self.log_chance, (len(weights), 1))
        for count, sign in zip(self.seen, (-1, 1), strict=True):
            if count:
                height -= count * np.log(weights @ logistic(sign * self.rise).T + 1e-300)
        return height


def _distances(kernels: Kernels, weights: Floats, controls: Points) -> Floats:
    """Of the kernels from one class's controls, in its sds."""
    x, (low, middle, high) = kernels.centres, controls.quantiles([0.1, 0.5, 0.9])
    whole = np.ptp(x[np.searchsorted(np.cumsum(weights), [0.1, 0.9])])
    sd = max(high - low, whole / 10, np.diff(x).min()) / 2.56
    distances: Floats = _LEVELLING * np.tanh((x - middle) / (sd * _LEVELLING))
    return distances
