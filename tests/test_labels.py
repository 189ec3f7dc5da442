"""Labels stay as they were given, and columns are lined up by their indexes."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from support import default_quantiles

import stanmix as sm

# The first 100 rows are negative and the last 100 positive, so a mismatch shows at once.
TABLE = pd.DataFrame(
    {"y": default_quantiles(100, 100), "site": np.repeat(["clean", "struck"], 100)},
    index=[f"id{j}" for j in range(200)],
)
SHUFFLED = TABLE.sample(frac=1, random_state=1)
Y = default_quantiles(40, 20)


def by_site(y, groups, **options):
    found = sm.maximum_likelihood(y, "normal", k=2, groups=groups, **options)
    return found.mixture.prevalence(by_group=True)


def assert_sites_match(y, groups):
    assert by_site(y, groups).to_dict() == approx({"clean": 0, "struck": 1}, abs=0.01)


class TestAlignment:
    def test_the_same_unique_labels_are_aligned(self):
        assert_sites_match(TABLE.y, SHUFFLED.site)
        nested = TABLE.set_index(np.arange(200) % 7, append=True)
        assert_sites_match(nested.y, nested.site[::-1])

    def test_every_column_and_call_aligns(self):
        extra = TABLE.assign(n=np.arange(200) % 3, known=np.where(np.arange(200) < 9, 0, np.nan))
        fits = [
            sm.estimate(TABLE.y, "normal", k=2, groups=t.site, counts=t.n, known=t.known, seed=1)
            for t in (extra, extra[::-1])
        ]
        assert fits[0].draws.equals(fits[1].draws)
        assert (
            fits[0]
            .membership(TABLE.y, SHUFFLED.site)
            .equals(fits[0].membership(TABLE.y, TABLE.site))
        )
        many = sm.estimate_many(TABLE.y, "normal", by=SHUFFLED.site, seed=1)
        assert many["struck"].membership().index.equals(TABLE.index[100:])

    def test_a_reordered_partial_match_is_refused(self):
        groups = SHUFFLED.site.rename({"id7": "id-7"})
        with pytest.raises(ValueError, match=r"different orders.*lacks the row id7.*to_numpy\(\)"):
            by_site(TABLE.y, groups)

    def test_columns_that_lost_different_rows_are_refused(self):
        for table in (TABLE, TABLE.reset_index(drop=True)):
            y, groups = table.y.drop(table.index[5:25]), table.site.drop(table.index[150:170])
            with pytest.raises(ValueError, match="different orders or places"):
                by_site(y, groups)

    def test_repeated_labels_in_another_order_are_refused(self):
        y, groups = TABLE.y.set_axis(np.arange(200) // 2), TABLE.site.set_axis(np.arange(200) % 100)
        with pytest.raises(ValueError, match="labels repeat"):
            by_site(y, groups)

    @pytest.mark.parametrize("convert", [list, np.array, pl.Series, pd.Index])
    def test_y_without_an_index_goes_by_position(self, convert):
        table = TABLE.reset_index(drop=True).sample(frac=1, random_state=1)
        assert_sites_match(convert(table.y), table.site)

    @pytest.mark.parametrize(
        "index", [range(1, 201), range(0, 400, 2), [*range(100)] * 2, TABLE.index]
    )
    def test_other_indexes_in_the_same_order_go_by_position(self, index):
        plain, other = TABLE.reset_index(drop=True), TABLE.set_axis(index)
        assert_sites_match(plain.y, other.site)
        assert_sites_match(other.y, plain.site)

    def test_value_counts(self):
        y = pd.Series((default_quantiles() + 2).round().astype(int))
        tally = y.value_counts()
        tabulated = sm.maximum_likelihood(tally.index, "normal", k=2, counts=tally)
        assert list(tabulated.params) == approx(
            list(sm.maximum_likelihood(y, "normal", k=2).params)
        )

    @pytest.mark.parametrize("convert", [np.array, pd.Series])
    def test_a_plot_lines_up_with_a_fit_as_its_groups_would(self, convert, tmp_path):
        table = TABLE.reset_index(drop=True).sample(frac=1, random_state=1)
        sm.estimate(convert(table.y), "normal", k=2, seed=1).save(tmp_path / "fit.nc")
        fit = sm.load(tmp_path / "fit.nc")
        truth = table.site if convert is np.array else table.site.sort_index()
        found, expected = (
            sm.plot_classification(fit, sites).labels.caption for sites in (truth, list(table.site))
        )
        assert found == expected != sm.plot_classification(fit, ["a", "b"] * 100).labels.caption


KINDS = {
    "tuples": [("f", 2), ("f", 10), ("m", 1)],
    "intervals": list(pd.interval_range(0, 15, 3, closed="left")),
    "dates": [datetime.date(2024, month, 1) for month in (2, 10, 11)],
    "timestamps": list(pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")),
    "periods": list(pd.period_range("2024-09", periods=3, freq="M")),
    "tiny intervals": [pd.Interval(10.0**j, 10.0 ** (j + 1)) for j in (-5, -4, -3)],
    "durations": list(pd.to_timedelta([2, 10, 30], "D")),
    "decimals": [Decimal("0.5"), Decimal("2.5"), Decimal("10.0")],
    "numbers and text": [2, 10.5, "other"],
    "spaced text": [" a", " b", " c"],
    "genotypes": ["AA", "Aa", "aa"],
}


@pytest.mark.parametrize("labels", KINDS.values(), ids=KINDS)
def test_labels_index_every_result_and_survive_saving(labels, tmp_path):
    groups = labels[::-1] * 20
    y = pd.Series(Y, pd.Index(groups, tupleize_cols=False))
    fresh = sm.estimate(y, "normal", k=2, groups=groups, seed=1)
    fresh.save(tmp_path / "fit.nc")
    numbered = sm.estimate(Y, "normal", k=2, groups=[2, 1, 0] * 20, seed=1)
    expected = numbered.prevalence(by_group=True)
    for fit in (fresh, sm.load(tmp_path / "fit.nc")):
        by_group = fit.prevalence(by_group=True)
        assert list(by_group) == list(sm.summarise(by_group).index) == labels
        assert list(by_group[labels[1]]) == list(expected[1])
        only_one = {label: (label == labels[1] and 1) or 0 for label in labels}
        assert list(fit.prevalence(weights=only_one)) == list(expected[1])
        assert list(fit.density([1.0])["group"]) == labels
        assert set(fit.predict(seed=1)["group"]) == set(labels)
        assert list(fit.membership().index) == groups
        assert fit.membership([1.0], [labels[1]]).equals(numbered.membership([1.0], [1]))
        assert str(labels[1]).strip() in str(fit)
    assert len(sm.plot_density(fresh, groups=labels[:2]).draw().axes) == 2
    assert list(sm.estimate_many(Y, "normal", by=groups, seed=1)) == labels
    assert (
        list(sm.simulate("normal", 9, mu=[0, 3], sd=1, groups=labels).data.group.cat.categories)
        == labels
    )


def test_one_tuple_is_one_label():
    fit = sm.estimate(Y, "normal", k=2, groups=KINDS["tuples"] * 20, seed=1)
    assert fit.membership(1.0, ("f", 2)).equals(fit.membership([1.0], [("f", 2)]))
    assert len(sm.plot_density(fit, groups=("f", 2)).draw().axes) == 1


def test_long_identifiers_beside_a_missing_one_stay_apart():
    labels = [2**60 + 1, 2**60 + 2]
    groups = pl.Series([*labels * 30, None])
    with pytest.warns(UserWarning, match="Left out 1 row"):
        assert list(by_site([*Y, None], groups).index) == labels


def test_a_multiindex_gives_tuples():
    groups = pd.MultiIndex.from_tuples(KINDS["tuples"] * 20)
    assert list(by_site(Y, groups).index) == KINDS["tuples"]
    with pytest.raises(ValueError, match="`groups` is missing in 20 rows"):
        by_site(Y, pd.MultiIndex.from_tuples([("f", 2), ("f", None), ("m", 1)] * 20))


@pytest.mark.parametrize(
    "labels",
    [
        ["[1,5)", "[5,10)", "[40,50)"],
        ["<5", "5-14", "15+"],
        ["site-1", "site-2", "site-10"],
        ["(-inf, -10]", "(-10, -2]", "(-2, 5]"],
        ["0.25 mg", "0.5 mg", "2 mg"],
    ],
)
def test_numbers_in_labels_sort_as_numbers(labels):
    assert list(by_site(Y, [labels[1], labels[2], labels[0]] * 20).index) == labels


def test_durations_sort_by_their_length():
    labels = [datetime.timedelta(hours=hours) for hours in (5, 24, 48)]
    assert list(by_site(Y, pd.Series(labels[::-1] * 20, dtype=object)).index) == labels


def test_labels_that_differ_only_by_case_can_be_accepted():
    groups = ["Co", "CO", "Ni"] * 20
    with pytest.raises(ValueError, match=r'only by case.*accept="labels"'):
        by_site(Y, groups)
    assert list(by_site(Y, groups, accept="labels").index) == ["CO", "Co", "Ni"]
    # These would give two parameters one name.
    with pytest.raises(ValueError, match="only by case"):
        by_site(Y, ["a", "a ", "b"] * 20, accept="labels")
