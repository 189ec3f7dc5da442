"""`Model`: everything about what is fitted, apart from the data."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from stanmix.arrays import Floats, Mask
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import Family
from stanmix.model.parameters import Params, component_names, suffixed
from stanmix.model.priors import Prior
from stanmix.model.simulation import group_weights
from stanmix.model.spaces import Circle, Space
from stanmix.parsing.labels import Label

_REJECTION_ROUNDS = 2000


@dataclass(frozen=True)
class Model:
    """Priors are on the internal scale. A uniform component comes last, with its spread at 0."""

    family: Family
    space: Space
    uniform: bool
    equal_spread: bool
    groups: tuple[Label, ...]
    means: tuple[Prior, ...]
    spreads: tuple[Prior, ...]
    lowest: tuple[float, ...]  # bounds on the weights, which sum to 1 when those are fixed
    alpha: tuple[float, ...]  # Dirichlet concentrations
    sd_groups: Prior
    floor: float  # the narrowest width allowed
    controlled: tuple[int, ...]  # components that have control rows
    grid: tuple[tuple[float, float], ...] = ()  # spreads with their prior probabilities
    conditional: bool = False  # mastiff's prior: mu_1 is uniform above mu_0
    mastiff_names: bool = False

    @property
    def size(self) -> int:
        """The number of components, counting a uniform one."""
        return len(self.means)

    @property
    def k(self) -> int:
        return self.size - self.uniform

    @property
    def weights_free(self) -> bool:
        return self.size > 1 and sum(self.lowest) < 1 - 1e-9

    @property
    def top_weight_prior(self) -> Prior:
        """Of two components, the prior of the weight that a single `p` stands for."""
        own, other = self.k - 1, 2 - self.k
        shapes = (self.alpha[own], self.alpha[other])
        kind = "uniform" if shapes == (1, 1) else "beta"
        return Prior(kind, self.lowest[own], 1 - self.lowest[other], shapes)

    @cached_property
    def exchangeable(self) -> list[list[int]]:
        """Sets of components that nothing in the model tells apart."""
        if not self.space.circular:
            return []
        classes: dict[object, list[int]] = {}
        for j in set(range(self.k)) - set(self.controlled):
            key = (self.means[j], self.spreads[j], self.lowest[j], self.alpha[j])
            classes.setdefault(key, []).append(j)
        return [members for members in classes.values() if len(members) > 1]

    def collapsed(self, params: Params) -> Mask:
        """(B,) whether a component's width has sunk to the floor."""
        free = [prior.free for prior in self.spreads]
        return np.asarray((self.family.width(params.spread[:, free]) < 1.05 * self.floor).any(1))

    def ensemble(self, params: Params, shares: Floats) -> Ensemble:
        return Ensemble(self.family, self.space, params, self.uniform, self.groups, shares)

    def named_priors(self) -> dict[str, Prior]:
        """The priors of the means, spreads and sd_groups, in the user's units."""
        space, k = self.space, self.k
        means = [p.rescaled(space.centre / space.scale, space.scale) for p in self.means]
        spreads = [prior.rescaled(0, space.spread_unit) for prior in self.spreads]
        spread_names = suffixed(self.family.spread_name, min(k, 1) if self.equal_spread else k)
        named = dict(zip(suffixed("mu", k), means, strict=False))
        named |= zip(spread_names, spreads, strict=False)
        return named | ({"sd_groups": self.sd_groups} if self.groups else {})

    def free_columns(self, params: Params) -> dict[str, Floats]:
        """Each free parameter by its public name, in the user's units."""
        columns = self.ensemble(params, np.ones(1)).columns(self.equal_spread)
        fixed = {name for name, prior in self.named_priors().items() if not prior.free}
        if not self.weights_free:
            fixed |= {f"p_{label}" for label in component_names(self.k, self.uniform)}
        free = {name: values for name, values in columns.items() if name not in fixed}
        return mastiff_names(free) if self.mastiff_names else free

    def sample_prior(self, size: int, rng: np.random.Generator) -> Params:
        """Independent draws from the prior, which need no Markov chain."""
        spread = np.column_stack([prior.sample(size, rng) for prior in self.spreads])
        if self.grid:
            values, chances = zip(*self.grid, strict=True)
            spread[:, 0] = rng.choice(values, size, p=chances)
        if self.equal_spread:
            spread[:, : self.k] = spread[:, :1]
        p = self._sample_weights(size, rng)
        sd_groups = self.sd_groups.sample(size, rng)
        weights = group_weights(p, sd_groups, max(len(self.groups), 1), rng)
        return Params(self._sample_means(size, rng), spread, p, weights, sd_groups)

    def _sample_weights(self, size: int, rng: np.random.Generator) -> Floats:
        if not self.weights_free:
            return np.tile(self.lowest, (size, 1))
        # Lower bounds come only with a flat Dirichlet, which they merely shrink.
        weights: Floats = self.lowest + (1 - sum(self.lowest)) * rng.dirichlet(self.alpha, size)
        return weights

    def _sample_means(self, size: int, rng: np.random.Generator) -> Floats:
        if isinstance(self.space, Circle):
            return np.column_stack([prior.sample(size, rng) for prior in self.means])
        if self.conditional:
            first, second = self.means[0].sample(size, rng), self.means[1]
            above = rng.uniform(np.maximum(first, second.lower), second.upper)
            return np.column_stack([first, above])
        kept = np.empty((0, self.size))
        batch = max(size, 4000)
        for _ in range(_REJECTION_ROUNDS):
            # Sorting orders neighbours that share a prior; rejection orders the rest.
            runs = [(prior, len(list(run))) for prior, run in groupby(self.means)]
            mu = np.hstack(
                [np.sort(prior.sample(batch * n, rng).reshape(batch, n)) for prior, n in runs]
            )
            kept = np.vstack([kept, mu[(np.diff(mu) > 0).all(axis=1)]])
            if len(kept) >= size:
                return kept[:size]
        raise ValueError(
            "The priors of the means almost never put them in increasing order. "
            "Number the components from the lowest mean to the highest."
        )


def mastiff_names(columns: dict[str, Floats]) -> dict[str, Floats]:
    """mastiff keeps only the upper component's weight, and calls it p."""
    return {
        "p" + name.removeprefix("p_1") if name.startswith("p_1") else name: values
        for name, values in columns.items()
        if not name.startswith("p_0")
    }
