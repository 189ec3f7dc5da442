"""Doubts about what a fit's answers mean, however well it was sampled."""

from dataclasses import replace

import numpy as np

from stanmix.arrays import evenly, softmax
from stanmix.data.compression import binned
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.model.ensemble import Ensemble
from stanmix.model.parameters import Params, suffixed
from stanmix.model.population import Population
from stanmix.model.spaces import TURN, resultant
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN
from stanmix.results.rowwise import ensemble_membership

_DRAWS = 200
# Two normals of equal weight and sd score this when their means are 1.6 sd apart.
_LEAST_SEPARATION = 0.4


def cautions(population: Population, observations: Observations) -> list[str]:
    model, params, table = population.model, population.params, observations.table
    few = population.thinned(_DRAWS)
    some, sample = few.ensemble(), table.sample
    found = [
        _not_separated(_row_by_row(few, some), table.total, model.controlled),
        *beyond_limits(model, some, table),
    ]
    if len(sample):
        sample = sample.pooled()
        found.append(_poor_shape(some, sample))
        found += [] if model.regression.moves_components else [_not_monotone(some, sample)]
        free = [prior.free for prior in model.means]
        located = (np.abs(resultant(params.mu[:, free])) > 0.97).any()
        found += [] if located else [no_direction(model, sample)]
    return [caution for caution in (*found, *_against_bounds(model, params)) if caution]


def _row_by_row(population: Population, pooled: Ensemble) -> Ensemble:
    """Each member with one row's components, since pooling rows would blur what each separates."""
    model, cells = population.model, population.cells()
    chosen = np.searchsorted(
        np.cumsum(cells.shares)[:-1], np.linspace(0, 1, len(population) + 2)[1:-1]
    )
    design = model.regression.design(cells.table[chosen])
    members = np.arange(len(population))
    own = design.paired(model.family, population.params, members, members).arguments
    weights = pooled.component_weights[..., None]
    return replace(pooled, arguments=[values[:, None] for values in own], weights=weights)


def _not_separated(ensemble: Ensemble, rows: float, controlled: tuple[int, ...]) -> str:
    """How far above chance a component's own members are recognised as such."""
    if ensemble.k < 2:
        return ""
    weights, k = ensemble.component_weights[:, 0], ensemble.k
    arguments = (np.repeat(x[:, 0, :k], 64, axis=2) for x in ensemble.arguments)
    members = ensemble.family.sample(np.random.default_rng(0), *arguments)
    p = weights[:, :k] / weights[:, :k].sum(axis=1, keepdims=True)
    joint = ensemble.log_joint(members.reshape(len(p), -1))[:, 0, :k]
    own = np.einsum("bkkn->bk", softmax(joint, axis=1).reshape(len(p), k, k, -1)) / 64
    separation = (own - p) / np.maximum(1 - p, 1e-12)
    # A component with nearly all the weight is recognised by chance alone.
    blurred = (separation < _LEAST_SEPARATION) & (p < 0.75)
    empty = (rows * weights[:, :k] < 1) & ~np.isin(np.arange(k), controlled)
    if (blurred | empty).any(axis=1).mean() < 0.3:
        return ""
    return (
        "The components are not separated: fewer would describe the data, so a weight is no "
        "prevalence and memberships mean little. Compare with a smaller `k`, or add `known` rows."
    )


def _poor_shape(ensemble: Ensemble, sample: Points) -> str:
    """A chi-square test over up to 24 bins, which also asks the misfit to be of some size."""
    from scipy.special import chdtrc

    exact = sample[sample.side == 0]
    if len(exact) < 3 or sample.total < 40:
        return ""
    circular = ensemble.space.circular
    edges = (exact.x[1:] + exact.x[:-1]) / 2
    if exact.rounding:
        edges = exact.intervals[1][:-1]
    bins = int(np.clip(2 * sample.total**0.4, 4, 24))
    ranks = np.searchsorted(np.cumsum(exact.count), np.arange(1, bins) / bins * exact.total)
    edges = edges[np.minimum(ranks, len(edges) - 1)]
    # Censored rows are known only to lie beyond the innermost limit.
    left, right = sample.x[sample.side < 0], sample.x[sample.side > 0]
    limits = [*np.sort(left)[-1:], *np.sort(right)[:1]]
    edges = np.unique(np.append(edges, limits))
    edges = edges[(edges >= left.max(initial=-np.inf)) & (edges <= right.min(initial=np.inf))]
    if len(edges) < 2:
        return ""
    place = np.searchsorted(edges, sample.x + 1e-12 * sample.side)
    seen = np.bincount(place, sample.count, len(edges) + 1) / sample.total
    if circular:
        seen = np.append(seen[1:-1], seen[0] + seen[-1])
        low, high = edges, np.append(edges[1:], edges[0] + TURN)
    else:
        low, high = np.append(-np.inf, edges), np.append(edges, np.inf)
    expected = np.maximum(ensemble.mass(low, high)[:, 0].mean(axis=0), 1e-12)
    statistic = 2 * sample.total * seen @ np.log(np.maximum(seen, 1e-300) / expected)
    misplaced = np.abs(seen - expected).sum() / 2
    if chdtrc(len(seen) - 1, statistic) > 0.001 or misplaced < 0.025:
        return ""
    skew = " Skewed negatives can pose as positives and inflate a prevalence."
    hint = " Check `units`." if circular else skew * (ensemble.k > 1)
    return (
        f"The model is a poor fit to the shape of the data: {misplaced:.0%} of the histogram would "
        f"have to move to match it.{hint} Look at plot_predictive, and compare another family or "
        "a larger `k`."
    )


