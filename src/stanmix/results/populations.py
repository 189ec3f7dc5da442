"""The rows that an answer averages over, from the fitted ones and those asked about."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Ints, Mask
from stanmix.data.observations import Observations
from stanmix.model.parameters import Params
from stanmix.model.population import ONE_ROW, Population, Weighted
from stanmix.model.regression import GROUP
from stanmix.model.specification import Model
from stanmix.model.split import Split
from stanmix.model.swaps import NonTargets
from stanmix.parsing.covariates import read_covariate
from stanmix.parsing.labels import Label, nearest, places_of
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.parsing.tables import Column, Table, column_of
from stanmix.results.asking import Asked, model_name
from stanmix.results.survey import Survey

_BY_CHECKS = replace(NEW_ROWS, names=NEW_ROWS.names - {"labels"})


def _as_factor(frame: pd.DataFrame, name: str, needed: Mask) -> Column:
    return read_covariate(column_of(frame, name, "by"), name, False, needed, _BY_CHECKS)


class FittedColumns(NamedTuple):
    """The model's covariates, and the columns of `by`."""

    table: Table
    by: tuple[str, ...]
    per_row: bool  # whether the table has every fitted row, or only the model's cells
    place: Ints  # of each fitted row in the table

    @property
    def by_row(self) -> Table:
        """The columns of `by`, with a row for each fitted row."""
        own = self.table.only(self.by)
        return own if self.per_row else own[self.place]

    def places_among(self, levels: tuple[Label, ...]) -> Ints:
        """For each row of the table, its place among these levels of `by`, or -1."""
        distinct, which = self.table.only(self.by).distinct()
        return places_of(distinct.row_labels(), levels)[which] if self.by else which


def fitted_columns(observations: Observations, names: tuple[str, ...]) -> FittedColumns:
    rows, frame = observations.rows, observations.data.table
    if all(model_name(name, observations) in rows.cells for name in names):
        own = {name: rows.cells.columns[model_name(name, observations)] for name in names}
        return FittedColumns(
            rows.cells.beside(Table(own, len(rows.cells))), names, False, rows.cell
        )
    table = rows.cells[rows.cell]
    for name in names:
        if (own_name := model_name(name, observations)) in table:
            column = table.columns[own_name]
        elif frame is not None and any(name in (x, x.strip()) for x in frame.columns):
            column = _as_factor(frame, name, rows.in_sample)
        elif name == GROUP:
            raise ValueError("`by_group` needs a model with groups. Pass `groups` when fitting.")
        else:
            raise ValueError(
                f"`by` names {name!r}, which the fit doesn't have. "
                + nearest(name, [*table.columns, *([] if frame is None else frame.columns)])
                + " For another, fit with the table as `data`, and name the column in `keep` if "
                "the fit is to be saved."
            )
        table = table.beside(Table({name: column}, len(table)))
    return FittedColumns(table, names, True, np.arange(len(table)))


def population_of(
    model: Model,
    observations: Observations,
    params: Params,
    asked: Asked,
    by: tuple[str, ...],
    split: Split | None = None,
) -> Population:
    rows, given = observations.rows, asked.covariates
    for name in by:
        if (own := model_name(name, observations)) in given:
            given = given.beside(Table({name: given.columns[own]}, len(given)))
        elif asked.rows is not None and name in asked.rows:
            column = _as_factor(asked.rows, name, np.ones(len(given), bool))
            given = given.beside(Table({name: column}, len(given)))
    others_by = tuple(name for name in by if name not in given)
    table, _, per_row, place = fitted_columns(observations, others_by)
    if asked.weights is not None and asked.is_survey:
        if model.swap:
            raise ValueError("A swap model takes no survey weights. Give `at` a table of rows.")
        kept = np.flatnonzero(rows.weights * asked.weights)
        fitted = Weighted(table[place[kept]], (rows.weights * asked.weights)[kept])
        points = observations.points(rows, kept)
        return Survey(model, params, fitted, ONE_ROW, by, points, split=split)
    sizes = rows.weights * (rows.known < 0) if per_row else observations.cell_sizes
    if not sizes.any():
        sizes = np.ones(len(table))
    weights = np.ones(len(given)) if asked.weights is None else asked.weights
    regression, params = model.regression.with_levels_of(given, params, rows.cells)
    model = replace(model, regression=regression)
    others = None
    if rows.non_targets is not None:
        others = NonTargets(table, sizes, rows.non_targets[rows.cell if per_row else ...])
    fitted, asked_about = Weighted(table, sizes), Weighted(given, weights)
    return Population(model, params, fitted, asked_about, by, split=split, non_targets=others)


def matching(observations: Observations, asked: Asked) -> Observations:
    """With only the fitted rows that have the covariates of some row that is asked about."""
    if not asked.covariates.columns:
        return observations
    rows = observations.rows
    matched = rows.cells.only(asked.covariates.columns).places_in(asked.covariates) >= 0
    return replace(observations, rows=replace(rows, y=np.where(matched[rows.cell], rows.y, np.nan)))
