"""From the user's model arguments, and the scale of the data, to a `Model`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stanmix.model import prior_input
from stanmix.model.families.base import Shape
from stanmix.model.mixture_input import read_weights
from stanmix.model.positions import read_angle, read_position
from stanmix.model.priors import Prior
from stanmix.model.regression import Regression
from stanmix.model.request import Request, Setting, names_a_term
from stanmix.model.spaces import TURN, Circle, Space
from stanmix.model.specification import Model
from stanmix.parsing import arguments


@dataclass(frozen=True)
class DataScale:
    """What default priors need to know of the data, on the internal scale."""

    space: Space
    low: float
    high: float
    floor: float
    regression: Regression = field(default_factory=Regression)
    controlled: tuple[int, ...] = ()


def build_model(request: Request, data: DataScale) -> Model:
    _check_names(request, bool(data.regression.groups))
    request = replace(request, fixed=request.fixed | request.held)
    family, k = request.family, request.k
    floor = max(data.floor, family.width_range[0])
    means = [_mean(request, data, j) for j in range(k)]
    grid = _grid(request)
    spreads = [_spread(request, data.space, floor, j, grid) for j in range(k)]
    both = request.opposite and np.shape(request.fixed.get("mu", 0)) == (2,)
    if both and abs(np.cos((means[1].lower - means[0].lower) / 2)) > 1e-3:
        raise ValueError(
            "`opposite` puts the means half a turn apart, but they are fixed at "
            f"{request.fixed['mu']!r}. Fix only `mu_0`, or leave `opposite` out."
        )
    if request.opposite and means[0] != Prior("uniform", 0, TURN):
        means[1] = means[0].rescaled(np.pi, 1)
    if request.swap:
        means.append(Prior.fixed_at(0))
        spreads.append(spreads[0])
    if request.uniform:
        means.append(Prior.fixed_at(0))
        spreads.append(Prior.fixed_at(0))
    lowest, alpha = _weights(request)
    return Model(
        family=family,
        space=data.space,
        uniform=request.uniform,
        equal_spread=request.equal_spread,
        regression=data.regression,
        means=tuple(means if data.space.circular else _ordered(means)),
        spreads=tuple(spreads),
        lowest=tuple(lowest),
        alpha=tuple(alpha),
        shapes=tuple(_shape(request, shape) for shape in family.shapes),
        floor=floor,
        controlled=data.controlled,
        grid=grid,
        conditional=request.conditional,
        mastiff_names=request.mastiff_names,
        opposite=request.opposite,
        swap=request.swap,
    )


def _check_names(request: Request, grouped: bool) -> None:
    spread, numbers = request.family.spread_name, range(request.k)
    means = numbers[:1] if request.opposite else numbers
    names = ["mu", *(f"mu_{j}" for j in means), spread] if request.k else []
    names += [] if request.equal_spread else [f"{spread}_{j}" for j in numbers]
    for shape in request.family.shapes:
        names += [shape.name, *(f"{shape.name}_{j}" for j in numbers)]
    names += ["p"] * (request.size > 1) + list(_weight_names(request)) + ["sd_groups"] * grouped
    for argument, given in (("priors", request.priors), ("fixed", request.fixed)):
        for name in given:
            # The names of coefficients are checked with their formulas.
            if name not in names and not names_a_term(name):
                raise ValueError(
                    f"`{argument}` names {name!r}, which can't be set in this model. "
                    f"Its parameters are: {', '.join(names) or 'none'}."
                )
    if both := sorted(set(request.priors) & set(request.fixed)):
        raise ValueError(f"{both[0]!r} is in both `priors` and `fixed`. Keep one.")


def _weight_names(request: Request) -> dict[str, int]:
    """The weights that can be set singly: those of two components."""
    labels = request.components if request.size == 2 else []
    return {f"p_{label}": j for j, label in enumerate(labels)}


def _lookup(request: Request, name: str, j: int) -> Setting:
    """Of component j, with None for its value if it isn't set. A suffixed name wins."""
    setting = request.setting([f"{name}_{j}", name]) or Setting(name, None, False)
    if not (setting.fixed and setting.name == name):
        return setting
    shape = np.array(setting.value, object).shape
    if shape and shape != (request.k,):
        raise ValueError(
            f"`fixed` must give `{name}` a single value, or one for each component "
            f"(k={request.k}); got {setting.value!r}."
        )
    return setting._replace(value=list(setting.value)[j]) if shape else setting


