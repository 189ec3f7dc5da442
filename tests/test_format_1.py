"""Files that the first release wrote give the answers that they gave then."""

import json
import runpy

import pandas as pd
import pytest
from support import DATA

import stanmix as sm

FOLDER = DATA / "format_1"
INDEXES = runpy.run_path(DATA / "format_1.py")["INDEXES"]
NAMES = [
    *("normal", "lognormal", "von_mises", "wrapped_cauchy", "groups", "numbered_groups", "limits"),
    *("rounding", "titres", "controls", "counts", "uniform", "fixed", "grid", "mastiff", "prior"),
    *INDEXES,
]


def assert_answers_match(fit, stored):
    tables = {
        "draws": fit.draws,
        "summary": fit.summary(),
        "density": fit.density(stored["at"]),
        "membership": fit.membership(),
    }
    for key, table in tables.items():
        found, expected = (
            pd.DataFrame(**one) for one in (table.to_dict("split", index=False), stored[key])
        )
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=1e-300, obj=key)
    assert str(fit).startswith(stored["description"])


@pytest.mark.parametrize("name", NAMES)
def test_a_released_file_opens_whole_and_saves_again(name, tmp_path):
    stored, fit = json.loads((FOLDER / f"{name}.json").read_text()), sm.load(FOLDER / f"{name}.nc")
    assert_answers_match(fit, stored)
    assert list(fit.sample_prior().draws) == stored["draws"]["columns"]
    fit.save(tmp_path / "again.nc")
    assert_answers_match(sm.load(tmp_path / "again.nc"), stored)


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_comes_back_from_old_files_and_new(name, tmp_path):
    index, old = INDEXES[name], sm.load(FOLDER / f"{name}.nc")
    sm.estimate(pd.Series(range(len(index)), index), "normal", seed=1).save(tmp_path / "new.nc")
    for fit in (old, sm.load(tmp_path / "new.nc")):
        # As text too, since equal moments may be in different zones.
        assert [(label, str(label)) for label in fit.membership().index] == [
            (label, str(label)) for label in index
        ]
