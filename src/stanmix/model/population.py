"""`Population`: a posterior, and the rows of covariates that it is asked about.

Its answers average densities over those rows, and never their parameters.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stanmix.arrays import Complexes, Floats, Ints, chunks, evenly, run_starts, systematic
from stanmix.model.answers import mean_vectors
from stanmix.model.condensing import Bins, condensed
from stanmix.model.design import Values
from stanmix.model.ensemble import Ensemble
from stanmix.model.parameters import Params
from stanmix.model.pieces import as_pieces, joined
from stanmix.model.spaces import TURN
from stanmix.model.specification import Model
from stanmix.model.split import Split
from stanmix.model.swaps import NON_TARGET, NonTargets
from stanmix.model.terms import CURVE, WEIGHTS
from stanmix.parsing import arguments
from stanmix.parsing.labels import Label
from stanmix.parsing.tables import Table

_MOST_CELLS = 5_000_000
# Angles that stand for the non-targets of a group: at least, and at most.
_ANGLES = 32, 128
_PROBES = 4


class Weighted(NamedTuple):
    table: Table
    weights: Floats

    def merged(self, names: list[str]) -> Weighted:
        """The distinct rows of those of these columns that it has, where they have any weight."""
        distinct, which = self.table.only(names).distinct()
        totals = np.bincount(which, self.weights)
        kept = np.flatnonzero(totals)
        return Weighted(distinct[kept], totals[kept] / totals.sum())

    def thinned(self, count: int) -> Weighted:
        """At most that many rows, which stand for them all."""
        if len(self.table) <= count:
            return self
        chosen, weights = systematic(self.weights, count)
        return Weighted(self.table[chosen], weights)


ONE_ROW = Weighted(Table(), np.ones(1))


class Cells(NamedTuple):
    """Sorted by group, and within it by the covariates of the components."""

    table: Table
    group: Ints
    shares: Floats  # of their groups
    group_shares: Floats
    labels: tuple[Label, ...]
    bins: Bins | None = None  # if its rows are the means of some

    @classmethod
    def of(cls, rows: Weighted, by: tuple[str, ...]) -> Cells:
        groups, group = rows.table.only(by).distinct()
        totals = np.bincount(group, rows.weights)
        shares = rows.weights / totals[group]
        return cls(rows.table, group, shares, totals, tuple(groups.row_labels()))

    def places_of(self, rows: Table) -> Ints:
        """The cell that stands for each row, or -1."""
        rows = rows.only(self.table.columns)
        if not (bins := self.bins):
            return rows.places_in(self.table)
        of_cells: Ints = np.append(bins.means.places_in(self.table)[bins.which], -1)
        return np.take(of_cells, rows.places_in(bins.cells))


@dataclass(frozen=True)
class Population:
    """Each `given` row, crossed with the `fitted` rows of the covariates that it leaves out."""

    model: Model
    params: Params
    fitted: Weighted
    given: Weighted = ONE_ROW
    by: tuple[str, ...] = ()  # the columns whose levels are its groups
    split: Split | None = field(default=None, kw_only=True)
    non_targets: NonTargets | None = field(default=None, kw_only=True)
    # The components' shares depend on the covariates of these places.
    SHARE_PLACES: ClassVar[tuple[int, ...]] = (WEIGHTS,)

    def __len__(self) -> int:
        return len(self.params)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return self._with_draws(self.params[rows], self.split[rows] if self.split else None)

    def by_class(self) -> Self:
        """For answers about the classes' own shapes, and not about the density of the rows."""
        if not self.split:
            return self
        return self._with_draws(self.model.reported(self.params, self.split), None)

    def _with_draws(self, params: Params, split: Split | None) -> Self:
        other = replace(self, params=params, split=split)
        other.__dict__.update(_cells=self._cells, _probes=self._probes)
        if self.non_targets:
            other.__dict__["_angles"] = self._angles
        return other

    def thinned(self, count: int) -> Self:
        return self if count >= len(self) else self[evenly(len(self), count)]

    def split_by(self, names: tuple[str, ...]) -> Self:
        return replace(self, by=names)

    @cached_property
    def groups(self) -> tuple[Label, ...]:
        return self.cells([]).labels

    @property
    def _component_places(self) -> list[int]:
        return [*range(len(self.model.family.names)), CURVE]

    def _names(self, places: Collection[int] | None) -> list[str]:
        regression = self.model.regression
        own = [place for place in self._component_places if places is None or place in places]
        return [*self.by, *regression.covariates(own), *regression.covariates(places)]

    def cells(self, places: Collection[int] | None = None) -> Cells:
        """The distinct rows of what the parameters in some places, or all, depend on."""
        angles = 0
        if self.non_targets and (places is None or places):
            # Any covariate may say which non-targets a row has. Only densities need their angles.
            angles, places = self._angles if places is None else 1, None
        key = tuple(dict.fromkeys(self._names(places))), angles
        if key not in self._cells:
            self._cells[key] = self._distinct_rows(list(key[0]), angles)
        return self._cells[key]

    def nodes(self, places: Collection[int] | None = None) -> Cells:
        """The cells or, where numbers make those many, fewer that give the same averages."""
        key = "nodes", None if places is None else tuple(places)
        if key not in self._cells:
            cells = self.cells(places)
            weights = cells.shares * cells.group_shares[cells.group]
            if few := condensed(self.model, self._probes, places, cells.table, weights, self.by):
                means = Weighted(few.means, few.weights).merged(list(cells.table.columns))
                cells = Cells.of(means, self.by)._replace(bins=few)
            self._cells[key] = cells
        return self._cells[key]

    @cached_property
    def _probes(self) -> Params:
        """Those of all the draws, so that no answer depends on which was asked for first."""
        return self.params.thinned(_PROBES)

    @cached_property
    def _angles(self) -> int:
        """Enough to lie within a swap's width of each other."""
        width = np.median(self.model.family.width(self.params.spread[:, 0]))
        return int(np.clip(TURN / width, *_ANGLES))

    @cached_property
    def _cells(self) -> dict[object, Cells]:
        return {}

    def _distinct_rows(self, names: list[str], angles: int) -> Cells:
        given = self.given.merged(names)
        fitted = self.fitted.merged([name for name in names if name not in given.table])
        if (count := len(given.table) * len(fitted.table)) > _MOST_CELLS:
            raise ValueError(
                f"That is {count:,} combinations of covariates, over the limit of "
                f"{_MOST_CELLS:,}. Give `at` fewer rows, or values for more of the covariates."
            )
        weights = np.outer(given.weights, fitted.weights).ravel()
        table = given.table.crossed(fitted.table)
        for name in self.by:
            if not (weights := weights * ~table.columns[name].missing).any():
                raise ValueError(f"`by` names {name!r}, which no row has a value of. Fill it in.")
        table, weights = Weighted(table, weights).merged(names)
        if self.non_targets and angles:
            group = table.only(self.by).distinct()[1]
            table, row, shares = self.non_targets.beside(
                table, -(-angles // np.bincount(group)[group])
            )
            table, weights = Weighted(table, weights[row] * shares).merged([*names, NON_TARGET])
        return Cells.of(Weighted(table, weights), self.by)

    def weighted(
        self, cells: Cells, places: Collection[int] | None
    ) -> Iterator[tuple[Values, Floats]]:
        """For a few members at a time: the cells' parameters, and the (B, K, C) shares of their
        groups that each of their components has.
        """
        model = self.model
        design = model.regression.design(cells.table, places)
        for rows in chunks(len(self), len(cells.table) * model.size * design.depth):
            values = design.at(model.family, self.params[rows])
            yield values, np.exp(values.log_weights) * cells.shares

    def component_weights(self) -> Floats:
        """(B, G, K)"""
        if self.split and not self.model.is_identified:
            return self.by_class().component_weights()
        shares = self.average(lambda values, weights: weights, self.SHARE_PLACES)
        return self.split.corrected(shares) if self.split else shares

    def mass(self, low: Floats, high: Floats) -> Floats:
        """(B, G) probabilities of one range."""
        if self.model.smooth:
            # Each cell would cost a cdf for every kernel, and an ensemble merges cells.
            return self.ensemble().mass(low, high)[..., 0]

        def in_range(values: Values, shares: Floats) -> Floats:
            log_mass = self.model.family.log_mass(low, high, *values.arguments)
            each: Floats = (shares * np.exp(log_mass)).sum(axis=1)
            return each

        return np.minimum(self.average(in_range), 1)

    def mean_vector(self) -> Complexes:
        """(B, G) complex means of the unit vectors on a circle."""
        family = self.model.family

        def summed(values: Values, shares: Floats) -> Complexes:
            each: Complexes = (shares * mean_vectors(family, *values.arguments[:2])).sum(axis=1)
            return each

        return self.average(summed)

    def average[T: np.inexact](
        self,
        function: Callable[[Values, Floats], NDArray[T]],
        places: Collection[int] | None = None,
    ) -> NDArray[T]:
        """(B, G, ...) sums over each group's cells of a (B, ..., C) function of `weighted`."""
        cells = self.nodes(places)
        arguments.check_cells(len(self) * len(cells.labels), "That answer", "Use fewer levels.")
        starts = run_starts(cells.group)
        sums = [
            np.add.reduceat(function(*x), starts, axis=-1) for x in self.weighted(cells, places)
        ]
        return np.moveaxis(np.concatenate(sums), -1, 1)

    def ensemble(self, chosen: Ints | None = None) -> Ensemble:
        """Of all its groups, or of the chosen ones in that order."""
        model, cells = self.model, self.nodes()
        places = np.arange(len(cells.group_shares)) if chosen is None else np.sort(chosen)
        if len(places) < len(cells.group_shares):
            kept = np.flatnonzero(np.isin(cells.group, places))
            cells = cells._replace(
                table=cells.table[kept],
                group=np.searchsorted(places, cells.group[kept]),
                shares=cells.shares[kept],
            )
        weights, *each = (self._mixed if model.regression.moves_shape else self._pieces)(cells)
        labels = tuple(cells.labels[place] for place in places) if self.by else ()
        shares = cells.group_shares[places] / cells.group_shares[places].sum()
        whole = Ensemble(model.family, model.space, each, weights, model.extras, labels, shares)
        return whole if chosen is None else whole.only(np.searchsorted(places, chosen))

    def _pieces(self, cells: Cells) -> list[Floats]:
        """An ensemble's weights, and then its arguments."""
        model = self.model
        own = model.regression.covariates(self._component_places) + [NON_TARGET] * model.swap
        starts = run_starts(cells.table.only([*self.by, *own]).distinct()[1])
        parts, size, named = [], 0, len(model.family.names)
        for values, weights in self.weighted(cells, None):
            weights = np.add.reduceat(weights, starts, axis=2)
            if own:
                each = values.take(starts).arguments[:named]
                parts.append(
                    as_pieces(model.family, model.space, each, weights, cells.group[starts])
                )
            else:
                parts.append([x.mT[..., None] for x in (weights, *values.arguments[:named])])
            size += sum(array.size for array in parts[-1])
            arguments.check_cells(size, "That answer", "Use fewer levels, or fewer draws.")
        # The weights of kernels are the same in every cell.
        return [*joined(parts), *(x[:, None, :, None] for x in self.params.arguments[named:])]

    def _mixed(self, cells: Cells) -> list[Floats]:
        """The same for curves, whose average has the average of their kernels' weights."""
        assert self.model.smooth is not None
        kernels, starts = self.model.smooth.kernels, run_starts(cells.group)
        size = len(self) * len(starts) * len(kernels.centres)
        arguments.check_cells(size, "That answer", "Use fewer levels, or fewer draws.")
        sums = [
            np.add.reduceat(kernels.stacked(values.arguments) * shares[..., None], starts, axis=2)
            for values, shares in self.weighted(cells, None)
        ]
        each = kernels.arguments_of(np.concatenate(sums)[:, 0, :, None, None])
        return [np.ones_like(each[0]), *each]

    def each_group(self) -> Iterator[Ensemble]:
        """One group at a time, so that memory doesn't grow with their number."""
        count = max(len(self.groups), 1)
        for start in range(0, count, 16):
            some = self.ensemble(np.arange(start, min(start + 16, count)))
            yield from (some.only(np.array([j])).pooled() for j in range(len(some.shares)))

    def sample(
        self, cells: Cells, member: Ints, cell: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """One value y, and its component, from each given member and cell."""
        if self.model.swap or len(self) * len(cells.table) > len(cell):
            return sample_cells(self.model, self.params, cells.table, member, cell, rng)
        return self.split_by(tuple(cells.table.columns)).ensemble().sample(member, cell, rng)


def sample_cells(
    model: Model,
    params: Params,
    table: Table,
    member: Ints,
    cell: Ints,
    rng: np.random.Generator,
    known: Ints | None = None,
) -> tuple[Floats, Ints]:
    """Values y with their components. A row with a `known` one, not -1, comes from that."""
    design = model.regression.design(table)
    y, component = np.empty(len(cell)), np.empty(len(cell), np.intp)
    for rows in chunks(len(cell), model.size * design.depth):
        values = design.paired(model.family, params, member[rows], cell[rows])
        bounds = np.cumsum(np.exp(values.log_weights[:, :-1, 0]), axis=1)
        chosen = (rng.random((len(bounds), 1)) >= bounds).sum(axis=1)
        component[rows] = (
            chosen if known is None else np.where(known[rows] < 0, chosen, known[rows])
        )
        own = (x[np.arange(len(x)), component[rows], 0] for x in values.arguments)
        y[rows] = model.space.from_internal(model.family.sample(rng, *own))
    return model.space.canonical(y), component
