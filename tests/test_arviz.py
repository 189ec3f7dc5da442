"""ArviZ's own summaries, plots and checks, run on `to_arviz`."""

import subprocess
from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import test_stan_programs as programs
import xarray
from pytest import approx
from scipy import stats
from support import DATA, SIGMAS, default_quantiles, quantiles, simulated, wrapped

import stanmix as sm
from stanmix.backend.programs import executable
from stanmix.backend.sampler import write_json
from stanmix.inference.stan_data import model_data
from stanmix.model.parameters import Params
from stanmix.results import arviz_answers
from stanmix.results.evidence import Evidence
from stanmix.results.log_prior import log_priors

ALWAYS = {"posterior", "sample_stats", "observed_data", "log_prior"}
ASKED = {"log_likelihood", "posterior_predictive", "prior", "prior_predictive"}
FILES = [*sorted((DATA / "format_2").glob("*.nc")), DATA / "fit-format-1.nc"]
FILES += [DATA / "format_1" / f"{name}.nc" for name in ("mastiff", "counts", "grid", "prior")]
FEW = {"chains": 2, "draws": 500, "seed": 1}
ROUGH = FEW | {"draws": 20}
unconverged = pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
DAYS = pd.date_range("2024-01-01", periods=6)


def parameters(summary):
    return summary[~summary.index.str.match("prevalence|mean_direction|resultant_length")]


@pytest.fixture(scope="module")
def table():
    y = default_quantiles(60, 30)
    columns = {"y": y, "site": list("cab") * 30, "x": np.sin(np.arange(90))}
    return pd.DataFrame(columns, [f"id{j}" for j in range(90)])


@pytest.fixture(scope="module")
def line(table):
    priors = {"mu": stats.norm(1, 4), "sd": stats.gamma(2), "p": stats.beta(2, 3)}
    options = {"groups": "site", "formula": "p ~ x", "priors": priors}
    return sm.estimate("y", "normal", k=2, data=table, **options, **FEW)


@pytest.fixture(scope="module")
def tree(line):
    return line.to_arviz(log_likelihood=True, predictive=True, prior=True)


@pytest.fixture(scope="module")
def midnight():
    hours = quantiles((stats.vonmises(8), 60)) * 12 / np.pi % 24
    return sm.estimate(hours, "von_mises", units="hours", **FEW)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def test_variables_have_dimensions_under_the_users_labels(line, tree, table):
    assert set(line.to_arviz().children) == ALWAYS | {"constant_data"}
    assert set(line.to_arviz(prior=True).children) == ALWAYS | {"constant_data", "prior"}
    assert set(tree.children) == ALWAYS | ASKED | {"constant_data"}
    posterior = tree["posterior"]
    for name, variable in {
        "mu_1": posterior["mu"].sel(component_=1),
        "p_0_for_b": posterior["p_for_group"].sel(component_=0, group_="b"),
        "p_1[x]": posterior["p_1_coef"].sel(p_1_term="x"),
    }.items():
        assert variable.to_numpy().ravel() == approx(line.draws[name].to_numpy())
    for group in ASKED - {"prior"} | {"observed_data"}:
        assert list(tree[group]["row"].to_numpy()) == list(table.index)
    assert tree["observed_data"]["y"].to_numpy() == approx(table["y"].to_numpy())
    assert list(tree["constant_data"]["group"].to_numpy()) == list(table["site"])
    assert tree["constant_data"]["x"].to_numpy() == approx(table["x"].to_numpy())


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_kind_of_fit_gives_its_draws_back(path):
    fit = sm.load(path)
    tree = fit.to_arviz(log_likelihood=True, predictive=True, prior=True)
    assert set(tree.children) >= ALWAYS | ASKED
    for group in set(tree.children) - {"constant_data"}:
        assert all(np.isfinite(x).all() for x in tree[group].data_vars.values()), group
    assert tree["prior"].sizes == tree["posterior"].sizes
    assert tree["posterior_predictive"].sizes == tree["log_likelihood"].sizes
    means = sm.posterior_means(az.extract(tree))
    assert parameters(means).to_dict() == approx(fit.draws.mean().to_dict())
    if "prevalence" in means:
        assert means["prevalence"] == approx(fit.prevalence().mean())


