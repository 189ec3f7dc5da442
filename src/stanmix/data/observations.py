"""`Observations`: validated rows, with all that is needed to put them on the internal scale."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, run_starts
from stanmix.data.covariates import Data
from stanmix.data.points import Points
from stanmix.data.rounding import Rounding
from stanmix.data.rows import Limits, Rows, refuse_empty
from stanmix.data.ties import Ties
from stanmix.model.design import Design
from stanmix.model.regression import Regression
from stanmix.model.spaces import Line, Space
from stanmix.model.swaps import Swap


@dataclass(frozen=True)
class Observations:
    rows: Rows
    space: Space
    rounding: Rounding | None
    limits: Limits
    design: Design = field(default_factory=Design)  # of the rows' cells
    data: Data = field(default_factory=Data)

    def points(self, rows: Rows, keep: Mask | Ints) -> Points:
        """Some of these rows, or of new ones measured the same way, in their own order."""
        y, side = rows.y[keep], rows.side[keep]
        if self.rounding:
            y = self._on_lattice(self.rounding, y, side)
        count = np.ones(len(y)) if rows.counts is None else rows.counts[keep]
        x = self.space.to_internal(y)
        cell, known = rows.cell[keep], rows.known[keep]
        return Points(x, count, cell, known, side, self.space, self.rounding, self.design)

    def with_design(self, design: Design) -> Observations:
        """Of the same cells, so that the rows need not be sorted again."""
        changed = replace(self, design=design)
        changed.__dict__["table"] = replace(self.table, design=design)
        return changed

    def _on_lattice(self, rounding: Rounding, y: Floats, side: Ints) -> Floats:
        """The middle of each rounded row's interval, and the edge of each censored one's."""
        placed = rounding.moved(y, 0.5 * rounding.down)
        for direction in (-1, 1):
            if (censored := side == direction).any():
                edge = rounding.censoring_edge(y[censored], direction, self.rows.ties.values)
                possible = np.isfinite(self.space.to_internal(edge))
                placed[censored] = np.where(possible, edge, y[censored])
        return placed

    @cached_property
    def table(self) -> Points:
        """The usable rows, sorted, with ties collapsed."""
        rows = self.rows
        if self.rounding or rows.cell.any() or rows.side.any() or rows.known.max() >= 0:
            return self.points(rows, rows.usable).tabulated()
        # The ties are sorted already, but for where a circle is cut.
        x, zeros = self.space.to_internal(rows.ties.values), np.zeros(len(rows.ties), np.int8)
        points = Points(x, rows.ties.counts, zeros, zeros - 1, zeros, self.space, None, self.design)
        if (x[1:] > x[:-1]).all():
            return points
        points = points[np.argsort(x, kind="stable")]
        return points.merged(run_starts(points.x))

    @cached_property
    def cell_sizes(self) -> Floats:
        """The observations in each cell, controls apart."""
        sample = self.table.sample
        starts = sample.starts
        sizes = np.add.reduceat(sample.count, starts) if len(starts) else sample.count
        return np.bincount(sample.cell[starts], sizes, len(self.rows.cells))


def design_of(regression: Regression, rows: Rows) -> Design:
    design = Design(cells=len(rows.cells))
    if regression.terms:
        design = regression.fitted_design(rows.cells, rows.cell_counts[1] > 0)
    if rows.non_targets is None:
        return design
    return replace(design, swap=Swap(regression.swap, rows.non_targets, rows.cells.distinct()[1]))


def standardised(space: Space, rows: Rows) -> Space:
    """The space, with the line centred and scaled to the rows. Refuses data without variation."""
    usable = rows.usable
    refuse_empty(usable)
    if not (usable & (rows.side == 0)).any():
        raise ValueError(
            "Every value of `y` is censored, so there is nothing to fit. Report that count; "
            "or, if some were measured, check `limits`."
        )
    y = rows.y[usable]
    if np.ptp(y) < 1e-100:
        raise ValueError(
            f"`y` is constant: every value is {y[0]:.12g}, so no spread can be estimated. "
            "Give at least two distinct values."
        )
    if not isinstance(space, Line):
        return space
    # Sorted, so that rounding error doesn't depend on the order of the rows.
    ties = Ties.of(rows.y, rows.counts, usable) if rows.side.any() else rows.ties
    x, counts = space.to_internal(ties.values), ties.counts
    centre = np.average(x, weights=counts)
    scale = np.sqrt(np.average(np.square(x - centre), weights=counts))
    return replace(space, centre=float(centre), scale=float(scale))
