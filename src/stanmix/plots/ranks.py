"""Rank histograms, for simulation-based calibration."""

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.parsing import arguments
from stanmix.plots import style
from stanmix.plots.parameters import chosen_parameters, read_draws
from stanmix.plots.style import p9

_ROOM = 36
# With ten bins, a 95% band would flag two panels in five by chance.
_PROB = 0.99


def plot_ranks(ranks: pd.DataFrame, count: int, bins: int) -> ggplot:
    """A histogram of each column of ranks from 0 to `count` - 1, with a band for uniform ones."""
    from scipy.stats import binom

    count = arguments.whole_number(count, "count", 2, arguments.MAX_CELLS)
    bins = arguments.whole_number(bins, "bins", 1, min(count, 50))
    ranks = read_draws(ranks, "ranks")
    if ((ranks < 0) | (ranks >= count)).any(axis=None):
        raise ValueError(
            f"`ranks` must lie from 0 to {count - 1}; got {ranks.min(axis=None):g} to "
            f"{ranks.max(axis=None):g}. Set `count` to the number of possible ranks."
        )
    names, caption = chosen_parameters(ranks, None, _ROOM)
    # Bins hold whole ranks, so some hold one more and have a higher band.
    edges = np.ceil(np.linspace(0, count, bins + 1))
    pieces = []
    for name in names:
        values = ranks[name].dropna()
        lower, upper = binom.interval(_PROB, len(values), np.diff(edges) / count)
        seen = np.histogram(values, edges)[0]
        columns = {"low": edges[:-1], "high": edges[1:], "count": seen}
        pieces.append(pd.DataFrame(columns | {"lower": lower, "upper": upper}))
    table = pd.concat(pieces, ignore_index=True)
    table["quantity"] = style.in_order(table.index // bins, names)
    band, inside, outside = f"{_PROB:.0%} band if uniform", "Ranks", "Outside the band"
    within = table["count"].between(table["lower"], table["upper"])
    table = table.assign(band=band, verdict=np.where(within, inside, outside))
    fills = {inside: style.BLUE, outside: style.VERMILION, band: style.LIGHT_GREY}
    bands = p9.aes(xmin="low", xmax="high", ymin="lower", ymax="upper", fill="band")
    bars = p9.aes(xmin="low", xmax="high", ymin=0, ymax="count", fill="verdict")
    tops = p9.aes(x="low", xend="high", y="count", yend="count")
    return style.assemble(
        [caption],
        p9.geom_rect(bands, table, show_legend=False),
        p9.geom_rect(bars, table, alpha=0.65, color="white", size=0.2),
        # A bar that is too low may have no area to colour.
        p9.geom_segment(tops, table[~within], color=style.VERMILION, size=1.2),
        style.keyed(p9.scale_fill_manual, fills),
        p9.scale_x_continuous(breaks=[0, count // 2, count]),
        p9.scale_y_continuous(breaks=style.round_breaks, expand=(0.02, 0, 0.05, 0)),
        p9.labs(x="Rank of the true value", y="Data sets"),
        style.panels("quantity", len(names)),
    )
