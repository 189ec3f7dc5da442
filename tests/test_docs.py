"""The docs' examples run, their links lead somewhere, and they name the whole API."""

import re

import pytest
from support import ROOT

import stanmix as sm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_without_warnings(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile("\n".join(examples(page)), str(page), "exec"), names)
    assert sm in (names.get("sm"), names.get("stanmix"))


def test_links_lead_to_files():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_public_name_is_documented():
    text = (ROOT / "docs" / "api.md").read_text() + (ROOT / "docs" / "plots.md").read_text()
    assert [name for name in sm.__all__ if not re.search(rf"`{name}\b", text)] == []