def test_the_prevalence_is_the_average_weight_of_the_rows(line, tree, table):
    each = line.at(table[["site", "x"]]).parameters()["p_1"]
    found = tree["posterior"]
    assert found["prevalence"].to_numpy().ravel() == approx(each.mean(axis=1).to_numpy(), abs=1e-3)
    in_b = each.loc[:, table["site"] == "b"].mean(axis=1).to_numpy()
    assert found["prevalence_for_group"].sel(group_="b").to_numpy().ravel() == approx(
        in_b, abs=1e-3
    )
    assert tree["prior"]["prevalence"].std() > 2 * found["prevalence"].std()


def test_an_answer_that_is_refused_or_slow_is_left_out(line, monkeypatch, tmp_path):
    for owner, name, value, why in [
        (Evidence, "contradiction", "Not the positives.", "Not the positives"),
        (arviz_answers, "_MOST_WORK", 10, "slow"),
    ]:
        monkeypatch.setattr(owner, name, value)
        tree = replace(line).to_arviz(prior=True)
        assert "prevalence" not in {*tree["posterior"], *tree["prior"]}
        assert why in tree.attrs["no_prevalence"]
        line.save(tmp_path / "fit.nc")


@unconverged
def test_curves_on_a_circle_have_a_direction_for_each_group():
    hours = quantiles((stats.vonmises(3), 40)) * 12 / np.pi
    y, groups = np.append(hours, hours + 8) % 24, np.repeat(["night", "morning"], 40)
    fit = sm.estimate(y, "von_mises", k="smooth", groups=groups, units="hours", **ROUGH)
    tree = fit.to_arviz(prior=True)
    found = tree["posterior"].dataset.sel(group_=["night", "morning"]).mean(["chain", "draw"])
    assert wrapped(found["mean_direction_for_group"].to_numpy(), 24) == approx([0, 8], abs=1)
    length = 1 - stats.circvar(hours, 24)
    assert found["resultant_length_for_group"].to_numpy() == approx([length] * 2, abs=0.1)
    assert sm.posterior_mass_in_range(tree, "mean_direction_for_night", (21, 3)) == 1
    assert tree["prior"].sizes == tree["posterior"].sizes


@unconverged
def test_numbered_components_stay_numbers_beside_a_uniform_one():
    y = quantiles((stats.vonmises(20), 40), (stats.vonmises(20, 2), 40), (stats.uniform(-3, 6), 20))
    fit = sm.estimate(y, "von_mises", k=2, uniform=True, groups=["A", "B"] * 50, **ROUGH)
    posterior = fit.to_arviz()["posterior"]
    for name, variable in {
        "p_1": posterior["p"].sel(component_=1),
        "p_1_for_A": posterior["p_for_group"].sel(component_=1, group_="A"),
        "p_uniform": posterior["p_uniform"],
        "p_uniform_for_A": posterior["p_uniform_for_group"].sel(group_="A"),
    }.items():
        assert variable.to_numpy().ravel() == approx(fit.draws[name].to_numpy())


@unconverged
def test_awkward_names_and_labels(table, tmp_path):
    names = ["plot", "label", "row_index", "col_index", "kde_dim"]
    data = table.assign(site=["a__", "b\0", "c"] * 30, **dict.fromkeys(names, table["site"]))
    formula = "p ~ " + " + ".join(f"(1 | {name})" for name in names)
    fit = sm.estimate("y", "normal", k=2, data=data, groups="site", formula=formula, **ROUGH)
    tree, shown = fit.to_arviz(), [f"p_1_by_{name}" for name in names]
    assert len(az.summary(tree, var_names=shown)) == 15
    az.plot_dist(
        tree, var_names=shown, coords={f"{x}_": ["a"] for x in names}, backend="matplotlib"
    )
    assert all("p_1_for_a__" in sm.posterior_means(source) for source in (fit, tree))
    fit.save(tmp_path / "fit.nc")
    assert "p_1_for_b\0" in sm.load(tmp_path / "fit.nc").draws


def test_changed_angles_are_never_wrapped(midnight):
    mu = midnight.to_arviz()["posterior"]["mu"]
    minutes = (mu - mu.mean()) * 600
    for changed, ends in [(minutes, (0, 10)), (mu * 15, (20, 5)), (mu[:1], ("22:00", "02:00"))]:
        with pytest.raises(ValueError, match="thinned or changed"):
            sm.posterior_mass_in_range(changed, "mu", ends)
    for changed, upper in [(minutes.drop_attrs(), 10), (minutes, 100), (minutes / 600, 5)]:
        expected = float(((changed >= 0) & (changed <= upper)).mean())
        assert sm.posterior_mass_in_range(changed, "mu", (0, upper)) == expected


