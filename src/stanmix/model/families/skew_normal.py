"""The skew-normal family, given by its mean, sd and skewness."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.families.base import Shape
from stanmix.model.families.line import LineFamily, log_difference, standardised
from stanmix.model.links import signed
from stanmix.model.priors import Prior

# Nearer the half-normal's 0.9953, the short tail is a cliff on which Stan's trajectories diverge.
_MOST_SKEW = 0.99
_NODES, _WEIGHTS = np.polynomial.laguerre.laggauss(10)


def _direct(mu: Floats, sd: Floats, skew: Floats) -> tuple[Floats, Floats, Floats]:
    """The location, scale and slant, as SciPy and Stan take them."""
    lean = np.cbrt(skew * 2 / (4 - np.pi))  # how many sds the mean lies above the location
    slant = lean / np.sqrt(2 / np.pi - (1 - 2 / np.pi) * lean**2)
    return mu - sd * lean, sd * np.hypot(1, lean), slant


def _log_density(x: Floats, slant: Floats) -> Floats:
    from scipy.special import log_ndtr

    density: Floats = log_ndtr(slant * x) + (np.log(2 / np.pi) - x * x) / 2
    return density


def _log_below(x: Floats, slant: Floats) -> Floats:
    """The log of the standard form's cdf."""
    from scipy.special import ndtr, owens_t

    x, slant = np.broadcast_arrays(x, slant)
    # Far below 0, Owen's formula cancels or underflows. There the density falls at about this
    # rate, so a Gauss-Laguerre rule integrates it.
    rate = -x * (1 + np.maximum(slant, 0) ** 2)
    far, below = (x < 0) & (-x * rate > 20), np.empty(x.shape)
    below[~far] = np.log(ndtr(x[~far]) - 2 * owens_t(x[~far], slant[~far]))
    x, slant, rate = x[far], slant[far], rate[far]
    heights = _log_density(x - _NODES[:, None] / rate, slant)
    area = _WEIGHTS * np.exp(_NODES) @ np.exp(heights - heights.max(axis=0))
    below[far] = heights.max(axis=0) + np.log(area / rate)
    return below


class SkewNormal(LineFamily):
    program = "skew_normal"
    shapes = (
        Shape(
            "skew",
            signed(0.991),  # a little wider, so that it is finite at the bounds
            # It fades at the ends, where a few rows would otherwise favour a density with a cliff.
            Prior("beta", -_MOST_SKEW, _MOST_SKEW, (2.0, 2.0), loc=-1.0, scale=2.0),
            start=0.0,
            # Not 0, where the likelihood's curvature is infinite and Newton's method would stall.
            trials=(-0.95, -0.8, -0.5, -0.15, 0.15, 0.5, 0.8, 0.95),
        ),
    )

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        location, scale, slant = _direct(*arguments)
        density: Floats = _log_density(standardised(x, location, scale), slant) - np.log(scale)
        return density

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        location, scale, slant = _direct(*arguments)
        a, b = (standardised(end, location, scale) for end in (low, high))
        # Reflect into the lower tail, where the cdf keeps its precision.
        slant = np.where(a + b > 0, -slant, slant)
        near, far = np.minimum(b, -a), np.minimum(a, -b)
        return log_difference(_log_below(near, slant), _log_below(far, slant))

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        location, scale, slant = _direct(*arguments)
        folded, plain = rng.normal(size=(2, *np.broadcast(*arguments).shape))
        values: Floats = location + scale * (slant * np.abs(folded) + plain) / np.hypot(1, slant)
        return values
