"""Answers and plots of fits with covariates, many groups, curves or swaps. Needs no peer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

import stanmix as sm
from benchmarks import ours
from benchmarks.cases import Case
from benchmarks.harness import Benchmark, Settings, timed
from benchmarks.sections.width import LIMITS, SMALL, draw, save_and_load
from benchmarks.table import Row, under

type Fitter = Callable[[int], Any]
type Call = Callable[[Any], object]

OPTIONS: dict[str, Any] = {"seed": 1, "progress": False}


def people(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    age = rng.uniform(1, 70, n)
    positive = rng.random(n) < -np.expm1(-0.03 * age)
    y, weight = rng.normal(4 * positive, 0.5 + positive / 2), rng.uniform(1, 3, n)
    return pd.DataFrame({"y": y, "age": age, "sex": rng.choice(["f", "m"], n), "weight": weight})


def continuous(n: int) -> Any:
    formula = ["p ~ age + sex", "mu_1 ~ age"]
    return sm.estimate("y", "normal", k=2, data=people(n), formula=formula, **OPTIONS)


def catalytic(n: int) -> Any:
    data = people(n).round({"age": 0})
    return sm.estimate_prevalence("y", "normal", data=data, formula="p ~ catalytic(age)", **OPTIONS)


def curves(n: int) -> Any:
    case = Case("von_mises", 2, n, groups=5)
    y, group = case.data()
    return sm.estimate(y, "von_mises", k="smooth", groups=group, **OPTIONS)


def swaps(n: int) -> Any:
    size, others = np.resize([1, 2, 4], n), ["a", "b", "c"]
    angles = np.random.default_rng(1).uniform(-np.pi, np.pi, (n, 3))
    design = pd.DataFrame(np.where(size[:, None] > [1, 2, 3], angles, np.nan), columns=others)
    truth: dict[str, Any] = {"mu": 0, "kappa": 10, "swap": 0.15, "uniform": 0.2, "seed": 2}
    trials = sm.simulate("von_mises", data=design.assign(size=size), non_targets=others, **truth)
    model: dict[str, Any] = {"uniform": True, "fixed": {"mu": 0}, "non_targets": others}
    formula = ["kappa ~ size", "p ~ size"]
    return sm.estimate("y", "von_mises", data=trials.data, formula=formula, **model, **OPTIONS)


def many_groups(n: int) -> Any:
    case = Case("normal", 2, n, groups=2000)
    return ours.estimate(case, case.data())


EVERY_FIT: dict[str, Call] = {
    "print": str,
    "membership": lambda fit: fit.membership(),
    "compare": lambda fit: sm.compare({"fit": fit}),
    "density": lambda fit: fit.density(),
}
# Each model's fit, its numbers of rows, and its further calls.
MODELS: dict[str, tuple[Fitter, list[int], dict[str, Call]]] = {
    "continuous age": (
        continuous,
        list(LIMITS),
        {
            "prevalence by sex": lambda fit: fit.prevalence(by="sex"),
            "cutoff at three ages": lambda fit: fit.at(age=[10, 30, 50]).cutoff(by="age"),
            "survey weights": lambda fit: fit.at(weights="weight").prevalence(),
            "save and load": save_and_load,
            "plot_effect to PNG": partial(draw, "plot_effect", what="prevalence", by="age"),
        },
    ),
    "catalytic prevalence": (
        catalytic,
        list(LIMITS),
        {
            "force_of_infection": lambda fit: fit.force_of_infection(),
            "plot_roc to PNG": partial(draw, "plot_roc"),
        },
    ),
    "5 smooth curves": (
        curves,
        [SMALL],
        {
            "peaks by group": lambda fit: fit.peaks(by="group"),
            "overlap by group": sm.overlap,
            "plot_rose to PNG": partial(draw, "plot_rose", by="group", mean=True),
        },
    ),
    "swaps": (
        swaps,
        [SMALL],
        {
            "overlap by size": partial(sm.overlap, by="size"),
            "plot_predictive to PNG": partial(draw, "plot_predictive", by="size"),
        },
    ),
    "2,000 groups": (
        many_groups,
        [10_000],
        {
            "prevalence by group": lambda fit: fit.prevalence(by="group"),
            "cutoff by group": lambda fit: fit.cutoff(by="group"),
            "peaks by group": lambda fit: fit.peaks(by="group"),
            "to_arviz": lambda fit: fit.to_arviz(),
            "save and load": save_and_load,
            "plot_effect to PNG": partial(draw, "plot_effect", what="prevalence"),
            "plot_posterior to PNG": partial(draw, "plot_posterior"),
        },
    ),
}


@lru_cache(1)
def fitted(fitter: Fitter, n: int) -> Any:
    return fitter(n)


def measure(fitter: Fitter, n: int, call: Call, name: str) -> list[Row]:
    # A copy has none of the answers that the fit has cached.
    fit = fitted(fitter, n)
    if n == SMALL:
        call(replace(fit))  # for its imports
    _, seconds = timed(partial(call, replace(fit)))
    return [under(name, "s", seconds, LIMITS.get(n, max(LIMITS.values())))]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for model, (fitter, sizes, calls) in MODELS.items():
        for n in sizes:
            for name, call in (EVERY_FIT | calls).items():
                yield Benchmark(f"{model}: {name}, n={n:,}", partial(measure, fitter, n, call))
