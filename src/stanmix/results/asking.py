"""What a fit is asked about: the rows of `at`, and the groups of `by`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, Mask
from stanmix.data.observations import Observations
from stanmix.model.parameters import Params
from stanmix.model.population import ONE_ROW, Population, Weighted
from stanmix.model.regression import GROUP
from stanmix.model.specification import Model
from stanmix.model.split import Split
from stanmix.model.swaps import NonTargets
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series, refuse_rows
from stanmix.parsing.covariates import read_covariate
from stanmix.parsing.formulas import nearest
from stanmix.parsing.labels import Label, one_or_many, places_of, refuse_misspelt
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.parsing.readings import read_plain
from stanmix.parsing.tables import Column, Table, column_of, has_index, named_or_given, read_table
from stanmix.results.contradictions import refuse_stand_ins
from stanmix.results.survey import Survey


@dataclass(frozen=True, eq=False)
class Asked:
    """Rows of covariates with their weights or, without rows, survey weights on the fitted ones."""

    rows: pd.DataFrame | None = None
    covariates: Table = ONE_ROW.table  # the columns of `rows` that the model uses
    weights: Floats | None = None

    @property
    def is_survey(self) -> bool:
        return self.rows is None and self.weights is not None


def read_at(
    observations: Observations, before: Asked, table: Any, weights: Any, values: Mapping[str, Any]
) -> Asked:
    """`values` are crossed with the table, or with the rows that were asked about before."""
    if table is None and before.rows is None and not values:
        if weights is None:
            return before
        named = named_or_given(observations.data.table, weights, "weights")
        if isinstance(named, str):
            raise ValueError(f"`weights` names {named!r}, and the fit has no `data`. Pass numbers.")
        rows = observations.rows
        return Asked(weights=_read_weights(rows.index, named, rows.usable & (rows.known < 0)))
    if before.is_survey or (weights is not None and table is None):
        raise ValueError(
            "Survey weights describe the fitted rows, so they can't go with other values. For part "
            "of the survey, use `by`; for another population, pass a table with its `weights`."
        )
    frame, sizes = before.rows, before.weights
    if table is not None:
        frame, sizes = read_table(table, "table"), None
        if not len(frame):
            raise ValueError("`table` has no rows. Check any filter on it.")
        if weights is not None:
            named = named_or_given(frame, weights, "weights")
            index = RowIndex(frame.index, has_index(table))
            sizes = _read_weights(index, named, np.ones(len(frame), bool))
        if observations.rows.cells.columns and not values and not columns_in(frame, observations):
            raise ValueError(
                f"`table` has none of the model's covariates. {_covariates_named(observations)}"
            )
        used, weights_name = columns_in(frame, observations), isinstance(weights, str) and weights
        given_too = [*used, *(model_name(name, observations) for name in values)]
        refuse_stand_ins(
            [x for x in frame.columns if x not in used.values() and x != weights_name],
            [name for name in observations.rows.cells.columns if name not in given_too],
            observations,
        )
    for name, given in values.items():
        frame, sizes = _crossed(observations, frame, sizes, name, given)
    assert frame is not None
    covariates = read_covariates(frame, observations)
    for name, column in covariates.columns.items():
        if column.missing.any():
            given = frame[columns_in(frame, observations)[name]]
            refuse_rows(
                given, column.missing, name, "is missing", "Fill it in, or drop those rows."
            )
    return Asked(frame, covariates, sizes)


def _covariates_named(observations: Observations) -> str:
    return f"They are: {', '.join(observations.rows.cells.columns) or 'none'}."


def model_name(name: str, observations: Observations) -> str:
    """The column that `groups` named is the model's `group`, unless a formula uses it too."""
    own = name == observations.data.group_name and name not in observations.rows.cells
    return GROUP if own else name


def _crossed(
    observations: Observations,
    frame: pd.DataFrame | None,
    sizes: Floats | None,
    name: str,
    given: Any,
) -> tuple[pd.DataFrame, Floats | None]:
    cells = observations.rows.cells
    if (own := model_name(name, observations)) not in cells:
        raise ValueError(
            f"`at` names {name!r}, which the model doesn't use. {nearest(name, cells.columns)} "
            "To split an answer by another column of `data`, use `by`."
        )
    column = as_series(one_or_many(given, cells.columns[own].labels or ()), name)
    if not len(column):
        raise ValueError(f"`{name}` has no values. Give at least one.")
    if frame is None:
        return pd.DataFrame({name: column.reset_index(drop=True)}), None
    arguments.check_cells(40 * len(frame) * len(column), "Those rows", "Give fewer values.")
    old, new = np.divmod(np.arange(len(frame) * len(column)), len(column))
    replaced = columns_in(frame, observations).get(own)
    crossed = frame.iloc[old].drop(columns=[replaced] * (replaced not in (None, name)))
    crossed = crossed.assign(**{name: column.array.take(new)})
    crossed = crossed.reset_index(drop=True) if len(column) > 1 else crossed
    return crossed, None if sizes is None else sizes[old]


def _read_weights(index: RowIndex, weights: Any, needed: Mask) -> Floats:
    column = index.beside(weights, "weights")
    numbers = np.where(needed, read_plain(column, "weights"), 0)
    if (bad := ~(numbers >= 0)).any():
        refuse_rows(column, bad, "weights", "is missing or negative", "Give 0 to leave a row out.")
    if not numbers.any():
        raise ValueError("`weights` are all 0. Give some row a positive weight.")
    return numbers


def columns_in(frame: pd.DataFrame, observations: Observations) -> dict[str, str]:
    """For each of the model's covariates that a table has, its header there."""
    headers = {header.strip(): header for header in frame.columns} | {h: h for h in frame.columns}
    folded, found = {header.casefold(): header for header in headers}, {}
    for name in observations.rows.cells.columns:
        names = [observations.data.group_name, name] if name == GROUP else [name]
        if present := [headers[one] for one in names if one in headers]:
            found[name] = present[0]
        elif alike := folded.get(names[0].casefold()):
            raise ValueError(
                f"The table has the column {alike!r}, and the model's is {names[0]!r}. Rename it."
            )
    return found


def read_covariates(frame: pd.DataFrame, observations: Observations) -> Table:
    """Those of the model's covariates that a table has, each read as it was for the fit."""
    columns, every = {}, np.ones(len(frame), bool)
    for name, header in columns_in(frame, observations).items():
        seen = observations.rows.cells.columns[name].labels
        given = column_of(frame, header, "table")
        columns[name] = read_covariate(given, name, seen is None, every, NEW_ROWS)
        refuse_misspelt(columns[name].labels or (), seen or (), name)
    return Table(columns, len(frame))


def read_by(by: Any, by_group: bool) -> tuple[str, ...]:
    if arguments.flag(by_group, "by_group") and by is None:
        return (GROUP,)
    names = [] if by is None else by if isinstance(by, list | tuple) else [by]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(
            f"`by` must be the name of a column of `data`, or a list of names; got a "
            f"{type(by).__name__}. Put the values in the table, and fit with `data`."
        )
    return tuple(dict.fromkeys(names))


def _as_factor(frame: pd.DataFrame, name: str, needed: Mask) -> Column:
    return read_covariate(column_of(frame, name, "by"), name, False, needed, _BY_CHECKS)


_BY_CHECKS = replace(NEW_ROWS, names=NEW_ROWS.names - {"labels"})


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
            column = _as_factor(frame, name, rows.usable & (rows.known < 0))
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
