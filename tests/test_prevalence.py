"""`estimate_prevalence`, and what it and ordinary fits say of their own grounds.

Most data are quantiles, whose counts are exact. An estimate may then miss by one binomial sd.
"""

import re

import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from pytest import approx
from scipy import stats
from support import SIGMAS, assert_same_posterior, generator, quantiles
from test_plots import curve, drawn_text, table, tables

import stanmix as sm

SKEWED = stats.lognorm(0.5)
SURVEY = quantiles((SKEWED, 1400), (stats.norm(9, 1), 600))


def binomial_sd(share, rows):
    return np.sqrt(share * (1 - share) / rows)


def interval(draws):
    return draws.quantile([0.025, 0.975]).to_numpy()


@pytest.fixture(scope="module")
def fit():
    return sm.estimate_prevalence(pd.Series(SURVEY, name="igg"), "normal", seed=1)


@pytest.mark.parametrize(
    ("negatives", "positives", "share"),
    [
        (SKEWED, stats.norm(10, 1), 0.05),
        (stats.t(4), stats.norm(14, 1.5), 0.1),
        (stats.norm(0, 0.5), stats.beta(9, 1, scale=12), 0.8),
        (stats.norm(), stats.norm(100), 0.02),
    ],
    ids=["skewed", "heavy-tailed", "saturating", "rare"],
)
def test_classes_far_apart_give_the_binomial_answer(negatives, positives, share):
    y = quantiles((negatives, 2000 - round(2000 * share)), (positives, round(2000 * share)))
    fit = sm.estimate_prevalence(y, "normal", accept="heap", seed=1)
    found, sd = fit.prevalence(), binomial_sd(share, 2000)
    assert found.mean() == approx(share, abs=sd)
    assert 0.85 < found.std() / sd < 1.25
    assert fit.rests_on == "valley"
    assert "No problems or cautions" in str(fit)


def test_overlap_widens_the_interval():
    y = quantiles((stats.norm(), 3500), (stats.norm(3.8, 1.2), 1500))
    found = sm.estimate_prevalence(y, "normal", seed=1).prevalence()
    assert found.std() > 2 * binomial_sd(0.3, 5000)
    assert found.mean() == approx(0.3, abs=found.std())


def test_the_printed_fit_has_the_prevalence_and_its_grounds(fit):
    text = " ".join(str(fit).split())
    assert "Prevalence: 0.30" in text or "Prevalence: 0.29" in text
    assert "It rests on the valley in the readings at" in text


def test_classes_give_memberships_and_cut_offs(fit):
    assert fit.membership([0.01, 1, 9, 50])[1].round(2).tolist() == [0, 0, 1, 1]
    found = fit.cutoff(specificity=0.95)["cutoff"]
    assert found.mean() == approx(SKEWED.ppf(0.95), abs=found.std())
    assert fit.auc().mean() > 0.999


def test_plots_name_the_classes_and_the_readings(fit):
    plot = sm.plot_density(fit)
    assert {"Negative", "Positive", "igg"} <= set(drawn_text(plot))
    positive = curve(plot, "Positive")
    assert np.trapezoid(positive["y"], positive["x"]) == approx(0.3, abs=binomial_sd(0.3, 2000))
    (valley,) = table(plot, p9.geom_vline, "xintercept")["xintercept"]
    assert SKEWED.ppf(0.99) < valley < stats.norm(9, 1).ppf(0.01)
    bare = sm.plot_density(fit, components=False)
    assert curve(bare, "Positive").empty and not tables(bare, p9.geom_vline, "xintercept")


def test_one_skewed_class_is_not_taken_for_two():
    y = SKEWED.rvs(1000, random_state=generator(1))
    assert "no valley" in str(sm.estimate(y, "normal", k=2, accept="strays", seed=1))
    with pytest.warns(UserWarning, match="no valley"):
        fit = sm.estimate_prevalence(y, "normal", accept="strays", seed=1)
    assert fit.rests_on == "nothing"
    assert curve(sm.plot_density(fit), "Positive").empty
    assert interval(fit.prevalence()) == approx([0, 1], abs=1e-6)
    assert "Nothing in the data identifies it" in " ".join(str(fit).split())
    with pytest.raises(ValueError, match="`known` controls"):
        fit.cutoff()


