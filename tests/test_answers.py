"""What a fit answers, against direct computation from its draws, and when it cautions."""

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from support import (
    CASES,
    SIGMAS,
    case_quantiles,
    default_quantiles,
    generator,
    quantiles,
    simulated,
)

import stanmix as sm
from stanmix.results.evidence import MISFIT, Evidence

DATA = simulated("sim_two_normals_groups")


def parts(draws, y, p):
    """(draws, rows) weighted densities of the lower and the upper component."""
    lower, upper = (
        stats.norm(draws[[f"mu_{j}"]].to_numpy(), draws[[f"sd_{j}"]].to_numpy()).pdf(y)
        for j in (0, 1)
    )
    return (1 - p) * lower, p * upper


def test_membership_is_the_mean_over_draws(mastiff_fit):
    draws = mastiff_fit.draws
    lower, upper = parts(draws, DATA.y_unitless, draws["p_for_" + DATA.group].to_numpy())
    expected = upper / (lower + upper)
    assert list(mastiff_fit.membership()[1]) == approx(expected.mean(axis=0), abs=1e-9)
    new = mastiff_fit.membership(DATA.y_unitless[:3], DATA.group[:3], draws=2)
    assert new[1].loc[3999].to_numpy() == approx(expected[3999, :3])
    with pytest.raises(ValueError, match="'Z'"):
        mastiff_fit.membership([1.0], ["Z"])


def test_many_new_rows_get_the_same_answers_as_a_few(mastiff_fit):
    y = generator(1).normal(1.5, 2, 30_000)
    many, few = mastiff_fit.membership(y), mastiff_fit.membership(y[:200])
    # Interpolating must add much less than the Monte Carlo error, which peaks between the means.
    by_draw = mastiff_fit.membership(np.linspace(0, 3, 31), draws=4000)[1].unstack()
    error = by_draw.std().max() / np.sqrt(4000)
    assert many[:200].to_numpy() == approx(few.to_numpy(), abs=error / 3)
    many, few = (mastiff_fit.density(values, by_group=False) for values in (y, y[:200]))
    assert many[:200].to_numpy() == approx(few.to_numpy(), abs=2e-4)


def test_density_bands_and_curves(mastiff_fit):
    y, draws = np.array([0.0, 1.3, 4.0]), mastiff_fit.draws
    expected = sum(parts(draws, y, draws[["p_for_C"]].to_numpy()))
    band = mastiff_fit.density(y)
    assert list(band) == ["y", "group", "mean", "lower", "upper"]
    band = band[band.group == "C"]
    assert list(band["mean"]) == approx(expected.mean(axis=0))
    assert list(band["lower"]) == approx(np.quantile(expected, 0.025, axis=0), rel=2e-3)
    curves = mastiff_fit.density(y, draws=7).query("group == 'C'")
    assert curves["density"].to_numpy() == approx(expected[curves.draw.unique()].ravel())


def test_prevalence_overall_by_group_and_weighted(mastiff_fit):
    by_group = mastiff_fit.prevalence(by_group=True)
    assert by_group["B"].equals(mastiff_fit.draws["p_for_B"])
    shares = DATA.group.value_counts(normalize=True)
    assert list(mastiff_fit.prevalence()) == approx(list(by_group @ shares))
    weights = {"A": 3, "B": 1, "C": 0, "D": 0, "E": 0}
    assert list(mastiff_fit.prevalence(weights=weights)) == approx(
        list(0.75 * by_group.A + 0.25 * by_group.B)
    )
    contrast = sm.summarise(by_group["B"] - by_group["D"]).iloc[0]
    assert list(contrast.index) == list(mastiff_fit.summary())
    assert contrast["lower"] < 0.8162 - 0.3407 < contrast["upper"]
    with pytest.raises(ValueError, match="lacks the group 'C'"):
        mastiff_fit.prevalence(weights={"A": 1, "B": 1})


def test_cutoff_and_mass_per_draw(mastiff_fit):
    draws, table, p = mastiff_fit.draws, mastiff_fit.cutoff(), mastiff_fit.prevalence()
    negative, positive = stats.norm(draws.mu_0, draws.sd_0), stats.norm(draws.mu_1, draws.sd_1)
    assert list(p * positive.pdf(table.cutoff)) == approx(
        list((1 - p) * negative.pdf(table.cutoff))
    )
    assert list(table.sensitivity) == approx(positive.sf(table.cutoff))
    assert list(mastiff_fit.cutoff(0.99).cutoff) == approx(negative.ppf(0.99))
    assert list(mastiff_fit.mass(2, np.inf)) == approx(
        list(p * positive.sf(2) + (1 - p) * negative.sf(2))
    )


