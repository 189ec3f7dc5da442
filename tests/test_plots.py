"""The plots, checked through the tables they hand to plotnine and the text they draw."""

import io
import tracemalloc
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.text import Text
from scipy import stats
from support import SIGMAS, generator

import stanmix as sm
from stanmix.plots.ranks import plot_ranks

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = ["$a_b$", "50%", "$"]
MOST_POINTS = 8000


@pytest.fixture(scope="module")
def survey():
    return sm.simulate("normal", 600, mu=[0, 3], sd=[0.5, 1], groups=AWKWARD, seed=1)


@pytest.fixture(scope="module")
def line(survey):
    return sm.estimate(survey.data["y"], "normal", k=2, groups=survey.data["group"], seed=1)


@pytest.fixture(scope="module")
def assay():
    """Whole-number readings with two limits, tabulated; then 50 positive controls."""
    truth = sm.Mixture("lognormal", mu=[1.2, 4], sd=[0.6, 0.6], p=0.4)
    y, counts = np.unique(truth.sample(2000, seed=1).round().clip(2, 120), return_counts=True)
    return sm.estimate(
        [*y, 55],
        "lognormal",
        k=2,
        counts=[*counts, 50],
        known=[None] * len(y) + [1],
        limits=(2, 120),
        resolution=1,
        seed=1,
    )


@pytest.fixture(scope="module")
def headings():
    """One component lies just short of the seam, and so is numbered last."""
    return sm.simulate(
        "von_mises", 400, mu=[-3, 100], kappa=[12, 4], p=[0.7, 0.3], units="degrees", seed=1
    )


@pytest.fixture(scope="module")
def circle(headings):
    return sm.estimate(headings.data["y"], "von_mises", k=2, units="degrees", seed=1)


@pytest.fixture(scope="module")
def large():
    data = sm.simulate("normal", 200_000, mu=[0, 3], sd=1, groups=range(200), seed=1).data
    # Only the size matters here, and prior draws need no sampler.
    return sm.estimate_mixture_of_two_normals(
        data["y"], groups=data["group"], sample_posterior_not_prior=False, seed=1
    )


def tables(plot, geom, column):
    found = [layer.geom.data for layer in plot.layers if type(layer.geom) is geom]
    return [data for data in found if column in data]


def table(plot, geom, column):
    """The data of the last such layer."""
    return tables(plot, geom, column)[-1]


def curve(plot, name, group=None):
    rows = table(plot, p9.geom_path, "curve")
    rows = rows[rows["curve"].astype(str).str.startswith(name)]
    return rows if group is None else rows[rows["group"] == group]


def sectors(plot):
    return table(plot, p9.geom_polygon, "count").groupby("piece").first()


def truths(plot):
    return table(plot, p9.geom_vline, "value").set_index("parameter")["value"].to_dict()


def drawn_text(plot):
    figure = plot.draw()
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


def normal_draws(**means):
    rng = generator(0)
    return pd.DataFrame({name: rng.normal(mean, 0.1, 4000) for name, mean in means.items()})


