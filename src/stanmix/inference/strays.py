"""A few far rows that would decide the answer, found by fitting with them and without."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stanmix.arrays import Floats, Mask, log_sum_exp, safe_log
from stanmix.data.points import Points
from stanmix.data.ties import Ties, unrolled
from stanmix.inference import likelihood
from stanmix.inference.modes import find_modes
from stanmix.inference.problem import Problem, posed_on
from stanmix.inference.runner import reduced
from stanmix.model.building import Request
from stanmix.model.ensemble import Ensemble
from stanmix.parsing.columns import refuse_rows

_FEWEST_ROWS = 20
_MOST_STRAYS = 10
_MOST_SHARE = 0.05
_TAIL_VALUES = 20
# A gap is wide at this many times the scale of the tail inside it; by chance, under 1 in 50 are.
_WIDE = 4.5
# How many rows that far out the fit of the others may expect, for them to be strays.
_CHANCE = 1e-4
# The gain in log-likelihood by which the other rows show that they need every component.
_NEEDED = 12
_FEWEST_MEMBERS = 5
# Stan holds densities, not their logs, so they overflow once a log moves by 700: here, at 7 sd.
_WIDEST_SWING = 100


def refuse_strays(problem: Problem) -> None:
    model = problem.model
    if "strays" in problem.accepted or model.uniform or model.family.heavy_tailed:
        return
    whole = None
    for far, remoteness in _far_rows(problem):
        try:
            bulk = _Estimate.of(_without(problem, far, problem.request))
        except ValueError:
            continue  # The other rows alone are no data set, so these are not strays.
        if bulk.expects(problem, far):
            continue
        whole = whole or _Estimate.of(problem)
        change = _change(bulk, whole)
        if change and not _has_a_spare_component(bulk, remoteness):
            advice = f"Those alone would change {change}. Correct them or set them to missing."
            remedy = problem.accepted.remedy(advice, "strays", "they are true readings")
            refuse_rows(problem.column, far, "y", "lies far from all the other values", remedy)


def refuse_unreachable(problem: Problem) -> None:
    """Refuse rows so many fixed widths from every mean that Stan can't compute their density."""
    model, rows = problem.model, problem.observations.rows
    fixed = np.array([not prior.free for prior in model.spreads], bool)
    if not fixed.any() or model.uniform or model.family.heavy_tailed:
        return
    x = model.space.to_internal(rows.ties.values)
    widths = model.family.width(np.array([prior.lower for prior in model.spreads])[fixed])
    if np.ptp(x) < _WIDEST_SWING * widths.min():
        return
    mode = _Estimate.of(problem).mode.params
    width = model.family.width(mode.spread.T)
    distance = np.abs(model.space.difference(x, mode.mu.T)) / width
    # A log-density moves by its distance in widths times the mean's standard error in widths.
    error = np.maximum(mode.p.T * problem.observations.table.total, 1) ** -0.5
    moves = np.array([prior.free for prior in model.means]) & fixed
    swing = np.take_along_axis(distance * error * moves[:, None], distance.argmin(0)[None], 0)[0]
    if (far := swing > _WIDEST_SWING).any():
        name = model.family.spread_name
        refuse_rows(
            problem.column,
            rows.usable & np.isin(rows.y, rows.ties.values[far]),
            "y",
            f"lies over {distance.min(axis=0)[far].min():,.0f} fixed widths from every mean",
            f"Correct those values, check that `{name}` is in the units of y, or leave it out of "
            "`fixed`.",
        )


def _far_rows(problem: Problem) -> list[tuple[Mask, float]]:
    """Sets of a few rows beyond a wide gap, largest first, each with gap / range of the rest."""
    rows, space = problem.observations.rows, problem.model.space
    ties = rows.ties
    if ties.total < _FEWEST_ROWS or len(ties) < 4:
        return []
    order, x = unrolled(space, ties.values)
    values, counts = ties.values[order], ties.counts[order]
    most = min(_MOST_STRAYS, max(1, _MOST_SHARE * ties.total))
    ends = []
    for side in (-1, 1):
        if not (rows.side == side).any():
            inward = Ties(-side * x, counts)[::-side]
            ends.append([(values[::-side][:n], size) for n, size in _wide_gaps(inward, most)])
    sets = [one for end in ends for one in end]
    if len(ends) == 2 and all(ends):
        (low, low_size), (high, high_size) = ends[0][0], ends[1][0]
        sets.insert(0, (np.append(low, high), min(low_size, high_size)))
    return [(rows.usable & (rows.side == 0) & np.isin(rows.y, far), size) for far, size in sets]


def _wide_gaps(inward: Ties, most: float) -> list[tuple[int, float]]:
    """How many values lie outside each wide gap near the start, innermost first, and its size."""
    x, counts = inward.values, inward.counts
    found = []
    for outside in range(min(_MOST_STRAYS, len(x) - 3), 0, -1):
        if counts[:outside].sum() > most:
            continue
        tail = inward[outside : outside + min(_TAIL_VALUES, (len(x) - outside) // 4 + 2)]
        # The mean excess, which is the scale of an exponential tail.
        scale = np.average(tail.values[-1] - tail.values[:-1], weights=tail.counts[:-1])
        if (gap := x[outside] - x[outside - 1]) > _WIDE * scale:
            found.append((outside, float(gap / (x[-1] - x[outside]))))
    return found[:3]


def _without(problem: Problem, left_out: Mask, request: Request) -> Problem:
    """The problem on its other rows, with the groups pooled."""
    rows = problem.observations.rows
    y, source = np.where(left_out, np.nan, rows.y), np.minimum(rows.source, 0)
    priors, fixed = (
        {name: value for name, value in settings.items() if name != "sd_groups"}
        for settings in (request.priors, request.fixed)
    )
    request = replace(request, priors=priors, fixed=fixed)
    return posed_on(problem, replace(rows, y=y, source=source, groups=()), request)


@dataclass(frozen=True)
class _Estimate:
    """A problem with the highest mode of its posterior."""

    problem: Problem
    mode: Ensemble

    @classmethod
    def of(cls, problem: Problem) -> Self:
        if problem.model.groups:
            problem = _without(problem, np.zeros(1, bool), problem.request)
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


def _has_a_spare_component(bulk: _Estimate, remoteness: float) -> bool:
    """Whether the far rows may be a rare component, which the other rows can do without."""
    problem = bulk.problem
    request, table = problem.request, problem.observations.table
    # Beside two or more components, rows that remote are no third class.
    if request.k == 1 or (request.k > 2 and remoteness > 20):
        return False
    if bulk.mode.params.p.min() * table.total < _FEWEST_MEMBERS:
        return True
    sample = table[table.source >= 0]
    fewer = Request(request.family, request.k - 1, False, request.equal_spread, {}, {})
    try:
        simpler = _Estimate.of(_without(problem, problem.observations.rows.source < 0, fewer))
    except ValueError:
        return False
    return bulk.log_likelihood(sample) - simpler.log_likelihood(sample) < _NEEDED
