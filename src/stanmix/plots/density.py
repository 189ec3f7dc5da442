"""A mixture's density over its data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from plotnine import ggplot

from stanmix.arrays import Floats
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.model.position_text import reading_text
from stanmix.model.spaces import Circle
from stanmix.model.terms import MEAN
from stanmix.parsing import arguments
from stanmix.plots import lines
from stanmix.plots.canvas import Canvas, Flat, Round, density_title
from stanmix.plots.dial import Dial
from stanmix.plots.histogram import BAR_COLOURS, censoring_key, cut_to_scale, histogram
from stanmix.plots.peaks import Peaks
from stanmix.plots.scene import scene_of
from stanmix.plots.style import BLUE, INK, assemble, component_colours, keyed, p9
from stanmix.results.fit import Fit

# Swaps and guesses are both flat, and often lie on each other.
_SWAP_DASHES: dict[int | str, str] = {"swap": "solid", "uniform": "dotted"}


def plot_density(
    model: Fit | Mixture,
    *,
    data: Any = None,
    curves: Mapping[str, Mixture | Fit] | None = None,
    components: bool | None = None,
    draws: int | None = None,
    prob: float = 0.95,
    bins: int | None = None,
    groups: Any = None,
    by_group: bool = True,
    by: Any = None,
    unrolled: bool = False,
    centre: Any = None,
    peaks: bool = False,
    label: str | None = None,
    accept: Any = None,
) -> ggplot:
    """Plot a model's density over a histogram of its data.

    A log family has a log axis, on which areas are still shares. Censored rows form a dark bar
    beyond the limit, whose area is their share. A circle is drawn round, with the density as the
    distance outside it. Controls are left out.

    Args:
        model: A `Fit`, the result of `fit.at`, or a `Mixture`.
        data: For a Mixture, a column of values, or a table with `y` and perhaps `group`.
        curves: More curves to draw, as a dict from a name to a Mixture, such as
            `{"truth": sim.mixture}`. Another fit gives its mean curve.
        components: Whether to draw each component, weighted so that they sum to the density.
            By default only the two classes of `estimate_prevalence` are drawn, if the data tell
            them apart, with any valley that the prevalence rests on.
        draws: Draw up to this many of the posterior's curves, in place of the band.
        prob: The probability of the band, and of any peaks' intervals.
        bins: About how many bins. Those of rounded data hold whole rounding intervals.
        groups: The labels of up to 24 groups to show; by default the 12 largest.
        by_group: `False` pools the groups in one panel.
        by: A column of a fit's data, or a list of them, whose levels are the groups.
        unrolled: Whether to lay a circle out along a straight axis.
        centre: The time or direction in the middle of that axis, such as `"midnight"`, `"21:00"`
            or `"N"`. It implies `unrolled`.
        peaks: Whether to mark each peak whose probability is 0.5 or more, with its position and
            interval. One under 0.95 has an open mark.
        label: The legend's name for the model, in place of "Posterior" or "Mixture".
        accept: `"misfit"`, to mark peaks although the groups' own counts contradict the model.

    Returns:
        A plotnine `ggplot`, with a panel for each group.

    Example:
        >>> sim = sm.simulate("lognormal", 300, mu=[0, 3], sd=0.6, seed=1)
        >>> fit = sm.estimate(sim.data["y"], "lognormal", k=2, seed=1)
        >>> plot = sm.plot_density(fit, components=True, curves={"truth": sim.mixture})
    """
    scene = scene_of(model, data, groups, by_group, by, centre=centre)
    if label is not None:
        scene = replace(scene, name=str(label))
    ensemble, space = scene.ensemble.thinned(lines.BAND_DRAWS), scene.ensemble.space
    named = lines.read_curves(curves, scene)
    colours = component_colours(ensemble.family, ensemble.components)
    has_classes = _has_classes(model)
    components = has_classes if components is None else components
    apart = colours if arguments.flag(components, "components") else {}
    uncertainty = lines.Uncertainty.read(scene, draws, prob, 1, len(apart) + len(named))
    # A dial would show an axis at twice its angle.
    axial = isinstance(space, Circle) and Dial(space).ends > 1
    unrolled = arguments.flag(unrolled, "unrolled") or centre is not None or axial
    marks = Peaks.of(model, scene, prob, accept) if arguments.flag(peaks, "peaks") else None

    window, bars = scene.window, histogram(scene, bins) if len(scene.sample) else None
    if bars is not None:
        bars = bars[(bars["count"] > 0) | np.isfinite(bars["high"] - bars["low"])]
        ends = bars["start"].min(), bars["end"].max()
        window = ends if space.circular else (min(ends[0], window[0]), max(ends[1], window[1]))
    x = lines.fine_grid(window, [ensemble, *named.values()])

    # Per unit of the axis: on a log axis that is ln y, so areas are still shares.
    total = uncertainty.curve(
        uncertainty.describe(scene), BLUE, ensemble.densities(x) / space.scale
    )
    whole = ensemble
    if has_classes and apart:
        # The classes as the prevalence has them, so that their areas agree with it.
        whole = scene_of(model, data, groups, by_group, by, True).ensemble.thinned(len(ensemble))
    parts = _mean_components(whole, x) / space.scale if apart else np.zeros(0)
    others = {name: one.densities(x).mean(axis=0) / space.scale for name, one in named.items()}
    shaded = has_classes and not uncertainty.draws
    each = _component_curves(apart, parts, ensemble.components, shaded)
    drawn = [total, *each, *lines.named_curves(others)]
    heights = np.vstack([*total.around, *(curve.means[0] for curve in drawn)]).max(axis=0)
    top, cut_note = heights.max(), ""
    if bars is not None:
        bars, cut_note = cut_to_scale(bars, top) if scene.count > 1 else (bars, "")
        top = max(top, bars["density"].max())

    canvas: Canvas
    key, note = censoring_key(scene)
    if isinstance(space, Circle) and not unrolled:
        canvas = Round(Dial(space), top)
        note = f"Rings: {density_title(space, scene.y_name).lower()}"
        axes = canvas.axes(x[heights.argmin()], scene.small)
    else:
        canvas = Flat(space, top, scene.y_name)
        axes = canvas.axes(density_title(space, scene.y_name), scene.small)
    valley, valley_note = _valley(model) if has_classes and apart else ([], "")
    fills = {curve.name: curve.colour for curve in drawn} | BAR_COLOURS
    return assemble(
        [note, cut_note, valley_note, *(marks.notes if marks else []), scene.caption],
        axes,
        [] if bars is None else canvas.bars(bars),
        valley,
        lines.curve_layers(scene, canvas, x, drawn, uncertainty),
        marks.layers(canvas, window) if marks else [],
        keyed(p9.scale_fill_manual, fills, shown=key),
        scene.facets(isinstance(canvas, Round), taller=1.15 if marks and scene.small else 1),
    )


def _component_curves(
    colours: dict[str, str], parts: Floats, labels: list[int | str], shaded: bool
) -> Iterator[lines.Curve]:
    dashes = _SWAP_DASHES if "swap" in labels else {}
    for look, part, label in zip(colours.items(), parts, labels, strict=False):
        curve = lines.Curve.single(*look, part, dashes.get(label, "dashed"))
        yield replace(curve, around=np.array([0 * part, part])) if shaded else curve


def _has_classes(model: Fit | Mixture) -> bool:
    """Whether it is a fit of two classes of any shape, which the data tell apart."""
    if not isinstance(model, Fit) or model.is_prior:
        return False
    return bool(model.model.smooth) and model.model.k == 2 and model.model.is_identified


def _valley(fit: Fit | Mixture) -> tuple[list[Any], str]:
    """A mark and its note, unless shifts give each row a valley of its own."""
    if not isinstance(fit, Fit) or fit.model.regression.moves(MEAN) or not fit.evidence.valley:
        return [], ""
    space, x = fit.model.space, fit.evidence.valley.x
    at = space.from_internal(np.array([x]))
    mark = p9.geom_vline(xintercept=at, linetype="dotted", color=INK, size=0.5)
    return [mark], f"Dotted line: the valley, at {reading_text(space, x)}"


def _mean_components(ensemble: Ensemble, x: Floats) -> Floats:
    """(K, G, N)"""
    alone = np.eye(len(ensemble.components))[..., None]
    return np.array(
        [replace(ensemble, weights=ensemble.weights * one).densities(x).mean(0) for one in alone]
    )
