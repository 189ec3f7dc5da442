"""The tuning of stan/include/polar.stan, for a mixture that has components to spare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.inference.coordinates import Bounded, Coordinates, between, logit_between
from stanmix.inference.modes import Mode, is_firm
from stanmix.inference.pooling import to_raw
from stanmix.model.parameters import Params
from stanmix.model.spaces import TURN, is_whole_turn, wrap
from stanmix.model.specification import Model

# As in the Stan files: the scores of the tables, and the radius within which rows go as volume.
_SCORES, _CORE = np.linspace(-6, 6, 25), 1.5
_LONGEST_STEP, _LONGEST_PATH = 0.35, 16
# Components far narrower than the prior of their means need steps too short to be of use.
_SHORTEST_STEP = 0.05
# The step suits components of this many rows or more. Smaller ones have their forces damped.
_FIRM_ROWS = 8


def suits(model: Model) -> bool:
    """Whether its components are alike but for their order, and any of them can be empty."""
    if model.k < 2 or model.smooth or model.swap or model.regression.effects:
        return False
    mean = model.means[0]
    anywhere = is_whole_turn(mean.upper - mean.lower) if model.space.circular else mean.free
    alike = len({model.role(j) for j in range(model.k)}) == 1
    tied = model.opposite or model.conditional
    return anywhere and alike and not tied and not any(model.lowest) and min(model.alpha) >= 1


@dataclass(frozen=True)
class Polar:
    """Stan's z is a point for each component, and then any other free values, standardised."""

    mode: Mode
    typical: Params  # draws from near the posterior
    rows: float
    care: float = 1  # how many times shorter the steps are

    @classmethod
    def if_needed(cls, mode: Mode, typical: Params, rows: float) -> Polar | None:
        """Where a component is loosely held, and these coordinates can help."""
        model, frame = mode.surface.coordinates.model, cls(mode, typical, rows)
        needed = suits(model) and not is_firm(model, typical)
        return frame if needed and frame.step_size > _SHORTEST_STEP else None

    @property
    def coordinates(self) -> Coordinates:
        return self.mode.surface.coordinates

    @cached_property
    def step_size(self) -> float:
        """One that resolves the mean of the sharpest firm component, in most draws."""
        model, params = self.coordinates.model, self.typical
        points, scores = self._points(params), self._scores(params)[0]
        reach = np.interp(scores, (_SCORES[1:] + _SCORES[:-1]) / 2, self._mean_reach)
        held, from_axis = self.rows * params.p, np.hypot(points[..., 0], points[..., 1])
        sharpness = np.sqrt(held) * reach / (model.family.width(params.spread) * from_axis)
        sharpest = np.quantile((sharpness * (held >= _FIRM_ROWS))[:, : model.k].max(axis=1), 0.75)
        return float(np.clip(1.2 / max(sharpest, 1), _SHORTEST_STEP, _LONGEST_STEP)) / self.care

    @property
    def depth(self) -> int:
        """Of the longest tree."""
        return round(np.log2(_LONGEST_PATH / self.step_size))

    def z(self, params: Params) -> Floats:
        """(B, S)"""
        coordinates, (centre, scale) = self.coordinates, self._others
        free = coordinates.unconstrain(params, params.mu[:, :0])
        others = (free - centre)[:, scale > 0] / scale[scale > 0]
        return np.hstack([self._points(params).reshape(len(params), -1), others])

    def stan_data(self) -> dict[str, Any]:
        """What stan/include/tuning_data.stan declares."""
        coordinates, (centre, scale) = self.coordinates, self._others
        points = np.zeros((len(scale), 3 * coordinates.model.size))
        columns = to_raw(coordinates, np.hstack([points, np.diag(scale)[:, scale > 0]]))
        return {
            "tuned": 1,
            "polar": [1],
            "placement": np.arange(coordinates.model.size) + 1,
            "free_count": [columns.shape[1]],
            "dense_count": [columns.shape[1]],
            "raw_count": [len(columns)],
            "origin": to_raw(coordinates, centre),
            "scale": columns,
            "total_count": [self.rows],
            "own_spread": self._own_spreads + 1,
            "mean_quantiles": self._mean_quantiles,
            "spread_quantiles": self._spread_quantiles,
            "mean_reach": self._mean_reach,
            # Leapfrog steps are unstable beyond twice the scale of the force.
            "least_width": self._widths * 2 / (self.care * self.step_size),
        }

    @cached_property
    def _own_spreads(self) -> Ints:
        """(K,) the place of each spread among the other values; -1 if it is fixed or shared."""
        places = self.coordinates.other_places[0]
        own = self.coordinates.others.free[places] & (np.bincount(places)[places] == 1)
        found: Ints = np.where(own, places, -1)
        return found

    @cached_property
    def _others(self) -> tuple[Floats, Floats]:
        """Each free value's centre and scale: 0 if a point gives it, else alike in all components,
        since any of them may come to play any part.
        """
        coordinates, gaussian = self.coordinates, self.mode.optimum.gaussian
        at_mode = to_raw(coordinates, gaussian.centre)
        sd = np.sqrt(np.square(to_raw(coordinates, gaussian.scale)).sum(axis=1))
        centre, scale, first = 0 * sd, 0 * sd, 2 * coordinates.model.size - 1
        for places in coordinates.other_places[int(self._own_spreads[0] >= 0) :]:
            own = first + places[: coordinates.model.k]
            centre[own], scale[own] = at_mode[own].mean(), sd[own].min()
        return centre[coordinates.free], scale[coordinates.free]

    @cached_property
    def _mean_quantiles(self) -> Floats:
        if self.coordinates.model.space.circular:
            return _SCORES
        low, high, _, loc, precision = self.coordinates.mean_rows[0]

        def log_density(raw: Floats) -> Floats:
            mu, jacobian = between(raw, low, high)
            height: Floats = jacobian - precision * np.square(mu - loc) / 2
            return height

        return _quantiles(log_density)

    @cached_property
    def _mean_reach(self) -> Floats:
        """How fast the mean moves with the longitude, in each piece of its table."""
        from scipy.special import ndtr

        if self.coordinates.model.space.circular:
            return np.ones(len(_SCORES) - 1)
        mu = between(self._mean_quantiles, *self.coordinates.mean_rows[0, :2])[0]
        reach: Floats = np.diff(mu) / np.diff(TURN * ndtr(_SCORES))
        return reach

    @cached_property
    def _spread(self) -> Bounded:
        return Bounded([self.coordinates.model.spreads[0]])

    @cached_property
    def _spread_quantiles(self) -> Floats:
        if self._own_spreads[0] < 0:
            return _SCORES
        return _quantiles(lambda raw: self._spread.constrain(raw[:, None])[1])

    @cached_property
    def _widths(self) -> Floats:
        """In each piece of the spread's table, up to about that of the data."""
        middles = (self._spread_quantiles[1:] + self._spread_quantiles[:-1]) / 2
        spreads = between(middles, self._spread.low, self._spread.high)[0]
        if self._own_spreads[0] < 0:
            spreads[:] = self.mode.params.spread[0, 0]
        return np.minimum(self.coordinates.model.family.width(spreads), 1)

    def _scores(self, params: Params) -> tuple[Floats, Floats]:
        """(B, K) of the means and of the spreads, in their priors."""
        means = logit_between(params.mu, *self.coordinates.mean_rows[0, :2])
        spreads = np.interp(
            self._spread.unconstrain(params.spread), self._spread_quantiles, _SCORES
        )
        return np.interp(means, self._mean_quantiles, _SCORES), spreads * (self._own_spreads >= 0)

    def _points(self, params: Params) -> Floats:
        """(B, K, 3)"""
        from scipy.special import ndtr

        of_means, of_spreads = ndtr(self._scores(params))
        circular = self.coordinates.model.space.circular
        longitude = wrap(params.mu) if circular else TURN * (of_means - 0.5)
        radius = np.cbrt((4 * self.rows * params.p + _CORE**2) ** 1.5 - _CORE**3) + 1e-3
        level = 2 * np.sqrt(of_spreads * (1 - of_spreads))
        unit = [level * np.cos(longitude), level * np.sin(longitude), 2 * of_spreads - 1]
        points: Floats = radius[..., None] * np.stack(unit, axis=2)
        return points


def _quantiles(log_density: Callable[[Floats], Floats]) -> Floats:
    """Of an unconstrained value, at the tables' scores."""
    from scipy.special import ndtr

    low, high = -100.0, 30.0
    for _ in range(4):
        raw = np.linspace(low, high, 1001)
        height = np.nan_to_num(log_density(raw), nan=-np.inf)
        inside = np.flatnonzero(height > height.max() - 25).tolist()
        low, high = float(raw[max(inside[0] - 1, 0)]), float(raw[min(inside[-1] + 1, len(raw) - 1)])
    mass = np.exp(height - height.max())
    below = np.cumsum(mass) - mass / 2
    quantiles: Floats = np.interp(ndtr(_SCORES) * mass.sum(), below, raw)
    # A table must rise, even where a bound cuts the prior off.
    return quantiles + 1e-9 * np.ptp(quantiles) * _SCORES
