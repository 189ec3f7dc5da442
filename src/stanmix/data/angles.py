"""The circle that a column of angles lies on, with every check of how they were recorded."""

from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.codes import codes_on_circle, refuse_codes
from stanmix.data.heaps import refuse_heap
from stanmix.data.ties import Ties
from stanmix.data.units import refuse_other_unit, refuse_out_of_range
from stanmix.model.spaces import Circle, circle_of
from stanmix.parsing.columns import refuse_rows
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.readings import Readings


def read_circle(
    column: pd.Series, readings: Readings, counts: Floats | None, units: Any, accepted: Accepted
) -> tuple[Circle, Ties]:
    """The ties are of the values as they were given, in any turn."""
    values, kind = readings.values, readings.kind
    circle = circle_of(units, values[:0], kind, "y")
    if readings.side.any():
        remedy = "A circle has no detection limits: give plain values."
        refuse_rows(column, readings.side != 0, "y", "is censored", remedy)
    ties = Ties.of(values, counts, ~np.isnan(values) if counts is None else counts > 0)
    if not len(ties):
        return circle, ties
    refuse_codes(column, values, codes_on_circle(ties, circle, accepted.offered), accepted)
    refuse_out_of_range(column, values, ties, circle, accepted)
    # Only now are values too large for radians, since a code or a date has a better message.
    circle_of(units, ties.values, kind, "y")
    if kind == "number":
        refuse_other_unit(ties, circle, units is not None, accepted)
    if kind != "compass":
        refuse_heap(column, values, ties, circle, accepted)
    return circle, ties
