"""A parameter or an answer along covariates, and what the fitted rows say of it in bins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.data.points import Points
from stanmix.model import answers
from stanmix.model.design import Values
from stanmix.model.links import LOG
from stanmix.model.parameters import suffixed
from stanmix.model.population import Population
from stanmix.model.specification import Model
from stanmix.model.terms import MEAN, SPREAD
from stanmix.parsing import arguments
from stanmix.parsing.formulas import nearest

_ANSWERS = ("prevalence", "mass", "cutoff", "activity_level")


@dataclass(frozen=True)
class Seen:
    """Fitted rows, with their (N, K) memberships and (K, N) central means."""

    points: Points
    membership: Floats
    means: Floats
    others: list[Floats]  # the spreads, and then any shapes


# From the rows and each one's bin, to each bin's estimate and the rows that it rests on.
Binned = Callable[[Seen, Ints], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Outcome:
    """One curve's quantity, in the user's units."""

    name: str
    of: Callable[[Population], Floats]  # (B, G)
    binned: Binned | None = None
    is_share: bool = False
    mean_of: int | None = None  # the component, if it is a mean
    binned_as: str = "mean memberships"
    on_log_scale: bool = False


def outcomes(model: Model, what: Any, between: Any) -> list[Outcome]:
    """One for an answer or a suffixed parameter, and one for each component otherwise."""
    options = {name: [_answer(model, name, between)] for name in _ANSWERS if name == what}
    for place, stem in enumerate(model.family.names):
        count = min(model.k, 1) if place == SPREAD and model.equal_spread else model.k
        each = [_parameter(model, name, place, j) for j, name in enumerate(suffixed(stem, count))]
        options |= {one.name: [one] for one in each} | ({stem: each} if each else {})
    if model.size > 1:
        each = [_weight(f"p_{label}", j) for j, label in enumerate(model.components)]
        options |= {one.name: [one] for one in each} | {"p": each}
    if not isinstance(what, str) or what not in options:
        raise ValueError(
            f"`what` must be a parameter or one of {', '.join(_ANSWERS)}; got {what!r}. "
            + nearest(str(what), [*options, *_ANSWERS])
        )
    if between is not None and what != "mass":
        raise ValueError('`between` is the range of what="mass". Leave it out.')
    return options[what]


def _share(hits: Callable[[Seen], Floats]) -> Binned:
    def binned(seen: Seen, bins: Ints) -> tuple[Floats, Floats]:
        rows = np.bincount(bins, seen.points.count)
        return np.bincount(bins, seen.points.count * hits(seen)) / np.maximum(rows, 1e-300), rows

    return binned


def _weight(name: str, j: int) -> Outcome:
    share = _share(lambda seen: seen.membership[:, j])
    return Outcome(name, lambda population: population.component_weights()[..., j], share, True)


def _answer(model: Model, name: str, between: Any) -> Outcome:
    if name == "prevalence":
        return _weight("Prevalence", answers.top_component(model.size, model.k))
    if name == "cutoff":
        return Outcome("Cut-off", _group_by_group(lambda one: answers.cutoff(one, None)["cutoff"]))
    if name == "activity_level":
        return Outcome("Activity level", _group_by_group(answers.activity_level), is_share=True)
    if between is None:
        raise ValueError('what="mass" needs its range, as in between=("21:00", "05:00").')
    lower, upper = arguments.pair(between, "between")
    low, high = answers.read_range(model.space, lower, upper)

    def inside(seen: Seen) -> Floats:
        x = seen.points.x + 1e-9 * seen.points.side
        hits: Floats = (
            (x - low) % (2 * np.pi) < high - low
            if model.space.circular
            else (x >= low) & (x < high)
        )
        return hits

    title = f"Share from {lower} to {upper}"
    if lower is None or upper is None:
        title = f"Share below {upper}" if lower is None else f"Share above {lower}"
    return Outcome(
        title,
        lambda population: population.mass(low, high),
        _share(inside),
        True,
        binned_as="shares of rows",
    )


def _group_by_group(answer: Callable[[Any], Floats]) -> Callable[[Population], Floats]:
    return lambda population: np.column_stack(list(map(answer, population.each_group())))


def _parameter(model: Model, name: str, place: int, j: int) -> Outcome:
    space, family = model.space, model.family
    link = family.links[place]

    def on_link(values: Values, shares: Floats) -> Floats:
        each: Floats = link.of(values.arguments[place][:, j]) * shares.sum(axis=1)
        return each

    def of(population: Population) -> Floats:
        """Covariates that are left out count at their average, on the link's scale."""
        average = population.average(on_link, [place])
        if place != MEAN:
            unit = space.spread_unit if place == SPREAD else 1
            return link.moved(np.array(link.origin), average) * unit
        # A whole curve moves by whole turns, so that it keeps its slope across the seam.
        typical = population.params.mu[:, [j]]
        means: Floats = space.report_means(typical) + (average - typical) * space.scale
        return means

    def spread(seen: Seen, bins: Ints) -> tuple[Floats, Floats]:
        own = slice(model.k) if model.equal_spread else slice(j, j + 1)
        rows = seen.membership.T[own] * seen.points.count * (seen.points.side == 0)
        distance = space.squared_distance(seen.points.x, seen.means[own])
        trust = rows * family.em_weight(distance, *(x[own] for x in seen.others))
        totals = [np.bincount(bins, x.sum(axis=0)) for x in (trust * distance, trust, rows)]
        dispersion = totals[0] / np.maximum(totals[1], 1e-300)
        estimate = family.spread_of_dispersion(dispersion) * space.spread_unit
        # A spread of 0 has no place on a log axis.
        return estimate, totals[2] * (estimate > 0)

    return Outcome(
        name,
        of,
        spread if place == SPREAD else None,
        mean_of=j if place == MEAN else None,
        binned_as="residuals' spreads",
        on_log_scale=link is LOG,
    )
