"""Codes for missing values, such as 999 and -1, which would pass for readings."""

import re

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Mask
from stanmix.data.ties import Ties
from stanmix.model.spaces import Circle
from stanmix.parsing.columns import name_rows
from stanmix.parsing.overrides import Accepted

_CODE = re.compile(r"-1|-77|-[89]8|-?(9+(\.9+)?|([5-8])\3{2,}|99[08]|3276[78]|65535)")
_MOST_CODES = 3


def _are_codes(values: Floats) -> Mask:
    return np.array([bool(_CODE.fullmatch(f"{value:.7g}")) for value in values], bool)


def codes_on_line(values: Floats) -> Floats:
    """The lowest and highest values, where they are usual codes and far from all the others."""
    if not len(values) or not _are_codes(np.array([values.min(), values.max()])).any():
        return np.zeros(0)
    if len(values := np.unique(values)) <= 10:
        return np.zeros(0)
    ends = np.append(values[:_MOST_CODES], values[-_MOST_CODES:])
    coded = _are_codes(ends)
    # One code must not hide another, so the run of them at each end is set aside.
    low, high = np.cumprod(coded[:_MOST_CODES]).sum(), np.cumprod(coded[::-1][:_MOST_CODES]).sum()
    lowest, highest = values[low], values[-1 - high]
    gaps = np.maximum(lowest - ends, ends - highest)
    # Where no reading is negative, a code that is needs no more than to be well below zero.
    negative = (ends <= -9) & (lowest >= 0) & (gaps > 50 * (values[low + 5] - lowest))
    codes: Floats = ends[coded & (negative | (gaps > 5 * (highest - lowest)))]
    return codes


def like_a_code(value: float) -> bool:
    return abs(value) >= 99 and bool(_are_codes(np.array([value]))[0])


def codes_on_circle(ties: Ties, circle: Circle, is_sample: bool) -> Floats:
    """A few values outside the range that all the others keep to. A grid may start at -1."""
    values, period = ties.values, circle.period * 1.002
    outside = np.abs(values) > period
    inside, beyond = ties[~outside], values[outside]
    if len(beyond) > _MOST_CODES:
        # Unwrapped angles, of which only the furthest can be codes.
        far = beyond[np.abs(beyond) > 2 * period]
        return far if len(far) <= _MOST_CODES and _are_codes(far).all() else far[:0]
    rare = inside.total > ties.total / 2
    codes: Floats = beyond[_are_codes(beyond) | (rare & (np.abs(beyond) > 2 * period))]
    negative, rest = inside.values[inside.values < 0], inside[inside.values >= 0]
    if is_sample and 0 < len(negative) <= _MOST_CODES and rest.total >= 10:
        # Signed angles would stay within half a turn, and run on down to the lowest.
        spacing = np.median(np.diff(rest.values)) if len(rest) > 1 else np.inf
        gap = rest.values[0] - negative[-1]
        unsigned, coded = rest.values[-1] > period / 2, _are_codes(negative)
        apart = gap > max(3 * spacing, np.ptp(rest.values) / 2)
        # Surveys number their reasons for a missing answer from -9 to -1.
        if (unsigned and (coded | np.isin(negative, range(-9, 0))).all()) or (
            apart and coded.all()
        ):
            codes = np.append(codes, negative)
    return codes


def refuse_codes(
    column: pd.Series, values: Floats, codes: Floats, accepted: Accepted, name: str = "y"
) -> None:
    if len(codes) and "codes" not in accepted:
        remedy = accepted.remedy("Set those to missing.", "codes", "they are true readings")
        raise ValueError(
            f"`{name}` holds {' or '.join(f'{code:g}' for code in codes)} in "
            f"{name_rows(column, np.isin(values, codes))}, apart from all the others, which looks "
            f"like a code for a missing value. {remedy}"
        )
