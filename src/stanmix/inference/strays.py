"""A few far rows that would decide the answer, found by fitting with them and without."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stanmix.arrays import Floats, Mask, log_sum_exp
from stanmix.data.compression import reduced
from stanmix.data.points import Points
from stanmix.data.ties import Ties, unrolled
from stanmix.inference import likelihood
from stanmix.inference.coarseness import rounded_if_coarse
from stanmix.inference.modes import find_modes
from stanmix.inference.problem import Problem, posed_on
from stanmix.model.answers import local_maxima
from stanmix.model.ensemble import Ensemble
from stanmix.model.parameters import Params
from stanmix.model.request import Request
from stanmix.model.spaces import Space
from stanmix.model.specification import Model
from stanmix.model.terms import WEIGHTS
from stanmix.parsing.columns import refuse_rows

_FEWEST_ROWS = 20
_MOST_SHARE = 0.05
# A gap of this many times the range of the other rows is no gap between classes.
_REMOTE = 20
# More rows than these must be remote to be strays.
_FEW = 10
_MOST_REMOTE = 100
_TAIL_VALUES = 20
# A gap is wide at this many times the scale of the tail inside it; by chance, under 1 in 50 are.
_WIDE = 4.5
# How many rows that far out the fit of the others may expect, for them to be strays.
_CHANCE = 1e-4
# The gain in log-likelihood by which the other rows show that they need every component.
_NEEDED = 12
_NEEDED_BESIDE_ONE = 3  # where the rival is a class of one row in over 100
_FEWEST_MEMBERS = 5
# Among this many rows, a few beyond a gap of up to this share of the range can move nothing.
_MANY_ROWS, _HARMLESS = 100_000, 0.25


def refuse_strays(problem: Problem) -> None:
    model = problem.model
    if "strays" in problem.accepted or model.extras or model.family.heavy_tailed:
        return
    whole = None
    for far, remoteness in _far_rows(problem):
        try:
            bulk = _Estimate.of(_pooled(problem, problem.request, left_out=far))
        except ValueError:
            continue  # The other rows alone are no data set, so these are not strays.
        if bulk.expects(problem, far) or _explained_by_covariates(problem, far):
            continue
        whole = whole or _Estimate.of(problem)
        change = _change(bulk, whole)
        if change and (remoteness > _REMOTE or not _may_be_a_class(bulk, whole)):
            advice = (
                f"Those alone would change {change}. If they are mistakes, correct or drop them."
            )
            remedy = problem.accepted.remedy(advice, "strays", "they are true readings")
            refuse_rows(problem.column, far, "y", "lies far from all the other values", remedy)


def _far_rows(problem: Problem) -> list[tuple[Mask, float]]:
    """Sets of a few rows beyond a wide gap, largest first, each with gap / range of the rest."""
    rows, space = problem.observations.rows, problem.model.space
    if rows.ties.total < _FEWEST_ROWS or len(rows.ties) < 4:
        return []
    most = max(2, _MOST_SHARE * rows.ties.total)
    least = _HARMLESS * (rows.ties.total >= _MANY_ROWS)
    ends: list[list[tuple[Mask, float]]] = []
    unrolled_ties = None
    for side, limit in zip((-1, 1), problem.observations.limits, strict=True):
        # ">1500" lies at least that far out, but "<1500" need not.
        placed = rows.usable & (rows.side != -side)
        if rows.side.any() or not unrolled_ties:
            own = Ties.of(rows.y, rows.counts, placed) if (rows.side == side).any() else rows.ties
            own, x = unrolled(space, own)
            unrolled_ties = own.values, x, own.counts
        values, x, counts = (array[::-side] for array in unrolled_ties)
        gaps = [gap for gap in _wide_gaps(Ties(-side * x, counts), most) if gap[1] > least]
        found = [(placed & np.isin(rows.y, values[:count]), size) for count, size in gaps]
        ends.append([one for one in found if not _vouched_for(problem, one[0], limit)])
    sets = [*ends[0], *ends[1]]
    if all(ends):
        (low, low_size), (high, high_size) = ends[0][0], ends[1][0]
        sets.insert(0, (low | high, min(low_size, high_size)))
    return sets


def _vouched_for(problem: Problem, far: Mask, limit: float) -> bool:
    """Whether the user expects these rows: at a limit, accepted already, or a class's controls."""
    rows = problem.observations.rows
    known = rows.known[far]
    controls = (known >= 0) & ~np.isin(known, rows.known[rows.usable & ~far])
    return bool(controls.any() or np.isin(rows.y[far], [limit, *problem.vouched]).all())


