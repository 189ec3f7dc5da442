"""Classical statistics of angles."""

from typing import Any

import numpy as np
import pandas as pd

from stanmix.data.rows import NO_LIMITS, read_rows, refuse_empty, warn_of_rows
from stanmix.model.families import FAMILIES
from stanmix.model.spaces import Circle
from stanmix.parsing.overrides import Accepted


def describe(
    y: Any, units: str | Circle | None = None, *, counts: Any = None, accept: Any = None
) -> pd.Series:
    """n, mean, resultant_length, sd and rayleigh_p, with the mean and sd in the user's units.

    The sd is sqrt(-2 ln R). The mean is NaN when the angles cancel exactly. rayleigh_p, by
    Zar's approximation, is small when the angles have a single preferred direction.
    """
    rows, circle, *_ = read_rows(
        y,
        FAMILIES["von_mises"],
        units=units,
        limits=NO_LIMITS,
        counts=counts,
        components=[],
        accepted=Accepted.read(accept),
    )
    refuse_empty(rows.usable)
    warn_of_rows(rows, stacklevel=3)
    n = rows.ties.total
    vector = np.exp(1j * circle.to_internal(rows.ties.values)) @ rows.ties.counts / n
    length = min(abs(vector), 1.0) if abs(vector) > 1e-12 else 0.0
    mean = circle.canonical(circle.from_internal(np.angle(vector))) if length else np.nan
    return pd.Series(
        {
            "n": n,
            "mean": mean,
            "resultant_length": length,
            "sd": circle.scale * np.sqrt(abs(2 * np.log(length))) if length else np.inf,
            "rayleigh_p": np.exp(np.sqrt(1 + 4 * n + 4 * n**2 * (1 - length**2)) - 1 - 2 * n),
        },
        dtype=float,
    )