def test_summary_loo_compare_and_sensitivity(line, tree, table):
    summary = az.summary(tree, round_to="none")
    assert summary.loc["p_for_group[1, a]", "mean"] == approx(line.draws["p_1_for_a"].mean())
    one = sm.estimate("y", "normal", data=table, **FEW)
    theirs = az.compare({"two": tree, "one": one.to_arviz(log_likelihood=True)}, round_to="none")
    ours = sm.compare({"two": line, "one": one})
    assert list(theirs.index) == list(ours.index) == ["two", "one"]
    assert az.loo(tree).elpd == approx(ours.loc["two", "elpd"], abs=0.2)
    sensitivity = az.psense_summary(tree)
    assert list(sensitivity.index) == list(summary.index)
    assert sensitivity.loc["mu[0]", "prior"] < sensitivity.loc["mu[0]", "likelihood"] / 5


def test_a_prior_in_conflict_with_the_data_is_found():
    y = quantiles((stats.norm(0, 1), 20))
    fit = sm.estimate(y, "normal", priors={"mu": stats.norm(2, 0.3)}, fixed={"sd": 1}, **FEW)
    found = az.psense_summary(fit.to_arviz(log_likelihood=True))
    assert found.loc["mu", "diagnosis"] == "potential prior-data conflict"


@pytest.mark.parametrize(
    ("plot", "options"),
    [
        (az.plot_forest, {"combined": True}),
        (az.plot_trace, {"var_names": ["mu", "p_1_coef"]}),
        (az.plot_prior_posterior, {"var_names": ["p_for_group"], "coords": {"component_": [1]}}),
        (az.plot_ppc_dist, {"num_samples": 5}),
    ],
)
def test_arvizs_plots(plot, options, tree):
    figure = plot(tree, backend="matplotlib", **options).viz["figure"].item()
    assert any(axes.lines for axes in figure.axes)


def test_angles_do_not_break_at_midnight(midnight):
    tree = midnight.to_arviz(predictive=True, prior=True)
    mean, sd = az.summary(tree, round_to="none").loc["mu", ["mean", "sd"]]
    assert abs(wrapped(mean, 24)) < sd < 0.3
    assert abs(tree["prior"]["mu"] - mean).max() <= 12
    observed, predicted = tree["observed_data"]["y"], tree["posterior_predictive"]["y"]
    assert np.ptp(observed.to_numpy()) < 8
    assert observed.to_numpy() % 24 == approx(midnight.observations.rows.y)
    assert float(predicted.mean()) == approx(float(observed.mean()), abs=0.2)
    assert float(predicted.std()) == approx(float(observed.std()), rel=0.15)
    figure = az.plot_trace(tree, var_names="mu", backend="matplotlib").viz["figure"].item()
    assert np.ptp(figure.axes[0].get_ylim()) < 3


def test_angles_away_from_the_seam_stay_as_given():
    fit = sm.estimate(hours := np.linspace(9, 17, 30), "von_mises", units="hours", **FEW)
    assert list(fit.to_arviz()["observed_data"]["y"].to_numpy()) == list(hours)


def test_helpers_and_plots_take_extracted_draws(line, tree, midnight):
    pd.testing.assert_series_equal(
        parameters(sm.posterior_medians(az.extract(tree))), line.draws.median()
    )
    assert list(sm.posterior_intervals(az.extract(tree, var_names="mu")).index) == ["mu_0", "mu_1"]
    assert list(sm.posterior_means([az.extract(tree, num_samples=9)] * 2).index) == [0, 1]
    assert list(sm.posterior_means(tree["posterior"]["sd"].sel(component_=1)).index) == ["sd_1"]
    shuffled = az.extract(tree, num_samples=1000)
    pd.testing.assert_frame_equal(parameters(sm.summarise(shuffled)), sm.summarise(line))
    # A new variable must not take the names of the one that it was worked out from.
    both = az.extract(tree).assign(variance=lambda draws: draws["sd"] ** 2)
    assert sm.posterior_means(both)[["sd_1", "variance[1]"]].tolist() == approx(
        [line.draws["sd_1"].mean(), (line.draws["sd_1"] ** 2).mean()]
    )
    with pytest.raises(ValueError, match="along chain and draw"):
        sm.posterior_means(tree["observed_data"])

    clock = midnight.to_arviz(prior=True)
    draws, prior = az.extract(clock), az.extract(clock, "prior")
    assert sm.posterior_mass_in_range(draws, "mu", ("22:00", "02:00")) == 1
    for truth in (0.1, 23.9):
        lines = sm.plot_posterior(draws, prior, {"mu": truth}).layers[-1].geom.data
        assert abs(lines["value"].item() - midnight.draws["mu"].mean()) < 0.3


