"""Many fits at once, and calibration."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from support import SIGMAS

import stanmix as sm
from stanmix import calibration

SITES = pd.concat(
    [
        sm.simulate("von_mises", 60, mu=mu, kappa=20, units="hours", seed=mu).data.assign(site=site)
        for site, mu in {"dawn": 3, "noon": 12, "dusk": 19}.items()
    ],
    ignore_index=True,
)
LINE_PRIORS = {"mu_0": (-1, 1), "mu_1": (3, 5), "sd": (0.4, 1), "p": stats.beta(4, 4)}


def by_site(data=SITES, **options):
    return sm.estimate_many(data.y, "von_mises", by=data.site, units="hours", seed=1, **options)


def assert_same_fits(first, second):
    assert list(first) == list(second)
    for label in first:
        pd.testing.assert_frame_equal(first[label].draws, second[label].draws, check_exact=True)


def test_each_label_gets_its_own_rows():
    fits = by_site()
    assert {site: round(fit.draws.mu.mean()) for site, fit in fits.items()} == {
        "dawn": 3,
        "dusk": 19,
        "noon": 12,
    }
    assert fits["noon"].membership().index.equals(SITES.index[SITES.site == "noon"])
    assert by_site(SITES[SITES.site != "dawn"], cores=1)["noon"].draws.equals(fits["noon"].draws)


def test_results_are_the_same_on_a_process_pool_and_a_dask_cluster():
    expected, small = by_site(), {"priors": LINE_PRIORS, "k": 2, "datasets": 4, "seed": 1}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same_fits(by_site(executor=pool), expected)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        assert_same_fits(by_site(executor=client.get_executor()), expected)
        ranks = sm.calibrate("normal", executor=client.get_executor(), **small).ranks
    assert ranks.equals(sm.calibrate("normal", **small).ranks)


def test_one_failure_does_not_lose_the_others():
    data = pd.concat([SITES, pd.DataFrame({"y": [4.5], "site": ["lonely"]})], ignore_index=True)
    with pytest.warns(UserWarning, match="1 of the fits failed.*'lonely'.*constant"):
        fits = by_site(data)
    assert_same_fits(fits, by_site())
    assert isinstance(fits.failures["lonely"], ValueError)


def test_units_are_judged_on_all_the_rows():
    with pytest.raises(ValueError, match='units="hours"'):
        sm.estimate_many(SITES.y, "von_mises", by=SITES.site)


def assert_calibrated(result):
    table, count = result.table, len(result.ranks)
    assert not result.failures
    assert table.uniformity_p.min() > 1e-4 / len(table)
    assert stats.binom(count, 0.95).cdf(round(table.coverage_95.min() * count)) > 1e-4 / len(table)
    assert (table.coverage_50 - 0.5).abs().max() < SIGMAS * 0.5 / np.sqrt(count)
    assert stats.binom(count, 0.02).sf(round(result.unconverged * count) - 1) > 1e-4


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (
            "normal",
            {"k": 2, "priors": LINE_PRIORS, "groups": ["a", "b"], "limits": (-1, None), "known": 2},
        ),
        (
            "von_mises",
            {"priors": {"kappa": (2, 20)}, "units": "hours", "resolution": 1, "rounding": "down"},
        ),
        ("wrapped_cauchy", {"priors": {"rho": (0.6, 0.9), "p": (0.5, 0.9)}, "uniform": True}),
    ],
)
def test_a_short_calibration(family, options):
    assert_calibrated(sm.calibrate(family, 80, datasets=50, seed=1, progress=False, **options))


def test_calibration_catches_a_model_that_ignores_its_data(monkeypatch):
    fit_one = calibration.fit_one
    monkeypatch.setattr(calibration, "fit_one", lambda *job: fit_one(*job).sample_prior(job[-1]))
    priors = {"mu": (-5, 5), "sd": (0.5, 2)}
    table = sm.calibrate("normal", 50, priors=priors, datasets=50, seed=1, progress=False).table
    assert table.uniformity_p[["mu", "sd"]].min() > 1e-4
    assert table.uniformity_p["log_likelihood"] < 1e-10


def test_a_discrete_parameter_is_ranked_even_when_its_draws_all_agree():
    priors = {"kappa": stats.randint(1, 4)}
    result = sm.calibrate("von_mises", 60, priors=priors, datasets=20, seed=1, progress=False)
    assert "largest kappa" in result.ranks
    assert_calibrated(result)


def test_calibration_needs_explicit_priors_on_the_line():
    with pytest.raises(ValueError, match="needs a prior for sd"):
        sm.calibrate("normal", priors={"mu": (-1, 1)})
    with pytest.raises(ValueError, match="needs a prior for sd_1"):
        sm.calibrate("normal", k=2, priors={"mu": (-1, 1), "sd_0": (1, 2)})


def test_calibration_checks_its_resolution_before_it_rounds():
    with pytest.raises(ValueError, match="`resolution` must be a finite number; got 'hour'"):
        sm.calibrate("von_mises", resolution="hour")
