"""Where a height above a value of y lands: on flat axes, or outside a circle."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from stanmix.arrays import Complexes, Floats
from stanmix.model.spaces import Circle, Line, Space
from stanmix.plots.dial import Dial, round_axes
from stanmix.plots.style import POINT_BUDGET, number_labels, p9, plain, round_breaks, upright

# How far the greatest height reaches beyond the unit circle.
_RISE = 1.2


def density_title(space: Space, y_name: str) -> str:
    if isinstance(space, Circle):
        return f"Density per {Dial(space).unit}"
    return f"Density of ln {y_name}" if space.log else "Density"


def value_axis(space: Space, y_name: str, small: bool = False) -> list[Any]:
    """The horizontal axis, in the user's units, so that layers they add land rightly."""
    # Axis titles are labels because a scale's name would override the user's `+ labs(...)`.
    title = Dial(space).title if isinstance(space, Circle) and y_name == "y" else y_name
    return [_value_scale(space, small), p9.labs(x=plain(title))]


def _value_scale(space: Space, small: bool) -> Any:
    if isinstance(space, Line) and space.log:
        return p9.scale_x_log10(labels=number_labels, expand=(0.02, 0))
    if isinstance(space, Line):
        return p9.scale_x_continuous(
            breaks=lambda limits: round_breaks(limits, 5 if small else 7),
            labels=number_labels,
            expand=(0.02, 0),
        )
    dial = Dial(space)
    values, labels = dial.ticks()
    stride = 2 if small and len(values) % 2 == 0 else 1
    # `centre` may lie two turns either way.
    turns = [(turn * space.period + values)[::stride] for turn in range(-3, 3)]
    before = [label.replace("π", "\N{MINUS SIGN}π") if label == "π" else label for label in labels]
    if dial.in_degrees and not dial.is_compass:
        # Round 0, angles are signed. The turn before that is seldom in view.
        before = [
            text + "°" * labels[0].endswith("°") for text in number_labels(values - space.period)
        ]
    return p9.scale_x_continuous(
        breaks=list(np.concatenate(turns)),
        labels=before[::stride] * 3 + labels[::stride] * 3,
        expand=(0.07 if small else 0.02, 0),
    )


@dataclass(frozen=True)
class Flat:
    """Methods take internal values x, and heights up to about `top`."""

    space: Space
    top: float
    y_name: str

    def xy(self, x: Floats, height: Floats) -> tuple[Floats, Floats]:
        return self.space.from_internal(x), height

    def outline(self, x: Floats, height: Floats) -> Complexes:
        """The path as it looks, as complex numbers on a panel about 1 across."""
        shape: Complexes = (x - x[0]) / np.ptp(x) + 0.7j * height / self.top
        return shape

    def bars(self, bars: pd.DataFrame) -> Any:
        """A layer from rows of start, end, density and kind."""
        xmin, xmax = (self.space.from_internal(bars[end].to_numpy()) for end in ("start", "end"))
        mapping = p9.aes(xmin="xmin", xmax="xmax", ymin=0, ymax="density", fill="kind")
        return p9.geom_rect(mapping, bars.assign(xmin=xmin, xmax=xmax), color="white", size=0.15)

    def axes(self, title: str, small: bool) -> list[Any]:
        heights = p9.scale_y_continuous(
            breaks=lambda limits: round_breaks(limits, 5),
            labels=number_labels,
            expand=(0.01, 0, 0.04, 0),
        )
        limits = p9.expand_limits(y=[0, self.top])
        return [
            *value_axis(self.space, self.y_name, small),
            heights,
            p9.labs(y=upright(title, small)),
            limits,
        ]


@dataclass(frozen=True)
class Round:
    """The same, with heights as distances beyond the unit circle."""

    dial: Dial
    top: float
    reach: ClassVar[float] = 1.08 + _RISE

    def radius(self, height: Floats) -> Floats:
        return 1 + _RISE * height / self.top

    def xy(self, x: Floats, height: Floats) -> tuple[Floats, Floats]:
        return self.dial.xy(x, self.radius(height))

    def outline(self, x: Floats, height: Floats) -> Complexes:
        shape: Complexes = self.radius(height) * np.exp(1j * x) / (2 + 2 * _RISE)
        return shape

    def bars(self, bars: pd.DataFrame) -> Any:
        shapes = bars[bars["density"] > 0]
        shapes = shapes.assign(inner=1.0, outer=self.radius(shapes["density"].to_numpy()))
        wedges = self.dial.wedges(shapes, POINT_BUDGET // 4)
        mapping = p9.aes("x", "y", group="piece", fill="kind")
        return p9.geom_polygon(mapping, wedges, color="white", size=0.15)

    def axes(self, quietest: float, small: bool) -> list[Any]:
        """The dial, with rings of equal height labelled at the angle `quietest`."""
        heights = np.array(round_breaks((self.top / 50, self.top), 2 if small else 3))
        radii = self.radius(heights)
        return [
            self.dial.rings(radii, "#E4E4E4"),
            self.dial.ring_labels(radii, heights, quietest),
            *self.dial.face(small),
            *round_axes(self.reach),
        ]


type Canvas = Flat | Round
