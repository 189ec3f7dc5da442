"""Densities of any shape on the circle, and curves that differ between rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from support import SIGMAS, assert_same_posterior, generator, quantiles, wrapped

import stanmix as sm
from stanmix.results import group_check

TRUTH = {
    "deer": sm.Mixture("von_mises", mu=[6, 19], kappa=[12, 5], p=[0.45, 0.55], units="hours"),
    "cat": sm.Mixture("von_mises", mu=23.5, kappa=2, units="hours"),
}


def hours(*parts):
    """Evenly spaced quantiles of each (hour, kappa, rows)."""
    each = [at + quantiles((stats.vonmises(kappa), n)) * 12 / np.pi for at, kappa, n in parts]
    return np.concatenate(each) % 24


DEER, CAT = hours((6, 12, 270), (19, 5, 330)), hours((23.5, 2, 300))
PHOTOS = pd.DataFrame({"time": [*DEER, *CAT], "species": ["deer"] * 600 + ["cat"] * 300})


def smooth(y, **options):
    return sm.estimate(y, "von_mises", k="smooth", **{"units": "hours", "seed": 1} | options)


def assert_near(draws, truth, sds=1.5):
    """Quantiles have no sampling error, so only the prior's pull parts a fit from the truth."""
    assert abs(draws.mean() - truth) < sds * draws.std(), (draws.mean(), draws.std(), truth)


@pytest.fixture(scope="module")
def deer():
    return smooth(DEER)


@pytest.fixture(scope="module")
def both():
    return smooth("time", data=PHOTOS, groups="species")


@pytest.mark.parametrize("ends", [(5, 7), (8, 16), (17, 19), (21, 4)])
def test_masses_are_right_and_about_as_sure_as_counts(deer, ends):
    truth, found = TRUTH["deer"].mass(*ends), deer.mass(*ends)
    binomial = np.sqrt(truth * (1 - truth) / len(DEER))
    assert abs(found.mean() - truth) < binomial
    assert 0.6 < found.std() / binomial < 1.1


def test_peaks_print_as_clock_times_and_stay_numeric_in_tables(deer):
    peaks = deer.peaks().query("probability > 0.5")
    assert list(peaks["position"]) == approx([6, 19], abs=0.15)
    assert "No problems or cautions" in str(deer)
    line = str(deer).split("Peaks, with 95% intervals\n")[1].splitlines()[0]
    assert line.count(":") == 6
    assert "Activity level" in line


@pytest.mark.parametrize("answer", ["activity_level", "mean_direction", "resultant_length"])
def test_each_answer_by_group_is_that_groups_own(both, answer):
    by_level = getattr(both, answer)(by="species")
    for name, truth in TRUTH.items():
        assert_near(by_level[name], getattr(truth, answer)())
        assert list(getattr(both.at(group=name), answer)()) == approx(list(by_level[name]))


def test_a_broad_peak_beside_sharp_ones_is_still_one_peak(both):
    peaks = both.peaks(by="species").query("probability > 0.5")
    assert peaks.groupby("species").size().to_dict() == {"cat": 1, "deer": 2}


def test_overlap_comes_as_draws_for_each_pair(both):
    pairs = sm.overlap(both, by="species")
    assert list(pairs) == [("cat", "deer")]
    assert_near(pairs["cat", "deer"], sm.overlap(*TRUTH.values()))
    views = sm.overlap(both.at(group="cat"), both.at(group="deer"))
    assert list(views) == approx(list(pairs["cat", "deer"]))


@pytest.mark.parametrize("turn", [0.21, 5.77, 17.9])
def test_rotating_the_data_rotates_the_answers(deer, turn):
    def answers(fit, by):
        ends = (5 + by) % 24, (7 + by) % 24
        direction = (fit.mean_direction() - by + 12) % 24
        return pd.concat([fit.mass(*ends), fit.activity_level(), direction], axis=1)

    assert_same_posterior(answers(smooth((DEER + turn) % 24, seed=2), turn), answers(deer, 0))


