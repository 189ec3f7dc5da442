"""The components as two classes, negative and positive, each of any shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly, safe_log
from stanmix.model.ensemble import Ensemble
from stanmix.model.readout import Readout

_PROBED_MEMBERS, _PROBES = 12, 400
# Shared thresholds reach this far into each class's tails, in normal scores.
_REACH = 4.5
# Steps of a table to the width of a class. A cut-off is then within about 1e-4 of that width.
_STEPS, _MOST_STEPS = 25, 2000


def read_positive(positive: Any, components: Sequence[int | str], top: int) -> tuple[int, ...]:
    """The places of the components that count as positive."""
    if len(components) < 2:
        raise ValueError(
            "Positives are told from negatives by their components, and this model has only one. "
            "Use k=2."
        )
    if positive is None:
        return (top,)
    several = np.iterable(positive) and not isinstance(positive, str)
    given = list(positive) if several else [positive]
    if not given or not all(
        isinstance(one, Integral | str) and not isinstance(one, bool) and one in components
        for one in given
    ):
        raise ValueError(
            f"`positive` must be one of the components {list(components)}, or a list of them; "
            f"got {positive!r}."
        )
    places = tuple(sorted({components.index(one) for one in given}))
    if len(places) == len(components):
        raise ValueError(
            f"`positive` names every component, so none is negative; got {positive!r}. "
            "Leave out those of the negatives."
        )
    return places


def probit(share: Floats) -> Floats:
    """Finite normal scores. In them the cdf of a bell is nearly straight."""
    from scipy.special import ndtri

    return np.asarray(ndtri(np.clip(share, 1e-16, 1 - 1e-16)))


def cdf(ensemble: Ensemble, x: Floats) -> Floats:
    """(B, N) of an ensemble without groups, from x of shape (N,) or (B, N)."""
    parts = chunks(len(ensemble), x.shape[-1] * ensemble.pieces)
    start = np.array([-np.inf])
    return np.concatenate(
        [ensemble[b].mass(start, x[b] if x.ndim == 2 else x)[:, 0] for b in parts]
    )


def shared_grid(ensembles: Sequence[Ensemble], count: int) -> Floats:
    """Up to `count` increasing values that all members share, closest where a cdf climbs."""
    few = [one.thinned(_PROBED_MEMBERS) for one in ensembles]
    probes = max(_PROBES, count)
    each = [np.sort(one.grid(probes), axis=None) for one in few]
    x = np.concatenate([own[evenly(len(own), probes // 2)] for own in each])
    # Heavy tails reach far beyond any number of widths.
    far = np.ptp(x) * 1.5 ** np.arange(-4, 24)
    x = np.unique([*x, *(x.min() - far), *(x.max() + far)])
    climbed = np.sum([np.clip(probit(cdf(one, x).mean(0)), -_REACH, _REACH) for one in few], axis=0)
    return np.unique(np.interp(np.linspace(climbed[0], climbed[-1], count + 2)[1:-1], climbed, x))


@dataclass(frozen=True)
class Classes:
    """The components below a cut-off and those above it, in a population without groups."""

    ensemble: Ensemble
    split: int  # how many components are below
    rising: bool  # whether the positives are above
    readout: Readout

    @classmethod
    def of(cls, ensemble: Ensemble, positives: tuple[int, ...], readout: Readout) -> Classes:
        """From components in the order of their means."""
        if ensemble.space.circular:
            raise ValueError(
                'A cut-off needs two or more components on the line. Use "normal" or "lognormal" '
                "with k=2; on a circle, see `membership`."
            )
        flags = np.isin(np.arange(ensemble.k), positives)
        changes = np.flatnonzero(np.diff(flags))
        if len(changes) > 1:
            raise ValueError(
                "The components in `positive` lie among the others, so no single cut-off parts "
                "them. Name the highest components, or the lowest; or use `membership`."
            )
        return cls(ensemble.pooled(), int(changes[0]) + 1, bool(flags[-1]), readout)

    def __len__(self) -> int:
        return len(self.ensemble)

    def __getitem__(self, members: Ints) -> Classes:
        return replace(self, ensemble=self.ensemble[members])

    @cached_property
    def sides(self) -> tuple[Ensemble, Ensemble]:
        """The distributions of the lower class and of the upper."""
        return self._alone(slice(self.split)), self._alone(slice(self.split, None))

    @cached_property
    def shares(self) -> Floats:
        """(2, B, 1) of the lower class and of the upper."""
        weights = self.ensemble.component_weights[:, 0].T
        return np.add.reduceat(weights, [0, self.split])[..., None]

    @property
    def inner_means(self) -> Floats:
        """(2, B) of the two components that the classes meet between."""
        within = self.ensemble.within()
        means: Floats = (within.weights * within.mu).sum(axis=3)[:, 0].T
        return means[self.split - 1 : self.split + 1]

    def _alone(self, components: slice) -> Ensemble:
        # A class with no weight still has a shape.
        weights = self.ensemble.weights[:, :, components]
        arguments = [x[:, :, components] for x in self.ensemble.arguments]
        # Pieces that are there only for the other class's sake would cost as much as its own.
        if weights.shape[3] > 1 and all((x == x[..., :1]).all() for x in arguments):
            weights, arguments = weights.sum(3, keepdims=True), [x[..., :1] for x in arguments]
        weights = weights + 1e-300
        weights /= weights.sum(axis=(2, 3), keepdims=True)
        return replace(self.ensemble, arguments=arguments, weights=weights)

    def log_odds(self, x: Floats) -> Floats:
        """(B, N), finite, of the upper class against the lower."""
        lower, upper = (
            np.maximum(side.logpdf(x) + safe_log(share), -1e100)
            for side, share in zip(self.sides, self.shares, strict=True)
        )
        odds: Floats = upper - lower
        return odds

    def below(self, x: Floats) -> list[Floats]:
        """The (B, N) cdfs of the lower class and of the upper."""
        return [cdf(side, x) for side in self.sides]

    def errors(self, x: Floats) -> Floats:
        """(B, N) shares of the population on the wrong side of thresholds."""
        lower, upper = self.below(x)
        errors: Floats = self.shares[0] * (1 - lower) + self.shares[1] * upper
        return errors

    def accuracy(self, x: Floats) -> tuple[Floats, Floats]:
        """(B, N) sensitivities and specificities of thresholds."""
        lower, upper = self.below(x)
        return (1 - upper, lower) if self.rising else (lower, 1 - upper)


@dataclass(frozen=True)
class SharedClasses(Classes):
    """Those of G groups that differ only in prevalence. Thresholds are (B, G), and each member's
    curves are read from one table for all its groups.
    """

    group_shares: Floats  # (2, B, G)
    grid: Floats  # across every member's means

    @classmethod
    def tabulated(cls, one: Classes, weights: Floats) -> SharedClasses | None:
        """From one group's, and (B, G, 2) weights; unless no table is fine enough for all."""
        means = one.inner_means
        steps = _STEPS * np.ptp(means) / one.ensemble.width.min()
        if not steps < _MOST_STEPS:
            return None
        grid = np.linspace(means.min(), means.max(), int(steps) + _STEPS)
        shares = np.moveaxis(weights, 2, 0)
        return cls(one.ensemble, one.split, one.rising, one.readout, shares, grid)

    @cached_property
    def shares(self) -> Floats:
        return self.group_shares

    def below(self, x: Floats) -> list[Floats]:
        from scipy.special import ndtr

        # Rounded thresholds are few, and so exact.
        knots = np.unique(np.append(x[~np.isnan(x)], self.grid[0]))
        if len(knots) > len(self.grid):
            knots = np.union1d(self.grid, knots[(knots < self.grid[0]) | (knots > self.grid[-1])])
        return [
            ndtr([np.interp(at, knots, own) for at, own in zip(x, probit(table), strict=True)])
            for table in super().below(knots)
        ]
