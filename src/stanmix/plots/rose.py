"""The rose diagram: a histogram of angles."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats
from stanmix.data.points import Points
from stanmix.model.positions import read_arc
from stanmix.model.spaces import TURN, Circle
from stanmix.parsing import arguments
from stanmix.parsing.labels import label_titles
from stanmix.parsing.overrides import CHECKS, Accepted
from stanmix.plots import mean_vectors, style
from stanmix.plots.angles import Panels, read_angles, read_panels
from stanmix.plots.binning import cells_per_turn, circle_edges, counts_in
from stanmix.plots.dial import RIM, Dial, round_axes
from stanmix.plots.scene import group_titles
from stanmix.plots.style import p9
from stanmix.results.description import MeanVector
from stanmix.results.fit import Fit

_MOST_SECTORS, _MOST_PETALS = 120, 2500
# How many stacks of dots go round a rose, the most dots in one, and how far apart those are.
_STACKS, _SMALL_STACKS = (72, 12, 0.052), (36, 5, 0.09)


def plot_rose(
    data: Any,
    units: str | Circle | None = None,
    *,
    counts: Any = None,
    category: Any = None,
    by: Any = None,
    groups: Any = None,
    mean: bool = False,
    prob: float = 0.95,
    sectors: int | None = None,
    radius: str = "area",
    points: bool = False,
    shade: Any = None,
    resolution: float | None = None,
    rounding: str | None = None,
    accept: Any = None,
) -> ggplot:
    """Plot a rose diagram, which is a round histogram of angles or times of day.

    Hours and compass bearings run clockwise from the top, and radians and degrees anticlockwise
    from the right. Axes, whose `Circle` has a period of 180 or pi, are drawn at both ends.

    Args:
        data: A column of angles or times, or a circular `Fit`, whose rows are drawn.
        units: `"radians"`, `"degrees"`, `"compass"`, `"hours"` or a `Circle`. A fit brings its own
            `units`, `counts`, `resolution` and `rounding`.
        counts: How many times each row was observed.
        category: A label for each row, by which the sectors are divided and coloured.
        by: What to draw a rose for each level of: a label for each row or, for a fit, the name
            of a column or a list of them. Each rose has its own scale.
        groups: Up to 24 of those levels to show; by default the 12 largest.
        mean: Whether to draw the mean vector. It points to the mean direction, and its length is
            the resultant length, with the rim at 1. An arc shows the direction's interval, or a
            dotted ring shows that it may point anywhere.
        prob: The probability of that interval. It is the posterior's for a fit, and otherwise a
            confidence interval.
        sectors: How many in a period; by default 24 round the dial, or 16 on a compass, or one
            per rounding interval. A rounded value is shared among those that it overlaps.
        radius: `"area"` makes a sector's area proportional to its count, and `"linear"` its radius.
        points: Whether to stack the observations as dots round the outside.
        shade: An arc to shade, `(from, to)`, or several by name, as in `{"night": (20, 6)}`.
        resolution: The step that values were rounded to; by default inferred from tied values.
        rounding: `"nearest"` or `"down"`. By default, only clock times count as rounded down.
        accept: The name of a check that refused these data, as for `estimate`; or `"misfit"`, to
            draw a fit's means although the levels' own counts contradict it.

    Returns:
        A plotnine `ggplot`, with a panel for each level of `by`.

    Example:
        >>> plot = sm.plot_rose(["N", "NE", "E", "SW"], counts=[4, 9, 3, 1], mean=True)
    """
    if not isinstance(radius, str) or radius not in ("area", "linear"):
        raise ValueError(f'`radius` must be "area" or "linear"; got {radius!r}.')
    accepted, prob = Accepted.read(accept, (*CHECKS, "misfit")), arguments.probability(prob, "prob")
    mean, points = arguments.flag(mean, "mean"), arguments.flag(points, "points")
    observations, dial = read_angles(data, units, counts, resolution, rounding, accepted)
    panels = read_panels(data, observations, category, by, groups, accepted)
    titles = zip(group_titles(panels.by, panels.levels), panels.points, strict=False)
    facets = style.Facets(
        [
            f"{title} (n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{own.total:,.0f})"
            for title, own in titles
        ]
    )
    names, face, small = label_titles(panels.categories) or ["Data"], dial.whole, facets.small
    colours = style.colours_for(names) if panels.categories else {"Data": style.SKY}

    edges = _sector_edges(dial, panels.points[0], sectors)
    tallies = _tallies(panels, len(names), edges)
    power = 0.5 if radius == "area" else 1.0
    rings, ring_labels = _rings(dial, tallies.sum(axis=1), edges, power, facets)
    shading, shade_note = _shading(dial, shade)
    notes = [f"{'Area' if radius == 'area' else 'Radius'} shows count"]
    notes[0] += ", on each panel's own scale" * small
    notes.append("Each axis is drawn at both ends" * (dial.ends > 1))

    # From the rim outwards: any arc, the labels, and any dots.
    labels_at = (1.28 if small and dial.is_clock else 1.17) + 0.06 * mean
    reach = labels_at + (0.25 if small else 0.14)
    below = (0.4 if small else 0.2) * mean
    extras: list[Any] = []
    if points:
        extras, dot_note, reach = _stacked_dots(dial, panels, colours, facets, reach + 0.08 * small)
        notes.append(dot_note)
    if mean:
        vectors, arc = _mean_vectors(data, panels, prob, accepted)
        extras += mean_vectors.vector_layers(dial, vectors, facets, reach - 0.08)
        doubled = " of doubled angles" * (dial.ends > 1)
        notes += [f"Arrow: mean vector, of length R{doubled} (the rim is 1)", arc]
    return style.assemble(
        [*notes, shade_note, panels.note],
        [*shading, face.spokes(0, RIM), rings, face.rings([RIM], style.GREY)],
        _petals(dial, tallies, edges, power, names, facets),
        [ring_labels, face.tick_labels(labels_at, small), *extras],
        style.keyed(p9.scale_fill_manual, colours, shown=names if panels.categories else []),
        p9.guides(fill=style.legend_rows(names) if panels.categories else "none"),
        round_axes(reach, below),
        facets.layout(square=True, taller=1 + 0.15 * small + below / 2),
    )


def _mean_vectors(
    data: Any, panels: Panels, prob: float, accepted: Accepted
) -> tuple[Sequence[MeanVector | None], str]:
    """One for each panel, and what their arcs are."""
    vectors: Sequence[MeanVector | None]
    if isinstance(data, Fit):
        accept = "misfit" if "misfit" in accepted else None
        vectors = mean_vectors.of_fit(data, panels.by, panels.levels, prob, accept)
        kind = "prior" if data.is_prior else "posterior"
    else:
        vectors, kind = mean_vectors.of_data(panels.points, prob), "confidence"
    unclear = any(one and one.arc is None for one in vectors)
    ring = ", or a dotted ring if it may point anywhere" * unclear
    return vectors, f"Arc: {100 * prob:g}% {kind} interval{ring}"


def _on_face(dial: Dial, shapes: pd.DataFrame, *angles: str) -> pd.DataFrame:
    """The rows with those columns as angles on the whole dial, once for each end."""
    ends = (
        shapes.assign(**{name: dial.on_face(shapes[name], end) for name in angles})
        for end in range(dial.ends)
    )
    return pd.concat(ends, ignore_index=True)


def _petals(
    dial: Dial, tallies: Floats, edges: Floats, power: float, names: list[str], facets: style.Facets
) -> Any:
    stacked, filled = tallies.cumsum(axis=1), np.nonzero(tallies)
    panel, kind, sector = filled
    if dial.ends * len(panel) > _MOST_PETALS:
        raise ValueError(
            f"That would be {dial.ends * len(panel):,} pieces of sectors, too many to read. "
            "Choose fewer `sectors` or `groups`, or merge some of `category`."
        )
    most = stacked.max(axis=(1, 2))[panel]
    shapes = {
        "panel": panel,
        "category": style.in_order(kind, names),
        "count": tallies[filled],
        "start": edges[sector],
        "end": edges[sector + 1],
        "inner": (np.maximum(stacked - tallies, 0)[filled] / most) ** power,
        "outer": (stacked[filled] / most) ** power,
    }
    table = facets.placed(_on_face(dial, pd.DataFrame(shapes), "start", "end"))
    mapping = p9.aes("x", "y", group="piece", fill="category")
    wedges = dial.whole.wedges(table, style.POINT_BUDGET // 2)
    return p9.geom_polygon(mapping, wedges, color="white", size=0.3, alpha=0.9)


def _rings(
    dial: Dial, totals: Floats, edges: Floats, power: float, facets: style.Facets
) -> tuple[Any, Any]:
    """Rings at round counts, and their labels where the (panels, sectors) totals are lowest."""
    rows = []
    for panel, own in enumerate(totals):
        breaks = style.round_breaks((0.5, own.max()), 3 if facets.small else 4)
        crowding = own + np.roll(own, 1) + np.roll(own, -1)
        quietest = dial.on_face(edges[crowding.argmin()] + TURN / len(own) / 2, 0)
        for count in [n for n in breaks if n % 1 == 0] or [own.max()]:
            rows.append((panel, count, (count / own.max()) ** power, quietest))
    table = facets.placed(pd.DataFrame(rows, columns=["panel", "count", "radius", "angle"]))
    radii, face = table["radius"].to_numpy(), dial.whole
    panels = table[["group"]] if facets.titles else None
    return (
        face.rings(radii, panels=panels),
        face.ring_labels(radii, table["count"], table["angle"].to_numpy(), panels),
    )


def _sector_edges(dial: Dial, table: Points, sectors: Any) -> Floats:
    if sectors is None:
        cells = cells_per_turn(table)
        if 2 <= cells <= 36 // dial.ends and not (dial.is_clock and 24 % cells):
            if not (dial.is_clock or dial.is_compass):
                return circle_edges(table, 0, cells)
            sectors = cells
        else:
            sectors = 16 if dial.is_compass else 24 // dial.ends
    sectors = arguments.whole_number(sectors, "sectors", 2, _MOST_SECTORS)
    first = 0 if dial.is_clock else -TURN / sectors / 2
    return np.linspace(first, first + TURN, sectors + 1)


def _tallies(panels: Panels, categories: int, edges: Floats) -> Floats:
    """(panels, categories, bins)"""
    return np.array(
        [[counts_in(own[own.cell == j], edges) for j in range(categories)] for own in panels.points]
    )


def _shading(dial: Dial, shade: Any) -> tuple[list[Any], str]:
    arcs = shade if isinstance(shade, Mapping) else {} if shade is None else {"": shade}
    if not arcs:
        return [], ""
    circle, shapes, notes = dial.circle, [], []
    for name, ends in arcs.items():
        start, length = read_arc(circle, *arguments.pair(ends, "shade"))
        shapes.append((start / circle.scale, (start + length) / circle.scale, 0, RIM))
        span = f"{dial.text(start)} to {dial.text((start + length) % circle.period)}"
        notes.append(f"{name} ({span})" if name else span)
    table = pd.DataFrame(shapes, columns=["start", "end", "inner", "outer"])
    wedges = dial.whole.wedges(_on_face(dial, table, "start", "end"), 400)
    layer = p9.geom_polygon(p9.aes("x", "y", group="piece"), wedges, fill=style.GREY, alpha=0.2)
    return [layer], f"Shaded: {', '.join(notes)}"


def _stacked_dots(
    dial: Dial, panels: Panels, colours: dict[str, str], facets: style.Facets, base: float
) -> tuple[list[Any], str, float]:
    """Layers of stacks on a ring of radius `base`, a note on what a dot is, and their reach."""
    stacks, tallest, gap = _SMALL_STACKS if facets.small else _STACKS
    stacks //= dial.ends
    edges = circle_edges(panels.points[0], 0 if dial.is_clock else -TURN / stacks / 2, stacks)
    stacked = _tallies(panels, len(colours), edges).cumsum(axis=1)
    each = int(np.ceil(stacked.max() / tallest))
    # Rounding up keeps a lone observation in sight.
    tops = np.ceil(stacked / each - 1e-6)
    panel, stack, level = np.nonzero(np.arange(tallest) < tops[:, -1, :, None])
    columns = {
        "panel": panel,
        "category": style.in_order((level[:, None] >= tops[panel, :, stack]).sum(axis=1), colours),
        "angle": (edges[stack] + edges[stack + 1]) / 2,
        "radius": base + gap * (level + 0.7),
    }
    dots = facets.placed(_on_face(dial, pd.DataFrame(columns), "angle"))
    dots["x"], dots["y"] = dial.whole.xy(dots["angle"].to_numpy(), dots["radius"].to_numpy())
    size = 1.4 if facets.small else 2
    layers = [
        dial.whole.rings([base]),
        p9.geom_point(p9.aes("x", "y", color="category"), dots, size=size, stroke=0),
        style.keyed(p9.scale_color_manual, colours, shown=[]),
    ]
    return layers, f"A dot is up to {each:,} observations" * (each > 1), dots["radius"].max() + 0.1
