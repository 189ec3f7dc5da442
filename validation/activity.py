"""How close smooth fits come to known daily patterns, and how often their intervals cover them."""

import argparse
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import stanmix as sm

SIZES = (30, 100, 500, 2000)
HOURS = (np.arange(1440) + 0.5) / 60
RANGES = ((4, 8), (9, 16), (21, 5))


def bell(hour: float, kappa: float) -> np.ndarray:
    return stats.vonmises.pdf((HOURS - hour) * np.pi / 12, kappa) * np.pi / 12


def blurred(heights: np.ndarray, kappa: float) -> np.ndarray:
    smooth = np.fft.irfft(np.fft.rfft(heights) * np.fft.rfft(bell(HOURS[0], kappa))).clip(0)
    return smooth / smooth.mean() / 24


# Densities per hour, minute by minute. A kappa of 130 is an sd of 20 minutes.
SHAPES: dict[str, Callable[[], np.ndarray]] = {
    "by day": lambda: bell(12, 2),
    "dawn and dusk": lambda: 0.45 * bell(6, 8) + 0.4 * bell(18.5, 6) + 0.15 / 24,
    "sharp dawn peak": lambda: 0.35 * bell(6, 130) + 0.65 * bell(13, 1.5),
    "flat night": lambda: 0.92 * blurred((HOURS > 19) | (HOURS < 5), 60) + 0.08 / 24,
    "round the clock": lambda: 0.25 * bell(20, 3) + 0.75 / 24,
    "fading from dusk": lambda: blurred(np.exp(-((HOURS - 18.5) % 24) / 3), 60),
}


def sample(density: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(HOURS, n, p=density / density.sum()) + rng.uniform(-0.5, 0.5, n) / 60


def kernel_estimate(hours: np.ndarray) -> np.ndarray:
    """With Ridout and Linkie's (2009) bandwidth: Taylor's rule, at the largest concentration that
    any of the first three trigonometric moments implies.
    """
    angles = hours * np.pi / 12

    def concentration(order: int) -> float:
        length = np.abs(np.exp(1j * order * angles).mean())
        return optimize.brentq(lambda x: special.ive(order, x) / special.i0e(x) - length, 0, 1e4)

    kappa = max(map(concentration, (1, 2, 3)))
    ratio = special.ive(2, 2 * kappa) / special.i0e(kappa) ** 2
    bandwidth = (3 * len(hours) * kappa**2 * ratio / (4 * np.sqrt(np.pi))) ** 0.4
    kernels = np.exp(bandwidth * (np.cos(HOURS[:, None] * np.pi / 12 - angles) - 1))
    return kernels.mean(axis=1) / (24 * special.i0e(bandwidth))


def covers(draws: pd.Series, truth: float) -> bool:
    return bool(draws.quantile(0.025) <= truth <= draws.quantile(0.975))


def one_study(case: tuple[str, int, int, int]) -> dict[str, object]:
    """One species alone, and then in a grouped fit with one of another shape."""
    name, n, number, seed = case
    names = list(SHAPES)
    rng = np.random.default_rng([seed, names.index(name), n, number])
    rival = names[(names.index(name) + 1 + number % (len(names) - 1)) % len(names)]
    truth, other = SHAPES[name](), SHAPES[rival]()
    hours = sample(truth, n, rng)
    options = {"k": "smooth", "units": "hours", "cores": 1, "progress": False, "accept": "units"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = sm.estimate(hours, "von_mises", seed=rng, **options)
        both = np.append(hours, sample(other, n, rng))
        pair = sm.estimate(both, "von_mises", groups=np.repeat([0, 1], n), seed=rng, **options)
    inside = [(HOURS - start) % 24 < (end - start) % 24 for start, end in RANGES]
    masses = [
        covers(fit.mass(*ends), truth @ own / 60) for ends, own in zip(RANGES, inside, strict=True)
    ]
    return {
        "shape": name,
        "n": n,
        "error": np.abs(fit.density(HOURS)["mean"] - truth).sum() / 120,
        "kernel error": np.abs(kernel_estimate(hours) - truth).sum() / 120,
        "mass": np.mean(masses),
        "activity level": covers(fit.activity_level(), 1 / (24 * truth.max())),
        "overlap": covers(sm.overlap(pair).iloc[:, 0], np.minimum(truth, other).sum() / 60),
        "unconverged": (bool(fit.problems) + bool(pair.problems)) / 2,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20, help="for each shape and size")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    sm.setup("smooth")
    with ProcessPoolExecutor() as pool:
        cases = product(SHAPES, SIZES, range(given.studies), [given.seed])
        table = pd.DataFrame(pool.map(one_study, cases))
    for by in (["shape", "n"], ["shape"], ["n"]):
        print(table.groupby(by, sort=False).mean(numeric_only=True).round(3).to_string(), "\n")
    print(table.mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
