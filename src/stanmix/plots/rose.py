"""The rose diagram: a histogram of angles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats
from stanmix.data.points import Points
from stanmix.model.spaces import TURN, Circle
from stanmix.parsing import arguments
from stanmix.parsing.labels import label_titles
from stanmix.parsing.overrides import Accepted
from stanmix.plots import style
from stanmix.plots.angles import by_category, read_angles
from stanmix.plots.binning import cells_per_turn, circle_edges, counts_in
from stanmix.plots.dial import Dial, round_axes
from stanmix.plots.style import p9

_MOST_SECTORS = 120
_STACKS, _TALLEST_STACK = 72, 12
# Stacks stand on a ring outside the labels, and their dots are this far apart.
_STACK_BASE, _DOT_GAP = 1.32, 0.052


def plot_rose(
    data: Any,
    units: str | Circle | None = None,
    *,
    counts: Any = None,
    category: Any = None,
    sectors: int | None = None,
    radius: str = "area",
    points: bool = False,
    shade: Any = None,
    resolution: float | None = None,
    rounding: str | None = None,
    accept: Any = None,
) -> ggplot:
    """A rose of a column of angles or times, or of a circular fit's data.

    Args:
        category: A label for each row, by which the sectors are divided and coloured.
        sectors: How many; by default 24, or 16 on a compass, or one per rounding interval.
            A rounded value is shared among the sectors that its interval overlaps.
        radius: "area" makes a sector's area proportional to its count; "linear", its radius.
        points: Whether to stack the observations as dots round the outside.
        shade: An arc (from, to) to shade, or several by name: {"working hours": (9, 17)}.
        units, counts, resolution, rounding: As for `estimate`. A fit brings its own.
        accept: As for `estimate`.
    """
    if not isinstance(radius, str) or radius not in ("area", "linear"):
        raise ValueError(f'`radius` must be "area" or "linear"; got {radius!r}.')
    accepted = Accepted.read(accept)
    observations, dial = read_angles(data, units, counts, resolution, rounding, accepted)
    table, labels = by_category(observations, category, accepted)
    names = label_titles(labels) or ["Data"]
    edges = _sector_edges(dial, table, sectors)
    tallies = _tallies(table, len(names), edges)
    stacked, power = tallies.cumsum(axis=0), 0.5 if radius == "area" else 1.0
    most = stacked.max()

    kind, sector = np.nonzero(tallies)
    shapes = {
        "category": style.in_order(kind, names),
        "count": tallies[kind, sector],
        "start": edges[sector],
        "end": edges[sector + 1],
        "inner": (np.maximum(stacked - tallies, 0)[kind, sector] / most) ** power,
        "outer": (stacked[kind, sector] / most) ** power,
    }
    wedges = dial.wedges(pd.DataFrame(shapes), style.POINT_BUDGET // 2)
    levels = np.array([n for n in style.round_breaks((0.5, most), 4) if n % 1 == 0] or [most])
    rings = (levels / most) ** power
    crowding = stacked[-1] + np.roll(stacked[-1], 1) + np.roll(stacked[-1], -1)
    quietest = edges[crowding.argmin()] + TURN / len(crowding) / 2

    colours = style.colours_for(names) if labels else {"Data": style.SKY}
    shading, shade_note = _shading(dial, shade)
    dots: list[Any] = []
    dot_note, reach = "", 1.25
    if arguments.flag(points, "points"):
        dots, dot_note, reach = _stacked_dots(dial, table, names, colours)
    scale_note = f"{'Area' if radius == 'area' else 'Radius'} shows count"
    petals = p9.aes("x", "y", group="piece", fill="category")
    return style.assemble(
        [scale_note, dot_note, shade_note],
        [*shading, dial.spokes(0, 1.03), dial.rings(rings), dial.rings([1.03], style.GREY)],
        p9.geom_polygon(petals, wedges, color="white", size=0.3, alpha=0.9),
        [dial.ring_labels(rings, levels, quietest), dial.tick_labels(1.17), *dots],
        style.keyed(p9.scale_fill_manual, colours, shown=names if labels else []),
        p9.guides(fill=style.legend_rows(names) if labels else "none"),
        [*round_axes(reach + 0.06), *style.panels("", 1, square=True)],
    )


def _sector_edges(dial: Dial, table: Points, sectors: Any) -> Floats:
    if sectors is None:
        cells = cells_per_turn(table)
        if 2 <= cells <= 36 and not (dial.is_clock and 24 % cells):
            if not (dial.is_clock or dial.is_compass):
                return circle_edges(table, 0, cells)
            sectors = cells
        else:
            sectors = 16 if dial.is_compass else 24
    sectors = arguments.whole_number(sectors, "sectors", 2, _MOST_SECTORS)
    first = 0 if dial.is_clock else -TURN / sectors / 2
    return np.linspace(first, first + TURN, sectors + 1)


def _tallies(table: Points, categories: int, edges: Floats) -> Floats:
    """(categories, bins)"""
    return np.array([counts_in(table[table.cell == j], edges) for j in range(categories)])


def _shading(dial: Dial, shade: Any) -> tuple[list[Any], str]:
    arcs = shade if isinstance(shade, Mapping) else {} if shade is None else {"": shade}
    if not arcs:
        return [], ""
    circle, shapes, notes = dial.circle, [], []
    for name, ends in arcs.items():
        start, length = circle.arc(*arguments.pair(ends, "shade"))
        shapes.append((start / circle.scale, (start + length) / circle.scale, 0, 1.03))
        span = f"{dial.text(start)} to {dial.text((start + length) % circle.period)}"
        notes.append(f"{name} ({span})" if name else span)
    wedges = dial.wedges(pd.DataFrame(shapes, columns=["start", "end", "inner", "outer"]), 400)
    layer = p9.geom_polygon(p9.aes("x", "y", group="piece"), wedges, fill=style.GREY, alpha=0.2)
    return [layer], f"Shaded: {', '.join(notes)}"


def _stacked_dots(
    dial: Dial, table: Points, names: list[str], colours: dict[str, str]
) -> tuple[list[Any], str, float]:
    """The layers, a note on what a dot stands for, and how far out they reach."""
    edges = circle_edges(table, 0 if dial.is_clock else -TURN / _STACKS / 2, _STACKS)
    stacked = _tallies(table, len(names), edges).cumsum(axis=0)
    each = int(np.ceil(stacked.max() / _TALLEST_STACK))
    # Rounding up keeps a lone observation in sight.
    tops = np.ceil(stacked / each - 1e-6)
    stack, level = np.nonzero(np.arange(_TALLEST_STACK) < tops[-1][:, None])
    kind = (level >= tops[:, stack]).sum(axis=0)
    radius = _STACK_BASE + _DOT_GAP * (level + 0.7)
    angle = (edges[stack] + edges[stack + 1]) / 2
    dots = dial.table(angle, radius, category=style.in_order(kind, names))
    layers = [
        dial.rings([_STACK_BASE]),
        p9.geom_point(p9.aes("x", "y", color="category"), dots, size=2, stroke=0),
        style.keyed(p9.scale_color_manual, colours, shown=[]),
    ]
    return layers, f"A dot is up to {each:,} observations" * (each > 1), radius.max()
