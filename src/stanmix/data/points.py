"""Weighted points on the internal scale: the exact data with ties collapsed, or nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanmix.arrays import (
    CHUNK_CELLS,
    Floats,
    Ints,
    Mask,
    chunks,
    run_starts,
    systematic,
    tally,
    union,
)
from stanmix.data.rounding import Rounding
from stanmix.model.design import Design
from stanmix.model.spaces import Space
from stanmix.parsing.arguments import MAX_COMPONENTS

_ONE_CELL = Design()
# More than the pairs of `known` and `side`.
_KINDS = 3 * (MAX_COMPONENTS + 3)
# With more strata than this, one sort of all the points is faster than a sort of each.
_FEW_STRATA = 200
_BANDS = 32


@dataclass(frozen=True)
class Points:
    """A stratum is the points that differ only in x. In it, likelihood is smooth in x."""

    x: Floats  # the middle of a rounded interval, or the edge of a censored one
    count: Floats
    cell: Ints  # its row of the design
    known: Ints  # a control's component, and -1 for a point of the sample
    side: Ints
    space: Space
    rounding: Rounding | None = None
    design: Design = _ONE_CELL

    @classmethod
    def at(cls, x: Floats, space: Space, cell: int = 0) -> Points:
        """Exact values of the sample, each seen once."""
        zeros = np.zeros(len(x), np.intp)
        return cls(x, np.ones(len(x)), zeros + cell, zeros - 1, zeros, space)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Ints | Mask) -> Points:
        columns = self.x[rows], self.count[rows], self.cell[rows], self.known[rows], self.side[rows]
        return Points(*columns, self.space, self.rounding, self.design)

    @property
    def sample(self) -> Points:
        """Without the controls."""
        return self[self.known < 0] if self.known.max(initial=-1) >= 0 else self

    @property
    def stratum(self) -> Ints:
        """Increasing with the cell."""
        stratum: Ints = self.cell * np.int64(_KINDS) + (3 * self.known + self.side)
        return stratum

    @cached_property
    def total(self) -> float:
        return float(self.count.sum())

    @cached_property
    def starts(self) -> Ints:
        """Where each stratum begins, once the points are tabulated."""
        return run_starts(self.stratum)

    @cached_property
    def inexact(self) -> Mask:
        inexact: Mask = (self.side != 0) | (self.rounding is not None)
        return inexact

    @cached_property
    def intervals(self) -> tuple[Floats, Floats]:
        """The ends of the inexact points."""
        x, side = self.x[self.inexact], self.side[self.inexact]
        low, high = self.rounding.cell(self.space, x) if self.rounding else (x, x)
        return (
            np.where(side == 0, low, np.where(side < 0, -np.inf, x)),
            np.where(side == 0, high, np.where(side > 0, np.inf, x)),
        )

    def log_units(self) -> Floats:
        """What makes each point's log-likelihood one per unit of y, rounded or not."""
        if self.rounding is None:
            per_unit = self.space.log_jacobian(self.x)
        elif self.rounding.ratio:
            y = self.space.from_internal(self.x)
            per_unit = -np.log(self.rounding.moved(y, 0.5) - self.rounding.moved(y, -0.5))
        else:
            per_unit = np.full(len(self), -np.log(self.rounding.step))
        return np.where(self.side == 0, per_unit, 0)

    def by_stratum(self) -> tuple[Ints, Ints]:
        """An order of the points by stratum, and where in it each stratum begins."""
        stratum = self.stratum
        # NumPy's stable sort of small integers takes linear time.
        if self.cell.max(initial=0) < np.iinfo(np.int16).max // _KINDS:
            stratum = stratum.astype(np.int16)
        order = np.argsort(stratum, kind="stable")
        return order, run_starts(stratum[order])

    def merged(self, firsts: Ints, kept: Ints | None = None) -> Points:
        """Each run that begins at `firsts` as one point: its first, or else the one `kept`."""
        heads = self[firsts if kept is None else kept]
        return replace(heads, count=np.add.reduceat(self.count, firsts))

    def tabulated(self) -> Points:
        """Sorted by stratum and x, with ties collapsed, so that row order can't matter."""
        order, starts = self.by_stratum()
        if len(starts) > _FEW_STRATA and len(self) < 50 * len(starts):
            if len(starts) == len(self):
                return self[order]
            ordered = self[np.lexsort((self.x, self.stratum))]
            return ordered.merged(union(len(self), starts, run_starts(ordered.x)))
        single = bool((self.count == 1).all())
        xs, counts = zip(
            *(
                tally(self.x[members], None if single else self.count[members])
                for members in np.split(order, starts[1:])
            ),
            strict=True,
        )
        heads, sizes = self[order[starts]], list(map(len, xs))
        cell, known, side = (np.repeat(c, sizes) for c in (heads.cell, heads.known, heads.side))
        x, count = np.concatenate(xs), np.concatenate(counts, dtype=float)
        return replace(self, x=x, count=count, cell=cell, known=known, side=side)

    def compacted(self) -> Points:
        """With a design of only the cells that it has, since some work grows with the cells."""
        used, cell = np.unique(self.cell, return_inverse=True)
        return replace(self, cell=cell, design=self.design.only(used))

    def pieces(self, draws: int, components: int) -> Iterator[tuple[slice | Ints, Points]]:
        """A few at a time with their places, to be evaluated under so many draws."""
        design = self.design
        if design.bends and draws * len(self) > design.cells * CHUNK_CELLS // 10:
            # A curve has dozens of parameters, which the points of one cell can share.
            order = np.argsort(self.cell, kind="stable")
            for own in np.split(order, run_starts(self.cell[order])[1:]):
                for rows in chunks(len(own), draws):
                    yield own[rows], self[own[rows]].compacted()
            return
        places = list(chunks(len(self), draws * components * design.depth))
        yield from ((rows, self[rows] if len(places) > 1 else self) for rows in places)

    def thinned(self, count: int) -> Points:
        """At most that many, chosen in proportion to their counts, which stand for them all."""
        if len(self) <= count:
            return self
        chosen, counts = systematic(self.count, count)
        return replace(self[chosen], count=counts)

    def thinned_sparing_the_rare(self, count: int) -> Points:
        """As `thinned`, but half are spread evenly over x, so that a small cluster survives."""
        if len(self) <= count:
            return self
        span = max(np.ptp(self.x), 1e-300)
        band = ((self.x - self.x.min()) * (_BANDS / span)).astype(np.intp)
        sizes = np.bincount(band, self.count)
        boost: Floats = 1 + self.total / np.count_nonzero(sizes) / sizes[band]
        chosen, counts = systematic(self.count * boost, count)
        return replace(self[chosen], count=counts / boost[chosen])

    def quantiles(self, shares: list[float]) -> Floats:
        return np.asarray(np.quantile(self.x, shares, weights=self.count, method="inverted_cdf"))

    def pooled(self) -> Points:
        """Tabulated with all cells merged."""
        return replace(self, cell=np.zeros_like(self.cell), design=_ONE_CELL).tabulated()
