"""The ROC curve, with its band, its area and a cut-off."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Floats
from stanmix.model.mixture import Mixture
from stanmix.parsing.labels import label_titles
from stanmix.plots import style
from stanmix.plots.lines import quantiles
from stanmix.plots.scene import SCENE_DRAWS, require_mixture
from stanmix.plots.style import p9
from stanmix.results import asking
from stanmix.results.classifying import Assay
from stanmix.results.fit import Fit
from stanmix.results.summaries import interval_levels

# Crowded where a good assay's curve turns.
_FALSE_POSITIVES = np.linspace(0, 1, 150) ** 3
_COLOURS = (style.BLUE, *style.PALETTE[:-1])


class _Draws(NamedTuple):
    """For B members and G groups."""

    names: list[str]
    curves: Floats  # (B, G, N)
    areas: Floats  # (B, G)
    marks: Floats  # (B, G, 3) cut-offs, sensitivities and specificities


def plot_roc(
    model: Fit | Mixture,
    *,
    by: Any = None,
    positive: Any = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
    at: float | None = None,
    prob: float = 0.95,
) -> ggplot:
    """Plot the ROC curve, which is the sensitivity against 1 - specificity over all cut-offs.

    The line is the posterior median. A dot marks one cut-off: by default, the reading that is as
    likely positive as negative, unless most draws have none. The legend gives that cut-off and
    the area under the curve, with their intervals.

    Args:
        model: A `Fit`, the result of `fit.at`, or a `Mixture`.
        by: A column of a fit's data, or a list of them. Each of up to 9 levels has a curve.
        positive: The components that count as positive; by default the top one.
        specificity: Mark the cut-off that has this specificity.
        sensitivity: Mark the cut-off that has this sensitivity.
        at: Mark the cut-off at this reading.
        prob: The probability of the band and the intervals.

    Returns:
        A plotnine `ggplot`.

    Example:
        >>> sim = sm.simulate("lognormal", 300, mu=[0, 3], sd=0.6, seed=1)
        >>> fit = sm.estimate(sim.data["y"], "lognormal", k=2, seed=1)
        >>> plot = sm.plot_roc(fit, specificity=0.99)
    """
    lowest, highest = interval_levels(prob)
    levels, aim = [lowest, 0.5, highest], (specificity, sensitivity, at)
    if isinstance(model, Fit):
        draws = _of_fit(model, asking.read_by(by, False), positive, aim)
        notes = [
            f"{'Prior' if model.is_prior else 'Posterior'} median and {100 * prob:g}% interval"
        ]
        y_name = model.observations.data.y_name
    else:
        draws, notes, y_name = _of_mixture(model, by, positive, aim), [], "y"

    # A cut-off that most draws lack would mislead.
    marked = np.isnan(draws.marks[..., 0]).mean(axis=0) < 0.5
    # The median of titres must be a titre.
    areas, marks = quantiles(draws.areas, levels), quantiles(draws.marks, levels, "nearest")
    names = [
        f"{name}AUC {_area(areas[:, j])}"
        + (f", cut-off {_reading(marks[:, j, 0])}" if marked[j] else "")
        for j, name in enumerate(draws.names)
    ]
    lower, middle, upper = quantiles(draws.curves, levels).reshape(3, -1)
    group = np.repeat(np.arange(len(names)), len(_FALSE_POSITIVES))
    lines = pd.DataFrame({"x": np.tile(_FALSE_POSITIVES, len(names)), "y": middle})
    lines = lines.assign(lower=lower, upper=upper, curve=style.in_order(group, names))
    points = pd.DataFrame({"x": 1 - marks[1, :, 2], "y": marks[1, :, 1]})
    points = points.assign(curve=style.in_order(np.arange(len(names)), names))[marked]
    if len(names) == len(points) == 1:
        notes.append(
            f"Dot: the cut-off{f' of {y_name}' * (y_name != 'y')}, with sensitivity "
            f"{marks[1, 0, 1]:.3f} and specificity {marks[1, 0, 2]:.3f}"
        )
    elif len(points):
        notes.append(f"Dots: cut-offs{f' of {y_name}' * (y_name != 'y')}")
    colours, ticks = style.colours_for(names, _COLOURS), {"labels": style.number_labels}
    band = p9.aes("x", ymin="lower", ymax="upper", fill="curve")
    return style.assemble(
        notes,
        p9.annotate("segment", x=0, y=0, xend=1, yend=1, color=style.GREY, linetype="dotted"),
        p9.geom_ribbon(band, lines, alpha=0.22, show_legend=False),
        p9.geom_path(p9.aes("x", "y", color="curve"), lines, size=0.7),
        p9.geom_point(
            p9.aes("x", "y", fill="curve"), points, size=3, color="white", show_legend=False
        ),
        style.keyed(p9.scale_color_manual, colours),
        style.keyed(p9.scale_fill_manual, colours, shown=[]),
        p9.guides(color=p9.guide_legend(ncol=1)),
        p9.scale_x_continuous(expand=(0.025, 0), **ticks),
        p9.scale_y_continuous(expand=(0.025, 0), **ticks),
        p9.labs(x="1 \N{MINUS SIGN} specificity", y="Sensitivity"),
        p9.theme(figure_size=(5.4, 5.7 + 0.22 * len(names))),
    )


def _of_fit(fit: Fit, by: tuple[str, ...], positive: Any, aim: tuple[Any, ...]) -> _Draws:
    population = fit.population(by).thinned(SCENE_DRAWS)
    if len(population.groups) > len(_COLOURS):
        raise ValueError(
            f"`by` has {len(population.groups):,} levels, and only {len(_COLOURS)} colours can be "
            "told apart. Choose some with `fit.at`, or summarise `fit.auc(by=...)`."
        )
    assay = Assay.of(population, fit.positives(positive), fit.observations)
    names = (
        [f"{', '.join(by)} {name}: " for name in label_titles(population.groups)] if by else [""]
    )
    marks = np.stack(list(assay.cutoffs(*aim).columns.values()), axis=2)
    return _Draws(names, assay.roc(1 - _FALSE_POSITIVES), assay.auc(), marks)


def _of_mixture(mixture: Any, by: Any, positive: Any, aim: tuple[Any, ...]) -> _Draws:
    mixture = require_mixture(mixture, by)
    curve = mixture.roc(1 - _FALSE_POSITIVES, positive=positive).to_numpy()
    try:
        mark = mixture.cutoff(*aim, positive=positive).to_numpy()
    except ValueError:
        # The curve is worth seeing even if membership never crosses 0.5.
        if any(value is not None for value in aim):
            raise
        mark = np.full(3, np.nan)
    area = np.array([[mixture.auc(positive=positive)]])
    return _Draws([""], curve[None, None], area, mark[None, None])


def _area(values: Floats) -> str:
    return _interval([f"{x:.{4 if values.min() > 0.99 else 3}f}" for x in values])


def _reading(values: Floats) -> str:
    """To three digits, unless that would hide the interval or alter a whole number."""
    digits = 3 if np.ptp(values) > 0.02 * abs(values[1]) else 5
    shown = (x if x.is_integer() else float(f"{x:.{digits}g}") for x in values)
    return _interval(style.number_labels(shown))


def _interval(texts: list[str]) -> str:
    lower, middle, upper = texts
    return middle if lower == upper else f"{middle} ({lower} to {upper})"
