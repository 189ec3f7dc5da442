"""The data block of a Stan program: the model with its rows, and the optional tuning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.data.compression import reduced
from stanmix.data.points import Points
from stanmix.inference.modes import Frame, find_modes
from stanmix.model.families.base import StanRows
from stanmix.model.priors import Prior
from stanmix.model.spaces import TURN
from stanmix.model.specification import Model

# In the order of positive_prior_lpdf's kinds.
_KINDS = ("uniform", "norm", "lognorm", "gamma", "invgamma", "loguniform", "beta")
# Stan's normal needs a finite scale. Within any bounds, this one is flat.
_FLAT = 1e150


def standalone_data(model: Model, table: Points, is_prior: bool, tuned: bool) -> dict[str, Any]:
    """For a run outside stanmix: the exact rows, and the tuning to the best mode."""
    space = model.space
    units = (0, 1) if space.circular else (space.centre, space.scale)
    if is_prior:
        model = (
            replace(model, means=tuple(map(_on_one_turn, model.means))) if space.circular else model
        )
        return model_data(model, replace(table, count=np.zeros(len(table))), *units)
    data = model_data(model, table, *units)
    # The tuning is of unconstrained values, which are the same in any units.
    return data | tuning_data(find_modes(model, table, reduced(table))[0].frame) if tuned else data


def _on_one_turn(prior: Prior) -> Prior:
    """Unbounded and without rows, an angle would drift for ever."""
    if prior.upper - prior.lower < TURN - 1e-9:
        return prior
    return replace(prior, lower=prior.loc - TURN / 2, upper=prior.loc + TURN / 2 - 1e-8)


def model_data(model: Model, points: Points, centre: float = 0, scale: float = 1) -> dict[str, Any]:
    """On the line, `centre` and `scale` take the internal values back to the user's units."""
    sources = max(len(model.groups), 1)
    means = [prior.rescaled(centre / scale, scale) for prior in model.means]
    spreads = [prior.rescaled(0, scale) for prior in model.spreads]
    if model.equal_spread:
        spreads = spreads[max(model.k - 1, 0) :]
    grid, chances = np.reshape(model.grid, (-1, 2)).T
    low, high = (centre + scale * end for end in points.intervals)
    rows = StanRows(
        y=centre + scale * points.x,
        count=points.count,
        source=np.where(points.source < 0, sources - points.source, points.source + 1),
        inexact=points.inexact,
        low=low,
        high=high,
    )
    data = {
        "K": model.size,
        "G": len(model.groups),
        **model.family.stan_data(rows, tuple(spreads)),
        "mu_lower": [prior.lower for prior in means],
        "mu_upper": [prior.upper for prior in means],
        "mu_location": [prior.loc for prior in means],
        "L": len(spreads),
        # A grid takes the place of the spread, which is then fixed and unused.
        **_positive(model.family.stan_spread_name, [Prior.fixed_at(1)] if model.grid else spreads),
        "p_lower": model.lowest,
        "p_concentration": model.alpha,
        **_positive("sd_groups", [model.sd_groups] if model.groups else []),
        "tuned": 0,
    }
    if model.family.sums_grid:
        data |= {"V": len(grid), "grid": grid, "grid_prior": chances}
    if model.space.circular:
        return data | {"mu_concentration": [prior.precision for prior in means]}
    scales = [prior.scale if prior.precision else _FLAT for prior in means]
    return data | {"mu_scale": scales, "conditional": int(model.conditional)}


def _positive(name: str, priors: Sequence[Prior]) -> dict[str, Any]:
    location, scale, shape = np.reshape([_arguments(prior) for prior in priors], (-1, 3)).T
    return {
        f"{name}_lower": [prior.lower for prior in priors],
        f"{name}_upper": [prior.upper for prior in priors],
        f"{name}_kind": [_KINDS.index(prior.kind) for prior in priors],
        f"{name}_location": location,
        f"{name}_scale": scale,
        f"{name}_shape": shape,
    }


def _arguments(prior: Prior) -> tuple[float, float, float]:
    """Stan's location, scale and shape, from SciPy's."""
    match prior.kind, prior.shapes:
        case "lognorm", (sigma,):
            return np.log(prior.scale), sigma, 0
        case "gamma" | "invgamma", (shape,):
            return 0, prior.scale, shape
        case "beta", (a, b):
            return a / (a + b), 0, a + b
        case "norm", _:
            return prior.loc, prior.scale, 0
    return 0, 0, 0


def tuning_data(frame: Frame) -> dict[str, Any]:
    """What stan/include/tuning_data.stan declares."""
    coordinates, gaussian = frame.coordinates, frame.gaussian
    free = len(gaussian.centre)
    return {
        "tuned": 1,
        "free_count": [free],
        "origin": coordinates.tie @ gaussian.centre,
        "scale": coordinates.tie @ gaussian.scale,
        "placement": coordinates.placement[:, 0] + 1,
        "basis": coordinates.basis,
        "information": coordinates.information,
        "pull": coordinates.pull,
        "effect_origin": gaussian.effect_centre,
        "effect_scale": gaussian.effect_scale,
        "effect_shear": gaussian.shear.reshape(gaussian.effect_centre.size, free, order="F"),
    }
