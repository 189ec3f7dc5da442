"""The programs as a Stan user runs them: through CmdStanPy, with its default sampler."""

import json

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from support import (
    CASES,
    ROOT,
    SHAPED,
    SIGMAS,
    assert_same_posterior,
    case_quantiles,
    mcse,
    reseeded,
)

import stanmix as sm
from stanmix.backend.programs import compile_program, executable
from stanmix.model.families import FAMILIES

SEED = int(np.random.default_rng(reseeded(1)).integers(2**31))


def run(program, data, folder):
    model = cmdstanpy.CmdStanModel(exe_file=program)
    return model.sample(data, seed=SEED, output_dir=folder, show_progress=False, sig_figs=17)


def under_our_names(stan_fit, fit):
    """The columns of `fit.draws`, from Stan's named variables."""
    family, variables = fit.model.family, stan_fit.stan_variables()
    columns = {}
    for j in range(fit.model.size):
        columns[f"mu_{j}"] = variables["mu"][:, j]
        for name, stan_name in zip(family.names[1:], family.stan_names[1:], strict=True):
            columns[f"{name}_{j}"] = variables[stan_name][:, j]
        columns[f"p_{j}"] = variables["p"][:, j]
    columns["mu"] = columns["mu_0"]
    columns[family.spread_name] = columns[f"{family.spread_name}_0"]
    if fit.model.grid:
        columns["kappa"] = variables["kappa_on_grid"][:, 0]
    if fit.model.groups:
        columns["sd_groups"] = variables["tau"][:, 0]
        shifts = variables["u"][..., None] * [-0.5, 0.5]
        weights = special.softmax(np.log(variables["p"])[:, None] + shifts, axis=2)
        for g, j in np.ndindex(weights.shape[1:]):
            columns[f"p_{j}_for_{fit.model.groups[g]}"] = weights[:, g, j]
    return pd.DataFrame(columns, index=fit.draws.index)[list(fit.draws)]


@pytest.mark.parametrize("name", sorted({family.program for family in FAMILIES.values()}))
def test_a_short_file_gives_the_posterior_of_importance_sampling(name, tmp_path):
    path = ROOT / "stan" / "examples" / f"{name}.json"
    data, variables = json.loads(path.read_text()), FAMILIES[name].stan_names
    stan_fit = run(executable(name), path, tmp_path)
    names = [f"{variable}[{j}]" for variable in variables for j in (1, 2)] + ["p[1]"]
    summary = sm.summarise(stan_fit).loc[names]

    proposal = stats.multivariate_t(summary["mean"], np.diag(2 * summary["sd"] ** 2), df=4)
    points = proposal.rvs(400_000, random_state=np.random.default_rng(reseeded(2)))
    lower, upper = (
        [*(x for variable in variables for x in data[f"{variable}_{end}"]), bound]
        for end, bound in (("lower", 0), ("upper", 1))
    )
    points = points[((points > lower) & (points < upper)).all(axis=1) & (points.T[0] < points.T[1])]
    mu, scale, shape, p = np.split(points, [2, 4, -1], axis=1)
    distance = np.array(data["y"])[:, None, None] - mu
    if not FAMILIES[name].circular:
        own = SHAPED[name](0, scale, shape) if name in SHAPED else stats.norm(0, scale)
        each = own.pdf(distance)
        prior = stats.norm([0, 4], 2).logpdf(mu) + stats.lognorm(1).logpdf(scale)
        priors = {"skew_normal": stats.norm(0, 0.3), "student_t": stats.gamma(5, scale=2)}
        prior += priors[name].logpdf(shape) if name in priors else 0
    elif name == "von_mises":
        each, prior = stats.vonmises.pdf(distance, scale), stats.lognorm(2, 0, np.e).logpdf(scale)
    else:
        each, prior = stats.wrapcauchy.pdf(distance % (2 * np.pi), scale), 0 * scale
    likelihood = data["count"] @ np.log((each * np.hstack([p, 1 - p])).sum(axis=2) + 1e-300)
    weights = special.softmax(likelihood + prior.sum(axis=1) - proposal.logpdf(points))
    mean = weights @ points
    error = np.hypot(np.sqrt(weights**2 @ (points - mean) ** 2), mcse(summary))
    assert (np.abs(summary["mean"] - mean) < SIGMAS * error).all()


