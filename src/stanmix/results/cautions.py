"""Doubts about what a fit's answers mean, however well it was sampled."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from stanmix.arrays import evenly, softmax
from stanmix.data.compression import binned
from stanmix.data.points import Points
from stanmix.model.ensemble import Ensemble
from stanmix.model.parameters import Params, suffixed
from stanmix.model.population import Population
from stanmix.model.position_text import reading_text
from stanmix.model.regression import GROUP
from stanmix.model.spaces import TURN, is_whole_turn, resultant
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN
from stanmix.parsing.tables import Table
from stanmix.results import infection
from stanmix.results.evidence import MISFIT, Evidence
from stanmix.results.membership_draws import ensemble_membership

# Two normals of equal weight and sd score this when their means are 1.6 sd apart.
_LEAST_SEPARATION = 0.4
_OF_TIES = (
    " If you set no such bound, it is there to keep a component from shrinking onto tied values: "
    "look for those, and pass the step that they were rounded to as `resolution`."
)


def cautions(evidence: Evidence) -> list[str]:
    population, observations = evidence.population, evidence.observations
    model, params, table = population.model, population.params, observations.table
    found = [
        evidence.contradiction,
        evidence.doubt,
        evidence.rival,
        infection.waning(population, observations, infection.CAUTION)
        or infection.misfit(population, observations),
    ]
    if model.groups:
        found.append(evidence.against_levels((GROUP,), "shape", Table()))
    if model.controlled and evidence.rests_on == "controls":
        found.append(_unlike_controls(model, params, table))
    if model.smooth:
        return list(filter(None, found))
    some, sample = evidence.ensemble, evidence.sample
    # A component that can't be seen has an arbitrary mean and spread, so those go unchecked.
    unseen = beyond_limits(model, some, table)
    found += unseen.values()
    if not unseen:
        found.append(_not_separated(_row_by_row(evidence.few, some), table.total, model.controlled))
    if len(sample) and not evidence.contradiction:
        found.append(_poor_shape(evidence))
        if not (unseen or model.regression.moves_components):
            found.append(_not_monotone(some, sample))
        free = [prior.free for prior in model.means]
        if not (np.abs(resultant(params.mu[:, free])) > 0.97).any():
            found.append(no_direction(model, sample))
    return list(filter(None, [*found, *_against_bounds(model, params, unseen)]))


def _unlike_controls(model: Model, params: Params, table: Points) -> str:
    """Controls whose ranks within their component are far from even."""
    if model.space.circular or not len(table.sample):
        return ""
    for j in model.controlled:
        own = binned(table[table.known == j], 256)
        arguments = own.design.at(model.family, params.central(False), own.cell).arguments
        below = np.exp(model.family.log_mass(np.array([-np.inf]), own.x, *arguments)[0, j])
        rank = np.where(own.side == 0, below, (below + (own.side > 0)) / 2) @ own.count / own.total
        if abs(rank - 0.5) > max(0.08, 4 / np.sqrt(12 * own.total)):
            way, effect = ("lower", "low") if rank < 0.5 else ("higher", "high")
            remedy = "Use estimate_prevalence, whose classes have any shape."
            if model.smooth:
                remedy = "If not, as when they come from elsewhere, leave them out."
            return (
                f"The controls of component {j} read {way} than the model has that component: on "
                f"average they rank at {rank:.0%} in it, not 50%. If they are typical of it, the "
                f"prevalence is too {effect}. {remedy}"
            )
    return ""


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
    j = (blurred | empty).mean(axis=0).argmax()
    why = "holds less than one row" if empty[:, j].mean() > 0.5 else "overlaps the others too much"
    remedy = "Unless `compare` prefers a smaller `k`, keep it, but read it only with the others."
    if not ensemble.space.circular:
        remedy += " For a prevalence, use estimate_prevalence."
    return (
        f"The components are not separated: component {j} {why}, so its weight and memberships "
        f"mean little, though the density is sound. {remedy}"
    )


def _poor_shape(evidence: Evidence) -> str:
    """A misfit that is beyond chance, and also of some size."""
    model, found = evidence.population.model, evidence.misfit
    if found.p_value > MISFIT or found.misplaced < 0.025:
        return ""
    low, high = (reading_text(model.space, x) for x in (found.low, found.high))
    where = f"from {low} to {high}"
    if np.isinf([found.low, found.high]).any():
        where = f"below {high}" if np.isinf(found.low) else f"above {low}"
    remedy = "another family or a larger `k`"
    if model.swap or (model.uniform and model.k == 1 and not model.means[0].free):
        # Errors about a target have one peak, so another component would mean nothing.
        remedy = f"another family, or a formula that lets {model.family.spread_name} vary more"
        remedy += ", as between people"
    elif not (model.regression.moves_components or model.uniform):
        remedy = (
            "estimate_prevalence" if model.k == 2 and not model.space.circular else 'k="smooth"'
        )
        remedy += ", which assumes no shape"
    unseen = _out_of_sight(evidence.ensemble, evidence.observations.table)
    if not all(model.means[j].free or j in unseen for j in range(model.k)):
        remedy = f"leaving the mean out of `fixed`, or {remedy}"
    effect = ""
    if evidence.has_classes and (valley := evidence.valley):
        top = np.median(evidence.ensemble.component_weights[:, 0, -1])
        effect = f" Its prevalence is {top:.2f}, and {valley.share_above:.2f} lie above the valley."
    return (
        f"The model is a poor fit to the shape of the data. It puts {found.expected:.1%} of the "
        f"rows {where}, where {found.seen:.1%} lie, so masses and densities there are too "
        f"{'high' if found.expected > found.seen else 'low'}.{effect} Try {remedy}."
    )


def _out_of_sight(ensemble: Ensemble, table: Points) -> list[int]:
    """Components of which the assay can see almost nothing."""
    low, high = table.x[table.side < 0], table.x[table.side > 0]
    if not len(low) + len(high):
        return []
    ends = low.min() if len(low) else -np.inf, high.max() if len(high) else np.inf
    visible = ensemble.pooled().within().component_mass(*np.array(ends)[:, None])[:, 0, :, 0]
    return list(map(int, np.flatnonzero(np.median(visible, axis=0) < 0.05)))


def beyond_limits(model: Model, ensemble: Ensemble, table: Points) -> dict[int, str]:
    """A caution for each component that is out of sight, unless the user has put it there."""
    return {
        j: f"Component {j} lies almost wholly beyond a detection limit, so the data give only its "
        "weight. Its mean and sd, and any cut-off or peak near it, mean little: fix them with "
        "`fixed` at any value well beyond the limit, or add `known` rows."
        for j in _out_of_sight(ensemble, table)
        if model.means[j].free
    }


def _not_monotone(ensemble: Ensemble, sample: Points) -> str:
    exact = sample[sample.side == 0]
    if ensemble.space.circular or ensemble.k < 2 or not len(exact):
        return ""
    points = replace(exact[evenly(len(exact), 200)], rounding=None)
    top = ensemble_membership(ensemble, points)[:, -1].mean(axis=0)
    fall = np.maximum.accumulate(top) - top
    if fall.max() < 0.1:
        return ""
    places = points.x[[top[: fall.argmax()].argmax(), fall.argmax()]]
    low, high = (reading_text(ensemble.space, x) for x in places)
    cause = "of the shapes of the tails" if ensemble.family.shapes else "the sds differ"
    return (
        f"Membership is not monotone within the data: a reading of {low} is more likely to be "
        f"in the top component than one of {high}, because {cause}. "
        "Classify by `cutoff()`, or use estimate_prevalence, in which higher means more likely."
    )


def no_direction(model: Model, sample: Points) -> str:
    """Rayleigh's test, extended for a mixture to twice as many harmonics as components."""
    from scipy.special import chdtrc

    free = any(prior.free for prior in model.means)
    if not (model.space.circular and model.k) or model.regression.moves(MEAN):
        return ""
    points = binned(sample, 256)
    orders = np.arange(1, 2 if model.k == 1 else 2 * model.k + 1)
    harmonics = np.exp(1j * orders[:, None] * points.x) @ points.count
    statistic = 2 * np.square(np.abs(harmonics)).sum() / points.total
    if chdtrc(2 * len(orders), statistic) < 0.05:
        return ""
    if not free:
        return (
            "There is no preferred direction: the data could be uniform, so the spread and the "
            "weights mean little. If y should be errors, subtract each row's target from it."
        )
    return (
        "There is no preferred direction: the data could be uniform, so a mean is arbitrary. "
        "Compare with k=0, uniform=True"
        + (", or try k=2 for opposite modes." * (model.k == 1) or ".")
    )


def _against_bounds(model: Model, params: Params, unseen: Collection[int]) -> list[str]:
    quantities, found = {one.name: one for one in model.quantities(params)}, []
    skipped = {suffixed(stem, model.k)[j] for stem in model.family.names for j in unseen}
    spreads = {model.family.spread_name, *suffixed(model.family.spread_name, model.k)}
    bounds = {
        name: (prior.lower, prior.upper)
        for name, prior in model.named_priors().items()
        if prior.free and name not in skipped
    }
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
            if is_whole_turn((upper - lower) / model.space.scale):
                continue
            draws = lower + (draws - lower) % period
        for bound in {lower, upper} - set(natural) - widest.get(name, set()):
            # Draws crowd a bound if it cuts the posterior off near its peak.
            near = min(draws.std() / 4, abs(bound) if natural else np.inf)
            if np.mean(np.abs(draws - bound) < near) > 0.05:
                shown = "p" if model.mastiff_names and name == "p_1" else name
                found.append(
                    f"The posterior of {shown} is pressed against its bound of {bound:.4g}, so the "
                    f"bound is shaping the answer. Widen the prior.{_OF_TIES * (name in spreads)}"
                )
    return found
