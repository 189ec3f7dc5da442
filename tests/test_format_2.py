"""Files in format version 2 give the answers that they gave when they were written."""

import json
import runpy

import pytest
from support import DATA

import stanmix as sm

MAKER = runpy.run_path(DATA / "format_2.py")


@pytest.mark.parametrize("name", MAKER["FITS"])
def test_a_stored_file_opens_whole(name):
    stored = json.loads((DATA / "format_2" / f"{name}.json").read_text())
    found = MAKER["answers"](sm.load(DATA / "format_2" / f"{name}.nc"))
    assert found["names"] == stored["names"]
    for values, expected in zip(found["means"], stored["means"], strict=True):
        assert values == pytest.approx(expected, rel=1e-8)