class TestPosterior:
    def test_a_wide_prior_keeps_its_density_and_leaves_the_posterior_room(self):
        prior = pd.DataFrame({"a": np.linspace(-100, 100, 100_000)})
        bars = table(sm.plot_posterior(normal_draws(a=1), prior), p9.geom_polygon, "source")
        before, after = (bars[bars["source"] == source] for source in ("Prior", "Posterior"))
        assert before["density"].to_numpy() == pytest.approx(1 / 200, rel=0.05)
        assert np.trapezoid(after["y"], after["x"]) == pytest.approx(1, abs=0.002)
        assert np.ptp(after["low"]) > 0.4 * np.ptp(bars["low"])

    def test_transforms_reach_the_truth_and_spare_truths_are_ignored(self):
        plot = sm.plot_posterior(
            normal_draws(a=5, b=0),
            true_param_values={"a": 5, "b": 0, "c": "anything"},
            params_desired="a",
            transforms={"a": np.log},
        )
        assert truths(plot) == {"a": np.log(5)}
        assert table(plot, p9.geom_polygon, "source")["high"].max() < 2

    def test_draws_on_a_grid_leave_no_gaps(self):
        draws = pd.DataFrame({"kappa": np.tile(np.arange(1, 41), 50)})
        bars = table(sm.plot_posterior(draws), p9.geom_polygon, "source")
        assert bars["density"].to_numpy() == pytest.approx(1 / 40)

    def test_true_components_go_to_the_nearest_estimate_on_its_turn(self, circle):
        truth = {"mu_0": -3, "mu_1": 820, "kappa_0": 12, "kappa_1": 4, "p_0": 0.7, "p_1": 0.3}
        plot = sm.plot_posterior(circle, circle.sample_prior(), truth)
        assert truths(plot) == pytest.approx(
            {"mu_0": 100, "mu_1": 357, "kappa_0": 4, "kappa_1": 12, "p_0": 0.3, "p_1": 0.7}
        )
        bars = table(plot, p9.geom_polygon, "source").query(
            "source == 'Prior' & parameter == 'mu_1'"
        )
        assert bars["high"].max() > 362
        assert bars["density"].mean() == pytest.approx(1 / 360, rel=0.25)

    def test_a_single_true_component_finds_its_place(self, circle):
        plot = sm.plot_posterior(circle, true_param_values={"mu": -3, "kappa": 12})
        assert truths(plot) == pytest.approx({"mu_1": 357, "kappa_1": 12})

    def test_many_groups_are_left_out_unless_asked_for(self, large):
        plot = sm.plot_posterior(large)
        assert len(table(plot, p9.geom_polygon, "source")["parameter"].unique()) == 6
        assert plot.labels.caption == "6 of 206 parameters"
        asked = sm.plot_posterior(large, params_desired=["p_for_7", "p"])
        assert list(table(asked, p9.geom_polygon, "source")["parameter"].unique()) == [
            "p_for_7",
            "p",
        ]

    def test_arviz_data_serve_too(self, line):
        direct, through = (sm.plot_trace(draws, "mu_0") for draws in (line, line.to_arviz()))
        pd.testing.assert_frame_equal(*(table(p, p9.geom_path, "draw") for p in (direct, through)))


