"""A batch of parameter values on the internal scale."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints, evenly
from stanmix.model.spaces import resultant


@dataclass(frozen=True)
class Params:
    """B sets of parameters for K components, of which any swap and uniform ones come last.

    `mu`, `spread`, `p` and `shapes` are those of the typical row.
    """

    mu: Floats  # (B, K)
    spread: Floats  # (B, K)
    p: Floats  # (B, K)
    shapes: Floats  # (B, K, E), a family's further parameters
    coefficients: Floats  # (B, K, M), for each column of each term in turn
    sds: Floats  # (B, K, T), of each term's coefficients; 0 for fixed terms

    @classmethod
    def plain(cls, mu: Floats, spread: Floats, p: Floats, shapes: Floats | None = None) -> Params:
        """Of a model without covariates."""
        none = np.zeros((*mu.shape, 0))
        return cls(mu, spread, p, none if shapes is None else shapes, none, none)

    @classmethod
    def join(cls, batches: Sequence[Params]) -> Params:
        return cls(*map(np.concatenate, zip(*(one.arrays for one in batches), strict=True)))

    @property
    def arrays(self) -> list[Floats]:
        return [getattr(self, field.name) for field in fields(self)]

    @property
    def arguments(self) -> list[Floats]:
        """Each of the family's parameters in its order, as (B, K)."""
        return [self.mu, self.spread, *np.moveaxis(self.shapes, 2, 0)]

    def __len__(self) -> int:
        return len(self.mu)

    def __getitem__(self, rows: Any) -> Params:
        return Params(*(array[rows] for array in self.arrays))

    def thinned(self, count: int) -> Params:
        return self if count >= len(self) else self[evenly(len(self), count)]

    def permuted(self, order: Ints) -> Params:
        """With component j of set b taken from its component order[b, j]."""
        return self[np.arange(len(self))[:, None], order]

    def central(self, circular: bool) -> Params:
        """One typical set, at the middle of each parameter's draws."""
        mu = np.angle(resultant(self.mu)) if circular else np.median(self.mu, 0)
        rest = (array.mean(0, keepdims=True) for array in self.arrays[2:])
        return Params(mu[None], np.median(self.spread, 0)[None], *rest)


def extra_components(swap: bool, uniform: bool) -> tuple[str, ...]:
    """Those that come after the numbered ones, and have no mean or spread of their own."""
    return ("swap",) * swap + ("uniform",) * uniform


def component_names(k: int, extras: tuple[str, ...]) -> list[int | str]:
    return [*range(k), *extras]


def suffixed(name: str, k: int) -> list[str]:
    """The names of a parameter that each of k components has."""
    return [name] if k == 1 else [f"{name}_{component}" for component in range(k)]
