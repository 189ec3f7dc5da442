"""What all the plots share: colours, the theme, panels, and a limit on their size."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from math import ceil, floor, log10, sqrt
from typing import Any, Literal

import pandas as pd
import plotnine
from plotnine import ggplot

from stanmix.arrays import Ints
from stanmix.model.families import Family
from stanmix.model.titles import component_titles

# Many of plotnine's constructors lack annotations, so the plots all reach it through this name.
p9: Any = plotnine

# plotnine's time grows with its rows, so the bulk of any plot is held to this many.
POINT_BUDGET = 5000

# Okabe and Ito's colours, then some of Paul Tol's: both sets suit colour-blind readers.
BLUE, ORANGE, VERMILION, SKY = "#0072B2", "#E69F00", "#D55E00", "#56B4E9"
PALETTE = (ORANGE, "#009E73", "#CC79A7", SKY, "#332288", "#999933", "#882255", "#F0E442", "#777777")
INK, GREY, LIGHT_GREY = "#222222", "#8C8C8C", "#D4D4D4"


def plain(text: Any) -> str:
    """Text that Matplotlib shows as written, where it would read $...$ as mathematics."""
    return str(text).replace("$", r"\$")


def upright(title: str, small: bool = False) -> str:
    """The title of a vertical axis, in lines that fit beside a panel."""
    return plain(textwrap.fill(title, 24 if small else 36))


def colours_for(names: Iterable[Any], palette: Sequence[str] = PALETTE) -> dict[str, str]:
    return dict(zip(map(str, names), cycle(palette)))


def keyed(scale: Any, values: Mapping[str, Any], title: str = "", shown: Any = None) -> Any:
    """A manual scale whose legend lists the `shown` names, or all, in order."""
    names = list(values if shown is None else shown)
    if not names:
        return scale(values=dict(values), guide=None)
    labels = [plain(name) for name in names]
    # plotnine would replace an empty title with the column's name.
    return scale(values=dict(values), name=plain(title) or " ", breaks=names, labels=labels)


def in_order(codes: Ints, names: Iterable[Any]) -> pd.Categorical:
    """A column of names that panels and legends keep in the given order."""
    return pd.Categorical.from_codes(codes, list(names))


def assemble(notes: Iterable[str], *parts: Any) -> ggplot:
    """A plot in the shared theme, from parts or lists of them, with any notes as its caption."""
    look = p9.theme_bw(base_size=10) + p9.theme(
        text=p9.element_text(color=INK),
        axis_text=p9.element_text(color="#444444", size=8),
        axis_ticks_minor=p9.element_blank(),
        panel_grid=p9.element_blank(),
        panel_border=p9.element_rect(color=GREY, size=0.6),
        strip_background=p9.element_rect(fill="#F2F2F2", color=GREY, size=0.6),
        strip_text=p9.element_text(size=9),
        legend_position="bottom",
        legend_box="horizontal",
        legend_title_position="left",
        legend_key_spacing_x=8,
        legend_box_spacing=0.015,
        panel_spacing_x=0.015,
        legend_key=p9.element_blank(),
        legend_text=p9.element_text(size=8.5, ma="left"),
        legend_title=p9.element_text(size=8.5),
        plot_caption=p9.element_text(size=8, color="#555555"),
        plot_margin=0.015,
        dpi=130,
    )
    plot: ggplot = ggplot() + look
    if caption := _in_lines(notes):
        plot += p9.labs(caption=plain(caption))
    for part in parts:
        plot += part
    return plot


def _in_lines(notes: Iterable[str]) -> str:
    """As many whole notes to a line as fit under the narrowest figure."""
    lines: list[str] = []
    for note in filter(None, notes):
        if lines and len(lines[-1]) + len(note) + 2 < 85:
            lines[-1] += f". {note}"
        else:
            lines.append(textwrap.fill(note, 95))
    return "\n".join(lines)


def panels(
    column: str,
    count: int,
    scales: Literal["fixed", "free", "free_y"] = "fixed",
    *,
    square: bool = False,
    taller: float = 1,
    titles: Mapping[str, str] | None = None,
    facet: Any = p9.facet_wrap,
) -> list[Any]:
    """A panel for each value of `column`, unless that is empty, and a figure to hold them."""
    across = count if count <= 3 else min(ceil(sqrt(count)), 6)
    down = ceil(count / across)
    width = min(3.5 + 1.5 * across, 11.0) if across > 1 else 6.0
    shape = 0.9 if square else 0.55 if count == 1 else 0.72
    height = down * shape * taller * (width - 0.6) / across + 1.1
    size = p9.theme(figure_size=(width, height))
    if not column:
        return [size]

    def title(value: str) -> str:
        lines = str((titles or {}).get(value, value)).split("\n")
        letters = int(12.5 * (width - 0.6) / across)
        return plain("\n".join(textwrap.fill(line, letters) for line in lines))

    return [facet(column, ncol=across, scales=scales, labeller=title), size]


@dataclass(frozen=True)
class Facets:
    """Panels by their titles. With none, there is one panel without a title."""

    titles: Sequence[str]

    @property
    def count(self) -> int:
        return max(len(self.titles), 1)

    @property
    def small(self) -> bool:
        return self.count > 1

    def placed(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its `panel` numbers spelled out as a `group` column."""
        return table.assign(group=in_order(table["panel"], self.titles)) if self.titles else table

    def layout(self, square: bool = False, taller: float = 1) -> list[Any]:
        return panels("group" if self.titles else "", self.count, square=square, taller=taller)


def round_breaks(limits: Sequence[float], most: int = 4) -> list[float]:
    """Up to `most` round numbers within the limits: few enough for a small panel."""
    low, high = limits
    if not high > low:
        return [low]
    power = 10.0 ** floor(log10((high - low) / most))
    for step in (power * factor for factor in (1, 2, 2.5, 5, 10, 20)):
        multiples = range(ceil(low / step), floor(high / step) + 1)
        if len(multiples) <= most:
            break
    return [multiple * step for multiple in multiples]


def log_breaks(limits: Sequence[float], most: int = 7) -> list[float]:
    """Up to `most` round numbers that span a log axis."""
    low, high = limits
    if high < 4 * low:
        return round_breaks(limits, most)
    powers = range(floor(log10(low)), floor(log10(high)) + 1)
    for digits in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        every = (float(f"{digit}e{power}") for power in powers for digit in digits)
        if len(breaks := [x for x in every if low <= x <= high]) <= most:
            break
    return breaks[:: ceil(len(breaks) / most)]


def number_labels(breaks: Iterable[float]) -> list[str]:
    """Labels with enough digits to tell apart large values that lie close together."""
    return [f"{value:.12g}".replace("-", "\N{MINUS SIGN}", int(value < 0)) for value in breaks]


# The theme hides minor ticks, but Matplotlib would still build each one.
PANEL_TICKS = {"breaks": round_breaks, "labels": number_labels, "minor_breaks": []}


def legend_rows(names: Sequence[str], **look: Any) -> Any:
    """A legend with enough rows to fit under the narrowest figure."""
    characters = sum(len(name) + 8 for name in names)
    return p9.guide_legend(
        nrow=min(len(names), ceil(characters / 66)), byrow=True, override_aes=look
    )


def component_colours(family: Family, components: list[int | str]) -> dict[str, str]:
    """Each component's name in a legend, and the colour it has in every plot."""
    # Swaps and guesses are both flat, so they need colours that differ in darkness too.
    palette = (*PALETTE[:2], INK) if components[1:] == ["swap", "uniform"] else PALETTE
    return colours_for(component_titles(family, components), palette)
