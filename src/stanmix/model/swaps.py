"""Swap errors: a component that is centred on one of a row's non-targets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stanmix.arrays import GOLDEN, Floats, Ints, log_sum_exp
from stanmix.model.spaces import TURN
from stanmix.parsing.tables import Column, Table

# The column of a population's cells that holds one non-target, or NaN. No formula can name it.
NON_TARGET = "`non-target`"
# Fewer rows than this say too little of the non-targets of others like them.
_FEWEST_ALIKE = 10


class Swap(NamedTuple):
    """The swap component at some cells."""

    place: int
    angles: Floats  # (cells, M), with NaN where a cell has fewer
    kind: Ints | None = None  # of fitted cells: equal for those that differ only in these

    def applied(
        self, mu: Floats, log_weights: Floats, cells: Ints | slice
    ) -> tuple[Floats, Floats]:
        """(B, K, N) means and log weights. The other components share what no swap can take.

        A cell with several non-targets has no one mean, so `joint_of` takes them in turn.
        """
        angles = self.angles[cells]
        is_swap = np.arange(mu.shape[1])[:, None] == self.place
        if angles.shape[1] == 1:
            mu = np.where(is_swap, np.nan_to_num(angles[:, 0]), mu)
        logits = np.where(is_swap & np.isnan(angles).all(axis=1), -np.inf, log_weights)
        return mu, logits - log_sum_exp(logits, axis=1)[:, None]


@dataclass(frozen=True, eq=False)
class NonTargets:
    """Those of the fitted rows, from which other rows take theirs."""

    table: Table
    weights: Floats
    angles: Floats  # (rows, M)

    def beside(self, table: Table, each: Ints) -> tuple[Table, Ints, Floats]:
        """Copies of each row that have one non-target or none, as the fitted rows like it do.

        Gives the copies, the row that each is of, and its share of that row.

        Args:
            each: How many angles stand for each row's non-targets.
        """
        own, theirs = self._matched(table)
        having = ~np.isnan(self.angles)
        counts, totals = (
            having.sum(axis=1),
            np.bincount(theirs.ravel(), np.tile(self.weights, len(theirs))),
        )
        source = np.nonzero(having)[0]
        kind, angle = theirs[:, source].ravel(), np.tile(self.angles[having] % TURN, len(theirs))
        weight = np.tile((self.weights / np.maximum(counts, 1))[source], len(theirs))
        order, with_any = np.lexsort((angle, kind)), np.bincount(kind, weight, len(totals))
        row = np.repeat(np.arange(len(table)), each)
        # Quantiles, which the golden ratio keeps from falling alike in every row.
        step = np.arange(len(row)) - np.repeat(np.cumsum(each) - each, each)
        along = (step + (row * GOLDEN + 0.5) % 1) / each[row]
        before = np.cumsum(with_any) - with_any
        picks = np.searchsorted(
            np.cumsum(weight[order])[:-1], (before[own[row]] + along * with_any[own[row]])
        )
        share = (with_any / np.maximum(totals, 1e-300))[own]
        shares = np.append(share[row] / each[row], np.where(share < 1 - 1e-9, 1 - share, 0))
        row = np.append(row, np.arange(len(table)))
        angles = np.append(angle[order][picks], np.full(len(table), np.nan))
        kept = np.flatnonzero(shares)
        copies = table[row[kept]].beside(Table({NON_TARGET: Column(angles[kept])}, len(kept)))
        return copies, row[kept], shares[kept]

    def _matched(self, table: Table) -> tuple[Ints, Ints]:
        """The kind of each of these rows, and (passes, rows) of each fitted row.

        A number counts as the nearest fitted one. A row that too few fitted rows are like is
        matched on fewer and fewer of its columns.
        """
        names = [name for name in self._telling_first if name in table]
        table = Table({x: self._nearest(x, table.columns[x]) for x in names}, len(table))
        own, theirs, kinds = np.full(len(table), -1), [], 0
        while (own < 0).any():
            distinct, which = self.table.only(names).distinct()
            # Even a rare level of the most telling column has its own number of non-targets.
            fewest = _FEWEST_ALIKE if len(names) > 1 else 1e-9
            seen = np.flatnonzero(np.bincount(which, self.weights) >= fewest)
            places = table.only(names).places_in(distinct[seen])
            own = np.where((own < 0) & (places >= 0), kinds + np.append(seen, 0)[places], own)
            theirs.append(kinds + which)
            names, kinds = names[:-1], kinds + len(distinct)
        return own, np.array(theirs)

    def _nearest(self, name: str, column: Column) -> Column:
        if column.labels is not None:
            return column
        seen = np.unique(self.table.columns[name].values[self.weights > 0])
        return Column(seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, column.values)])

    @cached_property
    def _telling_first(self) -> list[str]:
        """The columns whose levels aren't rare, by how much they say of how many non-targets."""
        counts = np.isfinite(self.angles).sum(axis=1)

        def variance_left(name: str) -> float:
            level = self.table.only([name]).distinct()[1]
            sizes = np.bincount(level, self.weights)
            means = np.bincount(level, self.weights * counts) / np.maximum(sizes, 1e-300)
            squares = self.weights @ np.square(counts - means[level]) + 1e-6
            return float(squares / max(sizes.sum() - np.count_nonzero(sizes), 1e-12))

        most = max(self.weights.sum() / _FEWEST_ALIKE, 2)
        names = [x for x in self.table.columns if len(self.table.only([x]).distinct()[0]) <= most]
        return sorted(names, key=variance_left)

    def with_one(self, table: Table) -> Table:
        """Each row with a non-target, unless the fitted rows like it all have none."""
        copies, row, _ = self.beside(table, np.ones(len(table), np.intp))
        return copies[np.unique(row, return_index=True)[1]]
