"""Published serosurveys, on which the top one of some normal components is not the positives."""

import numpy as np
import pytest
from pytest import approx

import stanmix as sm

CMV_LIMIT = (-3.123014, None)


def assert_refused(fit, remedy="estimate_prevalence"):
    for ask in (fit.prevalence, fit.cutoff):
        with pytest.raises(ValueError, match=remedy):
            ask()


def test_parvovirus(real):
    data = real("sero_parvovirus_belgium")
    four = sm.estimate("antibody_u_ml", "lognormal", k=4, data=data, seed=1)
    assert_refused(four, r"positive=\[")
    fit = sm.estimate_prevalence("antibody_u_ml", "lognormal", data=data, seed=1)
    lower, upper = fit.prevalence().quantile([0.025, 0.975])
    assert 0.63 < lower < 0.657 < upper < 0.70
    assert "No problems or cautions" in str(fit)


def test_cytomegalovirus(real, real_reference):
    data, expected = real("sero_cmv_netherlands"), real_reference["studies"]["sero_cmv_netherlands"]
    assert_refused(sm.estimate("boxcox", "normal", k=2, data=data, limits=CMV_LIMIT, seed=1))
    formula = "p ~ s(age_years) + sex"
    fit = sm.estimate_prevalence(
        "boxcox", "normal", data=data, limits=CMV_LIMIT, formula=formula, seed=1
    )
    assert 0.39 < fit.prevalence().median() < 0.44
    assert fit.prevalence(by="sex").mean().to_dict() == approx(expected["by_sex"], abs=0.015)
    assert fit.membership()[1][data.boxcox <= CMV_LIMIT[0]].max() < 0.001


def test_measles_non_responders_below_the_limit(real):
    y = real("sero_measles_haiti").antibody_iu
    found = sm.estimate_prevalence(y, "lognormal", limits=(0.1, None), seed=1).prevalence()
    assert found.mean() == approx((y > 0.1).mean(), abs=found.std())
    assert found.std() < 0.04


def test_cholera_which_saturates(real):
    y = real("sero_enterics_kenya").cholera
    assert_refused(sm.estimate(y, "normal", k=2, seed=1))
    assert 0.75 < sm.estimate_prevalence(y, "normal", seed=1).prevalence().median() < 0.9


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
def test_giardia_with_two_components_above_the_valley(real):
    # Its two modes take a minute to weigh, and both must be refused.
    assert_refused(sm.estimate(real("sero_enterics_kenya").vsp3, "normal", k=3, draws=100, seed=1))


def test_the_force_of_infection_of_giardia(real, real_reference):
    printed = real_reference["studies"]["sero_enterics_kenya"]["giardia_constant_force_per_month"]
    options = {"data": real("sero_enterics_kenya"), "formula": "p ~ catalytic(age_months)"}
    fits = sm.estimate_many(["vsp3", "vsp5"], "normal", using=sm.estimate_prevalence, **options)
    lower, upper = printed["interval"]
    assert [lower < fit.force_of_infection().median() < upper for fit in fits.values()] == [
        True
    ] * 2


def test_juba_rests_on_its_controls(real):
    data, census = real("sero_covid_juba"), real("sero_covid_juba_population")
    options = {"data": data, "known": np.where(data["sample"] == "survey", np.nan, 0), "seed": 1}
    two = sm.estimate("igg", "lognormal", k=2, equal_spread=True, **options)
    assert "The controls of component 0 read lower" in str(two)
    with pytest.warns(UserWarning, match="missing covariate"):
        fit = sm.estimate_prevalence("igg", "lognormal", formula="p ~ age_band + sex", **options)
    assert fit.at(census, weights="percent_of_sex").prevalence().median() > 0.45
    assert "rests on the controls" in " ".join(str(fit).split())
