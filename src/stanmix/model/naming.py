"""Parameters under their public names, in the user's units."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from stanmix.arrays import Floats, safe_log
from stanmix.model.design import typical
from stanmix.model.families import Family
from stanmix.model.parameters import Params, component_names
from stanmix.model.regression import GROUP, Effect, Regression, sd_of
from stanmix.model.spaces import Space
from stanmix.model.terms import (
    MEAN,
    SPREAD,
    WEIGHTS,
    Catalytic,
    Curve,
    FixedTerms,
    Levels,
    Spline,
    Term,
)
from stanmix.parsing.labels import Label, label_text

COEFFICIENTS = "_coef"
# A "position" is a value of y, which on a circle wraps round. A "detail" is seldom printed.
type Kind = Literal["position", "weight", "other", "detail"]


class Slot(NamedTuple):
    """Where a quantity goes among variables with dimensions, such as ArviZ's."""

    stem: str
    component: int | str | None = None
    role: str = ""  # what follows the parameter in its variable's name
    term: str = ""

    @property
    def parameter(self) -> str:
        return self.stem if self.component is None else f"{self.stem}_{self.component}"


class Quantity(NamedTuple):
    """One parameter, or with a `dimension`, one for each of its labels."""

    name: str
    values: Floats  # (B,) or (B, labels)
    kind: Kind = "other"
    dimension: str = ""
    labels: tuple[Label, ...] = ()
    pattern: tuple[str, str] = ("", "")  # what comes before and after a label in its name
    where: Slot | None = None  # None for a variable of its own

    @property
    def slot(self) -> Slot:
        return self.where or Slot(self.name)

    @property
    def names(self) -> list[str]:
        before, after = self.pattern
        return [f"{before}{label_text(label)}{after}" for label in self.labels] or [self.name]


def columns_of(quantities: Iterable[Quantity]) -> dict[str, Floats]:
    return {
        name: values
        for one in quantities
        for name, values in zip(one.names, np.atleast_2d(one.values.T), strict=True)
    }


def coefficient_name(parameter: str, term: str) -> str:
    return f"{parameter}[{term}]"


def sd_name(parameter: str, term: Spline | Levels | Catalytic) -> str:
    return coefficient_name(f"sd_{parameter}", term.title)


def slot_of(parameter: str, family: Family, place: int, components: list[int | str]) -> Slot:
    """Of the parameter that an effect names, which may be one component's."""
    stem = "p" if place < MEAN else family.names[place]
    own = (Slot(stem, label) for label in components)
    return next((slot for slot in own if slot.parameter == parameter), Slot(parameter))


def _titled(name: str, values: Floats) -> Quantity:
    """From a name that a term holds whole, which may be a `coefficient_name`."""
    parameter, _, term = name.partition("[")
    return Quantity(name, values, where=Slot(parameter, term=term.removesuffix("]")))


def prior_names(effect: Effect, term: Term) -> list[str]:
    """Of what has a prior: a fixed term's coefficients, or a random term's sd."""
    if isinstance(term, FixedTerms):
        return [coefficient_name(name, title) for name in effect.reports for title in term.names]
    if isinstance(term, Curve):
        return [term.title]
    if isinstance(term, Catalytic) and not effect.sd:
        return []
    return ["sd_groups" if effect.of_groups else sd_name(effect.name, term)]


def unit_of(place: int, space: Space) -> float:
    """The user's units in an internal one, on the link's scale."""
    return space.scale if place == MEAN else 1.0


def typical_quantities(
    family: Family, space: Space, params: Params, extras: tuple[str, ...], equal_spread: bool
) -> Iterator[Quantity]:
    k = params.mu.shape[1] - len(extras)
    means, spreads = space.report_means(params.mu[:, :k]), params.spread * space.spread_unit
    for place, values in enumerate([means, spreads, *params.arguments[2 : len(family.names)]]):
        count = min(k, 1) if equal_spread and place == SPREAD else k
        kind: Kind = "position" if place == MEAN else "other"
        for j in range(count):
            slot = Slot(family.names[place], j if count > 1 else None)
            yield Quantity(slot.parameter, values[:, j], kind, where=slot)
    if k + len(extras) > 1:
        for j, label in enumerate(component_names(k, extras)):
            slot = Slot("p", label)
            yield Quantity(slot.parameter, params.p[:, j], "weight", where=slot)


