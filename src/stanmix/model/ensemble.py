"""Many mixtures at once: one per posterior draw, or just one for a `Mixture`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly, log_sum_exp, safe_log
from stanmix.model.design import Values
from stanmix.model.families import Family
from stanmix.model.parameters import Params, component_names
from stanmix.model.spaces import TURN, Circle, Line, Space, resultant
from stanmix.model.waves import Waves
from stanmix.parsing.labels import Label

_POINTS_PER_WIDTH = 3
# From this many pieces to a component, a Fourier series is cheaper than their sum.
_MANY_PIECES = 8


@dataclass(frozen=True)
class Ensemble:
    """B members, each the distribution of y in G groups, with K components of U pieces.

    A component whose parameters depend on covariates has a piece for each set of their values.
    Methods take internal values x, of shape (N,) or (B, N).
    """

    family: Family
    space: Space
    arguments: list[Floats]  # the family's: each (B, G, K, U), or (B, 1, K, U) if groups share it
    weights: Floats  # (B, G, K, U), summing to 1 in each group
    extras: tuple[str, ...]  # the names of the components after the numbered ones
    groups: tuple[Label, ...]
    shares: Floats  # (G,), each group's share of the population

    @classmethod
    def typical(
        cls, family: Family, space: Space, params: Params, extras: tuple[str, ...]
    ) -> Ensemble:
        """Of the typical row."""
        arguments = [values[:, None, :, None] for values in params.arguments]
        return cls(family, space, arguments, params.p[:, None, :, None], extras, (), np.ones(1))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Ints) -> Ensemble:
        some = self._each(lambda array: array[rows])
        if "_waves" in self.__dict__:
            some.__dict__["_waves"] = self._waves and self._waves[rows]
        return some

    def _each(self, change: Callable[[Floats], Floats]) -> Ensemble:
        arguments = list(map(change, self.arguments))
        return replace(self, arguments=arguments, weights=change(self.weights))

    @property
    def k(self) -> int:
        return int(self.weights.shape[2]) - len(self.extras)

    @property
    def components(self) -> list[int | str]:
        return component_names(self.k, self.extras)

    @property
    def mu(self) -> Floats:
        return self.arguments[0]

    @property
    def width(self) -> Floats:
        return self.family.width(self.arguments[1])

    @property
    def pieces(self) -> int:
        """How many distinct densities each member has."""
        return int(self.mu[0].size)

    @property
    def cost(self) -> int:
        """How many values a member needs for each x, for the sizes of arrays."""
        return len(self.shares) if self._waves else self.pieces

    @cached_property
    def _flat(self) -> Ensemble:
        """With all pieces in one component, but for those that only pad a component out."""
        if self.weights.shape[3] == 1 or self.family.any_shape:
            return self
        used = self.weights.any(axis=(0, 1))
        used[0, 0] = True
        return replace(self, extras=())._each(lambda x: x[:, :, None, used])

    @cached_property
    def _waves(self) -> Waves | None:
        if not self.space.circular or self.weights.shape[3] < _MANY_PIECES:
            return None
        flat = self._flat
        return Waves.of(self.family, *(x[:, :, 0] for x in (flat.weights, *flat.arguments[:2])))

    @property
    def component_weights(self) -> Floats:
        """(B, G, K)"""
        total: Floats = self.weights.sum(axis=3)
        return total

    def thinned(self, count: int) -> Ensemble:
        return self[evenly(len(self), count)]

    def only(self, places: Ints) -> Ensemble:
        """With some of its groups; without groups, with a copy for each place."""
        arguments = [x if x.shape[1] == 1 else x[:, places] for x in self.arguments]
        groups = tuple(self.groups[place] for place in places) if self.groups else ()
        weights, shares = self.weights[:, places], np.full(len(places), 1 / len(places))
        return replace(self, arguments=arguments, weights=weights, groups=groups, shares=shares)

    def pooled(self) -> Ensemble:
        """The whole population, as a mixture without groups."""
        if len(self.shares) == 1:
            return replace(self, groups=()) if self.groups else self
        if self.mu.shape[1] == 1:
            weights = np.tensordot(self.shares, self.weights, (0, 1))[:, None]
            return replace(self, weights=weights, groups=(), shares=np.ones(1))
        weighted = replace(self, weights=self.weights * self.shares[:, None, None])
        joined = weighted._each(
            lambda x: x.transpose(0, 2, 1, 3).reshape(len(x), 1, x.shape[2], -1)
        )
        return replace(joined, groups=(), shares=np.ones(1))

    def within(self) -> Ensemble:
        """With each component's weight set to 1, so that its own distribution can be read."""
        weights = self.weights + 1e-300
        return replace(self, weights=weights / weights.sum(axis=3, keepdims=True))

    def on_scale_of(self, space: Space) -> Ensemble:
        """The same distributions on another fit's internal scale."""
        own = self.space
        if isinstance(own, Line) and isinstance(space, Line) and own.log == space.log:
            mu, spread, *shapes = self.arguments
            mu = (own.report_means(mu) - space.centre) / space.scale
            arguments = [mu, spread * own.scale / space.scale, *shapes]
            return replace(self, space=space, arguments=arguments)
        if not (isinstance(own, Circle) and isinstance(space, Circle)):
            raise ValueError(
                "The two models are on different scales. Give both circular families, or the "
                "same family on the line."
            )
        if not own.matches(space):
            bearings = " A bearing is (90 - degrees) % 360." * (own.period == space.period)
            raise ValueError(
                f"The two models are on different scales: circles of {space.period:.4g} "
                f"({space.name}) and {own.period:.4g} ({own.name}), which need share neither zero "
                "nor direction. Convert one set of values, and give both the same `units`."
                + bearings
            )
        return self

    def central(self) -> Ensemble:
        """One typical member, at the middle of each parameter's draws."""
        if self.weights.shape[3] > 1:
            # Pieces need not correspond from one member to the next.
            return self[:1]
        mu, *others = self.arguments
        mu = np.angle(resultant(mu)) if self.space.circular else np.median(mu, 0)
        arguments = [mu[None], *(np.median(x, 0)[None] for x in others)]
        return replace(self, arguments=arguments, weights=self.weights.mean(0, keepdims=True))

    def middles(self) -> tuple[Floats, Floats]:
        """(K,) each component's mean and width, over its pieces in a central member."""
        one = self.central().pooled().within()
        mu, weights = one.mu[0, 0], one.weights[0, 0]
        means = [self.space.mean(*pair) for pair in zip(mu, weights, strict=True)]
        return np.array(means), (weights * one.width[0, 0]).sum(axis=1)

    def values(self, groups: Ints) -> Values:
        """The parameters of rows in these groups, with the K U pieces as the components."""

        def taken(array: Floats) -> Floats:
            array = np.broadcast_to(array, (*array.shape[:3], self.weights.shape[3]))
            flat = array.reshape(*array.shape[:2], -1).mT
            return flat if flat.shape[2] == 1 else np.take(flat, groups, axis=2)

        return Values(list(map(taken, self.arguments)), safe_log(taken(self.weights)))

    def _of_pieces(self, function: Callable[..., Floats], *x: Floats) -> Floats:
        """(B, G or 1, K, U, N)"""
        ends = (one[..., None, None, None, :] for one in x)
        return function(*ends, *(values[..., None] for values in self.arguments))

    def _summed(self, each: Floats) -> Floats:
        """(B, G, N) weighted sums of a value for each piece."""
        batch, groups = self.weights.shape[:2]
        each = each.reshape(*each.shape[:2], -1, each.shape[-1])
        if each.shape[1] == 1:
            shared: Floats = self.weights.reshape(batch, groups, -1) @ each[:, 0]
            return shared
        total: Floats = (self.weights.reshape(batch, groups, 1, -1) @ each)[:, :, 0]
        return total

    def _in_chunks(self, function: Callable[[Ensemble, Floats], Floats], x: Floats) -> Floats:
        parts = chunks(len(self), x.shape[-1] * max(self.pieces, len(self.shares)))
        shared = x.size == x.shape[-1]
        return np.concatenate([function(self[b], x if shared else x[b]) for b in parts])

    def log_joint(self, x: Floats) -> Floats:
        """(B, G, K, N) logs of each component's weight times its density."""

        def joint(some: Ensemble, at: Floats) -> Floats:
            each = some._of_pieces(self.family.logpdf, at) + safe_log(some.weights)[..., None]
            return each[:, :, :, 0] if each.shape[3] == 1 else log_sum_exp(each, axis=3)

        return self._in_chunks(joint, x)

    def logpdf(self, x: Floats) -> Floats:
        """(B, N), of the whole population."""
        if (whole := self.pooled())._waves:
            return np.log(whole.densities(x)[:, 0])
        return whole._flat._in_chunks(lambda some, at: log_sum_exp(some.log_joint(at)[:, 0], 1), x)

    def densities(self, x: Floats) -> Floats:
        """(B, G, N)"""
        if self._waves:
            return self._waves.densities(x)
        return self._flat._in_chunks(
            lambda some, at: some._summed(np.exp(some._of_pieces(self.family.logpdf, at))), x
        )

    def densities_by_value(self, x: Floats) -> Iterator[Floats]:
        """(N, G, B) for a few of the shared values at a time, laid out for sorting the members."""
        if self._waves:
            parts = chunks(len(x), len(self) * self.cost)
            yield from (self.densities(x[rows]).T.copy() for rows in parts)
            return
        flat = self._flat
        weights = flat.weights.reshape(len(self), len(self.shares), -1).T.copy()
        # Each call reads all the arguments, of which a smooth density has dozens.
        for rows in chunks(len(x), len(self) * flat.pieces // (len(self.arguments) // 2)):
            each = np.exp(flat._of_pieces(self.family.logpdf, x[rows]))
            each = each.reshape(*each.shape[:2], len(weights), -1).T.copy()
            for some in chunks(len(each), weights[0].size):
                yield np.einsum("npgb,pgb->ngb", each[some], weights)

    def piece_mass(self, low: Floats, high: Floats) -> Floats:
        """(B, G or 1, K, U, N)"""
        return np.exp(self._of_pieces(self.family.log_mass, low, high))

    def component_mass(self, low: Floats, high: Floats) -> Floats:
        """(B, G, K, N) each component's weight times its probability of each interval."""
        total: Floats = (self.weights[..., None] * self.piece_mass(low, high)).sum(axis=3)
        return total

    def mass(self, low: Floats, high: Floats) -> Floats:
        """(B, G, N)"""
        if self._waves:
            return self._waves.mass(low, high)
        return np.minimum(self._flat._summed(self._flat.piece_mass(low, high)), 1)

    def grid(self, points: int, per_unit: bool = False) -> Floats:
        """(B, M) sorted values that resolve every piece, spanning one turn on a circle; or
        (1, M), if the same ones serve every member.

        Args:
            per_unit: Whether it is for the density per unit of y, and not of ln y.
        """
        if (landmarks := self.family.landmarks(*self.arguments)) is not None:
            return landmarks
        mu, width = (x.reshape(len(self), -1, 1) for x in (self.mu, self.width))
        if per_unit and isinstance(self.space, Line) and self.space.log:
            # Then a lognormal is a bell that lies sd squared below its mean.
            mu = mu - self.space.scale * width**2
        most = 4 * points * len(self.components)
        if self.space.circular and self.weights.shape[3] > 1:
            # Broad pieces all round the circle need fewer points if those are evenly spaced.
            even = 2 ** np.ceil(np.log2(_POINTS_PER_WIDTH * TURN / width.min()))
            if even < most:
                return np.linspace(0, TURN, int(even), endpoint=False)[None]
        each = min(points, max(2 * most // self.pieces, 8))
        shapes = (x.reshape(mu.shape) for x in self.arguments[2:])
        reach = np.arcsinh(
            np.pi / width if self.space.circular else self.family.reach(1e-5, *shapes)
        )
        # A different spacing for each piece keeps their points from coinciding.
        stagger = 1 - 0.0137 * (np.arange(self.pieces)[:, None] % 9 + 1)
        x = (mu + width * np.sinh(reach * stagger * np.linspace(-1, 1, each // 2 * 2))).reshape(
            len(self), -1
        )
        x = np.sort(x % TURN if self.space.circular else x, axis=1)
        thinned: Floats = x if x.shape[1] <= most else x[:, evenly(x.shape[1], most)]
        return thinned

    def sample(self, member: Ints, group: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """One value y, and its component, from each given member and group."""
        batch, groups, size, each = self.weights.shape
        bounds = np.cumsum(self.weights.reshape(batch * groups, -1), axis=1).T[:-1].copy()
        arguments = [np.broadcast_to(x, (*x.shape[:2], size, each)) for x in self.arguments]
        flat = [(x.shape[1] > 1, x.ravel()) for x in arguments]
        values, component = np.empty(len(member)), np.empty(len(member), np.intp)
        for rows in chunks(len(member), 4 + len(flat) // 4):
            own = member[rows] * groups + group[rows]
            chance, piece = rng.random(len(own)), np.zeros(len(own), np.intp)
            for bound in bounds:
                piece += chance >= bound[own]
            places = [first * (size * each) + piece for first in (member[rows], own)]
            values[rows] = self.family.sample(rng, *(x[places[by_group]] for by_group, x in flat))
            component[rows] = piece // each
        return self.space.canonical(self.space.from_internal(values)), component
