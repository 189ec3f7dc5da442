"""From the user's arguments to a model and its observations. All validation happens here."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stanmix.arrays import Floats
from stanmix.data.covariates import Data, with_covariates
from stanmix.data.heaps import refuse_pile_up
from stanmix.data.non_targets import has_non_targets, non_target_table, with_non_targets
from stanmix.data.observations import Observations, design_of, standardised
from stanmix.data.rounding import Recording, read_rounding
from stanmix.data.rows import NO_LIMITS, Rows, read_limits, read_rows
from stanmix.data.snapping import snapped
from stanmix.data.ties import unrolled, width_floor
from stanmix.model.building import DataScale, build_model
from stanmix.model.effect_building import build_regression
from stanmix.model.regression import GROUP, Regression
from stanmix.model.request import Request
from stanmix.model.spaces import Line, Space
from stanmix.model.specification import Model
from stanmix.model.term_building import Sample
from stanmix.model.terms import MEAN
from stanmix.parsing.overrides import Accepted
from stanmix.parsing.tables import Table, has_index, named_or_given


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
    data: Any = None,
    keep: Any = None,
    groups: Any = None,
    units: Any = None,
    counts: Any = None,
    limits: Any = None,
    resolution: Any = None,
    rounding: Any = None,
    known: Any = None,
    non_targets: Any = None,
    accept: Any = None,
    checked: tuple[str, ...] = (),
) -> Problem:
    """`checked` names the checks of y that the caller has made already."""
    if request.smooth and request.k == 1 and known is not None:
        raise ValueError(
            'k="smooth" fits one density, so it takes no `known`. For two classes, use '
            "estimate_prevalence."
        )
    request = request if non_targets is None else request.with_swaps()
    bounds, by_user = read_limits(limits, request.family), Accepted.read(accept)
    accepted = by_user.also(*checked)
    table = Data.read(data, groups, keep)
    y, groups, counts, known = (
        named_or_given(table.table, *pair)
        for pair in ((y, "y"), (groups, "groups"), (counts, "counts"), (known, "known"))
    )
    # Saying that there are no limits, or that the values are exact, vouches for the extremes.
    exact = isinstance(resolution, Real) and not resolution
    if not request.family.circular and (exact or (limits is not None and bounds == NO_LIMITS)):
        accepted = accepted.also("codes")
    rows, space, sectors, column, vouched = read_rows(
        y,
        request.family,
        units=units,
        limits=bounds,
        counts=counts,
        known=known,
        components=request.components,
        accepted=accepted,
    )
    table = table.lined_up(rows.index, has_index(data)).naming(y)
    rows = with_covariates(rows, request, table, groups, by_user)
    if request.swap:
        others = non_target_table(non_targets, table.table, rows.index)
        if has_non_targets(swapping := with_non_targets(rows, others, space, by_user)):
            rows, table = swapping, replace(table, non_targets=tuple(others))
        else:
            # As at set size 1, among one fit for each size.
            request = replace(request, swap=False)
    space = standardised(space, rows)
    needs_sample = groups is not None or (request.size > 1 and "p" not in request.fixed)
    if needs_sample and not rows.in_sample.any():
        raise ValueError(
            "Every row is a control, so nothing informs the weights. Leave `known` missing for "
            "the rows whose component is unknown, or fix `p` and drop any `groups`."
        )
    if not space.circular and resolution is None and limits is None:
        beyond = {side: rows.weights[rows.side == side].sum() for side in (-1, 1)}
        refuse_pile_up(rows.ties, beyond, accepted)
    recording = read_rounding(resolution, rounding, rows.ties, space, sectors, request.size)
    regression, request = regression_of(request, space, rows, groups is not None)
    observations = Observations(rows, space, None, bounds, design_of(regression, rows), table)
    model, observations = _as_recorded(request, regression, observations, recording, column)
    return Problem(model, observations, request, recording, accepted, column, vouched)


def regression_of(
    request: Request, space: Space, rows: Rows, grouped: bool
) -> tuple[Regression, Request]:
    """The regression on these rows, and the request with the values that it holds fixed."""
    counts = rows.cell_counts if rows.cells.columns else np.ones((2, 1))
    everyone, sample = (Sample(rows.cells, own) for own in counts)
    groups = sample.levels([GROUP]) if grouped else ()
    regression, held = build_regression(request, space, everyone, sample, groups)
    return regression, replace(request, held=held)


def posed_on(problem: Problem, rows: Rows, request: Request) -> Problem:
    """A model without covariates of some of a problem's rows, which are not checked again."""
    unscaled = problem.model.space
    if isinstance(unscaled, Line):
        unscaled = Line(unscaled.log)
    rows = replace(rows, cell=np.zeros_like(rows.known), cells=Table())
    request = request.without_covariates()
    exact = Observations(rows, standardised(unscaled, rows), None, problem.observations.limits)
    recorded = _as_recorded(request, Regression(), exact, problem.recording, problem.column)
    return replace(problem, model=recorded[0], observations=recorded[1], request=request)


def with_rounding(problem: Problem) -> Problem:
    """The problem with its tentative rounding put to use."""
    firm = problem.recording._replace(tentative=False)
    model, observations = _as_recorded(
        problem.request, problem.model.regression, problem.observations, firm, problem.column
    )
    return replace(problem, model=model, observations=observations)


def _as_recorded(
    request: Request,
    regression: Regression,
    observations: Observations,
    recording: Recording,
    column: pd.Series,
) -> tuple[Model, Observations]:
    """The model, and the exact observations given their rounding unless that is tentative."""
    rounding, lattice, tentative = recording
    # A step that fine is indistinguishable from exact, and too fine to subtract probabilities.
    if rounding and not tentative and rounding.step >= 1e-9 * observations.space.scale:
        observations = snapped(replace(observations, rounding=rounding), lattice, column)
    return _model(request, regression, observations), observations


def _model(request: Request, regression: Regression, observations: Observations) -> Model:
    ties = observations.rows.ties
    space, table, rounding = observations.space, observations.table, observations.rounding
    cell = 0.0
    if rounding:
        low, high = table.intervals
        cell = float((high - low)[table.side == 0].min())
        cell = cell if np.isfinite(cell) else 1.0
    floor = cell * request.family.finest_share
    if request.size > 1:
        turned, x = unrolled(space, ties)
        # Values that a mean follows can lie far apart and still be well fitted. Ties can't.
        room = 100 if regression.moves(MEAN) and not ties.many else 1
        floor = max(floor, width_floor(x, turned.counts, cell) / room)
    controls = table[table.known >= 0]
    controlled = np.unique(controls.known).tolist()
    if not space.circular and not regression.moves(MEAN):
        own = [controls[controls.known == j] for j in controlled]
        means = [np.average(points.x, weights=points.count) for points in own]
        if (reversed_at := np.flatnonzero(np.diff(means) < 0)).size:
            first, second = controlled[reversed_at[0] : reversed_at[0] + 2]
            raise ValueError(
                f"`known` contradicts the order of the means: the controls of component {first} "
                f"read higher than those of component {second}. Number components from low to high."
            )
    extremes = float(table.x.min()), float(table.x.max())
    scale = DataScale(space, *extremes, floor, regression, tuple(controlled))
    return build_model(request, scale)
