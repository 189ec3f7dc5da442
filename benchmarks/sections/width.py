"""Every other public call, on small and large data. Needs no peer."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import stanmix as sm
from benchmarks import ours
from benchmarks.cases import Case, Data
from benchmarks.harness import Benchmark, Settings, timed
from benchmarks.table import Row, under

SMALL = 500
LIMITS = {SMALL: 1, 1_000_000: 5}  # seconds, by number of rows

# Given a number of rows, prepares the inputs off the clock and returns the call to time.
Prepare = Callable[[int], Callable[[], object]]


def line(n: int) -> Case:
    return Case("normal", 2, n, groups=5)


def circle(n: int) -> Case:
    return Case("von_mises", 2, n)


def other_circle(n: int) -> Case:
    return Case("wrapped_cauchy", 2, n)


@cache
def fitted(case: Case) -> Any:
    return ours.estimate(case, case.data())


def on_fit(case: Callable[[int], Case], call: Callable[[Any], object]) -> Prepare:
    return lambda n: partial(call, fitted(case(n)))


def save_and_load(fit: Any) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "fit.nc")
        fit.save(path)
        sm.load(path)


def draw(plot: str, fit: Any, **options: Any) -> None:
    getattr(sm, plot)(fit, **options).save(BytesIO(), format="png", verbose=False)


def compare(n: int) -> Callable[[], object]:
    case = circle(n)
    rival = ours.estimate(other_circle(n), case.data())
    return partial(sm.compare, {"von Mises": fitted(case), "wrapped Cauchy": rival})


def overlap(n: int) -> Callable[[], object]:
    return partial(sm.overlap, fitted(circle(n)), fitted(other_circle(n)))


def datetimes(n: int) -> pd.Series:
    """The circle's data as times of day, to the second, over a year."""
    days = np.arange(n) % 365 + circle(n).data().y / (2 * np.pi)
    return pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")).dt.round("s")


def censored(n: int) -> Callable[[], object]:
    y, group = line(n).data()
    limits = (-0.25, 5.5)
    return partial(ours.estimate, line(n), Data(y.clip(*limits), group), limits=limits)


def rounded(case: Callable[[int], Case], resolution: float, n: int) -> Callable[[], object]:
    y, group = case(n).data()
    data = Data(np.round(y / resolution) * resolution, group)
    return partial(ours.estimate, case(n), data, resolution=resolution)


def by_age(n: int) -> Callable[[], object]:
    people = pd.DataFrame({"age": np.arange(n) % 70, "male": np.arange(n) // 70 % 2 == 1})
    rng = np.random.default_rng(1)
    positive = rng.random(n) < 1 - np.exp(-0.04 * people["age"])
    people["y"] = rng.normal(4 * positive, 0.5 + positive / 2)
    options = {"formula": "p ~ s(age) + male", "seed": 1, "progress": False}
    return partial(sm.estimate, "y", "normal", k=2, data=people, **options)


PLOTS = {
    "plot_posterior": line,
    "plot_density": line,
    "plot_membership": line,
    "plot_rose": circle,
    "plot_classification": line,
    "plot_trace": line,
    "plot_predictive": line,
}
CALLS: dict[str, Prepare] = {
    "membership, line": on_fit(line, lambda fit: fit.membership()),
    "membership, circle": on_fit(circle, lambda fit: fit.membership()),
    "density": on_fit(line, lambda fit: fit.density(np.linspace(-2, 8, 200))),
    "compare": compare,
    "prevalence": on_fit(line, lambda fit: fit.prevalence()),
    "cutoff": on_fit(line, lambda fit: fit.cutoff()),
    "mass": on_fit(circle, lambda fit: fit.mass(0, 2)),
    "peaks": on_fit(circle, lambda fit: fit.peaks()),
    "activity_level": on_fit(circle, lambda fit: fit.activity_level()),
    "overlap": overlap,
    "predict": on_fit(line, lambda fit: fit.predict()),
    "to_arviz": on_fit(line, lambda fit: fit.to_arviz()),
    "print": on_fit(line, str),
    "save and load": on_fit(line, save_and_load),
    "describe, clock strings": lambda n: partial(sm.describe, datetimes(n).dt.strftime("%H:%M:%S")),
    "describe, datetimes": lambda n: partial(sm.describe, datetimes(n)),
    "fit of p ~ s(age) + sex": by_age,
    "censored fit": censored,
    "rounded fit, line": partial(rounded, line, 0.25),
    "rounded fit, circle": partial(rounded, circle, np.radians(10)),
    **{f"{plot} to PNG": on_fit(case, partial(draw, plot)) for plot, case in PLOTS.items()},
}


@cache
def rehearse(prepare: Prepare) -> None:
    """Do a call's imports and compilation, on other data so that no answer is cached."""
    prepare(SMALL + 1)()


def measure(prepare: Prepare, n: int, name: str) -> list[Row]:
    rehearse(prepare)
    _, seconds = timed(prepare(n))
    return [under(name, "s", seconds, LIMITS[n])]


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    for n in LIMITS:
        for name, prepare in CALLS.items():
            yield Benchmark(f"{name}, n={n:,}", partial(measure, prepare, n))
