"""Write the files of `format_1/`: small fits, and the answers that they gave when fresh.

It was run with commit 92839a2 installed. Don't run it again: every release must open those files.
"""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats

import stanmix as sm

FOLDER = Path(__file__).with_suffix("")
ROWS = 24
MOMENTS = pd.date_range("2024-03-30 18:00", periods=ROWS, freq="h", tz="UTC")
INDEXES = {
    "zoned_index": MOMENTS.tz_convert("Europe/Paris"),
    "dateutil_index": MOMENTS.tz_convert("dateutil/Europe/Paris"),
    "decimal_index": pd.Index(
        [Decimal(j) / 4 for j in range(ROWS)], dtype=pd.ArrowDtype(pa.decimal128(5, 2))
    ),
    "duration_index": pd.Index(MOMENTS - MOMENTS[0], dtype=pd.ArrowDtype(pa.duration("s"))),
}


def values(family, **truth):
    return sm.simulate(family, ROWS, seed=1, **truth).data["y"]


def estimate(y, family, **options):
    return sm.estimate(y, family, chains=2, draws=10, seed=1, **options)


def fits():
    line = values("normal", mu=[1, 6], sd=0.6)
    assay = values("lognormal", mu=[0, 3], sd=0.4)
    turns = values("wrapped_cauchy", mu=[10, 200], rho=0.9, units="compass")
    hours = values("von_mises", mu=23.5, kappa=6, units="hours")
    sites = ["a/b", "β $1", "north"] * (ROWS // 3)
    known = np.where(np.arange(ROWS) < 6, line > 3.5, np.nan)
    yield "normal", estimate(line, "normal", k=2, priors={"sd": stats.gamma(2, scale=0.5)})
    yield "lognormal", estimate(assay, "lognormal", k=2, equal_spread=True)
    yield "von_mises", estimate(hours, "von_mises", units="hours")
    yield "wrapped_cauchy", estimate(turns, "wrapped_cauchy", k=2, units="compass")
    yield "groups", estimate(line.where(line.index != 4), "normal", k=2, groups=sites)
    yield "numbered_groups", estimate(line, "normal", k=2, groups=[10, 2] * (ROWS // 2))
    yield "limits", estimate(assay, "lognormal", k=2, limits=(0.8, 25))
    yield "rounding", estimate(np.floor(hours), "von_mises", units="hours", rounding="down")
    yield "titres", estimate(10 * 2 ** np.floor(np.log2(assay)), "lognormal", rounding="down")
    yield "controls", estimate(line, "normal", k=2, known=known)
    yield "counts", estimate(line, "normal", k=2, counts=np.arange(ROWS) % 4)
    yield "uniform", estimate(turns % 180, "von_mises", uniform=True, units=sm.Circle(180))
    yield "fixed", estimate(line, "normal", k=2, fixed={"mu_0": 1, "sd": 0.6})
    yield "grid", estimate(hours, "von_mises", units="hours", priors={"kappa": stats.randint(1, 9)})
    mastiff = sm.estimate_mixture_of_two_normals(line, None, sites, chains=2, draws=10, seed=1)
    yield "mastiff", mastiff
    yield "prior", mastiff.sample_prior()
    for name, index in INDEXES.items():
        yield name, estimate(line.set_axis(index), "normal", k=2)


def main():
    FOLDER.mkdir()
    for name, fit in fits():
        fit.save(FOLDER / f"{name}.nc")
        at = [0.5, 1.5, 5.0, 20.0]
        tables = {
            "draws": fit.draws,
            "summary": fit.summary(),
            "density": fit.density(at),
            "membership": fit.membership(),
        }
        answers = {key: table.to_dict("split", index=False) for key, table in tables.items()}
        answers |= {"at": at, "description": str(fit).split("\n\n")[0]}
        (FOLDER / f"{name}.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