class TestDensity:
    def test_each_panel_has_its_own_groups_bars_and_curves(self, line, survey):
        plot = sm.plot_density(line, curves={"truth": survey.mixture})
        bars = table(plot, p9.geom_rect, "kind")
        for group, size in survey.data["group"].value_counts().items():
            own, truth = bars[bars["group"] == group], curve(plot, "truth", group)
            assert own["count"].sum() == size
            assert own["density"] @ (own["xmax"] - own["xmin"]) == pytest.approx(1)
            assert truth["y"].to_numpy() == pytest.approx(survey.mixture.pdf(truth["x"], group))
            mean = curve(plot, "Posterior", group)
            assert np.trapezoid(mean["y"], mean["x"]) == pytest.approx(1, abs=0.01)

    def test_a_group_of_one_row_does_not_flatten_the_others(self):
        truth = sm.Mixture("normal", mu=[0, 0.1], sd=1, p={"many": 0.5, "lone": 0.5})
        y = stats.norm.ppf((np.arange(600) + 0.5) / 600)
        data = pd.DataFrame({"y": [*y, 0], "group": ["many"] * 600 + ["lone"]})
        plot = sm.plot_density(truth, data=data, bins=30)
        bars = table(plot, p9.geom_rect, "kind")
        many = bars[bars["group"] == "many"]
        assert many["density"] @ (many["xmax"] - many["xmin"]) == pytest.approx(1)
        assert bars["density"].max() < 2 * stats.norm.pdf(0)
        assert "cut short" in " ".join(drawn_text(plot))

    def test_the_band_is_the_fits(self, line):
        band = table(sm.plot_density(line, by_group=False, prob=0.8), p9.geom_polygon, "curve")
        peak = band.loc[band["y"].idxmax()]
        expected = line.density([peak["x"]], prob=0.8, by_group=False)["upper"].item()
        assert peak["y"] == pytest.approx(expected, rel=0.01)

    def test_components_sum_to_the_curve_and_a_spike_is_resolved(self):
        mixture = sm.Mixture("normal", mu=[0, 1], sd=[5, 0.001], p=0.2)
        plot = sm.plot_density(mixture, components=True)
        for name, weight in {"Mixture": 1, "Component 0": 0.8, "Component 1": 0.2}.items():
            path = curve(plot, name)
            assert np.trapezoid(path["y"], path["x"]) == pytest.approx(weight, abs=0.01)

    def test_a_log_axis_has_bars_and_curve_on_one_scale(self, assay):
        plot = sm.plot_density(assay)
        bars, path = table(plot, p9.geom_rect, "kind"), curve(plot, "Posterior")
        assert any(isinstance(scale, p9.scale_x_log10) for scale in plot.scales)
        assert bars["density"] @ np.log(bars["xmax"] / bars["xmin"]) == pytest.approx(1)
        per_log = assay.density(path["x"])["mean"] * path["x"].to_numpy()
        assert path["y"].to_numpy() == pytest.approx(per_log, rel=0.02)

    def test_censored_rows_lie_beyond_their_limits_and_controls_are_left_out(self, assay):
        bars = table(sm.plot_density(assay), p9.geom_rect, "kind")
        censored, rows = bars[bars["kind"] == "Censored"], assay.observations.rows
        assert list(censored["count"]) == [rows.counts[rows.side == s].sum() for s in (-1, 1)]
        assert [censored["xmax"].min(), censored["xmin"].max()] == pytest.approx([2.5, 119.5])
        assert bars["xmax"].iloc[:-1].to_numpy() % 1 == pytest.approx(0.5)
        assert bars["count"].sum() == 2000

    def test_one_stray_limit_does_not_swallow_the_histogram(self):
        data = ["<-1"] * 50 + ["<2"] + list(map(str, np.linspace(-1, 3, 300)))
        plot = sm.plot_density(sm.Mixture("normal", mu=0, sd=1), data=data)
        first = table(plot, p9.geom_rect, "kind").iloc[0]
        assert (first["xmax"], first["count"]) == (-1, 51)

    @pytest.mark.parametrize("bins", [7, 16, 23, 100])
    def test_evenly_filled_lattices_give_level_bars(self, bins):
        data = np.repeat(np.arange(0, 370, 10), 5)
        for mixture, values in [
            (sm.Mixture("normal", mu=180, sd=99), data),
            (sm.Mixture("von_mises", mu=0, kappa=1, units="degrees"), data[data < 360]),
        ]:
            plot = sm.plot_density(mixture, data=values, bins=bins, unrolled=True)
            heights = table(plot, p9.geom_rect, "kind")["density"].to_numpy()
            assert heights == pytest.approx(5 / len(values) / 10)

    def test_a_table_of_data_is_split_by_the_mixtures_groups(self, survey):
        data = survey.data[survey.data["group"] != "50%"]
        bars = table(sm.plot_density(survey.mixture, data=data), p9.geom_rect, "kind")
        counts = bars.groupby("group", observed=True)["count"].sum()
        assert counts.to_dict() == data["group"].value_counts().to_dict()

    @pytest.mark.parametrize(
        ("units", "mu", "direction"),
        [
            ("radians", np.pi / 2, 1j),
            ("degrees", 0, 1),
            ("compass", 90, 1),
            ("hours", 18, -1),
            (sm.Circle(365), 0, 1j),
        ],
    )
    def test_round_plots_point_as_their_units_do(self, units, mu, direction):
        path = curve(sm.plot_density(sm.Mixture("von_mises", mu=mu, kappa=9, units=units)), "Mix")
        petal = table(sm.plot_rose([mu], units, sectors=120), p9.geom_polygon, "count")
        for shape in (path, petal):
            places = (shape["x"] + 1j * shape["y"]).to_numpy()
            tip = places[np.abs(places).argmax()]
            assert tip / abs(tip) == pytest.approx(direction, abs=0.06)
        assert path.iloc[0][["x", "y"]].tolist() == pytest.approx(
            path.iloc[-1][["x", "y"]].tolist()
        )

    def test_an_unrolled_circle_integrates_in_its_units(self, circle):
        plot = sm.plot_density(circle, unrolled=True, draws=10)
        draws = tables(plot, p9.geom_path, "curve")[0].groupby("piece")
        totals = [np.trapezoid(path["y"], path["x"]) for _, path in draws]
        assert totals == pytest.approx([1] * 10, abs=0.005)


