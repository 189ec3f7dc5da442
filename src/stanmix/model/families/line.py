"""What the families on the line share."""

from typing import Any

import numpy as np

from stanmix.arrays import Floats, safe_log
from stanmix.model.families.base import Family, StanRows
from stanmix.model.priors import Prior


def standardised(x: Floats, location: Floats, scale: Floats) -> Floats:
    """With an open end made finite, so that its square is too."""
    z: Floats = np.clip((x - location) / scale, -1e100, 1e100)
    return z


def log_difference(larger: Floats, smaller: Floats) -> Floats:
    """Of two probabilities, from their logs."""
    difference: Floats = larger + safe_log(-np.expm1(np.minimum(smaller - larger, 0)))
    return difference


class LineFamily(Family):
    """One whose spread is a scale, in the units of y."""

    spread_name = "sd"
    stan_spread_name = "sigma"
    circular = False
    spread_range = (1e-300, np.inf)
    width_range = (1e-10, 1e4)

    def width(self, spread: Floats) -> Floats:
        return spread

    def spread_of_width(self, width: Floats) -> Floats:
        return width

    def sd(self, spread: Floats) -> Floats:
        return spread

    def spread_of_dispersion(self, dispersion: Floats) -> Floats:
        return np.sqrt(dispersion)

    def default_spread_prior(self, k: int) -> Prior:
        return Prior("lognorm", 0, np.inf, (1.5,), scale=1 / k)

    def stan_data(self, rows: StanRows, spreads: tuple[Prior, ...]) -> dict[str, Any]:
        exact = rows.y[~rows.inexact]
        return {
            **{"N": len(exact), "y": exact, **rows.columns(~rows.inexact)},
            **{"M": len(rows.low), "low": rows.low, "high": rows.high},
            **rows.columns(rows.inexact, "interval_"),
        }
