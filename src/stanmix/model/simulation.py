"""Simulated data sets, and the groups of their truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, safe_log, softmax
from stanmix.model.groups import population_shares, read_group_labels
from stanmix.model.mixture import Mixture, first_values
from stanmix.model.naming import group_quantities
from stanmix.parsing import arguments


@dataclass(frozen=True)
class Simulation:
    """A simulated data set and the truth behind it, as `simulate` returns them.

    Attributes:
        data: A DataFrame with a row for each value. Its columns are `y`, the `component` that it
            came from, and any `group` or covariates.
        params: A Series of the true parameters, with the names that a fit's draws have.
        mixture: The true distribution of y, as a `Mixture`. With covariates, it is that of all
            the rows together.

    Example:
        >>> sim = sm.simulate("normal", 200, mu=[0, 3], sd=1, p=0.3, seed=1)
        >>> sim.data.shape, list(sim.data.columns)
        ((200, 2), ['y', 'component'])
        >>> round(sim.mixture.prevalence(), 2)
        0.3
    """

    data: pd.DataFrame
    params: pd.Series
    mixture: Mixture


def row_table(y: Floats, component: Ints, components: list[int | str]) -> pd.DataFrame:
    return pd.DataFrame({"y": y, "component": pd.Index(components).take(component)}, copy=False)


def with_groups(truth: Mixture, groups: Any, sd_groups: float, rng: np.random.Generator) -> Mixture:
    """With each group's weights drawn around the mixture's."""
    ensemble = truth.ensemble
    if ensemble.groups:
        raise ValueError("`p` already gives each group's weights. Leave `groups` out.")
    if len(ensemble.components) < 2:
        raise ValueError("Groups change the weights only, so they need two or more components.")
    labels, p = read_group_labels(groups), ensemble.component_weights[0, 0]
    if arguments.finite_number(sd_groups, "sd_groups") < 0:
        raise ValueError(f"`sd_groups` can't be negative; got {sd_groups!r}.")
    # The difference of two effects has sd `sd_groups`.
    effects = rng.normal(size=(len(labels), len(p))) * (sd_groups / np.sqrt(2))
    weights = softmax(safe_log(p) + effects, axis=1)
    by_group = first_values(list(group_quantities(ensemble.components, labels, weights.T[None])))
    params = pd.concat([truth.params, pd.Series({"sd_groups": float(sd_groups)}), by_group])
    shares = np.full(len(labels), 1 / len(labels))
    grouped = replace(ensemble, weights=weights[None, ..., None], groups=labels, shares=shares)
    return Mixture.of(grouped, params)


def with_frequencies(truth: Mixture, frequencies: Any) -> Mixture:
    name, groups = "group_frequencies", truth.ensemble.groups
    if not groups:
        raise ValueError(f"`{name}` needs `groups`. Give their labels, or leave it out.")
    if not isinstance(frequencies, Mapping):
        sizes = arguments.number_list(frequencies, name)
        if len(sizes) != len(groups):
            raise ValueError(
                f"`{name}` must hold a number for each of the {len(groups)} groups; "
                f"got {frequencies!r}."
            )
        frequencies = dict(zip(groups, sizes, strict=True))
    shares = population_shares(groups, frequencies, name)
    return Mixture.of(replace(truth.ensemble, shares=shares), truth.params)
