"""Simulation-based calibration of every family. Prints the table in docs/validation.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import stanmix as sm

ROWS = 200
GROUPS = {"groups": list("abcde")}
SPREADS = {
    "normal": {"sd": (0.4, 1.0)},
    "lognormal": {"sd": (0.3, 0.7)},
    "von_mises": {"kappa": (8, 40)},
    "wrapped_cauchy": {"rho": (0.7, 0.9)},
}
CIRCULAR = ("von_mises", "wrapped_cauchy")


def distinct(family: str, k: int, grouped: bool = False) -> dict[str, Any]:
    """Priors under which every component is present and stands apart from the others."""
    step, reach = {"normal": (5, 0.7), "lognormal": (3, 0.4)}.get(family, (2 * np.pi / k, 0.4))
    priors: dict[str, Any] = dict(SPREADS[family])
    if k > 1 or family not in CIRCULAR:
        priors |= {f"mu_{j}": (j * step - reach, j * step + reach) for j in range(k)}
    if k > 1:
        priors["p"] = stats.dirichlet([6] * k)
    if grouped:
        priors["sd_groups"] = (0, 1.5)
    return {"k": k, "priors": priors} | (GROUPS if grouped else {})


def models() -> Iterator[tuple[str, str, dict[str, Any]]]:
    for family in SPREADS:
        for k in (1, 2, 3):
            yield family, f"k={k}", distinct(family, k)
        yield family, "k=2, 5 groups", distinct(family, 2, grouped=True)
    yield "normal", "k=2, censored", distinct("normal", 2) | {"limits": (-0.3, 6)}
    yield "normal", "k=2, rounded, controls", distinct("normal", 2) | {"resolution": 1, "known": 5}
    assay = {"limits": (0.8, None), "resolution": 0.2}
    yield "lognormal", "k=2, censored, rounded", distinct("lognormal", 2) | assay
    for family in CIRCULAR:
        yield family, "k=2, rounded", distinct(family, 2) | {"resolution": np.pi / 8}
        anywhere = SPREADS[family] | {"p": stats.beta(6, 6)}
        yield family, "k=2, means anywhere (may coincide)", {"k": 2, "priors": anywhere}
    yield (
        "von_mises",
        "k=1 and uniform",
        {"uniform": True, "priors": {"kappa": (8, 40), "p": (0.3, 0.9)}},
    )
    yield "von_mises", "k=1, kappa on a grid", {"priors": {"kappa": stats.randint(1, 41)}}
    yield from regressions()
    for family, shape in (("skew_normal", {"skew": (-0.9, 0.9)}), ("student_t", {"nu": (2, 20)})):
        model = distinct("normal", 2) | {"limits": (-0.8, None)}
        yield family, "k=2, censored", model | {"priors": model["priors"] | shape}
    tied = {"k": 2, "opposite": True, "priors": distinct("von_mises", 2)["priors"]}
    del tied["priors"]["mu_1"]
    yield "von_mises", "k=2, opposite", tied
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (ROWS, 3))
    others = pd.DataFrame(np.where(np.arange(ROWS)[:, None] % 4 > [0, 1, 2], angles, np.nan))
    swaps = {"data": others.add_prefix("nt"), "non_targets": ["nt0", "nt1", "nt2"]}
    priors = {"kappa": (5, 30), "p": stats.dirichlet([8, 3, 3])}
    yield "von_mises", "swaps", swaps | {"uniform": True, "fixed": {"mu": 0}, "priors": priors}


def regressions() -> Iterator[tuple[str, str, dict[str, Any]]]:
    rows = np.arange(ROWS)
    table = pd.DataFrame({"x": rows % 20, "f": rows % 3 == 0, "g": rows % 7, "h": rows // 25})
    slope, sd = stats.norm(0, 0.05), (0, 0.3)
    for family, formula, priors in (
        (
            "normal",
            ["p ~ x + f", "mu ~ x"],
            {"p[x]": slope, "p[f]": stats.norm(0, 0.5), "mu[x]": slope},
        ),
        ("normal", ["p ~ s(x)"], {"p[x]": slope, "sd_p[s(x)]": (0, 1)}),
        ("lognormal", ["shift ~ (1 | g)", "p ~ (1 | h)"], {"sd_shift[g]": sd, "sd_p[h]": (0, 1)}),
        ("von_mises", ["mu ~ x", "kappa ~ (1 | g)"], {"mu[x]": slope, "sd_kappa[g]": sd}),
        (
            "wrapped_cauchy",
            ["shift ~ x", "rho ~ f"],
            {"shift[x]": slope, "rho[f]": stats.norm(0, 0.3)},
        ),
    ):
        model = distinct(family, 2) | {"data": table, "formula": formula}
        name = ", ".join(f"`{text}`" for text in formula).replace("|", "\\|")
        yield family, f"k=2, {name}", model | {"priors": model["priors"] | priors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=200)
    parser.add_argument("--only", default="", help="run the models whose name holds this text")
    parser.add_argument("--plots", type=Path, default=Path("build/calibration"))
    options = parser.parse_args()
    options.plots.mkdir(parents=True, exist_ok=True)
    print("| Family | Model | 95% coverage: mean (range) | Uniformity p | Unconverged | Failed |")
    print("| --- | --- | --- | --- | --- | --- |")
    for seed, (family, name, model) in enumerate(models()):
        if options.only not in f"{family} {name}":
            continue
        result = sm.calibrate(family, ROWS, datasets=options.datasets, seed=seed, **model)
        result.plot().save(options.plots / f"{seed:02d}-{family}.png", verbose=False)
        table = result.table
        coverage = table["coverage_95"]
        # Bonferroni, since the smallest of many p-values is small by chance.
        p_value = min(1, table["uniformity_p"].min() * len(table))
        print(
            f"| {family} | {name} | {coverage.mean():.3f} ({coverage.min():.3f} to "
            f"{coverage.max():.3f}) | {p_value:.2g} | {result.unconverged:.1%} "
            f"| {len(result.failures)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
