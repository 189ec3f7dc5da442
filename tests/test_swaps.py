"""Swap errors and opposite modes, against likelihoods written out with SciPy."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special, stats
from support import (
    CIRCULAR,
    SIGMAS,
    assert_covers,
    assert_same_posterior,
    generator,
    mcse,
    quantiles,
    wrapped,
)

import stanmix as sm

OTHERS = ["nt1", "nt2", "nt3"]
MODEL = {"uniform": True, "fixed": {"mu": 0}, "non_targets": OTHERS}
SPREAD = {"von_mises": ("kappa", 10), "wrapped_cauchy": ("rho", 0.85)}


def design(rows):
    size = np.resize([1, 2, 4], rows)
    angles = generator(1).uniform(-np.pi, np.pi, (rows, 3))
    table = pd.DataFrame(np.where(size[:, None] > [1, 2, 3], angles, np.nan), columns=OTHERS)
    return table.assign(size=size)


def trials_of(family, rows=600, **options):
    truth = dict([SPREAD[family]], mu=0, uniform=0.25, swap=0.2, non_targets=OTHERS)
    return sm.simulate(family, data=design(rows), seed=1, **truth | options).data


def joint(family, trials, spread, p):
    """(rows, 3): each trial's density as a report of the target, a swap and a guess."""
    one = stats.vonmises(spread) if family == "von_mises" else stats.wrapcauchy(spread)
    others = trials[OTHERS].rsub(trials["y"], axis=0) % (2 * np.pi)
    swaps = pd.DataFrame(one.pdf(others)).mean(axis=1).fillna(0)
    weights = np.where(others.isna().all(axis=1).to_numpy()[:, None], [1, 0, 1], 1) * p
    each = [one.pdf(trials["y"] % (2 * np.pi)), swaps, np.full(len(trials), 0.5 / np.pi)]
    return np.transpose(each) * weights / weights.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def trials():
    return trials_of("von_mises")


@pytest.fixture(scope="module")
def fit(trials):
    return sm.estimate("y", "von_mises", data=trials, seed=1, **MODEL)


@pytest.mark.parametrize("family", CIRCULAR)
def test_the_maximum_and_its_memberships_are_scipys(family):
    trials, (name, start) = trials_of(family), SPREAD[family]

    def loss(x):
        return -np.log(joint(family, trials, x[0], special.softmax([*x[1:], 0])).sum(axis=1)).sum()

    best = optimize.minimize(loss, [start, 1, 0], method="Nelder-Mead", tol=1e-8)
    mle = sm.maximum_likelihood("y", family, data=trials, **MODEL)
    assert mle.log_likelihood == approx(-best.fun, abs=1e-5)
    p = mle.params[["p_0", "p_swap", "p_uniform"]].to_numpy()
    assert [mle.params[name], *p] == approx([best.x[0], *special.softmax([*best.x[1:], 0])], 1e-3)
    each, found = joint(family, trials, mle.params[name], p), mle.membership()
    assert list(found) == [0, "swap", "uniform"]
    np.testing.assert_allclose(found, each / each.sum(axis=1, keepdims=True), atol=1e-6)


def test_the_posterior_is_that_of_quadrature(fit, trials):
    summary = fit.summary().loc[["kappa", "p_0", "p_swap"]]
    axes = summary["mean"].to_numpy() + np.outer(np.linspace(-5, 6, 14), summary["sd"])
    grid = np.stack(np.meshgrid(*axes.T), -1).reshape(-1, 3)
    grid = grid[(grid.min(axis=1) > 0) & (grid[:, 1:].sum(axis=1) < 1)]
    heights = stats.lognorm(2, scale=4).logpdf(grid[:, 0])
    with_any = trials["size"].to_numpy() > 1
    for kappa in axes[:, 0]:
        each, own = joint("von_mises", trials, kappa, np.ones(3)), grid[:, 0] == kappa
        p = np.column_stack([grid[own, 1:], 1 - grid[own, 1:].sum(axis=1)])
        heights[own] += np.log(each @ p.T).sum(axis=0) - (~with_any).sum() * np.log1p(-p[:, 1])
    assert (
        np.abs(special.softmax(heights) @ grid - summary["mean"]) < SIGMAS * mcse(summary)
    ).all()


def test_rows_without_non_targets_are_kept_and_never_swaps(fit, trials):
    alone = trials["size"] == 1
    assert "n = 600" in str(fit)
    assert (fit.membership()["swap"][alone] == 0).all()
    assert (fit.membership()["swap"][~alone] > 0).all()
    assert (fit.predict(seed=1)["component"] == "swap").mean() == approx(
        fit.draws["p_swap"].mean() * 2 / 3, abs=SIGMAS * np.sqrt(0.15 / 600)
    )


