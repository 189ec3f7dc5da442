"""Densities and memberships as tidy tables."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, chunks
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.model.ensemble import Ensemble
from stanmix.model.spaces import Circle
from stanmix.parsing import arguments
from stanmix.parsing.labels import label_column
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
    log_densities = ensemble.component_logpdf(x) + ensemble.space.log_jacobian(x)
    by_group: Floats = ensemble.params.weights @ np.exp(log_densities)
    return by_group


def density_band(ensemble: Ensemble, y: Floats, prob: float) -> pd.DataFrame:
    levels, groups = interval_levels(prob), len(ensemble.shares)
    arguments.check_cells(3 * groups * len(y), "That density table", "Pass fewer values of `y`.")
    x = ensemble.space.to_internal(y)
    # A lognormal has no density at 0 or below.
    bands = np.where(np.isnan(x), np.nan, 0)[:, None] * np.ones(3 * groups)
    central = ensemble.central()

    def summarised(at: Points) -> Floats:
        some = ensemble.thinned(max(_FEWEST_DRAWS, _BAND_CELLS // (groups * len(at))))
        places = np.rint(np.multiply(levels, len(some) - 1)).astype(int)
        band = np.empty((len(at), 3, groups))
        for rows in chunks(len(at), len(some) * groups):
            curves = np.sort(densities(some, at.x[rows]).T.copy())
            band[rows] = np.stack([curves.mean(axis=2), *curves.T[places].transpose(0, 2, 1)], 1)
        return np.log(band.reshape(len(at), -1) + 1e-300)

    def guessed(at: Points) -> Floats:
        return np.tile(np.log(densities(central, at.x)[0].T + 1e-300), 3)

    if (finite := np.isfinite(x)).any():
        zeros = np.zeros(np.count_nonzero(finite), np.int8)
        points = Points(x[finite], zeros, zeros, zeros, ensemble.space, None)
        bands[finite] = np.exp(interpolated(points, summarised, guessed, _KNOTS))
    mean, lower, upper = bands.T.reshape(3, -1)
    return _positions(ensemble, y, 1).assign(mean=mean, lower=lower, upper=upper)


def density_curves(ensemble: Ensemble, y: Floats, numbers: Floats) -> pd.DataFrame:
    """One curve for each member, labelled by `numbers`."""
    each = len(ensemble.shares) * len(y)
    arguments.check_cells(4 * len(ensemble) * each, "Those curves", "Pass a smaller `draws`.")
    table = _positions(ensemble, y, len(ensemble))
    table.insert(0, "draw", np.repeat(numbers, each))
    return table.assign(density=densities(ensemble, ensemble.space.to_internal(y)).ravel())


def _positions(ensemble: Ensemble, y: Floats, copies: int) -> pd.DataFrame:
    groups = len(ensemble.shares)
    table = pd.DataFrame({"y": np.tile(y, groups * copies)})
    if ensemble.groups:
        codes = np.tile(np.repeat(np.arange(groups), len(y)), copies)
        table["group"] = label_column(codes, ensemble.groups)
    return table
