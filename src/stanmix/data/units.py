"""Numbers that were meant in another unit than their circle's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.ties import Ties
from stanmix.model.spaces import TURN, Circle
from stanmix.parsing.columns import refuse_rows
from stanmix.parsing.overrides import Accepted

_FEWEST_ROWS = 15
_EDGE = 0.1  # the share of a range within which values reach its edge
_MOST_STRAYS = 0.01
# Spreadsheets count days from 1900, so these are the years 1954 to 2119.
_SERIALS = (20_000, 80_000)


class _Unit(NamedTuple):
    lowest: float
    highest: float
    name: str
    remedy: str
    sectors: bool = False


def _sector_numbers(count: int, first: int) -> _Unit:
    remedy = f"Multiply them by {360 / count:g}, once you have checked which sector is north."
    return _Unit(first, first + count - 1, f"the numbers of {count} sectors", remedy, True)


_UNITS = [
    _Unit(0, 1, "fractions of a day or a turn", 'Pass y * 24 with units="hours" for a day.'),
    *(_sector_numbers(count, first) for count in (8, 16, 36) for first in (0, 1)),
    *(_Unit(start, start + TURN, "radians", 'Pass units="radians".') for start in (0, -np.pi)),
    _Unit(0, 24, "hours", 'Pass units="hours".'),
    *(_Unit(start, start + 360, "degrees", 'Pass units="degrees".') for start in (0, -180)),
]


def refuse_out_of_range(
    column: pd.Series, values: Floats, ties: Ties, circle: Circle, accepted: Accepted
) -> None:
    """Refuse numbers that wrapping would scramble: date serials, and 2230 for 22:30."""
    if "range" in accepted or circle.name == "custom":
        return
    serial = (ties.values > _SERIALS[0]) & (ties.values < _SERIALS[1])
    if ties.counts @ serial > 0.9 * ties.total and (ties.values % 1).any():
        advice = 'For the time of day, pass (y % 1) * 24 with units="hours".'
        problem = "looks like a spreadsheet's dates, which count days,"
        remedy = accepted.remedy(advice, "range", "they are true angles")
        refuse_rows(column, values > _SERIALS[0], "y", problem, remedy)
    largest = np.abs(ties.values).max()
    # Times just past midnight may run on, as 25.5, but not over days.
    if circle.name == "hours" and largest > 48 and (np.ptp(ties.values) > 48 or largest >= 100):
        advice = 'Write hours and minutes as "22:30", not 2230, and check `units`.'
        remedy = accepted.remedy(advice, "range", "these are hours elapsed")
        refuse_rows(column, np.abs(values) > 48, "y", "is no hour of the day", remedy)


def refuse_other_unit(ties: Ties, circle: Circle, stated: bool, accepted: Accepted) -> None:
    """Refuse values that fill the range of another unit from edge to edge.

    Args:
        stated: Whether the user named the circle's units, so that it takes more to doubt them.
    """
    if "units" in accepted or ties.total < _FEWEST_ROWS:
        return
    if circle.name == "hours" and _stops_at_59(ties):
        advice = 'Write hours and minutes as "22:30", not 22.30.'
        raise ValueError(
            "`y` has no decimals beyond .59, as if they were minutes. "
            + accepted.remedy(advice, "units", "they are hundredths of an hour")
        )
    for unit in _UNITS:
        if _could_be_mistaken(unit, circle) and _fills(ties, unit, 0.1 if stated else 0.25):
            raise ValueError(
                f"`y` runs from {unit.lowest:.3g} to {unit.highest:.3g} and stops there, "
                f"which is the range of {unit.name}, but it is being read on a circle of "
                f"{circle.period:.4g} ({circle.name}). "
                + accepted.remedy(unit.remedy, "units", "the units are right")
            )


def _stops_at_59(ties: Ties) -> bool:
    if len(ties) > 1440 or np.ptp(ties.values) < 3:
        return False
    minutes = np.round(ties.values % 1 * 100, 6)
    # Of true decimals, 20 different ones would all lie below .6 once in 27,000 times.
    return bool((minutes < 60).all() and not (minutes % 1).any() and (minutes % 50 > 0).sum() >= 20)


def _could_be_mistaken(unit: _Unit, circle: Circle) -> bool:
    span = unit.highest - unit.lowest
    if unit.sectors:
        return circle.period == 360
    # A custom circle is often meant to fold a larger one, as axes fold degrees.
    return span < circle.period / 3 or (span > 3 * circle.period and circle.name != "custom")


def _fills(ties: Ties, unit: _Unit, chance: float) -> bool:
    """Whether the values reach both edges, and are no peak whose tails happen to end there."""
    from scipy.special import ndtr, pdtr

    span = unit.highest - unit.lowest
    # The slack lets pi through when it was rounded up. A row just beyond is a tail, not a stray.
    marks = unit.lowest + span * np.array([-2 * _EDGE, -0.002, 1.002, 1 + 2 * _EDGE])
    before, first, last, after = np.searchsorted(ties.values, marks)
    if before < first or last < after or last - first < 5:
        return False
    inside = ties[first:last]
    if (strays := ties.total - inside.total) > max(1, _MOST_STRAYS * ties.total):
        return False
    x = (inside.values - unit.lowest) / span
    if x[0] > _EDGE or x[-1] < 1 - _EDGE:
        return False
    whole = not (inside.values % 1).any()
    if unit.sectors and (not whole or (x[0], x[-1], strays) == (0, 1, 0)):
        return whole
    mean = np.average(x, weights=inside.counts)
    sd = np.sqrt(np.average(np.square(x - mean), weights=inside.counts))
    # Each value stands for an interval, however it was rounded.
    half = np.diff(x).min() / 2
    spilt = inside.total * ndtr(np.array([-half - mean, mean - 1 - half]) / sd).sum()
    shares = np.cumsum(inside.counts) / inside.total
    above, below = (ndtr((x + end - mean) / sd) for end in (half, -half))
    gap = max((shares - above).max(), (below - np.append(0, shares[:-1])).max())
    # Lilliefors's test, which a normal peak fails once in thousands of samples.
    misshapen = gap * np.sqrt(inside.total) > 1.3
    if strays:
        return bool(pdtr(strays, spilt) < 1e-3 or (misshapen and spilt > 2 * strays))
    return bool(pdtr(0, spilt) < chance or misshapen)
