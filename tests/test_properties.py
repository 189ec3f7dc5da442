"""Odd input to the public calls gives a sound result or a clear error."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, CIRCULAR

import stanmix as sm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

numbers = st.one_of(
    st.floats(-6, 6), st.integers(0, 4), st.sampled_from([1e-12, 1e9, -1e15, np.nan])
)
words = st.sampled_from(["", "<1", "> 2", "1,5", "N", "22:00", "x", None, True, np.inf])
oddities = st.one_of(numbers, words, st.lists(numbers, max_size=3), st.tuples(numbers, numbers))


@st.composite
def calls(draw):
    family = draw(st.sampled_from(list(CASES)))
    plain = st.floats(0.01, 6) | st.integers(1, 4)
    y = draw(
        st.lists(
            draw(st.sampled_from([plain, plain, numbers, numbers | words])), min_size=2, max_size=25
        )
    )

    def column(elements):
        return st.lists(elements, min_size=len(y), max_size=len(y))

    options = {
        "k": st.integers(1, 3),
        "groups": column(st.sampled_from(["a", "b", "c"])),
        "counts": column(st.sampled_from([0, 1, 2, 1000])),
        "known": column(st.sampled_from([None, None, None, 0, 1])),
        "equal_spread": st.booleans(),
        "resolution": st.sampled_from([0, 1e-12, 0.5, 3]),
        "fixed": st.dictionaries(
            st.sampled_from(["mu_0", "p", list(CASES[family])[1]]), oddities, max_size=1
        ),
    }
    if family in CIRCULAR:
        options |= {
            "uniform": st.booleans(),
            "units": st.sampled_from(["radians", "compass", "hours"]),
        }
    else:
        options["limits"] = st.sampled_from([(1, None), (None, 3), (0, 4), (None, None)])
    chosen = draw(st.lists(st.sampled_from(sorted(options)), max_size=4, unique=True))
    return {"y": y, "family": family, "k": 2} | {name: draw(options[name]) for name in chosen}


@contextlib.contextmanager
def result_or_clear_error():
    try:
        yield
    except ValueError as error:
        frame = error.__traceback__
        while frame.tb_next:
            frame = frame.tb_next
        # One of our own messages, which are sentences, and not a library's.
        assert "stanmix" in frame.tb_frame.f_globals["__name__"], repr(error)
        assert str(error).endswith("."), repr(error)


@settings(max_examples=300)
@given(calls())
def test_maximum_likelihood(call):
    with result_or_clear_error():
        mle = sm.maximum_likelihood(**call)
        assert np.isfinite([*mle.params, mle.log_likelihood]).all()


@settings(max_examples=60)
@given(calls())
def test_estimate(call):
    with result_or_clear_error():
        fit = sm.estimate(**call, chains=2, draws=20, seed=1)
        assert np.isfinite(fit.draws).all(axis=None)
        assert np.allclose(fit.membership().dropna().sum(axis=1), 1)
        assert (fit.density()["mean"] >= 0).all()
        assert fit.peaks().probability.between(0, 1).all()
        assert fit.model.family.name in str(fit)


@settings(max_examples=300)
@given(st.sampled_from(list(CASES)), oddities, oddities, oddities | st.none(), oddities)
def test_mixture(family, mu, spread, p, y):
    with result_or_clear_error():
        mixture = sm.Mixture(family, mu=mu, p=p, **{list(CASES[family])[1]: spread})
        assert not np.any(mixture.pdf(y) < 0)
        assert not np.any(mixture.cdf(y) > 1)
        assert not np.isnan(mixture.sample(3, seed=1)).any()


@given(st.lists(numbers | words, max_size=6), st.sampled_from([None, "degrees", "hours", 3]))
def test_describe(y, units):
    with result_or_clear_error():
        assert 0 <= sm.describe(y, units)["resultant_length"] <= 1
