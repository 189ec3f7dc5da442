"""The normal family, which also serves the lognormal."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.families.line import LineFamily, log_difference, standardised


class Normal(LineFamily):
    program = "normal"

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        mu, spread = arguments
        z = (x - mu) * (np.sqrt(0.5) / spread)
        density: Floats = -np.log(spread * np.sqrt(2 * np.pi)) - z * z
        return density

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        from scipy.special import log_ndtr

        mu, spread = arguments
        a, b = (standardised(end, mu, spread) for end in (low, high))
        # Reflect into the lower tail, where the cdf keeps its precision.
        return log_difference(log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b)))

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        mu, spread = arguments
        return rng.normal(mu, spread)
