"""The named output of a Stan program, as `Params`."""

import numpy as np

from stanmix.backend.output import Variables
from stanmix.model.parameters import Params, shifted_weights
from stanmix.model.specification import Model


def variables_of(model: Model) -> list[str]:
    return ["mu", _spread_variable(model), "p", "sd_groups", "group_effects"]


def digits_needed(model: Model, typical: Params, rows: float) -> int:
    """Enough to place any mean within a thousandth of its standard error. Digits take time."""
    error = model.family.width(typical.spread).min() / np.sqrt(rows)
    return int(np.clip(4.5 + np.log10(np.abs(typical.mu).max(initial=1) / error), 7, 17))


def params_from(model: Model, draws: Variables) -> Params:
    """From (chains, draws, ...) of `variables_of`, chain after chain."""
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
    # Written with few digits, fixed values would no longer be the user's.
    mu, spread = (
        np.where([prior.free for prior in priors], values, [prior.lower for prior in priors])
        for priors, values in (
            (model.means, flat["mu"]),
            (model.spreads, flat[_spread_variable(model)]),
        )
    )
    p = flat["p"] if model.weights_free else np.tile(model.lowest, (len(mu), 1))
    p = p / p.sum(axis=1, keepdims=True)
    if not model.groups:
        return Params.ungrouped(mu, spread, p)
    sd_groups = flat["sd_groups"][:, 0]
    return Params(mu, spread, p, shifted_weights(p, sd_groups, flat["group_effects"]), sd_groups)


def _spread_variable(model: Model) -> str:
    return model.family.stan_spread_name + "_on_grid" * bool(model.grid)