def test_the_short_file_of_kernels_gives_the_posterior_of_importance_sampling(tmp_path):
    path = ROOT / "stan" / "examples" / "smooth.json"
    data = {name: np.array(value) for name, value in json.loads(path.read_text()).items()}
    summary = sm.summarise(run(executable("smooth"), path, tmp_path))
    summary = summary.loc[["p[2]", "u[1]", "u[2]", "tau[1]"]]

    rng, count = np.random.default_rng(reseeded(2)), 200_000
    p, tau = rng.random((count, 1)), rng.uniform(0.3, 3, (count, 1))
    u = tau * rng.normal(size=(count, 2))
    classes = data["share"].T * np.exp(u @ data["harmonics"].T)[:, None]
    classes /= classes.sum(axis=2, keepdims=True)
    kernels, high = stats.norm(data["centre"], data["width"]), data["high"][:, None]
    each = np.where(data["low"][:, None] == high, kernels.pdf(high), kernels.cdf(high))
    density = ((1 - p) * classes[:, 0] + p * classes[:, 1]) @ each[data["value"] - 1].T
    weights, points = special.softmax(np.log(density) @ data["count"]), np.hstack([p, u, tau])
    mean = weights @ points
    error = np.hypot(np.sqrt(weights**2 @ (points - mean) ** 2), mcse(summary))
    assert (np.abs(summary["mean"] - mean) < SIGMAS * error).all()


def test_stan_data_reproduce_a_smooth_density(tmp_path):
    y = 50 + 7 * case_quantiles("normal", 30)
    fit = sm.estimate(y, "normal", k="smooth", seed=1)
    data = fit.stan_data()
    u = run(executable("smooth"), data, tmp_path).stan_variable("u")
    weights = special.softmax(np.log(data["share"]).T + u @ np.transpose(data["harmonics"]), axis=1)
    below = weights @ stats.norm(data["centre"], data["width"]).cdf(55)
    found = pd.DataFrame({"mu": weights @ data["centre"], "mass": below}, fit.draws.index)
    assert_same_posterior(found, fit.draws[["mu"]].join(fit.mass(None, 55)))


def options_for(family):
    """Untuned, Stan would miss the far tail of sd_groups. Nor does it wrap or relabel angles."""
    bounds = {"mu_0": (-0.5, 2), "mu_1": (2, 5)} if FAMILIES[family].circular else {}
    if family in SHAPED:
        # On so few rows the posterior has long tails, whose rare visits make its sds unsteady.
        bounds = {"mu_0": (-0.4, 0.4), "mu_1": (2.4, 3.6), "sd_0": (0.2, 0.8), "sd_1": (0.2, 1.4)}
        bounds |= {"nu": (3, 30)} if family == "student_t" else {}
    return {"k": 2, "groups": np.arange(60) % 3, "priors": {"sd_groups": (0, 1)} | bounds}


