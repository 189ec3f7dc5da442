"""The table of `Fit.membership`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Ints
from stanmix.data.observations import Observations
from stanmix.model.population import Population
from stanmix.model.specification import Model
from stanmix.parsing import arguments
from stanmix.results import new_rows
from stanmix.results.rowwise import Members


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
        rows = new_rows.read_new_rows(model, observations, y, groups, data)
    elif groups is not None or data is not None:
        raise ValueError("`groups` and `data` describe new rows, so they need their `y` too.")
    present, copies = ~np.isnan(rows.y), 1 if chosen is None else len(chosen)
    arguments.check_cells(copies * len(rows.y) * model.size, "Those memberships", "Ask for fewer.")
    shares = np.full((copies, len(rows.y), model.size), np.nan)
    if present.any():
        population = population if chosen is None else population[chosen]
        members = Members(model, population.params)
        if y is not None:
            members, design = new_rows.members_for(rows, population, chosen is None)
            observations = replace(observations, design=design)
        points = observations.points(rows, present)
        shares[:, present] = members.mean(points) if chosen is None else members.by_draw(points).mT
    tables = [pd.DataFrame(one, rows.index.labels, model.components) for one in shares]
    return tables[0] if chosen is None else pd.concat(tables, keys=chosen, names=["draw"])