def group_weights(family: Family, regression: Regression, params: Params) -> Floats:
    """(B, K, G) of each group's typical row."""
    assert regression.group_effect is not None
    own = {WEIGHTS: params.coefficients[..., regression.columns(regression.group_effect.term)]}
    return np.exp(typical(params).moved(family, own, bool(regression.catalytic)).log_weights)


def group_quantities(
    components: list[int | str], groups: tuple[Label, ...], weights: Floats
) -> Iterator[Quantity]:
    """From weights (B, K, G)."""
    for j, label in enumerate(components):
        pattern = f"p_{label}_for_", ""
        # Of two weights, the first is only what the second leaves.
        kind: Kind = "detail" if components[j:] == [0, 1] else "weight"
        slot = Slot("p", label, f"_for_{GROUP}")
        yield Quantity(pattern[0] + GROUP, weights[:, j], kind, GROUP, groups, pattern, slot)


def effect_quantities(
    family: Family, space: Space, regression: Regression, params: Params, extras: tuple[str, ...]
) -> Iterator[Quantity]:
    """Fixed coefficients, the random terms' sds, the groups' weights and random coefficients."""
    levels: list[Quantity] = []
    components = component_names(params.p.shape[1] - len(extras), extras)
    for effect in regression.effects:
        term = regression.terms[effect.term]
        own = params.coefficients[..., regression.columns(effect.term)]
        unit = unit_of(term.place, space)
        slots = {x: slot_of(x, family, term.place, components) for x in effect.reports}
        if isinstance(term, FixedTerms):
            for name, contrast in effect.reports.items():
                yield from _fixed(family, space, slots[name], contrast, term, params, own)
        elif isinstance(term, Curve):
            yield _titled(term.title, sd_of(effect, params))
        elif effect.of_groups:
            yield Quantity("sd_groups", sd_of(effect, params))
            weights = group_weights(family, regression, params)
            levels[:0] = group_quantities(components, regression.groups, weights)
        else:
            if isinstance(term, Catalytic):
                yield from _forces(regression, params)
            else:
                for name, contrast in effect.reports.items():
                    levels.append(_random(slots[name], term, unit * (contrast @ own)))
            if effect.sd:
                stem, component, *_ = slot_of(effect.name, family, term.place, components)
                slot = Slot(f"sd_{stem}", component, term=term.title)
                yield Quantity(sd_name(effect.name, term), unit * sd_of(effect, params), where=slot)
    yield from levels


def _random(slot: Slot, term: Spline | Levels, values: Floats) -> Quantity:
    labels = term.levels if isinstance(term, Levels) else tuple(range(term.size))
    dimension = ":".join(term.factors) if isinstance(term, Levels) else term.title
    name = coefficient_name(slot.parameter, term.title)
    pattern = f"{slot.parameter}[{term.title}=", "]"
    slot = slot._replace(role=f"_by_{term.title}")
    return Quantity(name, values, "detail", dimension, labels, pattern, slot)


def _forces(regression: Regression, params: Params) -> Iterator[Quantity]:
    force = regression.force()
    assert force is not None
    forces = -safe_log(params.p[:, :1]) * force.by_band(params)
    return (_titled(name, forces[:, band]) for name, band in force.term.shown.items())


def _fixed(
    family: Family,
    space: Space,
    slot: Slot,
    contrast: Floats,
    term: FixedTerms,
    params: Params,
    own: Floats,
) -> Iterator[Quantity]:
    reported = (contrast @ own) @ term.report.T
    for title, absolute, values in zip(term.names, term.absolute, reported.T, strict=True):
        kind: Kind = "other"
        if not absolute:
            values = values * unit_of(term.place, space)
        elif term.place == MEAN:
            values, kind = space.report_means(values + params.mu @ contrast), "position"
        elif term.place == WEIGHTS:
            values = values + safe_log(params.p) @ contrast
        else:
            value = params.arguments[term.place] @ contrast
            value = value * (space.spread_unit if term.place == SPREAD else 1)
            values = values + family.links[term.place].of(value)
        where = slot._replace(role=COEFFICIENTS, term=title)
        yield Quantity(coefficient_name(slot.parameter, title), values, kind, where=where)
