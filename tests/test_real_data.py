"""Published data sets, run as a user would run them."""

import numpy as np
import pytest
from pytest import approx
from support import (
    CIRCULAR,
    SIGMAS,
    assert_covers,
    assert_density_matches,
    assert_maximum_matches,
    assert_single_estimates_match,
)

import stanmix as sm


def radians(real, name):
    if name == "icu_arrivals":
        hours, minutes = (
            real(name).arrival_time_hhmm.str.split(":", expand=True).astype(int).T.to_numpy()
        )
        return (hours + minutes / 60) * np.pi / 12
    if name == "kerinci_activity":
        return real(name).time_day_fraction * 2 * np.pi
    return np.radians(real(name).direction_deg)


@pytest.mark.parametrize("name", ["turtles", "ants", "icu_arrivals", "kerinci_activity"])
def test_single_estimates_match_r(name, real, real_reference):
    expected, y = real_reference["circular"][name], radians(real, name)
    assert_single_estimates_match(y, expected["all"])
    assert ("by_species" in expected) == ("species" in real(name))
    for species, own in expected.get("by_species", {}).items():
        assert_single_estimates_match(y[real(name).species == species], own)


@pytest.mark.parametrize("family", CIRCULAR)
def test_turtle_and_tiger_maxima_match_r(family, real, real_reference):
    maxima, key = real_reference["computed_circular_mixtures"], family.replace("_", "")
    assert_maximum_matches(radians(real, "turtles"), family, maxima["turtles"][key])
    tigers = radians(real, "kerinci_activity")[real("kerinci_activity").species == "tiger"]
    assert_maximum_matches(tigers, family, maxima["kerinci_tiger"][key])


@pytest.mark.parametrize("turn", [0, 117])
def test_turtle_posterior_density(turn, real, real_reference):
    expected = dict(real_reference["posterior_density"]["turtles"])
    shift = turn // 15
    expected |= {name: np.roll(expected[name], shift) for name in ("mean", "sd")}
    y = real("turtles").direction_deg + 15 * shift
    assert assert_density_matches(y, expected, units="degrees", seed=1).diagnostics.ok


@pytest.mark.parametrize("seed", [1, 2])
def test_icu_posterior_density_has_all_its_modes(seed, real, real_reference):
    expected = real_reference["posterior_density"]["icu_arrivals"]
    assert_density_matches(real("icu_arrivals").arrival_time_hhmm, expected, seed=seed)


@pytest.mark.parametrize("name", ["turtles", "ants"])
def test_one_von_mises_is_a_poor_fit(name, real):
    fit = sm.estimate(real(name).direction_deg, "von_mises", units="degrees", seed=1)
    assert "poor fit" in str(fit)


def test_parvovirus_prevalence_by_age(real, real_reference):
    data = real("sero_parvovirus_belgium")
    expected = real_reference["computed_normal_mixtures"]["sero_parvovirus_belgium"][
        "free_weight_per_group"
    ]
    y, by_age = np.log1p(data.antibody_u_ml), expected["upper_weight_by_group"]
    mle = sm.maximum_likelihood(y, "normal", k=2, groups=data.age_group_years)
    assert mle.log_likelihood == approx(expected["loglik"], abs=1e-4)
    assert mle.mixture.prevalence(by_group=True).to_dict() == approx(by_age, abs=1e-4)
    fit = sm.estimate(y, "normal", k=2, groups=data.age_group_years, seed=1)
    assert fit.diagnostics.ok
    names = ["mu_0", "mu_1", "sd_0", "sd_1"]
    assert_covers(fit, dict(zip(names, expected["mu"] + expected["sd"], strict=True)), sds=0.5)
    assert_covers(fit, {f"p_1_for_{age}": p for age, p in by_age.items()}, sds=1)


def test_haiti_measles_needs_and_uses_its_limit(real, real_reference):
    y = real("sero_measles_haiti").antibody_iu
    with pytest.raises(ValueError, match=r"limits=\(0.1, None\)"):
        sm.estimate(y, "lognormal")
    mle = sm.maximum_likelihood(y, "lognormal", limits=(0.1, None))
    assert list(mle.params) == approx([-0.97858, 1.67331], abs=1e-5)
    expected = real_reference["computed_normal_mixtures"]["sero_measles_haiti"][
        "one_censored_normal"
    ]
    assert mle.log_likelihood == approx(expected["loglik"] - np.log(y[y > 0.1]).sum())
    assert_covers(sm.estimate(y, "lognormal", limits=(0.1, None), seed=1), mle.params, sds=0.5)


def test_haiti_non_responders_below_the_limit(real, real_reference):
    y, options = real("sero_measles_haiti").antibody_iu, {"k": 2, "limits": (0.1, None)}
    maxima = real_reference["computed_normal_mixtures"]["sero_measles_haiti"]
    expected = maxima["point_mass_below_limit_plus_censored_normal"]
    assert "beyond a detection limit" in str(sm.maximum_likelihood(y, "lognormal", **options))
    fit = sm.estimate(y, "lognormal", fixed={"mu_0": -10, "sd_0": 1}, seed=1, **options)
    truth = {"mu_1": expected["mu"], "sd_1": expected["sd"], "p_1": expected["normal_weight"]}
    assert_covers(fit, truth, sds=0.5)
    assert "beyond a detection limit" not in str(fit)
    cutoff = fit.cutoff()
    assert (cutoff["cutoff"] == 0.1).all()
    assert cutoff["sensitivity"].max() < 1


