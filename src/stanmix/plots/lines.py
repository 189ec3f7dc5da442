"""Curves over a scene: a posterior mean with its band or draws, and named mixtures."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, evenly
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.model.regression import GROUP
from stanmix.model.spaces import TURN
from stanmix.parsing import arguments
from stanmix.parsing.labels import find_labels, label_text
from stanmix.plots.canvas import Canvas
from stanmix.plots.scene import Scene
from stanmix.plots.style import GREY, INK, POINT_BUDGET, VERMILION, in_order, keyed, legend_rows, p9
from stanmix.results.fit import Fit
from stanmix.results.summaries import interval_levels

BAND_DRAWS = 500
# Vertices for one curve: too few to draw, enough to look smooth, and more than anyone can see.
_TOO_FEW, _ENOUGH, _PLENTY = 12, 40, 200
_NAMED_COLOURS = (INK, VERMILION, "#882255", GREY)
_NAMED_DASHES = ("dashed", "dashdot", "dotted")


@dataclass(frozen=True)
class Curve:
    """One legend entry's heights along a grid, in every panel."""

    name: str
    colour: str
    means: Floats  # (L, panels, N): a line, or one for each component of a named mixture
    around: Floats  # (M, panels, N): a band's two edges, or some draws, or nothing
    dashes: str = "solid"

    @classmethod
    def single(cls, name: str, colour: str, mean: Floats, dashes: str = "solid") -> Curve:
        means = mean.reshape(-1, *mean.shape[-2:])
        return cls(name, colour, means, means[:0], dashes)