def _mean(request: Request, data: DataScale, j: int) -> Prior:
    space = data.space
    name, value, fixed = _lookup(request, "mu", j)
    if fixed:
        reader: Any = read_angle if space.circular else read_position
        prior = Prior.fixed_at(reader(space, value, name))
    elif value is not None:
        prior = prior_input.mean_prior(value, name, space)
    elif isinstance(space, Circle):
        return Prior("uniform", 0, TURN)
    else:
        middle, span = (data.low + data.high) / 2, data.high - data.low
        return Prior("norm", middle - 10 * span, middle + 10 * span, (), middle, span)
    return prior.rescaled(-space.centre, 1 / space.scale)


def _ordered(means: list[Prior]) -> list[Prior]:
    """Tighten the bounds to what the order of the means leaves possible."""
    lowers = np.maximum.accumulate([prior.lower for prior in means])
    uppers = np.minimum.accumulate([prior.upper for prior in means][::-1])[::-1]
    for j in range(1, len(means)):
        if lowers[j - 1] >= uppers[j]:
            raise ValueError(
                f"Components are numbered by increasing mean, but the bounds or fixed values leave "
                f"no room for mu_{j} above mu_{j - 1}. Renumber them, or widen the bounds."
            )
    return [p.within(float(a), float(b)) for p, a, b in zip(means, lowers, uppers, strict=True)]


def _grid(request: Request) -> tuple[tuple[float, float], ...]:
    family = request.family
    for j in range(request.k):
        name, value, fixed = _lookup(request, family.spread_name, j)
        if not fixed and (grid := prior_input.grid_prior(value, name)):
            if request.size > 1 or not family.sums_grid or len(grid) < 2:
                raise ValueError(
                    f"A grid of two or more values is for the kappa of a single von Mises; got one "
                    f"for `{name}`. Give bounds or a continuous distribution."
                )
            if request.formulas:
                raise ValueError(
                    f"A grid for `{name}` can't go with a formula. Give bounds or a continuous "
                    "distribution."
                )
            for spread, _ in grid:
                family.check_spread(spread, name)
            return grid
    return ()


def _spread(
    request: Request, space: Space, floor: float, j: int, grid: tuple[tuple[float, float], ...]
) -> Prior:
    family = request.family
    name, value, fixed = _lookup(request, family.spread_name, j)
    if grid:
        return Prior("uniform", min(grid)[0], max(grid)[0])
    if fixed:
        if request.equal_spread and np.ndim(request.fixed[name]):
            raise ValueError(f"With `equal_spread`, fix `{name}` at a single value.")
        family.check_spread(arguments.finite_number(value, name), name)
        return Prior.fixed_at(value / space.spread_unit)
    if value is None:
        prior = family.default_spread_prior(request.size)
    else:
        highest = family.spread_range[1]
        prior = prior_input.positive_prior(value, name, highest, highest <= 1)
        prior = prior.rescaled(0, 1 / space.spread_unit)
    lowest, highest = sorted(family.spread_of_width(np.array([floor, family.width_range[1]])))
    floored = prior.within(float(lowest), float(highest))
    if not floored.free:
        unit = space.spread_unit
        raise ValueError(
            f"The prior of `{name}` lies outside what these data can resolve, which is "
            f"({lowest * unit:.3g}, {highest * unit:.3g}). Check its units, or use `fixed`."
        )
    return floored


def _weights(request: Request) -> tuple[list[float], list[float]]:
    size = request.size
    components = {"p": request.k - 1, **_weight_names(request)}
    given = [name for name in components if name in request.priors or name in request.fixed]
    if len(given) > 1:
        raise ValueError(f"The weights sum to 1, so set only one of {', '.join(given)}.")
    if not given:
        return [float(size == 1)] * size, [1.0] * size
    name = given[0]
    if name in request.priors:
        return prior_input.weight_prior(request.priors[name], name, size, components[name])
    weights = read_weights(request.fixed[name], size, components[name] == 0, name)
    if weights.min() == 0:
        raise ValueError("`fixed` gives a component no weight at all. Lower `k` to drop it.")
    return list(map(float, weights)), [1.0] * size


def _shape(request: Request, shape: Shape) -> tuple[Prior, ...]:
    priors, low, high = [], shape.prior.lower, shape.prior.upper
    for j in range(request.k):
        name, value, fixed = _lookup(request, shape.name, j)
        if fixed:
            value = arguments.finite_number(value, name)
            shape.check(value, name)
            priors.append(Prior.fixed_at(value))
        elif value is None:
            priors.append(shape.prior)
        else:
            priors.append(prior_input.shape_prior(value, name, low, high))
    return (*priors, *[Prior.fixed_at(shape.start)] * len(request.extras))
