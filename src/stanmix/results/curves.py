"""Densities and memberships as tidy tables."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.model.ensemble import Ensemble
from stanmix.model.population import Population
from stanmix.model.spaces import Circle
from stanmix.parsing import arguments
from stanmix.results.levels import with_columns
from stanmix.results.rowwise import interpolated
from stanmix.results.summaries import interval_levels

_BAND_CELLS = 30_000_000
_FEWEST_DRAWS = 500
_KNOTS = 2048


def default_grid(observations: Observations, points: int = 200) -> Floats:
    """Evenly spaced values of y: round the circle, or a little beyond the data on the line."""
    space, x = observations.space, observations.table.x
    if isinstance(space, Circle):
        return space.start + np.linspace(0, space.period, points + 1)
    margin = np.ptp(x) / 20
    return space.from_internal(np.linspace(x.min() - margin, x.max() + margin, points))


def _per_unit(ensemble: Ensemble, x: Floats, heights: Floats) -> Floats:
    """(..., N) densities per unit of y, from those on the internal scale."""
    with np.errstate(over="ignore"):
        return np.asarray(heights * np.exp(ensemble.space.log_jacobian(x)))


def density_band(population: Population, y: Floats, prob: float) -> pd.DataFrame:
    levels, groups = interval_levels(prob), max(len(population.groups), 1)
    arguments.check_cells(3 * groups * len(y), "That density table", "Pass fewer values of `y`.")
    each = max(groups, population[:1].ensemble().pieces // population.model.size)
    cost = each * min(max(len(y), 1), _KNOTS)
    ensemble = population.thinned(max(_FEWEST_DRAWS, _BAND_CELLS // cost)).ensemble()
    x = ensemble.space.to_internal(y)
    # A lognormal has no density at 0 or below.
    bands = np.where(np.isnan(x), np.nan, 0)[:, None] * np.ones(3 * groups)
    central = ensemble.central()

    def logs(at: Points, heights: Floats) -> Floats:
        return np.asarray(np.log(_per_unit(ensemble, at.x, heights).T + 1e-300))

    def summarised(at: Points) -> Floats:
        places = np.rint(np.multiply(levels, len(ensemble) - 1)).astype(int)
        parts = []
        for curves in ensemble.densities_by_value(at.x):
            curves.sort()
            parts.append(np.hstack([curves.mean(axis=2), *(curves[..., j] for j in places)]))
        return logs(at, np.vstack(parts).T)

    def guessed(at: Points) -> Floats:
        return np.tile(logs(at, central.densities(at.x)[0]), 3)

    if (finite := np.isfinite(x)).any():
        points = Points.at(x[finite], ensemble.space)
        bands[finite] = np.exp(interpolated(points, summarised, guessed, _KNOTS))
    mean, lower, upper = bands.T.reshape(3, -1)
    return _with_positions({}, population, y, {"mean": mean, "lower": lower, "upper": upper})


def density_curves(population: Population, y: Floats, chosen: Ints) -> pd.DataFrame:
    """One curve for each of the chosen members."""
    each = max(len(population.groups), 1) * len(y)
    arguments.check_cells(4 * len(chosen) * each, "Those curves", "Pass a smaller `draws`.")
    ensemble = population[chosen].ensemble()
    x = ensemble.space.to_internal(y)
    heights = _per_unit(ensemble, x, ensemble.densities(x)).ravel()
    return _with_positions({"draw": np.repeat(chosen, each)}, population, y, {"density": heights})


def _with_positions(
    before: dict[str, Floats], population: Population, y: Floats, after: dict[str, Floats]
) -> pd.DataFrame:
    """With y and the columns of `by` between them. y changes fastest, and then the group."""
    groups = population.cells([]).table.only(population.by).distinct()[0]
    group, place = np.divmod(np.arange(len(next(iter(after.values())))), max(len(y), 1))
    table = pd.DataFrame(before | {"y": y[place]} | after)
    table = with_columns(table, groups[group % len(groups)].for_pandas())
    return table[[*before, "y", *table.columns[len(before) + 1 + len(after) :], *after]]
