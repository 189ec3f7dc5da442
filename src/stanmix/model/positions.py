"""Arguments that are values of y: points, single values, angles and ranges."""

from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.spaces import LARGEST_RADIANS, Circle, Space
from stanmix.parsing.columns import as_series
from stanmix.parsing.readings import Readings, read


def read_positions(space: Space, values: Any, name: str) -> Floats:
    """Points at which to evaluate a model, in the user's units."""
    return exact_values(space, read(as_series(values, name), name), name)


def exact_values(space: Space, readings: Readings, name: str) -> Floats:
    space.accepts(readings.kind, name)
    if readings.side.any():
        raise ValueError(f'`{name}` must hold exact values here, not censored ones like "<0.1".')
    return readings.values


def read_position(space: Space, value: Any, name: str) -> float:
    try:
        readings = read(as_series(value, name), name)
    except ValueError:
        # A column's message would speak of rows, and of setting them to missing.
        readings = None
    if readings is None or len(readings.values) != 1 or np.isnan(readings.values[0]):
        raise ValueError(f"`{name}` must be a single {_forms(space)}; got {value!r}.")
    return float(exact_values(space, readings, name)[0])


def _forms(space: Space) -> str:
    forms = {
        "hours": 'number of hours, or a time such as "18:00" (sunset, in `solar_time`)',
        "compass": 'bearing in degrees, or a compass point such as "NNE"',
    }
    units = space.name if isinstance(space, Circle) else ""
    return forms.get(units, "finite number, in the units of y")


def read_angle(circle: Circle, value: Any, name: str) -> float:
    """An argument that is an angle, refused where data of that size would be."""
    angle = read_position(circle, value, name)
    if abs(angle) > (LARGEST_RADIANS if circle.name == "radians" else 2 * circle.period):
        clock = ', with times written like "18:00"' * (circle.name == "hours")
        raise ValueError(
            f"`{name}` is {angle:g}, too large for a circle of {circle.period:.4g} "
            f"({circle.name}). Give it in the model's units{clock}; if it is in them, wrap it "
            "round into one turn."
        )
    return angle


def read_arc(circle: Circle, lower: Any, upper: Any, name: str = "") -> tuple[float, float]:
    """The start and length of the arc going up from `lower`; (0, period) is the whole turn."""
    start = read_angle(circle, lower, name or "lower")
    end = read_position(circle, upper, name or "upper")
    # Radians may go on past 2 pi, but round numbers there are hours or degrees.
    if not (start < end <= start + circle.period and end % 0.25):
        read_angle(circle, end, name or "upper")
    turns = (end - start) / circle.period
    if turns > 1 - 1e-9 or abs(turns + 1) < 1e-9:
        return start, circle.period
    return start, (end - start) % circle.period


def read_range(space: Space, lower: Any, upper: Any) -> tuple[Floats, Floats]:
    """The internal ends of a range, each of shape (1,); on a circle, going up from `lower`."""
    if isinstance(space, Circle):
        start, length = read_arc(space, lower, upper)
        low = space.to_internal(np.array([start]))
        high = low + length / space.scale
    else:
        start, end = _end(space, lower, "lower", -np.inf), _end(space, upper, "upper", np.inf)
        if start > end:
            raise ValueError(f"`lower` ({start:g}) is above `upper` ({end:g}). Swap them.")
        low, high = space.to_internal(np.array([[start], [end]]))
    return low, high


def _end(space: Space, value: Any, name: str, open_end: float) -> float:
    if isinstance(value, float | np.floating) and np.isinf(value):
        return float(value)
    return open_end if value is None else read_position(space, value, name)
