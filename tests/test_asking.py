"""`at`, `by` and new rows: what is asked of a fit with covariates, saved or not."""

import numpy as np
import pandas as pd
import pytest
import xarray
from pytest import approx
from scipy import special, stats
from support import SIGMAS, generator, quantiles

import stanmix as sm

RNG = generator(1)
PEOPLE = pd.DataFrame(
    {
        "age": RNG.integers(1, 60, 400),
        "sex": RNG.choice(["f", "m"], 400),
        "village": RNG.choice(list("ABCDEF"), 400),
        "clinic": RNG.choice([10, 2], 400),
        "name": [f"secret{j}" for j in range(400)],
    }
)
PEOPLE.loc[:1, "age"] = 1, 59
FORMULA = ["p ~ age + sex + (1 | village)", "mu_1 ~ age", "sd_0 ~ s(age)"]
TRUTH = {"p_1[age]": 0.05, "p_1[sex]": 0.5, "sd_p_1[village]": 0.8, "mu_1[age]": 0.02}
SURVEY = sm.simulate(
    "normal", data=PEOPLE, formula=FORMULA[:2], coefficients=TRUTH, mu=[0, 4], sd=[0.5, 1], seed=1
).data


@pytest.fixture(scope="module")
def fit():
    return sm.estimate(
        "y", "normal", k=2, data=SURVEY, formula=FORMULA, keep="clinic", draws=500, seed=1
    )


def chances(fit, rows, villages=True):
    """(draws, rows), from the printed coefficients."""
    d = {name: column.to_numpy()[:, None] for name, column in fit.draws.items()}
    logit = special.logit(d["p_1"]) + d["p_1[age]"] * (rows.age.to_numpy() - PEOPLE.age.mean())
    logit += d["p_1[sex=m]"] * ((rows.sex == "m").to_numpy() - (PEOPLE.sex == "m").mean())
    if villages:
        logit += np.hstack([d[f"p_1[village={name}]"] for name in rows.village])
    return special.expit(logit)


def test_by_averages_each_levels_own_rows(fit):
    each = pd.DataFrame(chances(fit, PEOPLE).T)
    assert fit.prevalence().to_numpy() == approx(each.mean().to_numpy())
    for by in ("sex", "clinic", ["clinic", "village"]):
        expected = each.groupby([PEOPLE[name] for name in np.atleast_1d(by)]).mean().T
        found = fit.prevalence(by=by)
        assert list(found.columns) == list(expected.columns)
        assert found.columns.names == list(np.atleast_1d(by))
        assert found.to_numpy() == approx(expected.to_numpy())


def test_at_averages_what_it_leaves_out(fit):
    assert fit.at(age=20).prevalence().to_numpy() == approx(
        chances(fit, PEOPLE.assign(age=20)).mean(1)
    )
    census = pd.DataFrame(
        {"age": [5, 40], "sex": ["m", "f"], "people": [300, 100], "zone": ["u", "r"]}
    )
    each = [
        chances(fit, PEOPLE.assign(age=row.age, sex=row.sex)).mean(1) for row in census.itertuples()
    ]
    view = fit.at(census, weights="people")
    assert view.prevalence().to_numpy() == approx(0.75 * each[0] + 0.25 * each[1])
    assert view.prevalence(by="zone")["r"].to_numpy() == approx(each[1])
    assert fit.at(age=5).at(sex="m").prevalence().to_numpy() == approx(each[0])


def test_parameters_keep_the_order_of_the_rows(fit):
    view = fit.at(age=[50, 10], sex=["m", "f"])
    assert view.rows.to_numpy().tolist() == [[50, "m"], [50, "f"], [10, "m"], [10, "f"]]
    assert view.parameters()["p_1"].to_numpy() == approx(chances(fit, view.rows, villages=False))
    with pytest.raises(ValueError, match="depend on `sex`, which is left out"):
        fit.at(age=10).parameters()


