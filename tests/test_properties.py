"""Clean input to the public calls is accepted; odd input gives a sound result or a clear error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import CASES, CIRCULAR, SHAPED, case_shapes, generator

import stanmix as sm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

families = st.sampled_from(list(CASES))
plain = st.floats(0.01, 6) | st.integers(1, 4)
numbers = st.one_of(
    st.floats(-6, 6), st.integers(0, 4), st.sampled_from([1e-12, 1e9, -1e15, np.nan])
)
words = st.sampled_from(["", "<1", "> 2", "1,5", "N", "22:00", "x", None, True, np.inf])
oddities = st.one_of(numbers, words, st.lists(numbers, max_size=3), st.tuples(numbers, numbers))


@st.composite
def calls(draw):
    family = draw(families)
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
            st.sampled_from(["mu_0", "p", *list(CASES[family])[1:]]), oddities, max_size=1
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


def sound_or_refused(*strategies, examples, least_share):
    """A property that may refuse its input clearly, but not so often that it tests nothing."""

    def decorate(check):
        def test():
            accepted = []

            @settings(max_examples=examples)
            @given(st.tuples(*strategies))
            def run(arguments):
                try:
                    check(*arguments)
                    accepted.append(True)
                except ValueError as error:
                    assert_clear(error)
                    accepted.append(False)

            run()
            assert np.mean(accepted) >= least_share

        return test

    return decorate


def assert_clear(error):
    frame = error.__traceback__
    while frame.tb_next:
        frame = frame.tb_next
    # One of our own messages, which are sentences, and not a library's.
    assert "stanmix" in frame.tb_frame.f_globals["__name__"], repr(error)
    assert str(error).endswith("."), repr(error)


def assert_sound(fit):
    """A ValueError from here is no refusal of the input, which has been accepted."""
    try:
        assert np.isfinite(fit.draws).all(axis=None)
        membership = fit.membership().dropna()
        assert len(membership) and np.allclose(membership.sum(axis=1), 1)
        density = fit.density()["mean"]
        assert (density >= 0).all() and density.max() > 0
        assert fit.peaks().probability.between(0, 1).all()
        assert fit.model.family.name in str(fit)
    except ValueError as error:
        raise AssertionError("a fit could not give its answers") from error


@sound_or_refused(calls(), examples=300, least_share=0.1)
def test_maximum_likelihood(call):
    mle = sm.maximum_likelihood(**call)
    assert np.isfinite([*mle.params, mle.log_likelihood]).all()


@sound_or_refused(calls(), examples=60, least_share=0.1)
def test_estimate(call):
    assert_sound(sm.estimate(**call, chains=2, draws=20, seed=1))


@sound_or_refused(
    families,
    plain | oddities,
    st.floats(0.01, 0.99) | oddities,
    st.none() | oddities,
    plain | oddities,
    examples=300,
    least_share=0.02,
)
def test_mixture(family, mu, spread, p, y):
    others = {list(CASES[family])[1]: spread} | case_shapes(family, 0)
    mixture = sm.Mixture(family, mu=mu, p=p, **others)
    pdf, cdf = np.atleast_1d(mixture.pdf(y), mixture.cdf(y))
    assert not np.any((pdf < 0) | (cdf < 0) | (cdf > 1))
    if isinstance(y, float) and np.isfinite(y):
        assert not np.isnan([pdf, cdf]).any()
    assert not np.isnan(mixture.sample(3, seed=1)).any()


@sound_or_refused(
    st.lists(numbers, max_size=6) | st.lists(numbers | words, max_size=6),
    st.sampled_from([None, "degrees", "hours", 3]),
    examples=100,
    least_share=0.05,
)
def test_describe(y, units):
    assert 0 <= sm.describe(y, units)["resultant_length"] <= 1


@st.composite
def clean_calls(draw):
    """Data simulated from the model that is then fitted."""
    family, k, n = draw(families), draw(st.integers(1, 2)), draw(st.integers(30, 300))
    truth = {name: values[:k] for name, values in CASES[family].items()}
    call = {"units": "radians"} if family in CIRCULAR else {}
    simulation = sm.simulate(family, n, seed=draw(st.integers(0, 2**32)), **truth)
    if k > 1 and draw(st.booleans()):
        call["groups"] = np.arange(n) % 3
    return call | {"y": simulation.data.y, "family": family, "k": k}, simulation.mixture


@settings(max_examples=50)
@given(clean_calls())
def test_clean_data_have_a_maximum_no_lower_than_the_truths(case):
    call, truth = case
    assert sm.maximum_likelihood(**call).log_likelihood >= truth.logpdf(call["y"]).sum()


@settings(max_examples=15)
@given(clean_calls())
def test_clean_data_are_fitted(case):
    assert_sound(sm.estimate(**case[0], chains=2, draws=20, seed=1))


@given(families, st.floats(-3, 3), st.floats(0.05, 0.95), plain)
def test_clean_parameters_give_scipys_density(family, mu, spread, y):
    expected = {
        "normal": stats.norm.pdf(y, mu, spread),
        "lognormal": stats.lognorm.pdf(y, spread, scale=np.exp(mu)),
        "von_mises": stats.vonmises.pdf(y - mu, spread),
        "wrapped_cauchy": stats.wrapcauchy.pdf(abs(y - mu) % (2 * np.pi), spread),
    }
    shapes = case_shapes(family, 0)
    if shapes:
        expected[family] = SHAPED[family](mu, spread, **shapes).pdf(y)
    mixture = sm.Mixture(family, mu=mu, **{list(CASES[family])[1]: spread}, **shapes)
    assert mixture.pdf(y) == pytest.approx(expected[family])


@given(st.integers(5, 200), st.integers(0, 2**32))
def test_clean_angles_have_scipys_resultant_length(n, seed):
    y = generator(seed).uniform(0, 360, n)
    length = sm.describe(y, "degrees")["resultant_length"]
    assert length == pytest.approx(1 - stats.circvar(y, 360))
