"""Each chain's path through its draws."""

from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats, Ints
from stanmix.plots import style
from stanmix.plots.parameters import chosen_parameters, read_draws
from stanmix.plots.style import p9

_ROOM = 9


def plot_trace(samples: Any, params_desired: Any = None) -> ggplot:
    """Draw the path of each chain, a run of the sampler, through its draws.

    Chains that have converged overlap in one level band. One that drifts or stays apart has not.

    Args:
        samples: A `Fit`, a DataFrame of draws, a CmdStanPy fit or ArviZ data.
        params_desired: The names to draw, in order. By default all are, up to 9; with more,
            those for single groups are left out.

    Returns:
        A plotnine plot, with a graph for each parameter and a line for each chain.

    Example:
        >>> y = sm.simulate("normal", 100, mu=5, sd=1, seed=1).data["y"]
        >>> plot = sm.plot_trace(sm.estimate(y, "normal", seed=1), ["mu"])
    """
    draws = read_draws(samples, "samples")
    names, note = chosen_parameters(draws, params_desired, _ROOM)
    named = "chain" in draws.index.names
    codes, chains = pd.factorize(
        draws.index.get_level_values("chain") if named else np.zeros(len(draws), int), sort=True
    )
    values, most = draws[names].to_numpy(float), style.POINT_BUDGET // (len(names) * len(chains))
    longest = int(np.bincount(codes).max())
    if longest < 2 or most < 2:
        raise ValueError(
            f"`samples` has {len(chains):,} chains of up to {longest:,} draws, which make no "
            "readable trace. Pass a few chains of two or more draws."
        )
    block = 1 if longest <= most else -(-longest // (most // 2))
    pieces = []
    for chain in range(len(chains)):
        for number, path in enumerate(values[codes == chain].T):
            kept = _extremes(path, block)
            columns = {"draw": kept, "value": path[kept], "number": number, "code": chain}
            pieces.append(pd.DataFrame(columns))
    table = pd.concat(pieces, ignore_index=True)
    colours = style.colours_for(chains, (style.BLUE, *style.PALETTE))
    table["parameter"] = style.in_order(table["number"], names)
    table["chain"] = style.in_order(table["code"], colours)
    shown = list(colours) if 1 < len(chains) <= len(style.PALETTE) else []
    thinning = f"The lowest and highest of every {block:,} draws" * (block > 1)
    return style.assemble(
        [note, thinning],
        p9.geom_path(p9.aes("draw", "value", color="chain"), table, size=0.3, alpha=0.8),
        style.keyed(p9.scale_color_manual, colours, "Chain", shown),
        p9.scale_x_continuous(**style.PANEL_TICKS),
        p9.scale_y_continuous(**style.PANEL_TICKS),
        p9.labs(x="Draw", y="Value"),
        p9.guides(color=style.legend_rows(shown, size=1, alpha=1) if shown else "none"),
        style.panels("parameter", len(names), "free_y"),
    )


def _extremes(path: Floats, block: int) -> Ints:
    """Where each block's finite minimum and maximum lie: plain thinning would hide excursions."""
    finite = np.flatnonzero(np.isfinite(path))
    by_block = pd.Series(path[finite], finite).groupby(finite // block)
    return np.union1d(by_block.idxmin(), by_block.idxmax()).astype(np.intp)
