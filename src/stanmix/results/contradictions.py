"""Questions whose answer would silently ignore a column that matters."""

import numpy as np
import pandas as pd

from stanmix.arrays import Floats, Ints, ranks, softmax
from stanmix.data.observations import Observations
from stanmix.inference import likelihood
from stanmix.model.parameters import Params
from stanmix.model.specification import Model
from stanmix.parsing.labels import label_titles
from stanmix.parsing.tables import Column, Table

# A level's memberships must stray this far from the model's share: in standard errors, and at all.
_SURE, _MATTERS = 5, 0.05


def refuse_stand_ins(headers: list[str], left_out: list[str], observations: Observations) -> None:
    """A table's column that the model ignores must not seem to set a covariate that it lacks."""
    rows, remembered = observations.rows, observations.data.table
    for name in left_out:
        for header in headers:
            shorter, longer = sorted((name.casefold(), header.casefold().strip()), key=len)
            alike = (
                len(shorter) > 2 and shorter in longer.replace("_", " ").replace(".", " ").split()
            )
            if not alike and remembered is not None and list(remembered).count(header) == 1:
                used = rows.in_sample
                codes = pd.factorize(remembered[header][used].astype(str))[0]
                alike = _nearly_sets(codes, rows.cells.columns[name][rows.cell[used]])
            if alike:
                raise ValueError(
                    f"The table has `{header}`, which the model doesn't use, and lacks `{name}`, "
                    f"which would be averaged over all the fitted rows whatever `{header}` is. "
                    f"Give each row its `{name}`, such as the middle of a band; or drop `{header}`."
                )


def _nearly_sets(codes: Ints, covariate: Column) -> bool:
    """Whether a factor with several rows to a level says most of what a covariate does."""
    sizes, x = np.bincount(codes + 1), covariate.values
    if len(x) < 5 * np.count_nonzero(sizes):
        return False
    if covariate.labels is not None:
        return bool(ranks(codes * len(covariate.labels) + x).max() + 1 == np.count_nonzero(sizes))
    means = np.bincount(codes + 1, x) / np.maximum(sizes, 1)
    return bool((x - means[codes + 1]).var() < x.var() / 2)


def refuse_unmodelled(
    model: Model,
    observations: Observations,
    params: Params,
    levels: Table,
    positives: tuple[int, ...],
) -> None:
    """Where the rows' own memberships contradict the share that the model gives their level.

    Args:
        levels: The columns of `by`, with a row for each row of y.
    """
    rows = observations.rows
    used = np.flatnonzero(rows.in_sample)
    points, central = observations.points(rows, used), params.central(model.space.circular)
    values = points.design.at(model.family, central, points.cell)
    membership = softmax(likelihood.joint_of(model.family, values, points)[0], axis=0)
    member = membership[list(positives)].sum(axis=0)
    share = np.exp(values.log_weights[0, list(positives)]).sum(axis=0)
    distinct, level = levels[used].distinct()

    def total(each: Floats | float) -> Floats:
        return np.bincount(level, points.count * each)

    seen, expected = total(member) / total(1), total(share) / total(1)
    # The added rows keep a level of rare events from looking surer than it is.
    error = np.sqrt(total(share * (1 - share)) + 1) / total(1)
    labels = distinct.row_labels()
    off = np.abs(seen - expected) * [label is not None for label in labels]
    if ((off > _MATTERS) & (off > _SURE * error)).any():
        j, names = int((off / error).argmax()), " and ".join(f"`{x}`" for x in levels.columns)
        raise ValueError(
            f"The rows differ by {names} in a way that the model leaves out. For "
            f"{label_titles([labels[j]])[0]!r} it would give {expected[j]:.2g}, but those rows' "
            f"memberships average {seen[j]:.2g}. Fit again with that in the formula of p, as in "
            f'"p ~ C({list(levels.columns)[-1]})".'
        )
