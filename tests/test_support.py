"""The shared assertions can fail, and STANMIX_TEST_SEED reaches the product."""

import numpy as np
import pytest
from support import TEST_SEED, assert_covers, assert_same_posterior

import stanmix as sm


def test_the_test_seed_changes_seeds_and_keeps_equal_ones_equal():
    mixture = sm.Mixture("normal", mu=0, sd=1)
    first, again, other = (mixture.sample(5, seed=seed) for seed in (1, 1, 2))
    unchanged = mixture.sample(5, seed=np.random.default_rng(1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert np.array_equal(first, unchanged) == (TEST_SEED == 0)


@pytest.mark.parametrize("truth", [{}, {"mu_0": 0, "nu": 0}, {"mu_0": np.nan}, {"mu_0": 1}])
def test_assert_covers_skips_nothing(truth, mastiff_fit):
    with pytest.raises(AssertionError):
        assert_covers(mastiff_fit, truth)


@pytest.mark.parametrize(("shift", "stretch"), [(0.2, 1), (0, 1.2)])
def test_assert_same_posterior_sees_a_small_change(shift, stretch, mastiff_fit):
    mu = mastiff_fit.draws["mu_0"]
    changed = mu.mean() + shift * mu.std() + stretch * (mu - mu.mean())
    with pytest.raises(AssertionError):
        assert_same_posterior(mastiff_fit, mastiff_fit.draws.assign(mu_0=changed))
