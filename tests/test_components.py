"""Posteriors of three components, against those that data/three_components.py computed."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import DATA, SIGMAS, mcse, sd_error, wrapped

import stanmix as sm

REFERENCES = json.loads((DATA / "three_components.json").read_text())
PRIORS = {
    "normal": {
        "mu": stats.norm(3, 5),
        "sd": stats.lognorm(0.5, scale=0.8),
        "p": stats.dirichlet([2, 3, 4]),
    },
    "von_mises": {"kappa": stats.lognorm(0.6, scale=10), "p": stats.dirichlet([3, 3, 3])},
    "wrapped_cauchy": {"rho": stats.beta(12, 3), "p": stats.dirichlet([3, 3, 3])},
}


@pytest.mark.parametrize("name", REFERENCES)
def test_three_components_match_an_independent_sampler(name):
    case = REFERENCES[name]
    family, groups = case["family"], case["groups"]
    priors = PRIORS[family] | ({"sd_groups": stats.lognorm(0.5, scale=0.8)} if groups else {})
    fit = sm.estimate(case["y"], family, k=3, groups=groups, priors=priors, resolution=0, seed=1)
    summary, expected = fit.summary(), pd.DataFrame(case["posterior"]).T
    assert set(summary.index) == set(expected.index)
    expected = expected.loc[summary.index]
    gaps = summary["mean"] - expected["mean"]
    if family != "normal":
        gaps[["mu_0", "mu_1", "mu_2"]] = wrapped(gaps[["mu_0", "mu_1", "mu_2"]])
    means = gaps / np.hypot(mcse(summary), expected["mean_error"])
    sds = (summary["sd"] - expected["sd"]) / np.hypot(sd_error(summary), expected["sd_error"])
    assert (means.abs() < SIGMAS).all(), means
    assert (sds.abs() < SIGMAS).all(), sds
