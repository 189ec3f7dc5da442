"""A parameter or an answer against a covariate, with its interval and the data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from plotnine import ggplot

from stanmix.arrays import Mask, evenly
from stanmix.model.population import Population, Weighted
from stanmix.model.regression import GROUP
from stanmix.model.spaces import Circle
from stanmix.model.terms import Catalytic
from stanmix.parsing import arguments
from stanmix.parsing.labels import places_of
from stanmix.parsing.tables import Column, Table
from stanmix.plots import effect_layers, style
from stanmix.plots.effect_layers import Axis
from stanmix.plots.lines import BAND_DRAWS, quantiles
from stanmix.plots.scene import require_fit
from stanmix.results import asking, populations
from stanmix.results.effects import FittedRows, Outcome, outcomes
from stanmix.results.fit import Fit
from stanmix.results.summaries import interval_levels

_GRID, _BINS = 50, 14
# Rows of the other covariates that stand for them all.
_AVERAGED_ROWS = 200
_FEWEST_IN_BIN = 5
_MOST_DOTS = 1500


def plot_effect(
    fit: Fit,
    what: str,
    by: Any = None,
    *,
    prob: float = 0.95,
    between: Any = None,
    positive: Any = None,
    data: bool = True,
    accept: Any = None,
) -> ggplot:
    """Plot an answer or a parameter against a covariate, as its median and interval.

    Answers and weights average the other covariates over the fitted rows, or over those of
    `fit.at`. Means and spreads take them at their average.

    Args:
        fit: A `Fit`, or the result of `fit.at`.
        what: `"prevalence"`, `"mass"`, `"cutoff"`, `"force_of_infection"`, `"activity_level"`,
            `"mean_direction"`, `"resultant_length"`, or a parameter such as `"kappa_1"` or
            `"p_0"`. With no suffix, as in `"mu"`, each component has a colour.
        by: The column along the axis, or a list of up to three. The second gives the colours, and
            the third the panels; a number there is shown at three of its values. By default it
            is the fit's `groups`. More than 60 levels are ranked, without their names.
        prob: The probability of the interval.
        between: The range of `"mass"`, as `(lower, upper)`.
        positive: The components that `"prevalence"` and `"cutoff"` count as positive.
        data: Whether to show the rows themselves for a mean, and in bins for a share or a spread.
        accept: `"misfit"`, to draw an answer on a circle although the levels' own counts
            contradict the model.

    Returns:
        A plotnine `ggplot`.

    Example:
        >>> ages = pd.DataFrame({"age": np.arange(300) % 60})
        >>> truth = {"mu": [0, 3], "sd": 0.6, "coefficients": {"p_1[age]": 0.05}}
        >>> sera = sm.simulate("lognormal", data=ages, formula="p ~ age", seed=1, **truth).data
        >>> fit = sm.estimate("y", "lognormal", k=2, data=sera, formula="p ~ age", seed=1)
        >>> plot = sm.plot_effect(fit, "prevalence", by="age")
    """
    curves = outcomes(require_fit(fit), what, between=between, positive=positive)
    lowest, highest = interval_levels(prob)
    names = asking.read_by(_groups(fit) if by is None else by, False)
    levels = [lowest, 0.5, highest]
    if not 1 <= len(names) <= 3 - (len(curves) > 1):
        raise ValueError(
            f"`by` must name 1 to {3 - (len(curves) > 1)} columns here; got {len(names)}. "
            "Fix the others with `fit.at`."
        )
    rows = populations.fitted_columns(fit.observations, names).by_row
    used = fit.observations.rows.in_sample
    alone = len(names) == len(curves) == 1
    axes = [_axis(name, rows.columns[name], used, not j, alone) for j, name in enumerate(names)]
    if curves[0].is_rate:
        axes[0] = _with_steps(axes[0], fit.model.regression.catalytic)
    if curves[0].check:
        curves[0].check(tuple(axis.name for axis in axes if axis.drawn.labels is not None), accept)
    population = _on_grid(fit, axes)
    grid = population.cells([]).table.only(names).distinct()[0]
    places = [np.searchsorted(axis.drawn.values, grid.columns[axis.name].values) for axis in axes]
    pieces = []
    for number, curve in enumerate(curves):
        lower, middle, upper = quantiles(curve.of(population), levels)
        columns = {"y": middle, "lower": lower, "upper": upper, "curve": number}
        pieces.append(pd.DataFrame(columns | {f"by{j}": own for j, own in enumerate(places)}))
    table = pd.concat(pieces, ignore_index=True)
    shows_data = arguments.flag(data, "data") and not axes[0].is_ranked
    dots = _dots(fit, curves, axes, table) if shows_data else None
    dots = None if dots is None or dots.empty else dots
    overall = None
    if curves[0].has_overall and axes[0].x is None:
        overall = quantiles(curves[0].of(fit.population().thinned(BAND_DRAWS)), levels)[:, 0]
    return effect_layers.drawn(fit, curves, axes, table, dots, overall, prob)


def _groups(fit: Fit) -> str:
    if not fit.model.groups:
        raise ValueError(
            '`by` is needed for a fit without `groups`. Name a column, as in by="age".'
        )
    name = fit.observations.data.group_name
    return name if asking.model_name(name, fit.observations) == GROUP else GROUP


def _axis(name: str, column: Column, used: Mask, horizontal: bool, alone: bool) -> Axis:
    used = used & ~column.missing
    values = np.unique(column.values[used])
    if column.labels is not None or len(values) <= (2 if horizontal else 5):
        most = effect_layers.MOST_NAMED if horizontal else len(style.PALETTE)
        if len(values) > most and not alone:
            raise ValueError(
                f"`{name}` has {len(values):,} levels, over the {most} that can be shown there. "
                "Plot one curve against it alone, or merge levels."
            )
        place = np.where(used, np.searchsorted(values, column.values), -1)
        return Axis(name, Column(values, column.labels), place)
    x, bins = column.values, int(np.clip(used.sum() // 12, 2, _BINS))
    if horizontal:
        drawn, edges = np.linspace(values[0], values[-1], _GRID), np.linspace(0, 1, bins + 1)[1:-1]
    else:
        drawn = np.unique(np.quantile(x[used], [1 / 6, 1 / 2, 5 / 6], method="nearest"))
    cuts = np.unique(np.quantile(x[used], edges)) if horizontal else (drawn[1:] + drawn[:-1]) / 2
    place = np.where(used, np.searchsorted(cuts, x), -1)
    return Axis(name, Column(drawn), place, x if horizontal else None)


def _with_steps(axis: Axis, term: Catalytic | None) -> Axis:
    """With an age just either side of each break, so that a banded force jumps there."""
    if not term or axis.x is None or axis.name != term.column or np.isfinite(term.edges[-1]):
        return axis
    ages = axis.drawn.values
    sides = np.outer(term.edges[1:-1], [1 - 1e-6, 1 + 1e-6]).ravel()
    inside = sides[(sides > ages[0]) & (sides < ages[-1])]
    return replace(axis, drawn=Column(np.union1d(ages, inside)))


def _on_grid(fit: Fit, axes: list[Axis]) -> Population:
    """With the model's covariates among the axes set to each of their values in turn."""
    names, cells = tuple(axis.name for axis in axes), fit.observations.rows.cells
    population = fit.population(names).thinned(BAND_DRAWS)
    if fit.asked.is_survey:
        if any(axis.drawn.labels is None for axis in axes):
            raise ValueError("Survey weights give answers by level only. Pass the fit itself.")
        return population
    grid, (table, weights) = Table(), population.given
    for axis in axes:
        own = asking.model_name(axis.name, fit.observations)
        keys, labels = dict.fromkeys([axis.name, own]), axis.drawn.labels
        if axis.name in table and labels is not None:
            # Each level keeps the rows that `at` gives it.
            codes, theirs = table.columns[axis.name].as_factor()
            recoded = Column(np.append(places_of(theirs, labels), -1)[codes], labels)
            table = table.beside(Table(dict.fromkeys(keys, recoded), len(table)))
        elif own in cells:
            table = table.only([name for name in table.columns if name not in keys])
            grid = grid.crossed(Table(dict.fromkeys(keys, axis.drawn), len(axis.drawn.values)))
    given = Weighted(table, weights)
    crossed = Weighted(grid.crossed(given.table), np.tile(given.weights, len(grid)))
    fitted = population.fitted.merged(
        [x for x in population.fitted.table.columns if x not in crossed.table]
    )
    if all(name in grid for name in names):
        fitted = fitted.thinned(_AVERAGED_ROWS)
    return replace(population, given=crossed, fitted=fitted)


