"""The family of a smooth fit: a weighted sum of fixed normal kernels, of any shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from stanmix.arrays import Floats, chunks
from stanmix.model.families.base import StanRows
from stanmix.model.families.normal import Normal
from stanmix.model.priors import Prior

# As in stan/include/kernel_mixture.stanfunctions.
_LEAST_DENSITY = 1e-280
# Beyond this many widths from the outermost kernels, every class falls off alike. Otherwise a
# wide kernel at one end would claim the remote readings at the other.
_REACH = 4
_MANY_SHAPES, _MANY_VALUES = 32, 24


@dataclass(frozen=True, eq=False)
class Kernels(Normal):
    """Its arguments are a mean, an sd, and then each kernel's weight.

    The weights give the shape, which is moved and stretched to have that mean and sd. In a fit
    they are the kernels' own, but for any shift.
    """

    centres: Floats = field(kw_only=True)  # (E,), increasing
    widths: Floats = field(kw_only=True)
    visible: tuple[float, float] = field(kw_only=True)  # between any detection limits
    program = "smooth"
    heavy_tailed = any_shape = True

    @property
    def stan_names(self) -> list[str]:
        return ["shift"]

    @property
    def component_titles(self) -> tuple[str, ...]:
        return "Negative", "Positive"

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean and sd of the kernels under weights (..., E) that sum to 1."""
        mean = weights @ self.centres
        squares = np.square(self.centres - mean[..., None]) + np.square(self.widths)
        return mean, np.sqrt(np.vecdot(weights, squares))

    def stacked(self, arguments: Sequence[Floats]) -> Floats:
        """The (..., E) weights among its arguments."""
        weights = np.stack(arguments[2:], axis=-1)
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights

    def arguments_of(self, weights: Floats) -> list[Floats]:
        """From (..., E) weights, which need not sum to 1."""
        weights = weights / weights.sum(axis=-1, keepdims=True)
        return [*self.moments(weights), *np.moveaxis(weights, -1, 0)]

    def offsets(self, x: Floats) -> Floats:
        """(..., E) from each kernel's centre."""
        offsets: Floats = x[..., None] - self.centres
        return offsets

    def densities(self, x: Floats) -> Floats:
        """(..., E) of each kernel."""
        z = self.offsets(x) * (np.sqrt(0.5) / self.widths)
        densities: Floats = np.exp(-np.square(z)) / (np.sqrt(2 * np.pi) * self.widths)
        return densities

    def masses(self, low: Floats, high: Floats) -> Floats:
        """(..., E) of each kernel."""
        from scipy.special import ndtr

        a, b = ((end[..., None] - self.centres) / self.widths for end in (low, high))
        if np.isneginf(low).all():
            return np.asarray(ndtr(np.broadcast_arrays(a, b)[1]))
        # Reflect into the lower tail, where the cdf keeps its precision.
        masses: Floats = ndtr(np.minimum(b, -a)) - ndtr(np.minimum(a, -b))
        return masses

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        weights, shift, stretch = self._placed(arguments)
        own = (x - shift) / stretch
        near = np.clip(own, *self._knots[[0, -1]])
        beyond = np.abs(own - near) / np.where(own < near, self.widths[0], self.widths[-1])
        shapes = weights[..., 0].size
        # Many draws, each with many shifted values, share one table of the kernels.
        if shift.ndim and shapes >= _MANY_SHAPES and near.size >= _MANY_VALUES * shapes:
            density = self._interpolated(weights, near)
        else:
            density = log_of_sum(self.densities, weights, near)
        density = density - np.log(stretch)
        density -= beyond * (beyond / 2 + _REACH)
        return density

    @cached_property
    def _knots(self) -> Floats:
        """Close enough for a cubic to follow the log density between them."""
        within = self.centres[:, None] + self.widths[:, None] * [-0.77, -0.385, 0, 0.385]
        ends = [0, 1, -2, -1]
        tails = self.centres[ends, None] + self.widths[ends, None] * np.linspace(-1, 1, 33) * _REACH
        return np.union1d(within, tails)

    def _interpolated(self, weights: Floats, x: Floats) -> Floats:
        """Log densities from their values and slopes at the knots."""
        knots, each = self._knots, self.densities(self._knots)
        flat = weights.reshape(-1, weights.shape[-1])
        heights = flat @ each.T + _LEAST_DENSITY
        slopes = flat @ (each * (self.centres - knots[:, None]) / self.widths**2).T / heights
        logs, steps = np.log(heights), np.diff(knots)
        rise, start, end = np.diff(logs), slopes[:, :-1] * steps, slopes[:, 1:] * steps
        knot = np.searchsorted(knots[1:-1], x)
        t = (x - knots[knot]) / steps[knot]
        place = knot + len(steps) * np.arange(len(flat)).reshape(weights.shape[:-1])
        total: Floats = (start + end - 2 * rise).take(place)
        for term in (3 * rise - 2 * start - end, start, logs[:, :-1]):
            total *= t
            total += term.take(place)
        return total

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        weights, shift, stretch = self._placed(arguments)
        return log_of_sum(self.masses, weights, (low - shift) / stretch, (high - shift) / stretch)

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        _, shift, stretch = self._placed(arguments)
        chance = rng.random(np.broadcast(*arguments[:3]).shape)
        kernel = np.zeros(chance.shape, np.uint16)
        for below in np.cumsum(np.moveaxis(self.stacked(arguments), -1, 0)[:-1], axis=0):
            kernel += chance >= below
        centres: Floats = self.centres[kernel]
        widths: Floats = self.widths[kernel]
        noise: Floats = rng.normal(centres, widths)
        values: Floats = shift + stretch * noise
        return values

    def landmarks(self, *arguments: Floats) -> Floats:
        _, shift, stretch = self._placed(arguments)
        shift = np.broadcast_to(shift, arguments[0].shape).reshape(len(arguments[0]), -1)
        lowest, highest = shift.min(axis=1, keepdims=True), shift.max(axis=1, keepdims=True)
        stretch = np.broadcast_to(stretch, arguments[0].shape).reshape(shift.shape).mean(axis=1)
        along = np.linspace(0, 1, len(self._knots))
        return np.asarray(np.outer(stretch, self._knots) + lowest + (highest - lowest) * along)

    @property
    def shaped_between(self) -> tuple[float, float]:
        return self.visible

    def stan_data(self, rows: StanRows, spreads: tuple[Prior, ...]) -> dict[str, Any]:
        low, high = rows.y.copy(), rows.y.copy()
        low[rows.inexact], high[rows.inexact] = rows.low, rows.high
        distinct, value = np.unique(np.column_stack([low, high]), axis=0, return_inverse=True)
        exact_first = np.argsort(rows.inexact, kind="stable")
        return {
            **{"V": len(distinct), "low": distinct[:, 0], "high": distinct[:, 1]},
            **{"N": len(low), "value": value.ravel()[exact_first] + 1},
            **rows.columns(exact_first),
        }

    def _placed(self, arguments: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
        """The (..., E) weights, and the shift and stretch of the kernels."""
        (mu, sd), weights = arguments[:2], self.stacked(arguments)
        mean, own_sd = self.moments(weights)
        stretch = sd / own_sd
        shift = mu - stretch * mean
        # Kernels that lie alike in every draw need be evaluated only once.
        if np.ptp(shift) < 1e-9 and np.ptp(stretch) < 1e-9:
            weights = np.broadcast_to(weights, (*shift.shape, len(self.centres)))
            return weights, np.asarray(shift.flat[0]), np.asarray(stretch.flat[0])
        return weights, shift, stretch


def log_of_sum(each_kernel: Callable[..., Floats], weights: Floats, *ends: Floats) -> Floats:
    """From weights (..., 1 or N, E), and ends (..., N) that broadcast with them."""
    ends = tuple(np.broadcast_arrays(*ends))
    first: Floats = next(iter(ends))
    size, total = weights.shape[-1], np.empty(np.broadcast_shapes(weights.shape[:-1], first.shape))
    shared = first.size == np.size(first, -1)
    if weights.shape[-2] > 1 or np.size(first, -1) < np.size(total, -1):
        return np.asarray(np.log(np.vecdot(each_kernel(*ends), weights) + _LEAST_DENSITY))
    for some in chunks(np.size(total, -1), size * first[..., 0].size):
        kernels = each_kernel(*(end[..., some] for end in ends))
        if shared:
            flat = weights.reshape(-1, size) @ kernels.reshape(-1, size).T
            total[..., some] = flat.reshape(*weights.shape[:-2], -1)
        else:
            total[..., some] = (kernels @ weights.mT)[..., 0]
    return np.log(total + _LEAST_DENSITY)