@pytest.mark.parametrize(
    ("units", "period"), [("radians", 2 * np.pi), ("compass", 360), (sm.Circle(180), 180)]
)
def test_units_change_nothing(deer, units, period):
    fit = smooth(DEER * period / 24, units=units, seed=2)
    assert_same_posterior(fit.mass(period * 5 / 24, period * 7 / 24), deer.mass(5, 7))
    assert ("°" in str(fit)) == (period > 7)


def test_hourly_counts_give_the_masses_of_the_times(deer):
    counts = np.bincount(DEER.astype(int), minlength=24)
    fit = smooth(np.arange(24), counts=counts, rounding="down", seed=2)
    assert_near(fit.mass(5, 7), deer.mass(5, 7).mean(), sds=0.5)
    assert_same_posterior(
        fit.mass(5, 7), smooth(np.floor(DEER), rounding="down", seed=3).mass(5, 7)
    )


@pytest.mark.parametrize("minutes", [10, 2, 0.2])
def test_the_grid_resolves_a_narrow_peak(minutes):
    kappa = (720 / np.pi / minutes) ** 2
    fit = smooth(hours((6.1, kappa, 200), (14, 1, 400)))
    truth = sm.Mixture("von_mises", mu=[6.1, 14], kappa=[kappa, 1], p=[1 / 3, 2 / 3], units="hours")
    ends = 6.1 - minutes / 60, 6.1 + minutes / 60
    assert_near(fit.mass(*ends), truth.mass(*ends))
    assert fit.diagnostics.ok


def test_two_samples_of_one_population_do_not_look_different():
    reached, preferred, rng = 0, 0, generator(1)
    for _ in range(pairs := 7):
        y = TRUTH["deer"].sample(200, seed=rng)
        fits = {"apart": smooth(y, groups=np.arange(200) % 2, draws=500), "one": smooth(y)}
        reached += sm.overlap(fits["apart"]).quantile(0.975).item() >= 0.97
        gap, error = sm.compare(fits).loc["one", ["elpd_diff", "dse"]]
        preferred += gap > max(2 * error, 4)
    assert reached > pairs / 2
    assert preferred <= 1


def test_a_curve_follows_a_continuous_covariate():
    day = np.tile(np.arange(10), 60)
    table = pd.DataFrame({"day": day, "time": (hours((23, 4, 600)) + 0.3 * day) % 24})
    fit = smooth("time", data=table, formula="shape ~ day")
    directions = fit.at(day=[1, 8]).mean_direction(by="day")
    assert_near(sm.difference(directions[8], directions[1], "hours"), 2.1)


def test_a_new_site_is_less_sure_than_a_seen_one():
    table = pd.DataFrame({"site": np.repeat(list("abcd"), 100)})
    table["time"] = hours(*[(at, 2, 100) for at in (20, 22, 0, 2)])
    fit = smooth("time", data=table, formula="shape ~ (1 | site)")
    assert fit.at(site="new").mass(18, 23).std() > 2 * fit.at(site="b").mass(18, 23).std()


def test_groups_on_the_line_have_their_own_curves():
    parts = stats.gamma(3), stats.norm(5, 1)
    y = quantiles(*[(one, 400) for one in parts])
    fit = sm.estimate(y, "normal", k="smooth", groups=np.repeat([0, 1], 400), seed=1)
    for group, one in enumerate(parts):
        assert_near(fit.mass(None, 4, by_group=True)[group], one.cdf(4))


