"""What tells two classes of any shape apart: a valley, controls or nothing."""

import numpy as np

from stanmix.arrays import Floats, Mask, logistic
from stanmix.data.points import Points
from stanmix.inference.controls import FEWEST_CONTROLS, Boundaries, mean_rank, typical_controls
from stanmix.inference.pilot import Pilot
from stanmix.inference.problem import Problem
from stanmix.model.position_text import reading_text
from stanmix.model.smooth import SmoothEvidence
from stanmix.model.specification import Model
from stanmix.model.valleys import Valley
from stanmix.parsing.columns import refuse_rows

# Both classes have a share of the kernels within these log odds of a valley.
_SHARED = 4.0
# A class of up to so many rows, and under this share, may be only faulty readings.
_FEW, _STRAY_SHARE = 10, 0.015
# Under this share, a class may be only an extreme of the other, if the controls say so.
_SMALL_SHARE = 0.05


def find_boundary(pilot: Pilot, pooled: Points) -> tuple[SmoothEvidence, list[Valley], Floats]:
    """What tells the classes apart, the valleys, and each kernel's chance of being positive."""
    x, valleys, controls = pilot.kernels.centres, pilot.valleys, pooled[pooled.known >= 0]
    usable = [one for one in valleys if one.clear and _on_their_sides(controls, one)]
    usable = [one for one in usable if not _hides_a_class(pooled, one)]
    if not usable and (typical := typical_controls(pooled)).total >= FEWEST_CONTROLS:
        return "controls", valleys, Boundaries.of(pilot.kernels, pilot.weights, typical).expected
    if valleys := usable or valleys:
        rise = valleys[0].steepness * (x - valleys[0].x)
    else:
        low, middle, high = x[np.searchsorted(np.cumsum(pilot.weights), [0.1, 0.5, 0.9])]
        rise = 10 * (x - np.clip(middle, x[2], x[-3])) / max(high - low, np.diff(x).min())
    positive = np.where(
        np.abs(rise) < _SHARED, logistic(np.clip(rise, -_SHARED, _SHARED)), rise > 0
    )
    positive[[0, -1]] = 0, 1
    return "valley" if usable else "nothing", valleys, positive


def _on_their_sides(controls: Points, valley: Valley) -> bool:
    """Whether each class's controls mostly lie on its side of the valley."""
    right = _above(controls, valley) == controls.known
    seen, rightly = (np.bincount(controls.known, controls.count * x, 2) for x in (1, right))
    return bool((rightly >= 0.75 * seen - 1).all())


def _above(points: Points, valley: Valley) -> Mask:
    above: Mask = points.x + 1e-9 * points.side > valley.x
    return above


def _hides_a_class(pooled: Points, valley: Valley) -> bool:
    """Whether a valley leaves nearly all the rows in a class whose controls are unlike them."""
    large, sample = int(valley.share_above > 0.5), pooled.sample
    controls, own = pooled[pooled.known == large], sample[_above(sample, valley) == large]
    if controls.total < FEWEST_CONTROLS or own.total < (1 - _SMALL_SHARE) * sample.total:
        return False
    rank, error = mean_rank(controls, own)
    return bool((rank - 0.5) * (2 * large - 1) > max(3 * error, 0.05))


def refuse_swapped_controls(problem: Problem, model: Model, controls: Points) -> None:
    assert model.smooth is not None
    if model.smooth.evidence == "valley" or "controls" in problem.accepted:
        return
    for valley in model.smooth.valleys[:1]:
        wrong = controls.count * (_above(controls, valley) != controls.known)
        seen, wrongly = (np.bincount(controls.known, x, 2) for x in (controls.count, wrong))
        large = _SMALL_SHARE < valley.share_above < 1 - _SMALL_SHARE
        if valley.clear and large and (wrongly > seen / 2)[j := (wrongly - seen / 2).argmax()]:
            cause = (
                f"{wrongly[j]:g} of the {seen[j]:g} {('negative', 'positive')[j]} controls lie "
                f"{('above', 'below')[j]} the valley in the readings, at "
                f"{reading_text(model.space, valley.x)}. `known` is 0 for a negative "
                "control and 1 for a positive one, and positives read higher: check the labels, or "
                "leave these rows out."
            )
            condition = "the valley does not part the classes"
            raise ValueError(problem.accepted.remedy(cause, "controls", condition))


def refuse_a_class_of_strays(problem: Problem, model: Model, pooled: Points) -> None:
    """Controls that agree with the valley vouch for it."""
    assert model.smooth is not None
    if model.smooth.evidence != "valley" or "strays" in problem.accepted:
        return
    valley, sample, rows = model.smooth.valleys[0], pooled.sample, problem.observations.rows
    small = int(valley.share_above < 0.5)
    count = sample.count @ (_above(sample, valley) == small)
    vouched = (pooled.known == small).any() or pooled.total - sample.total >= FEWEST_CONTROLS
    if vouched or count > _FEW or count >= _STRAY_SHARE * sample.total:
        return
    outward = np.where(rows.in_sample, rows.y * (2 * small - 1), -np.inf)
    order = np.argsort(-outward)
    far = outward >= outward[order[np.searchsorted(np.cumsum(rows.weights[order]), count - 0.5)]]
    advice = (
        f"Those alone would be the {'positives' if small else 'negatives'}, for a prevalence of "
        f"{valley.share_above:.3g}. If they are faulty readings, correct or drop them."
    )
    remedy = problem.accepted.remedy(advice, "strays", "they are true readings")
    refuse_rows(problem.column, far, "y", "lies far from all the other values", remedy)
