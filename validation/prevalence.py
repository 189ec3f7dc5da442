"""Prevalence in simulated surveys, by three methods. Prints the tables in docs/validation.md."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import stanmix as sm

SHAPES = ("normal", "skewed", "heavy-tailed", "saturating")
PREVALENCES = (0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9)
SEPARATIONS = (2.5, 4, 6, 10, 14)  # between the classes' means, in the negatives' sds
SIZES = (300, 1000, 5000)
FAR = 10
CONTROLS = 100
METHODS = ("estimate_prevalence", "Two normals", "Mean + 3 sd")
SETTINGS = {"cores": 1, "progress": False, "draws": 500, "accept": ["heap", "strays", "codes"]}


def readings(
    shape: str, positive: np.ndarray, separation: float, rng: np.random.Generator
) -> np.ndarray:
    """The negatives' sd is about 1, and the positives' from 1 to 1.5 times that."""
    noise = {
        "skewed": stats.lognorm(0.45),
        "heavy-tailed": stats.t(3),
    }.get(shape, stats.norm())
    z = (noise.rvs(len(positive), random_state=rng) - noise.mean()) / noise.std()
    stretch = rng.uniform(1, 1.5) * rng.choice([-1, 1])
    y = np.where(positive, separation + stretch * z, z)
    if shape == "saturating":
        ceiling = separation + rng.uniform(0, 1.5)
        y = ceiling - np.logaddexp(0, 1.5 * (ceiling - y)) / 1.5 + rng.normal(0, 0.05, len(y))
    return y


def survey(case: tuple[int, str, float, float, int]) -> list[dict[str, object]]:
    seed, shape, prevalence, separation, size = case
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    positive = np.append(rng.random(size) < prevalence, np.zeros(CONTROLS, bool))
    everyone = readings(shape, positive, separation, rng)
    y, controls = everyone[:size], everyone[size:]
    common = {"shape": shape, "truth": prevalence, "separation": separation, "size": size}

    def row(method: str, interval: np.ndarray, **more: object) -> dict[str, object]:
        ends = dict(zip(("lower", "estimate", "upper"), interval, strict=True))
        return common | {"method": method} | ends | more

    def of_fit(method: str, fit: sm.Fit, **more: object) -> dict[str, object]:
        interval = fit.prevalence(positive=1).quantile([0.025, 0.5, 0.975]).to_numpy()
        return row(
            method,
            interval,
            rests_on=fit.rests_on,
            diverged=fit.diagnostics.divergences > 0,
            **more,
        )

    smooth = sm.estimate_prevalence(y, "normal", seed=seed, **SETTINGS)
    two = sm.estimate(y, "normal", k=2, seed=seed, **SETTINGS)
    above = stats.binomtest(int((y > controls.mean() + 3 * controls.std(ddof=1)).sum()), size)
    low, high = above.proportion_ci(method="wilson")
    rows = [
        of_fit(METHODS[0], smooth),
        of_fit(METHODS[1], two, refused=bool(two.evidence.contradiction)),
        row(METHODS[2], np.array([low, above.statistic, high])),
    ]
    if smooth.rests_on == "nothing":
        known = [None] * size + [0] * CONTROLS
        helped = sm.estimate_prevalence(everyone, "normal", known=known, seed=seed, **SETTINGS)
        rows.append(of_fit("With controls", helped))
    return rows


def report(results: pd.DataFrame) -> None:
    truth = results["truth"]
    results = results.assign(
        covered=results["lower"].le(truth) & results["upper"].ge(truth),
        error=(results["estimate"] - truth).abs(),
        width=results["upper"] - results["lower"],
        binomial=2 * 1.96 * np.sqrt(truth * (1 - truth) / results["size"]),
    )
    smooth = results[results["method"] == METHODS[0]]
    identified = results.index.isin(smooth.index[smooth["rests_on"] == "valley"])

    def cells(rows: pd.DataFrame) -> str:
        return " | ".join(f"{rows[name].mean():.3f}" for name in ("covered", "error", "width"))

    print(
        "| Classes | Method | Coverage | Error | Width | With a valley: coverage | Error | Width |"
    )
    print("| --- | --- |" + " ---: |" * 6)
    for shape, method in product(SHAPES, METHODS):
        own = (results["shape"] == shape) & (results["method"] == method)
        print(
            f"| {shape} | {method} | {cells(results[own])} | {cells(results[own & identified])} |"
        )
    print("\n| Classes | With a valley | Far apart: width over binomial | Two normals refused |"
          " No valley, with controls: coverage | Error | Width |")  # fmt: skip
    print("| --- |" + " ---: |" * 6)
    for shape in SHAPES:
        own = dict(list(results[results["shape"] == shape].groupby("method")))
        fits, two = own[METHODS[0]], own[METHODS[1]]
        far = fits[fits["separation"] >= FAR]
        print(
            f"| {shape} | {(fits['rests_on'] == 'valley').sum()} of {len(fits)} "
            f"| {(far['width'] / far['binomial']).median():.2f} "
            f"| {two['refused'].sum()} | {cells(own['With controls'])} |"
        )
    print(f"\nDivergent: {smooth['diverged'].sum()} of {len(smooth)} fits.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    # The constants of the method were chosen on lower seeds.
    parser.add_argument("--seed", type=int, default=100_000, help="of the first survey")
    parser.add_argument("--results", type=Path, default=Path("build/prevalence.csv"))
    options = parser.parse_args()
    designs = product(range(options.repeats), SHAPES, PREVALENCES, SEPARATIONS, SIZES)
    cases = [(seed, *design[1:]) for seed, design in enumerate(designs, options.seed)]
    sm.setup(["normal", "smooth"])
    with ProcessPoolExecutor() as pool:
        surveys = list(pool.map(survey, cases))
    results = pd.concat([pd.DataFrame(rows, [j] * len(rows)) for j, rows in enumerate(surveys)])
    options.results.parent.mkdir(parents=True, exist_ok=True)
    results.to_csv(options.results)
    report(results)


if __name__ == "__main__":
    main()
