"""The `non_targets` of a swap model, as part of each row's cell."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.angles import read_circle
from stanmix.data.rows import Rows
from stanmix.model.spaces import Space
from stanmix.parsing.alignment import RowIndex
from stanmix.parsing.column_sets import read_columns
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.readings import read
from stanmix.parsing.tables import Column, Table, named_or_given

MAX_NON_TARGETS = 100


def non_target_table(given: Any, data: pd.DataFrame | None, index: RowIndex) -> pd.DataFrame:
    """From names of columns, a table, a 2-D array or one column; in the order of the rows of y."""
    if isinstance(given, np.ndarray) and given.ndim == 2:
        given = {f"non_target_{j + 1}": column for j, column in enumerate(given.T)}
    names = [given] if isinstance(given, str) else given
    if data is None and isinstance(names, list | tuple) and all(isinstance(x, str) for x in names):
        raise ValueError(f"`non_targets` names columns, {given!r}. Pass their table as `data`.")
    if several := read_columns(given, data, "non_targets"):
        columns = several.by_name
    else:
        column = named_or_given(data, given, "non_targets")
        columns = {str(getattr(column, "name", None) or "non_target"): column}
    if len(columns) > MAX_NON_TARGETS:
        raise ValueError(
            f"`non_targets` has {len(columns):,} columns, over the limit of {MAX_NON_TARGETS}. "
            "Give a row for each trial, and a column for each non-target."
        )
    arrays = {name: index.beside(x, "non_targets").array for name, x in columns.items()}
    return pd.DataFrame(arrays, index.labels)


def with_non_targets(rows: Rows, table: pd.DataFrame, space: Space, accepted: Accepted) -> Rows:
    """With a cell for each distinct row of covariates and non-targets."""
    angles = np.column_stack(
        [_angles(column, str(name), space, accepted) for name, column in table.items()]
    )
    present = np.flatnonzero(~np.isnan(rows.y))
    # NaN sorts last, so the order of a row's non-targets, and any gaps, don't matter.
    angles = np.sort(angles[present], axis=1)
    angles = angles[:, : max(np.isfinite(angles).sum(axis=1).max(initial=0), 1)]
    columns = [rows.cell[present], *angles.T]
    whole = Table({str(j): Column(x) for j, x in enumerate(columns)}, len(present))
    example = np.unique(which := whole.distinct()[1], return_index=True)[1]
    cell = np.zeros(len(rows.y), np.int32)
    cell[present] = which
    cells = rows.cells[rows.cell[present[example]]]
    return replace(rows, cell=cell, cells=cells, non_targets=angles[example])


def has_non_targets(rows: Rows) -> bool:
    assert rows.non_targets is not None
    return not np.isnan(rows.non_targets[rows.cell[rows.usable]]).all()


def _angles(column: pd.Series, name: str, space: Space, accepted: Accepted) -> Floats:
    readings = read(column, name)
    if not np.isnan(readings.values).all():
        try:
            read_circle(column, readings, None, space, accepted)
            if len(column) > 1 and not readings.values.any() and "heap" not in accepted:
                raise ValueError('`y` is 0 in every row. If that is so, pass accept="heap".')
        except ValueError as error:
            advice = "Non-targets have the units of y, and are empty where a row has fewer."
            raise ValueError(f"{str(error).replace('`y`', f'`{name}`')} {advice}") from None
    return space.to_internal(readings.values)
