"""Each parameter's posterior, against its prior and its true value."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from plotnine import facet_wrap, ggplot

from stanmix.arrays import AnyArray, Floats
from stanmix.data.lattices import lattice_step
from stanmix.data.ties import Ties
from stanmix.model.ensemble import Ensemble
from stanmix.model.positions import read_position
from stanmix.model.spaces import Circle, Line
from stanmix.parsing import arguments
from stanmix.plots import style
from stanmix.plots.dial import Dial
from stanmix.plots.matching import ensemble_of, renumbered_truth
from stanmix.plots.parameters import by_parameter, chosen_parameters, read_draws, refuse_unknown
from stanmix.plots.style import p9
from stanmix.results.draw_sources import angles_of
from stanmix.results.fit import Fit
from stanmix.results.turns import on_turn_of

_ROOM, _BINS = 20, 30
_FILLS = {"Posterior": style.BLUE, "Prior": style.ORANGE}


def plot_posterior(
    posterior_samples: Any,
    prior_samples: Any = None,
    true_param_values: Any = None,
    params_desired: Any = None,
    transforms: Mapping[str, Callable[[Any], Any]] | None = None,
    labels: Mapping[str, str] | None = None,
) -> ggplot:
    """Draw a histogram of each parameter's draws, with its prior and true value if given.

    Args:
        posterior_samples: A `Fit`, a DataFrame of draws, a CmdStanPy fit, or ArviZ data, such as
            the result of `arviz.extract`.
        prior_samples: The same, from the prior, such as `fit.sample_prior()`. The view stays near
            the posterior, and the prior keeps its true density where that cuts it off.
        true_param_values: By name, such as a simulation's `params`. Those of parameters that are
            not drawn are ignored. On a circle, each true component goes with the nearest
            estimated one.
        params_desired: The names to draw, in order. By default all are, up to 20; with more,
            those for single groups are left out.
        transforms: By name, a function of an array, for the draws and the true value alike.
        labels: By name, the title of that parameter's histogram.

    Returns:
        A plotnine plot, with a histogram for each parameter.

    Example:
        >>> sim = sm.simulate("normal", 100, mu=5, sd=1, seed=1)
        >>> fit = sm.estimate(sim.data["y"], "normal", seed=1)
        >>> plot = sm.plot_posterior(fit, fit.sample_prior(), sim.params)
    """
    posterior = read_draws(posterior_samples, "posterior_samples")
    names, caption = chosen_parameters(posterior, params_desired, _ROOM)
    prior = pd.DataFrame() if prior_samples is None else read_draws(prior_samples, "prior_samples")
    if prior_samples is not None and not prior.columns.isin(posterior.columns).any():
        raise ValueError(
            f"`prior_samples` has {list(prior.columns[:20])}, and none of the posterior's "
            "parameters. Pass draws from the same model, such as fit.sample_prior()."
        )
    truth = by_parameter(true_param_values, "true_param_values")
    functions, titles = by_parameter(transforms, "transforms"), by_parameter(labels, "labels")
    refuse_unknown(functions, list(posterior.columns), "transforms")
    refuse_unknown(titles, list(posterior.columns), "labels")
    angles = angles_of(posterior_samples)
    circle = next(iter(angles.values()), None)
    if isinstance(fit := posterior_samples, Fit) and isinstance(fit.model.space, Circle):
        circle, model = fit.model.space, fit.model
        typical = Ensemble.typical(model.family, circle, fit.posterior.params, model.extras)
        truth = renumbered_truth(truth, typical)
    elif found := ensemble_of(posterior, angles):
        truth = renumbered_truth(truth, found)

    bars = []
    marks: list[tuple[int, float]] = []
    for number, name in enumerate(names):
        draws = posterior[name].to_numpy(float)
        before = prior[name].to_numpy(float) if name in prior else np.zeros(0)
        given = [truth[name]] if name in truth else []
        argument = f"true_param_values[{name!r}]"
        if circle and name in angles:
            given = [read_position(circle, x, argument) for x in given]
        true = np.array([arguments.finite_number(x, argument) for x in given])
        if circle and name in angles:
            before, true = (on_turn_of(x, draws.mean(), circle) for x in (before, true))
        if name in functions:
            function = functions[name]
            draws, before, true = (_transformed(x, function, name) for x in (draws, before, true))
            called = getattr(function, "__name__", "<")
            titles.setdefault(
                name, f"{name}, transformed" if "<" in called else f"{called}({name})"
            )
        true = true[np.isfinite(true)]
        bars.append(_histograms(draws, before, true, name).assign(number=number))
        marks += [(number, value) for value in true]

    table = pd.concat(bars, ignore_index=True)
    table["parameter"] = style.in_order(table["number"], names)
    facet: Any = facet_wrap
    if circle:
        plain = [name for name in angles if name not in functions]
        facet = partial(_AngleFacets, dial=Dial(circle), angles=plain)
    return style.assemble(
        [caption],
        _bar_layers(table),
        _truth_layers(marks, names),
        p9.scale_x_continuous(**style.PANEL_TICKS),
        # Heights have different units in every panel, so their numbers would only be clutter.
        p9.scale_y_continuous(breaks=[], expand=(0.01, 0, 0.05, 0)),
        p9.labs(x="Value", y="Density"),
        style.panels("parameter", len(names), "free", titles=titles, facet=facet),
    )


class _AngleFacets(facet_wrap):
    """Panels of which some have clock times or bearings, where a scale would be the same in all."""

    def __init__(self, *args: Any, dial: Dial, angles: list[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.dial, self.angles = dial, angles

    def init_scales(self, layout: pd.DataFrame, x_scale: Any = None, y_scale: Any = None) -> Any:
        scales = super().init_scales(layout, x_scale, y_scale)
        if x_scale is not None:
            for number in layout.loc[layout["parameter"].isin(self.angles), "SCALE_X"]:
                own = scales.x[number - 1]
                own.breaks, own.labels = self._breaks, self.dial.labels
        return scales

    def _breaks(self, limits: tuple[float, float]) -> list[float]:
        # A label at the very edge would run into the next panel's.
        margin = (limits[1] - limits[0]) / 25
        return self.dial.breaks((limits[0] + margin, limits[1] - margin), most=4)


def _bar_layers(table: pd.DataFrame) -> list[Any]:
    # plotnine takes far longer over rectangles than over one outline of them all.
    corners = table.loc[table.index.repeat(4)].assign(
        x=table[["low", "low", "high", "high"]].to_numpy().ravel(),
        y=np.outer(table["density"], [0, 1, 1, 0]).ravel(),
    )
    corners["layer"] = corners["source"] == "Posterior"
    mapping = p9.aes("x", "y", fill="source", group="layer")
    layers, prior = (
        [p9.geom_polygon(mapping, corners, alpha=0.7)],
        table[table["source"] == "Prior"],
    )
    if len(prior):
        # A wide prior is too low to see without an edge.
        edge = p9.aes(x="low", xend="high", y="density", yend="density")
        layers.append(p9.geom_segment(edge, prior, color=style.ORANGE))
    return [*layers, style.keyed(p9.scale_fill_manual, _FILLS, shown=_FILLS if len(prior) else [])]


def _truth_layers(marks: list[tuple[int, float]], names: list[str]) -> list[Any]:
    if not marks:
        return []
    lines = pd.DataFrame(marks, columns=["number", "value"]).assign(line="True value")
    lines["parameter"] = style.in_order(lines["number"], names)
    return [
        p9.geom_vline(p9.aes(xintercept="value", linetype="line"), lines, color=style.INK),
        style.keyed(p9.scale_linetype_manual, {"True value": "dashed"}),
    ]


def _transformed(values: Floats, function: Any, name: str) -> Floats:
    if not callable(function):
        raise ValueError(
            f"`transforms[{name!r}]` must be a function, such as numpy.log; got {function!r}."
        )
    # Part of a prior may lie outside the function's domain; that part just isn't drawn.
    with np.errstate(all="ignore"):
        try:
            result = np.asarray(function(values.copy()) if len(values) else values, float)
        except (TypeError, ValueError) as error:
            result = np.array(str(error))
    if result.shape != values.shape:
        raise ValueError(
            f"`transforms[{name!r}]` must turn an array into one of the same length, as numpy.log "
            f"does; got {str(result)[:80]!r}. Wrap a function of one number in numpy.vectorize."
        )
    return result


def _histograms(draws: Floats, prior: Floats, true: Floats, name: str) -> pd.DataFrame:
    """Bars of source, low, high and density: the prior's first, so that they lie behind."""
    if not np.isfinite(draws).any():
        raise ValueError(
            f"No draw of {name!r} is finite. Check `transforms`, or leave it out of "
            "`params_desired`."
        )
    low, high = _bulk(draws)
    if low == high:
        low, high = low + np.array([-0.01, 0.01]) * (abs(low) or 1)
    bars = [_bars(draws, low, high, _BINS, "Posterior")]
    if np.isfinite(prior).any():
        # The posterior keeps half the panel, unless a true value lies far from it.
        margin = (high - low) / 2
        widest = min([low - margin, *true]), max([high + margin, *true])
        start, end = np.clip(_bulk(prior), *widest)
        if start < end:
            # Wider bins where few of the prior's draws are in view, or they would be all noise.
            seen = np.count_nonzero((prior >= start) & (prior <= end))
            bars.insert(0, _bars(prior, start, end, int(np.clip(seen // 60, 1, _BINS)), "Prior"))
    return pd.concat(bars)


def _bulk(draws: Floats) -> tuple[float, float]:
    """The range of the draws, without far tails that would crowd the rest into a few bars."""
    least, low, lower, upper, high, most = np.quantile(
        draws[np.isfinite(draws)], [0, 0.02, 0.25, 0.75, 0.98, 1]
    )
    reach = 3 * (upper - lower) or np.inf
    return max(least, min(low, lower - reach)), min(most, max(high, upper + reach))


def _bars(draws: Floats, low: float, high: float, bins: int, source: str) -> pd.DataFrame:
    """Densities count all the draws, including those out of view."""
    edges = np.linspace(low, high, bins + 1)
    # The counts are integers, which serve `Ties.many` as well as floats.
    tallied: tuple[Floats, AnyArray] = np.unique(draws[np.isfinite(draws)], return_counts=True)
    values, counts = tallied
    if Ties(values, counts).many and (step := lattice_step(values, Line())):
        # Draws on a grid need bins of whole steps.
        first, last = values[0] + step * np.rint((np.array([low, high]) - values[0]) / step)
        width = step * np.ceil((last - first + step) / step / bins - 1e-9)
        edges = np.arange(first - step / 2, last + width, width)
    density = np.histogram(values, edges, weights=counts)[0] / (len(draws) * np.diff(edges))
    return pd.DataFrame(
        {"source": source, "low": edges[:-1], "high": edges[1:], "density": density}
    )