def test_tiger_and_macaque_overlap(real):
    data = real("kerinci_activity").query("zone == 2 and species in ['tiger', 'macaque']")
    fits = sm.estimate_many(
        data.time_hours, "von_mises", by=data.species, k=2, units="hours", seed=1
    )
    overlap = sm.summarise(sm.overlap(fits["tiger"], fits["macaque"])).iloc[0]
    assert 0.32 < overlap["mean"] < 0.53
    assert overlap["lower"] < 0.42 < overlap["upper"]


def test_two_crossing_lines_are_those_of_mixtools(real, real_reference):
    table, expected = real("co2_gnp"), real_reference["studies"]["co2_gnp"]
    mle = sm.maximum_likelihood("CO2", "normal", k=2, data=table, formula="mu ~ GNP")
    assert mle.log_likelihood == approx(expected["loglik"], abs=1e-5)
    for j in range(2):
        slope = mle.params[f"mu_{j}[GNP]"]
        found = (
            mle.params[f"mu_{j}"] - slope * table.GNP.mean(),
            slope,
            *mle.params[[f"sd_{j}", f"p_{j}"]],
        )
        assert found == approx(
            [expected[key][j] for key in ("intercept", "slope", "sd", "p")], abs=1e-4
        )


def test_both_periwinkle_models(real, real_reference):
    table, expected = real("periwinkles"), real_reference["studies"]["periwinkles"]
    options = {"data": table, "units": "degrees", "resolution": 0}
    for name, own in expected.items():
        mle = sm.maximum_likelihood(
            "direction_deg", "von_mises", formula=name.replace("_on_", " ~ "), **options
        )
        assert mle.log_likelihood + 31 * np.log(180 / np.pi) == approx(
            own["loglik_per_radian"], abs=1e-5
        )
        found = mle.params
        if name == "mu_on_distance":
            keys = "mu_deg_at_mean_distance", "kappa", "slope_deg"
        else:
            keys = "mu_deg", "log_kappa_at_0", "slope"
            found["kappa"] = (
                np.log(found["kappa"]) - found["kappa[distance]"] * table.distance.mean()
            )
        assert list(found) == approx([own[key] for key in keys], abs=1e-4)


def test_working_memory_by_set_size_and_person(real, real_reference):
    study, terms = (
        real_reference["studies"]["wm_oberauer_lin2017"],
        "0 + C(set_size) + (0 + C(set_size) || id)",
    )
    options = {"uniform": True, "fixed": {"mu": 0}, "formula": [f"kappa ~ {terms}", f"p ~ {terms}"]}
    fit = sm.estimate("error", "von_mises", data=real("wm_oberauer_lin2017"), seed=1, **options)
    own, expected = fit.at(set_size=[2, 4, 6, 8]).parameters(), study["with_guessing"]
    for name, draws in (("log_kappa", np.log(own["kappa"])), ("p_0", own["p_0"])):
        assert ((draws.mean() - expected[name]["mean"]).abs() / expected[name]["sd"] < 0.3).all()
    printed = study["printed_by_bmm"]
    assert ((np.log(own["kappa"]).mean() - printed["log_kappa"]).abs() / printed["sd"] < 0.3).all()


def test_parvovirus_by_age_follows_the_laboratorys_results(real):
    table = real("sero_parvovirus_belgium")
    fit = sm.estimate(
        "antibody_u_ml", "lognormal", k=2, data=table, formula="p ~ s(age_years) + sex", seed=1
    )
    assert fit.diagnostics.reruns == 0
    found = fit.prevalence(by="age_group_years").mean()
    results = (table.cutoff_result == "positive").groupby(table.age_group_years)
    assert ((found - results.mean()).abs() < SIGMAS * results.sem() + 0.01).all()


@pytest.mark.parametrize(
    ("name", "column", "k"), [("barolo_phenols", "phenols", 1), ("enzyme", "activity", 2)]
)
def test_skew_normals_are_those_of_scipy(name, column, k, real, real_reference):
    y, expected = real(name)[column], real_reference["studies"][name]
    mle = sm.maximum_likelihood(y, "skew_normal", k=k, resolution=0)
    assert mle.log_likelihood == approx(expected["loglik"], abs=1e-5)
    for key in {"mu", "sd", "skew", "p_1"} & set(expected):
        assert list(mle.params.filter(regex=f"^{key}")) == approx(np.ravel(expected[key]), abs=1e-4)
    fit = sm.estimate(y, "skew_normal", k=k, seed=1)
    assert fit.diagnostics.ok
    assert_covers(fit, mle.params, sds=2)