def test_new_trials_are_classified_by_their_own_non_targets(fit, trials):
    again = fit.membership("y", data=trials.iloc[::-1].head(50))
    pd.testing.assert_frame_equal(again, fit.membership().iloc[::-1].head(50), atol=1e-3)
    new = pd.DataFrame({"y": [0, 2, 2], "nt1": [2, 2, -2], "nt2": np.nan, "nt3": np.nan})
    assert list(fit.membership("y", data=new).idxmax(axis=1)) == [0, "swap", "uniform"]


@pytest.mark.parametrize("family", CIRCULAR)
def test_every_parameter_takes_a_formula(family):
    name, value = SPREAD[family]
    formula = [f"{name} ~ size", "p ~ size"]
    slopes = {f"{name}[size]": -0.2, "p_0[size]": -0.4, "p_swap[size]": 0.3}
    trials = trials_of(family, 1500, formula=formula, coefficients=slopes)
    fit = sm.estimate("y", family, data=trials, formula=formula, seed=1, **MODEL)
    assert_covers(fit, slopes | {name: value, "p_swap": 0.2})
    swaps = fit.at(size=[1, 4]).parameters()["p_swap"]
    assert (swaps[0] == 0).all()
    assert (swaps[1] > 0).all()


def test_other_rows_take_the_non_targets_of_those_like_them(trials):
    options = {"data": trials.assign(t=np.arange(600)), "formula": ["p ~ size", "kappa ~ t"]}
    fit = sm.estimate("y", "von_mises", draws=500, seed=1, **options, **MODEL)
    view = fit.at(size=[1, 3, 6], t=[100, 101, 102])
    swaps = view.parameters()["p_swap"].mean().to_numpy().reshape(3, 3)
    assert (swaps > 0).tolist() == [[False] * 3, [True] * 3, [True] * 3]
    assert list(view.prevalence(positive="swap", by="size").mean()) == approx(swaps[:, 0])


def test_the_density_of_errors_averages_the_trials_and_has_one_peak(fit, trials):
    typical, at = fit.draws.mean(), np.linspace(-3, 3, 13)
    p = typical[["p_0", "p_swap", "p_uniform"]].to_numpy()
    each = [joint("von_mises", trials.assign(y=y), typical["kappa"], p).sum() / 600 for y in at]
    assert list(fit.density(at)["mean"]) == approx(each, rel=0.03)
    assert list(fit.peaks().query("probability > 0.5")["position"]) == approx([0], abs=0.02)


def test_a_level_without_non_targets_is_fitted_without_swaps(trials):
    fits = sm.estimate_many("y", "von_mises", data=trials, by="size", seed=1, **MODEL)
    assert {size: "p_swap" in fit.draws for size, fit in fits.items()} == {1: 0, 2: 1, 4: 1}


def test_responses_that_are_not_errors_get_a_caution(trials):
    table = trials.assign(y=np.linspace(-3.14, 3.14, 600))
    fit = sm.estimate("y", "von_mises", data=table, fixed={"mu": 0}, seed=1)
    assert "subtract each row's target" in " ".join(fit.diagnostics.cautions)


@pytest.mark.parametrize(
    ("terms", "printed"),
    [("C(size)", []), ("0 + C(size)", ["size=2", "size=4"]), ("size", ["size"])],
)
def test_the_printed_fit_has_shares_and_no_swaps_of_rows_that_can_have_none(trials, terms, printed):
    fit = sm.estimate("y", "von_mises", data=trials, formula=f"p ~ {terms}", seed=1, **MODEL)
    text = str(fit)
    assert re.findall(r"^p_swap\[(\S+)\] ", text, re.MULTILINE) == printed
    assert ("Not shown: p_swap[" in text) == (terms != "size")
    swaps = dict(re.findall(r"^  (\d): target .* swap (\S+)", text, re.MULTILINE))
    draws = fit.at(size=[1, 2, 4]).parameters()["p_swap"]
    assert [float(swaps[size]) for size in "124"] == approx(list(draws.median()), abs=0.02)


def test_swaps_and_guesses_have_lines_of_their_own(fit):
    (axes,) = sm.plot_density(fit, components=True, unrolled=True).draw().axes
    assert [line.get_linestyle() for line in axes.lines[1:]] == ["--", "-", ":"]


def test_a_poor_shape_of_errors_is_not_put_down_to_k():
    y = quantiles((stats.vonmises(100), 500), (stats.vonmises(3), 1000))
    fit = sm.estimate(y, "von_mises", fixed={"mu": 0}, uniform=True, seed=1)
    (caution,) = (text for text in fit.diagnostics.cautions if "poor fit" in text)
    assert "lets kappa vary" in caution and "`k`" not in caution


def test_a_refusal_by_level_names_a_swap_model_that_works():
    options = {"formula": "kappa ~ size", "coefficients": {"kappa[size]": -0.9}}
    table = trials_of("von_mises", 1200, **options)
    with pytest.raises(ValueError, match=r"`kappa` and `p` formulas with C\(size\)"):
        sm.estimate("y", "von_mises", data=table, seed=1, **MODEL).mass(-0.2, 0.2, by="size")
    formula = ["kappa ~ C(size)", "p ~ C(size)"]
    fit = sm.estimate("y", "von_mises", data=table, formula=formula, seed=1, **MODEL)
    assert fit.mass(-0.2, 0.2, by="size").shape == (4000, 3)


