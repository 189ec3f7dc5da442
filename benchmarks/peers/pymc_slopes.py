"""The regression in PyMC, with priors as weak as stanmix's."""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from benchmarks.peers.pymc_nutpie import adaptations
from benchmarks.peers.runs import Sampler
from benchmarks.slopes import COVARIATES, SD_PLATES, TRUTH, Slopes


def samplers(case: Slopes) -> list[Sampler]:
    table, start = case.data(), dict(TRUTH)
    y, (a, b, c) = table["y"].to_numpy(), table[COVARIATES].to_numpy().T.copy()
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", (y.min() + y.max()) / 2, np.ptp(y), shape=2, transform=ordered)
        sd = pm.LogNormal("sd", np.log(y.std() / 2), 1.5, shape=2)
        slopes = pm.Normal("on_logit", 0, 2.5, shape=3)
        odds = pt.exp(pm.Logistic("logit") + slopes[0] * a + slopes[1] * b + slopes[2] * c)
        upper = mu[1] + pm.Normal("on_mean", 0, 2.5 * y.std()) * a
        if case.plates:
            # Centred, since each plate has many rows.
            shifts = pm.Normal("shifts", 0, pm.HalfNormal("sd_plates", y.std()), shape=case.plates)
            y = y - shifts[table["plate"].to_numpy()]
            start |= {"shifts": case.shifts(), "sd_plates": np.array(SD_PLATES)}
        low, high = (
            pt.exp(-0.5 * ((y - mean) / scale) ** 2) / scale
            for mean, scale in ((mu[0], sd[0]), (upper, sd[1]))
        )
        pm.Potential("y", pt.log((low + odds * high) / (1 + odds)).sum())
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=set())
    return adaptations(compiled, list(start))
