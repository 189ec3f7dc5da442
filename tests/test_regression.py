"""Posteriors and maxima with formulas, against independent ones and the rules that they obey."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats
from support import (
    CASES,
    DATA,
    SIGMAS,
    assert_covers,
    assert_same_posterior,
    case_shapes,
    generator,
    mcse,
    quantiles,
    sd_error,
    wrapped,
)

import stanmix as sm
from stanmix.model.families import FAMILIES

PYMC = json.loads((DATA / "regressions.json").read_text())
MODELS = {
    "slopes": {
        "family": "normal",
        "k": 2,
        "limits": (9, None),
        "formula": ["p ~ x + f", "mu_1 ~ x", "sd ~ x"],
    },
    "spline": {"family": "normal", "k": 2, "formula": "p ~ s(age)"},
    "crossed": {
        "family": "von_mises",
        "uniform": True,
        "priors": {"mu": (-2, 2)},
        "formula": ["kappa ~ (1 | person) + (1 | item)", "mu ~ (1 | item)", "p ~ (1 | person)"],
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_the_posterior_is_that_of_pymc(name):
    fit = sm.estimate("y", data=PYMC[name]["data"], resolution=0, seed=1, **MODELS[name])
    theirs, draws = pd.DataFrame(PYMC[name]["posterior"]).T, fit.draws.copy()
    draws["prevalence"] = fit.prevalence()
    for label in theirs.index[theirs.index.str.startswith("prevalence at")]:
        draws[label] = fit.at(age=int(label.split()[-1])).prevalence()
    ours = sm.summarise(draws[theirs.index])
    assert (
        (ours["mean"] - theirs["mean"]).abs() < SIGMAS * np.hypot(mcse(ours), mcse(theirs))
    ).all()
    # The sds of random terms have tails that are heavier still.
    error = 1.5 * np.hypot(sd_error(ours), sd_error(theirs))
    assert ((ours["sd"] - theirs["sd"]).abs() < SIGMAS * error).all()


def covariates(n, seed=1):
    rng = generator(seed)
    columns = {
        "x": rng.uniform(0, 10, n),
        "f": rng.choice(list("abc"), n),
        "g": rng.integers(8, size=n),
    }
    return pd.DataFrame(columns)


def test_one_normal_gives_least_squares():
    table = covariates(80)
    table["y"] = (
        3 + 0.5 * table.x * (table.f == "b") + np.log(table.x) + generator(2).normal(size=80)
    )
    mle = sm.maximum_likelihood(
        "y", "normal", data=table, formula="mu ~ f * x + log(x)", accept="strays"
    )
    dummies = {f"f={level}": table.f == level for level in "bc"}
    columns = (
        dummies
        | {"x": table.x, "log(x)": np.log(table.x)}
        | {f"{n}:x": d * table.x for n, d in dummies.items()}
    )
    solution, squares, *_ = np.linalg.lstsq(
        np.column_stack([np.ones(80), *columns.values()]), table.y
    )
    assert [mle.params[f"mu[{name}]"] for name in columns] == approx(solution[1:], abs=1e-5)
    assert list(mle.params[["mu", "sd"]]) == approx(
        [table.y.mean(), np.sqrt(squares[0] / 80)], abs=1e-5
    )


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("0 + x", lambda t: {"x": t.x}),
        ("x - 1", lambda t: {"x": t.x}),
        ("0 + f", lambda t: {f"f={v}": t.f == v for v in "abc"}),
        ("0 + f:x", lambda t: {f"f={v}:x": (t.f == v) * t.x for v in "abc"}),
        (
            "0 + f/x",
            lambda t: (
                {f"f={v}": t.f == v for v in "abc"} | {f"f={v}:x": (t.f == v) * t.x for v in "abc"}
            ),
        ),
        ("f:x", lambda t: {"": 1 + 0 * t.x} | {f"f={v}:x": (t.f == v) * t.x for v in "abc"}),
        ("x:g", lambda t: {"": 1 + 0 * t.x, "x:g": t.x * t.g}),
        ("C(g)", lambda t: {"": 1 + 0 * t.x} | {f"g={v}": t.g == v for v in range(1, 8)}),
    ],
)
def test_each_coding_has_its_usual_coefficients(terms, columns):
    table = covariates(200)
    y, columns = 40 + table.x + generator(2).normal(size=200), columns(table)
    mle = sm.maximum_likelihood(y, "normal", data=table, formula=f"mu ~ {terms}")
    solution = dict(
        zip(
            columns,
            np.linalg.lstsq(np.column_stack(list(columns.values())) * 1.0, y)[0],
            strict=True,
        )
    )
    solution.pop("", None)
    assert mle.params.filter(like="[").to_dict() == approx(
        {f"mu[{n}]": b for n, b in solution.items()}, abs=1e-4
    )


def test_a_bounded_slope_has_its_truncated_posterior():
    x = np.arange(12.0)
    y = 0.02 * x + quantiles((stats.norm(), 12))[np.arange(12) * 5 % 12]
    options = {"fixed": {"sd": 1}, "priors": {"mu[x]": (0, 1), "mu": (-20, 20)}}
    row = (
        sm.estimate(y, "normal", data={"x": x}, formula="mu ~ x", seed=1, **options)
        .summary()
        .loc[["mu[x]"]]
    )
    slope, sd = np.polyfit(x, y, 1)[0], 1 / np.sqrt(12 * x.var())
    truth = stats.truncnorm(-slope / sd, (1 - slope) / sd, slope, sd)
    assert abs(row["mean"] - truth.mean()).item() < SIGMAS * mcse(row).item()
    assert abs(row["sd"] - truth.std()).item() < SIGMAS * sd_error(row).item()


def test_priors_on_the_levels_own_values_are_conjugate():
    f, y = np.repeat(["a", "b"], [3, 5]), np.array([9, 11, 13, 20, 22, 21, 25, 19.0])
    options = {"fixed": {"sd": 2}, "priors": {"mu[f]": stats.norm(15, 3)}, "resolution": 0}
    summary = sm.estimate(
        y, "normal", data={"f": f}, formula="mu ~ 0 + f", seed=1, **options
    ).summary()
    precision = 1 / 9 + np.array([3, 5]) / 4
    assert list(summary.index) == ["mu[f=a]", "mu[f=b]"]
    assert (
        abs(summary["mean"] - (15 / 9 + np.array([33, 107]) / 4) / precision)
        < SIGMAS * mcse(summary)
    ).all()
    assert (abs(summary["sd"] - precision**-0.5) < SIGMAS * sd_error(summary)).all()


SURVEY = sm.simulate(
    "normal",
    data=covariates(150),
    formula=["p ~ x + f", "mu_1 ~ x"],
    coefficients={"p_1[x]": 0.3, "p_1[f]": 0.5, "mu_1[x]": 0.2},
    mu=[0, 6],
    sd=[0.6, 1],
    seed=1,
).data


def answers_of(table, terms, x_of=lambda x: x):
    fit = sm.estimate("y", "normal", k=2, data=table, formula=[f"p ~ {terms}", "mu_1 ~ x"], seed=1)
    view = fit.at(x=x_of(np.array([1.0, 8])), f=["a", "c"]).parameters()
    return pd.concat(
        [view["p_1"], view["mu_1"][0], fit.prevalence(), fit.draws["p_1"]],
        axis=1,
        ignore_index=True,
    )


@settings(max_examples=6)
@given(
    st.sampled_from(["f + x", "f * x", "f + s(x)"]),
    st.sampled_from([0, -3, 2000, 1e6]),
    st.sampled_from([1, -1, 1e-3, 365]),
    st.permutations("abc"),
    st.booleans(),
)
def test_coding_does_not_matter(terms, shift, scale, levels, intercept):
    def x_of(x):
        return shift + scale * x

    recoded = SURVEY.assign(x=x_of(SURVEY.x), f=pd.Categorical(SURVEY.f, levels))
    other = answers_of(recoded, terms if intercept else f"0 + {terms}", x_of)
    assert_same_posterior(answers_of(SURVEY, terms), other)


@settings(max_examples=12)
@given(
    st.sampled_from(sorted(CASES)),
    st.sampled_from([3, 20, 300]),
    st.floats(-0.3, 0.3),
    st.integers(0, 99),
)
def test_populations_average_densities(family, rows, slope, seed):
    spread, table = FAMILIES[family].spread_name, covariates(rows, seed)[["x"]]
    coefficients = {"mu[x]": slope, f"{spread}[x]": slope / 2, "p_1[x]": 0.4}
    formula = ["mu ~ x", f"{spread} ~ x", "p ~ x"]
    whole = sm.simulate(
        family, data=table, formula=formula, coefficients=coefficients, **CASES[family]
    ).mixture
    y, rows_own = whole.sample(40, seed), []
    for x in table.x - table.x.mean():
        typical = np.array(CASES[family][spread])
        moved = (
            special.expit(special.logit(typical) + slope / 2 * x)
            if spread == "rho"
            else typical * np.exp(slope / 2 * x)
        )
        own = sm.Mixture(
            family,
            np.add(CASES[family]["mu"], slope * x),
            p=special.expit(0.4 * x),
            **{spread: moved} | case_shapes(family),
        )
        rows_own.append(own.pdf(y))
    # Many rows' components are merged where they nearly coincide.
    assert whole.pdf(y) == approx(np.mean(rows_own, axis=0), rel=1e-9 if rows < 30 else 0.01)


def test_a_fits_answers_average_its_rows():
    fit = sm.estimate(
        "y", "normal", k=2, data=SURVEY, formula=["p ~ x", "mu ~ x"], draws=200, seed=1
    )
    own = fit.at(SURVEY).parameters()
    parts = [(own[f"p_{j}"], stats.norm(own[f"mu_{j}"], own[f"sd_{j}"])) for j in (0, 1)]
    assert list(fit.mass(0.5, 6)) == approx(
        list(sum(p * (d.cdf(6) - d.cdf(0.5)) for p, d in parts).mean(axis=1))
    )
    density = sum(p * d.pdf(5) for p, d in parts).mean(axis=1)
    assert list(fit.density([5], draws=800)["density"]) == approx(list(density), rel=0.005)
    cutoff = fit.cutoff(0.99)["cutoff"].to_numpy()[:, None]
    below = (parts[0][0] * parts[0][1].cdf(cutoff)).sum(axis=1) / parts[0][0].sum(axis=1)
    assert list(below) == approx([0.99] * 800, abs=2e-4)


@pytest.mark.parametrize("later", [0, 12])
def test_times_drift_across_midnight(later):
    x = np.repeat(np.arange(5), 3)
    hours = (23 + later + x / 2 + np.tile([-1 / 6, 0, 1 / 6], 5)) % 24
    options = {"data": {"x": x}, "formula": "mu ~ x", "units": "hours", "resolution": 0}
    assert sm.maximum_likelihood(hours, "von_mises", **options).params["mu[x]"] == approx(
        0.5, abs=1e-5
    )
    fit = sm.estimate(hours, "von_mises", seed=1, **options)
    assert fit.draws["mu[x]"].median() == approx(0.5, abs=0.01)
    assert abs(wrapped(fit.at(x=4).parameters()["mu"][0].median() - 1 - later, 24)) < 0.03


def test_headings_drift_across_north():
    year = np.repeat(np.arange(2001, 2021), 3)
    heading = (350 + 2 * (year - 2001) + np.tile([-5, 0, 5], 20)) % 360
    fit = sm.estimate(
        heading, "von_mises", data={"year": year}, formula="mu ~ year", units="compass", seed=1
    )
    assert fit.draws["mu[year]"].median() == approx(2, abs=0.03)
    assert fit.draws["mu[year]"].between(1, 3).all()


def test_a_mean_that_goes_round_twice_is_found():
    day = np.arange(60).repeat(2)
    tide = (5 + 0.84 * day + np.tile([-0.5, 0.5], 60)) % 24
    mle = sm.maximum_likelihood(
        tide, "von_mises", data={"day": day}, formula="mu ~ day", units="hours"
    )
    assert mle.params["mu[day]"] == approx(0.84, abs=1e-5)


def test_crossing_lines_reach_the_maximum_near_the_truth():
    table = covariates(120)
    truth = {"formula": "mu ~ x", "coefficients": {"mu_0[x]": 1, "mu_1[x]": -1}, "mu": [0, 0.3]}
    y, x = (
        sm.simulate("normal", data=table, sd=0.5, seed=1, **truth).data.y,
        table.x - table.x.mean(),
    )

    def cost(v):
        lines = stats.norm.pdf(y, v[0] + v[1] * x, v[4]), stats.norm.pdf(y, v[2] + v[3] * x, v[5])
        return -np.log(v[6] * lines[0] + (1 - v[6]) * lines[1]).sum()

    bounds = [(None, None)] * 4 + [(0.1, 2)] * 2 + [(0.1, 0.9)]
    best = optimize.minimize(cost, [0, 1, 0.3, -1, 0.5, 0.5, 0.5], bounds=bounds)
    mle = sm.maximum_likelihood(y, "normal", k=2, data=table, formula="mu ~ x")
    assert mle.log_likelihood == approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("family", CASES)
def test_every_family_recovers_what_was_simulated(family):
    spread = FAMILIES[family].spread_name
    formula = ["shift ~ x + (1 | g)", f"{spread} ~ f", "p ~ x"]
    coefficients = {"shift[x]": 0.05, "sd_shift[g]": 0.15, f"{spread}[f]": 0.2, "p_1[x]": -0.2}
    truth = sm.simulate(
        family,
        data=covariates(400),
        formula=formula,
        coefficients=coefficients,
        seed=1,
        **CASES[family],
    )
    fit = sm.estimate("y", family, k=2, data=truth.data, formula=formula, seed=1, accept="strays")
    assert list(fit.draws) == list(truth.params.index)
    assert_covers(fit, truth.params.drop(["mu_0", "mu_1"]))


@pytest.mark.parametrize("family", ["normal", "von_mises"])
def test_lines_that_cross_at_the_typical_row_keep_their_slopes(family):
    x, noise = (
        np.linspace(-2, 2, 100),
        0.15 * quantiles((stats.norm(), 100))[np.arange(100) * 37 % 100],
    )
    table = {"x": np.tile(x, 2), "y": 2 + np.append(0.6 * x + noise, -0.6 * x + noise)}
    draws = sm.estimate("y", family, k=2, data=table, formula="mu ~ x", seed=1).draws
    assert (draws["mu_0[x]"] - draws["mu_1[x]"]).abs().min() > 1
    assert draws["mu_0[x]"].std() < 0.03
    # By symmetry, neither line is the higher there.
    assert (draws["mu_1"] > draws["mu_0"]).mean() == approx(0.5, abs=0.1)


def test_part_of_a_nested_level_is_a_new_level():
    table = {"site": np.arange(300) % 5, "house": np.arange(300) % 6}
    truth = {"formula": "mu ~ (1 | site:house)", "coefficients": {"sd_mu[site:house]": 150}}
    rows = sm.simulate("normal", data=table, mu=3000, sd=10, seed=1, **truth).data
    fit = sm.estimate("y", "normal", data=rows, formula=truth["formula"], seed=1)
    part, whole = (
        fit.at(site="new", **more).mass(2950, 3050).mean() for more in ({}, {"house": 0})
    )
    assert part == approx(whole, abs=SIGMAS * 0.5 / 4000**0.5)


def test_plates_far_apart_are_lined_up():
    plate = np.arange(480) % 12
    y = quantiles((stats.norm(0, 0.4), 300), (stats.norm(3, 0.6), 180)) + 2.0 * (plate - 5.5)
    fit = sm.estimate(
        y, "normal", k=2, data={"plate": plate}, formula="shift ~ (1 | plate)", seed=1
    )
    assert fit.prevalence().mean() == approx(0.375, abs=0.01)
    assert (fit.draws["mu_1"] - fit.draws["mu_0"]).mean() == approx(3, abs=0.05)


def test_groups_are_a_random_intercept_of_the_weights():
    by_name = sm.estimate("y", "normal", k=2, data=SURVEY, groups="g", formula="p ~ x", seed=1)
    written = sm.estimate("y", "normal", k=2, data=SURVEY, formula="p ~ x + (1 | g)", seed=2)
    assert_same_posterior(by_name.prevalence(by_group=True), written.prevalence(by="g"))
    assert_same_posterior(
        by_name.draws["sd_groups"], written.draws["sd_p_1[g]"].rename("sd_groups")
    )
    assert by_name.at(g=3).prevalence().equals(by_name.at(group=3).prevalence())


@pytest.mark.parametrize("terms", ["f", "(1 | row)"])
def test_a_level_without_positives_and_a_level_for_each_row(terms):
    y = quantiles((stats.norm(0, 0.5), 140), (stats.norm(5, 1), 60))
    table = {
        "f": np.where(y < 2, np.arange(200) % 3, np.arange(200) % 2).astype(str).astype(object)
        + "x",
        "row": range(200),
    }
    fit = sm.estimate(y, "normal", k=2, data=table, formula=f"p ~ {terms}", seed=1)
    assert fit.diagnostics.divergences == 0
    assert np.isfinite(fit.prevalence(by="f")).all(axis=None)
    assert fit.prevalence().mean() == approx(0.3, abs=0.02)


def test_counts_and_rounding_give_the_posterior_of_the_rows():
    rows = SURVEY.assign(y=SURVEY.y.round())
    tallied = rows.groupby(["y", "f"]).size().rename("n").reset_index()
    options = {"k": 2, "formula": ["p ~ f", "shift ~ f"], "resolution": 1, "limits": (-1, None)}
    first = sm.estimate("y", "normal", data=rows, seed=1, **options)
    second = sm.estimate("y", "normal", data=tallied, counts="n", seed=2, compress=False, **options)
    assert_same_posterior(first.draws, second.draws)


def test_the_prior_is_the_printed_one():
    formula, priors = ["p ~ x + f + (1 | g)", "sd_1 ~ x"], {"p_1[x]": stats.norm(0.3, 0.1)}
    fit = sm.estimate("y", "normal", k=2, data=SURVEY, formula=formula, priors=priors, seed=1)
    prior = fit.sample_prior().summary()
    expected = {"p_1[x]": 0.1, "p_1[f=b]": 2.5 * 2**0.5, "sd_1[x]": 1 / np.std(SURVEY.x)}
    for name, sd in expected.items():
        assert prior["sd"][name] == approx(sd, abs=SIGMAS * sd_error(prior)[name])
        assert f", {sd:.3g})" in next(
            line for line in str(fit).splitlines() if name in line and "normal(" in line
        )
    assert prior["mean"]["sd_p_1[g]"] == approx(
        stats.halfnorm(0, 2).mean(), abs=SIGMAS * mcse(prior)["sd_p_1[g]"]
    )


def test_calibration_takes_formulas():
    table = covariates(60)
    priors = {"mu": (-3, 3), "sd": (0.5, 1), "mu[x]": stats.norm(0, 0.3)}
    options = {
        "data": table,
        "formula": "mu ~ x + (1 | g)",
        "datasets": 30,
        "seed": 1,
        "progress": False,
    }
    with pytest.raises(ValueError, match=r"needs a prior for sd_mu\[g\]"):
        sm.calibrate("normal", priors=priors, **options)
    result = sm.calibrate("normal", priors=priors | {"sd_mu[g]": (0.2, 1)}, **options)
    assert {"mu[x]", "sd_mu[g]", "mu[g=3]"} <= set(result.ranks)
    assert result.table["coverage_95"].min() >= stats.binom(30, 0.95).ppf(1e-6) / 30


def test_a_slope_and_random_levels_of_one_column_are_both_reported(tmp_path):
    import xarray

    parts = [quantiles((stats.norm(), 80 - 4 * j), (stats.norm(8), 20 + 4 * j)) for j in range(12)]
    y = np.concatenate(parts) + generator(1).normal(0, 0.1, 1200)
    table = pd.DataFrame({"y": y, "year": np.repeat(np.arange(12), 100)})
    fit = sm.estimate("y", "normal", k=2, data=table, formula="p ~ year + (1 | year)", seed=1)
    slope = np.polyfit(np.arange(12), special.logit(0.2 + 0.04 * np.arange(12)), 1)[0]
    assert_covers(fit, {"p_1[year]": slope})
    fit.save(tmp_path / "fit.nc")
    with xarray.open_dataset(tmp_path / "fit.nc", group="posterior") as saved:
        slopes, levels = saved["p_1_coef"].sel(p_1_term="year"), saved["p_1_by_year"].sel(year=3)
        assert np.array_equal(slopes.values.ravel(), fit.draws["p_1[year]"])
        assert np.array_equal(levels.values.ravel(), fit.draws["p_1[year=3]"])