def _wide_gaps(inward: Ties, most: float) -> list[tuple[int, float]]:
    """How many values lie outside each wide gap near the start, innermost first, and its size."""
    x, counts = inward.values, inward.counts
    found = []
    for outside in range(min(_MOST_REMOTE, len(x) - 3), 0, -1):
        gap = x[outside] - x[outside - 1]
        size, rows = float(gap / (x[-1] - x[outside])), counts[:outside].sum()
        if rows > min(most, _MOST_REMOTE if size > _REMOTE else _FEW):
            continue
        tail = inward[outside : outside + min(_TAIL_VALUES, (len(x) - outside) // 4 + 2)]
        # The mean excess, which is the scale of an exponential tail.
        if gap > _WIDE * np.average(tail.values[-1] - tail.values[:-1], weights=tail.counts[:-1]):
            found.append((outside, size))
    return found[:3]


def _pooled(problem: Problem, request: Request, left_out: Mask | bool = False) -> Problem:
    """The problem without covariates, and without some of its rows."""
    rows = problem.observations.rows
    rows = replace(rows, y=np.where(left_out, np.nan, rows.y))
    return rounded_if_coarse(posed_on(problem, rows, request))


def _explained_by_covariates(problem: Problem, far: Mask) -> bool:
    """Whether the far rows have a level to themselves, or lie where the others' fit puts them."""
    model, observations = problem.model, problem.observations
    if not model.regression.moves_components:
        return False
    rows, others = observations.rows, observations.rows.usable & ~far
    for place, _, (values, level) in observations.design.parts:
        if level is None:
            # Without them, some coefficient would have no rows to inform it.
            few, every = (values[np.unique(rows.cell[kept])] for kept in (others, rows.usable))
            alone = np.linalg.matrix_rank(few - few[0]) < np.linalg.matrix_rank(every - every[0])
        else:
            alone = not np.isin(level[rows.cell[far]], level[rows.cell[others]]).any()
        if place != WEIGHTS and alone:
            return True
    table = observations.points(rows, others).tabulated()
    mode, points = find_modes(model, table, reduced(table))[0], observations.points(rows, far)
    # Far out along a covariate, the others' fit is itself uncertain.
    draws = mode.scatter(32, 1, np.random.default_rng(0))
    blur = points.design.at(model.family, draws, points.cell).arguments[0].std(axis=0)
    return _expected(model, mode.params, points, table.total, blur)


def _expected(
    model: Model, params: Params, points: Points, rows: float, blur: Floats | float = 0
) -> bool:
    """Whether any of these points could well have come from a mode of so many rows."""
    space, family = model.space, model.family
    arguments, log_weights = points.design.at(family, params, points.cell)
    mu = arguments[0]
    arguments[1] = family.spread_of_width(np.hypot(family.width(arguments[1]), blur))
    distance = np.abs(space.difference(points.x, mu))
    end = np.full_like(distance, np.pi if space.circular else np.inf)
    # A width's worth at least, since nothing lies beyond the point opposite on a circle.
    start = np.minimum(distance, end - np.minimum(family.width(arguments[1]), 1))
    # A component's two tails may differ.
    side = np.where(space.difference(points.x, mu) < 0, -1, 1)
    low, high = np.sort([mu + side * start, mu + side * end], axis=0)
    chances = log_sum_exp(family.log_mass(low, high, *arguments) + log_weights, axis=1)
    return bool(chances.max() + np.log(rows) > np.log(_CHANCE))


@dataclass(frozen=True)
class _Estimate:
    """A problem with the highest mode of its posterior."""

    problem: Problem
    params: Params

    @classmethod
    def of(cls, problem: Problem) -> Self:
        if problem.model.regression.effects:
            problem = _pooled(problem, problem.request)
        table = problem.observations.table
        return cls(problem, find_modes(problem.model, table, reduced(table))[0].params)

    def on_scale_of(self, space: Space) -> Params:
        return self.problem.model.on_scale_of(space, self.params)

    def expects(self, problem: Problem, far: Mask) -> bool:
        model = self.problem.model
        x = model.space.to_internal(np.unique(problem.observations.rows.y[far]))
        rows = self.problem.observations.table.total
        return _expected(model, self.params, Points.at(x, model.space), rows)

    def log_likelihood(self, sample: Points) -> float:
        params = self.on_scale_of(sample.space)
        return float(likelihood.total(self.problem.model.family, params, sample)[0])


def _change(bulk: _Estimate, whole: _Estimate) -> str:
    """The first answer that the strays move by much more than its uncertainty, if any."""
    space, family = bulk.problem.model.space, bulk.problem.model.family
    before, after = bulk.params, whole.on_scale_of(space)
    if space.circular:
        from scipy.optimize import linear_sum_assignment

        apart = space.squared_distance(before.mu.T, after.mu)
        after = after.permuted(linear_sum_assignment(apart)[1])
    rows, all_rows = (one.problem.observations.table.total for one in (bulk, whole))
    p: Floats = before.p[0]
    # The strays are entitled to their own share of the weight.
    moved = np.abs(after.p[0] - p) - (1 - rows / all_rows)
    least = np.maximum(1.5 * np.sqrt(p * (1 - p) / rows), 0.05 * np.minimum(p, 1 - p))
    if len(p) > 1 and (decided := np.flatnonzero(moved > least)).size:
        j = decided[-1]
        return f"the weight of component {j} from {p[j]:.2g} to {after.p[0, j]:.2g}"
    width = family.width(before.spread[0])
    which = [f" of component {j}" * (len(p) > 1) for j in range(len(p))]
    stretch = family.width(after.spread[0]) / width
    if (decided := np.flatnonzero(stretch > 2)).size:
        return f"the width{which[decided[-1]]} by a factor of {stretch[decided[-1]]:.3g}"
    shift = np.abs(space.difference(after.mu[0], before.mu[0])) / width
    if (decided := np.flatnonzero(shift > np.maximum(0.5, 3 / np.sqrt(p * rows)))).size:
        return f"the mean{which[decided[-1]]} by {shift[decided[-1]]:.3g} times its width"
    return ""


def _may_be_a_class(bulk: _Estimate, whole: _Estimate) -> bool:
    """Whether the far rows may be a rare component, since the other rows can do without one."""
    problem = bulk.problem
    request, table = problem.request, problem.observations.table
    if request.k == 1:
        return False
    if bulk.params.p.min() * table.total < _FEWEST_MEMBERS:
        return True
    far = whole.problem.observations.table.total - table.total
    # Skewed negatives take two components, but make one peak.
    own_component = whole.params.p.min() * table.total < 3 * far + 10
    mixture = Ensemble.typical(request.family, table.space, bulk.params, ())
    if far > 1 and own_component and len(local_maxima(mixture)[0]) < request.k:
        return True
    sample = table.sample
    fewer = Request(request.family, request.k - 1, False, request.equal_spread, {}, {})
    try:
        simpler = _Estimate.of(_pooled(problem, fewer, problem.observations.rows.known >= 0))
    except ValueError:
        return False
    needed = _NEEDED_BESIDE_ONE if far == 1 and table.total > 100 else _NEEDED
    return bulk.log_likelihood(sample) - simpler.log_likelihood(sample) < needed
