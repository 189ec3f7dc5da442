"""The table of `Fit.membership`, for the fitted rows or for new ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Ints
from stanmix.data.covariates import Data
from stanmix.data.non_targets import non_target_table, with_non_targets
from stanmix.data.observations import Observations
from stanmix.data.rows import Rows, read_rows
from stanmix.model.design import Design
from stanmix.model.population import Population, Weighted
from stanmix.model.regression import GROUP
from stanmix.model.specification import Model
from stanmix.model.swaps import Swap
from stanmix.parsing import arguments
from stanmix.parsing.labels import find_labels, one_or_many, read_labels
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.parsing.tables import Column, Table, has_index, named_or_given
from stanmix.results.asking import read_covariates
from stanmix.results.membership_draws import MembershipDraws

# Where covariates are averaged over, each distinct row of the others is a population of its own.
_AVERAGED_DRAWS, _AVERAGED_CELLS = 500, 20_000


def membership_table(
    model: Model,
    observations: Observations,
    population: Population,
    chosen: Ints | None,
    y: Any,
    groups: Any,
    data: Any,
) -> pd.DataFrame:
    """For each of the `chosen` draws, or else averaged over them all."""
    rows = observations.rows
    if y is not None:
        rows = _read_new_rows(model, observations, y, groups, data)
    elif groups is not None or data is not None:
        raise ValueError("`groups` and `data` describe new rows, so they need their `y` too.")
    present, copies = ~np.isnan(rows.y), 1 if chosen is None else len(chosen)
    arguments.check_cells(copies * len(rows.y) * model.size, "Those memberships", "Ask for fewer.")
    shares = np.full((copies, len(rows.y), model.size), np.nan)
    if present.any():
        population = population if chosen is None else population[chosen]
        members = MembershipDraws(model, population.params)
        if y is not None:
            members, design = _members_for(rows, population, chosen is None)
            observations = replace(observations, design=design)
        points = observations.points(rows, present)
        shares[:, present] = members.mean(points) if chosen is None else members.by_draw(points).mT
    tables = [pd.DataFrame(one, rows.index.labels, model.components) for one in shares]
    return tables[0] if chosen is None else pd.concat(tables, keys=chosen, names=["draw"])


def _read_new_rows(
    model: Model, observations: Observations, y: Any, groups: Any, data: Any
) -> Rows:
    """With the covariates that they have as their cells. One that lacks a value has no y."""
    own = Data.read(data, groups, None)
    y, groups = named_or_given(own.table, y, "y"), named_or_given(own.table, groups, "groups")
    rows, *_ = read_rows(
        y,
        model.family,
        units=model.space if model.space.circular else None,
        limits=observations.limits,
        components=model.components,
        accepted=NEW_ROWS,
    )
    table = Table({}, len(rows.y))
    if (frame := own.lined_up(rows.index, has_index(data)).table) is not None:
        table = read_covariates(frame, observations)
    if groups is not None:
        column = rows.index.beside(one_or_many(groups, model.groups), "groups")
        codes, labels = read_labels(column, "groups", rows.usable, NEW_ROWS)
        find_labels(labels, model.groups, "groups")
        table = table.beside(Table({GROUP: Column(codes, labels)}, len(table)))
    lacking = np.any([np.isnan(rows.y), *(one.missing for one in table.columns.values())], axis=0)
    cells, cell = table[np.flatnonzero(~lacking)].distinct()
    by_row = np.zeros(len(lacking), np.intp)
    by_row[~lacking] = cell
    rows = replace(rows, y=np.where(lacking, np.nan, rows.y), cell=by_row, cells=cells)
    if not model.swap:
        return rows
    names = list(observations.data.non_targets)
    if frame is None or not all(x in table for x in model.regression.covariates()):
        raise ValueError(
            "New rows of a swap model need their own covariates and non-targets. Pass `data` with "
            f"the columns {[*model.regression.covariates(), *names]}."
        )
    others = non_target_table(names, frame, rows.index)
    return with_non_targets(rows, others, model.space, NEW_ROWS)


def _members_for(
    rows: Rows, population: Population, may_thin: bool
) -> tuple[MembershipDraws, Design]:
    """What gives the memberships of these new rows, and the design of their points."""
    cells, others = rows.cells, population.cells().table
    regression, params = population.model.regression.with_levels_of(
        cells, population.params, others
    )
    model = replace(population.model, regression=regression)
    if rows.non_targets is not None:
        swap = Swap(regression.swap, rows.non_targets)
        return MembershipDraws(model, params), replace(regression.design(cells), swap=swap)
    if cells.columns and all(name in cells for name in regression.covariates()):
        return MembershipDraws(model, params), regression.design(cells)
    given = population.given.merged([x for x in population.given.table.columns if x not in cells])
    crossed = Weighted(cells.crossed(given.table), np.tile(given.weights, len(cells)))
    by_cell = replace(population, model=model, params=params, by=tuple(cells.columns))
    if cells.columns:
        by_cell = Population(model, params, population.fitted, crossed, by_cell.by)
    absent = [name for name in regression.covariates() if name not in crossed.table]
    fitted = by_cell.fitted.merged(absent)
    if cells.columns and len(fitted.table) * len(crossed.table) > _AVERAGED_CELLS:
        by_cell = replace(
            by_cell, fitted=fitted.thinned(max(_AVERAGED_CELLS // len(crossed.table), 100))
        )
    if may_thin and len(crossed.table) * len(fitted.table) > _AVERAGED_DRAWS:
        by_cell = by_cell.thinned(_AVERAGED_DRAWS)
    return MembershipDraws(model, by_cell.ensemble()), Design()