@pytest.mark.parametrize("share", [0, 0.3])
def test_without_a_valley_controls_give_the_answer(share):
    parts = (stats.norm(), round(2000 * (1 - share))), (stats.norm(2.3), round(2000 * share))
    y = np.append(quantiles(*parts), quantiles((stats.norm(), 200)))
    fit = sm.estimate_prevalence(
        y, "normal", known=[None] * 2000 + [" Negative_control"] * 200, seed=1
    )
    assert fit.rests_on == "controls"
    assert "rests on the controls (200 rows)" in " ".join(str(fit).split())
    found = fit.prevalence()
    assert found.median() == approx(share, abs=1.5 * found.std())
    assert found.std() < 0.1


def test_a_second_valley_is_named_until_controls_decide():
    parts = (stats.norm(), 400), (stats.norm(10), 300), (stats.norm(20), 300)
    y = quantiles(*parts)
    assert "second valley" in str(sm.estimate_prevalence(y, "normal", seed=1))
    for middle, share in ((0, 0.3), (1, 0.6)):
        known = [None] * 1000 + [middle] * 10
        controlled = np.append(y, quantiles((stats.norm(10), 10)))
        fit = sm.estimate_prevalence(controlled, "normal", known=known, seed=1)
        assert fit.prevalence().mean() == approx(share, abs=binomial_sd(share, 1000))
        assert "second valley" not in str(fit)


OVERLAPPING = quantiles((stats.norm(), 700), (stats.norm(2.3), 300))


@pytest.mark.parametrize(("at", "share"), [(-9, 0.994), (12, 0.006)])
def test_a_few_far_rows_are_not_a_class_unless_accepted(at, share):
    y = np.append(OVERLAPPING, quantiles((stats.norm(at, 0.4), 6)))
    with pytest.raises(ValueError, match=r'1000.*accept="strays"'):
        sm.estimate_prevalence(y, "normal")
    found = sm.estimate_prevalence(y, "normal", accept="strays", seed=1).prevalence()
    assert found.mean() == approx(share, abs=binomial_sd(share, 1000))


@pytest.mark.parametrize(
    ("sample", "grounds", "share"),
    [(OVERLAPPING, "controls", 0.3), (quantiles((stats.norm(), 1000)), "valley", 0.006)],
)
def test_controls_say_whether_a_few_far_rows_are_the_only_positives(sample, grounds, share):
    y = np.append(sample, quantiles((stats.norm(12, 0.4), 6), (stats.norm(), 200)))
    fit = sm.estimate_prevalence(y, "normal", known=[None] * 1006 + [0] * 200, seed=1)
    assert fit.rests_on == grounds
    assert fit.prevalence().mean() == approx(share, abs=fit.prevalence().std())


def test_a_few_controls_against_the_valley_are_named():
    y, known = np.append(SURVEY, [0.8, 1, 1.2, 8, 8.5, 9, 9.5]), [None] * 2000 + [1] * 7
    with pytest.warns(UserWarning, match="wrong side of the valley"):
        sm.estimate_prevalence(y, "normal", known=known, seed=1)


def test_controls_with_the_wrong_label_are_refused():
    y, known = np.append(SURVEY, quantiles((SKEWED, 20))), [None] * 2000 + [1] * 20
    with pytest.raises(ValueError, match="20 of the 20 positive controls lie below the valley"):
        sm.estimate_prevalence(y, "normal", known=known)
    fit = sm.estimate_prevalence(y, "normal", known=known, accept="controls", seed=1)
    assert fit.prevalence().median() > 0.9


@pytest.mark.parametrize(
    ("label", "controls"), [(0, stats.norm(-0.5, 0.15)), (1, stats.norm(12))], ids=["blanks", "kit"]
)
def test_controls_unlike_the_sample_identify_nothing(label, controls):
    y, known = np.append(OVERLAPPING, quantiles((controls, 40))), [None] * 1000 + [label] * 40
    with pytest.warns(UserWarning, match="controls are unlike"):
        assert sm.estimate_prevalence(y, "normal", known=known, seed=1).rests_on == "nothing"


@pytest.mark.filterwarnings("ignore:The readings have no valley")
def test_two_dilutions_between_the_limits_are_titres():
    y, options = np.repeat([10, 20, 40, 80], [100, 6, 4, 70]), {"limits": (10, 80), "seed": 1}
    text = " ".join(str(sm.estimate_prevalence(y, "lognormal", rounding="down", **options)).split())
    assert "factor of 2" in text
    assert "Many negatives and positives lie beyond a detection limit" in text


