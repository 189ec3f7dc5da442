"""Weighted points on the internal scale: the exact data with ties collapsed, or nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stanmix.arrays import Floats, Ints, Mask, run_starts, tally
from stanmix.data.rounding import Rounding
from stanmix.model.spaces import Space


@dataclass(frozen=True)
class Points:
    """A stratum is the points that share a source and a side. In it, likelihood is smooth in x."""

    x: Floats  # the middle of a rounded interval, or the edge of a censored one
    count: Floats
    source: Ints  # the group, or -1 - j for a control of component j
    side: Ints
    space: Space
    rounding: Rounding | None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Ints | Mask) -> "Points":
        columns = self.x[rows], self.count[rows], self.source[rows], self.side[rows]
        return Points(*columns, self.space, self.rounding)

    @property
    def stratum(self) -> Ints:
        stratum: Ints = 3 * self.source + self.side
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

    def by_stratum(self) -> list[Ints]:
        """The positions of each stratum's points, in any order."""
        stratum = self.stratum
        order = np.argsort(stratum, kind="stable")
        return np.split(order, run_starts(stratum[order])[1:])

    def tabulated(self) -> "Points":
        """Sorted by stratum and x, with ties collapsed, so that row order can't matter."""
        single = bool((self.count == 1).all())
        xs, counts, firsts = [], [], []
        for members in self.by_stratum():
            x, count = tally(self.x[members], None if single else self.count[members])
            xs.append(x)
            counts.append(count)
            firsts.append(members[0])
        source, side = (np.repeat(c[firsts], list(map(len, xs))) for c in (self.source, self.side))
        x, count = np.concatenate(xs), np.concatenate(counts, dtype=float)
        return Points(x, count, source, side, self.space, self.rounding)

    def pooled(self) -> "Points":
        """Tabulated with all groups merged."""
        return replace(self, source=np.minimum(self.source, 0)).tabulated()
