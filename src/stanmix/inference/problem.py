"""From the user's arguments to a model and its observations. All validation happens here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stanmix.data.observations import Observations, standardised
from stanmix.data.rounding import Rounding, read_rounding
from stanmix.data.rows import read_limits, read_rows
from stanmix.data.ties import Ties, refuse_pile_up, width_floor
from stanmix.inference import em
from stanmix.inference.runner import reduced
from stanmix.model.building import DataScale, Request, build_model
from stanmix.model.parameters import component_names
from stanmix.model.spaces import Line
from stanmix.model.specification import Model

# Rounding matters once its step passes this share of the narrowest component's sd.
_COARSE = 1 / 3


@dataclass(frozen=True)
class Problem:
    model: Model
    observations: Observations


def pose(
    y: Any,
    request: Request,
    *,
    groups: Any = None,
    units: Any = None,
    counts: Any = None,
    limits: Any = None,
    resolution: Any = None,
    rounding: Any = None,
    known: Any = None,
) -> Problem:
    bounds = read_limits(limits, request.family)
    rows, space, implied = read_rows(
        y,
        request.family,
        units=units,
        limits=bounds,
        groups=groups,
        counts=counts,
        known=known,
        components=component_names(request.k, request.uniform),
    )
    space = standardised(space, rows)
    needs_sample = groups is not None or (request.size > 1 and "p" not in request.fixed)
    if needs_sample and not (rows.usable & (rows.source >= 0)).any():
        raise ValueError(
            "Every row is a control, so nothing informs the weights. Leave `known` missing for "
            "the rows whose component is unknown, or fix `p` and drop any `groups`."
        )
    ties = Ties.of(rows)
    if not space.circular and limits is None and resolution is None:
        open_sides = [side for side in (-1, 1) if not (rows.side == side).any()]
        refuse_pile_up(ties, rows.weights.sum(), open_sides)
    lattice, tentative = read_rounding(resolution, rounding, ties, space, implied)
    if lattice and lattice.step < 1e-9 * space.scale:
        lattice = None  # indistinguishable from exact, and too fine to subtract probabilities

    observations = Observations(rows, space, None if tentative else lattice, bounds)
    model = _model(request, observations, ties)
    if lattice and tentative and _is_coarse(lattice, model, observations, ties):
        observations = replace(observations, rounding=lattice)
        model = _model(request, observations, ties)
    return Problem(model, observations)


def _model(request: Request, observations: Observations, ties: Ties) -> Model:
    space, table, rounding = observations.space, observations.table, observations.rounding
    cell = 0.0
    if rounding:
        low, high = table.intervals
        cell = float((high - low)[table.side == 0].min())
        cell = cell if np.isfinite(cell) else 1.0
    floor = cell * request.family.finest_share
    if request.size > 1:
        x = space.to_internal(ties.values)
        order = np.argsort(x, kind="stable") if space.circular else slice(None)
        floor = max(floor, width_floor(x[order], ties.counts[order], cell))
    controls = table[table.source < 0]
    controlled = sorted(int(-1 - source) for source in np.unique(controls.source))
    if not space.circular:
        own = [controls[controls.source == -1 - j] for j in controlled]
        means = [np.average(points.x, weights=points.count) for points in own]
        if (reversed_at := np.flatnonzero(np.diff(means) < 0)).size:
            first, second = controlled[reversed_at[0] : reversed_at[0] + 2]
            raise ValueError(
                f"`known` contradicts the order of the means: the controls of component {first} "
                f"read higher than those of component {second}. Number components from low to high."
            )
    extremes = float(table.x.min()), float(table.x.max())
    scale = DataScale(space, *extremes, floor, observations.rows.groups, tuple(controlled))
    return build_model(request, scale)


def _is_coarse(lattice: Rounding, model: Model, observations: Observations, ties: Ties) -> bool:
    if not model.k:
        return False
    space = model.space
    with np.errstate(all="ignore"):
        best = em.candidates(model, reduced(observations.table))[[0]]
    sd = model.family.sd(best.spread[0, : model.k]) * space.scale
    if isinstance(space, Line) and space.log and not lattice.ratio:
        sd = sd * np.maximum(space.from_internal(best.mu[0]), ties.values[0])
    # The width of a component beyond a detection limit is anyone's guess.
    exact = observations.table.x[observations.table.side == 0]
    seen = space.circular | ((best.mu[0] >= exact.min()) & (best.mu[0] <= exact.max()))
    seen = seen[: model.k] if seen[: model.k].any() else np.ones(model.k, bool)
    return bool(lattice.step > _COARSE * sd[seen].min())
