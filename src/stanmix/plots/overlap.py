"""Two densities, and the area that they share."""

import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats
from stanmix.model.mixture import Mixture
from stanmix.model.regression import GROUP
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import as_label, label_text, label_titles
from stanmix.plots import lines, style
from stanmix.plots.canvas import Flat, density_title
from stanmix.plots.rug import rug, rug_note
from stanmix.plots.scene import Scene, scene_of
from stanmix.plots.style import p9
from stanmix.results.fit import Fit
from stanmix.results.overlaps import overlap
from stanmix.results.summaries import interval_levels

_COLOURS, _DASHES = (style.BLUE, style.VERMILION), ("solid", "dashed")
# Of the tallest density.
_RUG_HEIGHT, _RUG_GAP = 0.04, 0.012
_LEGEND_WIDTH = 60


def plot_overlap(
    a: Fit | Mixture,
    b: Fit | Mixture | None = None,
    *,
    by: Any = None,
    labels: Any = None,
    prob: float = 0.95,
    centre: Any = None,
    accept: Any = None,
) -> ggplot:
    """Plot two densities above marks for their data, and shade the area under both.

    The legend gives the median and interval of `overlap`, which is taken draw by draw. That is
    less than the shaded area, and by most where the curves are alike but uncertain.

    Args:
        a: A `Fit`, the result of `fit.at`, or a `Mixture`.
        b: Another, on the same circle or the same scale of the line.
        by: In place of `b`, a column of the fit's data that has two levels. By default it is the
            fit's `groups`.
        labels: Two names for the legend. By default they are the levels, or what `at` was given.
        prob: The probability of the bands, and of the overlap's interval.
        centre: On a circle, the time or direction in the middle of the axis, such as `"midnight"`.
        accept: `"misfit"`, to draw it although the levels' own counts contradict the model.

    Returns:
        A plotnine `ggplot`.

    Example:
        >>> owl = sm.Mixture("von_mises", mu="01:00", kappa=3)
        >>> mouse = sm.Mixture("von_mises", mu="22:00", kappa=2)
        >>> plot = sm.plot_overlap(owl, mouse, labels=["owl", "mouse"], centre="midnight")
    """
    levels = interval_levels(prob)
    if isinstance(a, Fit) and b is None:
        scenes, title, names = _two_levels(a, by, centre)
        area = overlap(a, by=by, accept=accept)
    else:
        # This comes first, since it refuses models that can't be compared.
        area = overlap(a, b, by=by, accept=accept)
        scenes = [scene_of(one, None, None, False, centre=centre) for one in (a, b)]
        title, names = _default_names(a, b, scenes)
    if labels is not None:
        title, names = "", _read_labels(labels)
    names = [textwrap.fill(name, _LEGEND_WIDTH - len(title[:20])) for name in names]

    first, space = scenes[0], scenes[0].ensemble.space
    ensembles = [one.ensemble.thinned(lines.BAND_DRAWS).on_scale_of(space) for one in scenes]
    x = lines.fine_grid(_common_window(scenes), ensembles)
    curves = []
    for ensemble, name, colour, dashes in zip(ensembles, names, _COLOURS, _DASHES, strict=True):
        band = lines.Uncertainty(0, prob, len(ensemble) == 1)
        curve = band.curve(name, colour, ensemble.densities(x) / space.scale)
        curves.append(replace(curve, dashes=dashes))
    top = max(np.vstack([curve.means, curve.around]).max() for curve in curves)

    y_names = {one.y_name for one in scenes} - {"y"}
    canvas = Flat(space, top, y_names.pop() if len(y_names) == 1 else "y")
    size = _size_text(np.ravel(area), levels, prob)
    under_both = np.minimum(*(curve.means[0, 0] for curve in curves))
    shared = pd.DataFrame({"x": space.from_internal(x), "shared": under_both, "area": size})
    fills = {size: style.LIGHT_GREY} | dict(zip(names, _COLOURS, strict=True))
    kinds = dict.fromkeys(one.name.lower() for one in scenes if len(one.ensemble) > 1)
    bands = f"Curves: {' or '.join(kinds)} mean and {100 * prob:g}% interval" * bool(kinds)
    return style.assemble(
        [bands, rug_note(*scenes)],
        canvas.axes(density_title(space, canvas.y_name), False),
        p9.geom_ribbon(p9.aes("x", ymin=0, ymax="shared", fill="area"), shared, alpha=0.8),
        _rugs(scenes, top),
        lines.curve_layers(first, canvas, x, curves, lines.Uncertainty(0, prob, False), title),
        style.keyed(p9.scale_fill_manual, fills, shown=[size]),
        style.panels("", 1),
        p9.theme(
            legend_box="vertical", legend_box_just="center", legend_spacing=2, figure_size=(6, 4.4)
        ),
    )


