"""Overlaps, centred axes, marked peaks, and roses with panels, axes and mean vectors."""

import re

import matplotlib
import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from matplotlib.cbook import is_math_text
from scipy import stats
from support import SIGMAS, generator, quantiles, wrapped
from test_plots import curve, drawn_text, sectors, table, tables

import stanmix as sm
from stanmix.results.description import MeanVector

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

NIGHT = sm.Mixture("von_mises", mu="23:30", kappa=4)
SEASONS = {"fall": (23.5, 150), "$wet$": (3, 250)}


@pytest.fixture(scope="module")
def photos():
    hours = [mu + quantiles((stats.vonmises(4), n)) * 12 / np.pi for mu, n in SEASONS.values()]
    season = np.repeat(list(SEASONS), [n for _, n in SEASONS.values()])
    columns = {"time": np.concatenate(hours) % 24, "season": season, "site": np.arange(400) % 3}
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def fit(photos):
    return sm.estimate(
        "time", "von_mises", data=photos, units="hours", formula="mu ~ season", seed=1
    )


@pytest.fixture(scope="module")
def blind(photos):
    """The model leaves out the seasons, which differ."""
    return sm.estimate("time", "von_mises", data=photos, units="hours", seed=1)


def legend(plot):
    return list(table(plot, p9.geom_path, "curve")["curve"].cat.categories)


def rugs(plot):
    return [np.sort(marks["x"]) for marks in tables(plot, p9.geom_segment, "panel")]


def ticks(plot, panel=0, axis="x"):
    own = getattr(plot.draw().axes[panel], f"{axis}axis")
    labels = [label.get_text() for label in own.get_ticklabels()]
    return dict(zip(labels, own.get_ticklocs(), strict=True))


def clock(hours):
    return (pd.Timestamp(0) + pd.Timedelta(hours=hours % 24)).round("min").strftime("%H:%M")


def drawn_parts(plot, part):
    """Each such path of the mean vectors, as complex numbers east + i north."""
    rows = [own[own["part"] == part] for own in tables(plot, p9.geom_path, "part")]
    return [(one["x"] + 1j * one["y"]).to_numpy() for _, one in pd.concat(rows).groupby("path")]


def bearing(z):
    return np.degrees(np.arctan2(z.real, z.imag)) % 360


class TestOverlap:
    def test_the_shaded_area_and_the_number_are_the_known_overlap(self):
        plot = sm.plot_overlap(*(sm.Mixture("normal", mu=mu, sd=2) for mu in (10, 13)))
        shared, exact = table(plot, p9.geom_ribbon, "shared"), 2 * stats.norm.cdf(-0.75)
        assert np.trapezoid(shared["shared"], shared["x"]) == pytest.approx(exact, abs=0.001)
        assert f"Overlap {exact:.3f}" in drawn_text(plot)

    def test_views_and_levels_give_the_same_plot(self, fit, photos):
        views = [fit.at(season=season) for season in ("$wet$", "fall")]
        lower, middle, upper = sm.overlap(*views).quantile([0.1, 0.5, 0.9])
        for plot in (
            sm.plot_overlap(*views, prob=0.8),
            sm.plot_overlap(fit, by="season", prob=0.8),
        ):
            names = legend(plot)
            assert sorted(names) == ["$wet$", "fall"]
            for name, marks in zip(names, rugs(plot), strict=True):
                assert marks == pytest.approx(np.sort(photos["time"][photos["season"] == name]))
                path = curve(plot, name)
                assert path["x"][path["y"].idxmax()] == pytest.approx(SEASONS[name][0], abs=0.15)
            texts = drawn_text(plot)
            assert f"Overlap {middle:.2f} (80% interval {lower:.2f} to {upper:.2f})" in texts
            assert {"season", r"\$wet\$"} <= set(texts) and not any(map(is_math_text, texts))

    def test_fits_on_the_line_keep_their_own_units(self):
        samples = [np.exp(quantiles((stats.norm(mu, sd), 200))) for mu, sd in ((0, 0.3), (2, 1))]
        fits = [sm.estimate(y, "lognormal", seed=1) for y in samples]
        plot = sm.plot_overlap(*fits, labels=["a", "b"])
        for name, y, marks in zip("ab", samples, rugs(plot), strict=True):
            path = curve(plot, name)
            assert marks == pytest.approx(y)
            assert np.trapezoid(path["y"], np.log(path["x"])) == pytest.approx(1, abs=0.01)
            assert path["x"][path["y"].idxmax()] == pytest.approx(np.median(y), rel=0.1)

    def test_names_say_what_tells_the_two_apart(self, fit):
        assert legend(sm.plot_overlap(fit.at(season="fall"), fit)) == ["season: fall", "All rows"]
        assert legend(sm.plot_overlap(NIGHT, fit)) == ["Mixture", "Posterior"]
        assert legend(sm.plot_overlap(NIGHT, NIGHT)) == ["First", "Second"]


