"""Curvatures that may not be definite."""

import numpy as np

from stanmix.arrays import Floats


def inverse_root(curvature: Floats, ridge: Floats | float) -> Floats:
    """R with R R' the inverse, after turning any direction of upward curvature downward."""
    # In units of the conditional sds, since the values' own units differ by many powers of ten.
    unit = 1 / np.sqrt(np.abs(np.einsum("...ii->...i", curvature)) + ridge + 1e-300)
    scaled = curvature * unit[..., None] * unit[..., None, :]
    values, vectors = np.linalg.eigh(scaled)
    definite = (vectors * np.abs(values)[..., None, :]) @ vectors.mT
    added = (ridge * np.square(unit))[..., None] * np.eye(unit.shape[-1])
    values, vectors = np.linalg.eigh(definite + added)
    root: Floats = unit[..., None] * vectors / np.sqrt(np.maximum(values, 1e-13))[..., None, :]
    return root
