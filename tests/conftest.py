import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from scipy import stats
from support import MASTIFF_BOUNDS, TEST_SEED, quantiles, reseeded, simulated

import stanmix as sm
from stanmix.parsing import arguments

settings.register_profile(
    "seeded",
    derandomize=not TEST_SEED,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# At import, since some test files simulate their data while they are collected.
if TEST_SEED:
    generator = arguments.generator
    arguments.generator = lambda seed: generator(reseeded(seed))


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    if TEST_SEED:
        config.option.hypothesis_seed = str(TEST_SEED)


def pytest_report_header():
    return f"STANMIX_TEST_SEED={TEST_SEED}"


@pytest.fixture(scope="session")
def real_folder():
    folder = os.environ.get("STANMIX_REAL_DATA")
    if not folder:
        pytest.skip("STANMIX_REAL_DATA is unset; the real data sets are not distributed")
    return Path(folder)


@pytest.fixture(scope="session")
def real(real_folder):
    return lambda name: pd.read_csv(real_folder / f"{name}.csv")


@pytest.fixture(scope="session")
def real_reference(real_folder):
    return json.loads((real_folder / "reference.json").read_text())


@pytest.fixture(scope="session")
def mastiff_fit():
    data = simulated("sim_two_normals_groups")
    return sm.estimate_mixture_of_two_normals(data.y_unitless, MASTIFF_BOUNDS, data.group, seed=1)


@pytest.fixture(scope="session")
def clock_fit():
    angles = quantiles((stats.vonmises(6), 200), (stats.vonmises(9), 200))
    hours = (np.repeat([6, 23.9], 200) + angles * 12 / np.pi) % 24
    return sm.estimate(hours, "von_mises", k=2, units="hours", seed=1)
