"""Every member of an ensemble shows each of its peaks once, wherever the peak lies."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import stanmix as sm
from stanmix.model.answers import local_maxima
from stanmix.model.ensemble import Ensemble
from stanmix.model.families import FAMILIES
from stanmix.model.parameters import Params
from stanmix.model.spaces import TURN, Circle, Line, wrap

MEMBERS = 400
SPREADS = {
    "von_mises": [0.01, 5, 500, 1e5, 5e8],
    "wrapped_cauchy": [0.01, 0.3, 0.99, 1 - 1e-7],
    "normal": [1e-8, 1, 1e3],
    "lognormal": [1e-6, 1, 10],
}


@pytest.mark.parametrize("centre", [0, 1, np.pi, -TURN])
@pytest.mark.parametrize(
    ("name", "spread"), [(name, spread) for name in SPREADS for spread in SPREADS[name]]
)
def test_one_component_has_one_peak_at_its_mode(name, spread, centre):
    family, ones = FAMILIES[name], np.ones((MEMBERS, 1))
    space = Circle(TURN) if family.circular else Line(log=family.log)
    width = float(family.width(np.array(spread)))
    mu = centre + width * np.linspace(-0.1, 0.1, MEMBERS)
    params = Params.plain(mu[:, None], spread * ones, ones)
    member, position, _ = local_maxima(Ensemble.typical(family, space, params, ()))

    assert list(member) == list(range(MEMBERS))
    error = position - (mu - spread**2 if family.log else mu)
    assert np.abs(wrap(error) if family.circular else error).max() < 1e-4 * width


@pytest.mark.parametrize("mu", [0, 1e-3, -1e-3, 180])
@pytest.mark.parametrize("kappa", [3, 50, 400, 1e4])
def test_activity_level_uses_a_peak_on_the_seam(mu, kappa):
    mixture = sm.Mixture("von_mises", mu=mu, kappa=kappa, units="degrees")
    assert mixture.activity_level() == approx(1 / (TURN * stats.vonmises.pdf(0, kappa)), rel=1e-6)


@pytest.mark.parametrize(
    ("family", "spread"), [("von_mises", {"kappa": 200}), ("wrapped_cauchy", {"rho": 0.95})]
)
def test_a_tight_fit_at_midnight_is_sure_of_its_peak(family, spread):
    y = sm.simulate(family, 200, mu=0, units="hours", seed=1, **spread).data.y
    assert list(sm.estimate(y, family, units="hours", seed=1).peaks().probability) == [1]