class TestMembership:
    def test_the_curve_is_the_fits_membership(self, line):
        path = curve(sm.plot_membership(line), "Posterior", "50%")
        expected = line.membership(path["x"].to_numpy(), ["50%"] * len(path))[1]
        assert path["y"].to_numpy() == pytest.approx(expected, abs=0.02)

    def test_a_named_curve_follows_the_nearest_component(self, circle, headings):
        path = curve(sm.plot_membership(circle, curves={"truth": headings.mixture}), "truth")
        assert path["y"].to_numpy() == pytest.approx(headings.mixture.membership(path["x"])[0])

    def test_components_sum_to_one(self, circle):
        plot, at = sm.plot_membership(circle, components=True), np.arange(360)
        paths = [curve(plot, f"Component {j}") for j in (0, 1)]
        assert sum(np.interp(at, p["x"], p["y"]) for p in paths) == pytest.approx(1, abs=0.01)


class TestRose:
    @pytest.mark.parametrize("units", ["compass", "degrees"])
    @pytest.mark.parametrize(("radius", "ratio"), [("area", 2), ("linear", 4)])
    def test_north_is_one_sector_and_radii_follow_counts(self, units, radius, ratio):
        plot = sm.plot_rose([359, 0, 1, 360, 90], units, radius=radius)
        north, east = (row for _, row in sectors(plot).iterrows())
        assert (north["count"], east["count"]) == (4, 1)
        assert north["start"] == pytest.approx(-north["end"])
        assert np.hypot(north["x"], north["y"]) == pytest.approx(
            ratio * np.hypot(*east[["x", "y"]])
        )

    def test_clock_sectors_start_on_the_hour(self):
        times = [f"{hour:02d}:{minute:02d}" for hour in range(24) for minute in (0, 59)]
        found = sectors(sm.plot_rose(times))
        assert list(found["count"]) == [2] * 24
        assert found["start"].to_numpy() == pytest.approx(np.arange(24) * np.pi / 12)

    def test_whole_hours_fill_the_hour_that_they_begin(self):
        found = sectors(sm.plot_rose([9, 10, 22], "hours", counts=[30, 0, 20]))
        assert list(found["count"]) == [30, 20]
        assert found["start"].to_numpy() == pytest.approx(np.array([9, 22]) * np.pi / 12)

    @pytest.mark.parametrize("count", [None, 16, 24])
    def test_rounded_angles_make_no_false_spikes(self, count):
        plot = sm.plot_rose(np.arange(0, 360, 10), "compass", counts=[8] * 36, sectors=count)
        expected = [288 / (count or 36)] * (count or 36)
        assert list(sectors(plot)["count"]) == pytest.approx(expected, rel=1e-5)

    def test_point_names_get_a_sector_each(self):
        found = sectors(sm.plot_rose(["N", "NE", "NE", "S"]))
        assert list(found["count"]) == [1, 2, 1]
        assert (found["end"] - found["start"]).to_numpy() == pytest.approx(np.pi / 4)

    def test_categories_stack_by_area_with_a_dot_for_each_row(self):
        plot = sm.plot_rose([1, 1, 1, 1], "degrees", category=list("abbb"), points=True)
        assert sectors(plot)[["inner", "outer"]].to_numpy().tolist() == [[0, 0.5], [0.5, 1]]
        assert list(table(plot, p9.geom_point, "category")["category"]) == list("abbb")

    def test_a_shaded_arc_may_cross_midnight(self):
        plot = sm.plot_rose(["12:00"], shade={"night": ("21:00", "03:00")})
        arc = tables(plot, p9.geom_polygon, "piece")[0]
        assert (arc["y"] >= np.abs(arc["x"]) - 1e-9).all()
        assert "night (21:00 to 03:00)" in plot.labels.caption

    def test_a_fit_gives_the_rose_of_its_data(self, circle, headings):
        raw = sm.plot_rose(headings.data["y"], "degrees")
        pd.testing.assert_frame_equal(sectors(sm.plot_rose(circle)), sectors(raw))


