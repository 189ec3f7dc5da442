"""Saved fits."""

import errno
import os
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta, timezone

import dateutil.tz
import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray
from pytest import approx
from scipy import stats
from support import DATA, default_quantiles

import stanmix as sm


def survey():
    y = pd.Series(np.exp(default_quantiles(70, 30)).round(1))
    y.index = pd.MultiIndex.from_product(
        [["x", "y"], pd.date_range("2024-03-01", periods=50, tz="Europe/Paris")]
    )
    known = [0] + [None] * 98 + [1]
    groups = [None] + ["n/a", "β $1"] * 49 + [None]
    options = {"limits": (0.5, None), "resolution": 0.1, "counts": [1, 2] * 50}
    return sm.estimate(y, "lognormal", k=2, groups=groups, known=known, seed=1, **options)


def axes():
    y = sm.simulate("von_mises", 80, mu=10, kappa=4, units=sm.Circle(180), seed=1).data.y
    priors = {"kappa": stats.randint(1, 9), "mu": stats.vonmises(1, loc=20)}
    return sm.estimate(y[::-2], "von_mises", units=sm.Circle(180), priors=priors, seed=1)


def plain_uniform():
    return sm.estimate(pd.Series(["N", "E", "S"], [5, 3, 9]), "wrapped_cauchy", k=0, uniform=True)


def answers(fit):
    return [
        fit.draws,
        fit.summary(),
        fit.membership(),
        fit.density(),
        fit.predict(seed=1),
        fit.peaks(),
    ]


def assert_survives(fit, path):
    fit.save(path)
    loaded = sm.load(path)
    assert replace(loaded.model, regression=None) == replace(fit.model, regression=None)
    assert loaded.model.named_priors() == fit.model.named_priors()
    assert loaded.diagnostics == fit.diagnostics
    assert str(loaded) == str(fit)
    for ours, theirs in zip(answers(loaded), answers(fit), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert loaded.sample_prior().draws.equals(fit.sample_prior().draws)


@pytest.mark.parametrize("make", [survey, axes, plain_uniform])
def test_a_loaded_fit_does_all_that_a_fresh_one_does(make, tmp_path):
    assert_survives(make(), tmp_path / "my fit é.nc")


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-07-01", periods=4, tz=dateutil.tz.tzoffset("EST", 36000)),
        pd.date_range("2024-07-01", periods=4, tz=timezone(timedelta(hours=1), "CET")),
        pd.date_range("2024-07-01", periods=4, tz=timezone(timedelta(hours=-3))),
        pd.DatetimeIndex(["2024-07-01", None, "2024-01-01", None], tz="Asia/Tokyo"),
        pd.Index(["NaT", "<NA>", "nan", "None"]),
    ],
)
def test_index_labels_that_are_easily_mistaken(index, tmp_path):
    sm.estimate(pd.Series([1, 2.2, 2.9, 5], index), "normal", seed=1).save(tmp_path / "fit.nc")
    loaded = sm.load(tmp_path / "fit.nc").membership().index
    assert list(map(str, loaded)) == list(map(str, index))
    assert loaded.dtype.kind == index.dtype.kind


def test_presets_and_priors_survive(mastiff_fit, tmp_path):
    assert_survives(mastiff_fit, tmp_path / "fit.nc")
    assert_survives(mastiff_fit.sample_prior(), tmp_path / "fit.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


def test_arviz_opens_the_file(mastiff_fit, tmp_path):
    import arviz_stats

    mastiff_fit.save(tmp_path / "fit.nc")
    with xarray.open_datatree(tmp_path / "fit.nc") as tree:
        assert arviz_stats.summary(tree, round_to="none")["mean"]["p"] == approx(
            mastiff_fit.draws.p.mean()
        )


def test_format_1_opens_whole_and_without_cmdstan(tmp_path):
    code = (
        "import sys, stanmix; fit = stanmix.load(sys.argv[1]); print(fit); "
        "print(fit.cutoff(0.99).shape, fit.membership().shape, len(fit.sample_prior().draws))"
    )
    environment = os.environ | {"STANMIX_CACHE": str(tmp_path), "STANMIX_NO_DOWNLOAD": "1"}
    path = DATA / "fit-format-1.nc"
    output = subprocess.check_output([sys.executable, "-c", code, path], env=environment, text=True)
    assert "(400, 3) (100, 2) 400" in output
    assert "censored below a limit, 3 controls" in output
    assert "rounded to the nearest 0.1" in output
    fit = sm.load(path)
    with xarray.open_datatree(path) as tree:
        for name, values in fit.draws.items():
            assert tree.posterior[name.replace("/", "%2F")].to_numpy().ravel() == approx(values)
    assert list(fit.membership().index) == list(survey().membership().index)


def test_unusable_files_get_a_clear_error(clock_fit, tmp_path):
    path = tmp_path / "fit.nc"
    clock_fit.save(path)
    whole = path.read_bytes()
    flipped = whole.replace(clock_fit.observations.rows.y[:4].tobytes(), bytes(32))
    assert flipped != whole
    foreign = bytes(clock_fit.to_arviz().to_netcdf(engine="h5netcdf"))
    for content in (b"", b"y\n1\n", whole[: len(whole) // 2], whole[:-1], flipped, foreign):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a complete stanmix fit"):
            sm.load(path)
    path.write_bytes(whole)
    with h5netcdf.File(path, "a") as file:
        file.attrs["stanmix_format_version"] = 3
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        sm.load(path)


def test_a_full_disk_leaves_the_earlier_file(clock_fit, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*intact"):
        clock_fit.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_being_killed_while_saving_leaves_the_earlier_file(clock_fit, tmp_path):
    path = tmp_path / "fit.nc"
    clock_fit.save(path)
    code = (
        "import os, sys, stanmix; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "stanmix.load(sys.argv[1]).sample_prior().save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    assert sm.load(path).draws.equals(clock_fit.draws)
    clock_fit.sample_prior().save(path)
    assert sm.load(path).is_prior
