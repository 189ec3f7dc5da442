"""`estimate_prevalence` on surveys with skewed classes. Needs no peer."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import stanmix as sm
from benchmarks.harness import Benchmark, Settings, TimedCase, timed_cases

ANTIGENS = [f"antigen {j}" for j in range(11)]


def survey(n: int) -> pd.DataFrame:
    """Every age is distinct, and each plate has 90 rows."""
    rng = np.random.default_rng(n)
    table = pd.DataFrame({"age": rng.uniform(1, 70, n), "plate": np.arange(n) // 90})
    for name in ANTIGENS if n < 1000 else ["y"]:
        positive = rng.random(n) < -np.expm1(-rng.uniform(0.01, 0.05) * table["age"])
        table[name] = np.exp(np.where(positive, 6 - rng.gamma(4, 0.3, n), rng.gamma(3, 0.3, n)))
    return table


def one(n: int, formula: str | list[str] | None = None) -> Callable[[], object]:
    options = {"data": survey(n), "formula": formula, "progress": False}
    return partial(sm.estimate_prevalence, "y", "lognormal", **options)


def panel() -> Callable[[], object]:
    options = {"data": survey(450), "using": sm.estimate_prevalence, "progress": False}
    return partial(sm.estimate_many, ANTIGENS, "lognormal", **options)


CASES: dict[str, TimedCase] = {
    "n=5,000": (partial(one, 5000), 1),
    "p ~ s(age), n=5,000": (partial(one, 5000, "p ~ s(age)"), 3),
    "n=1,000,000": (partial(one, 1_000_000), 5),
    "11 antigens, n=450": (panel, 15),
    "p ~ s(age) and 20 plate shifts, n=1,800": (
        partial(one, 1800, ["p ~ s(age)", "shift ~ (1 | plate)"]),
        None,
    ),
}


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    named = {f"estimate_prevalence, {name}": case for name, case in CASES.items()}
    return timed_cases(named, ["smooth"], settings)