class TestCentre:
    @pytest.mark.parametrize(
        ("units", "centre", "middle", "label", "edge"),
        [
            ("hours", "Midnight", 0, "00:00", "12:00"),
            ("hours", "noon", 12, "12:00", "00:00"),
            ("hours", "21:00", 21, "21:00", "09:00"),
            ("hours", 24, 24, "00:00", "12:00"),
            ("compass", "N", 0, "N", "S"),
            ("degrees", -90, -90, "\N{MINUS SIGN}90°", "90°"),
            ("radians", np.pi, np.pi, "π", "0"),
        ],
    )
    def test_a_peak_at_the_centre_is_whole(self, units, centre, middle, label, edge):
        plot = sm.plot_density(
            sm.Mixture("von_mises", mu=middle, kappa=5, units=units), centre=centre
        )
        path, shown = curve(plot, "Mixture"), ticks(plot)
        assert path["x"][path["y"].idxmax()] == pytest.approx(middle, abs=0.01 * np.ptp(path["x"]))
        assert (path["x"].min() + path["x"].max()) / 2 == pytest.approx(middle)
        assert np.trapezoid(path["y"], path["x"]) == pytest.approx(1, abs=0.005)
        assert shown[label] == pytest.approx(middle) and shown[edge] == pytest.approx(path.x.max())

    def test_bars_and_rugs_move_with_the_axis(self, fit, photos, clock_fit):
        hours = wrapped(photos["time"], 24)
        counts = np.histogram(hours, np.arange(-12, 13))[0]
        for draw in (sm.plot_density, sm.plot_predictive):
            bars = table(draw(fit, centre="midnight", bins=24), p9.geom_rect, "kind")
            assert bars["xmin"].to_numpy() == pytest.approx(np.arange(-12, 12))
            assert list(bars["count"]) == list(counts)
        bars = table(sm.plot_predictive(fit, centre=0, bins=24), p9.geom_point, "verdict")
        assert bars["density"].between(bars["lower"], bars["upper"]).all()
        marks = np.concatenate(rugs(sm.plot_overlap(fit, by="season", centre=0)))
        assert np.sort(marks) == pytest.approx(np.sort(hours))
        (marks,) = rugs(sm.plot_membership(clock_fit, centre=0))
        assert marks == pytest.approx(np.sort(wrapped(clock_fit.observations.rows.y, 24)))


class TestPositions:
    def test_peaks_are_marked_in_their_own_panels(self, fit):
        plot = sm.plot_density(fit, by="season", peaks=True, prob=0.8, centre="midnight")
        dots = table(plot, p9.geom_point, "text").set_index("group")
        for (season, _), peak in fit.peaks(0.8, by="season").iterrows():
            dot = dots.loc[f"season: {season}"]
            assert dot["x"] == pytest.approx(wrapped(peak["position"], 24))
            assert dot["text"] == "{}\n({} to {})".format(*map(clock, peak.iloc[:3]))
            assert dot["text"] in drawn_text(plot)

    def test_an_interval_across_the_seam_shows_at_both_ends(self, clock_fit):
        peak = clock_fit.peaks(0.999).iloc[-1]
        plot = sm.plot_density(clock_fit, peaks=True, prob=0.999, unrolled=True)
        ends = table(plot, p9.geom_path, "bar").groupby("bar")["x"].agg(["min", "max"])
        assert sorted(map(tuple, ends.to_numpy()))[::2] == [
            pytest.approx((0, peak["upper"] - 24), abs=1e-9),
            pytest.approx((peak["lower"], 24)),
        ]

    @pytest.mark.parametrize(
        ("mixture", "text"),
        [
            (NIGHT, "Peak at 23:30"),
            (sm.Mixture("von_mises", mu=359.8, kappa=3, units="compass"), "Peak at 0°"),
            (sm.Mixture("normal", mu=1234.5, sd=2), "1234.5"),
            (sm.Mixture("lognormal", mu=3, sd=1), f"{np.exp(2):.3g}"),
            (sm.Mixture("von_mises", uniform=True), "π/2"),
        ],
    )
    def test_a_mixtures_peak_is_labelled_in_its_units(self, mixture, text):
        assert text in drawn_text(sm.plot_density(mixture, peaks=True))

    def test_only_positions_have_clock_times_on_their_axes(self, fit, clock_fit):
        def plot():
            return sm.plot_posterior(clock_fit, params_desired=["kappa_0", "mu_1"])

        for shown in (ticks(plot(), 1), ticks(sm.plot_effect(fit, "mu", by="season"), axis="y")):
            assert len(shown) > 1 and list(shown) == list(map(clock, shown.values()))
        assert all(float(label) == x for label, x in ticks(plot()).items())
        logged = sm.plot_posterior(clock_fit, params_desired="mu_0", transforms={"mu_0": np.log})
        assert not any(":" in label for label in ticks(logged))


