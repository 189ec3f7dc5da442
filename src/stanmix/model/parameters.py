"""A batch of parameter values on the internal scale, and their public names."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints, safe_log, softmax


@dataclass(frozen=True)
class Params:
    """B sets of parameters for K components, of which a uniform one is the last."""

    mu: Floats  # (B, K)
    spread: Floats  # (B, K)
    p: Floats  # (B, K), the median group's weights
    weights: Floats  # (B, G, K), with G = 1 when there are no groups
    sd_groups: Floats  # (B,)

    @classmethod
    def ungrouped(cls, mu: Floats, spread: Floats, p: Floats) -> "Params":
        return cls(mu, spread, p, p[:, None, :], np.zeros(len(p)))

    @classmethod
    def join(cls, batches: Sequence["Params"]) -> "Params":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(one, name) for one in batches]) for name in names))

    def __len__(self) -> int:
        return len(self.mu)

    def __getitem__(self, rows: Any) -> "Params":
        return Params(*(getattr(self, field.name)[rows] for field in fields(self)))

    def permuted(self, order: Ints) -> "Params":
        """With component j of set b taken from its component order[b, j]."""
        order = np.broadcast_to(order, self.mu.shape)
        mu, spread, p = (np.take_along_axis(x, order, 1) for x in (self.mu, self.spread, self.p))
        weights = np.take_along_axis(self.weights, order[:, None, :], 2)
        return replace(self, mu=mu, spread=spread, p=p, weights=weights)


def shifted_weights(p: Floats, sd_groups: Floats, effects: Floats) -> Floats:
    """(B, G, K) weights of groups whose standard normal effects (B, G, K) move p (B, K)."""
    shifts = effects * (sd_groups / np.sqrt(2))[:, None, None]
    return softmax(safe_log(p)[:, None, :] + shifts, axis=2)


def component_names(k: int, uniform: bool) -> list[int | str]:
    return [*range(k), *(["uniform"] if uniform else [])]


def suffixed(name: str, k: int) -> list[str]:
    """The names of a parameter that each of k components has."""
    return [name] if k == 1 else [f"{name}_{component}" for component in range(k)]
