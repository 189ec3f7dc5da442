"""Many mixtures at once: one per posterior draw, or just one for a `Mixture`."""

from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats, Ints, chunks, evenly, log_sum_exp, safe_log
from stanmix.model.families import Family
from stanmix.model.parameters import Params, component_names, suffixed
from stanmix.model.spaces import TURN, Circle, Line, Space, resultant
from stanmix.parsing.labels import Label, label_text


@dataclass(frozen=True)
class Ensemble:
    """Methods take internal values x, of shape (N,) or (B, N), and pool the groups by `shares`."""

    family: Family
    space: Space
    params: Params
    uniform: bool
    groups: tuple[Label, ...]
    shares: Floats  # (G,), each group's share of the population

    def __len__(self) -> int:
        return len(self.params)

    def __getitem__(self, rows: slice | Ints) -> "Ensemble":
        return replace(self, params=self.params[rows])

    @property
    def k(self) -> int:
        return int(self.params.mu.shape[1]) - self.uniform

    @property
    def components(self) -> list[int | str]:
        return component_names(self.k, self.uniform)

    @property
    def overall_weights(self) -> Floats:
        """(B, K)"""
        return self.shares @ self.params.weights

    def thinned(self, count: int) -> "Ensemble":
        return self[evenly(len(self), count)]

    def pooled(self) -> "Ensemble":
        """The whole population, as a mixture without groups."""
        params = Params.ungrouped(self.params.mu, self.params.spread, self.overall_weights)
        return replace(self, params=params, groups=(), shares=np.ones(1))

    def on_scale_of(self, space: Space) -> "Ensemble":
        """The same distributions on another fit's internal scale."""
        own = self.space
        if isinstance(own, Line) and isinstance(space, Line) and own.log == space.log:
            mu = (own.report_means(self.params.mu) - space.centre) / space.scale
            params = replace(
                self.params, mu=mu, spread=self.params.spread * own.scale / space.scale
            )
            return replace(self, space=space, params=params)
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

    def central(self) -> "Ensemble":
        """One typical member, at the middle of each parameter's draws."""
        params = self.params
        mu = np.angle(resultant(params.mu)) if self.space.circular else np.median(params.mu, 0)
        spread = np.median(params.spread, 0)
        rest = (x.mean(0, keepdims=True) for x in (params.p, params.weights, params.sd_groups))
        return replace(self, params=Params(mu[None], spread[None], *rest))

    def component_logpdf(self, x: Floats) -> Floats:
        """(B, K, N)"""
        params = self.params
        return self.family.logpdf(x[..., None, :], params.mu[..., None], params.spread[..., None])

    def component_mass(self, low: Floats, high: Floats) -> Floats:
        """(B, K, N)"""
        mu, spread = self.params.mu[..., None], self.params.spread[..., None]
        return np.exp(self.family.log_mass(low[..., None, :], high[..., None, :], mu, spread))

    def logpdf(self, x: Floats) -> Floats:
        """(B, N)"""
        result = np.empty((len(self), x.shape[-1]))
        log_weights = safe_log(self.overall_weights)[..., None]
        for rows in chunks(len(self), x.shape[-1] * len(self.components)):
            joint = self[rows].component_logpdf(x[rows] if x.ndim == 2 else x) + log_weights[rows]
            result[rows] = log_sum_exp(joint, axis=1)
        return result

    def mass(self, low: Floats, high: Floats) -> Floats:
        """(B, N)"""
        total: Floats = (self.overall_weights[:, None, :] @ self.component_mass(low, high))[:, 0]
        return np.minimum(total, 1)

    def grid(self, points: int) -> Floats:
        """(B, M) sorted values that resolve every component, spanning one turn on a circle."""
        mu, width = self.params.mu[..., None], self.family.width(self.params.spread)[..., None]
        reach = np.arcsinh(np.pi / width) if self.space.circular else np.arcsinh(8)
        # A different spacing for each component keeps their points from coinciding.
        stagger = 1 - 0.0137 * np.arange(1, mu.shape[1] + 1)[:, None]
        x = mu + width * np.sinh(reach * stagger * np.linspace(-1, 1, points // 2 * 2))
        x = x.reshape(len(self), -1)
        return np.sort(x % TURN if self.space.circular else x, axis=1)

    def sample(self, member: Ints, group: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """One value y, and its component, from each given member and group."""
        chance = rng.random(len(member))
        component = np.zeros(len(member), np.intp)
        for bound in np.cumsum(self.params.weights, axis=2).transpose(2, 0, 1)[:-1]:
            component += chance >= bound[member, group]
        mu, spread = self.params.mu[member, component], self.params.spread[member, component]
        y = self.space.from_internal(self.family.sample(mu, spread, rng))
        return self.space.canonical(y), component

    def columns(self, equal_spread: bool = False) -> dict[str, Floats]:
        """Every parameter by its public name, in the user's units."""
        params, k, name = self.params, self.k, self.family.spread_name
        means = self.space.report_means(params.mu[:, :k])
        spreads = params.spread * self.space.spread_unit
        columns = dict(zip(suffixed("mu", k), means.T, strict=True))
        columns |= zip(suffixed(name, min(k, 1) if equal_spread else k), spreads.T, strict=False)
        if len(self.components) > 1:
            columns |= {f"p_{label}": params.p[:, j] for j, label in enumerate(self.components)}
        if self.groups:
            columns["sd_groups"] = params.sd_groups
            columns |= {
                f"p_{label}_for_{label_text(group)}": params.weights[:, g, j]
                for j, label in enumerate(self.components)
                for g, group in enumerate(self.groups)
            }
        return columns