@dataclass(frozen=True)
class Uncertainty:
    """How a posterior's spread is shown: by `draws` curves or, if that is 0, by a band."""

    draws: int
    prob: float
    certain: bool

    @classmethod
    def read(cls, scene: Scene, draws: Any, prob: Any, spread: int, single: int) -> Uncertainty:
        """For a plot whose panels have `spread` curves with uncertainty and `single` without."""
        prob, members = arguments.probability(prob, "prob"), len(scene.ensemble)
        if draws is None:
            return cls(0, prob, members == 1)
        wanted = arguments.whole_number(draws, "draws", 1, arguments.MAX_CELLS)
        room = (POINT_BUDGET // (_ENOUGH * scene.count) - single) // spread - 1
        return cls(min(wanted, members, BAND_DRAWS, max(room, 2)), prob, members == 1)

    def describe(self, scene: Scene) -> str:
        if self.certain:
            return scene.name
        draws = f"{self.draws} draw{'s' * (self.draws > 1)}"
        return f"{scene.name} mean and {draws if self.draws else f'{100 * self.prob:g}% interval'}"

    def curve(self, name: str, colour: str, heights: Floats) -> Curve:
        """From heights (B, panels, N)."""
        if self.certain:
            return Curve.single(name, colour, heights[0])
        if self.draws:
            around = heights[evenly(len(heights), self.draws)]
        else:
            around = np.quantile(heights, interval_levels(self.prob), axis=0)
        return Curve(name, colour, heights.mean(axis=0, keepdims=True), around)


def quantiles(draws: Floats, levels: list[float], method: Any = "linear") -> Floats:
    """Over the first axis, of the draws that have a value; NaN where none has."""
    if not np.isnan(draws).any():
        return np.asarray(np.quantile(draws, levels, axis=0, method=method))
    empty = np.isnan(draws).all(axis=0)
    found = np.nanquantile(np.where(empty, 0, draws), levels, axis=0, method=method)
    return np.where(empty, np.nan, found)


def read_curves(curves: Any, scene: Scene) -> dict[str, Ensemble]:
    """Named mixtures on the scene's internal scale, each with weights for every panel."""
    if curves is None:
        return {}
    if not isinstance(curves, Mapping):
        raise ValueError(
            f"`curves` must be a dict of names and Mixtures; got a {type(curves).__name__}. "
            'Pass curves={"truth": mixture}.'
        )
    named, shown = {}, scene.ensemble
    for name, mixture in curves.items():
        argument = f"curves[{name!r}]"
        if not isinstance(mixture, Mixture | Fit):
            raise ValueError(
                f"`{argument}` must be a Mixture or a Fit; got a {type(mixture).__name__}. "
                "For a simulation or a maximum-likelihood result, pass its `.mixture`."
            )
        try:
            ensemble = _ensemble_for(mixture, scene).on_scale_of(shown.space)
        except ValueError as error:
            raise ValueError(f"`{argument}` can't be drawn here. {error}") from None
        if ensemble.groups and shown.groups:
            if lacking := {*map(label_text, shown.groups)} - {*map(label_text, ensemble.groups)}:
                raise ValueError(
                    f"`{argument}` lacks the group {min(lacking)!r}. "
                    "Give it weights for every group shown, or choose others with `groups`."
                )
            places = find_labels(shown.groups, ensemble.groups, argument)
        else:
            ensemble, places = ensemble.pooled(), np.zeros(scene.count, np.intp)
        named[str(name)] = ensemble.only(places)
    return named


def _ensemble_for(mixture: Mixture | Fit, scene: Scene) -> Ensemble:
    if isinstance(mixture, Mixture):
        return mixture.ensemble
    by = scene.by if scene.by != (GROUP,) else mixture.default_by(None, True)
    return mixture.population(by).thinned(BAND_DRAWS).ensemble()


def named_curves(heights: Mapping[str, Floats]) -> list[Curve]:
    looks = zip(cycle(_NAMED_COLOURS), cycle(_NAMED_DASHES))
    return [
        Curve.single(name, colour, mean, dashes)
        for (name, mean), (colour, dashes) in zip(heights.items(), looks, strict=False)
    ]


def fine_grid(window: tuple[float, float], ensembles: list[Ensemble]) -> Floats:
    """Internal values across the window, closer together where a component is narrow."""
    low, high = window
    x = np.concatenate([ensemble.central().grid(60)[0] for ensemble in ensembles])
    if ensembles[0].space.circular:
        x = low + (x - low) % TURN
    return np.union1d(np.linspace(low, high, 300), x[(x > low) & (x < high)])


def curve_layers(
    scene: Scene,
    canvas: Canvas,
    x: Floats,
    curves: list[Curve],
    uncertainty: Uncertainty,
    title: str = "",
) -> list[Any]:
    names = [curve.name for curve in curves]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"`curves` uses the name {twice!r}, which the plot needs. Rename it.")
    paths = scene.count * sum(len(curve.means) + len(curve.around) for curve in curves)
    if (vertices := min(POINT_BUDGET // paths, _PLENTY)) < _TOO_FEW:
        raise ValueError(
            f"That would be {paths:,} curves, too many to read. Choose fewer `groups` or `curves`."
        )
    means, around = [], []
    for number, curve in enumerate(curves):
        for panel in range(scene.count):
            for one in curve.means[:, panel]:
                means.append((number, panel, _path(canvas, x, one, vertices)))
            edges = [_path(canvas, x, one, vertices) for one in curve.around[:, panel]]
            if edges and not uncertainty.draws:
                edges = [np.vstack([edges[0], edges[1][::-1]])]
            around += [(number, panel, path) for path in edges]

    def table(pieces: list[tuple[int, int, Floats]]) -> pd.DataFrame:
        numbers, places, xy = zip(*pieces, strict=True)
        piece = np.repeat(np.arange(len(xy)), [len(path) for path in xy])
        columns = {"curve": in_order(np.array(numbers)[piece], names), "piece": piece}
        frame = pd.DataFrame(np.vstack(xy), columns=["x", "y"])
        return scene.placed(frame.assign(**columns, panel=np.array(places)[piece]))

    layers: list[Any] = []
    if around and uncertainty.draws:
        mapping = p9.aes("x", "y", group="piece", color="curve")
        alpha = min(0.5, 1.3 / np.sqrt(uncertainty.draws))
        layers.append(
            p9.geom_path(mapping, table(around), alpha=alpha, size=0.3, show_legend=False)
        )
    elif around:
        mapping = p9.aes("x", "y", group="piece", fill="curve")
        layers.append(p9.geom_polygon(mapping, table(around), alpha=0.25, show_legend=False))
    mapping = p9.aes("x", "y", group="piece", color="curve", linetype="curve")
    return [
        *layers,
        p9.geom_path(mapping, table(means), size=0.65, linejoin="round"),
        keyed(p9.scale_color_manual, {curve.name: curve.colour for curve in curves}, title),
        keyed(p9.scale_linetype_manual, {curve.name: curve.dashes for curve in curves}, title),
        p9.guides(color=legend_rows(names), linetype=legend_rows(names)),
        p9.theme(legend_key_width=22),
    ]


def _path(canvas: Canvas, x: Floats, height: Floats, vertices: int) -> Floats:
    """(M, 2): at most that many points of the curve, crowded where it bends."""
    steps = np.diff(canvas.outline(x, height))
    length = (np.abs(steps[1:]) + np.abs(steps[:-1])) / 2
    bend = np.abs(np.angle(steps[1:] * steps[:-1].conj()))
    # Spacing as curvature to the power -1/2 makes every chord stray equally from the curve.
    effort = np.cumsum(np.sqrt(bend * length) + 0.2 * length)
    inside = 1 + np.searchsorted(effort, np.linspace(0, effort[-1], vertices - 1)[1:-1])
    kept = np.unique([0, *inside, height.argmax(), len(x) - 1])
    return np.column_stack(canvas.xy(x[kept], height[kept]))
