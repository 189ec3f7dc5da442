"""The angles for a rose, from a fit or a raw column."""

from dataclasses import replace
from typing import Any

import numpy as np

from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.data.rounding import read_rounding
from stanmix.data.rows import NO_LIMITS, read_rows, refuse_empty, warn_of_rows
from stanmix.data.snapping import snapped
from stanmix.model.families import FAMILIES
from stanmix.model.spaces import Circle
from stanmix.parsing.labels import Label, read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.plots import style
from stanmix.plots.binning import with_lattice
from stanmix.plots.dial import Dial
from stanmix.plots.scene import fitted_rows
from stanmix.results.fit import Fit


def read_angles(
    data: Any, units: Any, counts: Any, resolution: Any, rounding: Any, accepted: Accepted
) -> tuple[Observations, Dial]:
    if isinstance(data, Fit):
        given = {"units": units, "counts": counts, "resolution": resolution, "rounding": rounding}
        for name, value in given.items():
            if value is not None:
                raise ValueError(f"`{name}` is for raw data: a Fit brings its own. Leave it out.")
        observations = fitted_rows(data).observations
    else:
        # Any circular family reads angles the same way.
        family = next(family for family in FAMILIES.values() if family.circular)
        # A rose is how a heap is seen.
        rows, space, sectors, column, _ = read_rows(
            data,
            family,
            units=units,
            limits=NO_LIMITS,
            counts=counts,
            components=[],
            accepted=accepted.also("heap"),
        )
        refuse_empty(rows.usable)
        observations = Observations(rows, space, None, NO_LIMITS)
    if not isinstance(circle := observations.space, Circle):
        raise ValueError(
            f'`data` is a fit of the family "{data.model.family.name}", which lies on the line. '
            "A rose needs angles: use `plot_density`."
        )
    dial = Dial(circle)
    # A clock shows 09:00 until it is 09:01.
    usual = "down" if dial.is_clock else "nearest"
    if not isinstance(data, Fit) and (resolution is not None or rounding is not None or sectors):
        how = usual if rounding is None else rounding
        stated, lattice, _ = read_rounding(resolution, how, rows.ties, circle, sectors)
        observations = snapped(replace(observations, rounding=stated), lattice, column)
    else:
        observations = with_lattice(observations, usual)
    if not isinstance(data, Fit):
        warn_of_rows(observations.rows, stacklevel=4)
    return observations, dial


def by_category(
    observations: Observations, category: Any, accepted: Accepted
) -> tuple[Points, tuple[Label, ...]]:
    """The usable rows, each with its category as its cell, and the categories."""
    rows = observations.rows
    codes = np.zeros(len(rows.y), np.int16)
    labels: tuple[Label, ...] = ()
    if category is not None:
        column = rows.index.beside(category, "category")
        codes, labels = read_labels(column, "category", rows.usable, accepted)
    if len(labels) > len(style.PALETTE):
        raise ValueError(
            f"`category` has {len(labels):,} labels, and only {len(style.PALETTE)} colours can be "
            "told apart. Merge the rare ones."
        )
    return observations.points(
        replace(rows, cell=codes, known=np.full_like(rows.known, -1)), rows.usable
    ).tabulated(), labels
