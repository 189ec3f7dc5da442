"""The normal family, which also serves the lognormal."""

from typing import Any

import numpy as np

from stanmix.arrays import Floats, safe_log
from stanmix.model.families.base import Family, StanRows
from stanmix.model.priors import Prior


class Normal(Family):
    program = "normal"
    spread_name = "sd"
    stan_spread_name = "sigma"
    circular = False
    spread_range = (1e-300, np.inf)
    width_range = (1e-10, 1e4)

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        mu, spread = arguments
        z = (x - mu) * (np.sqrt(0.5) / spread)
        density: Floats = -np.log(spread * np.sqrt(2 * np.pi)) - z * z
        return density

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        from scipy.special import log_ndtr

        mu, spread = arguments
        a, b = (np.clip((end - mu) / spread, -1e100, 1e100) for end in (low, high))
        # Reflect into the lower tail, where the cdf keeps its precision.
        near, far = log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b))
        mass: Floats = near + safe_log(-np.expm1(far - near))
        return mass

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        mu, spread = arguments
        return rng.normal(mu, spread)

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
