"""The angles for a rose, from a fit or a raw column."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stanmix.arrays import Ints
from stanmix.data.observations import Observations
from stanmix.data.points import Points
from stanmix.data.rounding import read_rounding
from stanmix.data.rows import NO_LIMITS, Rows, warn_of_rows
from stanmix.data.snapping import snapped
from stanmix.model.spaces import Circle
from stanmix.parsing.labels import Label, places_of, read_labels
from stanmix.parsing.overrides import Accepted
from stanmix.plots import style
from stanmix.plots.binning import with_lattice
from stanmix.plots.dial import Dial
from stanmix.plots.scene import fitted_rows, groups_note, shown_groups
from stanmix.results import asking, populations
from stanmix.results.description import angle_rows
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
        # A rose is how a heap is seen.
        rows, space, sectors, column, _ = angle_rows(data, units, counts, accepted.also("heap"))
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


class Panels(NamedTuple):
    """The rows of each rose, with their categories as their cells."""

    points: list[Points]
    categories: tuple[Label, ...]
    by: tuple[str, ...]  # a fit's columns
    levels: tuple[Label, ...]  # one for each rose, or none for a single rose of all the rows
    note: str


def read_panels(
    data: Any, observations: Observations, category: Any, by: Any, groups: Any, accepted: Accepted
) -> Panels:
    rows = observations.rows
    kind, categories = _labels_of(rows, category, "category", accepted)
    if len(categories) > len(style.PALETTE):
        raise ValueError(
            f"`category` has {len(categories):,} labels, and only {len(style.PALETTE)} colours can "
            "be told apart. Merge the rare ones."
        )
    names: tuple[str, ...] = ()
    if isinstance(data, Fit) and (by is not None or groups is not None):
        names = asking.read_by(by, True)
        level, levels = _fitted_levels(observations, names)
    elif isinstance(by, str) and len(rows.y) > 1:
        raise ValueError(
            f"`by` is {by!r}, but raw data have no columns to name. Pass a label for each row, "
            f"as in by=table[{by!r}]."
        )
    else:
        level, levels = _labels_of(rows, by, "by", accepted)
    used = rows.usable & (level >= 0)
    places = shown_groups(levels, np.bincount(level[used], rows.weights[used]), groups)
    tagged = replace(rows, cell=kind, known=np.full_like(rows.known, -1))
    points = [observations.points(tagged, used & (level == j)).tabulated() for j in places]
    note = groups_note(len(places), len(levels)) * (groups is None)
    return Panels(points, categories, names, tuple(levels[j] for j in places if levels), note)


def _labels_of(
    rows: Rows, values: Any, name: str, accepted: Accepted
) -> tuple[Ints, tuple[Label, ...]]:
    if values is None:
        return np.zeros(len(rows.y), np.int16), ()
    return read_labels(rows.index.beside(values, name), name, rows.usable, accepted)


def _fitted_levels(
    observations: Observations, by: tuple[str, ...]
) -> tuple[Ints, tuple[Label, ...]]:
    """Each row's place, or -1, among the levels that have usable rows; and those levels."""
    columns = populations.fitted_columns(observations, by)
    distinct, which = columns.table.only(by).distinct()
    which, labels = which[columns.place], distinct.row_labels()
    seen = np.flatnonzero(np.bincount(which[observations.rows.usable]))
    levels = tuple(labels[j] for j in seen if labels[j] is not None) if by else ()
    return places_of(labels, levels)[which] if by else which, levels
