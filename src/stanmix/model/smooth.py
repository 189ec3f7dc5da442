"""`Smooth`: what a model of fixed kernels has beyond its family and its regression."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.families.kernels import Kernels
from stanmix.model.parameters import Params
from stanmix.model.regression import Regression
from stanmix.model.valleys import Valley

type SmoothEvidence = Literal["valley", "controls", "nothing"]


@dataclass(frozen=True, eq=False)
class Smooth:
    kernels: Kernels
    share: Floats  # (K, E): each class's weights before the curve moves them
    valleys: tuple[Valley, ...] = ()  # of the sample's density, the main one first
    evidence: SmoothEvidence = "nothing"  # what tells two classes apart

    def shaped(self, regression: Regression, params: Params) -> Params:
        """With the kernels' weights that the curve's coefficients give."""
        term, columns = regression.curve
        curve = params.coefficients[..., columns] @ term.basis.T
        logs = np.where(self.share > 0, curve, -np.inf)
        return self.weighted(params, self.share * np.exp(logs - logs.max(axis=2, keepdims=True)))

    def weighted(self, params: Params, weights: Floats) -> Params:
        """With these (B, K, E) weights, and the means and sds that follow from them."""
        weights = weights / weights.sum(axis=2, keepdims=True)
        mu, sd = self.kernels.moments(weights)
        return replace(params, mu=mu, spread=sd, shapes=weights)
