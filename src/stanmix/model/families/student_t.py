"""Student's t family, whose `sd` is its scale."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.families.base import Shape
from stanmix.model.families.line import LineFamily, log_difference, standardised
from stanmix.model.links import LOG
from stanmix.model.priors import Prior


def _log_density(t: Floats, nu: Floats) -> Floats:
    from scipy.special import poch

    # A difference of log gammas is too noisy for finite differences once nu is large.
    peak = np.log(poch(nu / 2, 0.5) / np.sqrt(np.pi * nu))
    density: Floats = peak - (nu + 1) / 2 * np.log1p(t * t / nu)
    return density


def _log_below(t: Floats, nu: Floats) -> Floats:
    """The log of the standard form's cdf."""
    from scipy.special import stdtr

    t, nu = np.broadcast_arrays(t, nu)
    chance = stdtr(nu, t)
    far, below = chance < 1e-290, np.asarray(np.log(np.maximum(chance, 1e-290)))
    # Where it underflows, |t| is over 36 and a few terms of the asymptotic series are exact.
    t, nu = t[far], nu[far]
    x, series = nu / t / t, 1.0
    for j in (4, 3, 2, 1):
        series = 1 - series * x * (2 * j - 1) / (nu + 2 * j)
    below[far] = _log_density(t, nu) + np.log(series * (1 + x) * -t / nu)
    return below


class StudentT(LineFamily):
    program = "student_t"
    shapes = (
        Shape(
            "nu",
            LOG,
            Prior("gamma", 1, 1000, (2.0,), scale=10.0),
            start=8.0,
            trials=(1.2, 2.0, 4.0, 8.0, 30.0),
        ),
    )

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        mu, scale, nu = arguments
        density: Floats = _log_density((x - mu) / scale, nu) - np.log(scale)
        return density

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        mu, scale, nu = arguments
        a, b = (standardised(end, mu, scale) for end in (low, high))
        # Reflect into the lower tail, where the cdf keeps its precision.
        return log_difference(_log_below(np.minimum(b, -a), nu), _log_below(np.minimum(a, -b), nu))

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        mu, scale, nu = np.broadcast_arrays(*arguments)
        values: Floats = mu + scale * rng.standard_t(nu)
        return values

    def em_weight(
        self, squared_distance: Floats, spread: Floats, *shapes: Floats
    ) -> Floats | float:
        (nu,) = shapes
        weight: Floats = (nu + 1) / (nu + squared_distance / spread**2)
        return weight

    def reach(self, chance: float, *shapes: Floats) -> Floats | float:
        from scipy.special import stdtrit

        # A formula can take nu so near 0 that no finite reach would do.
        widths: Floats = np.maximum(-stdtrit(np.maximum(shapes[0], 0.5), chance), 8)
        return widths
