"""What a fit says of its positives: their share, and how well a reading tells them apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stanmix.arrays import Floats
from stanmix.data.observations import Observations
from stanmix.data.readouts import readout_of
from stanmix.model import roc
from stanmix.model.classes import Classes, SharedClasses
from stanmix.model.cutoffs import Aim, Cutoffs
from stanmix.model.groups import population_shares
from stanmix.model.population import Population
from stanmix.model.readout import Readout
from stanmix.parsing import arguments
from stanmix.results import populations
from stanmix.results.contradictions import refuse_unmodelled

# Up to this many groups, finding each one's cut-off costs less than a table for them all.
_FEW_GROUPS = 8


def prevalence(population: Population, positives: tuple[int, ...]) -> Floats:
    """(B, G)"""
    return np.asarray(population.component_weights()[..., positives].sum(axis=2))


def weighted_prevalence(
    groups: Population, positives: tuple[int, ...], weights: Any, by: tuple[str, ...]
) -> Floats:
    """(B,) from a mapping of each group to its population."""
    if by:
        raise ValueError(
            "`weights` combines the groups, so it can't go with `by` or `by_group=True`. "
            "For a table of the population, use fit.at(table, weights=...)."
        )
    overall: Floats = prevalence(groups, positives) @ population_shares(groups.groups, weights)
    return overall


def check_levels(
    fitted: Population, positives: tuple[int, ...], observations: Observations
) -> None:
    """Refuse the prevalence by a column that matters, and that the model leaves out."""
    columns = populations.fitted_columns(observations, fitted.by)
    if columns.per_row:
        refuse_unmodelled(fitted.model, observations, fitted.params, columns.by_row, positives)


@dataclass(frozen=True)
class Assay:
    """Readings as a test for the positives, in each group of a population."""

    population: Population
    positives: tuple[int, ...]
    readout: Readout

    @classmethod
    def of(
        cls, population: Population, positives: tuple[int, ...], observations: Observations
    ) -> Assay:
        if not population.model.is_identified:
            raise ValueError(
                "Nothing in the data says where the negatives end; the printed fit says why. Add "
                "ten or more `known` controls; or, if each class is known to have one shape, use "
                "`estimate` with k=2."
            )
        return cls(population.by_class(), positives, readout_of(observations))

    def cutoffs(self, specificity: Any = None, sensitivity: Any = None, at: Any = None) -> Cutoffs:
        aim = Aim.read(specificity, sensitivity, at, self.readout)
        if not (aim.name and self._groups_alike):
            shared = self._shared_classes()
            return Cutoffs.of([shared] if shared else self._classes(), aim)
        first = Cutoffs.of([next(self._classes())], aim)
        columns = {name: self._for_all(values) for name, values in first.columns.items()}
        return Cutoffs(columns, self._for_all(first.short), aim)

    def roc(self, specificities: Floats) -> Floats:
        """(B, G, N) sensitivities."""
        cells = len(self.population) * len(self.population.groups) * len(specificities)
        arguments.check_cells(cells, "Those curves", "Use fewer levels, or name `specificity`.")
        return self._each(lambda classes: roc.roc(classes, specificities))

    def auc(self) -> Floats:
        """(B, G)"""
        return self._each(roc.auc)

    def _classes(self) -> Iterator[Classes]:
        return (Classes.of(x, self.positives, self.readout) for x in self.population.each_group())

    def _shared_classes(self) -> SharedClasses | None:
        if not self._groups_alike or len(self.population.groups) <= _FEW_GROUPS:
            return None
        return SharedClasses.tabulated(next(self._classes()), self.population.component_weights())

    @property
    def _groups_alike(self) -> bool:
        """Whether groups differ only in their prevalence."""
        model = self.population.model
        return model.size == 2 and not model.regression.moves_components

    def _for_all[T: np.generic](self, first: NDArray[T]) -> NDArray[T]:
        return np.repeat(first, max(len(self.population.groups), 1), axis=1)

    def _each(self, answer: Callable[[Classes], Floats]) -> Floats:
        if self._groups_alike:
            return self._for_all(answer(next(self._classes()))[:, None])
        return np.stack(list(map(answer, self._classes())), axis=1)