def test_a_long_tail_beyond_a_limit_is_no_second_peak():
    y = quantiles((stats.lognorm(1.5), 10_000)).clip(None, 5)
    with pytest.warns(UserWarning, match="no valley"):
        sm.estimate_prevalence(y, "normal", limits=(None, 5), seed=1)


def in_groups(negatives, positives, shares, rows):
    parts = [
        quantiles((negatives, rows - n), (positives, n)) for n in np.rint(rows * np.array(shares))
    ]
    return np.concatenate(parts), np.repeat(range(len(shares)), rows)


def test_a_group_with_few_positives_allows_for_negatives_that_spill_over(tmp_path):
    y, groups = in_groups(stats.lognorm(0.6), stats.norm(5), [0.01, 0.4, 0.9], 1500)
    sm.estimate_prevalence(y, "normal", groups=groups, seed=1).save(tmp_path / "fit.nc")
    fit = sm.load(tmp_path / "fit.nc")
    found = fit.prevalence(by_group=True)
    lower, upper = interval(found)
    assert ((lower < [0.01, 0.4, 0.9]) & (upper > [0.01, 0.4, 0.9])).all()
    assert fit.draws["p_1_for_0"].to_numpy() == approx(found[0].to_numpy())


def test_the_groups_densities_are_right_whatever_the_boundary():
    y, groups = in_groups(stats.norm(), stats.norm(2), [0.1, 0.3, 0.5], 1000)
    with pytest.warns(UserWarning, match="no valley"):
        fit = sm.estimate_prevalence(y, "normal", groups=groups, seed=1)
    counted = pd.Series(y > 1).groupby(groups).mean()
    assert list(fit.mass(1, None, by_group=True).mean()) == approx(list(counted), abs=0.03)
    assert interval(fit.prevalence(by_group=True))[0].max() < 1e-6


def test_a_gross_typo_changes_nothing():
    y = np.append(quantiles((stats.norm(5), 350), (stats.norm(15), 150)), 5123)
    assert sm.estimate_prevalence(y, "normal", seed=1).prevalence().mean() == approx(0.3, abs=0.02)


@pytest.mark.parametrize("form", ["titres", "counts", "limits", "text"])
def test_values_as_laboratories_report_them(form):
    y = np.exp(quantiles((stats.norm(2, 0.6), 600), (stats.norm(7, 0.8), 400)))
    titres = 10 * 2 ** np.floor(np.log2(y / 10))
    tally = pd.Series(titres).value_counts()
    given, options = {
        "titres": (titres, {"rounding": "down"}),
        "counts": (tally.index, {"counts": tally, "rounding": "down"}),
        "limits": (y.clip(40, 1500), {"limits": (40, 1500)}),
        "text": (["<10" if x < 10 else f"{x:.0f}" for x in titres], {"rounding": "down"}),
    }[form]
    found = sm.estimate_prevalence(given, "lognormal", seed=1, **options).prevalence()
    assert found.mean() == approx(0.4, abs=binomial_sd(0.4, 1000))
    assert found.std() < 1.25 * binomial_sd(0.4, 1000)


def test_groups_have_their_own_prevalences_and_exact_rows_agree():
    shares = {"a": 0.1, "b": 0.5, "c": 0.8}
    y = np.concatenate(
        [
            np.exp(0.001 * j) * quantiles((SKEWED, 150 - n), (stats.norm(9), n))
            for j, n in enumerate((15, 75, 120))
        ]
    )
    options = {"groups": np.repeat(list(shares), 150), "seed": 1}
    fit = sm.estimate_prevalence(y, "normal", **options)
    assert fit.prevalence(by_group=True).mean().to_dict() == approx(shares, abs=0.03)
    exact = sm.estimate_prevalence(y, "normal", compress=False, **options)
    assert fit.diagnostics.nodes < exact.diagnostics.nodes / 2
    assert_same_posterior(fit.prevalence(by_group=True), exact.prevalence(by_group=True))