def test_circular_answers_per_draw(clock_fit):
    level, night = clock_fit.activity_level(), clock_fit.mass("22:00", "02:00")
    other = sm.Mixture("von_mises", mu=3, kappa=1, units="hours")
    overlap, hours = sm.overlap(clock_fit, other), np.arange(0, 24, 0.001) + 0.0005
    for place in (0, 1500, 3999):
        row = clock_fit.draws.iloc[place]
        density = sum(
            row[f"p_{j}"]
            * stats.vonmises(row[f"kappa_{j}"]).pdf((hours - row[f"mu_{j}"]) * np.pi / 12)
            for j in (0, 1)
        ) * (np.pi / 12)
        assert level.iloc[place] == approx(density.mean() / density.max(), abs=1e-4)
        assert night.iloc[place] == approx(
            density[(hours > 22) | (hours < 2)].sum() / 1000, abs=1e-6
        )
        assert overlap.iloc[place] == approx(
            np.minimum(density, other.pdf(hours)).sum() / 1000, abs=1e-3
        )
    assert sm.overlap(clock_fit, clock_fit).to_numpy() == approx(1, abs=1e-3)


def test_peaks_have_intervals_and_probabilities(clock_fit):
    peaks = clock_fit.peaks()
    assert list(peaks.probability) == [1, 1]
    assert sorted((peaks.position + 3) % 24 - 3) == approx([-0.1, 6], abs=0.35)
    assert ((peaks.upper - peaks.lower).between(0.1, 1) & (peaks.lower < peaks.position)).all()
    # With means 2 sd apart, a second peak is just appearing.
    y = np.concatenate([stats.norm(mu).ppf((np.arange(1000) + 0.5) / 1000) for mu in (0, 2.1)])
    doubtful = sm.estimate(y, "normal", k=2, fixed={"p": 0.5}, equal_spread=True, seed=1)
    bimodal = (doubtful.draws.mu_1 - doubtful.draws.mu_0 > 2 * doubtful.draws.sd).mean()
    assert doubtful.peaks().probability.sum() == approx(1 + bimodal, abs=0.03)


def test_difference_takes_the_short_way_round():
    assert sm.difference(1, 23, "hours") == approx(2)
    assert sm.difference("N", "NE") == approx(-45)
    assert sm.difference(23.5, "01:00") == approx(-1.5)
    opposite = sm.difference(pd.Series([179.0, 181.0, 178.0]), 0, "degrees")
    assert list(opposite) == approx([179, 181, 178])


def test_predictions_follow_the_fit(mastiff_fit):
    new = mastiff_fit.predict(seed=1)
    assert new.group.value_counts().to_dict() == DATA.group.value_counts().to_dict()
    many = mastiff_fit.predict(50_000, seed=1)
    assert (many.y > 2).mean() == approx(
        mastiff_fit.mass(2, None).mean(), abs=SIGMAS * 0.5 / 50_000**0.5
    )
    assert list(mastiff_fit.predict(draws=3).groupby("draw").size()) == [500] * 3


def test_mastiffs_helpers(mastiff_fit):
    draws = mastiff_fit.draws
    pd.testing.assert_series_equal(sm.posterior_means(mastiff_fit), draws.mean())
    medians = sm.posterior_medians(mastiff_fit.to_arviz())
    pd.testing.assert_series_equal(medians[draws.columns], draws.median())
    assert list(sm.posterior_means([mastiff_fit, draws + 1])["p"]) == approx(
        draws.p.mean() + np.arange(2)
    )
    intervals = sm.posterior_intervals([mastiff_fit, mastiff_fit], prob=0.5)
    assert list(intervals.loc[(1, "p")]) == approx(list(draws.p.quantile([0.25, 0.75])))
    assert sm.posterior_mass_in_range(mastiff_fit, "p", (-np.inf, draws.p.median())) == approx(
        0.5, abs=1e-3
    )