def _two_levels(fit: Fit, by: Any, centre: Any) -> tuple[list[Scene], str, list[str]]:
    """A scene for each, the column's name, and theirs."""
    if not (columns := fit.default_by(by, True)):
        raise ValueError(
            '`plot_overlap` needs a second model, or a column to compare, as in by="season".'
        )
    title = ", ".join(columns) if by is not None else fit.observations.data.group_name
    if len(levels := fit.population(columns).groups) != 2:
        pair = ", ".join(f"fit.at({title}={level!r})" for level in levels[:2])
        remedy = f"Choose two, as in plot_overlap({pair})." if levels[1:] else "Name another."
        raise ValueError(
            f"`by` must have two levels; {title} has {len(levels):,}. "
            + (remedy if len(columns) == 1 else "Choose two with `fit.at`, and pass both.")
        )
    both = scene_of(fit, None, None, True, list(columns), centre=centre)
    return [both.panel(0), both.panel(1)], "" if title == GROUP else title, label_titles(levels)


def _default_names(a: Any, b: Any, scenes: list[Scene]) -> tuple[str, list[str]]:
    """The legend's title and entries, from whatever tells the two apart."""
    first, second = _values_asked(a), _values_asked(b)
    apart = [name for name in first | second if first.get(name) != second.get(name)]
    if apart and all(name in first and name in second for name in apart):
        return ", ".join(apart), [", ".join(own[x] for x in apart) for own in (first, second)]
    if apart:
        return "", [
            ", ".join(f"{x}: {own[x]}" for x in apart if x in own)
            or ("All rows" if isinstance(model, Fit) else "Mixture")
            for own, model in ((first, a), (second, b))
        ]
    for names in ([one.name for one in scenes], [one.y_name for one in scenes]):
        if names[0] != names[1] and "y" not in names:
            return "", names
    return "", ["First", "Second"]


def _values_asked(model: Any) -> dict[str, str]:
    """The columns to which `at` gave one value, or a few."""
    if not isinstance(model, Fit) or (rows := model.rows) is None:
        return {}
    texts = {str(name): column.astype(object).dropna() for name, column in rows.items()}
    return {
        name: " or ".join(label_text(as_label(value)) for value in column.drop_duplicates())
        for name, column in texts.items()
        if 1 <= column.astype(str).nunique() <= 3
    }


def _read_labels(labels: Any) -> list[str]:
    names = list(map(label_text, as_series(labels, "labels")))
    if len(names) != 2 or names[0] == names[1]:
        raise ValueError(
            f"`labels` must be two different names; got {labels!r}. "
            'Pass them in order, as in labels=["tiger", "muntjac"].'
        )
    return names


def _common_window(scenes: list[Scene]) -> tuple[float, float]:
    """On the first one's internal scale."""
    if (space := scenes[0].ensemble.space).circular:
        return scenes[0].window
    y = np.concatenate([one.ensemble.space.from_internal(np.array(one.window)) for one in scenes])
    low, high = space.to_internal(np.array([y.min(), y.max()]))
    return low, high


def _size_text(draws: Floats, levels: list[float], prob: float) -> str:
    lower, middle, upper = np.quantile(draws, [levels[0], 0.5, levels[1]])
    digits = 2 if upper - lower >= 0.02 else 3
    interval = f" ({100 * prob:g}% interval {lower:.{digits}f} to {upper:.{digits}f})"
    return f"Overlap {middle:.{digits}f}" + interval * (len(draws) > 1)


def _rugs(scenes: list[Scene], top: float) -> list[Any]:
    layers: list[Any] = []
    for scene, colour in zip(scenes, _COLOURS, strict=True):
        high = -top * (_RUG_GAP + len(layers) * (_RUG_HEIGHT + _RUG_GAP))
        layers += rug(scene, colour, high - top * _RUG_HEIGHT, high)
    return layers
