"""Curvatures that may not be definite."""

import numpy as np

from stanmix.arrays import Floats


def _unit(curvature: Floats, ridge: Floats | float) -> Floats:
    """The conditional sds, since the values' own units differ by many powers of ten."""
    unit: Floats = 1 / np.sqrt(np.abs(np.einsum("...ii->...i", curvature)) + ridge + 1e-300)
    return unit


def downward(curvature: Floats, ridge: Floats | float) -> Floats:
    """With any direction of upward curvature turned downward, and then the ridge added."""
    unit = _unit(curvature, ridge)
    scale = unit[..., None] * unit[..., None, :]
    values, vectors = np.linalg.eigh(curvature * scale)
    turned = (vectors * np.abs(values)[..., None, :]) @ vectors.mT / scale
    definite: Floats = turned + np.eye(unit.shape[-1]) * ridge
    return definite


def inverse_root(curvature: Floats, ridge: Floats | float) -> Floats:
    """R with R R' the inverse of `downward`."""
    unit = _unit(curvature, ridge)
    values, vectors = np.linalg.eigh(
        downward(curvature, ridge) * unit[..., None] * unit[..., None, :]
    )
    root: Floats = unit[..., None] * vectors / np.sqrt(np.maximum(values, 1e-13))[..., None, :]
    return root
