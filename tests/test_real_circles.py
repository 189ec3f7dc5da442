"""Published studies of activity, headings and recall, run as a user would run them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from support import assert_covers, wrapped

import stanmix as sm
from stanmix.inference import ladder

NIGHT = "21:00", "05:00"


@pytest.fixture(scope="module")
def bears(real):
    return real("activity_bears_minnesota")


def test_bears_seasons_do_not_share_components(bears):
    fit = sm.estimate("datetime", "von_mises", k=2, data=bears, groups="season", seed=1)
    with pytest.raises(ValueError, match=r'by `season`.*k="smooth" and the same `groups`'):
        fit.mass(*NIGHT, by="season")
    assert 'k="smooth"' in " ".join(fit.diagnostics.cautions)
    assert fit.mass(*NIGHT, by="season", accept="misfit").shape == (4000, 2)


@pytest.mark.parametrize(
    "options", [{"groups": "season"}, {"formula": "shape ~ season + (1 | site)"}]
)
def test_bears_are_more_nocturnal_in_the_fall(options, bears, real_reference):
    fit = sm.estimate("datetime", "von_mises", k="smooth", data=bears, seed=1, **options)
    night = fit.mass(*NIGHT, by="season")
    assert 0.12 < (night["fall"] - night["spring"]).mean() < 0.21
    counted = pd.Series(real_reference["studies"]["activity_bears_minnesota"]["share_21_to_05"])
    assert ((night.mean() - counted).abs() < night.std()).all()
    assert fit.diagnostics.ok


def test_bears_cautions_agree_with_compare(bears):
    fits = {k: sm.estimate("datetime", "von_mises", k=k, data=bears, seed=1) for k in (2, 3)}
    assert sm.compare(fits).index[0] == 3
    assert "ewer" not in str(fits[3])


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
def test_the_tapirs_peak(real):
    options = {"data": real("kerinci_activity"), "groups": "species", "units": "hours", "seed": 1}
    fit = sm.estimate("time_hours", "von_mises", k="smooth", **options)
    peaks = fit.peaks(by="species").loc["tapir"].query("probability > 0.5")
    assert ((peaks["lower"] < 20.25) & (peaks["upper"] > 20.25)).sum() == 1
    curve = fit.density(by="species").query("species == 'tapir'")
    assert curve["y"][curve["mean"].idxmax()] == approx(20.25, abs=0.5)
    assert sm.overlap(fit).shape == (4000, 28)
    shared = sm.estimate("time_hours", "von_mises", k=4, draws=100, chains=2, **options)
    with pytest.raises(ValueError, match='k="smooth"'):
        shared.peaks(by="species")


@pytest.mark.parametrize("name", ["equal_spread", "free"])
def test_turtles_go_opposite_ways(name, real, real_reference):
    expected, y = real_reference["studies"]["turtles_opposite"][name], real("turtles").direction_deg
    options = {"k": 2, "opposite": True, "units": "degrees", "equal_spread": name != "free"}
    mle = sm.maximum_likelihood(y, "von_mises", resolution=0, **options)
    per_radian = mle.log_likelihood + len(y) * np.log(180 / np.pi)
    assert per_radian == approx(expected["loglik_per_radian"], abs=1e-4)
    assert list(mle.params[["mu_0", "p_0"]]) == approx(
        [expected["mu_deg"], expected["p"]], abs=1e-3
    )
    assert list(mle.params.filter(like="kappa")) == approx(np.ravel(expected["kappa"]), abs=1e-3)
    fit = sm.estimate(y, "von_mises", seed=1, **options)
    assert wrapped(fit.draws["mu_1"] - fit.draws["mu_0"] - 180, 360) == approx(0, abs=1e-3)
    assert_covers(fit, mle.params[["mu_0", "p_0"]], sds=1)


@pytest.mark.filterwarnings("ignore::stanmix.ConvergenceWarning")
def test_swap_errors_by_set_size_and_person(real, real_reference, monkeypatch):
    # The means need far fewer draws than a low R-hat in every sd, which takes minutes more.
    monkeypatch.setattr(ladder, "next_step", lambda _: ladder.Step.STOP)
    trials, terms = real("wm_oberauer_lin2017"), "0 + C(set_size) + (0 + C(set_size) || id)"
    expected = real_reference["studies"]["wm_oberauer_lin2017"]["with_swaps"]
    priors = {"kappa[set_size]": stats.norm(2, 2), "p[set_size]": stats.norm(0, 2)}
    priors |= {f"sd_p[set_size={size}|id]": stats.halfnorm() for size in expected["set_size"]}
    fit = sm.estimate(
        "error",
        "von_mises",
        data=trials,
        uniform=True,
        fixed={"mu": 0},
        non_targets=[f"nt{j}" for j in range(1, 8)],
        formula=[f"kappa ~ {terms}", f"p ~ {terms}"],
        priors=priors,
        draws=500,
        seed=1,
    )
    own = fit.at(set_size=expected["set_size"]).parameters()
    for name in ("log_kappa", "p_0", "p_swap"):
        draws = np.log(own["kappa"]) if name == "log_kappa" else own[name]
        gaps = (draws.mean() - expected[name]["mean"]).abs()
        assert (gaps <= 0.3 * np.array(expected[name]["sd"])).all(), name
    assert (fit.membership()["swap"][trials.set_size == 1] == 0).all()