class TestClassification:
    def test_errors_are_ringed_however_the_truth_is_named(self, line, survey):
        truth = survey.data["component"]
        wrong = line.membership().idxmax(axis=1) != truth
        assert wrong.any()
        for labels in (truth, 1 - truth, truth.map({0: "well", 1: "ill"})):
            ringed = table(sm.plot_classification(line, labels), p9.geom_point, "wrong")
            assert list(ringed["x"]) == list(survey.data["y"][wrong])

    def test_points_on_a_circle_keep_their_angles(self, circle, headings):
        plot = sm.plot_classification(circle, headings.data["component"])
        points = tables(plot, p9.geom_point, "wrong")[0]
        angles = np.degrees(np.arctan2(points["y"], points["x"])) % 360
        assert angles.to_numpy() == pytest.approx(headings.data["y"])
        assert list(points["lane"].cat.categories) == ["1 (as 0)", "0 (as 1)"]
        assert points["wrong"].mean() < 0.1


class TestPredictive:
    def test_a_right_model_covers_its_counts_censored_ones_included(self, assay):
        bars = table(sm.plot_predictive(assay), p9.geom_point, "verdict")
        inside = bars["density"].between(bars["lower"], bars["upper"])
        assert bars["count"].sum() == 2000
        assert inside.mean() > 0.85 and inside[bars["kind"] == "Censored"].all()
        assert (bars["median"] / bars["density_of_one"]).sum() == pytest.approx(2000, rel=0.02)

    def test_intervals_match_replicates_drawn_row_by_row(self, line):
        bars = table(sm.plot_predictive(line, bins=6, groups=["$"]), p9.geom_point, "verdict")
        rows = line.predict(draws=1000, seed=1).query("group == '$'")
        edges = [-np.inf, *bars["high"]]
        edges = line.model.space.from_internal(np.array(edges))
        counts = [np.histogram(one["y"], edges)[0] for _, one in rows.groupby("draw")]
        drawn = bars[["lower", "upper"]].to_numpy().T / bars["density_of_one"].to_numpy()
        assert drawn == pytest.approx(np.quantile(counts, [0.025, 0.975], axis=0), abs=3)

    def test_a_wrong_model_is_flagged(self, circle):
        params = circle.posterior.params
        turned = replace(circle.posterior, params=replace(params, mu=params.mu + 1))
        for fit, flagged in ((circle, False), (replace(circle, posterior=turned), True)):
            bars = table(sm.plot_predictive(fit), p9.geom_point, "verdict")
            assert ((bars["verdict"] == "Data outside").mean() > 0.25) == flagged


def test_a_thinned_trace_keeps_every_excursion():
    index = pd.MultiIndex.from_product([[1, 2], range(50_000)], names=["chain", "draw"])
    draws = pd.DataFrame({"a": generator(0).normal(size=len(index))}, index)
    draws.loc[(2, 12_345), "a"] = 40
    paths = table(sm.plot_trace(draws), p9.geom_path, "draw")
    assert len(paths) <= MOST_POINTS
    assert paths.loc[paths["value"].idxmax(), ["chain", "draw"]].tolist() == ["2", 12_345]


