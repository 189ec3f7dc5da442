"""Code that was written for a released version still runs, and still means the same."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special, stats
from support import ROOT, SIGMAS, assert_covers, mcse, wrapped
from surface import surface

import stanmix as sm

RELEASE = ROOT / "tests" / "released" / "0.1.0"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a page's examples in an empty folder, and give the names that they leave."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        path, names = RELEASE / f"{page}.txt", {"__name__": "__main__"}
        exec(compile(path.read_text(), str(path), "exec"), names)
        return names

    return run


def assert_is_picture(path):
    assert path.read_bytes().startswith(b"\x89PNG")


def test_readme(run, tmp_path, capsys):
    names = run("README")
    assert_covers(names["fit"], names["sim"].params.filter(regex="^(mu|sd)_[01]"))
    assert "p_1_for_A" in capsys.readouterr().out
    assert_is_picture(tmp_path / "density.png")
    # By symmetry, the posterior of the mean is centred on the times' circular mean.
    hours = pd.to_timedelta([f"{time}:00" for time in names["times"]]) / pd.Timedelta(hours=1)
    summary = names["night"].summary()
    gap = wrapped(summary["median"]["mu"] - stats.circmean(hours, 24), 24)
    assert abs(gap) < SIGMAS * np.sqrt(np.pi / 2) * mcse(summary)["mu"]


def test_api(run):
    names = run("api")
    assert_covers(names["fit"], {"mu_0": 0, "mu_1": 3, "sd_0": 0.5, "sd_1": 0.7})
    assert set(names["by_age"]) == {"young", "old"}
    expected = stats.vonmises(2).pdf(1.5 * np.pi / 12) * np.pi / 12
    assert names["dawn"].pdf("07:30") == approx(expected)


def test_data(run):
    names = run("data")
    y, counts = np.log([0.2, 0.3, 0.5, 0.9, 6, 11, 19, 0.4, 12]), [15, *names["counts"][2:]]

    def cost(values):
        mu, sd, p = values[:2, None], np.exp(values[2:4, None]), special.expit(values[4])
        each = stats.norm.pdf(y, mu, sd)
        each[:, 0] = stats.norm.cdf(y[0], mu, sd)[:, 0]
        return -np.log([*([1 - p, p] @ each[:, :-2]), each[0, -2], each[1, -1]]) @ counts

    best = optimize.minimize(cost, [-1, 2.5, -0.5, -1, -1]).x
    expected = [*best[:2], *np.exp(best[2:4]), *special.expit([-best[4], best[4]])]
    assert list(names["mle"].params) == approx(expected, abs=1e-4)
    # The maximum for these sectors, which test_measurements.py checks.
    assert_covers(names["winds"], {"kappa": 50.46}, sds=0.5)


def test_installation(run):
    assert run("installation")["stanmix"] is sm


def test_many_fits(run):
    names = run("many-fits")
    assert set(names["fits"]) == {"owl", "lark"}
    for animal, hour in {"owl": 1, "lark": 6}.items():
        assert_covers(names["fits"][animal], {"mu": hour, "kappa": 4})
    assert len(names["result"].ranks) == 20
    assert {"coverage_50", "coverage_95", "uniformity_p"} <= set(names["result"].table)


def test_models(run):
    names = run("models")
    assert_covers(names["fit"], {"kappa": 8, "p_uniform": 0.25})
    assert stats.kstest(names["prior"].draws["p_0"], stats.beta(2, 1).cdf).pvalue > 1e-4


def test_plots(run):
    names = run("plots")
    assert_covers(names["fit"], names["sim"].params.filter(regex="^(mu|sd)_[01]|_for_"))


def test_saved_fits(run, capsys):
    names = run("saved-fits")
    pd.testing.assert_frame_equal(names["again"].draws, names["fit"].draws)
    assert "chain: 4, draw: 1000" in capsys.readouterr().out


def test_demo(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["demo.py", "plots"])
    assert_covers(run("demo")["fit"], {"mu_0": 0, "mu_1": 3, "sd_0": 0.5, "sd_1": 1})
    for name in ("posterior", "density", "membership"):
        assert_is_picture(tmp_path / "plots" / f"{name}.png")


def test_every_page_has_its_test():
    pages = {path.stem.lower().replace("-", "_") for path in RELEASE.glob("*.txt")}
    assert pages and {f"test_{page}" for page in pages} <= set(globals())


def test_every_name_and_argument_remains():
    released, now = json.loads((RELEASE / "surface.json").read_text()), surface()
    assert set(released) <= set(now)
    for name, old in released.items():
        if old is not None:
            new = now[name]
            assert new["positional"][: len(old["positional"])] == old["positional"], name
            assert set(old["keyword"]) <= {*new["positional"], *new["keyword"]}, name
            assert set(new["required"]) <= set(old["required"]), name
            assert new["more"] >= old["more"], name


def test_arguments_that_are_passed_on_remain():
    """Signatures don't show what `**options` takes."""
    y, rows = stats.norm.ppf((np.arange(40) + 0.5) / 40), np.ones(40, int)
    data = {"counts": rows, "limits": (-9, 9), "resolution": 0, "rounding": None, "known": None}
    model = {"k": 1, "priors": None, "fixed": {"sd": 1}, "equal_spread": False, "uniform": False}
    others = {"groups": None, "units": None, "chains": 3, "draws": 900, "compress": False}
    fits = sm.estimate_many(y, "normal", by=rows, seed=1, **data, **model, **others)
    assert fits[1].draws.shape == (2700, 1)
    assert not fits.failures
    prior = sm.estimate_mixture_of_two_normals(y, sample_posterior_not_prior=False, **data)
    assert prior.is_prior
