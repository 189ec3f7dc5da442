"""What tied values say about how the data were recorded."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats
from stanmix.data.rows import MISSING_CODES, Rows
from stanmix.model.spaces import Circle, Space

# A normal of this sd has a peak of 1 / gap: no higher than an interval of that width can score.
_GAP_TO_WIDTH = 0.4


@dataclass(frozen=True)
class Ties:
    """The distinct uncensored values, sorted, and how often each occurs."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Ties":
        return cls(*rows.tally(rows.usable & (rows.side == 0)))

    @property
    def many(self) -> bool:
        total = self.counts.sum()
        return bool(total - len(self.values) >= max(4, 0.2 * total))


def refuse_pile_up(ties: Ties, total: float, sides: list[int]) -> None:
    """Refuse a heap or a missing-value code at an extreme that has no stated limit."""
    for side in sides if len(ties.values) > 1 else []:
        values, counts = ties.values[::-side], ties.counts[::-side]
        rest = values[1:]
        stray = len(rest) >= 10 and abs(values[0] - rest[0]) > 5 * np.ptp(rest)
        if stray and abs(values[0]) in MISSING_CODES:
            raise ValueError(
                f"`y` holds {values[0]:g} in {counts[0]:,.0f} rows, far from all the others, which "
                "looks like a code for a missing value. Set those to missing, or pass "
                "limits=(None, None) if they are true readings."
            )
        # The opposite extreme may be a pile too, and must not hide this one.
        others = counts[1:-1] if len(counts) > 2 else counts[1:]
        if counts[0] >= max(5, 0.02 * total, 3 * others.max()):
            value = f"{values[0]:.12g}"
            end, limits = (
                ("minimum", f"({value}, None)") if side < 0 else ("maximum", f"(None, {value})")
            )
            raise ValueError(
                f"Many values of `y` pile up at the {end}: {counts[0]:,.0f} of {total:,.0f} rows "
                f"equal {value}, as at a detection limit. Pass limits={limits} to treat them as "
                "censored, or limits=(None, None) if they are true readings."
            )


def _real_gaps(values: Floats) -> Floats:
    """Gaps between sorted values, without those that are only floating-point noise."""
    gaps = np.diff(values)
    real: Floats = gaps[gaps > 1e-12 * (values[-1] - values[0])]
    return real


def lattice_step(values: Floats, space: Space) -> float:
    """The step of the lattice that all the sorted values lie on, or 0."""
    if len(values) < 2:
        return 0.0
    if isinstance(space, Circle):
        values = np.append(values, values[0] + space.period)
    gaps, offsets = _real_gaps(values), values - values[0]
    for guess in (np.quantile(gaps, 0.25, method="lower"), gaps.min()):
        places = np.append(0, np.cumsum(np.rint(np.diff(values) / guess)))
        step = offsets[-1] / places[-1]
        # The slack allows for steps that were themselves rounded, like 10 degrees in radians.
        if np.abs(offsets - places * step).max() < 0.02 * step:
            tidy = float(f"{step:.5g}")
            return tidy if abs(tidy / step - 1) < 1e-6 else float(step)
    return 0.0


def width_floor(x: Floats, counts: Floats, cell: float) -> float:
    """The narrowest component that sorted values x can support, if rounded to `cell`.

    It follows the spacing of the values and not their sd, which would blunt components that
    are narrow and far apart.
    """
    if len(x) < 2:
        return 0.0
    real = _real_gaps(x)
    close, wide = np.quantile(real[:: len(real) // 100_000 + 1], [0.1, 0.9], method="lower")
    if cell:
        return _GAP_TO_WIDTH * float(close - cell)
    # Ties in a sparse stretch would still pay for a spike, so cap what any can gain at 4 nats.
    tied = np.flatnonzero(counts > 1)
    gaps = np.concatenate([[np.inf], np.diff(x), [np.inf]])
    rewarding = np.minimum(gaps[tied], gaps[tied + 1]) * np.exp(-4 / counts[tied])
    return _GAP_TO_WIDTH * float(max(close, min(rewarding.max(initial=0), wide)))
