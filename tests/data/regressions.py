"""Writes regressions.json: three simulated data sets, and their posteriors by PyMC.

The models are written from docs/formulas.md alone. Run it in the benchmarks' environment.
"""

import json
from pathlib import Path

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats
from scipy import interpolate, special

rng = np.random.default_rng(20)


def two_normals(y):
    """The typical means and sds under their default priors."""
    ordered = pm.distributions.transforms.ordered
    centre = (y.min() + y.max()) / 2
    mu = pm.Normal("mu", centre, np.ptp(y), shape=2, transform=ordered, initval=[10, 18])
    return mu, pm.LogNormal("sd", np.log(y.std() / 2), 1.5, shape=2)


def typical_logit():
    p = pm.Uniform("p_1")
    return pm.math.logit(p)


def report(**values):
    for name, value in values.items():
        pm.Deterministic(f"={name}", value)


def slopes():
    n = 300
    x, f = rng.uniform(20, 70, n).round(1), rng.choice(3, n, p=[0.5, 0.3, 0.2])
    high = rng.random(n) < special.expit(0.05 * (x - 45) + np.array([0, 0.8, -0.6])[f])
    y = np.where(high, rng.normal(18 + 0.06 * (x - 45), 2), rng.normal(10, np.exp(0.01 * (x - 45))))
    y, centred = np.maximum(y, 9).round(4), x - x.mean()
    mu, sd = two_normals(y)
    levels = pm.Normal("levels", 0, 2.5, shape=3)
    on_p = pm.Normal("on_p", 0, 2.5 / x.std())
    on_mu = pm.Normal("on_mu", 0, 2.5 * y.std() / x.std())
    on_sd = pm.Normal("on_sd", 0, 1 / x.std(), shape=2)
    p = pm.math.sigmoid(typical_logit() + on_p * centred + levels[f] - levels[f].mean())
    terms = []
    for j, (weight, mean) in enumerate([(1 - p, mu[0]), (p, mu[1] + on_mu * centred)]):
        one = pm.Normal.dist(mean, sd[j] * pm.math.exp(on_sd[j] * centred))
        terms.append(
            pm.math.log(weight) + pm.math.where(y == 9, pm.logcdf(one, 9.0), pm.logp(one, y))
        )
    pm.Potential("rows", pm.math.logaddexp(*terms).sum())
    report(mu_0=mu[0], mu_1=mu[1], sd_0=sd[0], sd_1=sd[1], prevalence=p.mean())
    report(
        **{"p_1[x]": on_p, "p_1[f=c]": levels[2] - levels[0], "mu_1[x]": on_mu, "sd_0[x]": on_sd[0]}
    )
    return {"y": y, "x": x, "f": np.array(list("abc"))[f]}


def spline():
    n = 400
    age = rng.integers(1, 61, n)
    high = rng.random(n) < special.expit(1.5 * np.sin(age / 9))
    y = np.where(high, rng.normal(18, 2.5, n), rng.normal(10, 1.5, n)).round(4)
    # Green and Silverman's penalty on the heights at the knots.
    knots = np.quantile(np.unique(age), np.linspace(0, 1, 12))
    h = np.diff(knots)
    q = np.diff(np.diff(np.eye(12), axis=0) / h[:, None], axis=0)
    r = np.diag((h[1:] + h[:-1]) / 3) + np.diag(h[1:-1] / 6, 1) + np.diag(h[1:-1] / 6, -1)
    heights = np.linalg.pinv(q) @ np.linalg.cholesky(r)
    wiggles = interpolate.make_interp_spline(knots, heights, bc_type="natural")(age)
    straight = np.column_stack([np.ones(n), age])
    wiggles -= straight @ np.linalg.lstsq(straight, wiggles)[0]
    wiggles /= np.sqrt(np.square(wiggles).sum() / n)

    mu, sd = two_normals(y)
    size, trend = pm.HalfNormal("size", 2), pm.Normal("trend", 0, 2.5 / age.std())
    curve = size * pm.math.dot(wiggles, pm.Normal("wiggles", shape=10))
    p = pm.math.sigmoid(typical_logit() + trend * (age - age.mean()) + curve)
    low, top = (pm.logp(pm.Normal.dist(mu[j], sd[j]), y) for j in (0, 1))
    pm.Potential("rows", pm.math.logaddexp(pm.math.log(1 - p) + low, pm.math.log(p) + top).sum())
    report(
        mu_1=mu[1], sd_0=sd[0], prevalence=p.mean(), **{"p_1[age]": trend, "sd_p_1[s(age)]": size}
    )
    report(**{f"prevalence at {age[row]}": p[row] for row in np.argsort(age)[[0, 100, 250, -1]]})
    return {"y": y, "age": age}


def crossed():
    n = 700
    person, item = rng.integers(12, size=n), rng.integers(7, size=n)
    kappa = 9 * np.exp(rng.normal(0, 0.4, 12)[person] + rng.normal(0, 0.3, 7)[item])
    y = rng.vonmises(0.3 + rng.normal(0, 0.15, 7)[item], kappa)
    guessed = rng.random(n) > special.expit(1.2 + rng.normal(0, 0.7, 12)[person])
    y = np.where(guessed, rng.uniform(-np.pi, np.pi, n), y).round(5)

    def random(name, factor, level, scale):
        sd = pm.HalfNormal(f"sd_{name}_{factor}", scale, initval=0.1)
        effects = sd * pm.Normal(f"{name}_{factor}", shape=int(level.max()) + 1)
        report(**{f"sd_{name}[{factor}]": sd, f"{name}[{factor}=2]": effects[2]})
        return effects[level]

    mu, kappa = pm.Uniform("mu", -2, 2), pm.LogNormal("kappa", np.log(4), 2)
    p = pm.Uniform("p", initval=0.8)
    report(mu=mu, kappa=kappa, p_0=p)
    kappa *= pm.math.exp(random("kappa", "person", person, 1) + random("kappa", "item", item, 1))
    p = pm.math.sigmoid(pm.math.logit(p) + random("p_0", "person", person, 2))
    recalled = pm.math.exp(kappa * pm.math.cos(y - mu - random("mu", "item", item, 1)))
    pm.Potential("rows", pm.math.log(p * recalled / pm.math.i0(kappa) + 1 - p).sum())
    return {"y": y, "person": person, "item": item}


results = {}
for case in (slopes, spline, crossed):
    with pm.Model():
        data = case()
        trace = pm.sample(
            5000,
            chains=4,
            target_accept=0.97,
            nuts_sampler="nutpie",
            random_seed=1,
            progressbar=False,
        )
    draws = {
        name[1:]: x.to_numpy() for name, x in trace.posterior.data_vars.items() if name[0] == "="
    }
    results[case.__name__] = {
        "data": {name: column.tolist() for name, column in data.items()},
        "divergences": int(trace.sample_stats["diverging"].sum()),
        "posterior": {
            name: {
                "mean": x.mean(),
                "sd": x.std(),
                "ess_bulk": float(array_stats.ess(x, 0, 1, method="bulk")),
                "ess_tail": float(array_stats.ess(x, 0, 1, method="tail", prob=(0.05, 0.95))),
            }
            for name, x in draws.items()
        },
    }
Path(__file__).with_suffix(".json").write_text(json.dumps(results) + "\n")
