"""Batched multi-start EM: rough candidates for the modes, with the groups pooled."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, Ints, log_sum_exp, softmax
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.inference import likelihood
from stanmix.inference.coordinates import log_positive, spread_rows
from stanmix.model.parameters import Params
from stanmix.model.specification import Model

# The search has its own seed, so that which modes are found never depends on the user's.
_SEED = 0
# Half-normal quantiles, along which a censored pile is spread so that no component sits on it.
_TAIL = np.array([0.08, 0.24, 0.4, 0.58, 0.78, 1.01, 1.32, 1.86])
_MAX_CANDIDATES = 6


def signature(model: Model, params: Params, points: Points) -> Floats:
    """(B, M) vectors whose squared distance is about that in posterior sds, whatever the labels."""
    pooled = Params.ungrouped(params.mu, params.spread, params.weights.mean(axis=1))
    joint = likelihood.log_joint(model.family, pooled, points)
    parts = [log_sum_exp(joint, axis=1)]
    exchangeable = {j for members in model.exchangeable for j in members}
    if model.space.circular and (singled_out := sorted(set(range(model.k)) - exchangeable)):
        parts += [2 * np.exp((joint[:, j] - parts[0]) / 2) for j in singled_out]
    return np.hstack([part * np.sqrt(points.count) for part in parts])


def distinct(signatures: Floats, scores: Floats, apart: float, most: int) -> Ints:
    """The best few members that all lie further `apart` than this, best first."""
    remaining = np.argsort(-scores, kind="stable")
    remaining = remaining[np.isfinite(scores[remaining])]
    chosen: list[int] = []
    while len(remaining) and len(chosen) < most:
        chosen.append(remaining[0])
        distance = np.square(signatures[remaining] - signatures[remaining[0]]).sum(axis=1)
        remaining = remaining[distance > apart]
    return np.array(chosen, np.intp)


def sketch(points: Points, size: int) -> Points:
    """Few enough points, with the groups pooled, to compare mixtures of `size` components."""
    return binned(points.pooled(), 12 + 10 * size)


def candidates(model: Model, points: Points, keep_collapsed: bool = True) -> Params:
    """Distinct local optima, best first by a rough guess at the posterior mass near each."""
    pooled = binned(points.pooled(), 256)
    rough = _without_intervals(sketch(pooled, model.size))
    step = _Step(model, rough, _finest_width(model, pooled))

    def best(params: Params, on: Points, apart: float, most: int, margin: float) -> Params:
        scores = _scores(model, params, on)
        if not keep_collapsed and not (collapsed := model.collapsed(params)).all():
            scores[collapsed] = -np.inf
        scores[scores < scores.max() - margin] = -np.inf
        return params[distinct(signature(model, params, rough), scores, apart, most)]

    params = step.repeat(_starts(model, rough), 12)
    apart = max(2, 1e-3 * points.total)
    # Most starts have met by now, so only the distinct ones go on.
    params = best(params, replace(pooled, rounding=None), apart, 4 + 2 * model.size, np.inf)
    params = step.repeat(params, 12 * model.size)
    if not model.space.circular:
        params = step.within_bounds(params.permuted(np.argsort(params.mu, axis=1)))
    return best(params, pooled, 2 * apart, _MAX_CANDIDATES, 9 + 0.005 * points.total)


def _finest_width(model: Model, points: Points) -> float:
    """EM takes rounded values as exact, so it needs the floor that ties need."""
    if not points.rounding:
        return model.floor
    low, high = points.intervals
    return max(model.floor, 0.4 * float(np.median((high - low)[points.side == 0])))


def _scores(model: Model, params: Params, points: Points) -> Floats:
    family, rows = model.family, spread_rows(model)
    width = family.width(params.spread)
    spread = np.clip(params.spread, rows[:, 0] + 1e-12, None)
    volume = np.abs(family.spread_of_width(width * 0.99) - params.spread) + 1e-12
    free_means = np.array([prior.free for prior in model.means])
    scores: Floats = (
        likelihood.total(family, params, points)
        + log_positive(spread, rows)
        + np.log(volume) @ rows[:, 2]
        + np.log(width) @ free_means
    )
    return np.nan_to_num(scores, nan=-1e300, neginf=-1e300)


def _without_intervals(points: Points) -> Points:
    copies = np.where(points.side == 0, 1, len(_TAIL))
    spread_out = points[np.repeat(np.arange(len(points)), copies)]
    shift = np.zeros(len(spread_out))
    shift[spread_out.side != 0] = np.tile(_TAIL, np.count_nonzero(points.side))
    return replace(
        spread_out,
        x=spread_out.x + 0.5 * spread_out.side * shift,
        count=spread_out.count / np.repeat(copies, copies),
        side=np.zeros_like(spread_out.side),
        rounding=None,
    )


def _starts(model: Model, points: Points) -> Params:
    """Means on data points, half of them chosen far apart, with widths from narrow to broad."""
    rng, size = np.random.default_rng(_SEED), model.size
    batch = 16 * size if size > 1 else 4
    mu = np.empty((batch, size))
    distance = np.ones((batch, len(points)))
    for j in range(size):
        chance = np.cumsum(points.count * distance, axis=1)
        chosen = (chance < rng.random((batch, 1)) * chance[:, -1:]).sum(axis=1)
        mu[:, j] = points.x[chosen]
        from_new = model.space.squared_distance(points.x, mu[::2, j, None]) + 1e-12
        distance[::2] = np.minimum(distance[::2], from_new) if j else from_new
    share = points.count / points.total
    middle = model.space.mean(points.x, share)
    overall = np.sqrt(model.space.squared_distance(points.x, middle) @ share)
    width = overall / size * np.ones((batch, size))
    width[batch // 4 :] *= np.exp(rng.uniform(-2, 1, (batch - batch // 4, size)))
    p = np.sqrt(width) / np.sqrt(width).sum(axis=1, keepdims=True)
    if not model.space.circular:
        mu.sort(axis=1)
    return Params.ungrouped(mu, model.family.spread_of_width(width), p)


class _Step:
    """EM updates that respect the model's bounds, fixed values and shared spread."""

    def __init__(self, model: Model, points: Points, finest: float) -> None:
        self.model, self.points = model, points
        self.mean_low, self.mean_high = np.array([(p.lower, p.upper) for p in model.means]).T
        low, high = np.array([(p.lower, p.upper) for p in model.spreads]).T
        usable = np.sort(
            model.family.spread_of_width(np.array([finest, 1.9 if model.space.circular else 1e3]))
        )
        self.spread_low, self.spread_high = np.clip(usable[:, None], low, high)
        self.in_sample = (points.source >= 0).astype(float)

    def within_bounds(self, params: Params) -> Params:
        spread = np.clip(params.spread, self.spread_low, self.spread_high)
        if self.model.equal_spread:
            spread[:, : self.model.k] = spread[:, :1]
        return Params.ungrouped(self._bounded_means(params.mu), spread, params.p)

    def _bounded_means(self, mu: Floats) -> Floats:
        middle = (self.mean_low + self.mean_high) / 2
        near = middle + self.model.space.difference(mu, middle)
        bounded: Floats = np.minimum(np.maximum(near, self.mean_low), self.mean_high)
        return bounded

    def repeat(self, params: Params, times: int) -> Params:
        model, points, space = self.model, self.points, self.model.space
        lowest = np.array(model.lowest)
        params = self.within_bounds(params)
        distance = space.squared_distance(points.x, params.mu[..., None])
        for done in range(times):
            rows = softmax(likelihood.log_joint(model.family, params, points), axis=1)
            rows *= points.count
            rows += 1e-100
            trust = rows * model.family.em_weight(distance, params.spread[..., None])
            trust /= trust.sum(axis=2, keepdims=True)
            mu = self._bounded_means(space.mean(points.x, trust))
            distance = space.squared_distance(points.x, mu[..., None])
            dispersion = np.einsum("bkn,bkn->bk", trust, distance)
            if model.equal_spread:
                sizes = rows[:, : model.k].sum(axis=2)
                shared = (dispersion[:, : model.k] * sizes).sum(axis=1) / sizes.sum(axis=1)
                dispersion[:] = shared[:, None]
            spread = model.family.spread_of_dispersion(dispersion)
            spread = np.minimum(np.maximum(spread, self.spread_low), self.spread_high)
            p = rows @ self.in_sample + 0.01
            p = np.maximum(p / p.sum(axis=1, keepdims=True) - lowest, 1e-9)
            p *= max(1 - lowest.sum(), 0) / p.sum(axis=1, keepdims=True)
            change = np.abs(lowest + p - params.p).max()
            params = Params.ungrouped(mu, spread, lowest + p)
            if done > 2 and change < 0.002 / np.sqrt(points.total):
                break
        return params