def test_an_unseen_village_is_a_new_draw(fit):
    logits = special.logit(fit.at(age=9, sex="f", village=["Y", "Z"]).parameters()["p_1"])
    typical = special.logit(fit.at(age=9, sex="f").parameters()["p_1"][0])
    scores = logits.sub(typical, axis=0).div(fit.draws["sd_p_1[village]"], axis=0)
    assert stats.kstest(scores.to_numpy().ravel(), "norm").pvalue > 1e-5
    assert abs(scores.corr().iloc[0, 1]) < SIGMAS / np.sqrt(len(scores))
    again = fit.at(age=9, sex="f", village="Z").prevalence()
    assert special.logit(again).to_numpy() == approx(logits[1].to_numpy())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sex": "x"}, "never saw"),
        ({"village": "a"}, "only by case"),
        ({"age": 80}, r"outside the range of s\(age\), which is 1 to 59"),
        ({"clinic": 2}, "which the model doesn't use"),
        ({"age": [1, None]}, "is missing"),
        ({"table": pd.DataFrame({"Age": [3], "sex": ["f"]})}, "the model's is 'age'"),
        ({"table": pd.DataFrame({"years": [3]})}, "none of the model's covariates"),
        ({"table": pd.DataFrame({"age": [3]}), "weights": [-1]}, "missing or negative"),
        ({"weights": "clinic", "age": 3}, "can't go with other values"),
    ],
)
def test_at_refuses_what_the_fit_cannot_say(fit, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit.at(**arguments)


def test_a_band_is_not_taken_to_set_the_age():
    table = SURVEY.assign(band=np.where(SURVEY.age < 30, "young", "old"))
    fit = sm.estimate("y", "normal", k=2, data=table, formula="p ~ age + sex", seed=1)
    for column in ({"band": ["old"]}, {"age_years": [40]}):
        with pytest.raises(ValueError, match="lacks `age`"):
            fit.at({"sex": ["f"]} | column)
    plain = fit.at(sex="f").prevalence()
    assert fit.at({"sex": ["f"], "clinic": [2], "village": ["A"]}).prevalence().equals(plain)
    assert list(fit.at({"sex": ["f"], "band": ["old"]}, age=40).prevalence(by="band")) == ["old"]


def test_a_split_that_the_rows_contradict_is_refused():
    table = SURVEY.assign(band=np.where(SURVEY.y < 2, "low", "high"))
    fit = sm.estimate("y", "normal", k=2, data=table, seed=1)
    with pytest.raises(ValueError, match=r"p ~ C\(band\)"):
        fit.prevalence(by="band")


def test_a_maximum_answers_for_each_row():
    mle = sm.maximum_likelihood("y", "normal", k=2, data=SURVEY, formula="mu ~ age")
    own, row = mle.params, SURVEY.iloc[int((SURVEY.y - 1.6).abs().argmin())]
    at_birth = own["mu_1"] - own["mu_1[age]"] * SURVEY.age.mean()
    assert mle.at(age=0).params["mu_1"] == approx(at_birth)
    expected = mle.at(age=row.age).membership([row.y]).iloc[0]
    assert list(mle.membership().loc[row.name]) == approx(list(expected))


def test_every_answer_takes_by_and_at(fit):
    women = fit.at(SURVEY[SURVEY.sex == "f"])
    assert fit.mass(2, None, by="sex")["f"].to_numpy() == approx(women.mass(2, None).to_numpy())
    assert fit.cutoff(by="sex")["cutoff", "f"].to_numpy() == approx(
        women.cutoff()["cutoff"].to_numpy(), abs=2e-3
    )
    assert fit.peaks(by="sex").loc["f"].to_numpy() == approx(women.peaks().to_numpy(), abs=0.02)
    curves = fit.density([0, 4], by="sex")
    assert list(curves) == ["y", "sex", "mean", "lower", "upper"]
    assert list(curves["mean"][:2]) == approx(list(women.density([0, 4])["mean"]), rel=2e-3)
    assert (sm.overlap(women, fit.at(SURVEY[SURVEY.sex == "f"])) > 0.999).all()


def test_new_rows_get_the_membership_of_their_covariates(fit):
    rows = SURVEY.iloc[:9].assign(y=1.6)
    own = fit.at(rows).parameters()
    low, high = (
        own[f"p_{j}"] * stats.norm.pdf(1.6, own[f"mu_{j}"], own[f"sd_{j}"]) for j in (0, 1)
    )
    assert list(fit.membership("y", data=rows)[1]) == approx(
        list((high / (low + high)).mean()), abs=1e-6
    )
    assert fit.membership("y", data=SURVEY).to_numpy() == approx(fit.membership().to_numpy())
    by_age = fit.membership("y", data={"y": [1.6, 1.6, 1.6], "age": [5, None, 50]})[1]
    assert np.isnan(by_age[1])
    assert by_age[2] == approx(fit.at(age=50).membership([1.6])[1].item(), abs=0.02)


def test_predictions_follow_their_covariates(fit):
    assert sorted(fit.predict(seed=1)["age"]) == sorted(PEOPLE.age)
    few = fit.at(age=range(1, 51), sex=["f", "m"]).predict(50, draws=40, seed=1)
    assert (few.sex == "f").mean() == approx(0.5, abs=SIGMAS * 0.5 / 2000**0.5)
    rows = fit.at(age=[5, 55]).predict(20_000, seed=1)
    expected = fit.at(age=[5, 55]).mass(2, None, by="age").mean()
    assert list((rows.y > 2).groupby(rows.age).mean()) == approx(list(expected), abs=SIGMAS * 0.005)


@pytest.mark.parametrize("formula", [None, "p ~ stratum"])
@pytest.mark.parametrize("scale", [1, 1e-4])
def test_survey_weights_bring_their_sampling_error(formula, scale):
    low, high = stats.norm(0, 0.5), stats.norm(6, 1)
    y = quantiles((low, 450), (high, 50), (low, 250), (high, 250))
    table = {
        "y": y,
        "stratum": np.repeat(["a", "b"], 500),
        "w": scale * np.repeat([1800, 200], 500),
    }
    fit = sm.estimate("y", "normal", k=2, data=table, formula=formula, seed=1)
    found, sd = fit.at(weights="w").prevalence(), np.sqrt((0.81 * 0.09 + 0.01 * 0.25) / 500)
    assert found.mean() == approx(0.14, abs=0.002)
    # The bootstrap also varies the strata's shares.
    assert sd < found.std() * 1.05 < 1.15 * sd
    assert list(fit.at(weights="w").prevalence(by="stratum").mean()) == approx(
        [0.1, 0.5], abs=0.003
    )


def test_a_saved_fit_gives_the_same_answers_and_keeps_no_other_column(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    loaded = sm.load(path)
    assert str(loaded) == str(fit)
    for ask in (
        lambda one: one.draws,
        lambda one: one.membership(),
        lambda one: one.prevalence(by=["clinic", "sex"]),
        lambda one: one.at(age=33.3, sex="m", village="new").parameters(),
        lambda one: one.sample_prior().draws,
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit))
    assert loaded.stan_data(tuned=False) == fit.stan_data(tuned=False)
    assert b"secret" not in path.read_bytes()
    with pytest.raises(ValueError, match="name the column in `keep`"):
        loaded.prevalence(by="name")
    with pytest.raises(ValueError, match="Save the fit itself"):
        fit.at(age=3).save(path)
    with xarray.open_datatree(path) as tree:
        saved = tree["posterior"]["p_1_by_village"].sel(village="C")
        assert list(saved.to_numpy().ravel()) == list(fit.draws["p_1[village=C]"])


def test_a_later_change_to_the_table_leaves_the_fit_alone():
    table = SURVEY.copy()
    fit = sm.estimate("y", "normal", k=2, data=table, seed=1)
    table.loc[:, "clinic"] = 0
    assert list(fit.prevalence(by="clinic")) == [2, 10]


def test_compare_and_many_fits_take_formulas(fit):
    flat = sm.estimate("y", "normal", k=2, data=SURVEY, seed=1)
    assert sm.compare({"flat": flat, "ages": fit}).index[0] == "ages"
    fits = sm.estimate_many(
        "y", "normal", by="sex", k=2, data=SURVEY, formula="p ~ age", groups="village", seed=1
    )
    assert len(fits["f"].membership()) == (PEOPLE.sex == "f").sum()
    assert list(fits["m"].at(village="A").prevalence(by="clinic")) == [2, 10]


def layer(plot, geom):
    return next(one.geom.data for one in plot.layers if type(one.geom).__name__ == geom)


def test_plot_effect_draws_the_answers_and_the_data(fit):
    plot = sm.plot_effect(fit, "prevalence", by=["age", "sex"], prob=0.8)
    curve = layer(plot, "geom_ribbon").query("colour == 'm'").iloc[-1]
    draws = fit.at(age=59, sex="m").prevalence().iloc[np.linspace(0, 1999, 500).round().astype(int)]
    assert list(curve[["lower", "y", "upper"]]) == approx(list(draws.quantile([0.1, 0.5, 0.9])))
    dots = layer(plot, "geom_point")
    assert dots["rows"].sum() == 400
    assert dots["y"] @ dots["rows"] == approx(fit.membership()[1].sum())


@pytest.mark.parametrize(
    "plot",
    [
        lambda fit: sm.plot_effect(fit, "mu", by="age"),
        lambda fit: sm.plot_effect(fit, "sd", by=["age", "sex"]),
        lambda fit: sm.plot_effect(fit, "mass", by=["village", "sex", "clinic"], between=(2, None)),
        lambda fit: sm.plot_effect(fit.at(age=9), "cutoff", by="sex"),
        lambda fit: sm.plot_effect(fit.at(PEOPLE, weights="clinic"), "p_1", by=["age", "sex"]),
        lambda fit: sm.plot_effect(fit.at(age=[20]), "mu_1", by="sex"),
        lambda fit: sm.plot_density(fit, by="sex", components=True),
        lambda fit: sm.plot_density(
            fit.at(age=[5, 50.5]), by="age", curves={"men": fit.at(age=[5, 50.5], sex="m")}
        ),
        lambda fit: sm.plot_membership(fit, by="clinic"),
        lambda fit: sm.plot_predictive(fit.at(sex="f"), by="clinic"),
        lambda fit: sm.plot_classification(fit.at(sex="f")),
        lambda fit: sm.plot_posterior(fit, fit.sample_prior()),
        sm.plot_trace,
    ],
)
def test_every_plot_takes_covariates(fit, plot):
    assert plot(fit).draw().axes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("prevalance", "age"), "Did you mean 'prevalence'"),
        (("mass", "age"), "needs its range"),
        (("mu", ["age", "sex", "clinic"]), "1 to 2 columns"),
        (("p", "name"), "400 levels"),
        (("prevalence",), "`by` is needed"),
    ],
)
def test_plot_effect_refuses_what_it_cannot_draw(fit, arguments, message):
    with pytest.raises(ValueError, match=message):
        sm.plot_effect(fit, *arguments)