def test_compare_equals_arvizs_loo(mastiff_fit):
    y = DATA.y_unitless[::-1].to_numpy()
    fits = {"one": sm.estimate(y, "normal", seed=1), "groups": mastiff_fit}
    table = sm.compare(fits)
    assert list(table.index) == ["groups", "one"]
    loos = {
        n: arviz_stats.loo(f.to_arviz(log_likelihood=True), pointwise=True) for n, f in fits.items()
    }
    for name, loo in loos.items():
        assert list(table.loc[name, ["elpd", "se", "p"]]) == approx(
            [loo.elpd, loo.se, loo.p], abs=0.02
        )
    gaps = loos["groups"].elpd_i.to_numpy() - loos["one"].elpd_i.to_numpy()[::-1]
    assert list(table.loc["one", ["elpd_diff", "dse"]]) == approx(
        [gaps.sum(), gaps.std() * 500**0.5], abs=0.02
    )
    with pytest.raises(ValueError, match="different data"):
        sm.compare(fits | {"fewer": sm.estimate(y[1:], "normal", seed=1)})


def test_compare_spans_families_and_the_plain_uniform(clock_fit):
    y, options = clock_fit.observations.rows.y, {"units": "hours", "seed": 1}
    table = sm.compare(
        {
            "uniform": sm.estimate(y, "von_mises", k=0, uniform=True, **options),
            "cauchy": sm.estimate(y, "wrapped_cauchy", k=2, **options),
            "right": clock_fit,
        }
    )
    assert list(table.index) == ["right", "cauchy", "uniform"]
    assert table.elpd["uniform"] == approx(-400 * np.log(24))


def test_compare_refuses_censoring_at_different_edges():
    y = default_quantiles().round(1)
    fits = {r: sm.estimate(y, "normal", limits=(0, None), resolution=r, seed=1) for r in (0, 0.1)}
    with pytest.raises(ValueError, match="same `resolution`"):
        sm.compare(fits)


def test_compare_on_many_rows_is_akaikes_criterion():
    y = sm.simulate("lognormal", 200_000, seed=1, **CASES["lognormal"]).data.y
    table = sm.compare({"two": sm.estimate(y, "lognormal", k=2, seed=1)})
    assert table.elpd["two"] == approx(
        sm.maximum_likelihood(y, "lognormal", k=2).log_likelihood - 5, abs=0.5
    )


def cautions(y, family="normal", **options):
    return " ".join(sm.estimate(y, family, seed=1, **options).diagnostics.cautions)


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_one_component_fitted_with_two_is_not_separated(seed):
    # Such a posterior climbs every rung of the repairs, so it is given few draws.
    assert "not separated" in cautions(generator(seed).normal(size=400), k=2, draws=100)


def test_skewed_negatives_are_a_poor_fit():
    rng = generator(1)
    assert "poor fit" in cautions(np.append(rng.gamma(1.5, 0.6, 1500), rng.normal(16, 1, 300)), k=2)


@pytest.mark.parametrize("mean", [0, 32, 203.3])
@pytest.mark.parametrize(("kappa", "step"), [(20_000, None), (20_000, 1), (300, 10)])
def test_a_narrow_peak_is_no_misfit(kappa, step, mean):
    y = mean + np.degrees(quantiles((stats.vonmises(kappa), 5000)))
    y = np.round(y / step) * step if step else y
    fit = sm.estimate(y % 360, "von_mises", units="degrees", resolution=step, seed=1)
    assert Evidence(fit.model, fit.observations, fit.posterior).misfit.p_value > MISFIT


def test_membership_that_turns_back_inside_the_data():
    assert "not monotone" in cautions(np.append(default_quantiles(), -4), k=2, fixed={"sd_0": 0.5})


def test_a_posterior_against_its_bound():
    assert "sd_1 is pressed against its bound of 0.9" in cautions(
        default_quantiles(), k=2, priors={"sd": (0, 0.9)}
    )


@pytest.mark.parametrize("family", CASES)
@pytest.mark.parametrize("n", [200, 4000])
def test_well_posed_fits_get_no_caution(family, n):
    # In a random sample, the lowest reading may truly be likelier in the wider component.
    y = case_quantiles(family, n // 2)
    assert cautions(y, family, k=2, groups=np.arange(n) % 4) == ""