def _dots(
    fit: Fit, curves: list[Outcome], axes: list[Axis], lines: pd.DataFrame
) -> pd.DataFrame | None:
    """The data, with the columns of the curves' table, and `x` and `rows`."""
    observations, model = populations.matching(fit.observations, fit.asked), fit.model
    rows = observations.rows
    kept = rows.usable & np.all([axis.place >= 0 for axis in axes], axis=0)
    # Unweighted rows would look like misfit beside a weighted population.
    kept &= fit.asked.weights is None
    if not kept.any() or not any(one.binned or one.mean_of is not None for one in curves):
        return None
    points = observations.points(rows, kept)
    central = fit.posterior.params.central(model.space.circular)
    own = points.design.at(model.family, central, points.cell).arguments
    seen = FittedRows(points, fit.membership().to_numpy()[kept], own[0][0], [x[0] for x in own[1:]])
    places = {f"by{j}": axis.place[kept] for j, axis in enumerate(axes)}
    x = places["by0"].astype(float) if axes[0].x is None else axes[0].x[kept]
    if curves[0].binned is None:
        return _rows_as_dots(fit, curves, seen, pd.DataFrame(places | {"x": x}), lines, axes[0])
    bins, which = Table({name: Column(one) for name, one in places.items()}, len(x)).distinct()
    middle = np.bincount(which, x * points.count) / np.bincount(which, points.count)
    pieces = []
    for number, curve in enumerate(curves):
        assert curve.binned
        y, count = curve.binned(seen, which)
        columns = bins.for_pandas() | {"x": middle, "y": y, "rows": count, "curve": number}
        pieces.append(pd.DataFrame(columns)[count >= (1 if curve.is_share else _FEWEST_IN_BIN)])
    return pd.concat(pieces, ignore_index=True)


def _rows_as_dots(
    fit: Fit,
    curves: list[Outcome],
    seen: FittedRows,
    table: pd.DataFrame,
    lines: pd.DataFrame,
    axis: Axis,
) -> pd.DataFrame:
    """Each with the curve of its most probable component and, on a circle, on that curve's turn."""
    space, rng = fit.model.space, np.random.default_rng(0)
    curve = places_of(seen.membership.argmax(axis=1), [one.mean_of for one in curves])
    y = space.centre + space.scale * seen.points.x
    table = table.assign(y=y, curve=curve)[curve >= 0]
    table = table.iloc[evenly(len(table), _MOST_DOTS)].copy()
    others = ["curve", *(name for name in table if name.startswith("by") and name != "by0")]
    if isinstance(space, Circle):
        for key, own in table.groupby(others):
            line = lines[(lines[others].to_numpy() == np.array(key)).all(axis=1)]
            along = line["by0"] if axis.x is None else axis.drawn.values[line["by0"]]
            near = np.interp(own["x"], along, line["y"])
            table.loc[own.index, "y"] -= space.period * np.rint((own["y"] - near) / space.period)
    return table.assign(x=table["x"] + (axis.x is None) * rng.uniform(-0.12, 0.12, len(table)))
