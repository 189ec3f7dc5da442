"""Maximum likelihood by scikit-learn and pycircstat2."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.cases import Floats

# Stop when an iteration gains less log-likelihood than this, summed over rows. scikit-learn's
# default stops well short of the maximum, and pycircstat2's runs on long past it.
TOLERANCE = 1e-3
MAX_ITERATIONS = 2000


class Estimate(NamedTuple):
    mu: Floats
    spread: Floats
    p: Floats


class Fitter(NamedTuple):
    name: str
    package: str
    fit: Callable[[Floats, int, int], Estimate]  # of y, k and a seed


def normal(y: Floats, k: int, seed: int) -> Estimate:
    from sklearn.mixture import GaussianMixture

    fit = GaussianMixture(
        k,
        covariance_type="spherical",  # The same model in one dimension, on the fastest path.
        tol=TOLERANCE / len(y),
        max_iter=MAX_ITERATIONS,
        random_state=seed,
    ).fit(y[:, None])
    return Estimate(fit.means_[:, 0], np.sqrt(fit.covariances_), fit.weights_)


def von_mises(y: Floats, k: int, seed: int) -> Estimate:
    from pycircstat2.clustering import MovM

    # Its random start lies by a saddle, where a run stops at once without the default burn-in.
    fit = MovM(
        n_clusters=k, n_iters=MAX_ITERATIONS, unit="radian", random_seed=seed, threshold=TOLERANCE
    ).fit(y)
    return Estimate(fit.m_, fit.kappa_, fit.p_)


FITTERS = {
    "normal": Fitter("scikit-learn", "sklearn", normal),
    "von_mises": Fitter("pycircstat2", "pycircstat2", von_mises),
}