class TestRoses:
    def test_each_level_has_the_rose_of_its_own_rows(self, fit, photos):
        raw = sm.plot_rose(photos["time"], "hours", by=photos["site"])
        for plot in (raw, sm.plot_rose(fit, by="site")):
            for title, own in sectors(plot).groupby("group", observed=True):
                site, rows = map(int, re.findall(r"\d+", title))
                hours = np.bincount(photos["time"][photos["site"] == site].astype(int))
                assert list(own["count"]) == list(hours[hours > 0]) and rows == hours.sum()
                assert own["outer"].max() == 1
            assert len(plot.draw().axes) == 3

    def test_the_largest_groups_are_shown_unless_others_are_chosen(self):
        labels = np.repeat(np.arange(20), np.arange(1, 21))
        angles = np.linspace(0, 3, len(labels))
        plot, chosen = (
            sm.plot_rose(angles, by=labels),
            sm.plot_rose(angles, by=labels, groups=[2, 0]),
        )
        assert "The 12 largest of 20 groups" in plot.labels.caption
        for one, sizes in ((plot, range(9, 21)), (chosen, [3, 1])):
            assert list(
                sectors(one).groupby("group", observed=True)["count"].sum()
            ) == pytest.approx(sizes)

    def test_axes_are_drawn_at_both_ends_at_their_true_angles(self):
        strikes = 60 + np.linspace(-5, 5, 11) + 180 * (np.arange(11) % 2)
        plot = sm.plot_rose(strikes, sm.Circle(180), mean=True, points=True, shade=(30, 90))
        petals = sectors(plot)
        assert np.degrees(petals[["start", "end"]].mean(axis=1)).tolist() == pytest.approx(
            [60, 240]
        )
        tips = np.array([arrow[1] for arrow in drawn_parts(plot, "arrow")])
        assert bearing(tips) == pytest.approx([60, 240])
        dots = table(plot, p9.geom_point, "category")
        assert np.abs(wrapped(bearing((dots.x + 1j * dots.y).to_numpy()) - 60, 180)).max() < 8
        assert len(dots) == 22 and {"45°", "270°"} <= set(drawn_text(plot))
        radians = sm.plot_rose(np.radians(strikes), sm.Circle(np.pi), mean=True)
        tips = np.array([arrow[1] for arrow in drawn_parts(radians, "arrow")])
        assert np.angle(tips, deg=True) == pytest.approx([60, -120])

    def test_the_arrow_is_the_samples_mean_vector(self):
        angles = (355 + np.degrees(quantiles((stats.vonmises(2), 300)))) % 360
        plot = sm.plot_rose(angles, "compass", mean=True)
        (arrow,), (arc,) = drawn_parts(plot, "arrow"), drawn_parts(plot, "arc")
        length = 1 - stats.circvar(angles, 360)
        rim = np.hypot(*table(plot, p9.geom_path, "ring").iloc[0][["x", "y"]])
        assert (bearing(arrow[1]), abs(arrow[1]) / rim) == pytest.approx((355, length))
        # The von Mises standard error, which holds for these data.
        half = np.degrees(1.96 / np.sqrt(300 * length * 2))
        assert bearing(arc[[0, -1]]) == pytest.approx([355 - half, 355 + half - 360], abs=0.2)
        assert f"Mean 355° (349° to 1°)\nR = {length:.2f}" in drawn_text(plot)

    @pytest.mark.parametrize(("rows", "kappa"), [(8, 6), (100, 1)])
    def test_the_confidence_arc_covers_the_true_direction(self, rows, kappa):
        samples = generator(1).vonmises(0, kappa, (1000, rows))
        arcs = [MeanVector.of_sample(one, np.ones(rows), 0.9, 0).arc for one in samples]
        covered = np.mean([arc is None or arc[0] < 0 < arc[1] for arc in arcs])
        assert abs(covered - 0.9) < SIGMAS * np.sqrt(0.09 / 1000)

    def test_uniform_samples_seldom_get_an_arc(self):
        samples = generator(2).uniform(-np.pi, np.pi, (2000, 40))
        arcs = [MeanVector.of_sample(one, np.ones(40), 0.95, 0).arc for one in samples]
        assert np.mean([arc is not None for arc in arcs]) < 0.05 + SIGMAS * np.sqrt(0.05 / 2000)

    def test_no_direction_is_claimed_where_there_is_none(self):
        angles = np.linspace(0, 360, 101)[:-1]
        fitted = sm.estimate(angles, "von_mises", units="compass", resolution=0, seed=1)
        raw = [sm.plot_rose(y, "compass", mean=True) for y in (angles, [40], [10, 190] * 30)]
        for plot in (*raw, sm.plot_rose(fitted, mean=True)):
            assert not drawn_parts(plot, "arc") and len(drawn_parts(plot, "ring")) == 1
            assert any(text.startswith("No clear mean") for text in drawn_text(plot))

    def test_a_fits_vectors_are_its_own_answers(self, fit):
        order = ["fall", "$wet$"]
        plot = sm.plot_rose(fit, by="season", groups=order, mean=True, prob=0.8)
        directions, lengths = fit.mean_direction(by="season"), fit.resultant_length(by="season")
        parts = zip(order, drawn_parts(plot, "arrow"), drawn_parts(plot, "arc"), strict=True)
        for season, arrow, arc in parts:
            drawn = bearing(np.array([arc[0], arrow[1], arc[-1]])) / 15
            assert drawn == pytest.approx(directions[season].quantile([0.1, 0.5, 0.9]) % 24)
            assert abs(arrow[1]) == pytest.approx(lengths[season].median(), rel=0.04)
        assert not any(map(is_math_text, drawn_text(plot)))