def test_plot_effect_needs_an_end_for_a_mass(fit):
    with pytest.raises(ValueError, match="a lower or an upper end"):
        sm.plot_effect(fit, "mass", "age", between=(None, None))


@pytest.fixture(scope="module")
def by_year():
    """The positives are all men, which the model leaves out."""
    table = pd.DataFrame({"y": quantiles((stats.norm(0, 1), 150), (stats.norm(8, 1), 150))})
    table = table.assign(sex=np.repeat(["f", "m"], 150), year=2019 + table.index % 3)
    table["dose"] = 1 + (table.index % 4) / 10_000
    return sm.estimate("y", "normal", k=2, data=table, formula="p ~ year + dose", seed=1)


def test_plot_effect_tells_close_numbers_apart(by_year):
    def legend(*by):
        curves = layer(sm.plot_effect(by_year, "prevalence", by), "geom_ribbon")
        return list(curves["colour"].cat.categories)

    assert legend("dose", "year") == ["2019", "2020", "2021"]
    assert legend("year", "dose") == ["1", "1.0001", "1.0002", "1.0003"]


@pytest.mark.parametrize("by", ["sex", ["year", "sex"]])
def test_plot_effect_refuses_a_prevalence_that_the_fit_would(by_year, by):
    with pytest.raises(ValueError, match="differ by `sex` in a way that the model leaves out"):
        sm.plot_effect(by_year, "prevalence", by)


def test_maximum_likelihood_takes_no_survey_weights():
    best = sm.maximum_likelihood("y", "normal", k=2, data=SURVEY)
    with pytest.raises(ValueError, match="survey weights, which maximum likelihood doesn't take"):
        best.at(weights="clinic")


def test_a_mixture_and_its_fit_give_the_same_memberships():
    best = sm.maximum_likelihood("y", "normal", k=2, data=SURVEY, formula="mu_1 ~ sex")
    y, named = np.array([-1.0, 1.0, 1.5, 2.0]), best.params
    means = [best.at(sex=sex).params["mu_1"] for sex in PEOPLE.sex.unique()]
    each = [stats.norm(mu, named["sd_1"]).pdf(y) for mu in means]
    positive = named["p_1"] * np.average(each, 0, PEOPLE.sex.value_counts(sort=False))
    negative = named["p_0"] * stats.norm(named["mu_0"], named["sd_0"]).pdf(y)
    for source in (best, best.mixture):
        assert list(source.membership(y)[1]) == approx(positive / (positive + negative))
