"""Wrote format_2/: small fits of every kind of term, each with the answers that it gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import stanmix as sm

ROWS = np.arange(60)
TABLE = pd.DataFrame(
    {
        "x": 1.0 + ROWS * 7 % 20,
        "f": pd.Categorical(np.array(["b", "a"])[ROWS % 2], ["b", "a"]),
        "g": ROWS % 3,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS % 4, "D"),
        "note": np.array(["late", "early"])[ROWS // 30],
    }
)
FITS = {
    "line": {
        "family": "lognormal",
        "k": 2,
        "groups": "g",
        "formula": ["p ~ s(x, by=f)", "mu_1 ~ log(x) * f", "shift ~ (1 | day)"],
        "priors": {"mu_1[log(x)]": (-1, 1)},
    },
    "circle": {
        "family": "von_mises",
        "uniform": True,
        "formula": ["kappa ~ 0 + f + (x || g:day)", "mu ~ x", "p ~ 0 + x"],
        "fixed": {"mu[x]": 0.01},
    },
    "curves": {"family": "von_mises", "k": "smooth", "formula": "shape ~ x + f + (1 | g:day)"},
    "swaps": {
        "family": "wrapped_cauchy",
        "k": 2,
        "opposite": True,
        "non_targets": np.where(ROWS[:, None] % 3 > [0, 1], np.sin(ROWS[:, None] + [0, 2]), np.nan),
        "formula": ["rho ~ x", "p ~ f + (1 | g:day)"],
    },
}


def answers(fit):
    new = fit.at(x=[2.5, 19], f="a", day=pd.Timestamp("2024-01-02"), g=1)
    masses = fit.mass(1, 3, by=["note", "f"], accept="misfit")
    tables = fit.draws, fit.membership(), masses, new.parameters()
    # The masses of swaps rest on a choice of angles, which a later release may better.
    tables = [table for table in tables if table is not masses or not fit.model.swap]
    return {
        "names": list(fit.draws),
        "means": [table.mean().tolist() for table in tables],
    }


if __name__ == "__main__":
    folder = Path(__file__).with_suffix("")
    folder.mkdir(exist_ok=True)
    y = sm.simulate("lognormal", 60, mu=[-1, 1], sd=0.2, seed=1).data["y"]
    for name, options in FITS.items():
        if (folder / f"{name}.nc").exists():
            continue
        fit = sm.estimate(y, data=TABLE, keep="note", chains=2, draws=10, seed=1, **options)
        fit.save(folder / f"{name}.nc")
        (folder / f"{name}.json").write_text(json.dumps(answers(fit)) + "\n")
