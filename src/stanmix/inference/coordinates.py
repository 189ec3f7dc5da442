"""The map from unconstrained values to parameters, with the priors, as in stan/include.

The search for modes and the starts of chains need it. Draws come from Stan's own output.

`raw` is (B, 3K): K means, K spreads, K - 1 contrasts and sd_groups. `effects` is (B, G, K - 1).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats, Ints, softmax
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN, wrap
from stanmix.model.specification import Model

_LOGIT_PRECISION = 0.3


def positive_rows(priors: tuple[Prior, ...], free: list[bool]) -> Floats:
    """(K, 9) rows of bounds, free and coefficients."""
    return np.array(
        [[p.lower, p.upper, f, *p.coefficients] for p, f in zip(priors, free, strict=True)], float
    )


def log_positive(x: Floats, rows: Floats) -> Floats:
    """(B,) log priors of positive parameters x (B, K), up to a constant."""
    free = rows[:, 2] > 0
    x, (a, b, c, d, e, f) = x[:, free], rows[free, 3:].T
    log_x = np.log(x)
    terms = (a + b * log_x) * log_x + (c + d * x) * x + e / x
    if f.any():
        terms += f * np.log1p(-x * (f != 0))
    summed: Floats = terms.sum(axis=1)
    return summed


def spread_rows(model: Model) -> Floats:
    free = [
        prior.free and not model.grid and not (model.equal_spread and j)
        for j, prior in enumerate(model.spreads)
    ]
    return positive_rows(model.spreads, free)


def _between(raw: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Values in (low, high), and their log Jacobians."""
    log_share = -np.logaddexp(0, -raw)
    span = high - low
    return low + span * np.exp(log_share), np.log(np.maximum(span, 1e-300)) + 2 * log_share - raw


def _logit_between(x: Floats, low: Floats, high: Floats) -> Floats:
    margin = 1e-15 * (high - low) + 1e-300
    logit: Floats = np.log(np.maximum(x - low, margin)) - np.log(np.maximum(high - x, margin))
    return logit