def test_true_components_go_with_the_nearest_extracted_ones(clock_fit):
    truth = {"mu_0": "23:54", "mu_1": 6, "kappa_0": 9, "kappa_1": 6}
    direct, through = (
        sm.plot_posterior(draws, true_param_values=truth).layers[-1].geom.data["value"].tolist()
        for draws in (clock_fit, az.extract(clock_fit.to_arviz()))
    )
    assert through == approx(direct) == [6, 23.9, 6, 9]


def test_the_log_prior_is_scipys(line, tree):
    found, draws = tree["log_prior"], line.draws
    for variable, expected in [
        (found["mu"].sel(component_=1), stats.norm(1, 4).logpdf(draws["mu_1"])),
        (found["sd"].sel(component_=0), stats.gamma(2).logpdf(draws["sd_0"])),
        (found["p"], stats.beta(2, 3).logpdf(draws["p_1"])),
        (found["sd_groups"], stats.halfnorm(0, 2).logpdf(draws["sd_groups"])),
    ]:
        # The priors are cut far out in their tails.
        assert variable.to_numpy().ravel() == approx(expected, abs=0.01)


CHECKED = ["three in groups", "fixed", "controls in groups", "set coefficients", "crossed"]
CHECKED += ["conditional", "banded force", "arc", "opposite and shifted", "curves by a formula"]


@pytest.mark.parametrize("name", CHECKED)
def test_the_log_prior_is_stans(name, tmp_path):
    assert_log_prior_is_stans(
        *next((f, o) for f, own, o in programs.MODELS if own == name), tmp_path
    )


def assert_log_prior_is_stans(family, options, folder):
    """With no rows and no Jacobians, Stan has the priors and the density of the random levels."""
    twins = programs.Twins(family, options)
    model, regression, points = twins.model, twins.model.regression, twins.scatter(4)
    empty = replace(twins.table, count=0 * twins.table.count)
    write_json(folder / "data.json", model_data(model, empty) | twins.mode.frame.stan_data())
    write_json(folder / "z.json", {"params_r": np.array(list(map(twins.z, points)))})
    command = (
        "log_prob jacobian=0 unconstrained_params=z.json data file=data.json output sig_figs=17"
    )
    program = executable(model.family.program)
    subprocess.run([program, *command.split()], cwd=folder, check=True, capture_output=True)
    expected = pd.read_csv(folder / "output.csv", comment="#").to_numpy()[:, 0]

    params = Params.join(list(map(twins.params, points)))
    total = sum(one.values for one in log_priors(model, params, model.free_quantities(params)))
    (flat, sds), sizes = regression.flat(params), regression.random_sizes
    learnt = np.repeat([prior.free for prior in regression.sd_priors], sizes)
    levels = stats.norm.logpdf(flat[:, len(regression.fixed_priors) :], 0, np.repeat(sds, sizes, 1))
    assert np.ptp(total + levels @ learnt - expected) < 1e-6


def test_two_classes_of_any_shape_say_why_they_have_no_log_prior():
    fit = sm.estimate_prevalence(default_quantiles(140, 60), "normal", **FEW)
    tree = fit.to_arviz(log_likelihood=True, predictive=True, prior=True)
    assert set(tree.children) == ALWAYS - {"log_prior"} | ASKED
    assert tree["posterior"]["prevalence"].to_numpy().ravel() == approx(fit.prevalence().to_numpy())
    assert "same data" in tree.attrs["no_log_prior"]
    assert float((tree["posterior_predictive"]["y"] > 1.5).mean()) == approx(0.28, abs=0.03)


def test_replicates_are_recorded_as_the_data_were():
    titres = [*["<10"] * 9, *[10] * 12, *[20] * 9, 40, 80, *[160] * 7, *[320] * 9, 640, None]
    known = [*[None] * 47, 1, 1, None]
    with pytest.warns(UserWarning, match="Left out 1 row"):
        fit = sm.estimate(
            titres, "lognormal", k=2, known=known, rounding="down", equal_spread=True, **FEW
        )
    tree = fit.to_arviz(predictive=True)
    y = tree["posterior_predictive"]["y"]
    assert y.sizes["row"] == 49
    assert y.min() == 10
    assert np.log2(y / 10).to_numpy() == approx(np.log2(y / 10).round().to_numpy())
    assert float(y.isin([10, 20, 40, 80, 160, 320, 640]).mean()) > 0.97
    assert float(y.sel(row=[47, 48]).median()) >= 160
    share = fit.mass(None, 20).mean()
    assert float((y[..., :47] == 10).mean()) == approx(share, abs=SIGMAS * 0.5 / 47_000**0.5)
    assert int(tree["constant_data"]["censored"].sum()) == -9


