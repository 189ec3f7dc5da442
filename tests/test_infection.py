"""Catalytic models and the force of infection."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from support import SIGMAS, assert_same_posterior, generator, mcse, quantiles

import stanmix as sm
from stanmix.results import infection

AGES = np.arange(1, 41)


def survey(prevalence, each=100):
    """At every age, exactly that share of positives, far from the negatives."""
    parts = [
        quantiles((stats.norm(), each - n), (stats.norm(12), n))
        for n in np.rint(each * prevalence).astype(int)
    ]
    y = np.concatenate(parts) + generator(1).normal(0, 0.2, each * len(AGES))
    return pd.DataFrame({"y": y, "age": np.repeat(AGES, each), "positive": y > 6})


def fitted(table, formula, **options):
    return sm.estimate("y", "normal", k=2, data=table, formula=formula, seed=1, **options)


LATE = survey(-np.expm1(-0.1 * np.maximum(AGES - 15, 0)))


def test_a_constant_force_is_that_of_the_binomial_likelihood():
    table = survey(-np.expm1(-0.04 * AGES), 20)

    def cost(force):
        return -stats.bernoulli.logpmf(table.positive, -np.expm1(-force * table.age)).sum()

    best = optimize.minimize_scalar(cost, bounds=(0.001, 1), options={"xatol": 1e-9}).x
    sd = 1e-4 / np.sqrt(cost(best - 1e-4) - 2 * cost(best) + cost(best + 1e-4))
    fit = fitted(table, "p ~ catalytic(age)")
    found = sm.summarise(fit.force_of_infection()).iloc[0]
    # A posterior mean lies a little beyond the mode.
    assert found["mean"] == approx(best, abs=SIGMAS * mcse(found) + 0.1 * sd)
    assert found["sd"] == approx(sd, rel=0.1)
    options = {"k": 2, "data": table, "formula": "p ~ catalytic(age)"}
    assert sm.maximum_likelihood("y", "normal", **options).params["force"] == approx(best, rel=1e-4)
    assert "No problems or cautions" in str(fit)


def test_months_give_a_twelfth_of_the_force():
    table = survey(-np.expm1(-0.04 * AGES), 20)
    by_year = fitted(table, "p ~ catalytic(age, breaks=[10])").at(age=5)
    by_month = fitted(table.assign(age=12 * table.age), "p ~ catalytic(age, breaks=[120])")
    assert_same_posterior(
        12 * by_month.at(age=60).force_of_infection(), by_year.force_of_infection()
    )


@pytest.mark.parametrize(
    ("term", "error"),
    [("catalytic(age, breaks=[15])", 0.01), ("catalytic(age, smooth=True)", 0.04)],
)
def test_a_force_that_begins_at_15(term, error, tmp_path):
    sm.estimate_prevalence("y", "normal", data=LATE, formula=f"p ~ {term}", seed=1).save(
        tmp_path / "fit.nc"
    )
    fit = sm.load(tmp_path / "fit.nc")
    ages = fit.at(age=[10, 20, 30])
    assert list(ages.prevalence(by="age").mean()) == approx([0, 0.393, 0.777], abs=error)
    assert list(ages.force_of_infection(by="age").mean()) == approx([0, 0.1, 0.1], abs=error)
    assert (fit.force_of_infection(by="age") >= 0).all(axis=None)
    (axes,) = sm.plot_effect(fit, "force_of_infection", by="age").draw().axes
    age, force = axes.lines[0].get_data()
    if "breaks" in term:
        assert np.interp([14.99, 15.01], age, force) == approx([0, 0.1], abs=error)


def test_other_terms_multiply_the_force():
    table = pd.concat(
        [survey(-np.expm1(-force * AGES), 50).assign(site=force) for force in (0.02, 0.06)],
        ignore_index=True,
    )
    forces = fitted(table, "p ~ catalytic(age) + C(site)").force_of_infection(by="site")
    assert list(forces.mean()) == approx([0.02, 0.06], abs=0.001)


def test_a_constant_force_that_misses_some_ages_says_which():
    (caution,) = fitted(LATE[::4], "p ~ catalytic(age)").diagnostics.cautions
    assert "too high where `age` is" in caution
    assert "smooth=True" in caution


def test_thinning_a_table_of_counts_invents_no_misfit(monkeypatch):
    table = survey(-np.expm1(-0.04 * AGES), 200)
    # The positives are recorded as a few rows with large counts.
    table["n"] = np.where(table.positive, 10, 1)
    table = table[~table.positive | (table.positive.cumsum() % 10 == 0)]
    monkeypatch.setattr(infection, "_MOST_POINTS", 2000)
    cautions = fitted(table, "p ~ catalytic(age)", counts="n").diagnostics.cautions
    assert "where `age` is" not in " ".join(cautions)


def test_prevalence_that_falls_with_age_contradicts_the_model():
    fit = fitted(survey(0.8 - 0.015 * AGES, 25), "p ~ catalytic(age)")
    assert "Waning or maternal antibody" in " ".join(str(fit).split())
    with pytest.raises(ValueError, match=r"p ~ s\(age\)"):
        fit.force_of_infection()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mu ~ catalytic(age)", "catalytic"),
        ("p ~ catalytic(age) + catalytic(age, breaks=[3])", "catalytic"),
        ("p ~ catalytic(age, breaks=[99])", "99"),
        ("p ~ catalytic(early)", "time at risk|negative"),
    ],
)
def test_terms_that_mean_nothing_are_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        fitted(LATE.assign(early=LATE.age - 5), formula)


def test_a_force_needs_a_catalytic_term():
    with pytest.raises(ValueError, match=r"p ~ catalytic\(age\)"):
        fitted(LATE[::10], "p ~ age").force_of_infection()
