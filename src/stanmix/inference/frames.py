"""`Frame`: coordinates in which the posterior is close to standard normal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.inference.coordinates import Coordinates
from stanmix.inference.newton import Optimum
from stanmix.inference.pooling import Pooling, to_raw
from stanmix.inference.surface import split_levels
from stanmix.model.parameters import Params


@dataclass(frozen=True)
class Frame:
    """Stan's z gives centre + scale @ z. That is the free values or, with random terms, what the
    stages of `pooling` start from. Each level's noise is level_centre + level_scale * z_levels.
    """

    coordinates: Coordinates
    pooling: Pooling | None
    centre: Floats
    scale: Floats
    level_centre: Floats  # (G, J)
    level_scale: Floats

    @classmethod
    def at(cls, coordinates: Coordinates, optimum: Optimum) -> Frame:
        gaussian, pooling = optimum.gaussian, optimum.pooling
        outer = pooling.outer() if pooling else (gaussian.centre, gaussian.scale)
        shape = gaussian.level_centre.shape
        return cls(coordinates, pooling, *outer, np.zeros(shape), np.ones(shape))

    def standard_normal(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Values of z and z_levels."""
        return rng.normal(size=len(self.centre)), rng.normal(size=self.level_centre.size)

    def unwhitened(self, params: Params) -> tuple[Floats, Floats]:
        """(B, S) values of centre + scale @ z, and the (B, G, J) noise of the levels."""
        dense, levels, sds = point_of(self.coordinates, params)
        return self.pooling.standardised(dense, levels, sds) if self.pooling else (dense, levels)

    def whitened(self, outer: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """z and z_levels, from one of those."""
        z_levels = (noise - self.level_centre) / self.level_scale
        return np.linalg.solve(self.scale, outer - self.centre), z_levels.T.ravel()

    def stan_data(self) -> dict[str, Any]:
        """What stan/include/tuning_data.stan declares."""
        coordinates = self.coordinates
        data: dict[str, Any] = {"tuned": 1, "polar": [0]}
        data["placement"] = coordinates.placement[:, 0] + 1
        if self.pooling:
            free = [prior.free for prior in self.pooling.sd_priors]
            outer = np.eye(len(free) + len(self.pooling.origin))
            outer = outer[:, np.append(free, np.ones(len(self.pooling.origin), bool))]
            data |= self.pooling.stan_data() | {
                "outer_origin": outer @ self.centre,
                "outer_scale": outer @ self.scale,
                "level_origin": self.level_centre.T.ravel(),
                "level_scale": self.level_scale.T.ravel(),
            }
        else:
            data["origin"], data["scale"] = (
                to_raw(coordinates, x) for x in (self.centre, self.scale)
            )
        raw, dense = data["scale"].shape
        return data | {"free_count": [len(self.centre)], "raw_count": [raw], "dense_count": [dense]}


def point_of(coordinates: Coordinates, params: Params) -> tuple[Floats, Floats, Floats]:
    """Parameters as points of a `Surface`, with their sds."""
    regression, fixed = coordinates.model.regression, len(coordinates.fixed_rows)
    flat, sds = regression.flat(params)
    others, levels = split_levels(flat, *regression.largest_factor)
    free = coordinates.unconstrain(params, others[:, :fixed])
    return np.hstack([free, others[:, fixed:]]), levels, sds
