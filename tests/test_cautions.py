"""Cautions about a fit that has a component below the detection limit."""

import numpy as np
from scipy import stats
from support import quantiles

import stanmix as sm

# No normal has so flat a top.
FLAT = np.append(np.zeros(400), quantiles((stats.uniform(6, 4), 1200)))


def cautions(**options):
    fit = sm.estimate(FLAT, "normal", k=2, limits=(0, None), seed=1, **options)
    return " ".join(fit.diagnostics.cautions)


def test_an_unseen_component_hides_no_caution_about_the_others():
    text = cautions(priors={"mu_0": (-12, -10), "sd_0": (0.5, 1), "sd_1": (0.5, 1.1)})
    assert "Component 0 lies almost wholly beyond a detection limit" in text
    assert "poor fit to the shape" in text
    assert "sd_1 is pressed against its bound of 1.1" in text
    assert "mu_0 is pressed" not in text and "sd_0 is pressed" not in text


def test_a_mean_that_was_fixed_out_of_sight_is_not_blamed_for_a_poor_fit():
    text = cautions(fixed={"mu_0": -10, "sd_0": 1})
    assert "poor fit to the shape" in text
    assert "`fixed`" not in text
