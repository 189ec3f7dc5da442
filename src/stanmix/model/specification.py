"""`Model`: everything about what is fitted, apart from the data."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from stanmix.arrays import Floats, Ints, Mask
from stanmix.model import naming
from stanmix.model.families import Family
from stanmix.model.naming import Quantity
from stanmix.model.parameters import Params, component_names, extra_components, suffixed
from stanmix.model.priors import Prior
from stanmix.model.regression import Regression
from stanmix.model.smooth import Smooth
from stanmix.model.spaces import Circle, Space
from stanmix.model.split import Split
from stanmix.model.terms import MEAN, FixedTerms
from stanmix.parsing.labels import Label

_REJECTION_ROUNDS = 2000


@dataclass(frozen=True)
class Model:
    """Priors are on the internal scale, and are of the typical row.

    After the k numbered components come any swap component, which has the spread of component 0,
    and any uniform one, with its spread at 0.
    """

    family: Family
    space: Space
    uniform: bool
    equal_spread: bool
    regression: Regression
    means: tuple[Prior, ...]
    spreads: tuple[Prior, ...]
    lowest: tuple[float, ...]  # bounds on the weights, which sum to 1 when those are fixed
    alpha: tuple[float, ...]  # Dirichlet concentrations
    floor: float  # the narrowest width allowed
    controlled: tuple[int, ...]  # components that have control rows
    shapes: tuple[tuple[Prior, ...], ...] = ()  # each further parameter's, by component
    grid: tuple[tuple[float, float], ...] = ()  # spreads with their prior probabilities
    conditional: bool = False  # mastiff's prior: mu_1 is uniform above mu_0
    mastiff_names: bool = False
    smooth: Smooth | None = None  # if so, the means and spreads follow from the kernels' weights
    opposite: bool = False  # whether mu_1 lies half a turn from mu_0
    swap: bool = False

    @property
    def size(self) -> int:
        """The number of components, counting a swap and a uniform one."""
        return len(self.means)

    @property
    def k(self) -> int:
        return self.size - len(self.extras)

    @property
    def extras(self) -> tuple[str, ...]:
        return extra_components(self.swap, self.uniform)

    @property
    def components(self) -> list[int | str]:
        return component_names(self.k, self.extras)

    @property
    def groups(self) -> tuple[Label, ...]:
        return self.regression.groups

    @property
    def priors_by_place(self) -> list[tuple[Prior, ...]]:
        """Of each of the family's parameters, by component."""
        return [self.means, self.spreads, *self.shapes]

    @cached_property
    def spread_places(self) -> Ints:
        """Which of the distinct spreads each component has."""
        own = np.arange(self.size)
        own[: self.k * self.equal_spread] = own[self.k : self.k + self.swap] = 0
        return np.unique(own, return_inverse=True)[1]

    @property
    def sampled_means(self) -> tuple[Prior, ...]:
        """With one that follows from another held fixed, until `tied` places it."""
        first, *rest = self.means
        return (first, Prior.fixed_at(0), *rest[1:]) if self.opposite else self.means

    def tied(self, mu: Floats) -> Floats:
        """(B, K) means, with an opposite one put in its place."""
        if not self.opposite:
            return mu
        return np.column_stack([mu[:, 0], mu[:, 0] + np.pi, mu[:, 2:]])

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

    def role(self, j: int) -> tuple[object, ...]:
        """Equal for components that the priors, the formulas and the controls treat alike."""
        priors = tuple(own[j] for own in self.priors_by_place)
        controlled = j if j in self.controlled or (self.swap and not j) else None
        return priors, self.lowest[j], self.alpha[j], self.regression.role(j), controlled

    @cached_property
    def exchangeable(self) -> list[list[int]]:
        """Sets of components that nothing in the model tells apart."""
        if not self.space.circular:
            return []
        classes: dict[object, list[int]] = {}
        for j in range(self.k):
            classes.setdefault(self.role(j), []).append(j)
        return [members for members in classes.values() if len(members) > 1]

    def shaped(self, params: Params) -> Params:
        """With whatever follows from the coefficients."""
        return self.smooth.shaped(self.regression, params) if self.smooth else params

    @property
    def is_identified(self) -> bool:
        """Whether anything tells its components apart."""
        return not self.smooth or self.size == 1 or self.smooth.evidence != "nothing"

    def reported(self, params: Params, split: Split | None) -> Params:
        return split.applied(self.smooth, params) if split and self.smooth else params

    def collapsed(self, params: Params) -> Mask:
        """(B,) whether a component's width has sunk to the floor."""
        free = [prior.free for prior in self.spreads]
        return np.asarray((self.family.width(params.spread[:, free]) < 1.05 * self.floor).any(1))

    def named_priors(self) -> dict[str, Prior]:
        """Of the components' typical values and the random terms' sds, in the user's units."""
        space, k = self.space, 0 if self.smooth else self.k
        means = [p.rescaled(space.centre / space.scale, space.scale) for p in self.means]
        spreads = [prior.rescaled(0, space.spread_unit) for prior in self.spreads]
        spread_names = suffixed(self.family.spread_name, min(k, 1) if self.equal_spread else k)
        named = dict(zip(suffixed("mu", k), means, strict=False))
        named |= zip(spread_names, spreads, strict=False)
        for shape, priors in zip(self.family.shapes, self.shapes, strict=True):
            named |= zip(suffixed(shape.name, k), priors, strict=False)
        for effect in self.regression.effects:
            term = self.regression.terms[effect.term]
            if effect.sd:
                (name,) = naming.prior_names(effect, term)
                named[name] = effect.sd.rescaled(0, naming.unit_of(term.place, space))
        return named

    def coefficient_priors(self) -> dict[str, tuple[Prior, bool]]:
        """Of each fixed coefficient in the user's units, and whether that is of its distance from
        the typical value. The defaults of a factor's levels are correlated.
        """
        named = {}
        for effect in self.regression.effects:
            if isinstance(term := self.regression.terms[effect.term], FixedTerms):
                scales = np.array([0 if p.bounded else p.scale for p in effect.priors])
                basis = np.eye(len(scales)) if effect.basis is None else effect.basis
                scales[: len(effect.given)] = 0
                for parameter, contrast in effect.reports.items():
                    rows = np.kron(effect.loading @ contrast, term.report) @ basis * scales
                    sds = naming.unit_of(term.place, self.space) * np.linalg.norm(rows, axis=1)
                    for title, sd, own in zip(term.names, sds, term.absolute, strict=True):
                        name = naming.coefficient_name(parameter, title)
                        named[name] = effect.given.get(name, Prior.normal(sd)), own
        return named

    def defaulted(self, place: int | None = None) -> list[str]:
        """The coefficients and sds of one parameter, or of all, that have their default priors."""
        names = []
        for effect in self.regression.effects:
            term = self.regression.terms[effect.term]
            if place is None or term.place == place:
                names += [x for x in naming.prior_names(effect, term) if x not in effect.given]
        return names

    def on_scale_of(self, space: Space, params: Params) -> Params:
        """The same parameters on another fit's internal scale."""
        if space.circular:
            return params
        ratio, regression = self.space.scale / space.scale, self.regression
        by_term = np.array([ratio if term.place == MEAN else 1 for term in regression.terms])
        return replace(
            params,
            mu=(self.space.report_means(params.mu) - space.centre) / space.scale,
            spread=params.spread * ratio,
            coefficients=params.coefficients * np.repeat(by_term, np.diff(regression.starts)),
            sds=params.sds * by_term,
        )

    def quantities(self, params: Params) -> list[Quantity]:
        """Every parameter by its public name, in the user's units."""
        family, space = self.family, self.space
        return [
            *naming.typical_quantities(family, space, params, self.extras, self.equal_spread),
            *naming.effect_quantities(family, space, self.regression, params, self.extras),
        ]

    def free_quantities(self, params: Params, split: Split | None = None) -> list[Quantity]:
        given = {name: p for one in self.regression.effects for name, p in one.given.items()}
        fixed = {name for name, prior in (self.named_priors() | given).items() if not prior.free}
        if not self.weights_free:
            fixed |= {f"p_{label}" for label in self.components}
        quantities = self.quantities(self.reported(params, split))
        if split and self.groups and self.is_identified:
            weights = split.corrected(naming.group_weights(self.family, self.regression, params).mT)
            anew = {x.name: x for x in naming.group_quantities([0, 1], self.groups, weights.mT)}
            quantities = [anew.get(one.name, one) for one in quantities]
        # In `year + (1 | year)`, the levels share their name with the slope.
        free = [one for one in quantities if one.dimension or one.name not in fixed]
        if not self.mastiff_names:
            return free
        return [
            one._replace(name=name, pattern=(name.removesuffix("group"), ""))
            for one in free
            if (name := mastiff_name(one.name))
        ]

    def free_columns(self, params: Params) -> dict[str, Floats]:
        return naming.columns_of(self.free_quantities(params))

    def sample_prior(self, size: int, rng: np.random.Generator) -> Params:
        """Independent draws from the prior, which need no Markov chain."""
        spread = np.column_stack([prior.sample(size, rng) for prior in self.spreads])
        if self.grid:
            values, chances = zip(*self.grid, strict=True)
            spread[:, 0] = rng.choice(values, size, p=chances)
        spread[:, self.spread_places == 0] = spread[:, :1]
        p = self._sample_weights(size, rng)
        shapes = [[prior.sample(size, rng) for prior in priors] for priors in self.shapes]
        by_draw: Floats = np.reshape(shapes, (-1, self.size, size)).T
        typical = Params.plain(self.tied(self._sample_means(size, rng)), spread, p, by_draw)
        return self.shaped(self.regression.sample_prior(typical, rng))

    def _sample_weights(self, size: int, rng: np.random.Generator) -> Floats:
        if not self.weights_free:
            return np.tile(self.lowest, (size, 1))
        # Lower bounds come only with a flat Dirichlet, which they merely shrink.
        weights: Floats = self.lowest + (1 - sum(self.lowest)) * rng.dirichlet(self.alpha, size)
        return weights

    def _sample_means(self, size: int, rng: np.random.Generator) -> Floats:
        if isinstance(self.space, Circle):
            return np.column_stack([prior.sample(size, rng) for prior in self.means])
        if self.smooth:
            return np.zeros((size, self.size))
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


def mastiff_name(name: str) -> str:
    """mastiff calls the upper component's weight p, and leaves the lower one's out."""
    if name.startswith("p_1"):
        return "p" + name.removeprefix("p_1")
    return "" if name.startswith("p_0") else name
