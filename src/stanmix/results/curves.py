"""Densities and memberships as tidy tables."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, chunks
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.model.ensemble import Ensemble
from stanmix.model.population import Population
from stanmix.model.spaces import Circle
from stanmix.parsing import arguments
from stanmix.results.new_rows import with_columns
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


def densities(ensemble: Ensemble, x: Floats) -> Floats:
    """(B, G, N) densities per unit of y."""
    with np.errstate(over="ignore"):
        by_group: Floats = ensemble.densities(x) * np.exp(ensemble.space.log_jacobian(x))
    return by_group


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

    def summarised(at: Points) -> Floats:
        places = np.rint(np.multiply(levels, len(ensemble) - 1)).astype(int)
        band = np.empty((len(at), 3, groups))
        for rows in chunks(len(at), len(ensemble) * groups):
            curves = np.sort(densities(ensemble, at.x[rows]).T.copy())
            band[rows] = np.stack([curves.mean(axis=2), *curves.T[places].transpose(0, 2, 1)], 1)
        return np.log(band.reshape(len(at), -1) + 1e-300)

    def guessed(at: Points) -> Floats:
        logs: Floats = np.tile(np.log(densities(central, at.x)[0].T + 1e-300), 3)
        return logs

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
    heights = densities(ensemble, ensemble.space.to_internal(y)).ravel()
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
