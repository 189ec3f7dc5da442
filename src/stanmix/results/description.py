"""Classical statistics of angles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.rows import NO_LIMITS, Input, read_rows, refuse_empty, warn_of_rows
from stanmix.model.families import FAMILIES
from stanmix.model.spaces import Circle
from stanmix.parsing.overrides import Accepted
from stanmix.results.summaries import interval_levels


def describe(
    y: Any, units: str | Circle | None = None, *, counts: Any = None, accept: Any = None
) -> pd.Series:
    """Give the classical statistics of angles or times of day, with no model.

    All values are taken as exact, so add 0.5 to whole hours that were rounded down.

    Args:
        y: A column of angles, datetimes, clock times or compass points.
        units: `"radians"`, `"degrees"`, `"compass"`, `"hours"` or a `Circle`. By default, numbers
            are radians and times are hours.
        counts: How many times each row was observed.
        accept: The name of a check that refused these data, or a list of names, to describe them
            as they stand.

    Returns:
        A Series of five numbers.

        - `n` is the number of observations.
        - `mean` is their mean direction, in `units`. It is NaN if they cancel exactly.
        - `resultant_length`, or R, is 1 if they are all alike, and 0 if they cancel.
        - `sd` is the circular standard deviation, sqrt(-2 ln R) radians, in `units`.
        - `rayleigh_p` is the p-value of Rayleigh's test, by Zar's approximation. It is small if
          there is a single preferred direction.

    Example:
        >>> sm.describe(["23:00", "01:00", "03:00"])[["n", "mean"]].round(1).tolist()
        [3.0, 1.0]
    """
    rows, circle, *_ = angle_rows(y, units, counts, Accepted.read(accept))
    warn_of_rows(rows, stacklevel=3)
    n = rows.ties.total
    direction, length = _resultant(circle.to_internal(rows.ties.values), rows.ties.counts)
    mean = circle.canonical(circle.from_internal(np.array(direction))) if length else np.nan
    return pd.Series(
        {
            "n": n,
            "mean": mean,
            "resultant_length": length,
            "sd": circle.scale * np.sqrt(abs(2 * np.log(length))) if length else np.inf,
            "rayleigh_p": _rayleigh_p(n, length),
        },
        dtype=float,
    )


def angle_rows(y: Any, units: Any, counts: Any, accepted: Accepted) -> Input:
    """A column of angles that has no model."""
    # Any circular family reads angles the same way.
    family = next(family for family in FAMILIES.values() if family.circular)
    found = read_rows(
        y, family, units=units, limits=NO_LIMITS, counts=counts, components=[], accepted=accepted
    )
    refuse_empty(found.rows.usable)
    return found


def _resultant(angles: Floats, counts: Floats) -> tuple[float, float]:
    """The mean vector's direction and length."""
    vector = np.exp(1j * angles) @ counts / counts.sum()
    return float(np.angle(vector)), min(float(abs(vector)), 1.0) if abs(vector) > 1e-12 else 0.0


def _rayleigh_p(n: float, length: float) -> float:
    return float(np.exp(np.sqrt(1 + 4 * n + 4 * n**2 * (1 - length**2)) - 1 - 2 * n))


@dataclass(frozen=True)
class MeanVector:
    """Angles are in radians."""

    direction: float
    length: float
    arc: tuple[float, float] | None  # the direction's interval, unless the vector may well be 0

    @classmethod
    def of_sample(cls, angles: Floats, counts: Floats, prob: float, step: float) -> MeanVector:
        """With the large-sample interval from the circular standard error, which assumes no family.

        Student's t stands in for the normal, for small samples.

        Args:
            step: That of any rounding, since equal rounded values don't make a mean exact.
        """
        from scipy.special import stdtrit

        n, (direction, length) = counts.sum(), _resultant(angles, counts)
        # The formula alone would find a direction in one uniform sample in seven.
        if n < 2 or _rayleigh_p(n, length) > 1 - prob:
            return cls(direction, length, None)
        variance = max(np.square(np.sin(angles - direction)) @ counts / (n - 1), step**2 / 12)
        sine = stdtrit(n - 1, interval_levels(prob)[1]) * np.sqrt(variance / n) / length
        if sine >= 1:
            return cls(direction, length, None)
        return cls(direction, length, (direction - np.arcsin(sine), direction + np.arcsin(sine)))

    @classmethod
    def of_draws(cls, directions: Floats, lengths: Floats, prob: float) -> MeanVector:
        """Medians and the central interval, of directions that have no seam among them."""
        low, high = interval_levels(prob)
        lower, middle, upper = np.quantile(directions, [low, 0.5, high])
        vectors = lengths * np.array([np.cos(directions), np.sin(directions)])
        centre, spread = vectors.mean(axis=1), np.cov(vectors) + 1e-18 * np.eye(2)
        # Draws that scatter round 0 still have quantiles, so see whether their ellipse holds it.
        clear = centre @ np.linalg.solve(spread, centre) > -2 * np.log(1 - prob)
        arc = (lower, upper) if clear and upper - lower < np.pi else None
        return cls(middle, float(np.median(lengths)), arc)
