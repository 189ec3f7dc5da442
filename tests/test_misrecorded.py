"""Data that would give a wrong number without a word: strays, heaps, codes and other units.

Each guard is tried on bad input, with its override, and on the good input most like the bad.
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from support import assert_same_posterior, default_quantiles, generator, mcse, quantiles

import stanmix as sm
from stanmix.inference.problem import pose
from stanmix.model.request import Request
from validation.refusals import objection

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def spaced(distribution, n):
    return quantiles((distribution, n))


def refused(call, message):
    """Whether the call is refused with this message. Any other error is a fault."""
    try:
        call()
    except ValueError as error:
        assert message in str(error)
        return True
    return False


def angles(n, mu, kappa, period):
    # SciPy's own quantiles take a millisecond each.
    grid = np.linspace(-np.pi, np.pi, 20_001)
    errors = np.interp(spaced(stats.uniform, n), stats.vonmises(kappa).cdf(grid), grid)
    return (mu + errors * period / (2 * np.pi)) % period


def mle(y, family="normal", **options):
    return sm.maximum_likelihood(y, family, **options).params


def titres(lowest):
    """Doubling dilutions of 300 sera with a geometric mean of 100."""
    exact = spaced(stats.lognorm(0.8, scale=100), 300)
    return lowest * 2 ** np.floor(np.log2(exact / lowest))


class TestOneStrayDoesNotSetTheStep:
    @pytest.mark.parametrize("stray", [60, 56.6])
    def test_a_mistyped_titre(self, stray):
        clean = titres(10)
        typed = np.where(np.arange(300) == 100, stray, clean)
        assert clean[100] == 40
        with pytest.raises(ValueError, match="holds titres"):
            mle(typed, "lognormal")
        with pytest.warns(UserWarning, match=rf"factor of 2, except in 1 row \(row 100: '{stray}"):
            found = mle(typed, "lognormal", rounding="down")
        assert list(found) == approx(list(mle(clean, "lognormal", rounding="down")))
        assert np.exp(found["mu"]) == approx(100, rel=0.01)

    @pytest.mark.parametrize("written", [np.floor, lambda y: np.floor(y + 0.5)])
    @pytest.mark.parametrize("limits", [None, 12.5])
    def test_a_series_written_without_its_decimals(self, written, limits):
        exact = titres(12.5)
        with pytest.raises(ValueError, match="holds titres"):
            mle(written(exact), "lognormal")
        found, expected = (
            mle(write(exact), "lognormal", rounding="down", limits=(limits and write(limits), None))
            for write in (written, np.float64)
        )
        assert list(found) == approx(list(expected))
        assert np.exp(found["mu"]) == approx(100, rel=0.01)

    def test_a_half_hour_among_whole_ones(self):
        whole = np.floor(angles(500, 19, 3, 24))
        y, options = np.append(whole, 19.5), {"family": "von_mises", "units": "hours"}
        for resolution in (None, 1):
            with pytest.raises(ValueError, match="whole hours"):
                mle(y, resolution=resolution, **options)
        with pytest.warns(UserWarning, match=r"row 500: '19.5'") as caught:
            found = mle(y, rounding="down", **options)
        assert caught[0].filename == __file__
        assert list(found) == approx(list(mle(np.append(whole, 19), rounding="down", **options)))
        assert found["mu"] == approx(19, abs=0.02)

    def test_a_half_among_integer_scores(self):
        scores = default_quantiles().round()
        with pytest.warns(UserWarning, match=r"row 1000: '2.5'"):
            fit = sm.estimate(np.append(scores, 2.5), "normal", k=2, seed=1)
        assert_same_posterior(fit.draws, sm.estimate([*scores, 2], "normal", k=2, seed=2).draws)
        assert fit.prevalence().mean() == approx(0.3, abs=0.01)

    def test_a_finer_compass_point(self):
        names, counts = ["NW", "N", "NE", "E", "SE", "NNE"], [9, 80, 300, 80, 9, 1]
        with pytest.warns(UserWarning, match="nearest 45, except in 1 row.*'NNE'"):
            found = mle(names, "von_mises", counts=counts)
        assert list(found) == approx(list(mle([*names[:-1], "N"], "von_mises", counts=counts)))

    def test_one_time_in_ten_on_the_half_hour(self):
        y = np.floor(angles(500, 19, 3, 24)) + 0.5 * (np.arange(500) % 10 == 0)
        with pytest.raises(ValueError, match="whole hours"):
            mle(y, "von_mises", units="hours")
        with pytest.warns(UserWarning, match="except in 50 rows"):
            assert mle(y, "von_mises", units="hours", rounding="down")["mu"] == approx(19, abs=0.02)

    def test_a_class_written_with_more_decimals_is_left_alone(self):
        low = spaced(stats.lognorm(0.4, scale=0.22), 40).round(2)
        y = np.append(low, spaced(stats.norm(20, 4), 960).round())
        found = mle(y, "lognormal", k=2)
        assert list(found[["mu_0", "sd_0"]]) == approx(
            [np.log(low).mean(), np.log(low).std()], rel=0.02
        )
        assert objection(y, "normal", 2) == ""

    def test_fits_are_compared_though_only_one_moves_the_stray(self):
        y = [*quantiles((stats.norm(0, 0.8), 700), (stats.norm(9, 1.5), 300)).round(), 2.5]
        with pytest.warns(UserWarning, match="row 1000"):
            fits = {k: sm.estimate(y, "normal", k=k, seed=1) for k in (1, 2)}
        assert [fit.observations.rounding is None for fit in fits.values()] == [True, False]
        assert list(sm.compare(fits).index) == [2, 1]

    def test_a_rose_names_its_strays(self):
        names, counts = ["NW", "N", "NE", "E", "SE", "NNE"], [9, 80, 300, 80, 9, 1]
        with pytest.warns(UserWarning, match="except in 1 row.*'NNE'"):
            sm.plot_rose(names, counts=counts)

    def test_many_fits_name_their_strays(self):
        y = np.append(default_quantiles().round(), 2.5)
        with pytest.warns(UserWarning, match=r"'site': .*row 1000"):
            sm.estimate_many(y, "normal", k=2, by=["site"] * 1001, seed=1)

    def test_narrow_components_evenly_spaced_are_not_a_lattice(self):
        y = np.concatenate([spaced(stats.norm(mu, 0.22), 200) for mu in (0, 10, 20)]).round()
        assert list(mle(y, k=3).filter(like="sd")) == approx([0.22] * 3, abs=0.02)

    def test_a_stray_does_not_hide_a_detection_limit(self):
        piled = list(np.maximum(default_quantiles(), 0))
        for stray in (-0.3, "<0"):
            with pytest.raises(ValueError, match=r"pile up at the minimum.*limits=\(0, None\)"):
                mle([stray, *piled], k=2)


SURVEY = np.append(spaced(stats.norm(1, 0.5), 335), spaced(stats.norm(4, 1), 165))
ASSAY = np.exp(np.append(spaced(stats.norm(0, 0.5), 900), spaced(stats.norm(2, 0.5), 100)))


class TestFarRows:
    @pytest.mark.parametrize(
        ("clean", "family", "row"), [(SURVEY, "normal", 400), (ASSAY, "lognormal", 950)]
    )
    def test_a_reading_1000_times_too_large_is_refused_by_name(self, clean, family, row):
        y = pd.Series(clean).rename(lambda j: f"id{j}")
        y.iloc[row] *= 1000
        message = rf"far from all the other values in 1 row \(row id{row}:.*accept=\"strays\""
        for call in (sm.estimate, sm.maximum_likelihood):
            with pytest.raises(ValueError, match=message):
                call(y, family, k=2, groups=np.arange(len(y)) % 3)
        # With its own sd, the stray's component would have no maximum.
        options = {"k": 2, "equal_spread": family == "normal", "accept": "strays"}
        wrong, right = (mle(v, family, **options) for v in (y, clean))
        assert abs(wrong["p_1"] - right["p_1"]) > 0.02

    @pytest.mark.parametrize(
        ("strays", "options"),
        [
            ([4000, 3900, 5000], {"k": 2}),
            ([-650, -70], {"k": 2}),
            ([-700, 4000], {"k": 2}),
            ([4000], {"k": 1}),
            ([4000], {"k": 3}),
            ([4000], {"k": 2, "equal_spread": True}),
            ([4000], {"k": 2, "limits": (0.5, None)}),
            ([">1500"], {"k": 2}),
            (list(range(1000, 4000, 200)), {"k": 2}),
        ],
    )
    def test_strays_do_not_hide_each_other(self, strays, options):
        with pytest.raises(ValueError, match=rf"in {len(strays)} rows? \(row 500"):
            mle(np.append(SURVEY, strays), **options)

    @pytest.mark.parametrize(
        ("y", "family", "rows"),
        [
            ([*quantiles((stats.norm(5), 335), (stats.norm(7), 165)), 7000], "normal", 1),
            ([*SURVEY, 4000, ">7"], "normal", 1),
            ([*ASSAY, 9000, ">30"], "lognormal", 1),
            ([*SURVEY[::14], 900, 1400], "normal", 2),
        ],
        ids=["overlapping classes", "a censored row", "and on a log scale", "a small survey"],
    )
    def test_nothing_else_hides_a_stray(self, y, family, rows):
        with pytest.raises(ValueError, match=f"far from all the other values in {rows} row"):
            sm.estimate(y, family, k=2)

    def test_one_positive_among_plain_negatives_is_kept(self):
        assert objection([*spaced(stats.norm, 500), 9], "normal", 2) == ""

    def test_rare_positives_beside_skewed_negatives_are_kept(self):
        y = quantiles((stats.lognorm(0.4, scale=0.135), 400), (stats.lognorm(0.4, scale=2.7), 8))
        assert mle(y, k=2)["p_1"] == approx(8 / 408, abs=2 * np.sqrt(8) / 408)

    def test_far_controls_are_a_class(self):
        y, known = [*SURVEY, 900, 1000, 1050, 1100], [None] * 500 + [2] * 4
        assert mle(y, k=3, known=known)["mu_2"] == approx(1012.5)

    def test_a_stray_on_a_circle(self):
        y = np.append(angles(300, 355, 900, 360), angles(100, 5, 900, 360))
        with pytest.raises(ValueError, match=r"far from all.*row 400: '170"):
            mle(np.append(y, 170), "von_mises", k=2, units="compass")

    def test_a_stray_under_a_fixed_sd(self):
        y = np.append(spaced(stats.norm, 40), 1500)
        with pytest.raises(ValueError, match=r"row 40: '1500.*accept=\"strays\""):
            sm.estimate(y, "normal", fixed={"sd": 1})
        summary = sm.estimate(y, "normal", fixed={"sd": 1}, accept="strays", seed=1).summary()
        assert summary["mean"]["mu"] == approx(y.mean(), abs=4.5 * mcse(summary)["mu"])

    def test_a_far_reading_is_kept_only_while_it_decides_nothing(self):
        calls = {far: partial(mle, [*SURVEY, far], k=2) for far in (8, 9, 10, 12, 15, 20, 40, 400)}
        kept = {far: call()["p_1"] for far, call in calls.items() if not refused(call, "lies far")}
        assert {8, 9, 10} <= set(kept)
        assert list(kept.values()) == approx([0.33] * len(kept), abs=2 * np.sqrt(0.33 * 0.67 / 500))

    @pytest.mark.parametrize("positives", [[7.5, 9], [40, 44, 47], [90, 100, 105, 110]])
    def test_a_few_true_positives_are_a_component(self, positives):
        found = mle(np.append(spaced(stats.norm, 500), positives), k=2)
        assert found["p_1"] == approx(len(positives) / (500 + len(positives)), rel=0.01)

    def test_a_row_of_totals_can_be_accepted(self):
        y = np.append(SURVEY, SURVEY.sum())
        with pytest.raises(ValueError, match=r'sum of all.*accept="total"'):
            mle(y)
        assert mle(y, accept="total")["mu"] == approx(y.mean())


DAY = np.append(angles(200, 6, 2, 24), angles(200, 19, 2, 24))
WINDS = angles(900, 240, 2, 360)


class TestUnits:
    @pytest.mark.parametrize(
        ("y", "units", "likely"),
        [
            (DAY / 24, None, "fractions of a day"),
            (DAY / 24, "radians", "fractions of a day"),
            ((DAY / 24).round(2), "hours", "fractions of a day"),
            (np.radians(WINDS), "degrees", "radians"),
            (np.radians(WINDS) - np.pi, "compass", "radians"),
            (np.radians(WINDS), "hours", "radians"),
            (DAY, "degrees", "hours"),
            (WINDS, "radians", "degrees"),
            (np.rint(WINDS / 22.5) % 16, "compass", "16 sectors"),
            (np.rint(angles(300, 170, 2, 360) / 22.5) % 16, "compass", "16 sectors"),
            (np.rint(WINDS / 45) % 8 + 1, "degrees", "8 sectors"),
            (np.ceil(WINDS / 10), "compass", "36 sectors"),
        ],
    )
    def test_values_that_fill_another_units_range(self, y, units, likely):
        message = rf'range of (the numbers of )?{likely}.*accept="units"'
        with pytest.raises(ValueError, match=message):
            sm.estimate(y, "von_mises", units=units)
        with pytest.raises(ValueError, match=message):
            sm.estimate_many(y, "von_mises", by=np.arange(len(y)) % 50, units=units)
        for call in (sm.describe, sm.plot_rose):
            with pytest.raises(ValueError, match=message):
                call(y, units)
        assert sm.describe(y, units, accept="units")["n"] == len(y)

    @pytest.mark.parametrize("n", [15, 100, 3000, 100_000])
    @pytest.mark.parametrize("reach", [0.42, 0.52])
    @pytest.mark.parametrize(("top", "units"), [(1, "radians"), (6.28, "degrees"), (24, "compass")])
    def test_a_peak_whose_tails_end_near_those_edges_is_no_other_unit(self, n, reach, top, units):
        y = spaced(stats.norm, n)
        y = top * (0.5 + reach * y / y.max())
        assert sm.describe(y, units)["mean"] == approx(top / 2)

    def test_the_peak_most_like_another_unit_is_seldom_refused(self):
        samples = generator(1).normal(0.5, 0.2, (300, 100))
        refusals = sum(refused(partial(sm.describe, y), "fractions of a day") for y in samples)
        assert refusals <= stats.binom.isf(1e-5, 300, 1 / 20)

    @pytest.mark.parametrize(
        ("y", "units"),
        [
            ([*DAY / 24, 1.5], "hours"),
            ([*np.radians(WINDS), 45], "degrees"),
            ([*np.rint(WINDS / 22.5) % 16, 90], "compass"),
            (np.floor(DAY) + np.floor(DAY % 1 * 60) / 100, "hours"),
        ],
    )
    def test_neither_a_stray_nor_a_decimal_point_hides_the_unit(self, y, units):
        with pytest.raises(ValueError, match='accept="units"'):
            sm.describe(y, units)

    @pytest.mark.parametrize("step", [0.01, 1 / 60, 0.1, 0.25, 0.5])
    def test_decimal_hours_are_no_minutes(self, step):
        assert sm.describe((step * np.rint(DAY / step)).round(2), "hours")["n"] == len(DAY)

    @pytest.mark.parametrize("units", [None, "hours"])
    @pytest.mark.parametrize("species", ["golden", "macaque", "muntjac", "tapir", "tiger"])
    def test_camera_traps_in_day_fractions(self, species, units, real):
        rows = real("kerinci_activity").set_index("species").loc[species]
        with pytest.raises(ValueError, match="fractions of a day"):
            sm.describe(rows.time_day_fraction, units)

    def test_one_site_in_another_unit(self):
        y, site = np.append(DAY, DAY / 24), np.repeat(["a", "b"], len(DAY))
        with pytest.warns(UserWarning, match="'b': .*fractions of a day"):
            fits = sm.estimate_many(y, "von_mises", by=site, k=2, units="hours", seed=1)
        assert list(fits) == ["a"]

    @pytest.mark.parametrize("units", [None, "hours", "degrees"])
    def test_date_serials_are_days(self, units):
        serials = 43293 + np.arange(400) // 300 + DAY / 24
        with pytest.raises(ValueError, match=r'count days.*\(y % 1\) \* 24 with units="hours"'):
            sm.describe(serials, units)
        advised = sm.describe((serials % 1) * 24, "hours")
        assert list(advised) == approx(list(sm.describe(DAY, "hours")))

    def test_hours_elapsed_can_be_accepted(self):
        elapsed, expected = DAY + 24 * np.arange(400), list(sm.describe(DAY, "hours"))
        with pytest.raises(ValueError, match=r'no hour of the day.*accept="range"'):
            sm.describe(elapsed, "hours")
        assert list(sm.describe(elapsed, "hours", accept="range")) == approx(expected)
        assert list(sm.describe(elapsed, sm.Circle(24))) == approx(expected)


class TestHeapsAndCodes:
    @pytest.mark.parametrize("step", [1, 10, 22.5, 45])
    def test_calms_written_as_zero(self, step):
        winds = step * np.rint(angles(900, 240, 3, 360) / step)
        winds[winds == 0] = 360
        y = np.append(winds, np.zeros(200))
        message = r'pile up at exactly 0, in 200 rows \(row 900.*calm.*accept="heap"'
        with pytest.raises(ValueError, match=message):
            sm.estimate(y, "von_mises", units="compass")
        assert sm.describe(y, "compass", accept="heap")["n"] == 1100
        assert mle(winds, "von_mises", units="compass")["mu"] == approx(240, abs=0.5)

    @pytest.mark.parametrize("mu", [240, 300, 100])
    def test_calms_among_winds_that_write_north_as_zero(self, mu):
        winds = 10 * np.rint(angles(900, mu, 3, 360) / 10) % 360
        values, counts = np.unique(np.append(winds, np.zeros(200)), return_counts=True)
        with pytest.raises(ValueError, match="pile up at exactly 0"):
            sm.describe(values, "compass", counts=counts)

    @pytest.mark.parametrize(("mu", "step"), [(300, 22.5), (240, 45)])
    def test_calms_in_wide_sectors(self, mu, step):
        winds = step * np.rint(angles(900, mu, 2, 360) / step) % 360
        with pytest.raises(ValueError, match="pile up at exactly 0"):
            sm.describe(np.append(winds, np.zeros(200)), "compass")
        assert sm.describe(winds, "compass")["mean"] == approx(mu, abs=1)

    @pytest.mark.parametrize("n", [30, 300, 30_000])
    @pytest.mark.parametrize("placeholder", [0, 12])
    @pytest.mark.parametrize("precision", ["s", "min", "5min"])
    def test_timestamps_without_a_time(self, n, placeholder, precision):
        hours = np.append(angles(n, 21, 3, 24), np.full(n // 3, placeholder))
        stamps = (pd.Timestamp("2024-06-01") + pd.to_timedelta(hours, "h")).round(precision)
        with pytest.raises(ValueError, match=f"pile up at exactly {placeholder:02d}:00"):
            sm.estimate(stamps, "von_mises")
        assert sm.describe(stamps[:n])["mean"] == approx(21, abs=0.02)

    def test_real_modes_in_rounded_data_are_no_heaps(self):
        narrow = 10 * np.rint(angles(2000, 0, 150, 360) / 10)
        guesses = np.repeat(np.arange(0, 360, 10), 20)
        favourites = np.append(WINDS.round(), np.repeat(np.arange(0, 360, 45), 60))
        for y in (narrow, np.append(narrow, guesses), favourites):
            assert sm.describe(y, "degrees")["n"] == len(y)

    def test_a_rose_shows_a_heap(self):
        plot = sm.plot_rose(np.append(WINDS, np.zeros(200)), "compass")
        assert max(layer.geom.data.get("count", pd.Series(0)).max() for layer in plot.layers) > 200

    @pytest.mark.parametrize("code", [-1, -9, -99, -999, 999, 999.9, 9999, -32768, 9.96921e36])
    @pytest.mark.parametrize(
        ("y", "units"),
        [
            (WINDS, "compass"),
            (angles(50, 90, 20, 360).round(), "degrees"),
            (DAY, "hours"),
            (np.radians(WINDS), None),
        ],
    )
    def test_codes_for_missing_angles(self, code, y, units):
        message = rf'in 2 rows \(row {len(y)}:.*code for a missing value.*accept="codes"'
        with pytest.raises(ValueError, match=message):
            sm.describe(np.append(y, [code, code]), units)

    @pytest.mark.parametrize("codes", [[-9, -8], [-1, -2], [-7], [-88], [555]])
    def test_other_codes_among_bearings(self, codes):
        with pytest.raises(ValueError, match="code for a missing value"):
            sm.describe([*WINDS.round(), *codes * 5], "compass")

    def test_a_grid_may_start_at_minus_one(self, clock_fit):
        found = clock_fit.membership(np.arange(-1, 25))
        assert list(found.iloc[0]) == approx(list(found.iloc[24]))

    def test_a_code_can_be_accepted(self):
        found = sm.describe(np.append(WINDS, -1), "compass", accept="codes")
        assert list(found) == approx(list(sm.describe(np.append(WINDS, 359), "compass")))

    def test_signed_and_unwrapped_angles_are_no_codes(self):
        errors = spaced(stats.norm(4, 2), 100).round()
        assert errors.min() == -1
        for y in (errors, (WINDS - 180).round(), WINDS.round() + 360 * (np.arange(900) % 4)):
            assert sm.describe(y, "degrees")["n"] == len(y)

    @pytest.mark.parametrize("codes", [[-999], [999.9], [-32768], [-99, -999]])
    @pytest.mark.parametrize(
        "options", [{"limits": (0.5, None)}, {"limits": (None, 6)}, {"resolution": 0.001}]
    )
    def test_codes_on_the_line_with_a_limit_or_a_step(self, codes, options):
        with pytest.raises(ValueError, match=r"code for a missing value"):
            mle(np.append(SURVEY, codes * 60), k=2, **options)

    def test_a_negative_code_is_not_taken_for_an_undetectable_reading(self):
        with pytest.raises(ValueError, match=r"-99 in 30 rows.*code for a missing value"):
            mle(np.append(20 * ASSAY, [-99] * 30), "lognormal", k=2)

    @pytest.mark.parametrize(
        "override", [{"accept": "codes"}, {"limits": (None, None)}, {"resolution": 0}]
    )
    def test_one_argument_accepts_a_code_on_the_line(self, override):
        y = np.append(SURVEY, 999)
        assert mle(y, **override)["mu"] == approx(y.mean())

    def test_a_limit_is_no_code(self):
        y = np.append(SURVEY, [99] * 60)
        assert mle(y, limits=(None, 99))["mu"] > y.mean()


class TestArguments:
    @pytest.mark.parametrize(
        ("units", "bounds"),
        [
            ("radians", (18, 6)),
            ("radians", (6, 9)),
            ("radians", (6, 9.5)),
            ("radians", (0, 180)),
            ("hours", (1800, 600)),
            ("hours", (0, 600)),
            ("hours", (90, 270)),
            ("compass", (0, 1800)),
        ],
    )
    def test_bounds_in_another_unit(self, units, bounds):
        with pytest.raises(ValueError, match=rf"too large for a circle of .* \({units}\)"):
            sm.Mixture("von_mises", mu=1, kappa=2, units=units).mass(*bounds)

    def test_a_fit_checks_its_bounds_too(self, clock_fit):
        with pytest.raises(ValueError, match=r'1800, too large.*"18:00"'):
            clock_fit.mass(1800, 600)
        with pytest.raises(ValueError, match="1800, too large"):
            sm.posterior_mass_in_range(clock_fit, "mu_0", (1800, 600))

    @pytest.mark.parametrize(
        ("units", "bounds", "same"),
        [
            ("radians", (1.5 * np.pi, 2.5 * np.pi), (-np.pi / 2, np.pi / 2)),
            ("hours", (22, 26), (22, 2)),
            ("hours", (23, -2), (23, 22)),
            ("compass", (-45, 45), (315, 405)),
        ],
    )
    def test_bounds_may_run_past_the_seam(self, units, bounds, same):
        mixture = sm.Mixture("von_mises", mu=1, kappa=2, units=units)
        assert mixture.mass(*bounds) == approx(mixture.mass(*same))
        assert mixture.mass(*bounds) < 1

    @pytest.mark.parametrize(
        ("first", "second"),
        [("hours", "radians"), ("degrees", "compass"), ("degrees", sm.Circle(180))],
    )
    def test_overlap_needs_the_same_units(self, first, second):
        a, b = (sm.Mixture("von_mises", mu=1, kappa=2, units=units) for units in (first, second))
        for pair in ((a, b), (b, a)):
            with pytest.raises(ValueError, match=r"neither zero nor direction.*same `units`"):
                sm.overlap(*pair)

    def test_a_custom_circle_overlaps_any_of_its_period(self):
        a, b = (sm.Mixture("von_mises", mu=1, kappa=2, units=u) for u in ("hours", sm.Circle(24)))
        assert sm.overlap(a, b) == approx(1)


def test_the_floor_on_widths_does_not_depend_on_the_seam():
    request = Request.read("von_mises", 2, False, False, None, None)
    floors = [
        pose([start, start + 45], request, counts=[9, 41], units="compass").model.floor
        for start in (90, 135, 315)
    ]
    assert floors == approx([floors[0]] * 3)


def test_angles_that_differ_only_by_rounding_error_get_a_clear_error():
    with pytest.raises(ValueError, match="collapses onto one value"):
        mle([0, 1e-38], "von_mises", k=2)
