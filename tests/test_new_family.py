"""A family with a third parameter needs only its own class: here, Student's t."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats
from support import quantiles

import stanmix as sm
from stanmix.estimation import fit_problem
from stanmix.inference.problem import pose
from stanmix.inference.runner import SamplerOptions
from stanmix.model.families import FAMILIES
from stanmix.model.families.base import Shape
from stanmix.model.families.normal import Normal
from stanmix.model.links import LOG
from stanmix.model.priors import Prior
from stanmix.model.request import Request


class Student(Normal):
    shapes = (Shape("nu", LOG, Prior("gamma", 1, 500, (2.0,), scale=10.0), start=8.0),)
    heavy_tailed = True

    def logpdf(self, x, mu, sd, nu):
        return stats.t.logpdf(x, nu, mu, sd)

    def log_mass(self, low, high, mu, sd, nu):
        return np.log(stats.t.cdf(high, nu, mu, sd) - stats.t.cdf(low, nu, mu, sd))

    def sample(self, rng, mu, sd, nu):
        return mu + sd * rng.standard_t(nu)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "student", Student("student"))


Y = quantiles((stats.t(3, 10, 2), 200), (stats.t(7, 10, 2), 200))
TABLE = {"f": np.repeat(["a", "b"], 200)}


def test_its_mixture_is_scipys():
    mixture = sm.Mixture("student", mu=[0, 5], sd=2, nu=[3, 9], p=0.3)
    assert mixture.pdf(1.5) == approx(
        0.7 * stats.t.pdf(1.5, 3, 0, 2) + 0.3 * stats.t.pdf(1.5, 9, 5, 2)
    )
    assert mixture.params["nu_1"] == 9


def test_its_third_parameter_takes_a_formula():
    def cost(v):
        return -stats.t.logpdf(Y, np.exp(np.repeat(v[2:], 200)), v[0], v[1]).sum()

    best = optimize.minimize(cost, [10, 2, 1, 2]).x
    mle = sm.maximum_likelihood(Y, "student", data=TABLE, formula="nu ~ 0 + f", resolution=0)
    assert list(mle.params[["mu", "sd", "nu[f=a]", "nu[f=b]"]]) == approx(best, abs=1e-3)


def test_its_draws_give_answers_and_are_saved(tmp_path):
    request = Request.read("student", 1, False, False, {"nu": (2, 9)}, None, "nu ~ f")
    options = SamplerOptions.read(2, 50, 1, False, True)
    fit_problem(pose(Y, request, data=TABLE), options, 1, prior=True).save(tmp_path / "prior.nc")
    prior = sm.load(tmp_path / "prior.nc")
    own = prior.at(f="b").parameters().droplevel("row", axis=1)
    assert prior.draws["nu"].between(2, 9).all()
    assert list(prior.mass(None, 9, by="f")["b"]) == approx(stats.t.cdf(9, own.nu, own.mu, own.sd))
    assert prior.stan_data()["nu_upper"] == [9]
