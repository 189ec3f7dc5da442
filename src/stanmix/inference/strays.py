"""A few far rows that would decide the answer, found by fitting with them and without."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stanmix.arrays import Floats, Mask, log_sum_exp, safe_log
from stanmix.data.compression import reduced
from stanmix.data.points import Points
from stanmix.data.ties import Ties, unrolled
from stanmix.inference import likelihood
from stanmix.inference.coarseness import rounded_if_coarse
from stanmix.inference.modes import find_modes
from stanmix.inference.problem import Problem, posed_on
from stanmix.model.answers import local_maxima
from stanmix.model.building import Request
from stanmix.model.ensemble import Ensemble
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


def refuse_strays(problem: Problem) -> None:
    model = problem.model
    if "strays" in problem.accepted or model.uniform or model.family.heavy_tailed:
        return
    whole = None
    for far, remoteness in _far_rows(problem):
        try:
            bulk = _Estimate.of(_pooled(problem, problem.request, left_out=far))
        except ValueError:
            continue  # The other rows alone are no data set, so these are not strays.
        if bulk.expects(problem, far):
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
    ends: list[list[tuple[Mask, float]]] = []
    for side, limit in zip((-1, 1), problem.observations.limits, strict=True):
        # ">1500" lies at least that far out, but "<1500" need not.
        placed = rows.usable & (rows.side != -side)
        ties = Ties.of(rows.y, rows.counts, placed) if (rows.side == side).any() else rows.ties
        order, x = unrolled(space, ties.values)
        values = ties.values[order][::-side]
        gaps = _wide_gaps(Ties(-side * x, ties.counts[order])[::-side], most)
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
    source = rows.source[far]
    controls = (source < 0) & ~np.isin(source, rows.source[rows.usable & ~far])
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
    """The problem without groups, and without some of its rows."""
    rows = problem.observations.rows
    y, source = np.where(left_out, np.nan, rows.y), np.minimum(rows.source, 0)
    priors, fixed = (
        {name: value for name, value in settings.items() if name != "sd_groups"}
        for settings in (request.priors, request.fixed)
    )
    request = replace(request, priors=priors, fixed=fixed)
    rows = replace(rows, y=y, source=source, groups=())
    return rounded_if_coarse(posed_on(problem, rows, request))


@dataclass(frozen=True)
class _Estimate:
    """A problem with the highest mode of its posterior."""

    problem: Problem
    mode: Ensemble

    @classmethod
    def of(cls, problem: Problem) -> Self:
        if problem.model.groups:
            problem = _pooled(problem, problem.request)
        model, table = problem.model, problem.observations.table
        params = find_modes(model, table, reduced(table))[0].params
        return cls(problem, model.ensemble(params, np.ones(1)))

    def expects(self, problem: Problem, far: Mask) -> bool:
        """Whether any of these rows could well have come from this estimate."""
        space, params = self.mode.space, self.mode.params
        x = space.to_internal(np.unique(problem.observations.rows.y[far]))
        mu, spread = params.mu.T, params.spread.T
        distance = np.abs(space.difference(x, mu))
        end = np.full_like(distance, np.pi if space.circular else np.inf)
        # A width's worth at least, since nothing lies beyond the point opposite on a circle.
        start = np.minimum(distance, end - np.minimum(self.mode.family.width(spread), 1))
        tails = self.mode.family.log_mass(mu + start, mu + end, mu, spread)
        chances = log_sum_exp(tails + safe_log(params.p.T), axis=0)
        return bool(chances.max() + np.log(self.problem.observations.table.total) > np.log(_CHANCE))

    def log_likelihood(self, sample: Points) -> float:
        mode = self.mode.on_scale_of(sample.space)
        return float(likelihood.total(mode.family, mode.params, sample)[0])


def _change(bulk: _Estimate, whole: _Estimate) -> str:
    """The first answer that the strays move by much more than its uncertainty, if any."""
    space, family = bulk.mode.space, bulk.mode.family
    before, after = bulk.mode.params, whole.mode.on_scale_of(space).params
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
    if bulk.mode.params.p.min() * table.total < _FEWEST_MEMBERS:
        return True
    far = whole.problem.observations.table.total - table.total
    # Skewed negatives take two components, but make one peak.
    own_component = whole.mode.params.p.min() * table.total < 3 * far + 10
    if far > 1 and own_component and len(local_maxima(bulk.mode)[0]) < request.k:
        return True
    sample = table[table.source >= 0]
    fewer = Request(request.family, request.k - 1, False, request.equal_spread, {}, {})
    try:
        simpler = _Estimate.of(_pooled(problem, fewer, problem.observations.rows.source < 0))
    except ValueError:
        return False
    needed = _NEEDED_BESIDE_ONE if far == 1 and table.total > 100 else _NEEDED
    return bulk.log_likelihood(sample) - simpler.log_likelihood(sample) < needed
