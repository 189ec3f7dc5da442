"""Parameters under their public names, in the user's units."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from stanmix.arrays import Floats, safe_log
from stanmix.model.design import typical
from stanmix.model.families import Family
from stanmix.model.parameters import Params, component_names, suffixed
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


class Quantity(NamedTuple):
    """One parameter, or with a `dimension`, one for each of its labels."""

    name: str
    values: Floats  # (B,) or (B, labels)
    # A "position" is a value of y, which on a circle wraps round. A "detail" is seldom printed.
    kind: Literal["position", "weight", "other", "detail"] = "other"
    dimension: str = ""
    labels: tuple[Label, ...] = ()
    pattern: tuple[str, str] = ("", "")  # what comes before and after a label in its name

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
        for name, own in zip(
            suffixed(family.names[place], count), values.swapaxes(0, 1), strict=False
        ):
            yield Quantity(name, own, "position" if place == MEAN else "other")
    if k + len(extras) > 1:
        for label, own in zip(component_names(k, extras), params.p.swapaxes(0, 1), strict=True):
            yield Quantity(f"p_{label}", own, "weight")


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
        kind: Literal["detail", "weight"] = "detail" if components[j:] == [0, 1] else "weight"
        yield Quantity(pattern[0] + GROUP, weights[:, j], kind, GROUP, groups, pattern)


def effect_quantities(
    family: Family, space: Space, regression: Regression, params: Params, extras: tuple[str, ...]
) -> Iterator[Quantity]:
    """Fixed coefficients, the random terms' sds, the groups' weights and random coefficients."""
    levels: list[Quantity] = []
    for effect in regression.effects:
        term = regression.terms[effect.term]
        own, unit = (
            params.coefficients[..., regression.columns(effect.term)],
            unit_of(term.place, space),
        )
        if isinstance(term, FixedTerms):
            yield from _fixed(family, space, effect, term, params, own)
        elif isinstance(term, Curve):
            yield Quantity(term.title, sd_of(effect, params))
        elif isinstance(term, Catalytic):
            yield from _forces(regression, params)
            if effect.sd:
                yield Quantity(sd_name(effect.name, term), sd_of(effect, params))
        elif effect.of_groups:
            yield Quantity("sd_groups", sd_of(effect, params))
            weights = group_weights(family, regression, params)
            components = component_names(params.p.shape[1] - len(extras), extras)
            levels[:0] = group_quantities(components, regression.groups, weights)
        else:
            yield Quantity(sd_name(effect.name, term), unit * sd_of(effect, params))
            labels = term.levels if isinstance(term, Levels) else tuple(range(term.size))
            dimension = ":".join(term.factors) if isinstance(term, Levels) else term.title
            for name, contrast in effect.reports.items():
                pattern, values = (f"{name}[{term.title}=", "]"), unit * (contrast @ own)
                name = coefficient_name(name, term.title)
                levels.append(Quantity(name, values, "detail", dimension, labels, pattern))
    yield from levels


def _forces(regression: Regression, params: Params) -> Iterator[Quantity]:
    force = regression.force()
    assert force is not None
    forces = -safe_log(params.p[:, :1]) * force.by_band(params)
    return (Quantity(name, forces[:, band]) for name, band in force.term.shown.items())


def _fixed(
    family: Family, space: Space, effect: Effect, term: FixedTerms, params: Params, own: Floats
) -> Iterator[Quantity]:
    for parameter, contrast in effect.reports.items():
        reported = (contrast @ own) @ term.report.T
        for title, absolute, values in zip(term.names, term.absolute, reported.T, strict=True):
            name = coefficient_name(parameter, title)
            if not absolute:
                yield Quantity(name, values * unit_of(term.place, space))
            elif term.place == MEAN:
                yield Quantity(name, space.report_means(values + params.mu @ contrast), "position")
            elif term.place == WEIGHTS:
                yield Quantity(name, values + safe_log(params.p) @ contrast)
            else:
                value = params.arguments[term.place] @ contrast
                value = value * (space.spread_unit if term.place == SPREAD else 1)
                yield Quantity(name, values + family.links[term.place].of(value))
