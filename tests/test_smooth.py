"""Densities of any shape: k="smooth", its kernels, and the few rows that stand in for many."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from support import SIGMAS, assert_same_posterior, generator, quantiles
from threadpoolctl import threadpool_info, threadpool_limits

import stanmix as sm
from stanmix.data.cubature import recombined
from stanmix.data.points import Points
from stanmix.model.families.kernels import Kernels
from stanmix.model.spaces import Line

PARTS = (stats.gamma(3), 1200), (stats.norm(12, 0.4), 500), (stats.t(4, 20, 1.5), 300)


def true_mass(low, high):
    return sum(rows * (one.cdf(high) - one.cdf(low)) for one, rows in PARTS) / 2000


@pytest.fixture(scope="module")
def fit():
    return sm.estimate(quantiles(*PARTS), "normal", k="smooth", seed=1)


@pytest.mark.parametrize("ends", [(0, 1.5), (1.5, 5), (7, 10.5), (11.6, 12.4), (16, 20), (24, 60)])
def test_masses_are_right_and_about_as_sure_as_counts(fit, ends):
    truth, found = true_mass(*ends), fit.mass(*ends)
    binomial = np.sqrt(truth * (1 - truth) / 2000)
    assert abs(found.mean() - truth) < binomial
    assert 0.6 < found.std() / binomial < 1.1


def test_the_peaks_are_the_true_ones(fit):
    peaks = fit.peaks().query("probability > 0.9")
    assert len(peaks) == 3
    assert ((peaks["lower"] < [2, 12, 20]) & (peaks["upper"] > [2, 12, 20])).all()
    assert "No problems or cautions" in str(fit)


def test_new_rows_follow_the_density(fit):
    share = fit.predict(20_000, seed=1)["y"].between(11.6, 12.4).mean()
    assert share == approx(fit.mass(11.6, 12.4).mean(), abs=SIGMAS * np.sqrt(0.25 / 20_000))


def test_it_beats_a_wrong_shape_in_compare(fit):
    table = sm.compare({"smooth": fit, "three": sm.estimate(quantiles(*PARTS), "normal", k=3)})
    assert table.index[0] == "smooth"
    assert table["elpd_diff"].iloc[1] > 4 * table["dse"].iloc[1]


def test_units_change_nothing(fit):
    moved = sm.estimate(1e6 + 1e-3 * quantiles(*PARTS), "normal", k="smooth", seed=2)
    assert_same_posterior(moved.mass(None, 1e6 + 4e-3), fit.mass(None, 4))


def test_beyond_a_limit_there_is_mass_but_no_peak():
    y = quantiles((stats.norm(-5, 1), 300), (stats.norm(3, 1), 700))
    fit = sm.estimate(y, "normal", k="smooth", limits=(0, None), seed=1)
    assert fit.mass(None, 0).mean() == approx(0.3, abs=np.sqrt(0.21 / 1000))
    assert fit.peaks()["lower"].min() > 0


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("normal", {"equal_spread": True}, "no components"),
        ("student_t", {}, "only whether to work on the log scale"),
        ("normal", {"fixed": {"mu": 0}}, "assumes no shape"),
        ("normal", {"groups": np.arange(2000) % 2, "formula": "shift ~ group"}, "have both"),
        ("normal", {"formula": "sd ~ x", "data": pd.DataFrame({"x": range(2000)})}, "shift"),
    ],
)
def test_what_has_no_meaning_is_refused(family, options, message):
    with pytest.raises(ValueError, match=message):
        sm.estimate(quantiles(*PARTS), family, k="smooth", **options)


@pytest.mark.parametrize(("draws", "values", "error"), [(2, 5, 1e-9), (40, 60, 2e-3)])
def test_shifted_kernels_are_those_of_scipy(draws, values, error):
    rng, centres = generator(1), np.linspace(-2, 2, 21)
    kernels = Kernels("normal", centres=centres, widths=np.full(21, 0.13), visible=(-9, 9))
    weights = rng.dirichlet(np.full(21, 3), (draws, 1))
    shift, x = rng.uniform(-0.5, 0.5, (draws, values)), np.linspace(-1.7, 1.7, values)
    mean, sd = kernels.moments(weights)
    arguments = mean + shift, sd, *np.moveaxis(weights, -1, 0)
    each = stats.norm(centres + shift[..., None], 0.13)
    density = (weights * each.pdf(x[:, None])).sum(axis=2)
    assert kernels.logpdf(x, *arguments) == approx(np.log(density), abs=error)
    mass = (weights * (each.cdf(x[:, None] + 0.3) - each.cdf(x[:, None]))).sum(axis=2)
    assert kernels.log_mass(x, x + 0.3, *arguments) == approx(np.log(mass), abs=1e-9)


@pytest.mark.parametrize("rows", [3000, 13_000])
def test_recombined_rows_give_the_same_log_likelihood_at_new_draws(rows):
    rng = generator(1)
    points = Points.at(np.sort(rng.normal(size=rows)), Line(False))

    def probe(draws):
        mu, log_sd, log_nu = rng.normal(0, [[[0.03]], [[0.03]], [[0.2]]], (3, draws, 1))
        return lambda some: stats.t.logpdf(some.x, 20 * np.exp(log_nu), mu, np.exp(log_sd))

    nodes, fresh = recombined(points, probe(100), 0.01), probe(50)
    assert len(nodes) < 30
    assert nodes.count.min() > 0
    assert (fresh(nodes) @ nodes.count - fresh(points) @ points.count).std() < 0.05


def test_rows_that_differ_in_too_many_ways_are_kept():
    points, values = Points.at(np.arange(500.0), Line(False)), generator(1).normal(size=(100, 500))
    assert recombined(points, lambda some: values[:, some.x.astype(int)], 0.01) is points


def test_fits_leave_the_users_threads_as_they_were():
    y = quantiles((stats.norm(), 200))
    sm.estimate(y, "normal", k="smooth", seed=1)
    with threadpool_limits(2):
        before = threadpool_info()
        sm.estimate(y, "normal", seed=1)
        sm.estimate_many(y, "normal", by=np.arange(200) % 4, seed=1)
        assert threadpool_info() == before
