"""A density's peaks, marked above it and labelled with their positions and intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.model.mixture import Mixture
from stanmix.model.peaks import LIKELY, SURE, peak_table
from stanmix.model.position_text import reading_text
from stanmix.model.spaces import TURN, Circle, Line, Space
from stanmix.parsing.labels import places_of
from stanmix.plots.canvas import Canvas, Flat, Round
from stanmix.plots.dial import Dial, round_window
from stanmix.plots.scene import MOST_PANELS, Scene
from stanmix.plots.style import GREY, INK, p9
from stanmix.results.fit import Fit

_ARC_POINTS = 12


@dataclass(frozen=True)
class Peaks:
    table: pd.DataFrame  # panel, text, sure, and the internal x, low and high, with x in the window
    scene: Scene
    notes: list[str]

    @classmethod
    def of(cls, model: Fit | Mixture, scene: Scene, prob: float, accept: Any) -> Peaks:
        space, certain = scene.ensemble.space, len(scene.ensemble) == 1
        every = _peaks_by_panel(model, scene, prob, accept)
        table = every[every["probability"] >= LIKELY].reset_index(drop=True)
        y = table[["position", "lower", "upper"]].to_numpy(float)
        x = y / space.scale if space.circular else space.to_internal(y)
        x = x + scene.in_window(x[:, :1]) - x[:, :1]
        texts = [
            _text(space, own, chance, certain)
            for own, chance in zip(y, table["probability"], strict=True)
        ]
        table = table.assign(x=x[:, 0], low=x[:, 1], high=x[:, 2], text=texts)
        table["sure"] = table["probability"].round(2) >= SURE
        notes = [] if certain else [f"Peaks: median and {100 * prob:g}% interval"]
        if not table["sure"].all():
            how_likely = f"under {SURE:g}" if scene.small else "P"
            notes.append(f"Open: a peak with probability {how_likely}")
        if unmarked := len(every) - len(table):
            notes.append(f"Not marked: {unmarked} with a probability under {LIKELY:g}")
        if isinstance(space, Line) and space.log:
            notes.append("Peaks are of the density per unit, so they lie left of the curve's")
        return cls(table.sort_values("x"), scene, notes)

    def layers(self, canvas: Canvas, window: tuple[float, float]) -> list[Any]:
        if self.table.empty:
            return []
        table, height = self.table, 1.05 * canvas.top
        if isinstance(canvas, Round):
            spans, labels = table, self._round_labels(self._labelled(table), canvas)
        else:
            if canvas.space.circular:
                # Rounded data may have moved the window's ends a little.
                turns = TURN * np.floor((table["x"] - window[0]) / TURN)
                table = table.assign(**{end: table[end] - turns for end in ("x", "low", "high")})
            table = table[table["x"].between(*window)]
            spans = _cut_at(window, table, canvas.space.circular)
            labels = self._flat_labels(self._labelled(table), canvas, window)

        def placed(rows: pd.DataFrame, x: Any, up: float, **more: Any) -> pd.DataFrame:
            across, upward = canvas.xy(np.asarray(x), np.full(len(rows), up))
            return self.scene.placed(rows.assign(x=across, y=upward, **more))

        along = np.linspace(spans["low"], spans["high"], _ARC_POINTS).T.ravel()
        piece = np.repeat(np.arange(len(spans)), _ARC_POINTS)
        bars = placed(spans.iloc[piece][["panel"]].reset_index(drop=True), along, height, bar=piece)
        feet = placed(table, table["x"], 0)
        dots = placed(table, table["x"], height, xend=feet["x"], yend=feet["y"])
        stems = p9.aes("x", "y", xend="xend", yend="yend")
        return [
            p9.geom_segment(stems, dots, color=GREY, linetype="dotted", size=0.4),
            p9.geom_path(p9.aes("x", "y", group="bar"), bars, color=INK, size=0.6),
            *(
                p9.geom_point(
                    p9.aes("x", "y"),
                    own,
                    color=INK,
                    fill=INK if sure else "white",
                    size=1.6,
                    stroke=0.5,
                )
                for sure, own in dots.groupby("sure")
            ),
            *labels,
        ]

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A smooth curve has several doubtful peaks, which a small panel has no room to label."""
        return table[table["sure"]] if self.scene.small else table

    def _label_layer(self, table: pd.DataFrame, **look: Any) -> Any:
        size = 6.5 if self.scene.small else 8
        mapping = p9.aes("x", "y", label="text")
        return p9.geom_text(mapping, self.scene.placed(table), size=size, color=INK, **look)

    def _round_labels(self, table: pd.DataFrame, canvas: Round) -> list[Any]:
        """As a list under the dial, since labels round it would leave it little room."""
        if (table := table.sort_values("position")).empty:
            return []
        texts = table["text"].str.replace("\n", " ", n=1).str.replace("\n", ", ")
        lists = ("Peak at " + texts).groupby(table["panel"])
        places = lists.agg("\n".join).reset_index().assign(x=0, y=-canvas.reach - 0.05)
        room = lists.size().max() * (0.3 if self.scene.small else 0.17) + 0.1
        return [self._label_layer(places, va="top"), round_window(canvas.reach + 0.04, room)]

    def _flat_labels(
        self, table: pd.DataFrame, canvas: Flat, window: tuple[float, float]
    ) -> list[Any]:
        """Inside the panel, and one above another where they would collide."""
        if table.empty:
            return []
        small, span = self.scene.small, window[1] - window[0]
        lines = [text.split("\n") for text in table["text"]]
        half = np.array([max(map(len, one)) + 1 for one in lines]) * span / (80 if small else 160)
        x = np.clip(table["x"].to_numpy(), window[0] + half, window[1] - half)
        lanes, ends = np.zeros(len(x)), dict[tuple[int, int], float]()
        for row, panel in enumerate(table["panel"]):
            lane = next(
                n for n in range(len(x)) if ends.get((panel, n), -np.inf) < x[row] - half[row]
            )
            lanes[row], ends[panel, lane] = lane, x[row] + half[row]
        # The share of the panel's height that a lane takes, and so its height in `top`s.
        count = lanes.max() + 1
        share = min(max(map(len, lines)) * (0.075 if small else 0.047), 0.7 / count)
        step = 1.09 * share / (1 - count * share)
        heights = canvas.top * (1.09 + step * lanes)
        places = table.assign(x=canvas.space.from_internal(x), y=heights)
        return [
            self._label_layer(places, va="bottom"),
            p9.expand_limits(y=heights.max() + step * canvas.top),
        ]


