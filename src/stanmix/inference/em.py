"""Batched multi-start EM: rough candidates for the modes, with covariates only in the means."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats, softmax
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.inference import likelihood, lines
from stanmix.inference.coordinates import Bounded, distinct_spreads
from stanmix.inference.signatures import distinct, signature, sketch
from stanmix.model.design import typical
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior, bounds_of
from stanmix.model.regression import Regression
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN

# The search has its own seed, so that which modes are found never depends on the user's.
_SEED = 0
# Half-normal quantiles, along which a censored pile is spread so that no component sits on it.
_TAIL = np.array([0.08, 0.24, 0.4, 0.58, 0.78, 1.01, 1.32, 1.86])
_MAX_CANDIDATES = 6
# Choosing the shapes costs several steps' worth of densities, so it is done once in so many.
_SHAPE_PERIOD = 4
# Among more rows, a cluster can be plain to see and yet too rare to be drawn as a start.
_ROWS_TO_HIDE_AMONG = 1000


def candidates(model: Model, points: Points, keep_collapsed: bool = True) -> Params:
    """Distinct local optima, best first by a rough guess at the posterior mass near each."""
    if model.swap:
        return lines.with_coefficients(model, _with_swaps(model, points, keep_collapsed))
    found = lines.with_coefficients(model, _without_covariates(model, points, keep_collapsed))
    if not model.regression.moves(MEAN):
        return found
    common, residuals = lines.common_line(model, points)
    about_it = _without_covariates(model, residuals, keep_collapsed)[:2]
    sets = [
        found[:2],
        lines.with_coefficients(model, about_it, np.tile(common, (len(about_it), 1))),
    ]
    few = sketch(points, model.size)
    if model.size > 1 or model.space.circular:
        sets += _with_own_slopes(model, points, few, common)
    params = Params.join(sets)
    scores = _scores(model, params, few)
    if not keep_collapsed and not (collapsed := model.collapsed(params)).all():
        scores[collapsed] = -np.inf
    scores[scores < scores.max() - 9 - 0.03 * points.total] = -np.inf
    apart = max(4, 0.01 * points.total)
    chosen = distinct(signature(model, params, few), scores, apart, _MAX_CANDIDATES)
    # The first two sets lack the other parameters' covariates, which may be all that they need.
    return params[np.array(list(dict.fromkeys([*chosen, len(sets[0]), 0])))]


def _with_swaps(model: Model, points: Points, keep_collapsed: bool) -> Params:
    """Pooled over their non-targets, swaps look like guesses, so one uniform stands for both."""
    k, flat = model.k, (Prior.fixed_at(0),)
    guessing = replace(
        model,
        swap=False,
        uniform=True,
        regression=Regression(),
        means=model.means[:k] + flat,
        spreads=model.spreads[:k] + flat,
        lowest=(0.0,) * (k + 1),
        alpha=(1.0,) * (k + 1),
    )
    pooled = replace(points, known=np.minimum(points.known, k)).pooled()
    found = _without_covariates(guessing, pooled, keep_collapsed)[:3]
    alike = next((members for members in guessing.exchangeable if 0 in members), [0])
    # Any of them may be the one whose spread the swaps share.
    orders = [[j if i == 0 else 0 if i == j else i for i in range(k)] for j in alike]
    params = Params.join([found.permuted(np.array([*own, k, k][: model.size])) for own in orders])
    params.spread[:, k], params.p[:, k:] = params.spread[:, 0], params.p[:, k:] / (model.size - k)
    room = max(1 - sum(model.lowest), 0)
    return replace(params, p=model.lowest + room * params.p)


def _with_own_slopes(model: Model, points: Points, few: Points, common: Floats) -> list[Params]:
    """From many sets of lines, each through a point of the data."""
    rough = _without_intervals(few)
    slopes, rng = lines.Slopes(model, rough, common), np.random.default_rng(_SEED)
    if not 0 < len(slopes.own) <= lines.MOST_SLOPES:
        return []
    batch = int(np.clip(12_000 // len(rough), 32, 200) * model.k**0.5)
    params = _starts(model, rough, batch)
    values = slopes.scattered(batch, rng)
    through = rng.integers(len(rough), size=(batch, model.size, 1))
    mu = rough.x[through] - np.take_along_axis(slopes.effects(values), through, axis=2)
    step = _Step(model, rough, _finest_width(model, points), slopes)
    params, values = step.repeat_with_slopes(replace(params, mu=mu[..., 0]), values, 8)
    scores = _scores(model, lines.with_coefficients(model, params, slopes.flat(values)), rough)
    best = np.argsort(-scores)[: batch // 4]
    params, values = step.repeat_with_slopes(params[best], values[best], 25)
    params = lines.with_coefficients(model, params, slopes.flat(values))
    if model.space.circular:
        return [params]
    # Components can be put in order only if they have the same terms.
    order = np.argsort(params.mu, axis=1)
    roles = [model.regression.role(j) for j in range(model.size)]
    allowed = [[roles[j] for j in own] == roles for own in order]
    params = params.permuted(order)[np.array(allowed)]
    return [replace(params, mu=step.within_bounds(params).mu)]


def _without_covariates(model: Model, points: Points, keep_collapsed: bool) -> Params:
    pooled = binned(points.pooled(), 256)
    rough = _without_intervals(sketch(pooled, model.size))
    step = _Step(model, rough, _finest_width(model, pooled))

    def best(params: Params, on: Points, apart: float, most: int, margin: float) -> Params:
        scores = _scores(model, params, on)
        if not keep_collapsed and not (collapsed := model.collapsed(params)).all():
            scores[collapsed] = -np.inf
        scores[scores < scores.max() - margin] = -np.inf
        return params[distinct(signature(model, params, rough), scores, apart, most)]

    starts = [_starts(model, rough, 16 * model.size if model.size > 1 else 4)]
    if model.size > 1 and points.total > _ROWS_TO_HIDE_AMONG:
        starts.append(_starts(model, replace(rough, count=np.ones(len(rough))), 8 * model.size))
    params = step.repeat(Params.join(starts), 12)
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
    family, priors = model.family, Bounded(distinct_spreads(model))
    width, own = family.width(params.spread), np.unique(model.spread_places, return_index=True)[1]
    own = own[: len(priors.free)]
    volume = np.abs(family.spread_of_width(width * 0.99) - params.spread) + 1e-12
    free_means = np.array([prior.free for prior in model.means])
    scores: Floats = (
        likelihood.total(family, params, points)
        + priors.log_prior(np.maximum(params.spread[:, own], priors.low + 1e-12))
        + np.log(volume[:, own]) @ priors.free
        + np.log(width) @ free_means
    )
    if points.design.parts:
        scores += lines.log_prior(model, params)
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


def _starts(model: Model, points: Points, batch: int) -> Params:
    """Means on data points, half of them chosen far apart, with widths from narrow to broad."""
    rng, size = np.random.default_rng(_SEED), model.size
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
    shapes = [
        [np.clip(shape.start, prior.lower, prior.upper) for prior in priors]
        for shape, priors in zip(model.family.shapes, model.shapes, strict=True)
    ]
    by_start = np.tile(np.reshape(shapes, (-1, size)).T, (batch, 1, 1))
    return Params.plain(mu, model.family.spread_of_width(width), p, by_start)


class _Step:
    """EM updates that respect the model's bounds, fixed values and shared spread."""

    def __init__(
        self, model: Model, points: Points, finest: float, slopes: lines.Slopes | None = None
    ) -> None:
        self.model, self.points, self.slopes = model, points, slopes
        self.mean_low, self.mean_high = bounds_of(model.means)
        low, high = bounds_of(model.spreads)
        usable = np.sort(
            model.family.spread_of_width(np.array([finest, 1.9 if model.space.circular else 1e3]))
        )
        self.spread_low, self.spread_high = np.clip(usable[:, None], low, high)
        self.in_sample = (points.known < 0).astype(float)

    def within_bounds(self, params: Params) -> Params:
        spread = np.clip(params.spread, self.spread_low, self.spread_high)
        if self.model.equal_spread:
            spread[:, : self.model.k] = spread[:, :1]
        return replace(params, mu=self._bounded_means(params.mu), spread=spread)

    def _bounded_means(self, mu: Floats) -> Floats:
        middle = (self.mean_low + self.mean_high) / 2
        near = middle + self.model.space.difference(mu, middle)
        bounded: Floats = np.minimum(np.maximum(near, self.mean_low), self.mean_high)
        return self.model.tied(bounded)

    def repeat(self, params: Params, times: int) -> Params:
        return self.repeat_with_slopes(params, np.zeros(0), times)[0]

    def repeat_with_slopes(
        self, params: Params, values: Floats, times: int
    ) -> tuple[Params, Floats]:
        model, points, space, family = self.model, self.points, self.model.space, self.model.family
        lowest = np.array(model.lowest)
        params = self.within_bounds(params)
        effects = {MEAN: self.slopes.effects(values)} if self.slopes else {}
        x = points.x - effects.get(MEAN, 0)
        distance = space.squared_distance(x, params.mu[..., None])
        for done in range(times):
            at = typical(params).moved(family, effects)
            rows = softmax(likelihood.joint_of(family, at, points), axis=1)
            rows *= points.count
            rows += 1e-100
            trust = rows * family.em_weight(distance, *typical(params).arguments[1:])
            if self.slopes:
                residual = space.difference(x, params.mu[..., None])
                # A row's weight in a von Mises fit falls as sin(r) / r.
                pull = np.sinc(residual / np.pi) + 1e-9 if space.circular else 1
                scale = rows.sum(axis=2) / trust.sum(axis=2) / family.width(params.spread) ** 2
                values = self.slopes.refitted(values, residual, trust * pull * scale[..., None])
                effects = {MEAN: self.slopes.effects(values)}
                x = points.x - effects[MEAN]
            sizes = trust.sum(axis=2)
            trust /= sizes[..., None]
            mu = space.mean(x, trust)
            if model.opposite:
                pull = np.vecdot(trust, np.exp(1j * x)) * sizes / family.width(params.spread) ** 2
                mu[:, 0] = np.angle(pull[:, 0] - pull[:, 1])
            mu = self._bounded_means(mu)
            distance = space.squared_distance(x, mu[..., None])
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
            params = Params.plain(mu, spread, lowest + p, params.shapes)
            settled = done > 2 and not self.slopes and change < 0.002 / np.sqrt(points.total)
            if model.shapes and (settled or done % _SHAPE_PERIOD == _SHAPE_PERIOD - 1):
                shapes = self._best_shapes(params, x, rows)
                settled = settled and np.array_equal(shapes, params.shapes)
                params = replace(params, shapes=shapes)
            if settled:
                break
        return params, values

    def _best_shapes(self, params: Params, x: Floats, rows: Floats) -> Floats:
        """(B, K, E) each shape in turn at its likeliest trial value, given (B, K, N) rows."""
        family, arguments = self.model.family, typical(params).arguments
        for place, (shape, priors) in enumerate(
            zip(family.shapes, self.model.shapes, strict=True), 2
        ):
            low, high = bounds_of(priors)
            trials = np.clip(np.array(shape.trials)[:, None], low, high)
            arguments[place] = trials[:, None, :, None]
            best = np.vecdot(family.logpdf(x, *arguments), rows).argmax(axis=0)
            arguments[place] = np.take_along_axis(trials, best, axis=0)[..., None]
        return np.concatenate(arguments[2:], axis=2)
