"""The layers of `plot_effect`, from its tables of curves and dots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats, Ints, evenly
from stanmix.model.spaces import Circle, Line
from stanmix.model.titles import component_titles
from stanmix.parsing.labels import label_titles
from stanmix.parsing.tables import Column
from stanmix.plots import style
from stanmix.plots.dial import Dial
from stanmix.plots.style import p9
from stanmix.results.effects import Outcome
from stanmix.results.fit import Fit

# More levels than this have no room for their names.
MOST_NAMED = 60


@dataclass(frozen=True)
class Axis:
    """A column of `by`: the values at which curves are drawn, and where each fitted row falls."""

    name: str
    drawn: Column
    place: Ints  # of each fitted row among those values, or -1
    x: Floats | None = None  # each fitted row's own value, on a continuous horizontal axis

    @property
    def is_ranked(self) -> bool:
        return self.x is None and len(self.drawn.values) > MOST_NAMED

    @property
    def titles(self) -> list[str]:
        labels = self.drawn.labels
        if labels is None:
            return _distinct_texts(self.drawn.values)
        return label_titles([labels[code] for code in self.drawn.values])


def _distinct_texts(values: Floats) -> list[str]:
    """Whole numbers in full, and others to three digits or as many as tell them apart."""
    for digits in range(3, 18):
        shown = [x if x % 1 == 0 else float(f"{x:.{digits}g}") for x in map(float, values)]
        if len(set(shown)) == len(shown):
            break
    return [str(x).removesuffix(".0") for x in shown]


def drawn(
    fit: Fit,
    curves: list[Outcome],
    axes: list[Axis],
    table: pd.DataFrame,
    dots: pd.DataFrame | None,
    overall: Floats | None,
    prob: float,
) -> ggplot:
    """`overall` is the lower end, median and upper end for the whole population."""
    axis, several = axes[0], len(curves) > 1
    components = component_titles(fit.model.family, fit.model.components)
    keys = [("curve", "", components[: len(curves)])] * several
    keys += [(f"by{j}", own.name, own.titles) for j, own in enumerate(axes) if j]
    colour_key, colour_title, colour_names = keys[0] if keys else ("curve", "", [curves[0].name])
    palette = style.PALETTE if several else (style.BLUE, *style.PALETTE)
    colours = style.colours_for(colour_names, palette)

    def placed(own: pd.DataFrame) -> pd.DataFrame:
        own = own.assign(colour=style.in_order(own[colour_key], colour_names))
        for key, title, names in keys[1:]:
            own["panel"] = style.in_order(own[key], [f"{title}: {name}" for name in names])
        if axis.x is None:
            own["x"] += (own[colour_key] - (len(colours) - 1) / 2) * 0.6 / len(colours)
        return own

    table = placed(
        table.assign(x=table["by0"] * 1.0 if axis.x is None else axis.drawn.values[table["by0"]])
    )
    table = table.dropna()
    notes = [f"{'Prior' if fit.is_prior else 'Posterior'} median and {100 * prob:g}% interval"]
    layers: list[Any] = []
    if overall is not None:
        layers += _overall(*overall)
        notes.append(
            f"Dashed line: overall, {overall[1]:.3g} ({overall[0]:.3g} to {overall[2]:.3g})"
        )
    if dots is not None and "rows" in dots:
        dots = placed(dots.assign(x=dots["x"] + (axis.x is None) * 0.2 / len(colours)))
        largest = 1.8 if axis.x is None and len(table) > 30 else 3
        dots["radius"] = largest * np.sqrt(dots["rows"] / dots["rows"].max())
        look = p9.aes("x", "y", color="colour", size="radius")
        layers += [
            p9.geom_point(look, dots, fill="none", stroke=0.5, show_legend=False),
            p9.scale_size_identity(),
        ]
        first = curves[0]
        what = first.binned_as if first.is_share else f"the data's {first.stem or first.name}"
        notes.append(f"Circles: {what}, larger for more rows")
    elif dots is not None:
        size, alpha = (1.8, 0.7) if len(dots) < 200 else (1.1, 0.35)
        look = p9.aes("x", "y", color="colour")
        layers.append(
            p9.geom_point(look, placed(dots), size=size, alpha=alpha, stroke=0, show_legend=False)
        )
        notes.append("Dots: rows" + " by their most probable component" * (fit.model.size > 1))
    band = p9.aes("x", "y", ymin="lower", ymax="upper", color="colour")
    x_title = axis.name
    if axis.is_ranked:
        layers = [*_ranked(table), *layers]
        x_title = f"Rank among the {len(table):,} levels of {axis.name}"
    elif axis.x is None:
        size = 2.6 if len(table) <= 30 else 1.8
        layers += [
            p9.geom_linerange(band, table, size=0.7, show_legend=False),
            p9.geom_point(p9.aes("x", "y", color="colour"), table, size=size, stroke=0),
            *_named_levels(axis.titles),
        ]
    else:
        ribbon = p9.aes("x", ymin="lower", ymax="upper", fill="colour")
        layers += [
            p9.geom_ribbon(ribbon, table, alpha=0.22, show_legend=False),
            p9.geom_line(p9.aes("x", "y", color="colour"), table, size=0.7),
            style.keyed(p9.scale_fill_manual, colours, shown=[]),
            p9.scale_x_continuous(
                breaks=lambda ends: style.round_breaks(ends, 7), labels=style.number_labels
            ),
        ]
    # Rare events need the room, if their levels are to be compared.
    top = int(axis.x is not None or table["upper"].max() > 0.5)
    shown = colour_names if keys else []
    return style.assemble(
        notes,
        layers,
        style.keyed(p9.scale_color_manual, colours, colour_title, shown),
        p9.guides(color=style.legend_rows(shown) if shown else "none"),
        _vertical_axis(fit, curves),
        [p9.expand_limits(y=[0, top])] * curves[0].is_share,
        [p9.expand_limits(y=0)] * curves[0].is_rate,
        p9.labs(x=style.plain(x_title)),
        style.panels("panel" if keys[1:] else "", len(keys[1][2]) if keys[1:] else 1),
        [] if keys[1:] or axis.x is not None or axis.is_ranked else _room_for(axis.titles),
    )


def _overall(lower: float, middle: float, upper: float) -> list[Any]:
    box = {"xmin": -np.inf, "xmax": np.inf, "ymin": lower, "ymax": upper}
    return [
        p9.annotate("rect", **box, fill=style.GREY, alpha=0.2),
        p9.geom_hline(yintercept=middle, linetype="dashed", color=style.INK, size=0.5),
    ]


def _ranked(table: pd.DataFrame) -> list[Any]:
    """Many levels in the order of their medians; of very many, an even spread."""
    table = table.sort_values("y", kind="stable").assign(x=np.arange(1, len(table) + 1))
    table = table.iloc[evenly(len(table), style.POINT_BUDGET // 2)]
    thickness = np.clip(130 / len(table), 0.15, 0.7)
    bars = p9.aes("x", ymin="lower", ymax="upper")
    return [
        p9.geom_linerange(bars, table, color=style.SKY, size=thickness, alpha=0.7),
        p9.geom_point(p9.aes("x", "y", color="colour"), table, size=0.8 + thickness, stroke=0),
        p9.scale_x_continuous(
            breaks=lambda ends: style.round_breaks((1, ends[1]), 7),
            labels=style.number_labels,
            expand=(0.01, 0),
        ),
    ]


def _is_crowded(titles: list[str]) -> bool:
    return len(titles) * (max(map(len, titles)) + 2) > 80


def _named_levels(titles: list[str]) -> list[Any]:
    labels = list(map(style.plain, titles))
    return [
        p9.scale_x_continuous(breaks=list(range(len(titles))), labels=labels, expand=(0, 0.2)),
        p9.expand_limits(x=[-0.4, len(titles) - 0.6]),
        *[p9.theme(axis_text_x=p9.element_text(rotation=90))] * _is_crowded(titles),
    ]


def _room_for(titles: list[str]) -> list[Any]:
    """A figure that holds upright names without squeezing the panel."""
    size = max(6, 1 + 0.15 * len(titles)), 4 + 0.06 * min(max(map(len, titles)), 60)
    return [p9.theme(figure_size=size)] * _is_crowded(titles)


def _vertical_axis(fit: Fit, curves: list[Outcome]) -> list[Any]:
    space, first = fit.model.space, curves[0]
    title = first.stem or first.name
    if (first.is_direction or first.mean_of is not None) and isinstance(space, Circle):
        dial = Dial(space)
        scale = p9.scale_y_continuous(breaks=dial.breaks, labels=dial.labels)
        unit = {"hours": " (time of day)", "custom": ""}.get(space.name, f" ({dial.unit}s)")
        return [scale, p9.labs(y=title + unit)]
    if first.on_log_scale:
        scale = p9.scale_y_log10(breaks=style.log_breaks, labels=style.number_labels)
        return [scale, p9.labs(y=title)]
    of_log = first.mean_of is not None and isinstance(space, Line) and space.log
    y_name = fit.observations.data.y_name
    in_units = (first.is_reading or first.mean_of is not None) and y_name != "y"
    unit = f" (of ln {y_name})" if of_log else f" of {y_name}" * in_units
    return [
        p9.scale_y_continuous(
            breaks=lambda ends: style.round_breaks(ends, 6), labels=style.number_labels
        ),
        p9.labs(y=style.upright(title + unit)),
    ]
