"""How a circle's units are turned and labelled, and shapes drawn round it.

plotnine has no polar coordinates, so round plots are polygons on fixed, hidden axes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.model.position_text import angle_texts, clock_text, degree_sign
from stanmix.model.spaces import TURN, UNITS, Circle
from stanmix.parsing.readings import COMPASS_POINTS
from stanmix.plots.style import GREY, INK, LIGHT_GREY, number_labels, p9, round_breaks

_RADIANS = [
    label.replace("-", "\N{MINUS SIGN}")
    for label in ("0", "π/4", "π/2", "3π/4", "π", "-3π/4", "-π/2", "-π/4")
]
_DEGREES = [f"{angle}°" for angle in range(0, 360, 45)]
_LABELS = {
    "radians": _RADIANS,
    "degrees": _DEGREES,
    "axes": _DEGREES,
    "compass": COMPASS_POINTS[::2],
    "hours": [clock_text(hour) for hour in range(0, 24, 3)],
}
# In seconds.
_CLOCK_STEPS = [1, 2, 5, 10, 15, 30] + [
    60 * n for n in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
]
_TITLES = {"radians": "Angle", "degrees": "Angle", "compass": "Bearing", "hours": "Time of day"}
_UNITS = {"radians": "radian", "degrees": "degree", "compass": "degree", "hours": "hour"}
# Axes repeat every half turn, and a rose shows them on a whole one.
_WHOLE_TURNS = {180: Circle(360, name="axes"), round(np.pi, 3): UNITS["radians"]}
# The radius of a rose's outer circle, just beyond its longest sector.
RIM = 1.03


@dataclass(frozen=True)
class Dial:
    """Angles here are internal: radians from the units' zero, in the units' own direction."""

    circle: Circle

    @property
    def is_clock(self) -> bool:
        return self.circle.name == "hours"

    @property
    def is_compass(self) -> bool:
        return self.circle.name == "compass"

    @property
    def title(self) -> str:
        return _TITLES.get(self.circle.name, "y")

    @property
    def unit(self) -> str:
        return _UNITS.get(self.circle.name, "unit")

    @property
    def whole(self) -> Dial:
        """For axes, the dial of the whole turn that holds both their ends; otherwise itself."""
        return Dial(_WHOLE_TURNS.get(round(self.circle.period, 3), self.circle))

    @property
    def ends(self) -> int:
        return 1 if self.whole == self else 2

    def on_face(self, angle: Any, end: int) -> Any:
        """Where one end of an angle lies on the `whole` dial."""
        return (angle + end * TURN) / self.ends

    @property
    def in_degrees(self) -> bool:
        return bool(degree_sign(self.circle)) or self.circle.name == "axes"

    def text(self, value: float) -> str:
        return clock_text(value) if self.is_clock else f"{value:.4g}" + "°" * self.in_degrees

    def estimate_texts(self, values: Floats) -> list[str]:
        """An estimate and the ends of its interval, with the digits that its width calls for."""
        return [text.replace("-", "\N{MINUS SIGN}") for text in angle_texts(self.circle, values)]

    def labels(self, breaks: Iterable[float]) -> list[str]:
        """For `breaks`. Clock times and bearings read as usual on any turn; radians run on."""
        values = np.array(list(breaks), float).round(9)
        if self.is_clock:
            seconds = bool((np.rint(3600 * values) % 60).any())
            return [clock_text(value, seconds) for value in values]
        if self.circle.name != "radians":
            values = (values % self.circle.period).round(9)
        return [text + "°" * self.in_degrees for text in number_labels(values)]

    def ticks(self) -> tuple[Floats, list[str]]:
        """Positions in [0, period), in the user's units, and their labels."""
        period = self.circle.period
        if labels := _LABELS.get(self.circle.name):
            return np.arange(len(labels)) * period / len(labels), labels
        parts = next((n for n in (12, 8, 10, 7, 6, 4) if period % n == 0), None)
        if parts:
            values = np.arange(parts) * period / parts
        else:
            values = np.array(round_breaks((0, 0.95 * period), 8))
        return values, number_labels(values)

    def breaks(self, limits: tuple[float, float], most: int = 7) -> list[float]:
        """Round values along a straight axis that may span any part of a turn, or several."""
        low, high = limits
        steps = [seconds / 3600 for seconds in _CLOCK_STEPS] * self.is_clock
        steps = [15, 30, 45, 90, 180] if self.in_degrees and high - low > 10 * most else steps
        if step := next((step for step in steps if high - low < most * step), 0):
            return list(step * np.arange(np.ceil(low / step), np.floor(high / step) + 1))
        return round_breaks(limits, most - 1)

    def xy(self, angle: Floats, radius: Floats | float) -> tuple[Floats, Floats]:
        along, across = radius * np.cos(angle), radius * np.sin(angle)
        anticlockwise_from_right = self.circle.name in ("radians", "degrees")
        return (along, across) if anticlockwise_from_right else (across, along)

    def table(self, angle: Floats, radius: Floats | float, **columns: Any) -> pd.DataFrame:
        x, y = self.xy(angle, radius)
        return pd.DataFrame({"x": x, "y": y, **columns})

    def wedges(self, shapes: pd.DataFrame, budget: int) -> pd.DataFrame:
        """A polygon, numbered by `piece`, for each row of start, end, inner and outer."""
        widest = np.max((shapes["end"] - shapes["start"]).to_numpy(), initial=0)
        steps = max(2, min(int(widest / np.radians(4)) + 2, budget // (2 * len(shapes) + 1)))
        along = np.linspace(0, 1, steps)
        corners = shapes.iloc[np.repeat(np.arange(len(shapes)), 2 * steps)].reset_index(drop=True)
        share = np.tile(np.append(along, along[::-1]), len(shapes))
        outside = np.tile(np.repeat([True, False], steps), len(shapes))
        angle = corners["start"] + share * (corners["end"] - corners["start"])
        x, y = self.xy(angle.to_numpy(), np.where(outside, corners["outer"], corners["inner"]))
        return corners.assign(x=x, y=y, piece=corners.index // (2 * steps))

    def rings(self, radii: Any, colour: str = LIGHT_GREY, panels: Any = None) -> Any:
        """In every panel, or each in its own row of the table `panels`."""
        angle = np.linspace(0, TURN, 91 if len(radii) < 20 else 37)
        ring = np.repeat(np.arange(len(radii)), len(angle))
        rings = self.table(np.tile(angle, len(radii)), np.asarray(radii)[ring], ring=ring)
        rings = rings if panels is None else rings.join(panels, on="ring")
        return p9.geom_path(p9.aes("x", "y", group="ring"), rings, color=colour, size=0.35)

    def ring_labels(self, radii: Floats, values: Any, angle: Any, panels: Any = None) -> Any:
        labels = self.table(np.full(len(radii), angle), radii, text=number_labels(values))
        labels, size = (labels, 7) if panels is None else (labels.join(panels), 6)
        return p9.geom_text(p9.aes("x", "y", label="text"), labels, size=size, color="#444444")

    def spokes(self, inner: float, outer: float, colour: str = LIGHT_GREY) -> Any:
        angle = self.ticks()[0] / self.circle.scale
        xend, yend = self.xy(angle, outer)
        spokes = self.table(angle, inner, xend=xend, yend=yend)
        mapping = p9.aes("x", "y", xend="xend", yend="yend")
        return p9.geom_segment(mapping, spokes, color=colour, size=0.35)

    def tick_labels(self, radius: float, small: bool = False) -> Any:
        """Labels round the dial; on a small one, only every other."""
        values, labels = self.ticks()
        table = self.table(values / self.circle.scale, radius, text=labels)
        table = table.iloc[:: 2 if small and len(table) > 6 else 1]
        mapping = p9.aes("x", "y", label="text")
        return p9.geom_text(mapping, table, size=6.5 if small else 8.5, color=INK)

    def face(self, small: bool = False) -> list[Any]:
        """The unit circle labelled on its inside, which leaves the outside for the data."""
        return [self.rings([1], GREY), self.spokes(0.95, 1, GREY), self.tick_labels(0.74, small)]


def round_window(reach: float, below: float = 0) -> Any:
    """Equal axes that show `reach` from the centre, and more `below`."""
    return p9.coord_fixed(xlim=(-reach, reach), ylim=(-reach - below, reach), expand=False)


def round_axes(reach: float, below: float = 0) -> list[Any]:
    """The same, hidden."""
    hidden = ("axis_text", "axis_title", "axis_ticks", "panel_border", "strip_background")
    return [
        round_window(reach, below),
        p9.scale_x_continuous(breaks=[]),
        p9.scale_y_continuous(breaks=[]),
        p9.theme(**dict.fromkeys(hidden, p9.element_blank())),
    ]
