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
_CHANCE = 0.01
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


def refuse_other_unit(ties: Ties, circle: Circle, accepted: Accepted) -> None:
    """Refuse values that fill the range of another unit from edge to edge."""
    if "units" in accepted or ties.total < _FEWEST_ROWS:
        return
    for unit in _UNITS:
        if _could_be_mistaken(unit, circle) and _fills(ties, unit):
            raise ValueError(
                f"`y` runs from {ties.values[0]:.3g} to {ties.values[-1]:.3g} and stops there, "
                f"which is the range of {unit.name}, but it is being read on a circle of "
                f"{circle.period:.4g} ({circle.name}). "
                + accepted.remedy(unit.remedy, "units", "the units are right")
            )


def _could_be_mistaken(unit: _Unit, circle: Circle) -> bool:
    span = unit.highest - unit.lowest
    if unit.sectors:
        return circle.period == 360
    # A custom circle is often meant to fold a larger one, as axes fold degrees.
    return span < circle.period / 3 or (span > 3 * circle.period and circle.name != "custom")


def _fills(ties: Ties, unit: _Unit) -> bool:
    """Whether the values reach both edges, and end there more sharply than a peak's tails do."""
    from scipy.special import ndtr

    span = unit.highest - unit.lowest
    # The slack lets pi through when it was rounded up.
    first, last = (ties.values[[0, -1]] - unit.lowest) / span
    if not (-0.002 <= first <= _EDGE and 1 - _EDGE <= last <= 1.002) or len(ties) < 5:
        return False
    whole = not (ties.values % 1).any()
    if unit.sectors and (not whole or (first, last) == (0, 1)):
        return whole
    x = (ties.values - unit.lowest) / span
    mean = np.average(x, weights=ties.counts)
    sd = np.sqrt(np.average(np.square(x - mean), weights=ties.counts))
    # Each value stands for an interval, however it was rounded.
    half = np.diff(x).min() / 2
    below = ndtr((np.array([-half, first + half, last - half, 1 + half]) - mean) / sd)
    inside, at_edges = below[3] - below[0], np.abs(np.diff(below)[[0, 2]])
    chance = inside**ties.total * np.prod(1 - (1 - at_edges / inside) ** ties.total)
    # A peak whose tails happen to end at the edges has few rows there, however unlikely that is.
    crowded = inside**ties.total < 0.5
    return bool(crowded and chance < _CHANCE)
