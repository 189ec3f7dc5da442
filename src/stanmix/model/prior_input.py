"""Priors as users write them: bounds, or frozen SciPy distributions."""

from typing import Any

import numpy as np

from stanmix.model.priors import Prior
from stanmix.model.spaces import Circle, Space
from stanmix.parsing import arguments

_POSITIVE_KINDS = ("lognorm", "gamma", "expon", "invgamma", "loguniform")
_NORMAL_KINDS = ("norm", "halfnorm", "truncnorm")
MAX_GRID = 10_000


def _is_frozen(value: Any) -> bool:
    return hasattr(value, "dist") and hasattr(value, "kwds")


def read_bounds(value: Any, name: str) -> tuple[float, float]:
    if hasattr(value, "freeze"):
        raise ValueError(
            f"The prior of `{name}` needs its arguments, as in scipy.stats.norm(0, 1)."
        )
    lower, upper = (arguments.finite_number(end, name) for end in arguments.pair(value, name))
    if lower >= upper:
        raise ValueError(
            f"The lower bound of `{name}` must be below its upper bound; got {value!r}. "
            "To hold a parameter at one value, use `fixed`."
        )
    return lower, upper


def _from_scipy(frozen: Any, name: str, kinds: tuple[str, ...]) -> Prior:
    kind = frozen.dist.name
    if kind not in ("uniform", *kinds):
        raise ValueError(
            f"The prior of `{name}` can't be scipy.stats.{kind}. Give bounds (lower, upper) or "
            f"one of {', '.join(('uniform', *kinds))}."
        )
    shape_names = (frozen.dist.shapes or "").replace(",", " ").split()
    given = dict(zip([*shape_names, "loc", "scale"], frozen.args, strict=False)) | frozen.kwds
    shapes = tuple(float(given[shape]) for shape in shape_names)
    loc, scale = (
        arguments.finite_number(given.get(key, default), name)
        for key, default in (("loc", 0), ("scale", 1))
    )
    lower, upper = map(float, frozen.support())
    if not lower < upper:
        raise ValueError(f"The prior of `{name}` has impossible arguments: {given}.")
    if kind in _NORMAL_KINDS:
        # No mass lies beyond 40 sd, and Stan's prior form needs finite bounds.
        return Prior("norm", lower, upper, (), loc, scale).within(
            loc - 40 * scale, loc + 40 * scale
        )
    shifted = loc != 0 and kind not in ("uniform", "vonmises")
    if shifted or (scale != 1 and kind in ("beta", "vonmises")):
        raise ValueError(
            f"The {kind} prior of `{name}` can't be moved or stretched this way; got {given}. "
            "Leave `loc` out" + (", and `scale` too." if kind == "beta" else ".")
        )
    if kind == "expon":
        kind, shapes = "gamma", (1.0,)
    if kind == "uniform":
        return Prior(kind, lower, upper)
    return Prior(kind, lower, upper, shapes, loc, scale)


def mean_prior(value: Any, name: str, space: Space) -> Prior:
    """In the user's units. On a circle, bounds are the arc going up from the first."""
    if not isinstance(space, Circle):
        if _is_frozen(value):
            return _from_scipy(value, name, _NORMAL_KINDS)
        return Prior("uniform", *read_bounds(value, name))
    if _is_frozen(value):
        prior = _from_scipy(value, name, ("vonmises",))
        if prior.kind == "vonmises":
            return Prior("vonmises", 0, space.period, prior.shapes, prior.loc)
        value = (prior.lower, prior.upper)
    start, length = space.arc(*arguments.pair(value, name))
    if not length:
        raise ValueError(f"The arc of `{name}` is empty: {value!r}. To fix a mean, use `fixed`.")
    start = start if length < space.period else 0
    return Prior("uniform", start, start + length)


def positive_prior(value: Any, name: str, highest: float) -> Prior:
    """Of a parameter that lies between 0 and `highest`."""
    kinds = (*_POSITIVE_KINDS, *_NORMAL_KINDS, *(["beta"] if highest <= 1 else []))
    if _is_frozen(value):
        prior = _from_scipy(value, name, kinds)
    else:
        prior = Prior("uniform", *read_bounds(value, name))
    limit = 1 if highest <= 1 else np.inf
    outside = prior.lower < 0 or prior.upper > limit
    if (prior.kind == "uniform" and outside) or not prior.within(0, highest).free:
        raise ValueError(
            f"`{name}` lies between 0 and {limit:g}, so its prior can't span "
            f"({prior.lower:g}, {prior.upper:g}). Move the bounds inside that range."
        )
    return prior.within(0, highest)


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
    if _is_frozen(value):
        _from_scipy(value, name, ("beta",))
    prior = positive_prior(value, name, 1)
    lowest, alpha = [prior.lower, 1 - prior.upper], list(prior.shapes or (1.0, 1.0))
    return (lowest, alpha) if component == 0 else (lowest[::-1], alpha[::-1])


def grid_prior(value: Any, name: str) -> tuple[tuple[float, float], ...]:
    """The values and probabilities of a discrete SciPy distribution; empty for any other."""
    if not hasattr(value, "pmf"):
        return ()
    if hasattr(value, "xk"):
        values = np.asarray(value.xk, float)
    else:
        lower, upper = value.support()
        if not 0 < upper - lower < MAX_GRID:
            raise ValueError(
                f"A grid for `{name}` must have 2 to {MAX_GRID:,} values, as in "
                f"scipy.stats.randint(1, 41); got ({lower}, {upper})."
            )
        values = np.arange(lower, upper + 1, dtype=float)
    chances = value.pmf(values)
    chances = chances / chances.sum()
    return tuple((float(v), float(c)) for v, c in zip(values, chances, strict=True) if c > 0)
