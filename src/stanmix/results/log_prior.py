"""The log prior of each draw, parameter by parameter, for ArviZ's checks of prior sensitivity.

A random term's coefficients are left out while their sd is learnt: the spread of the levels is
then part of the model, and tempering it along with the priors would show a false sensitivity.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.naming import COEFFICIENTS, Quantity, slot_of
from stanmix.model.parameters import Params
from stanmix.model.priors import Prior
from stanmix.model.specification import Model


def why_no_log_prior(model: Model) -> str:
    if model.smooth and not model.space.circular:
        return (
            "A smooth fit on the line has no log prior: the prior of its curve is centred on a "
            "first fit to the same data. To see what a prior does, change `priors` and refit."
        )
    return ""


def log_priors(model: Model, params: Params, quantities: list[Quantity]) -> list[Quantity]:
    """Named as the `quantities` are, but for joint priors, which have one value a draw."""
    return [*_single(model, quantities), *_weights(model, params), *_coefficients(model, params)]


def _single(model: Model, quantities: list[Quantity]) -> Iterator[Quantity]:
    """Densities in the user's units, without the constant that comes of ordering the means."""
    priors, space = model.named_priors(), model.space
    scalars = {one.name: one for one in quantities if not one.dimension}
    if model.opposite:
        del priors["mu_1"]
    for name, one in scalars.items():
        if not (prior := priors.get(name)):
            continue
        if model.grid and name == model.family.spread_name:
            spreads, chances = np.transpose(model.grid)
            distinct, which = np.unique(one.values, return_inverse=True)
            density = np.log(chances[[np.abs(spreads - x).argmin() for x in distinct]])[which]
        elif model.conditional and name == "mu_1":
            first = scalars["mu_0"].values if "mu_0" in scalars else priors["mu_0"].lower
            density = -np.log(prior.upper - np.maximum(prior.lower, first + 0 * one.values))
        elif space.circular and one.kind == "position":
            in_radians = prior.rescaled(0, 1 / space.scale)
            density = in_radians.logpdf(one.values / space.scale) - np.log(space.scale)
        else:
            density = prior.logpdf(one.values)
        yield one._replace(values=density, kind="other")


def _weights(model: Model, params: Params) -> Iterator[Quantity]:
    from scipy.special import gammaln, xlogy

    if model.weights_free:
        # Lower bounds come only with a flat Dirichlet, which they merely shrink.
        alpha, room = np.array(model.alpha), 1 - sum(model.lowest)
        constant = gammaln(alpha.sum()) - gammaln(alpha).sum() - (model.size - 1) * np.log(room)
        yield Quantity("p", constant + xlogy(alpha - 1, np.maximum(params.p, 1e-300)).sum(axis=1))


def _coefficients(model: Model, params: Params) -> Iterator[Quantity]:
    """Each parameter's together, and up to a constant, since the priors are of another coding."""
    regression, totals = model.regression, dict[tuple[str, int], Floats]()
    for effect in regression.effects:
        if effect.sd and (effect.sd.free or not effect.sd.upper):
            continue
        flat = replace(regression, effects=(effect,)).flat(params)[0]
        if effect.sd:
            each = [Prior.normal(effect.sd.upper).logpdf(flat).sum(axis=1)]
        else:
            each = [p.logpdf(x) for p, x in zip(effect.priors, flat.T, strict=True) if p.free]
        if each:
            key = effect.name, regression.terms[effect.term].place
            totals[key] = totals.get(key, 0) + np.sum(each, axis=0)
    for (name, place), total in totals.items():
        slot = slot_of(name, model.family, place, model.components)._replace(role=COEFFICIENTS)
        yield Quantity(name + COEFFICIENTS, total, where=slot)