def test_recombined_rows_give_the_posterior_of_them_all():
    trials = trials_of("von_mises", 2400)
    fits = [sm.estimate("y", "von_mises", data=trials, compress=x, **MODEL) for x in (True, False)]
    assert fits[0].diagnostics.nodes < 600
    assert_same_posterior(fits[0].draws, fits[1].draws)


def test_frame_units_and_the_order_of_non_targets_change_nothing(fit, trials):
    turned = (np.degrees(trials[["y", *OTHERS]]) + 100) % 360
    options = MODEL | {"fixed": {"mu": 100}, "non_targets": turned[OTHERS[::-1]].to_numpy()}
    other = sm.estimate(turned["y"], "von_mises", units="degrees", seed=2, **options)
    assert_same_posterior(other.draws, fit.draws)


def test_a_saved_fit_keeps_its_non_targets(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = sm.load(tmp_path / "fit.nc")
    assert str(again) == str(fit)
    pd.testing.assert_frame_equal(again.membership(), fit.membership())


def test_compare_finds_the_swaps(fit, trials):
    plain = sm.estimate("y", "von_mises", data=trials, uniform=True, fixed={"mu": 0}, seed=1)
    assert sm.compare({"guesses": plain, "swaps": fit}).index[0] == "swaps"


def test_each_person_may_be_fitted_alone(trials):
    table = trials.assign(id=np.arange(600) // 300)
    fits = sm.estimate_many("y", "von_mises", data=table, by="id", seed=1, **MODEL)
    alone = sm.estimate("y", "von_mises", data=table.tail(300), seed=2, **MODEL)
    assert_same_posterior(fits[1].draws, alone.draws)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(nt1=np.degrees(t["nt1"])), "`nt1`.*units of y"),
        (lambda t: t.fillna({"nt3": -999}), "`nt3`.*empty where"),
        (lambda t: t.fillna({"nt3": 0}), "`nt3`.*empty where"),
        (lambda t: t.query("size == 2").fillna(0), "`nt2` is 0 in every row"),
        (lambda t: t.drop(columns="nt3"), "nt3"),
    ],
)
def test_misrecorded_non_targets_are_named(trials, change, message):
    with pytest.raises(ValueError, match=message):
        sm.estimate("y", "von_mises", data=change(trials), **MODEL)


@pytest.mark.parametrize("family", CIRCULAR)
def test_opposite_modes_stay_half_a_turn_apart(family):
    name, value = SPREAD[family]
    y = sm.simulate(family, 300, mu=[3, 3 - np.pi], p=[0.7, 0.3], seed=1, **{name: value}).data["y"]
    fit = sm.estimate(y, family, k=2, opposite=True, seed=1)
    for draws in (fit.draws, fit.sample_prior().draws):
        assert wrapped(draws["mu_1"] - draws["mu_0"] - np.pi) == approx(0, abs=1e-4)
    main = int(fit.draws["p_1"].mean() > 0.5)
    assert abs(wrapped(fit.draws[f"mu_{main}"].mean() - 3)) < SIGMAS * fit.draws["mu_0"].std()
    assert_covers(fit, {f"p_{main}": 0.7, f"{name}_0": value, f"{name}_1": value})


def test_opposite_modes_turn_together():
    table = pd.DataFrame({"x": np.arange(400) % 10})
    options = {"data": table, "formula": "mu ~ x"}
    slopes = {"mu_0[x]": 0.1, "mu_1[x]": 0.1}
    truth = {"mu": [1, 1 + np.pi], "kappa": 8, "coefficients": slopes}
    y = sm.simulate("von_mises", seed=1, **options, **truth).data["y"]
    fit = sm.estimate(y, "von_mises", k=2, opposite=True, seed=1, **options)
    own = fit.at(x=[0, 9]).parameters()
    np.testing.assert_allclose(wrapped(own["mu_1"] - own["mu_0"] - np.pi), 0, atol=1e-4)
    turn = wrapped(own["mu_0"][1] - own["mu_0"][0])
    assert abs(turn.mean() - 0.9) < SIGMAS * turn.std()


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("von_mises", {"k": 3, "opposite": True}, "k=2"),
        ("normal", {"k": 2, "opposite": True}, "circ"),
        ("von_mises", {"k": 2, "opposite": True, "fixed": {"mu_1": 1}}, "mu_0"),
        ("von_mises", {"k": 2, "opposite": True, "fixed": {"mu": [0, 1]}}, "half a turn"),
        ("normal", {"non_targets": OTHERS}, "circ"),
    ],
)
def test_what_has_no_meaning_is_refused(trials, family, options, message):
    with pytest.raises(ValueError, match=message):
        sm.estimate("y", family, data=trials, **options)
