"""Densities, simulation and closed-form answers, none of which needs Stan."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, special, stats
from support import CASES, CIRCULAR, REFERENCE, SIGMAS

import stanmix as sm
from stanmix.model.families import FAMILIES

DEFAULT = {"mu": [0, 3], "sd": [0.5, 1]}


def support_of(family):
    wide = {"lognormal": (0, 2000), "student_t": (-25, 25)}
    return (-np.pi, np.pi) if family in CIRCULAR else wide.get(family, (-9, 15))


@pytest.mark.parametrize("family", CASES)
def test_density_integrates_to_one_and_to_the_cdf(family):
    mixture, (low, high) = sm.Mixture(family, p=0.3, **CASES[family]), support_of(family)
    assert integrate.quad(mixture.pdf, low, high, points=[0.5, 3], limit=200)[0] == approx(1)
    for y in (0.4, 1.0, 3.0):
        assert mixture.cdf(y) == approx(integrate.quad(mixture.pdf, low, y)[0], abs=1e-8)
    assert mixture.cdf([low, high]) == approx([0, 1], abs=1e-9)


@pytest.mark.parametrize("family", CASES)
def test_simulator_follows_the_cdf(family):
    simulation = sm.simulate(family, 20_000, p=0.3, seed=1, **CASES[family])
    assert stats.kstest(simulation.data.y, simulation.mixture.cdf).pvalue > 1e-4
    assert simulation.data.component.mean() == approx(0.3, abs=SIGMAS * np.sqrt(0.21 / 20_000))


@pytest.mark.parametrize(
    ("family", "spread", "width"),
    [("von_mises", {"kappa": kappa}, (kappa + 1) ** -0.5) for kappa in (0, 0.01, 3, 60, 800, 1e6)]
    + [("wrapped_cauchy", {"rho": rho}, 1 - rho) for rho in (0, 0.5, 0.99, 0.9999)],
)
def test_circular_families_are_stable_at_every_concentration(family, spread, width):
    mixture = sm.Mixture(family, mu=3.1, **spread)
    for low, high in width * np.array([(-0.5, 2), (0.1, 0.11), (1, 3), (-3, 3)]):
        expected = integrate.quad(mixture.pdf, 3.1 + low, 3.1 + high, epsrel=1e-11)[0]
        assert mixture.mass(3.1 + low, 3.1 + high) == approx(expected, rel=1e-7)
    assert mixture.mass(0, 2 * np.pi) == approx(1, abs=1e-9)
    assert np.isfinite(mixture.logpdf(np.linspace(-4, 4, 50))).all()
    assert stats.kstest(mixture.sample(3000, seed=1), mixture.cdf).pvalue > 1e-4


def test_known_circular_densities():
    narrow = sm.Mixture("von_mises", mu=0, kappa=800)
    assert narrow.pdf(0.1) == approx(0.207327, abs=1e-6)
    assert narrow.logpdf(np.pi) == approx(-1597.577, abs=1e-3)
    assert sm.Mixture("von_mises", mu=3.13, kappa=200).logpdf(-3.13) == approx(1.67584, abs=1e-5)
    assert sm.Mixture("von_mises", mu=1, kappa=0).pdf(2) == approx(1 / (2 * np.pi))
    assert sm.Mixture("wrapped_cauchy", mu=1, rho=0).pdf(2) == approx(1 / (2 * np.pi))
    assert sm.Mixture("wrapped_cauchy", mu=np.pi / 2, rho=0.7).pdf(0.1) == approx(
        0.060115, abs=1e-6
    )
    printed = REFERENCE["wrapped_cauchy_density"]
    mixture = sm.Mixture("wrapped_cauchy", mu=printed["mu_rad"], rho=printed["rho"])
    assert mixture.pdf(printed["x_rad"]) == approx(printed["printed"], abs=1e-7)


def test_densities_are_per_unit_of_y():
    radians = sm.Mixture("von_mises", mu=np.pi / 2, kappa=3).pdf(np.pi / 4)
    hours = sm.Mixture("von_mises", mu="06:00", kappa=3)
    assert hours.pdf("03:00") == approx(radians * np.pi / 12)
    axes = sm.Mixture("von_mises", mu=45, kappa=3, units=sm.Circle(period=180))
    assert axes.pdf(22.5 + 180) == approx(radians * np.pi / 90)
    y = [-1, 0, 0.5, 7]
    lognormal = sm.Mixture("lognormal", mu=1, sd=0.5)
    assert lognormal.pdf(y) == approx(stats.lognorm(0.5, scale=np.e).pdf(y))


def test_a_uniform_component_can_be_given_three_ways():
    expected = 0.8 * stats.vonmises(4).pdf(1) + 0.2 / (2 * np.pi)
    for weights in (
        {"uniform": 0.2},
        {"uniform": True, "p": [0.8, 0.2]},
        {"uniform": True, "p": 0.8},
    ):
        mixture = sm.Mixture("von_mises", mu=0, kappa=4, **weights)
        assert mixture.pdf(1) == approx(expected)
    assert list(mixture.membership([1])) == [0, "uniform"]
    assert list(mixture.params.index) == ["mu", "kappa", "p_0", "p_uniform"]


def test_overlap_and_activity_level():
    a, b = (sm.Mixture("von_mises", mu=mu, kappa=2, units="hours") for mu in (21, 3))
    assert sm.overlap(a, b) == approx(0.34456, abs=1e-5)
    assert a.activity_level() == approx(0.30851, abs=1e-5)
    assert sm.Mixture("von_mises", uniform=True).activity_level() == approx(1)
    low, high = (sm.Mixture("normal", mu=mu, sd=2) for mu in (0, 3))
    assert sm.overlap(low, high) == approx(2 * stats.norm.cdf(-0.75), abs=1e-5)
    with pytest.raises(ValueError, match="different scales"):
        sm.overlap(a, low)


def test_mass_runs_across_midnight():
    night = sm.Mixture("von_mises", mu=0, kappa=2, units="hours")
    assert night.mass("18:00", "06:00") == approx(1 - 2 * stats.vonmises(2).cdf(-np.pi / 2))
    assert night.mass(18, 6) + night.mass(6, 18) == approx(1)
    assert (night.mass(0, 24), night.mass(5, 5)) == approx((1, 0))


def test_cutoff_of_the_default_mixture():
    even = sm.Mixture("normal", p=0.5, **DEFAULT).cutoff()
    assert even["cutoff"] == approx(1.11237, abs=1e-5)
    assert even["sensitivity"] == approx(stats.norm(3).sf(1.11237), abs=1e-5)
    assert even["specificity"] == approx(stats.norm(0, 0.5).cdf(1.11237), abs=1e-5)
    rare = sm.Mixture("normal", p=0.1, **DEFAULT)
    assert rare.cutoff()["cutoff"] == approx(1.43453, abs=1e-5)
    assert rare.cutoff(specificity=0.99)["cutoff"] == approx(stats.norm(0, 0.5).ppf(0.99))
    assay = sm.Mixture("lognormal", p=0.5, **DEFAULT)
    assert assay.cutoff()["cutoff"] == approx(np.exp(1.11237), abs=1e-4)


def test_membership_far_out():
    upper = sm.Mixture("normal", **DEFAULT).membership([-4, 50, 1e6])[1]
    assert list(upper) == approx([0.9989, 1, 1], abs=1e-4)


def test_far_upper_tail_keeps_its_precision():
    ends = np.array([10.0]), np.array([np.inf])
    assert FAMILIES["normal"].log_mass(*ends, 0.0, 1.0) == approx(-53.231, abs=1e-3)


def test_peaks():
    two = sm.Mixture("von_mises", mu=[0, 180], kappa=8, units="degrees").peaks()
    assert sorted((two.position + 90) % 360) == approx([90, 270], abs=1e-3)
    merged = sm.Mixture("normal", mu=[0, 1], sd=1).peaks()
    assert list(merged.position) == approx([0.5], abs=1e-4)
    assert sm.Mixture("lognormal", mu=1, sd=0.5).peaks().position[0] == approx(np.exp(0.75), 1e-5)
    assert sm.Mixture("von_mises", uniform=True).peaks().empty


def test_groups_in_a_mixture():
    mixture = sm.Mixture("normal", p={"young": 0.2, "old": [0.4, 0.6]}, **DEFAULT)
    assert mixture.prevalence(by_group=True).to_dict() == approx({"young": 0.2, "old": 0.6})
    assert mixture.prevalence(weights={"young": 3, "old": 1}) == approx(0.3)
    young = sm.Mixture("normal", p=0.2, **DEFAULT)
    assert mixture.pdf(1, group="young") == approx(young.pdf(1))
    pd.testing.assert_frame_equal(mixture.membership([1], ["young"]), young.membership([1]))


def test_the_preset_simulator_honours_its_arguments():
    default = sm.simulate_mixture_of_two_normals(seed=1)
    assert list(default.data) == ["y", "d", "group"]
    assert len(default.data) == 500
    expected = {"mu_0": 0, "mu_1": 3, "sd_0": 0.5, "sd_1": 1, "p": 0.5, "sd_groups": 1}
    assert default.params.head(6).to_dict() == expected
    uneven = sm.simulate_mixture_of_two_normals(10_000, ["a", "b"], [0.9, 0.1], mu_0=5, seed=1)
    assert (uneven.data.group == "a").mean() == approx(0.9, abs=SIGMAS * 0.003)
    assert uneven.params["mu_1"] == 8
    in_a = uneven.data.d[uneven.data.group == "a"]
    assert in_a.mean() == approx(uneven.params["p_for_a"], abs=SIGMAS * 0.5 / np.sqrt(9000))


def test_simulated_group_effects_have_sd_groups_on_the_logit_scale():
    truth = sm.simulate_mixture_of_two_normals(10, range(4000), p=0.2, sd_groups=1.5, seed=1).params
    logits = special.logit(truth.filter(like="_for_"))
    assert stats.kstest(logits, stats.norm(special.logit(0.2), 1.5).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mu": 0, "sd": 0}, "must be positive"),
        ({"mu": 0, "kappa": 1}, "takes `mu` and `sd`"),
        ({"mu": [0, 1], "sd": [1, 2, 3]}, "one for each"),
        ({"mu": [0, 1], "sd": 1, "p": [0.5, 0.6]}, "summing to 1"),
        ({"mu": np.nan, "sd": 1}, "finite"),
        ({"mu": 0, "sd": 1, "units": "degrees"}, "circular"),
        ({"mu": range(9), "sd": 1}, "number of components"),
        ({"mu": ["<1", 3], "sd": 1}, "`mu` must hold exact values"),
        ({"mu": [0, 1], "sd": 1, "p": {1: 0.2, "1": 0.3}}, "`p` must list each label once"),
        ({"mu": [0, 1], "sd": 1, "p": {"a": 0.2, None: 0.3}}, "`p` has a missing label"),
    ],
)
def test_impossible_mixtures_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sm.Mixture("normal", **arguments)


def test_a_lone_uniform_component_has_all_the_weight():
    assert repr(sm.Mixture("von_mises", uniform=1.0)) == "Mixture('von_mises', uniform=True)"
    with pytest.raises(ValueError, match="other components must have the rest"):
        sm.Mixture("von_mises", uniform=0.3)


@pytest.mark.parametrize(
    ("units", "forms"),
    [("hours", "time such as .18:00"), ("compass", "compass point"), ("degrees", "number, in")],
)
def test_an_unreadable_bound_is_told_the_forms_that_it_may_take(units, forms):
    mixture = sm.Mixture("von_mises", mu=6, kappa=2, units=units)
    with pytest.raises(ValueError, match=rf"`lower` must be a single .*{forms}.*got 'sunset'\.$"):
        mixture.mass("sunset", 4)
    with pytest.raises(ValueError, match=r"set them to missing\.$"):
        mixture.pdf([6, "sunset"])


def test_a_range_may_be_open_in_any_precision():
    assert sm.Mixture("normal", mu=0, sd=1).mass(np.float32("-inf"), 0) == approx(0.5)


@pytest.mark.parametrize(
    ("groups", "frequencies", "message"),
    [
        (None, [1], "needs `groups`"),
        (["a", "b"], [1], "a number for each of the 2 groups"),
        (["a", "b"], {"a": 1}, "lacks the group 'b'"),
        (["a", "b"], [0, 0], "not all 0"),
        (["a", None], None, "`groups` has a missing label"),
    ],
)
def test_impossible_groups_are_not_simulated(groups, frequencies, message):
    with pytest.raises(ValueError, match=message):
        sm.simulate("normal", 5, mu=[0, 3], sd=1, groups=groups, group_frequencies=frequencies)
