"""The Stan mixture functions against SciPy's distributions, constants included."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats
from support import ROOT

from stanmix.backend.programs import compile_program
from stanmix.backend.sampler import write_json

PLAIN = {
    "y": [-2.9, -0.3, 0.8, 3.1, 7.5],
    "count": [1, 2.5, 0, 7, 1],
    "weights": [[0.2, 0.3, 0.5], [0.6, 0.1, 0.3], [0.1, 0.1, 0.8], [0, 1, 0], [0.5, 0.5, 0]],
    "mu": [-1, 0.5, 9],
    "sigma": [0.7, 2, 1.1],
    "kappa": [4, 0.3, 0],
    "rho": [0.8, 0.2, 0],
    "step": 0.4,
}
CASES = {
    "plain": PLAIN,
    "one component": PLAIN
    | {"weights": [[1]] * 5, "mu": [3], "sigma": [2], "kappa": [2], "rho": [0.5]},
    # Every density of some rows underflows, so that logs must be summed.
    "remote rows": PLAIN
    | {"sigma": [0.01, 0.02, 0.03], "kappa": [2e3, 5e3, 9e3], "rho": [0.9999] * 3, "step": 0.002},
}


SPREADS = ("sigma", "kappa", "rho")


def by_row(case, means, spreads):
    """With that many distinct rows of the means and of the spreads."""
    rows = {"mu": np.add.outer(0.3 * np.arange(means), case["mu"])}
    rows |= {name: np.outer(0.7 ** np.arange(spreads), case[name]) for name in SPREADS}
    places = {"mu_row": np.arange(5) % means + 1, "row": np.arange(5) % spreads + 1}
    return case | rows | places | {"R": means, "S": spreads}


CASES = {
    f"{name}, {means} by {spreads}": by_row(case, means, spreads)
    for name, case in CASES.items()
    for means, spreads in ((1, 1), (3, 1), (1, 2), (3, 2))
}


def of_rows(case, name):
    """(N, K)"""
    return case[name][case["mu_row" if name == "mu" else "row"] - 1]


def log_densities(family, y, case):
    """(..., N, K) for y of shape (..., N)."""
    distance = np.asarray(y)[..., None] - of_rows(case, "mu")
    if family == "normal":
        return stats.norm.logpdf(distance, scale=of_rows(case, "sigma"))
    if family == "von_mises":
        return stats.vonmises.logpdf(distance, of_rows(case, "kappa"))
    # SciPy's rho must be positive.
    return stats.wrapcauchy.logpdf(distance % (2 * np.pi), np.maximum(of_rows(case, "rho"), 1e-300))


def mean_over_step(family, case):
    nodes, weights = np.polynomial.legendre.leggauss(200)
    at_nodes = log_densities(family, np.add.outer(nodes * case["step"] / 2, case["y"]), case)
    return special.logsumexp(at_nodes, b=weights[:, None, None] / 2, axis=0)


def total(each, case):
    return case["count"] @ special.logsumexp(each, b=case["weights"], axis=1)


def stan_values(case, low, high, folder):
    nodes, weights = np.polynomial.legendre.leggauss(30)
    rule = {"Q": 30, "rule_offset": nodes * case["step"] / 2, "rule_weight": weights / 2}
    sizes = {"N": len(case["y"]), "K": case["mu"].shape[1]}
    write_json(folder / "data.json", case | rule | sizes | {"low": low, "high": high})
    program = compile_program(ROOT / "tests" / "mixture_functions.stan")
    command = "sample num_samples=1 algorithm=fixed_param data file=data.json output sig_figs=17"
    subprocess.run([program, *command.split()], cwd=folder, check=True, capture_output=True)
    return pd.read_csv(folder / "output.csv", comment="#").iloc[0]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_exact_and_rounded_rows(case, tmp_path):
    low, high = np.add.outer([-case["step"] / 2, case["step"] / 2], case["y"])
    found = stan_values(case, low, high, tmp_path)
    found["normal_rounded"] = found["normal_intervals"] - sum(case["count"]) * np.log(case["step"])
    for family in ("normal", "von_mises", "wrapped_cauchy"):
        assert found[f"{family}_exact"] == approx(
            total(log_densities(family, case["y"], case), case), rel=1e-9
        )
        assert found[f"{family}_rounded"] == approx(
            total(mean_over_step(family, case), case), rel=1e-9
        )
    for family in ("von_mises", "wrapped_cauchy"):
        each = log_densities(family, case["y"], case)
        each[:, -1] = np.log(np.linspace(0.1, 0.5, 5))
        assert found[f"{family}_swaps"] == approx(total(each, case), rel=1e-9)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_censored_rows(case, tmp_path):
    y, below = np.array(case["y"]), np.array([True, False, True, True, False])
    found = stan_values(case, np.where(below, -np.inf, y), np.where(below, y, np.inf), tmp_path)
    normals = stats.norm(of_rows(case, "mu"), of_rows(case, "sigma"))
    each = np.where(below[:, None], normals.logcdf(y[:, None]), normals.logsf(y[:, None]))
    assert found["normal_intervals"] == approx(total(each, case), rel=1e-9)


@pytest.mark.parametrize("name", ["plain, 3 by 1", "one component, 1 by 1"])
def test_kernels_with_and_without_shifts(name, tmp_path):
    case = CASES[name]
    y = np.array(case["y"])
    low, high = y - [np.inf, 0.2, 0.2, 3, 0], y + np.array([0, 0.2, 0.1, 0, np.inf])
    found = stan_values(case, low, high, tmp_path)
    powers = np.power.outer([1.0, 2, 3], np.arange(case["mu"].shape[1]) + 1)
    for kind, shift in (("kernels", 0), ("shifted", of_rows(case, "mu")[:, :1])):
        kernels = stats.norm(np.add(shift, [-2, 1, 6]), [1.5, 1, 2])
        masses = kernels.cdf(high[:, None]) - kernels.cdf(low[:, None])
        for rows, each in (("exact", kernels.pdf(y[:, None])), ("intervals", masses)):
            by_class = np.log(each @ (powers / powers.sum(axis=0)))
            assert found[f"{kind}_{rows}"] == approx(total(by_class, case), rel=1e-9)
    own = (powers / powers.sum(axis=0)).T[np.arange(5) % powers.shape[1]]
    densities = (stats.norm([-2, 1, 6], [1.5, 1, 2]).pdf(y[:, None]) * own).sum(axis=1)
    assert found["curves"] == approx(case["count"] @ np.log(densities), rel=1e-9)
    assert (found["first_kernel"], found["last_kernel"]) == (3, 1)
