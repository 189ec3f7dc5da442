"""Priors as users write them: bounds, or SciPy distributions."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from stanmix.model.distributions import MAX_GRID, Distribution, read_distribution
from stanmix.model.positions import read_arc
from stanmix.model.priors import Prior
from stanmix.model.spaces import Circle, Line, Space
from stanmix.parsing import arguments

_POSITIVE_KINDS = ("lognorm", "gamma", "expon", "invgamma", "loguniform")
_NORMAL_KINDS = ("norm", "halfnorm", "truncnorm")


def portable(priors: dict[str, Any]) -> dict[str, Any]:
    """Fit to send to another process: pickling fails on new-style distributions, or alters them."""
    return {name: read_distribution(value, name) or value for name, value in priors.items()}


def read_bounds(value: Any, name: str) -> tuple[float, float]:
    lower, upper = (arguments.finite_number(end, name) for end in arguments.pair(value, name))
    if lower >= upper:
        raise ValueError(
            f"The lower bound of `{name}` must be below its upper bound; got {value!r}. "
            "To hold a parameter at one value, use `fixed`."
        )
    return lower, upper


def _from_scipy(given: Distribution, name: str, kinds: tuple[str, ...]) -> Prior:
    prior = given.prior
    if prior is None or prior.kind not in ("uniform", *kinds):
        raise ValueError(
            f"The prior of `{name}` can't be {given.label}. Give bounds (lower, upper) or "
            f"one of scipy.stats' {', '.join(('uniform', *kinds))}."
        )
    kind, loc, scale = prior.kind, prior.loc, prior.scale
    if kind == "uniform":
        prior = Prior(kind, prior.lower, prior.upper)
    elif kind == "norm":
        # No mass lies beyond 40 sd, and Stan's positive_prior needs finite bounds.
        prior = prior.within(loc - 40 * scale, loc + 40 * scale)
    elif (loc != 0 and kind != "vonmises") or (scale != 1 and kind in ("beta", "vonmises")):
        remedy = {"beta": "`loc` and `scale`", "vonmises": "`scale`"}.get(
            kind, "`loc`, or any shift,"
        )
        raise ValueError(
            f"The {kind} prior of `{name}` can't be moved or stretched this way; got "
            f"{given.label}. Leave {remedy} out."
        )
    ends = (prior.lower, prior.upper) if kind == "uniform" else ()
    if not (prior.free and np.isfinite([loc, scale, *prior.shapes, *ends]).all()):
        raise ValueError(
            f"The prior of `{name}` has impossible arguments: {given.label}. They must be finite, "
            "and leave it some mass between its bounds."
        )
    return prior


def _bounds_or_scipy(value: Any, name: str, kinds: tuple[str, ...]) -> Prior:
    if given := read_distribution(value, name):
        return _from_scipy(given, name, kinds)
    return Prior("uniform", *read_bounds(value, name))


def mean_prior(value: Any, name: str, space: Space) -> Prior:
    """In the user's units. On a circle, bounds are the arc going up from the first."""
    if not isinstance(space, Circle):
        return _bounds_or_scipy(value, name, _NORMAL_KINDS)
    if given := read_distribution(value, name):
        prior = _from_scipy(given, name, ("vonmises",))
        if prior.kind == "vonmises":
            return Prior("vonmises", 0, space.period, prior.shapes, prior.loc)
        value = (prior.lower, prior.upper)
    start, length = read_arc(space, *arguments.pair(value, name), name)
    if not length:
        raise ValueError(f"The arc of `{name}` is empty: {value!r}. To fix a mean, use `fixed`.")
    start = start if length < space.period else 0
    return Prior("uniform", start, start + length)


def coefficient_prior(value: Any, name: str) -> Prior:
    """In the units of the coefficient. A whole normal keeps its infinite bounds."""
    prior, given = mean_prior(value, name, Line()), read_distribution(value, name)
    whole = given and given.prior and (given.prior.lower, given.prior.upper) == (-np.inf, np.inf)
    return replace(prior, lower=-np.inf, upper=np.inf) if whole else prior


