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
    """The probability of the last component against y, above a rug of the data.

    With `positive`, it is that of the one or several components given, and with `components` every
    component has its curve. A circle is unrolled. The other arguments are those of `plot_density`.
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
