"""The docs' examples run and print what the pages show, and their links lead somewhere."""

import re

import pytest
from support import ROOT

import stanmix as sm
from docs.refresh import EXAMPLE, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text())]


def words(text):
    """Numbers differ between machines and seeds."""
    return set(re.findall(r"[A-Za-z_]{2,}", text))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_print_what_is_shown_without_warnings(page, tmp_path):
    shown = [output for _, output in EXAMPLE.findall(page.read_text())]
    for expected, printed in zip(shown, run(page, tmp_path), strict=True):
        assert words(expected) <= words(printed), f"Run: python docs/refresh.py {page}"


def test_links_lead_to_files():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_public_name_is_listed():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in sm.__all__ if f"`{name}`" not in text] == []