def test_replicates_swap_to_each_of_their_own_rows_non_targets():
    others = np.tile([[2, -2], [np.nan, 3], [np.nan, np.nan]], (30, 1))
    y = np.where(np.arange(90) % 6 < 2, others[:, 1], 0) + 0.1 * np.sin(np.arange(90))
    fit = sm.estimate(y, "von_mises", fixed={"mu": 0}, non_targets=others, **FEW)
    assert wrapped(fit.to_arviz()["constant_data"]["non_targets"][0].to_numpy()) == approx([-2, 2])
    predicted = fit.to_arviz(predictive=True)["posterior_predictive"]["y"].to_numpy()
    shares = [
        [(abs(wrapped(predicted[..., row::3] - angle)) < 0.45).mean() for angle in (2, -2, 3)]
        for row in range(3)
    ]
    expected = fit.draws["p_swap"].mean() * np.array([[0.5, 0.5, 0], [0, 0, 1], [0, 0, 0]])
    assert np.array(shares) == approx(expected, abs=SIGMAS * 0.5 / 30_000**0.5)


@pytest.mark.parametrize(
    ("index", "labels"),
    [
        (pd.CategoricalIndex(list("aabbcc")), list("aabbcc")),
        (
            pd.MultiIndex.from_product([list("ab"), range(3)]),
            [f"{x}, {j}" for x in "ab" for j in "012"],
        ),
        (DAYS.tz_localize("Europe/Paris"), DAYS),
        (DAYS.to_period(), DAYS),
        (pd.Index([1, 2.5, "a\0", 3, 4, 5]), ["1", "2.5", "a%00", "3", "4", "5"]),
    ],
)
def test_counted_rows_are_repeated_only_beside_values_for_each(index, labels, tmp_path):
    y, counts = pd.Series([0.1, 0.9, 2.2, 2.9, 4.3, 5.0], index), [3, 0, 9, 8, 4, 2]
    fit = sm.estimate(y, "normal", counts=counts, resolution=0, **FEW)
    assert list(fit.to_arviz()["constant_data"]["count"]) == [3, 9, 8, 4, 2]
    tree = fit.to_arviz(log_likelihood=True, predictive=True)
    assert list(tree["observed_data"].indexes["row"]) == list(pd.Index(labels).repeat(counts))
    tree.to_netcdf(tmp_path / "tree.nc")
    mu, sd = fit.draws.iloc[0]
    expected = stats.norm(mu, sd).logpdf(y.repeat(counts))
    assert tree["log_likelihood"]["y"][0, 0].to_numpy() == approx(expected)
    assert az.loo(tree, pointwise=True).n_data_points == 26
    assert list(az.psense_summary(tree).index) == ["mu", "sd"]
    az.plot_ppc_dist(tree, kind="ecdf", num_samples=2, backend="matplotlib")


def test_large_arrays_and_bad_flags_are_refused():
    fit = sm.estimate(np.arange(5) ** 1.5, "normal", counts=[10**6] * 5, resolution=0, **FEW)
    assert fit.to_arviz(prior=True)["observed_data"].sizes["row"] == 5
    for name, remedy in (("log_likelihood", "compare"), ("predictive", "plot_predictive")):
        with pytest.raises(ValueError, match=f"`{name}=True`, for 5,000,000 rows.*`{remedy}`"):
            fit.to_arviz(**{name: True})
    with pytest.raises(ValueError, match="`prior` must be True or False"):
        fit.to_arviz(prior="yes")


def test_a_saved_file_has_the_same_posterior(mastiff_fit, tmp_path):
    mastiff_fit.save(tmp_path / "fit.nc")
    with xarray.open_datatree(tmp_path / "fit.nc") as saved:
        xarray.testing.assert_equal(
            saved["posterior"].dataset, mastiff_fit.to_arviz()["posterior"].dataset
        )
        pd.testing.assert_series_equal(
            parameters(sm.posterior_means(saved)), mastiff_fit.draws.mean()
        )
        groups = sorted(set(simulated("sim_two_normals_groups").group))
        assert list(saved["posterior"]["p_for_group"]["group_"].to_numpy()) == groups
