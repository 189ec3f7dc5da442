"""Circular fits: reference figures, the seam, labels and the four treatments of kappa."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from support import (
    CASES,
    CIRCULAR,
    REFERENCE,
    SIGMAS,
    assert_covers,
    assert_density_matches,
    assert_maximum_matches,
    assert_same_posterior,
    assert_single_estimates_match,
    generator,
    mcse,
    sd_error,
    simulated,
    wrapped,
)

import stanmix as sm

ONE = simulated("sim_vonmises").angle_rad


@pytest.mark.parametrize("name", REFERENCE["single"])
def test_single_estimates_match_r(name):
    assert_single_estimates_match(simulated(name).angle_rad, REFERENCE["single"][name])


def test_the_printed_von_mises_estimate():
    assert list(sm.maximum_likelihood(ONE, "von_mises").params) == approx(
        [0.8028, 13.8548], abs=5e-5
    )


@pytest.mark.parametrize("name", REFERENCE["circular_maxima"])
@pytest.mark.parametrize("family", CIRCULAR)
def test_mixture_maxima_match_r(name, family):
    expected = REFERENCE["circular_maxima"][name][family.replace("_", "")]
    assert_maximum_matches(simulated(name).angle_rad, family, expected)


@pytest.mark.parametrize("name", REFERENCE["posterior_density"])
def test_posterior_density_matches_the_reference(name):
    assert_density_matches(simulated(name).angle_rad, REFERENCE["posterior_density"][name], seed=1)


def test_the_printed_wrapped_cauchy_posterior():
    summary = sm.estimate(
        simulated("sim_wrappedcauchy").angle_rad, "wrapped_cauchy", seed=1
    ).summary()
    for source in REFERENCE["wrapped_cauchy_posterior"].values():
        expected = pd.DataFrame(source).T.set_axis(["mu", "rho"])
        error = np.hypot(mcse(summary), expected.get("mc_error", 0))
        assert ((summary["mean"] - expected["mean"]).abs() < SIGMAS * error).all()
        assert ((summary["sd"] - expected["sd"]).abs() < SIGMAS * sd_error(summary)).all()


@pytest.mark.parametrize(
    ("name", "family", "fixed", "priors"),
    [
        ("sim_vonmises_mixture", "von_mises", {"kappa_0": 10, "kappa_1": 5}, {}),
        ("sim_wrappedcauchy_mixture", "wrapped_cauchy", {}, {"rho": (0, 1)}),
    ],
)
def test_the_printed_memberships(name, family, fixed, priors):
    priors = priors | {"p": stats.beta(0.5, 0.5)}
    fit = sm.estimate(simulated(name).angle_rad, family, k=2, fixed=fixed, priors=priors, seed=1)
    assert list(fit.membership()[1][1:]) == approx(REFERENCE["printed_memberships"][name], abs=0.05)


@pytest.mark.parametrize("family", CIRCULAR)
@pytest.mark.parametrize("angle", [np.pi - 0.8, 4.5, -0.8])
def test_rotating_the_data_rotates_the_means_and_nothing_else(family, angle):
    data = sm.simulate(
        family, 300, p=0.7, groups=list("abc"), sd_groups=0.3, seed=1, **CASES[family]
    ).data

    def draws(turn, seed):
        fit = sm.estimate(wrapped(data.y + turn), family, k=2, groups=data.group, seed=seed)
        table = fit.draws.copy()
        if abs(wrapped(table["mu_0"].mean() - turn - CASES[family]["mu"][0])) > 1:
            swap = str.maketrans("01", "10")
            table = table.rename(columns=lambda name: name.translate(swap))[list(table)]
        for name, truth in zip(("mu_0", "mu_1"), CASES[family]["mu"], strict=True):
            assert np.ptp(table[name]) < 1.5
            table[name] = wrapped(table[name] - turn - truth)
        return table

    assert_same_posterior(draws(0, 1), draws(angle, 2))


def test_data_on_the_seam():
    y = [170, 175, 178, -178, -175, -170]
    described = sm.describe(y, "degrees")
    assert described[["mean", "resultant_length"]].tolist() == approx([180, 0.99346], abs=1e-5)
    assert list(sm.maximum_likelihood(y, "von_mises", units="degrees").params) == approx(
        [180, 76.757], abs=1e-3
    )
    row = sm.estimate(np.radians(y), "von_mises", seed=1).summary().loc["mu"]
    assert -np.pi <= row["mean"] < np.pi
    assert row["lower"] < np.sign(row["mean"]) * np.pi < row["upper"] < row["lower"] + 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_component_on_the_seam_keeps_its_number(seed):
    truth = sm.simulate(
        "von_mises", 500, mu=[90, 180], kappa=10, p=[0.3, 0.7], units="degrees", seed=1
    )
    fit = sm.estimate(wrapped(truth.data.y, 360), "von_mises", k=2, units="degrees", seed=seed)
    assert fit.summary().r_hat.max() < 1.01
    assert_covers(fit, truth.params)


def test_kappa_reaches_the_thousands():
    y = [89, 89.5, 90, 90.5, 91]
    assert sm.maximum_likelihood(y, "von_mises", units="degrees").params["kappa"] == approx(
        6566, abs=1
    )
    kappa = sm.estimate(y, "von_mises", units="degrees", seed=1).summary().loc["kappa"]
    assert kappa["median"] > 1000
    assert kappa["upper"] > 6566


def test_no_preferred_direction_is_said():
    y = [0, 90, 180, 270]
    described = sm.describe(y, "degrees")
    assert np.isnan(described["mean"])
    assert described["rayleigh_p"] == approx(1)
    assert "no preferred direction" in str(sm.maximum_likelihood(y, "von_mises", units="degrees"))
    assert "no preferred direction" in str(sm.estimate(y, "von_mises", units="degrees", seed=1))


def test_the_rayleigh_test_has_its_nominal_size():
    rng = generator(1)
    p_values = [sm.describe(rng.uniform(-3.14, 3.14, 15))["rayleigh_p"] for _ in range(400)]
    assert stats.kstest(p_values, "uniform").pvalue > 1e-4


def test_kappa_on_a_grid_has_the_exact_marginal():
    fit = sm.estimate(ONE, "von_mises", priors={"kappa": stats.randint(1, 41)}, seed=1)
    grid, length = np.arange(1, 41), abs(np.exp(1j * ONE.to_numpy()).sum())
    log_marginal = np.log(special.i0e(grid * length) / special.i0e(grid) ** 100) + grid * (
        length - 100
    )
    summary = fit.summary()
    assert set(fit.draws["kappa"]) <= set(grid)
    expected = grid @ special.softmax(log_marginal)
    assert summary["mean"]["kappa"] == approx(expected, abs=SIGMAS * mcse(summary)["kappa"])


def test_a_known_kappa_gives_a_von_mises_posterior():
    kappa = sm.maximum_likelihood(ONE, "von_mises").params["kappa"]
    summary = sm.estimate(ONE, "von_mises", fixed={"kappa": kappa}, seed=1).summary()
    vector = np.exp(1j * ONE.to_numpy()).sum()
    assert list(summary.index) == ["mu"]
    assert summary["mean"]["mu"] == approx(np.angle(vector), abs=SIGMAS * mcse(summary)["mu"])
    assert summary["sd"]["mu"] == approx(
        (kappa * abs(vector)) ** -0.5, abs=SIGMAS * sd_error(summary)["mu"]
    )


@pytest.mark.parametrize("family", CIRCULAR)
def test_a_fixed_target_plus_guessing(family):
    spread = {name: values[0] for name, values in CASES[family].items() if name != "mu"}
    simulation = sm.simulate(family, 600, mu=0, uniform=0.3, seed=1, **spread)
    fit = sm.estimate(simulation.data.y, family, fixed={"mu": 0}, uniform=True, seed=1)
    assert list(fit.draws) == [*spread, "p_0", "p_uniform"]
    assert list(fit.membership()) == [0, "uniform"]
    assert_covers(fit, simulation.params.drop("mu"))


def test_the_plain_uniform_has_no_parameters():
    fit = sm.estimate(ONE, "von_mises", k=0, uniform=True)
    assert fit.draws.shape == (4000, 0)
    assert fit.diagnostics.ok
    assert fit.density([1.0])["mean"][0] == approx(1 / (2 * np.pi))
    assert "uniform" in str(fit)


def test_an_arc_across_midnight_singles_out_its_component(clock_fit):
    y = clock_fit.observations.rows.y
    fit = sm.estimate(y, "von_mises", k=2, units="hours", priors={"mu_0": (22, 2)}, seed=1)
    assert fit.summary()["mean"]["mu_1"] == approx(6, abs=0.4)
    assert sm.posterior_mass_in_range(fit, "mu_0", ("23:00", "01:00")) == 1
    prior = (fit.sample_prior().draws - 22) % 24
    assert stats.kstest(prior["mu_0"], stats.uniform(0, 4).cdf).pvalue > 1e-4
    assert stats.kstest(prior["mu_1"], stats.uniform(0, 24).cdf).pvalue > 1e-4


def test_eight_components_with_equal_spread():
    simulation = sm.simulate(
        "von_mises", 1200, mu=np.arange(8) * 45 + 20, kappa=90, units="degrees", seed=1
    )
    fit = sm.estimate(
        simulation.data.y, "von_mises", k=8, equal_spread=True, units="degrees", seed=1
    )
    assert_covers(fit, {**simulation.params.filter(regex="^(mu|p)_"), "kappa": 90})


def test_clock_times_print_as_clock_times(clock_fit):
    row = next(
        line for line in str(clock_fit).splitlines() if line.startswith("mu_") and " 06:" in line
    )
    assert "min" in row
    assert "05:" in row
