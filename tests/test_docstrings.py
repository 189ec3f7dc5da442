"""Each call in the site's reference explains its parameters, and has an example that works."""

import doctest
import inspect
import re
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from support import ROOT, TEST_SEED

import stanmix as sm


def reference_names():
    text = "\n".join(page.read_text() for page in sorted((ROOT / "docs/reference").glob("*.rst")))
    for name, members in re.findall(
        r"^\.\. auto\w+:: (\w+).*\n(?: +:members:((?: .*\n)+))?", text, re.M
    ):
        yield name
        yield from (f"{name}.{member}" for member in re.findall(r"\w+", members))


NAMES = list(reference_names())
OBJECTS = {name: attrgetter(name)(sm) for name in NAMES}
# Users get instances of the other classes from calls, and never make their own.
CALLS = [name for name in NAMES if inspect.isfunction(OBJECTS[name])] + ["Circle", "Mixture"]


def examples(name):
    names = {"sm": sm, "np": np, "pd": pd}
    text = inspect.getdoc(OBJECTS[name]) or ""
    return doctest.DocTestParser().get_doctest(text, names, name, None, None)


def test_the_reference_has_every_public_name():
    assert sorted(name for name in NAMES if "." not in name) == sorted(sm.__all__)
    assert [name for name in NAMES if not inspect.getdoc(OBJECTS[name])] == []


@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_an_example_and_explains_each_parameter(name):
    section = re.search(r"^Args:\n((?: .*\n|\n)+)", inspect.getdoc(OBJECTS[name]) + "\n", re.M)
    heads = re.findall(r"^ {4}([\w*][\w*, ]*):", section[1] if section else "", re.M)
    parameters = set(inspect.signature(OBJECTS[name]).parameters) - {"self"}
    assert set(re.findall(r"\w+", " ".join(heads))) == parameters
    assert examples(name).examples


@pytest.mark.skipif(bool(TEST_SEED), reason="the examples show what their own seeds give")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", [name for name in NAMES if examples(name).examples])
def test_an_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(examples(name), out=report.append).failed, "".join(report)
