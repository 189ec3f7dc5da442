"""Plots of prevalence and of ROC curves, and the names that plots give to y and to components."""

import numpy as np
import pandas as pd
import plotnine as p9
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from support import DATA, generator, quantiles
from test_plots import curve, drawn_text, table

import stanmix as sm
from stanmix.model.families.normal import Normal
from stanmix.plots.style import log_breaks

pytestmark = pytest.mark.filterwarnings("error")

NAME = r"$\bad$ IU"
ESCAPED = r"\$\bad\$ IU"
Y = np.exp(quantiles((stats.norm(0, 0.5), 300), (stats.norm(2.5, 0.8), 300)))
SURVEY = pd.DataFrame({NAME: Y, "village": np.resize(list("ABC"), 600)})
THREE = sm.Mixture("normal", mu=[0, 3, 6], sd=1, p=[0.5, 0.3, 0.2])


@pytest.fixture(scope="module")
def fit():
    return sm.estimate(NAME, "lognormal", k=2, data=SURVEY, groups="village", seed=1)


def unsampled(y, **options):
    return sm.estimate_mixture_of_two_normals(y, sample_posterior_not_prior=False, **options)


def test_axes_have_the_name_of_y_after_saving(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = sm.load(tmp_path / "fit.nc")
    assert {ESCAPED, f"Density of ln {ESCAPED}"} <= set(drawn_text(sm.plot_density(loaded)))
    for plot in (sm.plot_membership, sm.plot_predictive, sm.plot_classification):
        assert plot(loaded).labels.x == ESCAPED
    assert sm.plot_effect(loaded, "cutoff").labels.y == f"Cut-off of {ESCAPED}"
    assert sm.plot_density(THREE, data=pd.Series(Y, name="od")).labels.x == "od"


def test_y_is_called_y_without_a_name():
    for y, name in ((pl.Series("od", Y), "od"), (pl.Series(Y), "y"), (pd.Series(Y, name=0), "y")):
        assert sm.plot_density(unsampled(y)).labels.x == name
    for path in (DATA / "format_2").glob("*.nc"):
        assert sm.load(path).observations.data.y_name == "y"


def test_a_family_can_title_its_components(fit, monkeypatch):
    monkeypatch.setattr(Normal, "component_titles", ("Negative", "Positive"))
    assert sm.plot_membership(fit, by_group=False).labels.y == f"P(positive | {ESCAPED})"
    assert len(curve(sm.plot_density(fit, components=True), "Negative"))
    assert {"Negative", "Positive"} <= set(drawn_text(sm.plot_effect(fit, "p")))
    lanes = table(
        sm.plot_classification(fit, np.where(Y > 3, "yes", "negative")), p9.geom_point, "lane"
    )
    assert list(lanes["lane"].cat.categories) == ["negative", "yes (as Positive)"]


def test_membership_sums_the_positives():
    shuffled = sm.Mixture("normal", mu=[3, 6, 0], sd=1, p=[0.3, 0.2, 0.5])
    plot = sm.plot_membership(THREE, positive=[1, 2], curves={"Same": shuffled})
    assert plot.labels.y == "P(component 1 or 2 | y)"
    for name in ("Mixture", "Same"):
        x, y = curve(plot, name)[["x", "y"]].to_numpy().T
        joint = stats.norm.pdf(x[:, None], [0, 3, 6]) * [0.5, 0.3, 0.2]
        assert y == approx(1 - joint[:, 0] / joint.sum(axis=1))
    with pytest.raises(ValueError, match="Drop one"):
        sm.plot_membership(THREE, positive=1, components=True)


def test_prevalence_by_group_needs_no_by(fit):
    plot = sm.plot_effect(fit, "prevalence", positive=0, prob=0.8)
    draws = fit.draws.iloc[np.linspace(0, 3999, 500).round().astype(int)]
    shares = draws[[f"p_0_for_{name}" for name in "ABC"]]
    drawn = table(plot, p9.geom_linerange, "lower")[["lower", "y", "upper"]]
    assert drawn.to_numpy() == approx(shares.quantile([0.1, 0.5, 0.9]).T.to_numpy())
    line = table(plot, p9.geom_hline, "yintercept")
    assert line["yintercept"].item() == approx(shares.mean(axis=1).median())
    assert {"village", "A", "B", "C"} <= set(drawn_text(plot))
    with pytest.raises(ValueError, match='`positive` is for what="prevalence" or "cutoff"'):
        sm.plot_effect(fit, "mu", positive=1)


def test_many_groups_are_ranked():
    plot = sm.plot_effect(unsampled(Y, groups=np.arange(600) % 200), "prevalence")
    drawn = table(plot, p9.geom_linerange, "lower")
    assert list(drawn["x"]) == list(range(1, 201))
    assert drawn["y"].is_monotonic_increasing
    assert "Rank among the 200 levels of group" in drawn_text(plot)


def test_roc_has_its_band_area_and_cutoff(fit):
    plot = sm.plot_roc(fit, at=3, prob=0.8)
    d = fit.draws.iloc[np.linspace(0, 3999, 1000).round().astype(int)]
    negative, positive = stats.norm(d.mu_0, d.sd_0), stats.norm(d.mu_1, d.sd_1)
    row = table(plot, p9.geom_ribbon, "lower").iloc[40]
    expected = np.quantile(positive.sf(negative.isf(row["x"])), [0.1, 0.5, 0.9])
    assert list(row[["lower", "y", "upper"]]) == approx(expected)
    dot = table(plot, p9.geom_point, "curve")[["x", "y"]].iloc[0]
    above = np.median([negative.sf(np.log(3)), positive.sf(np.log(3))], axis=1)
    assert list(dot) == approx(above, abs=1e-3)
    area = np.median(stats.norm.cdf((d.mu_1 - d.mu_0) / np.hypot(d.sd_0, d.sd_1)))
    (legend,) = {text for text in drawn_text(plot) if text.startswith("AUC")}
    assert float(legend.split()[1]) == approx(area, abs=6e-4)
    assert legend.endswith("cut-off 3")


def test_roc_of_levels_and_of_mixtures(fit):
    assert len(table(sm.plot_roc(fit, by="village"), p9.geom_point, "curve")) == 3
    rare = sm.Mixture("normal", mu=[0, 1], sd=1, p=0.01)
    assert f"AUC {stats.norm.cdf(0.5**0.5):.3f}" in drawn_text(sm.plot_roc(rare))
    with pytest.raises(ValueError, match="must be a Fit or a Mixture"):
        sm.plot_roc(SURVEY)


@pytest.mark.parametrize(
    ("limits", "ticks"),
    [
        ((2.7, 28), [3, 5, 7, 10, 20]),
        ((0.3, 30), [0.5, 1, 2, 5, 10, 20]),
        ((1.05, 1.62), [1.1, 1.2, 1.3, 1.4, 1.5, 1.6]),
        ((5e-5, 2e4), [1e-4, 1e-2, 1, 100, 1e4]),
    ],
)
def test_a_log_axis_has_ticks_from_end_to_end(limits, ticks):
    assert log_breaks(limits) == approx(ticks)


def test_a_spread_along_a_curve_is_named_for_what_it_is():
    rows = pd.DataFrame({"age": np.arange(300) % 60})
    rows["y"] = generator(1).normal(0, np.exp(1 + rows["age"] / 27))
    fit = sm.estimate("y", "normal", data=rows, formula="sd ~ s(age)", seed=1)
    assert "not its height at the average age" in " ".join(str(fit).split())
    texts = drawn_text(sm.plot_effect(fit, "sd", "age"))
    assert {"5", "10", "20"} <= set(texts)
    assert "Circles: the data's sd" in " ".join(texts)
