import json
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from support import MASTIFF_BOUNDS, simulated

import stanmix as sm

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
    data = sm.simulate("von_mises", 400, mu=[6, 23.9], kappa=[6, 9], units="hours", seed=1).data
    return sm.estimate(data.y, "von_mises", k=2, units="hours", seed=1)