@dataclass(frozen=True)
class Coordinates:
    """A parametrisation suited to one mode. `free_groups` drops the pooling of group weights."""

    model: Model
    placement: Ints  # (K, 3): component, and its placed neighbours below and above, or -1
    basis: Floats  # (K - 1, K)
    information: Floats  # (G, K - 1)
    pull: Floats  # (G, K - 1)
    free_groups: bool = False

    @cached_property
    def mean_rows(self) -> Floats:
        return np.array([[p.lower, p.upper, p.free, p.loc, p.precision] for p in self.model.means])

    @cached_property
    def spread_rows(self) -> Floats:
        return spread_rows(self.model)

    @cached_property
    def sd_groups_row(self) -> Floats:
        prior = self.model.sd_groups
        return positive_rows((prior,), [prior.free and not self.free_groups])

    @cached_property
    def unbounded(self) -> Floats:
        """Which means range over the whole circle."""
        whole: Floats = self.mean_rows[:, 1] - self.mean_rows[:, 0] >= TURN - 1e-9
        return whole & self.model.space.circular

    @cached_property
    def tie(self) -> Floats:
        """(3K, S): raw = tie @ the S free values. Shared spreads repeat a row."""
        model, size = self.model, self.model.size
        contrasts = [model.weights_free and not self.free_groups] * (size - 1)
        free = [
            *self.mean_rows[:, 2],
            *self.spread_rows[:, 2],
            *contrasts,
            self.sd_groups_row[0, 2],
        ]
        tie = np.eye(3 * size)[:, np.flatnonzero(free)]
        if model.equal_spread:
            tie[size : size + model.k] = tie[size]
        return tie

    def constrain(self, raw: Floats, effects: Floats) -> tuple[Params, Floats, Floats]:
        """The parameters, and their log prior with Jacobians: (B,) shared and (B, G) by group."""
        model, size = self.model, self.model.size
        mu, log_prior = self._means(raw[:, :size])
        rows = np.vstack([self.spread_rows, self.sd_groups_row])
        positives, jacobian = _between(
            np.delete(raw, np.s_[2 * size : -1], 1)[:, size:], *rows.T[:2]
        )
        log_prior += jacobian @ rows[:, 2] + log_positive(positives, rows)
        spread, sd_groups = positives[:, :-1], positives[:, -1]

        contrasts = raw[:, 2 * size : -1]
        if model.groups:
            kept, middle, scale = self._shrinkage(sd_groups)
            contrasts = middle + scale * contrasts
            log_prior += model.weights_free * np.log(scale).sum(axis=1)
        share = softmax(contrasts @ self.basis, axis=1)
        p = model.lowest + max(1 - sum(model.lowest), 0) * share
        if model.weights_free:
            log_prior += np.log(share).sum(axis=1) + np.log(p) @ (np.array(model.alpha) - 1)

        by_group = np.zeros(effects.shape[:2])
        if not model.groups:
            weights = p[:, None, :]
        elif self.free_groups:
            weights = softmax(effects @ self.basis, axis=2)
        else:
            median, root, sd = self.contrasts(p)[:, None], np.sqrt(kept), sd_groups[:, None, None]
            standard = root * (sd * root * (self.pull - self.information * median) + effects)
            by_group = (np.log(root) - np.square(standard) / 2).sum(axis=2)
            weights = softmax((median + sd * standard) @ self.basis, axis=2)
        return Params(mu, spread, p, weights, sd_groups), log_prior, by_group

    def unconstrain(self, params: Params) -> tuple[Floats, Floats]:
        """The S free values and the effects: the inverse of `constrain`."""
        model = self.model
        mu, low, high = params.mu, *self.mean_rows.T[:2]
        if model.space.circular:
            mu = np.where(self.unbounded, mu, (low + high) / 2 + wrap(mu - (low + high) / 2))
            means = np.where(self.unbounded, mu, _logit_between(mu, low, high))
        else:
            means = np.empty_like(mu)
            for j, below, above in self.placement:
                means[:, j] = _logit_between(mu[:, j], *self._room(mu, j, below, above))
        spreads = _logit_between(params.spread, *self.spread_rows.T[:2])
        sd_groups = _logit_between(params.sd_groups[:, None], *self.sd_groups_row.T[:2])
        contrasts = self.contrasts(np.maximum(params.p - model.lowest, 1e-12))
        effects = np.zeros((len(params), len(model.groups), model.size - 1))
        if self.free_groups:
            effects = self.contrasts(params.weights)
        elif model.groups:
            kept, middle, scale = self._shrinkage(params.sd_groups)
            contrasts = (contrasts - middle) / scale
            median, root = self.contrasts(params.p)[:, None], np.sqrt(kept)
            sd = np.maximum(params.sd_groups, 1e-6)[:, None, None]
            standard = (self.contrasts(params.weights) - median) / sd
            effects = standard / root - sd * root * (self.pull - self.information * median)
        raw = np.hstack([means, spreads, contrasts, sd_groups])
        return raw[:, self.tie.argmax(axis=0)], effects

    def contrasts(self, weights: Floats) -> Floats:
        contrasts: Floats = 2 * np.log(np.maximum(weights, 1e-300)) @ self.basis.T
        return contrasts

    def _shrinkage(self, sd_groups: Floats) -> tuple[Floats, Floats, Floats]:
        """How much prior variance each group keeps, and the median contrasts' mean and sd."""
        kept = 1 / (1 + np.square(sd_groups)[:, None, None] * self.information)
        variance = 1 / (_LOGIT_PRECISION + (self.information * kept).sum(axis=1))
        return kept, variance * (self.pull * kept).sum(axis=1), np.sqrt(variance)

    def _room(self, mu: Floats, j: int, below: int, above: int) -> tuple[Floats, Floats]:
        low, high = self.mean_rows[j, :2]
        return (
            np.maximum(low, mu[:, below]) if below >= 0 else low,
            np.minimum(high, mu[:, above]) if above >= 0 else high,
        )

    def _means(self, raw: Floats) -> tuple[Floats, Floats]:
        low, high, free, loc, precision = self.mean_rows.T
        if self.model.space.circular:
            mu, jacobian = _between(raw, low, high)
            mu = np.where(self.unbounded, raw, mu)
            return mu, jacobian @ (free * ~self.unbounded) + np.cos(mu - loc) @ precision
        mu, jacobian = np.empty_like(raw), np.empty_like(raw)
        for j, below, above in self.placement:
            mu[:, j], jacobian[:, j] = _between(raw[:, j], *self._room(mu, j, below, above))
        log_prior = jacobian @ free - np.square(mu - loc) @ precision / 2
        if self.model.conditional:
            log_prior -= np.log(high[1] - np.maximum(low[1], mu[:, 0]))
        return mu, log_prior
