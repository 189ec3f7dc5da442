"""Activity patterns and recall errors, at the sizes of published studies. Needs no peer."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import stanmix as sm
from benchmarks.harness import Benchmark, Settings, timed_cases

OTHERS = [f"nt{j}" for j in range(1, 8)]


def photographs(n: int, species: int, sites: int = 1) -> pd.DataFrame:
    """Each species has two peaks of its own, which move with the season and the site."""
    rng = np.random.default_rng(n)
    table = pd.DataFrame(rng.integers([species, sites, 2], size=(n, 3)))
    table.columns = ["species", "site", "season"]
    peaks = rng.uniform(0, 2 * np.pi, (species, 2))[table["species"], rng.integers(2, size=n)]
    moved = peaks + rng.normal(0, 0.2, sites)[table["site"]] + 0.4 * table["season"]
    return table.assign(time=rng.vonmises(moved, 4) * 12 / np.pi % 24).astype({"season": str})


def activity(n: int, species: int = 1, sites: int = 1, **model: str) -> Callable[[], object]:
    options = {"data": photographs(n, species, sites), "units": "hours", "progress": False}
    return partial(sm.estimate, "time", "von_mises", k="smooth", **options, **model)


def recall(n: int, people: int) -> Callable[[], object]:
    rng, size = np.random.default_rng(n), np.arange(n) % 4 * 2 + 2
    angles = np.where(size[:, None] > np.arange(1, 8), rng.uniform(-np.pi, np.pi, (n, 7)), np.nan)
    table = pd.DataFrame(angles, columns=OTHERS).assign(size=size, id=np.arange(n) * people // n)
    effects = {"kappa[size]": -0.15, "p_0[size]": -0.5, "p_swap[size]": 0.1}
    terms = "size" + " + (1 | id)" * (people > 1)
    if people > 1:
        effects |= {f"sd_{name}[id]": 0.4 for name in ("kappa", "p_0", "p_swap")}
    model = {"formula": [f"kappa ~ {terms}", f"p ~ {terms}"], "non_targets": OTHERS}
    truth = {"mu": 0, "kappa": 8, "swap": 0.2, "uniform": 0.2, "coefficients": effects}
    trials = sm.simulate("von_mises", data=table, seed=n, **truth, **model).data
    options = {"uniform": True, "fixed": {"mu": 0}, "progress": False}
    return partial(sm.estimate, "y", "von_mises", data=trials, **options, **model)


def benchmarks(settings: Settings) -> Iterator[Benchmark]:
    sites = partial(activity, 1000, sites=100, formula="shape ~ C(season) + (1 | site)")
    cases = {
        "smooth circle, n=200": (partial(activity, 200), 0.5),
        "smooth circle, n=1,000,000": (partial(activity, 1_000_000), 5),
        "smooth circle, 8 species, n=1,100": (partial(activity, 1100, 8, groups="species"), 5),
        "smooth circle, 2 seasons and 100 sites, n=1,000": (sites, 15),
        "swaps by set size, n=800": (partial(recall, 800, 1), None),
        "swaps by set size and 20 people, n=8,000": (partial(recall, 8000, 20), None),
    }
    return timed_cases(cases, ["smooth", "von_mises"], settings)
