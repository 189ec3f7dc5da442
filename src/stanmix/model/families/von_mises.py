"""The von Mises family."""

from functools import cache
from typing import Any

import numpy as np

from stanmix.arrays import Floats, run_starts, safe_log
from stanmix.model.families.base import Family, StanRows
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN, half_angle_sine, wrap


@cache
def _gauss_legendre(order: int) -> tuple[Floats, Floats]:
    """Nodes in (0, 1) and weights that sum to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def _log_peak(kappa: Floats) -> Floats:
    from scipy.special import i0e

    if np.size(kappa) > 10_000 and kappa.shape[-1] > 8:
        # Neighbouring rows often share their kappa, and Bessel functions are slow.
        flat = kappa.ravel()
        if 2 * len(starts := run_starts(flat)) < len(flat):
            each = np.repeat(_log_peak(flat[starts]), np.diff(starts, append=len(flat)))
            return each.reshape(kappa.shape)
    peak: Floats = -np.log(TURN * i0e(kappa))
    return peak


def _log_slope_mass(start: Floats, end: Floats, kappa: Floats) -> Floats:
    """Log integral of exp(kappa (cos t - 1)) over [start, end] within [0, pi].

    SciPy's cdf turns to a normal approximation above kappa 50 and loses the tails. Stopping
    where the integrand has fallen by e^-25 lets one short rule serve every kappa.
    """
    drop = np.square(np.sin(start / 2))
    fade = 2 * np.arcsin(np.sqrt(np.minimum(drop + 12.5 / np.maximum(kappa, 1), 1)))
    length = np.maximum(np.minimum(end, fade) - start, 0)
    total = np.zeros_like(length)
    # Few nodes suffice where the integrand barely changes, as it does in most rounded data.
    change = length * (1 + np.sqrt(kappa) + kappa * np.sin(np.minimum(start + length, np.pi / 2)))
    order = int(min(20, 4 + 1.5 * np.nanmax(change, initial=0)))
    for node, weight in zip(*_gauss_legendre(order), strict=True):
        total += weight * np.exp(
            2 * kappa * (drop - np.square(np.sin((start + node * length) / 2)))
        )
    mass: Floats = safe_log(total * length) - 2 * kappa * drop
    return mass


class VonMises(Family):
    program = "von_mises"
    spread_name = stan_spread_name = "kappa"
    circular = True
    spread_range = (0, 1e9)
    width_range = (1e9**-0.5, np.inf)
    sums_grid = True

    def logpdf(self, x: Floats, *arguments: Floats) -> Floats:
        mu, spread = arguments
        density: Floats = _log_peak(spread) - 2 * spread * np.square(half_angle_sine(x, mu))
        return density

    def log_mass(self, low: Floats, high: Floats, *arguments: Floats) -> Floats:
        mu, spread = arguments
        middle, half, kappa = np.broadcast_arrays(
            np.abs(wrap((low + high) / 2 - mu)), (high - low) / 2, spread
        )
        start, end = middle - half, middle + half
        mass = _log_slope_mass(np.maximum(start, 0), np.minimum(end, np.pi), kappa)
        # What reaches past the mean, or past the point opposite, folds back onto the slope.
        for folded, a, b in (
            (start < 0, np.zeros_like(start), -start),
            (end > np.pi, TURN - end, np.full_like(end, np.pi)),
        ):
            extra = _log_slope_mass(a[folded], b[folded], kappa[folded])
            mass[folded] = np.logaddexp(mass[folded], extra)
        return mass + _log_peak(spread)

    def sample(self, rng: np.random.Generator, *arguments: Floats) -> Floats:
        mu, spread = arguments
        return rng.vonmises(mu, spread)

    def width(self, spread: Floats) -> Floats:
        return 1 / np.sqrt(spread + 0.25)

    def spread_of_width(self, width: Floats) -> Floats:
        return np.maximum(width**-2.0 - 0.25, 0)

    def sd(self, spread: Floats) -> Floats:
        from scipy.special import i0e, i1e

        sd: Floats = np.sqrt(-2 * safe_log(i1e(spread) / i0e(spread)))
        return sd

    def harmonics(self, spread: Floats, count: int) -> Floats:
        # Ratios of Bessel functions, whose recurrence is stable downwards.
        ratios = np.zeros((count + 1, *spread.shape))
        for h in range(count, 0, -1):
            ratios[h - 1] = spread / (2 * h + spread * ratios[h])
        return np.cumprod(ratios[:-1], axis=0)

    def spread_of_dispersion(self, dispersion: Floats) -> Floats:
        # Banerjee's approximation. Newton's method finds the exact root afterwards.
        length = np.clip(1 - dispersion / 2, 0, 1 - 1e-12)
        kappa: Floats = length * (2 - length**2) / (1 - length**2)
        return kappa

    def default_spread_prior(self, k: int) -> Prior:
        return Prior("lognorm", 0, np.inf, (3.0 if k == 1 else 2.0,), scale=4.0)

    def stan_data(self, rows: StanRows, spreads: tuple[Prior, ...]) -> dict[str, Any]:
        # Points closer than the narrowest sd that the priors allow.
        widths = rows.step * np.sqrt(max(prior.upper for prior in spreads))
        offsets, weights = _gauss_legendre(int(min(4 + 1.4 * widths, 400)) if rows.step else 1)
        rule = {"rule_offset": (offsets - 0.5) * rows.step, "rule_weight": weights}
        return {"N": len(rows.y), "y": rows.y, **rows.columns(), "Q": len(weights), **rule}
