"""New rows from the posterior predictive."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints
from stanmix.model.population import Population
from stanmix.model.simulation import row_table
from stanmix.model.swaps import NON_TARGET
from stanmix.results.levels import with_columns


def predicted(
    population: Population, n: int, members: Ints | None, rng: np.random.Generator
) -> pd.DataFrame:
    """`n` rows from each of some members, or else `n` rows that each have a member of their own."""
    cells = population.cells()
    each = [_in_proportion(cells.shares, n, rng) for _ in ([0] if members is None else members)]
    cell = np.concatenate(each) if len(each) > 1 else each[0]
    member = rng.integers(len(population), size=n) if members is None else np.repeat(members, n)
    table = row_table(*population.sample(cells, member, cell, rng), population.model.components)
    table.insert(0, "draw", member)
    covariates = cells.table.only(name for name in cells.table.columns if name != NON_TARGET)
    return with_columns(table, covariates[cell].for_pandas())


def _in_proportion(shares: Floats, n: int, rng: np.random.Generator) -> Ints:
    """`n` cells in order: each as often as its whole share, and the rest by chance."""
    counts = np.floor(n * shares + 1e-9).astype(np.intp)
    if (left := n - counts.sum()) > 0:
        rest = np.maximum(n * shares - counts, 0)
        counts += rng.multinomial(left, rest / rest.sum())
    return np.repeat(np.arange(len(shares)), counts)
