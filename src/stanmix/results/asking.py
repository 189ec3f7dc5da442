"""What a fit is asked about: the rows of `at`, and the groups of `by`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Mask
from stanmix.data.observations import Observations
from stanmix.model.population import ONE_ROW
from stanmix.model.regression import GROUP
from stanmix.parsing import arguments
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.columns import as_series, refuse_rows
from stanmix.parsing.covariates import read_covariate
from stanmix.parsing.labels import nearest, one_or_many, refuse_misspelt
from stanmix.parsing.overrides import NEW_ROWS
from stanmix.parsing.readings import read_plain
from stanmix.parsing.tables import Table, column_of, has_index, named_or_given, read_table
from stanmix.results.contradictions import refuse_stand_ins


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
        return Asked(weights=_read_weights(rows.index, named, rows.in_sample))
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
