"""Answers as tables, labelled by the levels of `by`."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.model.peaks import COLUMNS, DRAWS, peak_rows
from stanmix.model.population import Population
from stanmix.parsing.labels import label_index
from stanmix.threads import in_parallel

# Levels times draws, for peaks.
_MOST_CURVES, _FEWEST_DRAWS = 100_000, 250


def levels_of(population: Population) -> pd.Index:
    by, groups = population.by, population.groups
    if len(by) == 1:
        return label_index(groups, by[0])
    return pd.MultiIndex.from_arrays(list(map(label_index, zip(*groups, strict=True))), names=by)


def by_level(
    values: Floats, name: str, population: Population, draws: pd.Index
) -> pd.Series | pd.DataFrame:
    """From (B, G) values."""
    if population.by:
        return pd.DataFrame(values, draws, levels_of(population))
    return pd.Series(values[:, 0], draws, name=name)


def under_levels(population: Population, each: list[pd.Index]) -> pd.Index:
    """Every group's own labels in turn, under its level."""
    if not population.by:
        return each[0]
    levels = levels_of(population).repeat(list(map(len, each)))
    outer = [levels.get_level_values(place) for place in range(levels.nlevels)]
    return pd.MultiIndex.from_arrays([*outer, each[0].append(each[1:])])


def peaks_by_level(population: Population, prob: float) -> pd.DataFrame:
    draws = min(DRAWS, max(_MOST_CURVES // max(len(population.groups), 1), _FEWEST_DRAWS))
    each = in_parallel(partial(peak_rows, prob=prob), population.thinned(draws).each_group())
    numbers = [pd.RangeIndex(len(rows), name="peak") for rows in each]
    return pd.DataFrame(np.vstack(each), under_levels(population, numbers), COLUMNS)


def with_columns(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """With covariates added. One whose name is taken gets a trailing underscore."""
    return table.assign(**{name + "_" * (name in table): x for name, x in columns.items()})
