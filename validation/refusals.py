"""How often clean simulated data are refused or altered. It needs no Stan.

Run with `make refusals`, or as `python -m validation.refusals [data sets per row]`.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

import stanmix as sm
from stanmix.inference.coarseness import rounded_if_coarse
from stanmix.inference.problem import pose
from stanmix.inference.strays import refuse_strays
from stanmix.model.families import FAMILIES
from stanmix.model.request import Request

SIZES = (5, 10, 20, 50, 200, 1_000, 10_000, 100_000)
# The usual steps, in each unit. Whole hours and titres must come with `rounding`, by design.
_STEPS = {
    "radians": (0.001, 0.01, 0.1, np.pi / 18),
    "degrees": (1, 5, 10),
    "compass": (1, 10, 22.5, 45),
    "hours": (1 / 60, 1 / 12, 0.25, 0.5),
}
_SHAPES = {"skew": (-0.9, 0.9), "nu": (3, 20)}
_PERIODS = {"radians": 2 * np.pi, "degrees": 360, "compass": 360, "hours": 24}


def clean_call(family: str, n: int, rounded: bool, rng: np.random.Generator) -> dict[str, Any]:
    """Arguments of `estimate` for a random mixture of 1 to 3 components, with the right `k`."""
    k = int(rng.integers(1, 4))
    mixture: dict[str, Any] = {"p": rng.dirichlet(np.ones(k))}
    call: dict[str, Any] = {"family": family, "k": k}
    log = FAMILIES[family].log
    mixture |= {name: rng.uniform(*_SHAPES[name], k) for name in FAMILIES[family].names[2:]}
    if FAMILIES[family].circular:
        units = call["units"] = mixture["units"] = str(rng.choice(list(_STEPS)))
        mixture["mu"] = rng.uniform(0, _PERIODS[units], k)
        if family == "von_mises":
            mixture["kappa"] = np.exp(rng.uniform(np.log(0.3), np.log(300), k))
        else:
            mixture["rho"] = rng.uniform(0.1, 0.95, k)
        step = rng.choice(_STEPS[units])
    else:
        scale = rng.uniform(0.2, 1) if log else 10 ** rng.uniform(-2, 2)
        mixture["sd"] = scale * rng.uniform(0.5, 1.5, k)
        mixture["mu"] = scale * (rng.uniform(-3, 6) + np.cumsum(rng.uniform(2, 8, k)))
        # From a hundredth of the narrowest component's width to the whole of it.
        widths = mixture["sd"] * (np.exp(mixture["mu"]) if log else 1)
        step = float(f"{widths.min() * 10 ** rng.uniform(-2, 0):.1g}")
    y = sm.simulate(family, n, seed=rng, **mixture).data["y"].to_numpy()
    if rounded:
        y = step * np.rint(y / step)
        # A reading rounded to zero has no logarithm, and constant data have no spread.
        distinct = np.unique(y % _PERIODS[units] if "units" in call else y)
        if (log and y.min() <= 0) or len(distinct) < 2:
            return clean_call(family, n, rounded, rng)
    return call | {"y": y}


def objection(y: Any, family: str, k: int, **data: Any) -> str:
    """What the checks of the input have against it; empty if it passes untouched."""
    try:
        problem = pose(y, Request.read(family, k, False, False, None, None), **data)
        refuse_strays(problem := rounded_if_coarse(problem))
    except ValueError as error:
        return str(error)
    return problem.observations.rows.notice


def objections(family: str, rounded: bool, each: int, seed: Any) -> Iterator[tuple[int, str]]:
    """The size and the objection of `each` data sets of every size."""
    rng = np.random.default_rng(seed)
    for n in SIZES:
        for _ in range(each):
            yield n, objection(**clean_call(family, n, rounded, rng))


def main(each: int) -> None:
    print("| Family | Values | Data sets | Refused or altered |\n| --- | --- | ---: | ---: |")
    reasons: Counter[tuple[int, str]] = Counter()
    for number, family in enumerate(FAMILIES):
        for rounded in (False, True):
            found = list(objections(family, rounded, each, [number, rounded]))
            refused = [(n, text[:60]) for n, text in found if text]
            reasons.update(refused)
            values = "rounded" if rounded else "exact"
            print(f"| {family} | {values} | {len(found):,} | {len(refused)} |", flush=True)
    for (n, text), count in sorted(reasons.items()):
        print(f"n = {n:,}: {count} x {text}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 250)
