"""The CSV file that Stan writes for one chain, read by the names of its variables."""

from collections.abc import Collection
from itertools import groupby
from pathlib import Path

import numpy as np

from stanmix.arrays import Floats

STATISTICS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
STEP_SIZE, DIVERGING = STATISTICS.index("step_size"), STATISTICS.index("diverging")

type Variables = dict[str, Floats]
# (draws, STATISTICS), the draws of some variables, and the last draw of them all.
type ChainOutput = tuple[Floats, Variables, Variables]


def read_chain(path: Path, wanted: Collection[str], draws: int, thin: int) -> ChainOutput:
    """Thinned line by line, so that memory doesn't grow with the length of the run.

    Raises:
        EOFError: If the file holds too few draws.
    """
    kept, dropped_divergences = [], np.zeros(draws)
    with path.open() as file:
        rows = (line for line in file if line.endswith("\n") and not line.startswith("#"))
        header = next(rows, "").strip().split(",")
        for iteration, row in enumerate(rows):
            if (iteration + 1) % thin == 0:
                kept.append(row)
            elif float(row.split(",", DIVERGING + 1)[DIVERGING]):
                dropped_divergences[iteration // thin] += 1
    if len(kept) != draws:
        raise EOFError(path)
    first = len(STATISTICS)
    columns = [j for j in range(first, len(header)) if header[j].partition(".")[0] in wanted]
    values = np.loadtxt(kept, delimiter=",", usecols=[*range(first), *columns], ndmin=2)
    values[:, DIVERGING] += dropped_divergences
    last = np.array(kept[-1].split(",")[first:], float)
    named = _by_name([header[j] for j in columns], values[:, first:])
    return values[:, :first], named, _by_name(header[first:], last)


def _by_name(columns: list[str], values: Floats) -> Variables:
    """From columns such as "z.3.2", which run through a matrix column by column."""
    variables, start = {}, 0
    for name, own in groupby(columns, lambda column: column.partition(".")[0]):
        *others, last = own
        shape = (*values.shape[:-1], *map(int, last.split(".")[1:]))
        end = start + len(others) + 1
        variables[name], start = values[..., start:end].reshape(shape, order="F"), end
    return variables