# Untuned runs are slow, and the short files cover those of the families with shapes.
@pytest.mark.parametrize(
    ("family", "tuned"),
    [(name, tuned) for name in CASES for tuned in (False, True) if tuned or name not in SHAPED],
)
def test_stan_code_and_stan_data_reproduce_a_fit(family, tuned, tmp_path):
    y = case_quantiles(family, 30)
    y = 50 + 7 * y if family == "normal" else y
    sm.estimate(y, family, seed=1, **options_for(family)).save(tmp_path / "fit.nc")
    fit, source = sm.load(tmp_path / "fit.nc"), tmp_path / f"{FAMILIES[family].program}.stan"
    source.write_text(fit.stan_code())
    assert "#include" not in fit.stan_code()
    data = json.loads(json.dumps(fit.stan_data(tuned)))
    assert data["tuned"] == tuned
    draws = under_our_names(run(compile_program(source), data, tmp_path), fit)
    for name in ("mu_0", "mu_1") if FAMILIES[family].circular else ():
        draws[name] += (
            2 * np.pi * np.rint((fit.draws[name].mean() - draws[name].mean()) / 2 / np.pi)
        )
    assert_same_posterior(draws, fit.draws)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("lognormal", {"k": 2, "limits": (0.7, 30), "resolution": 0.1, "equal_spread": True}),
        ("normal", {"k": 2, "known": [0] * 5 + [None] * 55, "fixed": {"sd_1": 1.5, "p": 0.4}}),
        (
            "von_mises",
            {
                "priors": {
                    "kappa": stats.rv_discrete(values=(np.arange(30) / 10, [1 / 30] * 30)),
                    "mu": (0, 3),
                }
            },
        ),
    ],
)
def test_every_kind_of_row_and_prior_is_in_stan_data(family, options, tmp_path):
    fit = sm.estimate(case_quantiles(family, 30), family, seed=1, **options)
    stan_fit = run(executable(FAMILIES[family].program), fit.stan_data(), tmp_path)
    assert_same_posterior(under_our_names(stan_fit, fit), fit.draws)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("normal", {"k": 2, "priors": {"mu": (-3, 9), "sd": (0.5, 2), "p": stats.beta(2, 5)}}),
        ("von_mises", {"priors": {"mu": stats.vonmises(4, loc=0.5), "kappa": (0, 9)}}),
    ],
)
def test_the_data_of_a_prior_give_the_prior(family, options, tmp_path):
    prior = sm.estimate(case_quantiles(family, 30), family, seed=1, **options).sample_prior()
    stan_fit = run(executable(family), prior.stan_data(), tmp_path)
    assert_same_posterior(under_our_names(stan_fit, prior), prior.draws)


@pytest.mark.parametrize("tuned", [False, True])
def test_stan_data_reproduce_a_regression_in_the_units_of_y(tuned, tmp_path):
    table = pd.DataFrame({"x": np.arange(60) % 7, "g": np.arange(60) % 4})
    y = 50 + 7 * (
        case_quantiles("normal", 30) + np.repeat([0, 6], 30) + 0.1 * table.x + 0.2 * table.g
    )
    formula, priors = ["shift ~ x + (1 | g)", "p ~ x"], {"sd_shift[g]": (0.5, 3)}
    fit = sm.estimate(y, "normal", k=2, data=table, formula=formula, priors=priors, seed=1)
    found = run(executable("normal"), fit.stan_data(tuned), tmp_path).stan_variables()
    # A number's coefficient is per sd of it, and a mean's is in sds of y.
    columns = {
        "mu_1": found["mu"][:, 1],
        "sd_0": found["sigma"][:, 0],
        "shift[x]": found["beta"][:, 0] * np.std(y) / np.std(table.x),
        "p_1[x]": found["beta"][:, 1] / np.std(table.x),
        "sd_shift[g]": found["tau"][:, 0] * np.std(y),
        "shift[g=3]": found["u"][:, 3] * np.std(y),
    }
    assert_same_posterior(pd.DataFrame(columns, fit.draws.index), fit.draws[list(columns)])


def test_a_cmdstanpy_fit_can_be_summarised_and_plotted(tmp_path):
    fit = run(executable("normal"), ROOT / "stan" / "examples" / "normal.json", tmp_path)
    means = sm.posterior_means(fit)
    assert list(means[["mu[1]", "mu[2]"]]) == approx(fit.stan_variable("mu").mean(axis=0))
    for plot in (sm.plot_posterior, sm.plot_trace):
        assert len(plot(fit, params_desired=["mu[1]", "p[2]"]).draw().axes) == 2
