"""A parameter or an answer along covariates, and what the fitted rows say of it in bins."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stanmix.arrays import Floats, Ints, Mask
from stanmix.data.points import Points
from stanmix.model import answers
from stanmix.model.design import Values
from stanmix.model.links import LOG
from stanmix.model.parameters import suffixed
from stanmix.model.population import Population
from stanmix.model.position_text import reading_text
from stanmix.model.positions import read_range
from stanmix.model.spaces import TURN, Circle
from stanmix.model.specification import Model
from stanmix.model.terms import CURVE, MEAN, SPREAD
from stanmix.parsing import arguments
from stanmix.parsing.labels import nearest
from stanmix.results import classifying, infection
from stanmix.results.fit import Fit
from stanmix.results.group_check import Aspect


@dataclass(frozen=True)
class FittedRows:
    """Fitted rows, with their (N, K) memberships and (K, N) central means."""

    points: Points
    membership: Floats
    means: Floats
    others: list[Floats]  # the spreads, and then any shapes


# From the rows and each one's bin, to each bin's estimate and the rows that it rests on.
type Binned = Callable[[FittedRows, Ints], tuple[Floats, Floats]]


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
    has_overall: bool = False  # whether levels are compared with the whole population
    is_reading: bool = False  # whether it is a value of y
    is_rate: bool = False
    is_direction: bool = False
    stem: str = ""  # the parameter's name without its component
    # From the columns of `by` and `accept`: refuses what the fit would for their levels.
    check: Callable[[tuple[str, ...], Any], object] | None = None


def outcomes(fit: Fit, what: Any, **given: Any) -> list[Outcome]:
    """One for an answer or a suffixed parameter, and one for each component otherwise.

    Args:
        given: The arguments that only some answers take, None if left out.
    """
    options = _parameters(fit.model)
    if not isinstance(what, str) or what not in [*options, *_ANSWERS]:
        raise ValueError(
            f"`what` must be a parameter or one of {', '.join(_ANSWERS)}; got {what!r}. "
            + nearest(str(what), [*options, *_ANSWERS])
        )
    takes = _ANSWERS[what].takes if what in _ANSWERS else ()
    for name, value in given.items():
        if value is not None and name not in takes:
            users = " or ".join(f'"{x}"' for x, answer in _ANSWERS.items() if name in answer.takes)
            raise ValueError(f"`{name}` is for what={users}, not {what!r}. Leave it out.")
    if what in _ANSWERS:
        return [_ANSWERS[what].outcome(fit, *(given[name] for name in takes))]
    return options[what]


def _parameters(model: Model) -> dict[str, list[Outcome]]:
    options: dict[str, list[Outcome]] = {}
    if model.smooth and model.space.circular:
        return options
    for place, stem in enumerate(model.family.names):
        count = min(model.k, 1) if place == SPREAD and model.equal_spread else model.k
        each = [_parameter(model, name, place, j) for j, name in enumerate(suffixed(stem, count))]
        options |= _by_name(stem, each)
    if model.size > 1:
        each = [_weight(f"p_{label}", (j,)) for j, label in enumerate(model.components)]
        options |= _by_name("p", each)
    return options


def _by_name(stem: str, each: list[Outcome]) -> dict[str, list[Outcome]]:
    together = {stem: [replace(one, stem=stem) for one in each]} if each else {}
    return {one.name: [one] for one in each} | together


def _check_of(fit: Fit, aspect: Aspect) -> Callable[[tuple[str, ...], Any], Population]:
    return lambda by, accept: fit.checked_population(by, aspect, accept)


def _share(hits: Callable[[FittedRows], Floats | Mask]) -> Binned:
    def binned(seen: FittedRows, bins: Ints) -> tuple[Floats, Floats]:
        rows = np.bincount(bins, seen.points.count)
        return np.bincount(bins, seen.points.count * hits(seen)) / np.maximum(rows, 1e-300), rows

    return binned


def _weight(name: str, places: tuple[int, ...]) -> Outcome:
    share = _share(lambda seen: seen.membership[:, places].sum(axis=1))
    return Outcome(name, lambda population: classifying.prevalence(population, places), share, True)


def _prevalence(fit: Fit, positive: Any) -> Outcome:
    positives = fit.positives(positive)

    def check(by: tuple[str, ...], accept: Any) -> None:
        if not (fit.is_prior or fit.asked.rows is not None or fit.asked.is_survey):
            classifying.check_levels(fit.population(by), positives, fit.observations)

    return replace(_weight("Prevalence", positives), has_overall=True, check=check)


def _cutoff(fit: Fit, positive: Any) -> Outcome:
    positives = fit.positives(positive)

    def of(population: Population) -> Floats:
        assay = classifying.Assay.of(population, positives, fit.observations)
        return assay.cutoffs().columns["cutoff"]

    return Outcome("Cut-off", of, is_reading=True)


def _force_of_infection(fit: Fit) -> Outcome:
    if not fit.is_prior:
        fit.evidence.refuse_waning()
    return Outcome("Force of infection", infection.force_of_infection, is_rate=True)


def _activity_level(fit: Fit) -> Outcome:
    def of(population: Population) -> Floats:
        return np.column_stack(list(map(answers.activity_level, population.each_group())))

    return Outcome("Activity level", of, is_share=True, check=_check_of(fit, "shape"))


def _mean_direction(fit: Fit) -> Outcome:
    def of(population: Population) -> Floats:
        # Neighbouring levels stay on one turn, so that a drift has no jump at the seam.
        space = fit.model.space
        each = space.report_means(np.angle(population.mean_vector()))
        middles = each.mean(axis=0)
        return np.asarray(each + np.unwrap(middles, period=TURN * space.scale) - middles)

    return Outcome("Mean direction", of, is_direction=True, check=_check_of(fit, "mean"))


def _resultant_length(fit: Fit) -> Outcome:
    def of(population: Population) -> Floats:
        return np.abs(population.mean_vector())

    return Outcome("Resultant length", of, is_share=True, check=_check_of(fit, "mean"))


def _mass(fit: Fit, between: Any) -> Outcome:
    model = fit.model
    if between is None:
        raise ValueError('what="mass" needs its range, as in between=("21:00", "05:00").')
    lower, upper = arguments.pair(between, "between")
    low, high = read_range(model.space, lower, upper)

    def inside(seen: FittedRows) -> Mask:
        x = seen.points.x + 1e-9 * seen.points.side
        hits: Mask = (
            (x - low) % TURN < high - low if model.space.circular else (x >= low) & (x < high)
        )
        return hits

    if lower is None and upper is None:
        raise ValueError("`between` must have a lower or an upper end; got neither. Give one.")
    if isinstance(model.space, Circle) and model.space.name == "hours":
        lower, upper = (reading_text(model.space, end[0]) for end in (low, high))
    title = f"Share from {lower} to {upper}"
    if lower is None or upper is None:
        title = f"Share below {upper}" if lower is None else f"Share above {lower}"
    return Outcome(
        title,
        lambda population: population.mass(low, high),
        _share(inside),
        True,
        binned_as="shares of rows",
        check=_check_of(fit, (low, high)),
    )


class _Answer(NamedTuple):
    outcome: Callable[..., Outcome]  # of the fit, and then of the arguments that it takes
    takes: tuple[str, ...] = ()


_ANSWERS = {
    "prevalence": _Answer(_prevalence, ("positive",)),
    "mass": _Answer(_mass, ("between",)),
    "cutoff": _Answer(_cutoff, ("positive",)),
    "force_of_infection": _Answer(_force_of_infection),
    "activity_level": _Answer(_activity_level),
    "mean_direction": _Answer(_mean_direction),
    "resultant_length": _Answer(_resultant_length),
}


def _parameter(model: Model, name: str, place: int, j: int) -> Outcome:
    space, family = model.space, model.family
    link = family.links[place]

    def on_link(values: Values, shares: Floats) -> Floats:
        each: Floats = link.of(values.arguments[place][:, j]) * shares.sum(axis=1)
        return each

    def of(population: Population) -> Floats:
        """Covariates that are left out count at their average, on the link's scale."""
        population = population.by_class()
        average = population.average(on_link, [place, *[CURVE] * model.regression.moves_shape])
        if place != MEAN:
            unit = space.spread_unit if place == SPREAD else 1
            return link.moved(np.array(link.origin), average) * unit
        # A whole curve moves by whole turns, so that it keeps its slope across the seam.
        typical = population.params.mu[:, [j]]
        means: Floats = space.report_means(typical) + (average - typical) * space.scale
        return means

    def spread(seen: FittedRows, bins: Ints) -> tuple[Floats, Floats]:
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
        on_log_scale=link is LOG,
    )
