"""Simulated data sets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.model.ensemble import Ensemble
from stanmix.model.mixture import Mixture
from stanmix.model.parameters import shifted_weights
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label, as_label, find_labels, label_column, label_text


@dataclass(frozen=True)
class Simulation:
    """`data` has columns y, component and, with groups, group. The rest is the truth."""

    data: pd.DataFrame
    params: pd.Series
    mixture: Mixture


def simulate(
    family: str,
    n: int,
    *,
    groups: Any = None,
    group_frequencies: Any = None,
    sd_groups: float | None = None,
    seed: Any = None,
    **mixture: Any,
) -> Simulation:
    """Draw `n` rows from a mixture.

    Args:
        groups: Distinct labels. Their weights are drawn around `p`, with `sd_groups`
            (default 1) on the logit scale. Give `p={group: weights}` instead to set them.
        group_frequencies: Relative sizes of the groups, in order or by label; equal by default.
        **mixture: `mu`, `sd`, `kappa` or `rho`, `p`, `uniform` and `units`, as for `Mixture`.
    """
    n = arguments.whole_number(n, "n", 1, arguments.MAX_ROWS)
    rng = arguments.generator(seed)
    truth = Mixture(family, **mixture).ensemble
    if groups is not None:
        truth = _with_groups(truth, groups, 1.0 if sd_groups is None else sd_groups, rng)
    elif sd_groups is not None:
        raise ValueError("`sd_groups` needs `groups`. Give their labels, or leave it out.")
    if group_frequencies is not None:
        truth = replace(truth, shares=_shares(group_frequencies, truth.groups))
    group = rng.choice(len(truth.shares), n, p=truth.shares)
    distribution = Mixture.of(truth)
    data = sample_table(truth, np.zeros(n, np.intp), group, rng)
    return Simulation(data, distribution.params, distribution)


def sample_table(
    ensemble: Ensemble, member: Ints, group: Ints, rng: np.random.Generator
) -> pd.DataFrame:
    """A random row from each given member and group."""
    y, component = ensemble.sample(member, group, rng)
    table = pd.DataFrame({"y": y, "component": pd.Index(ensemble.components).take(component)})
    if ensemble.groups:
        table["group"] = label_column(group, ensemble.groups)
    return table


def group_weights(p: Floats, sd_groups: Floats, groups: int, rng: np.random.Generator) -> Floats:
    """(B, G, K) weights around p (B, K). The difference of two effects has sd `sd_groups`."""
    return shifted_weights(p, sd_groups, rng.normal(size=(len(p), groups, p.shape[1])))


def read_group_labels(groups: Any) -> tuple[Label, ...]:
    column = as_series(groups, "groups")
    arguments.whole_number(len(column), "the number of groups", 1, arguments.MAX_GROUPS)
    labels = tuple(map(as_label, column))
    if len(set(map(label_text, labels))) < len(labels):
        raise ValueError("`groups` must list each label once, such as ['A', 'B']; one is repeated.")
    return labels


def _with_groups(
    truth: Ensemble, groups: Any, sd_groups: float, rng: np.random.Generator
) -> Ensemble:
    if truth.groups:
        raise ValueError("`p` already gives each group's weights. Leave `groups` out.")
    if len(truth.components) < 2:
        raise ValueError("Groups change the weights only, so they need two or more components.")
    labels = read_group_labels(groups)
    if arguments.finite_number(sd_groups, "sd_groups") < 0:
        raise ValueError(f"`sd_groups` can't be negative; got {sd_groups!r}.")
    spread = np.array([sd_groups], float)
    weights = group_weights(truth.params.p, spread, len(labels), rng)
    params = replace(truth.params, weights=weights, sd_groups=spread)
    shares = np.full(len(labels), 1 / len(labels))
    return replace(truth, params=params, groups=labels, shares=shares)


def _shares(frequencies: Any, groups: tuple[Label, ...]) -> Floats:
    name = "group_frequencies"
    if isinstance(frequencies, Mapping):
        sizes = np.full(len(groups), -1.0)
        values = arguments.number_list(list(frequencies.values()), name)
        sizes[find_labels(frequencies, groups, name)] = values
    else:
        sizes = np.array(arguments.number_list(frequencies, name))
    if len(sizes) != len(groups) or (sizes < 0).any() or not sizes.sum():
        raise ValueError(
            f"`{name}` must hold a non-negative number for each of the {len(groups)} groups, "
            f"not all 0; got {frequencies!r}."
        )
    shares: Floats = sizes / sizes.sum()
    return shares
