"""Which parameter, of which components, each formula describes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stanmix.arrays import Floats
from stanmix.model.parameters import suffixed
from stanmix.model.regression import weight_contrasts
from stanmix.model.request import Request
from stanmix.model.terms import CURVE, MEAN, SPREAD, WEIGHTS
from stanmix.parsing.formulas import Formula
from stanmix.parsing.labels import nearest


class Target(NamedTuple):
    """What gets its own coefficients. The last two fields are those of `Effect`."""

    name: str
    stem: str  # the name without a component's suffix
    loading: Floats
    reports: dict[str, Floats]


def targets_of(request: Request) -> Iterator[tuple[Formula, int, list[Target]]]:
    """Each formula with its parameter's place. A suffixed formula overrides an unsuffixed one."""
    options = _options(request)
    lefts = [formula.left for formula in request.formulas]
    for formula in request.formulas:
        if formula.left not in options:
            raise ValueError(f"The formula {formula.text!r} {_unknown(formula.left, request)}")
        if lefts.count(formula.left) > 1:
            raise ValueError(f"Two formulas describe {formula.left}. Join their terms with +.")
    found: dict[object, tuple[Formula, int, list[Target]]] = {}
    for formula in request.formulas:
        place, targets = options[formula.left]
        own = [options[left][1][0].name for left in lefts if left.startswith(f"{formula.left}_")]
        if place == WEIGHTS and not request.uniform and not own:
            targets = _all_weights(request.size, targets)
        if targets := [target for target in targets if target.name not in own]:
            # Components with the same terms share them, so that they can be seen to be alike.
            key = place, formula.text.partition("~")[2].strip(), formula.left == "shift"
            found.setdefault(key, (formula, place, []))[2].extend(targets)
    return iter(found.values())


def _options(request: Request) -> dict[str, tuple[int, list[Target]]]:
    k, units = request.k, np.eye(request.size)
    together = units[:k].sum(axis=0, keepdims=True)
    options: dict[str, tuple[int, list[Target]]] = {}
    for place, stem in enumerate(request.family.names if k else ()):
        # Swaps follow the spread of component 0.
        swaps = units[k : k + 1].sum(axis=0) * (request.swap and place == SPREAD)
        if (place == SPREAD and request.equal_spread) or (place == MEAN and request.opposite):
            options[stem] = place, [Target(stem, stem, together + swaps, {stem: units[0]})]
            continue
        each = [
            Target(name, stem, units[[j]] + swaps * (j == 0), {name: units[j]})
            for j, name in enumerate(suffixed(stem, k))
        ]
        options[stem] = place, each
        options |= {f"{stem}_{j}": (place, [target]) for j, target in enumerate(each)}
    if k:
        options["shift"] = MEAN, [Target("shift", "shift", together, {"shift": units[0]})]
    if request.smooth:
        options["shape"] = CURVE, [Target("shape", "shape", together, {})]
    reference = request.size - 1 if request.uniform else 0
    logits = [
        Target(f"p_{label}", "p", units[[j]], {f"p_{label}": units[j] - units[reference]})
        for j, label in enumerate(request.components)
        if j != reference
    ]
    options |= {"p": (WEIGHTS, logits)} if logits else {}
    return options | {target.name: (WEIGHTS, [target]) for target in logits}


def _all_weights(size: int, logits: list[Target]) -> list[Target]:
    """One target for all the logits, if they are all meant, so that component 0 isn't special."""
    if len(logits) < size - 1:
        return logits
    reports = {name: contrast for target in logits for name, contrast in target.reports.items()}
    return [Target(logits[0].name if size == 2 else "p", "p", weight_contrasts(size), reports)]


def _unknown(left: str, request: Request) -> str:
    if left == "shape":
        return 'describes the curve of a smooth fit. Use k="smooth", or describe a parameter.'
    if left == "p" and request.size == 1:
        return "describes the weights, and a single component has none. Use k=2 or more."
    if left == ("p_uniform" if request.uniform else "p_0") and request.size > 1:
        return f"describes {left}, against which the other weights' logits are taken. Write p."
    if request.equal_spread and left.startswith(f"{request.family.spread_name}_"):
        return f"can't go with `equal_spread`. Write {request.family.spread_name}."
    if request.opposite and left.startswith("mu_"):
        return "can't go with `opposite`, under which the means move together. Write mu."
    return f"describes {left!r}, which is no parameter. " + nearest(left, _options(request))