def _peaks_by_panel(model: Fit | Mixture, scene: Scene, prob: float, accept: Any) -> pd.DataFrame:
    if isinstance(model, Fit):
        if len(model.population(scene.by).groups) <= MOST_PANELS:
            table = model.peaks(prob, by=list(scene.by), accept=accept)
            if not scene.by:
                return table.assign(panel=0)
            panel = places_of(table.index.droplevel(-1), scene.ensemble.groups)
            return table.assign(panel=panel)[panel >= 0]
        # `peaks` would spend its time on the groups that aren't shown.
        model.checked_population(scene.by, "shape", accept)
    return pd.concat(
        peak_table(scene.panel(panel).ensemble, prob).assign(panel=panel)
        for panel in range(scene.count)
    )


def _text(space: Space, values: Floats, chance: float, certain: bool) -> str:
    """Of a position and the ends of its interval, in the user's units."""
    if isinstance(space, Circle):
        middle, lower, upper = Dial(space).estimate_texts(values)
    else:
        middle, lower, upper = (reading_text(space, x) for x in space.to_internal(values))
    doubt = f"\nP = {chance:.2f}" * (round(chance, 2) < SURE)
    return middle if certain else f"{middle}\n({lower} to {upper}){doubt}"


def _cut_at(window: tuple[float, float], table: pd.DataFrame, circular: bool) -> pd.DataFrame:
    """The parts of the intervals in view. On a circle, what leaves one end enters the other."""
    parts = pd.concat(
        table.assign(**{end: (table[end] + turn).clip(*window) for end in ("low", "high")})
        for turn in ((0, -TURN, TURN) if circular else (0,))
    )
    return parts[parts["high"] > parts["low"]]
