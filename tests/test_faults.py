"""Running Stan when things go wrong. Installing and compiling are in test_toolchain.py."""

import contextlib
import gc
import logging
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import assert_covers, default_quantiles

import stanmix as sm
from stanmix.backend.programs import executable
from stanmix.inference import runner
from stanmix.jobs import run_all

Y = default_quantiles(70, 30)


@pytest.fixture
def temp_folder(tmp_path, monkeypatch):
    folder = tmp_path / "temp é"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def wrap_sampler(monkeypatch, folder, script):
    """Run the real program from a shell script that sabotages it."""
    wrapper = folder / "sabotaged"
    wrapper.write_text(f"#!/bin/sh\n{script}\nexec '{executable('normal')}' \"$@\"\n")
    wrapper.chmod(0o755)
    monkeypatch.setattr(runner, "executable", lambda _: wrapper)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('[ "$1" = id=3 ] && kill -SEGV $$', r"crashed or was killed \(signal 11\)"),
        # With the signal ignored, writes past the limit fail as they do on a full disk.
        ("trap '' XFSZ; ulimit -f 20", "disk is probably full"),
    ],
)
def test_a_failed_sampler_is_explained_and_cleaned_up(
    script, message, temp_folder, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        wrap_sampler(patch, tmp_path, script)
        with pytest.raises(RuntimeError, match=message):
            sm.estimate(Y, "normal", k=2)
    assert list(temp_folder.iterdir()) == []
    assert sm.estimate(Y, "normal", k=2, seed=1).diagnostics.ok


def test_no_room_for_stans_input(temp_folder):
    temp_folder.rmdir()
    with pytest.raises(RuntimeError, match="TMPDIR"):
        sm.estimate(Y, "normal", k=2)


@pytest.mark.parametrize(
    "call", ["estimate(y, 'normal'", "estimate_many(y, 'normal', by=[0, 1] * 4000"]
)
def test_ctrl_c_leaves_no_sampler_running(call, tmp_path):
    program = executable("normal")
    code = (
        "import signal, numpy, stanmix; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "y = numpy.random.default_rng(1).normal(size=8000); "
        f"stanmix.{call}, compress=False, draws=100_000)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with psutil.Popen(
        [sys.executable, "-c", code], env=environment, stderr=subprocess.DEVNULL
    ) as user:
        deadline, samplers = time.monotonic() + 60, []
        while not samplers and time.monotonic() < deadline:
            time.sleep(0.1)
            # A child may end while it is being looked at.
            with contextlib.suppress(psutil.NoSuchProcess):
                samplers = [child for child in user.children() if Path(child.exe()) == program]
        # Only Python is signalled, as by a notebook's stop button.
        user.send_signal(signal.SIGINT)
        assert user.wait(20) != 0
    assert samplers
    assert not any(sampler.is_running() for sampler in samplers)
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_a_batch_whichever_thread_the_system_gives_it_to():
    started, released = [], threading.Event()

    def job(number):
        started.append(number)
        if number == 0:
            time.sleep(0.5)  # so that the caller is already waiting
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        return released.wait(30)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        try:
            with pytest.raises(KeyboardInterrupt):
                run_all(job, [(0,), (1,)], pool, None, False)
        finally:
            released.set()
            signal.signal(signal.SIGINT, usual)
    assert 1 not in started


def test_four_threads_give_four_right_fits():
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(lambda shift: sm.estimate(Y + shift, "normal", k=2, seed=1), range(4))
    for shift, fit in enumerate(fits):
        assert_covers(fit, {"mu_0": shift, "mu_1": shift + 3}, sds=0.5)


def test_200_fits_leak_nothing(temp_folder):
    def fit_many(count):
        for seed in range(count):
            sm.estimate(Y + seed, "normal", chains=2, seed=seed)
        gc.collect()
        return tracemalloc.get_traced_memory()[0], psutil.Process().num_fds()

    fit_many(180)
    tracemalloc.start()
    try:
        (memory, files), (later_memory, later_files) = fit_many(5), fit_many(15)
    finally:
        tracemalloc.stop()
    # One fit's draws alone take 200 kB.
    assert later_memory - memory < 200_000
    assert later_files <= files
    assert list(temp_folder.iterdir()) == []


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")  # the seed is left random
def test_a_call_leaves_the_users_state_alone(tmp_path, monkeypatch):
    def state():
        root = logging.getLogger()
        logs = root.level, list(root.handlers), list(logging.getLogger("cmdstanpy").handlers)
        generators = random.getstate(), np.random.get_state()[1].tobytes()  # noqa: NPY002
        return Path.cwd(), list(tmp_path.iterdir()), dict(os.environ), logs, generators, np.geterr()

    monkeypatch.chdir(tmp_path)
    before = state()
    str(sm.estimate(Y, "normal", k=2).sample_prior())
    sm.maximum_likelihood(sm.simulate("normal", 50, mu=0, sd=1).data.y, "normal")
    assert state() == before


def test_without_cmdstan_only_sampling_is_refused(tmp_path):
    code = """
import sys, stanmix
assert not {"cmdstanpy", "plotnine", "arviz_stats", "scipy.stats", "xarray"} & set(sys.modules)
y = stanmix.simulate_mixture_of_two_normals(seed=1).data.y
print(round(stanmix.maximum_likelihood(y, "normal", k=2).params["mu_1"]))
stanmix.estimate(y, "normal", k=2)
"""
    environment = {name: value for name, value in os.environ.items() if name != "CMDSTAN"}
    environment |= {
        "HOME": str(tmp_path),
        "STANMIX_CACHE": str(tmp_path),
        "STANMIX_NO_DOWNLOAD": "1",
    }
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert result.stdout == "3\n"
    assert "RuntimeError" in result.stderr
    assert "STANMIX_NO_DOWNLOAD" in result.stderr
