"""A scene's data as bars, on the scale of a density."""

from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, tally
from stanmix.data.points import Points
from stanmix.parsing import arguments
from stanmix.plots.binning import circle_edges, counts_in, extents, line_edges
from stanmix.plots.scene import Scene
from stanmix.plots.style import LIGHT_GREY, POINT_BUDGET

DATA, CENSORED = "Data", "Censored"
BAR_COLOURS = {DATA: LIGHT_GREY, CENSORED: "#9A9A9A"}
_FEW_ROWS = 5


def histogram(scene: Scene, bins: Any) -> pd.DataFrame:
    """A row per panel and bin: its ends `low` and `high`, `count`, `kind`, and its bar.

    On the line the outer bins are unbounded, so that every row and all the model's mass is in
    some bin. A bar runs from `start` to `end`, and its `density` makes its area its share.
    """
    sample, sizes, space = scene.sample, scene.sizes, scene.ensemble.space
    # A bar of a round plot takes four points.
    most = min(200, POINT_BUDGET // (12 if space.circular else 4) // scene.count)
    if bins is None:
        usual = 3 * np.median(sizes[sizes > 0]) ** 0.4
        bins = min(most, (24 if usual < 60 else 48) if space.circular else int(min(usual + 3, 60)))
    bins = arguments.whole_number(bins, "bins", 2, most)
    by_panel = [sample[sample.cell == panel] for panel in range(scene.count)]
    if space.circular:
        edges = drawn = circle_edges(sample, scene.window[0], bins)
        counts = np.array([counts_in(points, edges) for points in by_panel])
    else:
        inner = line_edges(sample, *_measured_range(sample), bins)
        edges = np.concatenate([[-np.inf], inner, [np.inf]])
        counts = np.array([_with_tails(points, inner) for points in by_panel])
        drawn = _drawn_edges(inner, counts / np.maximum(sizes, 1)[:, None])
    censored = np.zeros(len(edges) - 1, bool)
    censored[[0, -1]] = (sample.side < 0).any(), (sample.side > 0).any()
    bars = {"low": edges[:-1], "high": edges[1:], "start": drawn[:-1], "end": drawn[1:]}
    table = pd.DataFrame({name: np.tile(values, scene.count) for name, values in bars.items()})
    table["kind"] = np.tile(np.where(censored, CENSORED, DATA), scene.count)
    table["panel"] = np.repeat(np.arange(scene.count), len(censored))
    table["count"] = counts.ravel()
    size, width = np.maximum(sizes, 1)[table["panel"]], table["end"] - table["start"]
    table["density_of_one"] = 1 / (size * width * space.scale)
    return scene.placed(table.assign(density=table["count"] * table["density_of_one"]))


def cut_to_scale(bars: pd.DataFrame, curves_top: float) -> tuple[pd.DataFrame, str]:
    """The bars and a note. Panels share an axis, so a tiny group's bars would flatten the rest."""
    heights = bars["density"].to_numpy()
    ceiling = 1.5 * heights[bars["count"] >= _FEW_ROWS].max(initial=curves_top)
    if heights.max() <= ceiling:
        return bars, ""
    note = f"The tallest bars hold under {_FEW_ROWS} rows, and are cut short"
    return bars.assign(density=np.minimum(heights, ceiling)), note


def censoring_key(scene: Scene) -> tuple[list[str], str]:
    """The legend entry and the note that censored bars need; ordinary ones need neither."""
    if not scene.sample.side.any():
        return [], ""
    return [CENSORED], "A censored bar's area is the share of rows beyond the limit"


def _measured_range(sample: Points) -> tuple[float, float]:
    """From limit to limit or, on a side with no censoring, to the last value."""
    low, high = extents(sample[sample.side == 0])
    lowest, highest = low.min(initial=sample.x.min()), high.max(initial=sample.x.max())
    start, end = _limit(sample, -1, lowest), _limit(sample, 1, highest)
    if start >= end:
        start, end = lowest, highest
    return (start, end) if start < end else (start - 0.05, end + 0.05)


def _limit(sample: Points, side: int, otherwise: float) -> float:
    """The innermost limit, since only inside it is every reading known.

    Limits that between them hold under 1% of the rows are passed over, or one stray reading
    such as "<100" would swallow the histogram.
    """
    censored = sample[sample.side == side]
    if not len(censored):
        return otherwise
    inside_out, counts = tally(side * censored.x, censored.count)
    strays = int(np.searchsorted(np.cumsum(counts), 0.01 * sample.total))
    return float(side * inside_out[min(strays, len(counts) - 1)])


def _with_tails(points: Points, edges: Floats) -> Floats:
    measured = points[points.side == 0]
    # NumPy closes only the last bin, which here must be the last finite one.
    closed = np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
    counts = counts_in(measured, np.concatenate([[-np.inf], closed, [np.inf]]))
    counts[0] += points.count[points.side < 0].sum()
    counts[-1] += points.count[points.side > 0].sum()
    return counts


def _drawn_edges(inner: Floats, shares: Floats) -> Floats:
    """Ends for the outer bars, wide enough that they don't tower over the rest."""
    widths, span = np.diff(inner), np.ptp(inner)
    tallest = max((shares[:, 1:-1] / widths).max(), 1e-12)
    needed = np.minimum(shares[:, [0, -1]].max(axis=0) / (0.8 * tallest), span / 3)
    below, above = np.maximum(needed, np.median(widths))
    return np.concatenate([[inner[0] - below], inner, [inner[-1] + above]])