def test_readings_that_rise_with_age_do_not_move_the_boundary():
    rng = generator(1)
    age = rng.uniform(1, 50, 4000)
    positive = rng.random(4000) < -np.expm1(-0.05 * age)
    y = np.where(positive, rng.normal(3 + age / 15), rng.normal(0, 0.6, 4000))
    table = pd.DataFrame({"y": y, "age": age})
    fit = sm.estimate_prevalence("y", "normal", data=table, formula="p ~ s(age)", seed=1)
    for found, truth in ((fit.prevalence(), 0.645), (fit.at(age=8).prevalence(), 0.33)):
        assert found.mean() == approx(truth, abs=SIGMAS * found.std())
        assert found.std() < 0.025
    assert fit.diagnostics.nodes < 500


def test_plate_shifts_are_found_before_the_valley(tmp_path):
    shifts, plate = np.array([-3, -1, 1, 3]), np.repeat(range(4), 100)
    own = [quantiles((stats.norm(0, 0.6), 100 - n), (stats.norm(5), n)) for n in (50, 20, 40, 10)]
    table = pd.DataFrame({"y": np.concatenate(own) + shifts[plate], "plate": plate})
    formula = ["shift ~ C(plate)", "p ~ (1 | plate)"]
    fit = sm.estimate_prevalence("y", "normal", data=table, formula=formula, seed=1)
    assert fit.prevalence().mean() == approx(0.3, abs=binomial_sd(0.3, 400))
    means = fit.at(plate=range(4)).parameters()["mu_0"]
    assert list(means.mean()) == approx(shifts, abs=0.1)
    assert fit.mass(None, -2).mean() == approx((table["y"] < -2).mean(), abs=0.015)
    fit.save(tmp_path / "fit.nc")
    loaded = sm.load(tmp_path / "fit.nc")
    assert str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.membership(), fit.membership())


def test_a_panel_of_antigens():
    table = pd.DataFrame({"a": SURVEY, "b": quantiles((SKEWED, 2000)), "c": "none"})
    with (
        pytest.warns(UserWarning, match="1 of the fits failed"),
        pytest.warns(UserWarning, match=r"unknown for b\. .* no valley .* `known` controls"),
    ):
        fits = sm.estimate_many(table, "normal", using=sm.estimate_prevalence, seed=1)
    found = fits.summary().xs("prevalence", level="parameter")
    assert found.loc["a", "mean"] == approx(0.3, abs=0.01)
    assert "no valley" in found.loc["b", "cautions"]
    assert list(fits.failures) == ["c"]


LONG_TAILED = quantiles((stats.lognorm(0.9), 2700), (stats.norm(25, 2), 300))


def test_a_top_component_that_the_valley_contradicts_is_refused():
    fit = sm.estimate(LONG_TAILED, "normal", k=2, seed=1)
    for ask in (fit.prevalence, fit.cutoff, fit.auc, lambda: sm.plot_roc(fit)):
        with pytest.raises(ValueError, match=r'estimate_prevalence\(y, "normal"'):
            ask()
    assert "Prevalence" not in str(fit)
    assert fit.prevalence(positive=1).mean() > 0.14
    right = sm.estimate_prevalence(LONG_TAILED, "normal", seed=1).prevalence()
    assert right.mean() == approx(0.1, abs=right.std())


def test_the_refusal_names_the_components_above_the_valley():
    y = quantiles((stats.norm(), 400), (stats.norm(9, 1), 300), (stats.norm(11.5, 0.6), 300))
    fit = sm.estimate(y, "normal", k=3, seed=1)
    with pytest.raises(ValueError, match=r"positive=\[1, 2\]"):
        fit.prevalence()
    assert fit.prevalence(positive=[1, 2]).mean() == approx(0.6, abs=0.015)


@pytest.mark.parametrize(("apart", "grounds"), [(2.5, "shape"), (4.5, "valley")])
def test_two_normals_that_overlap_are_not_refused(apart, grounds):
    fit = sm.estimate(quantiles((stats.norm(), 2100), (stats.norm(apart, 1.4), 900)), "normal", k=2)
    found = fit.prevalence()
    assert found.mean() == approx(0.3, abs=found.std())
    assert fit.rests_on == grounds


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_valley_is_printed_with_enough_digits_to_place_it(offset):
    y = offset + quantiles((stats.norm(), 300), (stats.norm(7), 300))
    text = " ".join(str(sm.estimate_prevalence(y, "normal", seed=1)).split())
    place = re.search(r"valley in the readings at (\S+)\.( |$)", text)[1]
    assert 2 < float(place) - offset < 5
