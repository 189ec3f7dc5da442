"""`Split`: two classes of any shape, with each draw's own boundary in place of the fixed one."""

from dataclasses import dataclass, replace

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.model.parameters import Params
from stanmix.model.smooth import Smooth


@dataclass(frozen=True)
class Split:
    p: Floats  # (B, 2) of the typical row
    shapes: Floats  # (B, 2, E) the classes' kernel weights
    prevalence: Floats  # (B, 2) of all the rows, under the fixed boundary and under this one

    def __getitem__(self, rows: slice | Ints) -> Split:
        return Split(self.p[rows], self.shapes[rows], self.prevalence[rows])

    def applied(self, smooth: Smooth, params: Params) -> Params:
        """The density of all the rows stays as it was, but not exactly that of each group."""
        return replace(smooth.weighted(params, self.shapes), p=self.p)

    def corrected(self, weights: Floats) -> Floats:
        """(B, G, 2) weights of groups, from those under the fixed boundary.

        A class that spills over it does so in proportion to its size, as in Rogan and Gladen's
        correction. So a group with few positives may have none.
        """
        before, after = self.prevalence[:, :1], self.prevalence[:, 1:]
        fewer = 1 - weights[..., 0] * (1 - after) / np.maximum(1 - before, 1e-300)
        more = weights[..., 1] * after / np.maximum(before, 1e-300)
        positive = np.clip(np.where(after < before, fewer, more), 0, 1)
        return np.stack([1 - positive, positive], axis=2)