def beyond_limits(model: Model, ensemble: Ensemble, table: Points) -> list[str]:
    """Components of which the assay can see almost nothing."""
    low, high = table.x[table.side < 0], table.x[table.side > 0]
    if not len(low) + len(high):
        return []
    ends = low.min() if len(low) else -np.inf, high.max() if len(high) else np.inf
    visible = ensemble.pooled().within().component_mass(*np.array(ends)[:, None])[:, 0, :, 0]
    return [
        f"Component {j} lies almost wholly beyond a detection limit, so the data give only its "
        "weight. Its mean and sd, and any cut-off or peak near it, mean little: fix them with "
        "`fixed` at any value well beyond the limit, or add `known` rows."
        for j in np.flatnonzero(np.median(visible, axis=0) < 0.05)
        if model.means[j].free
    ]


def _not_monotone(ensemble: Ensemble, sample: Points) -> str:
    exact = sample[sample.side == 0]
    if ensemble.space.circular or ensemble.k < 2 or not len(exact):
        return ""
    points = replace(exact[evenly(len(exact), 200)], rounding=None)
    top = ensemble_membership(ensemble, points)[:, -1].mean(axis=0)
    fall = np.maximum.accumulate(top) - top
    if fall.max() < 0.1:
        return ""
    y = ensemble.space.from_internal(points.x[[top[: fall.argmax()].argmax(), fall.argmax()]])
    # Only normals are sure to be monotone once their sds are equal.
    cause, remedy = (
        ("of the shapes of the tails", "Classify by `cutoff()`")
        if ensemble.family.shapes
        else ("the sds differ", "Use `equal_spread=True`")
    )
    return (
        f"Membership is not monotone within the data: a reading of {y[0]:.4g} is more likely to be "
        f"in the top component than one of {y[1]:.4g}, because {cause}. "
        f"{remedy} if higher must mean more likely."
    )


def no_direction(model: Model, sample: Points) -> str:
    """Rayleigh's test, extended for a mixture to twice as many harmonics as components."""
    from scipy.special import chdtrc

    free = any(prior.free for prior in model.means)
    if not (model.space.circular and free) or model.regression.moves(MEAN):
        return ""
    points = binned(sample, 256)
    orders = np.arange(1, 2 if model.k == 1 else 2 * model.k + 1)
    harmonics = np.exp(1j * orders[:, None] * points.x) @ points.count
    statistic = 2 * np.square(np.abs(harmonics)).sum() / points.total
    if chdtrc(2 * len(orders), statistic) < 0.05:
        return ""
    return (
        "There is no preferred direction: the data could be uniform, so a mean is arbitrary. "
        "Compare with k=0, uniform=True"
        + (", or try k=2 for opposite modes." * (model.k == 1) or ".")
    )


def _against_bounds(model: Model, params: Params) -> list[str]:
    quantities, found = {one.name: one for one in model.quantities(params)}, []
    bounds = {name: (p.lower, p.upper) for name, p in model.named_priors().items() if p.free}
    if model.weights_free and model.size == 2:
        bounds[f"p_{model.k - 1}"] = model.top_weight_prior.lower, model.top_weight_prior.upper
    # No prior can reach beyond a shape's default bounds.
    widest = {
        name: {shape.prior.lower, shape.prior.upper}
        for shape in model.family.shapes
        for name in suffixed(shape.name, model.k)
    }
    for name, (lower, upper) in bounds.items():
        _, draws, kind, *_ = quantities[name]
        natural = {"position": [], "weight": [0.0, 1.0]}.get(kind, [0.0])
        if kind == "position" and model.space.circular:
            period = TURN * model.space.scale
            if upper - lower > period * (1 - 1e-9):
                continue
            draws = lower + (draws - lower) % period
        for bound in {lower, upper} - set(natural) - widest.get(name, set()):
            # Draws crowd a bound if it cuts the posterior off near its peak.
            near = min(draws.std() / 4, abs(bound) if natural else np.inf)
            if np.mean(np.abs(draws - bound) < near) > 0.05:
                shown = "p" if model.mastiff_names and name == "p_1" else name
                found.append(
                    f"The posterior of {shown} is pressed against its bound of {bound:.4g}, so the "
                    "bound is shaping the answer. Widen the prior; or, if this is the floor on "
                    "widths, look for tied values and pass `resolution`."
                )
    return found