def _refuse_span(prior: Prior, name: str, allowed: str) -> NoReturn:
    raise ValueError(
        f"`{name}` lies {allowed}, so its prior can't span ({prior.lower:g}, {prior.upper:g}). "
        "Move the bounds inside that range."
    )


def positive_prior(value: Any, name: str, highest: float, is_share: bool) -> Prior:
    """Of a parameter that lies between 0 and `highest`."""
    kinds = (*_POSITIVE_KINDS, *_NORMAL_KINDS, *(["beta"] if is_share else []))
    prior = _bounds_or_scipy(value, name, kinds)
    limit = 1 if is_share else np.inf
    outside = prior.lower < 0 or prior.upper > limit
    if (prior.kind == "uniform" and outside) or not prior.within(0, highest).free:
        _refuse_span(prior, name, f"between 0 and {limit:g}")
    return prior.within(0, highest)


def signed_prior(value: Any, name: str) -> Prior:
    """Of a parameter that lies between -1 and 1."""
    given = read_distribution(value, name)
    if given and given.prior and given.prior.kind == "beta":
        if (given.prior.loc, given.prior.scale) != (-1, 2):
            raise ValueError(
                f"A beta prior of `{name}` must span -1 to 1; got {given.label}. "
                "Give it loc=-1 and scale=2."
            )
        share = replace(given, prior=given.prior.rescaled(1, 0.5))
        return _from_scipy(share, name, ("beta",)).rescaled(-0.5, 2)
    prior = _bounds_or_scipy(value, name, (*_NORMAL_KINDS, "beta"))
    if prior.kind == "uniform" and (prior.lower < -1 or prior.upper > 1):
        _refuse_span(prior, name, "between -1 and 1")
    return prior


def shape_prior(value: Any, name: str, lowest: float, highest: float) -> Prior:
    """Of a parameter beyond the spread, cut to the range that its family allows."""
    if lowest < 0:
        prior = signed_prior(value, name)
    else:
        prior = positive_prior(value, name, 1 if highest <= 1 else np.inf, highest <= 1)
    if not prior.within(lowest, highest).free:
        _refuse_span(prior, name, f"from {lowest:g} to {highest:g}")
    return prior.within(lowest, highest)


def weight_prior(
    value: Any, name: str, count: int, component: int
) -> tuple[list[float], list[float]]:
    """Lower bounds and Dirichlet concentrations. A scalar prior describes `component` of two."""
    if hasattr(value, "alpha") and np.shape(value.alpha) == (count,):
        return [0.0] * count, arguments.number_list(value.alpha, name)
    if count > 2 or hasattr(value, "alpha"):
        raise ValueError(
            f"The weights of {count} components take one prior, such as "
            f"priors={{'p': scipy.stats.dirichlet({[1] * count})}}; got another kind for `{name}`."
        )
    if given := read_distribution(value, name):
        whole = _from_scipy(given, name, ("beta",))
        if whole.kind == "beta" and (whole.lower, whole.upper) != (0, 1):
            raise ValueError(
                f"The beta prior of `{name}` can't be truncated; got {given.label}. "
                "Give a whole beta, or bounds (lower, upper)."
            )
    prior = positive_prior(value, name, 1, True)
    lowest, alpha = [prior.lower, 1 - prior.upper], list(prior.shapes or (1.0, 1.0))
    return (lowest, alpha) if component == 0 else (lowest[::-1], alpha[::-1])


def grid_prior(value: Any, name: str) -> tuple[tuple[float, float], ...]:
    """The values and probabilities of a discrete SciPy distribution; empty for any other."""
    given = read_distribution(value, name)
    if given is None or given.grid is None:
        return ()
    if not given.grid:
        raise ValueError(
            f"A grid for `{name}` must have 2 to {MAX_GRID:,} values, as in "
            f"scipy.stats.randint(1, 41); got {given.label}."
        )
    return given.grid
