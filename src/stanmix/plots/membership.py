"""The probability of a component, given a value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from plotnine import ggplot

from stanmix.arrays import Floats, Ints, softmax
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.parsing import arguments
from stanmix.plots import lines
from stanmix.plots.canvas import Flat
from stanmix.plots.matching import nearest_components
from stanmix.plots.rug import rug
from stanmix.plots.scene import scene_of
from stanmix.plots.style import BLUE, GREY, assemble, component_colours, keyed, p9
from stanmix.results.fit import Fit


def plot_membership(
    model: Fit | Mixture,
    *,
    curves: Mapping[str, Mixture | Fit] | None = None,
    components: bool = False,
    draws: int | None = None,
    prob: float = 0.95,
    groups: Any = None,
    by_group: bool = True,
    by: Any = None,
    positive: Any = None,
    centre: Any = None,
) -> ggplot:
    """Plot the probability that a row belongs to the last component, against its value.

    For an assay, that is the chance that a reading is positive. Marks under the curve show the
    data. A circle is laid out along a straight axis.

    Args:
        model: A `Fit`, the result of `fit.at`, or a `Mixture`, with two or more components.
        curves: More curves to draw, as a dict from a name to a Mixture or a fit that has the same
            components.
        components: Whether to draw a curve for every component.
        draws: Draw up to this many of the posterior's curves, in place of the band.
        prob: The probability of the band.
        groups: The labels of up to 24 groups to show; by default the 12 largest.
        by_group: `False` pools the groups in one panel.
        by: A column of a fit's data, or a list of them, whose levels are the groups.
        positive: The number of the component to draw in place of the last, or a list to sum.
        centre: On a circle, the time or direction in the middle of the axis.

    Returns:
        A plotnine `ggplot`, with a panel for each group.

    Example:
        >>> sim = sm.simulate("lognormal", 300, mu=[0, 3], sd=0.6, seed=1)
        >>> fit = sm.estimate(sim.data["y"], "lognormal", k=2, seed=1)
        >>> plot = sm.plot_membership(fit, draws=20)
    """
    scene = scene_of(model, None, groups, by_group, by, by_class=True, centre=centre)
    ensemble, named = scene.ensemble.thinned(lines.BAND_DRAWS), lines.read_curves(curves, scene)
    colours = list(component_colours(ensemble.family, ensemble.components).items())
    if len(colours) < 2:
        raise ValueError(
            "`model` has 1 component, so every membership is 1. Use a mixture of two or more."
        )
    every = arguments.flag(components, "components")
    if every and positive is not None:
        raise ValueError("`positive` makes one curve, and components=True one each. Drop one.")
    chosen = (ensemble.k - 1,) if positive is None else model.positives(positive)
    places = np.arange(len(colours))
    shown = np.eye(len(places)) if every else np.isin(places, chosen)[None] * 1.0
    uncertainty = lines.Uncertainty.read(scene, draws, prob, len(shown), len(shown) * len(named))
    x = lines.fine_grid(scene.window, [ensemble, *named.values()])

    shares, description = _memberships(ensemble, x, shown), uncertainty.describe(scene)
    looks = colours if every else [(description, BLUE)]
    drawn = [uncertainty.curve(*look, one) for look, one in zip(looks, shares, strict=True)]
    others = {
        name: _memberships(one, x, shown[:, _counterparts(one.central(), ensemble, name)]).mean(1)
        for name, one in named.items()
    }
    drawn += lines.named_curves(others)

    canvas = Flat(ensemble.space, 1.0, scene.y_name)
    event = "component" if every else _any_of([colours[j][0] for j in chosen])
    note = description if every and not uncertainty.certain else ""
    return assemble(
        [note, scene.caption],
        canvas.axes(f"P({event} | {scene.y_name})", scene.small),
        rug(scene, GREY, -0.06, -0.025),
        lines.curve_layers(scene, canvas, x, drawn, uncertainty),
        keyed(p9.scale_fill_manual, {curve.name: curve.colour for curve in drawn}, shown=[]),
        scene.facets(),
    )


def _any_of(titles: list[str]) -> str:
    first, *rest = (title.lower() for title in titles)
    return " or ".join([first, *(title.removeprefix("component ") for title in rest)])


def _memberships(ensemble: Ensemble, x: Floats, shown: Floats) -> Floats:
    """(curves, B, panels, N), from (curves, K) marks of the components that each one sums."""
    return np.tensordot(shown, softmax(ensemble.log_joint(x), axis=2), (1, 2))


def _counterparts(other: Ensemble, ensemble: Ensemble, name: str) -> Ints:
    """For each of the other's components, the number of the ensemble's that is nearest."""
    if other.components != ensemble.components:
        raise ValueError(
            f"`curves[{name!r}]` has the components {other.components} and the model has "
            f"{ensemble.components}, so their memberships don't compare. Use `plot_density`."
        )
    mu, width = (values[: other.k] for values in other.middles())
    order = np.arange(len(ensemble.components))
    for theirs, own in nearest_components(ensemble, mu, width).items():
        order[theirs] = own
    return order
