"""The named output of a Stan program, as `Params`."""

import numpy as np

from stanmix.arrays import Floats
from stanmix.backend.output import Variables
from stanmix.model.parameters import Params, shifted_weights
from stanmix.model.priors import Prior
from stanmix.model.specification import Model


def variables_of(model: Model) -> list[str]:
    return ["mu", _spread_variable(model), "p", "sd_groups", "group_effects"]


def digits_needed(probes: Params) -> int:
    """Enough to place each parameter within a thousandth of its sd, since digits take time.

    Args:
        probes: Draws from an approximation to the posterior near one mode.
    """
    values = np.column_stack([probes.mu, probes.spread, probes.p, probes.sd_groups])
    values = values[:, np.ptp(values, axis=0) > 0]
    finest = (values.std(axis=0) / np.abs(values).max(axis=0, initial=0)).min(initial=1)
    return int(np.clip(5.5 - np.log10(finest + 1e-20), 7, 17))


def params_from(model: Model, draws: Variables) -> Params:
    """From (chains, draws, ...) of `variables_of`, chain after chain.

    Written with few digits, fixed values and those of a grid would no longer be the user's.
    """
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
    mu = _with_fixed(flat["mu"], model.means)
    spread = _with_fixed(flat[_spread_variable(model)], model.spreads)
    if model.grid:
        grid = np.sort(np.array(model.grid)[:, 0])
        spread = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, spread)]
    p = flat["p"] if model.weights_free else np.tile(model.lowest, (len(mu), 1))
    p = p / p.sum(axis=1, keepdims=True)
    if not model.groups:
        return Params.ungrouped(mu, spread, p)
    sd_groups = _with_fixed(flat["sd_groups"], (model.sd_groups,))[:, 0]
    return Params(mu, spread, p, shifted_weights(p, sd_groups, flat["group_effects"]), sd_groups)


def _with_fixed(values: Floats, priors: tuple[Prior, ...]) -> Floats:
    return np.where([prior.free for prior in priors], values, [prior.lower for prior in priors])


def _spread_variable(model: Model) -> str:
    return model.family.stan_spread_name + "_on_grid" * bool(model.grid)
