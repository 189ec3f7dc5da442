"""Values of y as people read them: clock times, bearings, and no needless digits."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.spaces import Circle, Space


def clock_text(hours: float, seconds: bool = False) -> str:
    if seconds:
        minutes, rest = divmod(round(3600 * hours), 60)
        return f"{clock_text(minutes / 60)}:{rest:02d}"
    minutes = round(hours * 60) % 1440
    return f"{minutes // 60:02d}:{minutes % 60:02d}"


def degree_sign(circle: Circle) -> str:
    """Empty for other units. A period of 180 is that of axes."""
    return "°" * (circle.name in ("degrees", "compass") or circle.period == 180)


def reading_text(space: Space, x: float) -> str:
    """An internal value in the user's units, with enough digits to place it among the data."""
    y, near = space.from_internal(np.array([x, x + 0.05]))
    if isinstance(space, Circle):
        angle = float(space.canonical(y))
        return clock_text(angle) if space.name == "hours" else f"{angle:.3g}"
    if not (y and np.isfinite(near) and near > y):
        return f"{y:.3g}"
    digits = np.floor(np.log10(abs(y))) - np.floor(np.log10(near - y)) + 1
    return f"{y:.{int(max(digits, 3))}g}"


def angle_texts(circle: Circle, values: Floats, decimals: int | None = None) -> list[str]:
    """An estimate and the ends of its interval, by default with the digits that its width needs."""
    width = min(np.ptp(values) or np.inf, circle.period / 10)
    if circle.name == "hours":
        return [clock_text(value, seconds=width < 2 / 60) for value in values]
    if decimals is None:
        decimals = int(np.clip(np.ceil(np.log10(5 / width)), 0, 6))
    # Rounding first keeps 359.7 from showing as 360.
    rounded = circle.canonical(circle.canonical(values).round(decimals)) + 0.0
    return [f"{value:.{decimals}f}{degree_sign(circle)}" for value in rounded]
