"""Arguments about groups: their labels, and their shares of a population."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.parsing import arguments
from stanmix.parsing.columns import as_series
from stanmix.parsing.labels import Label, as_label, find_labels, is_blank, label_text


def read_group_labels(groups: Any, name: str = "groups") -> tuple[Label, ...]:
    column = as_series(groups, name)
    arguments.whole_number(len(column), "the number of groups", 1, arguments.MAX_GROUPS)
    labels = tuple(map(as_label, column))
    if any(map(is_blank, labels)):
        raise ValueError(f'`{name}` has a missing label. Give it one, such as "unknown".')
    if len(set(map(label_text, labels))) < len(labels):
        raise ValueError(f"`{name}` must list each label once, such as 'A', 'B'; one is repeated.")
    return labels


def population_shares(groups: tuple[Label, ...], weights: Any, name: str = "weights") -> Floats:
    """(G,) shares from a mapping of each group to its population."""
    if not isinstance(weights, Mapping | pd.Series):
        raise ValueError(f"`{name}` must map each group to its population; got {weights!r}.")
    shares, given = np.full(max(len(groups), 1), np.nan), dict(weights.items())
    shares[find_labels(given, groups, name)] = arguments.number_list(list(given.values()), name)
    if absent := [g for g, share in zip(groups, shares, strict=False) if np.isnan(share)]:
        raise ValueError(f"`{name}` lacks the group {absent[0]!r}. Give it 0 to leave it out.")
    if not (shares.min() >= 0 and shares.sum() > 0):
        raise ValueError(f"`{name}` must be non-negative and not all 0; got {given!r}.")
    normalised: Floats = shares / shares.sum()
    return normalised