def test_smooth_curves_are_drawn_like_any_others(photos):
    options = {"data": photos, "units": "hours", "groups": "season", "seed": 1}
    smooth = sm.estimate("time", "von_mises", k="smooth", **options)
    plot = sm.plot_overlap(smooth, centre="midnight")
    shared = table(plot, p9.geom_ribbon, "shared")
    # Two equal peaks cross halfway between them.
    exact = 2 * (
        stats.vonmises(4).cdf(np.pi * (1 - 1.75 / 12)) - stats.vonmises(4).cdf(np.pi * 1.75 / 12)
    )
    assert np.trapezoid(shared["shared"], shared["x"]) == pytest.approx(exact, abs=0.04)
    plot = sm.plot_density(smooth, peaks=True, centre=0)
    labels = table(plot, p9.geom_text, "text")
    assert labels["sure"].all() and set(labels["text"]) <= set(drawn_text(plot))
    for season, (mu, _) in SEASONS.items():
        assert np.abs(wrapped(labels["x"][labels["group"] == season] - mu, 24)).min() < 0.5
    arrows = drawn_parts(sm.plot_rose(smooth, groups=list(SEASONS), mean=True), "arrow")
    assert [bearing(arrow[1]) / 15 for arrow in arrows] == pytest.approx([23.5, 3], abs=0.15)


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit, **more: sm.plot_overlap(fit, by="season", **more),
        lambda fit, **more: sm.plot_rose(fit, by="season", mean=True, **more),
        lambda fit, **more: sm.plot_density(fit, by="season", peaks=True, **more),
        lambda fit, **more: sm.plot_effect(fit, "activity_level", "season", **more),
        lambda fit, **more: sm.plot_effect(fit, "mass", "season", between=(18, 0), **more),
    ],
)
def test_numbers_that_the_counts_contradict_are_drawn_only_if_accepted(blind, draw):
    with pytest.raises(ValueError, match='accept="misfit"'):
        draw(blind)
    assert any("fall" in text for text in drawn_text(draw(blind, accept="misfit")))


LINE = sm.Mixture("normal", mu=0, sd=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda fit: sm.plot_overlap(fit), "needs a second model"),
        (lambda fit: sm.plot_overlap(fit, [1]), "two fits or Mixtures.*list"),
        (lambda fit: sm.plot_overlap(fit, LINE), "different scales"),
        (lambda fit: sm.plot_overlap(fit, by="site"), "two levels; site has 3"),
        (lambda fit: sm.plot_overlap(fit, NIGHT, by="site"), "Leave out `by`"),
        (lambda fit: sm.plot_overlap(fit, NIGHT, labels="ab"), "`labels` must be two"),
        (lambda fit: sm.plot_overlap(fit, NIGHT, labels=["a", "a"]), "different names"),
        (lambda fit: sm.plot_density(fit, centre="N"), "`centre`.*hours.*'N'.*midnight"),
        (lambda fit: sm.plot_density(fit, centre=180), "`centre`.*got 180"),
        (lambda fit: sm.plot_density(LINE, centre=0), "`centre` is for a circle"),
        (lambda fit: sm.plot_density(fit, peaks="yes"), "`peaks` must be True or False"),
        (lambda fit: sm.plot_rose(fit, by="seasons"), "`by` names 'seasons'"),
        (lambda fit: sm.plot_rose([1, 2], by="season"), r"by=table\['season'\]"),
        (lambda fit: sm.plot_rose([1, 2], by=["a", None]), "`by` is missing"),
    ],
)
def test_bad_input_is_refused(fit, make, message):
    with pytest.raises(ValueError, match=message):
        make(fit)