def test_a_narrow_group_on_the_line_is_not_blurred():
    parts = stats.norm(0, 1), stats.norm(10, 0.2), stats.norm(50, 5)
    y = quantiles(*[(one, 500) for one in parts])
    fit = sm.estimate(y, "normal", k="smooth", groups=np.arange(1500) // 500, draws=500, seed=1)
    assert_near(fit.mass(9.8, 10.2, by_group=True)[1], 2 * stats.norm.cdf(1) - 1)


@pytest.mark.parametrize("family", ["von_mises", "normal"])
def test_one_odd_group_among_many_alike_keeps_its_own_curve(family):
    y = 12 + quantiles(*[(stats.norm(0, 3), 300)] * 10, (stats.norm(0, 1), 40))
    options = {"units": "hours"} if family == "von_mises" else {}
    groups = np.arange(len(y)) // 300
    fit = sm.estimate(y, family, k="smooth", groups=groups, draws=500, seed=1, **options)
    assert_near(fit.mass(11, 13, by_group=True)[10], 2 * stats.norm.cdf(1) - 1, sds=2)


def test_effects_show_each_groups_own_mean_vector(both):
    for what in ("mean_direction", "resultant_length"):
        layers = sm.plot_effect(both, what).layers
        drawn = next(x for layer in layers if "upper" in (x := layer._data))
        expected = getattr(both, what)(by="species")
        gaps = wrapped(drawn["y"] - expected.median().to_numpy(), 24)
        assert (np.abs(gaps) < 0.3 * expected.std()).all()
    with pytest.raises(ValueError, match="mean_direction"):
        sm.plot_effect(both, "mu")


def test_new_rows_follow_their_groups_curve(both):
    rows = both.predict(30_000, seed=1).query("group == 'cat'")
    expected = both.mass(1, 5, by_group=True)["cat"].mean()
    assert rows["y"].between(1, 5).mean() == approx(expected, abs=SIGMAS * 0.5 / np.sqrt(len(rows)))


def test_a_saved_fit_gives_the_same_answers(both, tmp_path):
    both.save(tmp_path / "fit.nc")
    again = sm.load(tmp_path / "fit.nc")
    assert str(again) == str(both)
    pd.testing.assert_frame_equal(sm.overlap(again), sm.overlap(both))
    assert again.stan_data() == both.stan_data()


def test_the_prior_prefers_no_hour(both):
    prior = both.sample_prior().mass(3, 9, by_group=True)
    assert ((prior.mean() - 0.25).abs() < SIGMAS * prior.sem()).all()


def test_a_curve_that_leaves_out_a_real_difference_is_refused():
    fit = smooth("time", data=PHOTOS)
    with pytest.raises(ValueError, match=r'formula="shape ~ C\(species\)"'):
        fit.mass(5, 7, by="species")
    halves = smooth("time", data=PHOTOS.assign(half=np.arange(900) % 2))
    assert halves.mass(5, 7, by="half").shape == (4000, 2)


def test_groups_that_do_share_components_are_not_refused():
    y = hours((6, 12, 200), (19, 5, 100), (6, 12, 50), (19, 5, 250))
    fit = sm.estimate(y, "von_mises", k=2, groups=np.arange(600) // 300, units="hours", seed=1)
    assert list(fit.mass(0, 12, by_group=True).mean()) == approx([2 / 3, 1 / 6], abs=0.02)
    assert len(fit.peaks(by="group")) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "shift ~ species"}, "shape"),
        ({"formula": "kappa ~ species"}, "shape"),
        ({"uniform": True}, "flat background"),
        ({"opposite": True}, "k=2"),
        ({"non_targets": "time"}, "non_targets"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        smooth("time", data=PHOTOS, **options)


def test_shape_needs_a_smooth_fit():
    with pytest.raises(ValueError, match='k="smooth"'):
        sm.estimate("time", "von_mises", k=2, data=PHOTOS, units="hours", formula="shape ~ species")


def test_a_few_rows_in_a_thin_tail_contradict_nothing():
    """Among 100 levels of 10 rows, drawn from the very model that they are checked against."""
    rng, x = generator(1), np.linspace(-np.pi, np.pi, 48, endpoint=False)
    shares = stats.vonmises.pdf(x, 5) / stats.vonmises.pdf(x, 5).sum()
    harmonics = np.exp(1j * np.outer(x, [1, 2, 3])).view(float)
    expected, sizes, every = np.tile(shares, (100, 1)), np.full(100, 10), np.ones(100, bool)

    def worst(counts):
        return group_check._worst(counts / 10 - shares, expected, harmonics, sizes, every)

    counts = rng.multinomial(10, shares, (200, 100))
    # At the stated chance of 2 in 1,000, more than 5 would happen once in 250,000 runs.
    assert sum(worst(one) is not None for one in counts) <= 5
    counts[0, 7] = rng.multinomial(10, np.roll(shares, 16))
    assert worst(counts[0]) == 7
