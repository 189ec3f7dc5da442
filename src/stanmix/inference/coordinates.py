"""The bounded parameters as unconstrained values, with their priors, as in stan/include.

The search for modes works in these, so that its curvature is of use to Stan. Draws come from
Stan's own output.

`raw` is K means, K - 1 contrasts of the weights, the other parameters' distinct values, and the
F fixed coefficients. The S of them that aren't fixed are the free values.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, softmax
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior, bounds_of
from stanmix.model.regression import weight_contrasts
from stanmix.model.spaces import is_whole_turn, wrap
from stanmix.model.specification import Model


class Bounded:
    """Parameters that each lie between their own bounds, and are positive or within (-1, 1)."""

    def __init__(self, priors: list[Prior]) -> None:
        self.low, self.high = bounds_of(priors)
        self.free: Mask = self.low < self.high
        self.terms = np.reshape([prior.coefficients for prior in priors], (-1, 6))[self.free].T
        self.origin = np.array([prior.origin for prior in priors])[self.free]

    def log_prior(self, x: Floats) -> Floats:
        """(B,) from x (B, P), up to a constant."""
        x, (a, b, c, d, e, f) = x[:, self.free], self.terms
        height = x - self.origin
        log_height = np.log(height)
        terms = (a + b * log_height) * log_height + (c + d * x) * x + e / height
        if f.any():
            terms += f * np.log1p(-x * (f != 0))
        summed: Floats = terms.sum(axis=1)
        return summed

    def constrain(self, raw: Floats) -> tuple[Floats, Floats]:
        """The values, and their (B,) log prior with the Jacobians."""
        x, jacobian = between(raw, self.low, self.high)
        return x, jacobian @ self.free + self.log_prior(x)

    def unconstrain(self, x: Floats) -> Floats:
        return logit_between(x, self.low, self.high)


def between(raw: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Values in (low, high), and their log Jacobians."""
    log_share = -np.logaddexp(0, -raw)
    span = high - low
    return low + span * np.exp(log_share), np.log(np.maximum(span, 1e-300)) + 2 * log_share - raw


def logit_between(x: Floats, low: Floats, high: Floats) -> Floats:
    margin = 1e-15 * (high - low) + 1e-300
    logit: Floats = np.log(np.maximum(x - low, margin)) - np.log(np.maximum(high - x, margin))
    return logit


def distinct_spreads(model: Model) -> list[Prior]:
    """In the order of the model's `spread_places`. A grid takes the spread's place."""
    if model.grid:
        return [Prior.fixed_at(1)]
    return [model.spreads[j] for j in np.unique(model.spread_places, return_index=True)[1]]