def test_ranks_are_set_against_a_binomial_band():
    ranks = pd.DataFrame({"even": np.arange(200), "low": np.arange(200) // 10})
    bars = table(plot_ranks(ranks, 200, 10), p9.geom_rect, "verdict")
    assert list(bars["count"]) == [20] * 10 + [200] + [0] * 9
    assert list(bars["verdict"]) == ["Ranks"] * 10 + ["Outside the band"] * 10
    assert tuple(bars.loc[0, ["lower", "upper"]]) == stats.binom.interval(0.99, 200, 0.1)


def test_users_text_is_drawn_as_written(line, survey, circle):
    labels = np.resize(AWKWARD, 400)
    draws = normal_draws(**dict.fromkeys(AWKWARD, 0))
    plots = [
        sm.plot_density(line, components=True),
        sm.plot_membership(line, by_group=False, curves=dict.fromkeys(AWKWARD, survey.mixture)),
        sm.plot_predictive(line),
        sm.plot_posterior(
            line, line.sample_prior(), survey.params, ["mu_0"], None, {"mu_0": "$a_b$"}
        ),
        sm.plot_trace(draws),
        sm.plot_rose(circle, category=labels, points=True, shade={"$x^$": (0, 90)}),
        sm.plot_classification(circle, labels),
        sm.plot_classification(line, np.resize(AWKWARD, 600)),
        plot_ranks(draws.abs().round(), 200, 10),
    ]
    for plot in plots:
        texts = drawn_text(plot + p9.theme_classic())
        assert any(r"\$a_b\$" in text for text in texts)
        assert not any(map(is_math_text, texts))


def test_the_other_layouts_draw_and_take_added_layers(assay, circle, headings):
    for plot in (
        sm.plot_density(assay, draws=5) + p9.geom_vline(xintercept=12),
        sm.plot_density(circle, curves={"truth": headings.mixture}),
        sm.plot_density(sm.Mixture("von_mises", uniform=True), data=[1.0]),
        sm.plot_density(sm.Mixture("normal", mu=1e9, sd=1), data=[1e9]),
        sm.plot_membership(circle, components=True, draws=3),
        sm.plot_classification(assay),
        sm.plot_posterior(pd.DataFrame({"constant": [2.0] * 9, "wild": [np.inf, *range(8)]})),
    ):
        assert "Title" in drawn_text(plot + p9.ggtitle("Title"))


def test_axis_titles_have_defaults_that_labs_replaces(line, assay, circle):
    for plot, titles in (
        (sm.plot_density(line, by_group=False), {"y", "Density"}),
        (sm.plot_predictive(assay), {"y", "Density of ln y"}),
        (sm.plot_membership(circle), {"Angle", "P(component 1 | y)"}),
        (sm.plot_classification(assay), {"y", "Most probable component"}),
    ):
        assert titles <= set(drawn_text(plot))
        assert {"Across", "Up"} <= set(drawn_text(plot + p9.labs(x="Across", y="Up")))


def test_a_density_can_be_named_in_the_legend(circle):
    texts = drawn_text(sm.plot_density(ONE, curves={"Mixture": ONE}, label="sd = 1"))
    assert {"sd = 1", "Mixture"} <= set(texts)
    assert len(curve(sm.plot_density(circle, label="Ants"), "Ants mean and 95% interval"))


@pytest.mark.parametrize(
    "make",
    [
        lambda fit: sm.plot_density(fit, components=True, draws=1000),
        lambda fit: sm.plot_density(fit, groups=range(24)),
        lambda fit: sm.plot_membership(fit, components=True),
        lambda fit: sm.plot_predictive(fit, by_group=False),
        lambda fit: sm.plot_classification(fit, np.arange(200_000) % 2),
        lambda fit: sm.plot_rose(fit.observations.rows.y, "hours", points=True, sectors=120),
        lambda fit: sm.plot_overlap(fit, fit.at(group=3)),
        lambda fit: sm.plot_density(fit, peaks=True),
        lambda fit: sm.plot_rose(
            fit.observations.rows.y, "hours", by=np.arange(200_000) % 50, points=True, mean=True
        ),
        sm.plot_trace,
    ],
)
def test_large_fits_make_small_plots(large, make):
    tracemalloc.start()
    plot = make(large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < sum(len(layer.geom.data) for layer in plot.layers) <= MOST_POINTS
    assert peak < 200e6


ONE = sm.Mixture("normal", mu=0, sd=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda fit: sm.plot_posterior(fit, params_desired=["mu_9"]),
            "`params_desired`.*mu_9.*mu_0",
        ),
        (lambda fit: sm.plot_posterior(fit, params_desired=[]), "`params_desired` must name"),
        (lambda fit: sm.plot_posterior(fit, labels={"nu": "x"}), "`labels` names 'nu'"),
        (lambda fit: sm.plot_posterior(fit, transforms={"mu_0": "log"}), "must be a function"),
        (lambda fit: sm.plot_posterior(fit, transforms={"mu_0": float}), "numpy.vectorize"),
        (lambda fit: sm.plot_posterior(fit, true_param_values=[1]), "`true_param_values`"),
        (lambda fit: sm.plot_posterior(fit, true_param_values={"mu_0": "x"}), "mu_0.*finite"),
        (lambda fit: sm.plot_posterior(fit, normal_draws(z=0)), "`prior_samples`"),
        (lambda fit: sm.plot_trace("fit"), "`samples`.*str"),
        (lambda fit: sm.plot_density([1, 2]), "`model`.*list"),
        (lambda fit: sm.plot_density(fit, data=[1]), "`data` is for a Mixture"),
        (lambda fit: sm.plot_density(fit, draws=0), "`draws`"),
        (lambda fit: sm.plot_density(fit, bins=1e3), "`bins`"),
        (lambda fit: sm.plot_density(fit, groups=["Z"]), "`groups`.*'Z'"),
        (lambda fit: sm.plot_density(fit, curves=ONE), "`curves` must be a dict"),
        (lambda fit: sm.plot_density(fit, curves={"a": 1}), "must be a Mixture"),
        (lambda fit: sm.plot_density(ONE, curves={"Mixture": ONE}), "Rename"),
        (
            lambda fit: sm.plot_density(fit, curves={"a": sm.Mixture("lognormal", mu=0, sd=1)}),
            "curves.*different scales",
        ),
        (lambda fit: sm.plot_membership(ONE), "1 component"),
        (lambda fit: sm.plot_membership(fit, curves={"a": ONE}), "don't compare"),
        (lambda fit: sm.plot_predictive(ONE), "`fit` must be a Fit"),
        (lambda fit: sm.plot_classification(fit, [0, 1]), "`true_components`.*each row"),
        (lambda fit: sm.plot_classification(fit, range(600)), "600 distinct labels"),
        (lambda fit: sm.plot_rose(fit), "lies on the line"),
        (lambda fit: sm.plot_rose([80, 90]), "degrees"),
        (lambda fit: sm.plot_rose([]), "empty"),
        (lambda fit: sm.plot_rose([1], radius="sqrt"), "`radius`.*'sqrt'"),
        (lambda fit: sm.plot_rose([1], shade=3), "`shade`"),
    ],
)
def test_bad_input_is_refused(line, make, message):
    with pytest.raises(ValueError, match=message):
        make(line)


def test_another_fit_is_drawn_as_its_mean_curve(clock_fit):
    plot = sm.plot_density(
        sm.Mixture("von_mises", mu="12:00", kappa=1), curves={"other": clock_fit}, unrolled=True
    )
    lines = plot.draw().axes[0]
    drawn = [path.vertices for group in lines.collections for path in group.get_paths()]
    drawn += [line.get_xydata() for line in lines.lines]
    bands = [(clock_fit.density(xy[:, 0]), xy[:, 1]) for xy in drawn]
    # The plot averages 500 of the draws, and a 95% band is about four sds wide.
    errors = [((b["mean"] - y).abs() / (b.upper - b.lower).max() * 4).max() for b, y in bands]
    assert min(errors) < SIGMAS / np.sqrt(500)
