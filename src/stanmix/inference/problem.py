"""From the user's arguments to a model and its observations. All validation happens here."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.heaps import refuse_pile_up
from stanmix.data.observations import Observations, standardised
from stanmix.data.rounding import Recording, read_rounding
from stanmix.data.rows import NO_LIMITS, Rows, read_limits, read_rows
from stanmix.data.snapping import snapped
from stanmix.data.ties import unrolled, width_floor
from stanmix.model.building import DataScale, Request, build_model
from stanmix.model.parameters import component_names
from stanmix.model.spaces import Line
from stanmix.model.specification import Model
from stanmix.parsing.overrides import Accepted


@dataclass(frozen=True)
class Problem:
    model: Model
    observations: Observations
    request: Request
    recording: Recording
    accepted: Accepted
    column: pd.Series  # `y` as it was given, for messages
    vouched: Floats  # values that a check has queried, and the user has accepted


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
    accept: Any = None,
) -> Problem:
    bounds, accepted = read_limits(limits, request.family), Accepted.read(accept)
    # Saying that there are no limits, or that the values are exact, vouches for the extremes.
    exact = isinstance(resolution, Real) and not resolution
    if not request.family.circular and (exact or (limits is not None and bounds == NO_LIMITS)):
        accepted = accepted.also("codes")
    rows, space, sectors, column, vouched = read_rows(
        y,
        request.family,
        units=units,
        limits=bounds,
        groups=groups,
        counts=counts,
        known=known,
        components=component_names(request.k, request.uniform),
        accepted=accepted,
    )
    space = standardised(space, rows)
    needs_sample = groups is not None or (request.size > 1 and "p" not in request.fixed)
    if needs_sample and not (rows.usable & (rows.source >= 0)).any():
        raise ValueError(
            "Every row is a control, so nothing informs the weights. Leave `known` missing for "
            "the rows whose component is unknown, or fix `p` and drop any `groups`."
        )
    if not space.circular and resolution is None and limits is None:
        beyond = {side: rows.weights[rows.side == side].sum() for side in (-1, 1)}
        refuse_pile_up(rows.ties, beyond, accepted)
    recording = read_rounding(resolution, rounding, rows.ties, space, sectors, request.size)
    observations = Observations(rows, space, None, bounds)
    model, observations = _as_recorded(request, observations, recording, column)
    return Problem(model, observations, request, recording, accepted, column, vouched)


def posed_on(problem: Problem, rows: Rows, request: Request) -> Problem:
    """Another model of some of a problem's rows, which are not checked again."""
    unscaled = problem.model.space
    if isinstance(unscaled, Line):
        unscaled = Line(unscaled.log)
    exact = Observations(rows, standardised(unscaled, rows), None, problem.observations.limits)
    model, observations = _as_recorded(request, exact, problem.recording, problem.column)
    return replace(problem, model=model, observations=observations, request=request)


def with_rounding(problem: Problem) -> Problem:
    """The problem with its tentative rounding put to use."""
    firm = problem.recording._replace(tentative=False)
    model, observations = _as_recorded(problem.request, problem.observations, firm, problem.column)
    return replace(problem, model=model, observations=observations)


def _as_recorded(
    request: Request, observations: Observations, recording: Recording, column: pd.Series
) -> tuple[Model, Observations]:
    """The model, and the exact observations given their rounding unless that is tentative."""
    rounding, lattice, tentative = recording
    # A step that fine is indistinguishable from exact, and too fine to subtract probabilities.
    if rounding and not tentative and rounding.step >= 1e-9 * observations.space.scale:
        observations = snapped(replace(observations, rounding=rounding), lattice, column)
    return _model(request, observations), observations


def _model(request: Request, observations: Observations) -> Model:
    ties = observations.rows.ties
    space, table, rounding = observations.space, observations.table, observations.rounding
    cell = 0.0
    if rounding:
        low, high = table.intervals
        cell = float((high - low)[table.side == 0].min())
        cell = cell if np.isfinite(cell) else 1.0
    floor = cell * request.family.finest_share
    if request.size > 1:
        order, x = unrolled(space, ties.values)
        floor = max(floor, width_floor(x, ties.counts[order], cell))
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
