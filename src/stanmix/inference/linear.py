"""Curvatures, which may not be definite."""

from dataclasses import dataclass

import numpy as np

from stanmix.arrays import Floats, Mask


@dataclass(frozen=True)
class Arrow:
    """A gradient and a negated Hessian, in S dense values and J in each of G levels.

    The levels of one factor share no rows, so the Hessian has no terms between them.
    """

    slope: Floats  # (S,)
    corner: Floats  # (S, S)
    own_slope: Floats  # (G, J)
    blocks: Floats  # (G, J, J)
    edge: Floats  # (G, J, S)

    def turned(self, axes: Floats) -> Arrow:
        """With each level's values on its own (G, J, J) axes."""
        own_slope = (self.own_slope[:, None] @ axes)[:, 0]
        return Arrow(
            self.slope, self.corner, own_slope, axes.mT @ self.blocks @ axes, axes.mT @ self.edge
        )

    def without(self, left_out: Mask) -> Arrow:
        """As if the data said nothing of some of the (G, J) values."""
        kept = ~left_out
        blocks, edge = self.blocks * kept[..., None] * kept[:, None], self.edge * kept[..., None]
        return Arrow(self.slope, self.corner, self.own_slope * kept, blocks, edge)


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
