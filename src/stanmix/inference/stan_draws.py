"""The named output of a Stan program, as `Params`."""

from collections.abc import Sequence

import numpy as np

from stanmix.arrays import Floats
from stanmix.backend.output import Variables
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.specification import Model


def variables_of(model: Model) -> list[str]:
    return [*([] if model.smooth else _component_variables(model)), "p", "beta", "tau", "u"]


def digits_needed(probes: Params) -> int:
    """Enough to place each parameter within a thousandth of its sd, since digits take time.

    Args:
        probes: Draws from an approximation to the posterior near one mode.
    """
    values = np.hstack([array.reshape(len(probes), -1) for array in probes.arrays])
    values = values[:, np.ptp(values, axis=0) > 0]
    finest = (values.std(axis=0) / np.abs(values).max(axis=0, initial=0)).min(initial=1)
    return int(np.clip(5.5 - np.log10(finest + 1e-20), 7, 17))


def params_from(model: Model, draws: Variables) -> Params:
    """From (chains, draws, ...) of `variables_of`, chain after chain.

    Written with few digits, fixed values and those of a grid would no longer be the user's.
    """
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
    count = len(flat["p"])
    p = flat["p"] if model.weights_free else np.tile(model.lowest, (count, 1))
    p = p / p.sum(axis=1, keepdims=True)
    typical = Params.plain(p, p, p) if model.smooth else _components(model, flat, p)
    regression = model.regression
    beta, tau, u = (flat.get(name, p[:, :0]) for name in ("beta", "tau", "u"))
    varies = np.repeat([prior.upper > 0 for prior in regression.sd_priors], regression.random_sizes)
    coefficients = np.hstack([_with_fixed(beta, regression.fixed_priors), u * varies])
    sds = _with_fixed(tau, regression.sd_priors)
    return model.shaped(regression.filled(typical, coefficients, sds))


def _components(model: Model, flat: Variables, p: Floats) -> Params:
    mu, spread, *shapes = (
        _with_fixed(flat[name], priors)
        for name, priors in zip(_component_variables(model), model.priors_by_place, strict=True)
    )
    if model.grid:
        grid = np.sort(np.array(model.grid)[:, 0])
        spread = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, spread)]
    return Params.plain(model.tied(mu), spread, p, np.stack(shapes, axis=2) if shapes else None)


def _with_fixed(values: Floats, priors: Sequence[Prior]) -> Floats:
    return np.where([prior.free for prior in priors], values, [prior.lower for prior in priors])


def _component_variables(model: Model) -> list[str]:
    mean, spread, *shapes = model.family.stan_names
    return [mean, spread + "_on_grid" * bool(model.grid), *shapes]
