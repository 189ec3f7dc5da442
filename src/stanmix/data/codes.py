"""Codes for missing values, such as 999 and -1, which would pass for readings."""

import re

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Mask
from stanmix.data.ties import Ties
from stanmix.model.spaces import Circle
from stanmix.parsing.columns import name_rows
from stanmix.parsing.overrides import Accepted

_CODE = re.compile(r"-1|-?(9+(\.9+)?|7{3,}|8{3,}|99[08]|3276[78]|65535)")
_MOST_CODES = 3


def _are_codes(values: Floats) -> Mask:
    return np.array([bool(_CODE.fullmatch(f"{value:.7g}")) for value in values], bool)


def codes_on_line(ties: Ties) -> Floats:
    """The lowest and highest values, where they are usual codes and far from all the others."""
    if len(ties) <= 10:
        return np.zeros(0)
    values = ties.values
    gaps = np.array([values[1] - values[0], values[-1] - values[-2]])
    ends = values[[0, -1]]
    codes: Floats = ends[_are_codes(ends) & (gaps > 5 * (values[-1] - values[0] - gaps))]
    return codes


def codes_on_circle(ties: Ties, circle: Circle) -> Floats:
    """A few values outside the range that all the others keep to."""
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
    if 0 < len(negative) <= _MOST_CODES and rest.total >= 10 and _are_codes(negative).all():
        # Signed angles would stay within half a turn, and run on down to the lowest.
        spacing = np.median(np.diff(rest.values)) if len(rest) > 1 else np.inf
        gap = rest.values[0] - negative[-1]
        if rest.values[-1] > period / 2 or gap > max(3 * spacing, np.ptp(rest.values) / 2):
            codes = np.append(codes, negative)
    return codes


def refuse_codes(column: pd.Series, values: Floats, codes: Floats, accepted: Accepted) -> None:
    if len(codes) and "codes" not in accepted:
        remedy = accepted.remedy("Set those to missing.", "codes", "they are true readings")
        raise ValueError(
            f"`y` holds {' or '.join(f'{code:g}' for code in codes)} in "
            f"{name_rows(column, np.isin(values, codes))}, apart from all the others, which looks "
            f"like a code for a missing value. {remedy}"
        )
