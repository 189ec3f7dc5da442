"""The answers that go beside a fit's parameters in ArviZ's groups."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.naming import Kind, Quantity, Slot
from stanmix.model.population import Population
from stanmix.model.regression import GROUP
from stanmix.parsing.tables import Table
from stanmix.results.evidence import Evidence

# Nobody asked for these answers, so each may take about a second: draws times cells times kernels.
_MOST_WORK = 25_000_000


@dataclass(frozen=True)
class _Answer:
    name: str
    by: tuple[str, ...]
    quantities: Callable[[Population], list[Quantity]]
    refusal: Callable[[], str]
    places: tuple[int, ...] | None  # of the parameters that it depends on, or all
    kernels: int = 1

    def of(self, everyone: Population, checked: bool) -> list[Quantity]:
        population = everyone.split_by(self.by) if self.by else everyone
        if len(population) * len(population.nodes(self.places).table) * self.kernels > _MOST_WORK:
            raise ValueError(f"It would be slow for so many levels. Call `{self.name}` on the fit.")
        if checked and (why := self.refusal()):
            raise ValueError(why)
        return self.quantities(population)


def answers_of(evidence: Evidence, is_prior: bool) -> tuple[list[Quantity], dict[str, str]]:
    """Those that are quick and not refused; and attributes that say why any other is missing."""
    found: list[Quantity] = []
    missing: dict[str, str] = {}
    for answer in _wanted(evidence):
        try:
            found += answer.of(evidence.population, not is_prior)
        except ValueError as error:
            missing[f"no_{answer.name}" + f"_for_{GROUP}" * bool(answer.by)] = str(error)
    return found, missing


def _wanted(evidence: Evidence) -> list[_Answer]:
    model = evidence.model
    by_group: list[tuple[str, ...]] = [(GROUP,)] if model.groups else []
    if evidence.has_classes:
        places = Population.SHARE_PLACES
        return [
            _Answer("prevalence", by, _prevalence, lambda: evidence.contradiction, places)
            for by in [(), *by_group]
        ]
    if not (model.smooth and model.space.circular):
        return []

    def refusal() -> str:
        return evidence.against_levels((GROUP,), "mean", Table())

    kernels = len(model.smooth.kernels.centres)
    return [_Answer("mean_direction", by, _mean_vector, refusal, None, kernels) for by in by_group]


def _prevalence(population: Population) -> list[Quantity]:
    shares = population.component_weights()[..., population.model.k - 1]
    return [_quantity("prevalence", shares, population)]


def _mean_vector(population: Population) -> list[Quantity]:
    vectors = population.mean_vector()
    directions = population.model.space.report_means(np.angle(vectors))
    return [
        _quantity("mean_direction", directions, population, "position"),
        _quantity("resultant_length", np.abs(vectors), population),
    ]


def _quantity(name: str, values: Floats, population: Population, kind: Kind = "other") -> Quantity:
    """From (B, G) values."""
    if not population.by:
        return Quantity(name, values[:, 0], kind)
    pattern, slot = (f"{name}_for_", ""), Slot(name, role=f"_for_{GROUP}")
    return Quantity(pattern[0] + GROUP, values, kind, GROUP, population.groups, pattern, slot)
