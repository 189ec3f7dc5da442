"""SciPy's distributions, frozen or new-style, as plain values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.priors import Prior

MAX_GRID = 10_000
# What the repr of a new-style distribution calls each kind. SciPy spells one with three m's.
_NEW_NAMES = {
    "Beta": "beta",
    "Exponential": "expon",
    "Gamma": "gamma",
    "HalfNormal": "halfnorm",
    "InverseGamma": "invgamma",
    "InverseGammma": "invgamma",
    "LogNormal": "lognorm",
    "LogUniform": "loguniform",
    "Normal": "norm",
    "StandardNormal": "norm",
    "TruncatedNormal": "truncnorm",
    "Uniform": "uniform",
}


@dataclass(frozen=True)
class Distribution:
    """One with neither `prior` nor `grid` is of a kind that no parameter takes."""

    label: str
    prior: Prior | None = None
    # Of a discrete one: its values with their probabilities, or empty if they are too many.
    grid: tuple[tuple[float, float], ...] | None = None


def read_distribution(value: Any, name: str) -> Distribution | None:
    """None for anything but a SciPy distribution of one variable."""
    if isinstance(value, Distribution):
        return value
    if _inherits(value, "_ProbabilityDistribution"):
        return _new_style(value, name)
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        return _frozen(value, name)
    if _inherits(value, "rv_discrete") and not value.shapes:
        return _frozen(value(), name)
    if hasattr(value, "freeze") or (isinstance(value, type) and hasattr(value, "icdf")):
        raise ValueError(
            f"The prior of `{name}` needs its arguments, as in scipy.stats.norm(0, 1) or "
            "scipy.stats.Normal(mu=0, sigma=1)."
        )
    return None


def _inherits(value: Any, class_name: str) -> bool:
    """By name, since SciPy exports few of these classes and is slow to import."""
    return any(parent.__name__ == class_name for parent in type(value).__mro__)


def _support(value: Any, name: str, label: str) -> tuple[float, float]:
    try:
        with np.errstate(all="ignore"):
            lower, upper = value.support()
    except TypeError:  # An argument is not a number.
        lower = upper = np.nan
    if np.ndim(lower) or np.ndim(upper):
        raise ValueError(
            f"The prior of `{name}` must be one distribution, but {label} has arrays for "
            "arguments. Give each component its own, under a name such as `mu_0`."
        )
    if not lower <= upper:
        raise ValueError(f"The prior of `{name}` has impossible arguments: {label}. Check them.")
    return float(lower), float(upper)


def _frozen(frozen: Any, name: str) -> Distribution:
    family = frozen.dist
    shape_names = _shape_names(family)
    given = dict(zip([*shape_names, "loc", "scale"], frozen.args, strict=False)) | frozen.kwds
    written = ", ".join(f"{key}={value}" for key, value in given.items())
    label = f"scipy.stats.{'rv_discrete' if hasattr(family, 'xk') else family.name}({written})"
    lower, upper = _support(frozen, name, label)
    shapes, loc = [given[shape] for shape in shape_names], float(given.get("loc", 0))
    if not hasattr(frozen, "pmf"):
        prior = Prior(family.name, lower, upper, (), loc, float(given.get("scale", 1)))
        return Distribution(label, _canonical(replace(prior, shapes=tuple(map(float, shapes)))))
    # `loc` is added last: pmf would subtract it again, and miss a value by a rounding error.
    if hasattr(family, "xk"):
        return Distribution(label, grid=_grid(family.xk + loc, family.pk))
    values = _whole_numbers(*family.support(*shapes))
    return Distribution(label, grid=_grid(values + loc, family.pmf(values, *shapes)))


def _shape_names(family: Any) -> list[str]:
    return str(family.shapes or "").replace(",", " ").split()


def _canonical(prior: Prior) -> Prior:
    """With one name for the kinds that differ only in their bounds or a fixed shape."""
    match prior.kind:
        case "halfnorm" | "truncnorm":
            return replace(prior, kind="norm", shapes=())
        case "expon":
            return replace(prior, kind="gamma", shapes=(1.0,))
        case "reciprocal":
            return replace(prior, kind="loguniform")
    return prior


def _whole_numbers(lower: float, upper: float) -> Floats:
    return np.arange(lower, upper + 1, dtype=float) if upper - lower < MAX_GRID else np.empty(0)


def _grid(values: Floats, chances: Floats) -> tuple[tuple[float, float], ...]:
    pairs = zip(values, chances / chances.sum(), strict=True)
    return tuple((float(value), float(chance)) for value, chance in pairs if chance > 0)


def _new_style(variable: Any, name: str) -> Distribution:
    label = " ".join(str(variable).split())
    if "StandardNormal(" in label.replace("StandardNormal()", ""):
        raise ValueError(
            f"The prior of `{name}` is a scipy.stats.Normal that was copied or pickled, which "
            f"makes SciPy ignore its arguments: {label}. Use scipy.stats.norm(mu, sigma)."
        )
    lower, upper = _support(variable, name, label)
    if _inherits(variable, "DiscreteDistribution"):
        values = _whole_numbers(lower, upper)
        return Distribution(label, grid=_grid(values, variable.pmf(values)))
    with np.errstate(all="ignore"):
        return Distribution(label, _identify(variable))


def _identify(variable: Any) -> Prior | None:
    """The prior that a new-style distribution equals.

    SciPy has no public way to ask what one is made of. So every reading is checked against its
    density, and a change in SciPy gives a refusal rather than another prior.
    """
    lower, upper = map(float, variable.support())
    readings = (replace(prior, lower=lower, upper=upper) for prior in _readings(variable))
    return next((prior for prior in readings if _has_density(variable, prior)), None)


def _readings(variable: Any) -> Iterator[Prior]:
    """What it may be, bounds aside."""
    if not _inherits(variable, "TransformedDistribution"):
        yield from _plain(variable)
        return
    source = getattr(variable, "_dist", None)
    if source is None or (prior := _identify(source)) is None:
        return
    match type(variable).__name__:
        case "TruncatedDistribution":
            yield prior
        case "ShiftedScaledDistribution":
            loc, scale = float(variable.loc), float(variable.scale)
            for upright in [prior] if scale > 0 else _mirrored(prior):
                yield upright.rescaled(0, abs(scale)).rescaled(loc, 1)
        case "FoldedDistribution":
            # Other folds put a step in the density, which the check could miss in a tail.
            centred = prior.kind == "uniform" or (prior.kind == "norm" and prior.loc == 0)
            if centred and prior.lower == -prior.upper:
                yield prior
            elif prior.upper <= 0:
                yield from _mirrored(prior)
        case "MonotonicTransformedDistribution":
            yield from _curved(variable, source, prior)


def _plain(variable: Any) -> Iterator[Prior]:
    from scipy import stats

    kind = _NEW_NAMES.get(str(variable).partition("(")[0])
    if kind is None:
        return
    # A missing shape gives NaN, which matches no density.
    shapes = [float(getattr(variable, key, np.nan)) for key in _shape_names(getattr(stats, kind))]
    lower, upper = map(float, variable.support())
    prior = Prior(kind, lower, upper, tuple(shapes))
    if kind == "norm" and hasattr(variable, "mu"):
        prior = replace(prior, loc=float(variable.mu), scale=float(variable.sigma))
    yield _canonical(prior)


def _mirrored(prior: Prior) -> Iterator[Prior]:
    """Minus the variable, if that is of the same kind."""
    if prior.kind in ("norm", "uniform"):
        yield replace(prior, loc=-prior.loc)
    elif prior.kind == "beta":
        yield replace(prior, shapes=prior.shapes[::-1], loc=-prior.loc - prior.scale)


def _curved(variable: Any, source: Any, prior: Prior) -> Iterator[Prior]:
    """An exponential, logarithm or reciprocal of `source`, whose prior is `prior`."""
    lower, upper = map(float, variable.support())
    if prior.kind in ("uniform", "loguniform"):
        yield Prior("loguniform", lower, upper, (lower, upper))
        yield Prior("uniform", lower, upper)
    elif prior.kind == "norm":
        # The ratio of two spreads gives the size of the exponent.
        quartiles, before = variable.icdf([0.25, 0.75]), source.icdf([0.25, 0.75])
        size = float(np.ptp(np.log(quartiles)) / np.ptp(before))
        for rate in (1.0, size, -size):
            median = float(np.exp(rate * prior.loc))
            yield Prior("lognorm", lower, upper, (abs(rate) * prior.scale,), scale=median)
    elif prior.kind == "lognorm":
        (sigma,) = prior.shapes
        yield Prior("norm", lower, upper, (), float(np.log(prior.scale)), sigma)
        yield Prior("lognorm", lower, upper, (sigma,), scale=1 / prior.scale)
    elif prior.kind in ("gamma", "invgamma"):
        inverse = "invgamma" if prior.kind == "gamma" else "gamma"
        yield Prior(inverse, lower, upper, prior.shapes, scale=1 / prior.scale)


def _has_density(variable: Any, prior: Prior) -> bool:
    """Up to a constant, which truncation changes."""
    from scipy import stats

    x = variable.icdf(np.linspace(0.001, 0.999, 25))
    if prior.kind != "uniform" and not np.isfinite(x).all():
        # SciPy loses the quantiles of a distribution that is truncated to a far tail.
        x = prior.sample(25, np.random.default_rng(0))
    # A quantile may round onto a bound, where the density can be infinite.
    x = x[(prior.lower < x) & (x < prior.upper) & (np.abs(x) > 1e-100)]
    gap = variable.logpdf(x)
    if prior.kind != "uniform":
        gap = gap - getattr(stats, prior.kind).logpdf(x, *prior.shapes, prior.loc, prior.scale)
    return len(x) > 1 and bool(np.ptp(gap) < 1e-6)
