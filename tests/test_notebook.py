"""A fit as a notebook shows it."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from support import default_quantiles

import stanmix as sm

MARKUP = "<b>&amp;</b>"


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def words(self):
        return " ".join(self.texts).split()


@pytest.fixture(scope="module")
def fit():
    y = np.exp(default_quantiles(60, 30))
    table = pd.DataFrame({MARKUP: y, "site": ["$a$", MARKUP, "c"] * 30})
    with pytest.warns(sm.ConvergenceWarning):
        return sm.estimate(MARKUP, "lognormal", k=2, data=table, groups="site", draws=20, seed=1)


def test_a_fit_is_a_table_with_every_word_of_the_printed_one(fit):
    for shown in (fit, fit.at(site=[MARKUP]), fit.sample_prior()):
        page = Page(shown)
        assert "table" in page.tags
        assert "b" not in page.tags
        assert f"p_1_for_{MARKUP}" in page.texts
        # Printing may break a line at a hyphen.
        printed = "".join(str(shown).replace("`", "").split())
        assert sorted("".join(page.words)) == sorted(printed)
        assert all("".join(line.split()) in printed for x in page.texts for line in x.splitlines())
    assert f"Problem: {fit.diagnostics.problems[0]}".replace("`", "") in "".join(Page(fit).texts)


def test_the_answer_comes_first_and_arguments_are_code(fit, clock_fit):
    assert Page(fit).texts[1].startswith("Prevalence")
    assert Page(fit).texts[2].startswith("Problem")
    assert Page(clock_fit).texts[1].startswith("Peaks")
    assert "<code>draws</code>" in fit._repr_html_()
    # The printed prevalence is not that of the rows asked about.
    assert "bold" in fit._repr_html_()
    assert "bold" not in fit.at(site="c")._repr_html_()


def test_many_fits_are_a_table_with_their_warnings_and_failures(fit):
    page = Page(sm.Fits({MARKUP: fit, "bad": ValueError(MARKUP)}, names=[MARKUP]))
    assert "table" in page.tags
    assert "b" not in page.tags
    problem = fit.diagnostics.problems[0].replace("`", "")
    assert f"{MARKUP}. Problem: {problem}" in "".join(page.texts)
    assert f"bad. Failed: {MARKUP}" in page.texts
    assert Page(sm.Fits()).words[:2] == ["0", "fits"]
