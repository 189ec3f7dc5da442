"""Replicates of smooth fits, whose rows share their draws' kernels."""

import numpy as np
import pytest
from pytest import approx
from support import SIGMAS, generator

import stanmix as sm


@pytest.mark.parametrize("family", ["von_mises", "normal"])
def test_each_rows_replicates_follow_its_own_groups_density(family):
    rng, groups = generator(1), np.arange(400) % 2
    upper = rng.random(400) < np.where(groups, 0.8, 0.2)
    y = rng.normal(1 + 3 * upper, 0.3)
    if family == "normal":
        fit = sm.estimate_prevalence(y, family, groups=groups, seed=1)
    else:
        fit = sm.estimate(y, family, k="smooth", groups=groups, seed=1)
    replicates = fit.to_arviz(predictive=True)["posterior_predictive"]["y"].to_numpy()
    replicates = replicates % (2 * np.pi)
    expected = fit.mass(2.5, 4.1, by="group").mean()
    for group in (0, 1):
        inside = (replicates > 2.5) & (replicates < 4.1)
        own = inside[..., groups == group]
        assert own.mean() == approx(expected[group], abs=SIGMAS * 0.5 / np.sqrt(own.size))
