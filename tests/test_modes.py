"""No mode is hidden, compression changes nothing, and poor runs are repaired or reported."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from pytest import approx
from scipy import special, stats
from support import (
    CASES,
    SIGMAS,
    assert_covers,
    assert_same_posterior,
    default_quantiles,
    generator,
)

import stanmix as sm
from stanmix.data.compression import gauss_nodes
from stanmix.data.points import Points
from stanmix.inference import nodes
from stanmix.inference.convergence import convergence_table
from stanmix.model.spaces import Line


@pytest.mark.parametrize("family", ["normal", "von_mises"])
def test_three_clusters_with_two_components_weigh_both_modes(family):
    cluster = 0.05 * stats.norm.ppf((np.arange(60) + 0.5) / 60)
    y = np.concatenate([cluster - 1, cluster + 0.002, cluster + 1])
    name, spread = ("sd", 0.3) if family == "normal" else ("kappa", 12.0)
    fixed = {name: spread, "p": 0.5}
    fit = sm.estimate(
        y, family, k=2, fixed=fixed, priors={"mu": (-9, 9)} if name == "sd" else {}, seed=1
    )
    assert len(fit.diagnostics.mode_masses) == 2

    # Only the two means are free, so the posterior can be summed on a grid.
    grid = np.linspace(1.2 * y.min(), 1.2 * y.max(), 500)
    component = (
        stats.norm(grid[:, None], spread) if name == "sd" else stats.vonmises(spread, grid[:, None])
    )
    pdf = component.pdf(y)
    posterior = special.softmax([np.log(row + pdf).sum(axis=1) for row in pdf])
    at = np.quantile(y, [0.15, 0.4, 0.6, 0.85])
    curves = (component.pdf(at)[:, None] + component.pdf(at)[None]) / 2
    mean = np.tensordot(posterior, curves)
    sd = np.sqrt(np.tensordot(posterior, curves**2) - mean**2)
    assert (np.abs(fit.density(at)["mean"] - mean) / sd < 0.15).all()


def test_mirror_image_modes_share_the_mass_equally_however_many_the_rows():
    cluster = 0.5 * stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    fit = sm.estimate(np.concatenate([cluster - 5, cluster, cluster + 5]), "normal", k=2, seed=1)
    assert fit.diagnostics.mode_masses == approx((0.5, 0.5), abs=0.02)
    assert fit.diagnostics.ok


def hard_data():
    rng = generator(1)
    outliers = np.concatenate([rng.normal(0, 1, 1500), rng.normal(0, 300, 12)])
    yield "far outliers", outliers, "normal", {"fixed": {"mu_0": -20}}
    spike = sm.simulate("von_mises", 1500, mu=[1, 1.5], kappa=[2000, 1], p=0.8, seed=1)
    yield "spike on broad", spike.data.y, "von_mises", {}
    sharp = sm.simulate("wrapped_cauchy", 1500, mu=[1, 3], rho=0.99, seed=1)
    yield "rho 0.99", sharp.data.y, "wrapped_cauchy", {}
    cluster = 0.5 * stats.norm.ppf((np.arange(300) + 0.5) / 300)
    yield "two modes", np.concatenate([cluster - 5, cluster, cluster + 5]), "normal", {}
    small = sm.simulate("normal", 1600, groups=range(40), seed=1, **CASES["normal"]).data
    yield "many small groups", small.y, "normal", {"groups": small.group}
    assay = sm.simulate("lognormal", 400, seed=1, **CASES["lognormal"]).data.y.round(1)
    yield "censored and rounded", assay, "lognormal", {"limits": (0.7, 50), "resolution": 0.1}


@pytest.mark.parametrize(
    ("y", "family", "options"), [pytest.param(*c[1:], id=c[0]) for c in hard_data()]
)
def test_compressed_and_exact_posteriors_agree(y, family, options):
    compressed = sm.estimate(y, family, k=2, seed=1, **options)
    exact = sm.estimate(y, family, k=2, seed=2, compress=False, **options)
    assert compressed.diagnostics.nodes < exact.diagnostics.nodes / 2
    assert 0 < compressed.diagnostics.compression_error < 0.05
    assert exact.diagnostics.compression_error == 0
    assert_same_posterior(compressed, exact)


def test_the_number_of_nodes_barely_grows_with_the_rows():
    simulation = sm.simulate("normal", 500_000, seed=1, **CASES["normal"])
    fit = sm.estimate(simulation.data.y, "normal", k=2, seed=1)
    assert fit.diagnostics.nodes < 80
    mle = sm.maximum_likelihood(simulation.data.y, "normal", k=2).params
    assert_covers(fit, mle, sds=0.15)


def test_nodes_that_keep_failing_give_way_to_the_exact_data(monkeypatch):
    y = default_quantiles()
    good = sm.estimate(y, "normal", k=2, seed=1)
    monkeypatch.setattr(nodes, "_PROBE_TOLERANCE", 1e3)
    careless = sm.estimate(y, "normal", k=2, seed=2)
    assert good.diagnostics.nodes < 100
    assert (careless.diagnostics.nodes, careless.diagnostics.compression_error) == (1000, 0)
    assert_same_posterior(good, careless)


@pytest.mark.parametrize(("error", "rejected"), [(0.02, False), (0.12, True)])
def test_nodes_are_rejected_once_their_error_passes_the_limit(error, rejected, monkeypatch):
    # Nodes are exact for one normal. Moving them by e standard errors of the mean gives the
    # log-likelihood an error whose sd over the posterior is e.
    compress, offered = nodes.compress, []

    def moved_at_first(points, *others):
        few = compress(points, *others)
        standard_error = np.sqrt(np.cov(points.x, aweights=points.count) / points.total)
        offered.append(replace(few, x=few.x + error * standard_error * (not offered)))
        return offered[-1]

    monkeypatch.setattr(nodes, "compress", moved_at_first)
    found = sm.estimate(default_quantiles(1000, 0), "normal", seed=1).diagnostics
    assert len(offered) == 1 + rejected
    # The check uses at least 32 draws.
    expected = approx(0 if rejected else error, rel=SIGMAS / np.sqrt(2 * 32), abs=1e-6)
    assert found.compression_error == expected


def test_gauss_nodes_keep_each_panels_first_seven_moments():
    rng = generator(1)
    x, count = np.sort(rng.gamma(2, size=103)), rng.integers(1, 5, 103).astype(float)
    zeros = np.zeros(103, int)
    nodes, panel = gauss_nodes(
        Points(x, count, zeros, zeros - 1, zeros, Line()), np.array([0, 3, 50]), 4
    )
    assert list(np.bincount(panel)) == [3, 4, 4]
    for power in range(8):
        expected = np.add.reduceat(count * x**power, [0, 3, 50])
        assert np.bincount(panel, nodes.count * nodes.x**power) == approx(expected)


def test_convergence_figures_are_arvizs():
    rng = generator(1)
    # Rounding last makes the ties exact.
    draws = (0.1 * rng.normal(size=(4, 500)).cumsum(axis=1) + rng.gamma(2, size=(4, 500))).round(1)
    row = convergence_table({"x": draws.ravel()}, 4).loc["x"]
    assert row["ess_bulk"] == approx(array_stats.ess(draws, method="bulk"))
    assert row["ess_tail"] == approx(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert row["r_hat"] == approx(array_stats.rhat(draws))


@pytest.mark.parametrize("draws", [1, 5])
def test_too_few_draws_to_judge(draws):
    y = np.concatenate([centre + np.linspace(-9, 9, 30) for centre in (0, 120, 240)])
    with pytest.warns(sm.ConvergenceWarning, match="too few draws"):
        fit = sm.estimate(y, "von_mises", k=2, units="degrees", chains=1, draws=draws, seed=1)
    assert len(fit.draws) == draws
    assert "Problem:" in str(fit)


def test_a_problem_that_remains_is_warned_of_and_printed():
    y = sm.simulate("normal", 200, seed=1, **CASES["normal"]).data.y
    with pytest.warns(sm.ConvergenceWarning, match="effective draws.*Raise `draws`") as caught:
        fit = sm.estimate(y, "normal", k=2, draws=25, seed=1)
    assert caught[0].filename == __file__
    assert not fit.diagnostics.ok
    assert "Problem:" in str(fit)
