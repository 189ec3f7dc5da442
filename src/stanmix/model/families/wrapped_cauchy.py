"""The wrapped Cauchy family."""

from typing import Any

import numpy as np

from stanmix.arrays import Floats, safe_log
from stanmix.model.families.base import Family, StanRows
from stanmix.model.links import LOGIT
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN, half_angle_sine, wrap


class WrappedCauchy(Family):
    program = "wrapped_cauchy"
    spread_name = stan_spread_name = "rho"
    spread_link = LOGIT
    circular = True
    spread_range = (0, 1 - 1e-9)
    width_range = (1e-8, np.inf)
    finest_share = 1e-4  # its tails reveal its width, however narrow
    heavy_tailed = True

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        mu, spread = arguments
        # 1 + rho^2 - 2 rho cos(x - mu), in a form that stays accurate as rho nears 1.
        denominator = (1 - spread) ** 2 + 4 * spread * np.square(half_angle_sine(x, mu))
        density: Floats = np.log((1 - spread**2) / TURN / denominator)
        return density

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        mu, spread = arguments
        half = (high - low) / 2
        beyond = np.square(half_angle_sine(low + half, mu)) - np.square(np.sin(half / 2))
        across = (1 - spread) ** 2 * np.cos(half) + 4 * spread * beyond
        return safe_log(np.arctan2((1 - spread**2) * np.abs(np.sin(half)), across) / np.pi)

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        mu, spread = arguments
        uniform = rng.uniform(-np.pi / 2, np.pi / 2, np.broadcast(mu, spread).shape)
        return wrap(mu + 2 * np.arctan((1 - spread) / (1 + spread) * np.tan(uniform)))

    def width(self, spread: Floats) -> Floats:
        width: Floats = 2 * (1 - spread) / (1 + spread)
        return width

    def spread_of_width(self, width: Floats) -> Floats:
        rho: Floats = np.maximum(4 / (2 + width) - 1, 0)
        return rho

    def sd(self, spread: Floats) -> Floats:
        sd: Floats = np.sqrt(-2 * safe_log(spread))
        return sd

    def harmonics(self, spread: Floats, count: int) -> Floats:
        return np.cumprod(np.broadcast_to(spread, (count, *spread.shape)), axis=0)

    def em_weight(
        self, squared_distance: Floats, spread: Floats, *shapes: Floats
    ) -> Floats | float:
        # Kent and Tyler's reweighting.
        weight: Floats = 1 / ((1 - spread) ** 2 + spread * squared_distance)
        return weight

    def spread_of_dispersion(self, dispersion: Floats) -> Floats:
        gap = np.minimum(dispersion / 2, 1)
        rho: Floats = (1 - gap) / (1 + np.sqrt(gap * (2 - gap)))
        return rho

    def default_spread_prior(self, k: int) -> Prior:
        return Prior("uniform", 0, 1) if k == 1 else Prior("beta", 0, 1, (2.0, 2.0))

    def stan_data(self, rows: StanRows, spreads: tuple[Prior, ...]) -> dict[str, Any]:
        return {"N": len(rows.y), "y": rows.y, **rows.columns(), "step": rows.step}