@dataclass(frozen=True)
class Coordinates:
    """A parametrisation suited to one mode."""

    model: Model
    placement: Ints  # (K, 3): component, and its placed neighbours below and above, or -1
    free_groups: bool = False  # whether each group's weights are its own, with p held equal

    @cached_property
    def mean_rows(self) -> Floats:
        means = self.model.sampled_means
        return np.array([[p.lower, p.upper, p.free, p.loc, p.precision] for p in means])

    @cached_property
    def others(self) -> Bounded:
        shapes = [prior for priors in self.model.shapes for prior in priors]
        return Bounded([*distinct_spreads(self.model), *shapes])

    @cached_property
    def other_places(self) -> Ints:
        """(parameters, K): which of the other values each component has."""
        model, spreads = self.model, self.model.spread_places
        shapes = spreads.max() + 1 + np.arange(model.size * len(model.shapes))
        return np.append(spreads, shapes).reshape(-1, model.size)

    @cached_property
    def fixed_rows(self) -> Floats:
        priors = self.model.regression.fixed_priors
        return np.reshape([[p.lower, p.upper, p.loc, p.precision] for p in priors], (-1, 4))

    @cached_property
    def bounded(self) -> Ints:
        """Which fixed coefficients have bounds."""
        return np.flatnonzero(np.isfinite(self.fixed_rows[:, 1]))

    @cached_property
    def unbounded(self) -> Mask:
        """Which means range over the whole circle."""
        low, high = self.mean_rows.T[:2]
        whole: Mask = is_whole_turn(high - low) & self.model.space.circular
        return whole

    @cached_property
    def contrasts(self) -> Floats:
        return weight_contrasts(self.model.size)

    @property
    def first_fixed(self) -> int:
        return 2 * self.model.size - 1 + len(self.others.free)

    @cached_property
    def free(self) -> Ints:
        """The places of the free values in `raw`."""
        weights = [self.model.weights_free and not self.free_groups] * (self.model.size - 1)
        fixed = self.fixed_rows[:, 0] < self.fixed_rows[:, 1]
        return np.flatnonzero([*self.mean_rows[:, 2], *weights, *self.others.free, *fixed])

    @cached_property
    def curved(self) -> Ints:
        """Which free values are not themselves coefficients."""
        own = self.free - self.first_fixed
        return np.flatnonzero((own < 0) | np.isin(own, self.bounded))

    def constrain(self, values: Floats) -> tuple[Params, Floats, Floats]:
        """From (B, S) free values: the typical row's parameters, the (B, F) fixed coefficients,
        and their (B,) log prior with Jacobians.
        """
        model, size = self.model, self.model.size
        raw = np.zeros((len(values), self.first_fixed + len(self.fixed_rows)))
        raw[:, self.free] = values
        mu, log_prior = self._means(raw[:, :size])
        share = softmax(raw[:, size : 2 * size - 1] @ self.contrasts, axis=1)
        p = model.lowest + max(1 - sum(model.lowest), 0) * share
        if model.weights_free:
            log_prior += np.log(share).sum(axis=1) + np.log(p) @ (np.array(model.alpha) - 1)
        others, own_prior = self.others.constrain(raw[:, 2 * size - 1 : self.first_fixed])
        others = others[:, self.other_places]
        beta, (low, high, loc, precision) = raw[:, self.first_fixed :], self.fixed_rows.T
        if len(own := self.bounded):
            beta[:, own], jacobian = between(beta[:, own], low[own], high[own])
            log_prior += jacobian @ (low[own] < high[own])
        log_prior += own_prior - np.square(beta - loc) @ precision / 2
        return Params.plain(mu, others[:, 0], p, others[:, 1:].mT), beta, log_prior

    def unconstrain(self, params: Params, beta: Floats) -> Floats:
        """The free values: the inverse of `constrain`."""
        model = self.model
        mu, low, high = params.mu, *self.mean_rows.T[:2]
        if model.space.circular:
            mu = np.where(self.unbounded, mu, (low + high) / 2 + wrap(mu - (low + high) / 2))
            means = np.where(self.unbounded, mu, logit_between(mu, low, high))
        else:
            means = np.empty_like(mu)
            for j, below, above in self.placement:
                means[:, j] = logit_between(mu[:, j], *self._room(mu, j, below, above))
        others = np.empty((len(params), len(self.others.free)))
        others[:, self.other_places] = np.stack(params.arguments[1 : len(model.family.names)], 1)
        beta, own = beta.copy(), self.bounded
        beta[:, own] = logit_between(beta[:, own], *self.fixed_rows[own].T[:2])
        contrasts = self.logits(np.maximum(params.p - model.lowest, 1e-12))
        return np.hstack([means, contrasts, self.others.unconstrain(others), beta])[:, self.free]

    def logits(self, weights: Floats) -> Floats:
        """The contrasts of weights (B, K)."""
        logits: Floats = 2 * np.log(np.maximum(weights, 1e-300)) @ self.contrasts.T
        return logits

    def _room(self, mu: Floats, j: int, below: int, above: int) -> tuple[Floats, Floats]:
        low, high = self.mean_rows[j, :2]
        return (
            np.maximum(low, mu[:, below]) if below >= 0 else low,
            np.minimum(high, mu[:, above]) if above >= 0 else high,
        )

    def _means(self, raw: Floats) -> tuple[Floats, Floats]:
        low, high, free, loc, precision = self.mean_rows.T
        if self.model.space.circular:
            mu, jacobian = between(raw, low, high)
            mu = self.model.tied(np.where(self.unbounded, raw, mu))
            return mu, jacobian @ (free * ~self.unbounded) + np.cos(mu - loc) @ precision
        mu, jacobian = np.empty_like(raw), np.empty_like(raw)
        for j, below, above in self.placement:
            mu[:, j], jacobian[:, j] = between(raw[:, j], *self._room(mu, j, below, above))
        log_prior = jacobian @ free - np.square(mu - loc) @ precision / 2
        if self.model.conditional:
            log_prior -= np.log(high[1] - np.maximum(low[1], mu[:, 0]))
        return mu, log_prior
