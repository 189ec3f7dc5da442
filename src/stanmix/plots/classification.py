"""Each row by its most probable component, against its true one."""

from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats, Ints, Mask
from stanmix.data.rows import Rows
from stanmix.model.spaces import Circle, Space
from stanmix.parsing.labels import Label, read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.plots import style
from stanmix.plots.canvas import value_axis
from stanmix.plots.dial import Dial, round_axes
from stanmix.plots.matching import cheapest_pairs
from stanmix.plots.scene import fitted_rows
from stanmix.plots.style import p9
from stanmix.results.fit import Fit

_MOST_SHOWN = style.POINT_BUDGET // 2
_SHAPES = ("o", "^", "s", "D", "v", "P", "X", "<", ">")


def plot_classification(fit: Fit, true_components: Any = None) -> ggplot:
    """Plot the rows by their most probable component, and by their true one if you know it.

    Controls are left out. Of many rows, a random 2,500 are shown, but errors are counted in all.

    Args:
        fit: A `Fit`. With `fit.at`, only the fitted rows that have those values are used.
        true_components: A label for each row, or missing to leave the row out. Rows then lie in
            a lane for each label, and errors are ringed. Labels are matched to components so as
            to agree the most, so they may be named or numbered in any way.

    Returns:
        A plotnine `ggplot`.

    Example:
        >>> sim = sm.simulate("lognormal", 300, mu=[0, 3], sd=0.6, seed=1)
        >>> fit = sm.estimate(sim.data["y"], "lognormal", k=2, seed=1)
        >>> plot = sm.plot_classification(fit, sim.data["component"])
    """
    fit = fitted_rows(fit)
    rows, space, components = fit.observations.rows, fit.model.space, fit.model.components
    colours = style.component_colours(fit.model.family, components)
    kept = rows.in_sample
    if true_components is not None:
        truth, labels = _read_truth(true_components, rows, kept)
        kept &= truth >= 0
    if not kept.any():
        raise ValueError(
            "No row is left to classify: each is a control or is missing in `true_components`. "
            "Give a label for some rows of the sample."
        )
    estimated, weights = fit.membership().to_numpy()[kept].argmax(axis=1), rows.weights[kept]
    lane, lanes, wrong, score = estimated, list(colours), np.zeros(len(estimated), bool), ""
    if true_components is not None:
        lane, lanes, wrong = _lanes(truth[kept], labels, estimated, components, lanes, weights)
        score = f"Ringed: {weights @ wrong:,.0f} of {weights.sum():,.0f} misclassified"

    rng = np.random.default_rng(0)
    shown = np.sort(rng.choice(len(lane), min(len(lane), _MOST_SHOWN), replace=False))
    sampled = f"A random {len(shown):,} rows are shown" * (len(shown) < len(lane))
    table = pd.DataFrame(
        {
            "value": rows.y[kept][shown],
            "estimated": style.in_order(estimated[shown], colours),
            "lane": style.in_order(lane[shown], lanes),
            "wrong": wrong[shown],
        }
    )
    offset = lane[shown] + rng.uniform(-0.33, 0.33, len(shown))
    known, size = true_components is not None, 2.2 if len(table) < 800 else 1.3
    marks = {"color": "estimated"}
    if isinstance(space, Circle):
        table, axes = _round_lanes(table, offset, Dial(space))
        if known:
            marks["shape"] = "lane"
            axes += _shape_key(lanes)
    else:
        table = table.assign(x=table["value"], y=offset)
        title = "True component" if known else "Most probable component"
        axes = _flat_lanes(space, fit.observations.data.y_name, lanes, title)
    ring = {"size": 1.6 * size, "fill": "none", "color": style.INK, "stroke": 0.5}
    return style.assemble(
        [score, sampled],
        axes,
        p9.geom_point(p9.aes("x", "y", **marks), table, size=size, stroke=0, alpha=0.85),
        p9.geom_point(p9.aes("x", "y"), table[table["wrong"]], **ring),
        style.keyed(p9.scale_color_manual, colours, "Most probable"),
        p9.guides(color=style.legend_rows(list(colours), size=3)),
    )


def _flat_lanes(space: Space, y_name: str, lanes: list[str], title: str) -> list[Any]:
    names = [style.plain(name).removeprefix("Component ") for name in lanes]
    return [
        *value_axis(space, y_name),
        p9.scale_y_continuous(breaks=list(range(len(lanes))), labels=names),
        p9.labs(y=title),
        p9.expand_limits(y=[-0.4, len(lanes) - 0.6]),
        p9.theme(figure_size=(6, 1.6 + 0.8 * len(lanes))),
    ]


def _round_lanes(table: pd.DataFrame, offset: Floats, dial: Dial) -> tuple[pd.DataFrame, list[Any]]:
    """The table with its places in rings round the dial, and the axes."""
    count = len(table["lane"].cat.categories)
    gap = min(0.25, 0.9 / count)
    x, y = dial.xy(dial.circle.to_internal(table["value"].to_numpy()), 1 + gap * (offset + 0.5))
    return table.assign(x=x, y=y), [
        dial.rings(1 + gap * np.arange(1, count + 1)),
        *dial.face(),
        *round_axes(1.05 + gap * count),
        *style.panels("", 1, square=True),
    ]


def _shape_key(lanes: list[str]) -> list[Any]:
    """Rings have no axis to name them, so each has its own shape."""
    shapes = dict(zip(lanes, _SHAPES, strict=False))
    return [
        style.keyed(p9.scale_shape_manual, shapes, "True, from the inside"),
        p9.guides(shape=style.legend_rows(lanes, size=3)),
        p9.theme(legend_box="vertical"),
    ]


def _read_truth(true_components: Any, rows: Rows, kept: Mask) -> tuple[Ints, tuple[Label, ...]]:
    name = "true_components"
    column = rows.index.beside(true_components, name)
    codes, labels = read_labels(
        column, name, kept & column.notna().to_numpy(), Accepted(offered=False)
    )
    if len(labels) > len(_SHAPES):
        raise ValueError(
            f"`{name}` has {len(labels):,} distinct labels, over the limit of {len(_SHAPES)}. "
            "Pass each row's component, such as simulation.data['component']."
        )
    return codes, labels


def _lanes(
    truth: Ints,
    labels: tuple[Label, ...],
    estimated: Ints,
    components: list[int | str],
    titles: list[str],
    weights: Floats,
) -> tuple[Ints, list[str], Mask]:
    """Each row's lane, the lanes' names in the order of their components, and the errors."""
    size = len(components)
    agreement = np.bincount(truth * size + estimated, weights, len(labels) * size)
    # A fraction of a row settles ties in favour of a label's namesake.
    short = [title.removeprefix("Component ") for title in titles]
    aliases = [{str(own), name.casefold()} for own, name in zip(components, short, strict=True)]
    namesake = [[str(label).casefold() in own for own in aliases] for label in labels]
    pairs = cheapest_pairs(-agreement.reshape(-1, size) - np.array(namesake) / (2 * size))
    matched = np.array([pairs.get(j, size) for j in range(len(labels))])
    order = np.argsort(matched, kind="stable")
    names = [
        f"{labels[j]} (unmatched)"
        if j not in pairs
        else str(labels[j]) + f" (as {short[pairs[j]]})" * (not namesake[j][pairs[j]])
        for j in map(int, order)
    ]
    return np.argsort(order)[truth], names, matched[truth] != estimated
