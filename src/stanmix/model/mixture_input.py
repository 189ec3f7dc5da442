"""Known parameters as users write them: means, spreads and weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.families import Family, space_of
from stanmix.model.groups import read_group_labels
from stanmix.model.positions import exact_values, read_angle
from stanmix.model.spaces import Circle, Space
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label
from stanmix.parsing.readings import read


def read_means(family: Family, mu: Any, units: Any) -> tuple[Space, Floats]:
    """The space that they lie in, and their internal values."""
    readings = read(as_series(mu, "mu"), "mu")
    space = space_of(family, units, readings.values, readings.kind, "mu")
    means = arguments.number_list(exact_values(space, readings, "mu"), "mu")
    if isinstance(space, Circle) and space.name == "hours":
        for hour in means:
            read_angle(space, hour, "mu")
    return space, np.array(means) / space.scale


def read_components(family: Family, means: Floats, given: dict[str, Any]) -> list[Floats]:
    """Each of the family's parameters for each component."""
    names = family.names[1:]
    given = {key: value for key, value in given.items() if value is not None}
    if set(given) != set(names if len(means) else ()):
        *first, last = (f"`{name}`" for name in family.names)
        takes = f"{', '.join(first)} and {last}"
        raise ValueError(f'A "{family.name}" mixture takes {takes}; got {list(given)}.')
    columns = [means]
    for name in names:
        values = np.array(arguments.number_list(given.get(name, []), name))
        if len(columns[0]) != len(values) and min(len(columns[0]), len(values)) != 1:
            raise ValueError(
                f"`mu` has {len(columns[0])} values and `{name}` has {len(values)}. "
                "Give one for each component."
            )
        columns = list(np.broadcast_arrays(*columns, values))
    for spread in columns[1]:
        family.check_spread(spread, names[0])
    for shape, values in zip(family.shapes, columns[2:], strict=True):
        for value in values:
            shape.check(value, shape.name)
    arguments.whole_number(len(columns[0]), "the number of components", 0, arguments.MAX_COMPONENTS)
    return [column.copy() for column in columns]


def read_group_weights(p: Any, k: int, uniform: bool | float) -> tuple[tuple[Label, ...], Floats]:
    """Any groups' labels, and the (G, K) weights, with a uniform component's last."""
    if not isinstance(p, Mapping):
        return (), _weights(p, k, uniform)[None]
    if not p:
        raise ValueError("`p` names no group. Give weights for at least one.")
    # As objects, so that the labels 1 and 2.5 don't both become floats.
    labels = read_group_labels(np.fromiter(p, object), "p")
    return labels, np.array([_weights(one, k, uniform) for one in p.values()])


def _weights(p: Any, k: int, uniform: bool | float) -> Floats:
    if isinstance(uniform, bool | np.bool_) or not uniform:
        return read_weights(p, k + bool(uniform), bool(uniform), "p")
    share = arguments.finite_number(uniform, "uniform")
    if not 0 < share <= 1:
        raise ValueError(f"`uniform` must be True or a weight from 0 to 1; got {uniform!r}.")
    if not k:
        if share < 1:
            raise ValueError(
                f"`uniform` is {share:g}, so other components must have the rest of the weight. "
                "Give their `mu`, or pass uniform=True."
            )
        return np.ones(1)
    if (
        p is not None
        and len(given := arguments.number_list(p, "p")) == k
        and (np.isclose(sum(given) + share, 1))
    ):
        return read_weights([*given, share], k + 1, True, "p")
    return np.append((1 - share) * read_weights(p, k, False, "p"), share)


def read_weights(p: Any, count: int, uniform: bool, name: str) -> Floats:
    """Weights that sum to 1. Of two, a single number is that of the last ordinary component."""
    if p is None:
        return np.full(count, 1 / count)
    given = arguments.number_list(p, name)
    if count == 2 and np.ndim(p) == 0:
        given = [given[0], 1 - given[0]] if uniform else [1 - given[0], given[0]]
    weights = np.array(given)
    if len(weights) != count or weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            f"`{name}` must be {count} non-negative weight{'s' * (count > 1)} summing to 1"
            f"{', or one number from 0 to 1' * (count == 2)}; got {p!r}."
        )
    normalised: Floats = weights / weights.sum()
    return normalised
