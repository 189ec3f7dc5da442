"""The models in PyMC, sampled by nutpie."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
import pytensor.tensor as pt

from benchmarks.cases import Case, Floats
from benchmarks.ess import CORES
from benchmarks.harness import timed
from benchmarks.peers import model
from benchmarks.peers.runs import PARAMETERS, Length, Run, Sampler


def group_weights(case: Case, p: Any) -> Any:
    basis = model.contrasts(case.k)
    centre = (basis * pt.log(p)).sum(axis=1)
    scale = pm.HalfNormal("sd_groups", 2) / np.sqrt(2)
    shape = (case.groups, case.k - 1)
    if model.is_centred(case):
        effects = pm.Normal("effects", centre, scale, shape=shape)
    else:
        effects = centre + scale * pm.Normal("effects", shape=shape)
    logits = (effects[:, :, None] * basis).sum(axis=1)
    return pm.Deterministic("p_group", pt.special.softmax(logits, axis=1))


def compile_model(case: Case) -> Any:
    # The data are constants, not `pm.Data`, so that the compiler knows every shape.
    data, k = model.inputs(case), case.k
    with pm.Model() as mixture:
        if case.circular:
            mu = pm.Flat("mu", shape=k)
        else:
            ordered = pm.distributions.transforms.ordered
            mu = pm.Normal("mu", data["midrange"], data["y_range"], shape=k, transform=ordered)
        if case.family == "normal":
            spread = pm.LogNormal("spread", data["log_sd"], 1.5, shape=k)
        elif case.family == "von_mises":
            spread = pm.LogNormal("spread", np.log(4), 2, shape=k)
        else:
            spread = pm.Beta("spread", 2, 2, shape=k)
        p = pm.Dirichlet("p", np.ones(k))
        weights = group_weights(case, p) if case.groups else p
        i0e = partial(pt.ive, 0)
        pm.Potential("y", model.log_likelihood(pt, i0e, case.family, k, data, mu, spread, weights))
    return nutpie.compile_pymc_model(mixture, initial_points=model.start(case), jitter_rvs=set())


def column(chains: list[Any], name: str) -> Floats:
    """One variable of nutpie's raw trace, as (chain, iteration, element)."""
    values = [pa.array(chain.column(name)).to_pylist() for chain in chains]
    return np.atleast_3d(np.array(values, dtype=float))


def samplers(case: Case) -> list[Sampler]:
    return adaptations(compile_model(case), PARAMETERS)


def adaptations(compiled: Any, parameters: Sequence[str]) -> list[Sampler]:
    """nutpie's default, and its low-rank one."""

    def sample(length: Length, seed: int, **options: str) -> Run:
        # The raw trace keeps the conversion to ArviZ off nutpie's clock.
        trace, seconds = timed(
            lambda: nutpie.sample(
                compiled,
                chains=length.chains,
                tune=length.warmup,
                draws=length.draws,
                cores=CORES,
                seed=seed,
                progress_bar=False,
                return_raw_trace=True,
                **options,
            )
        )
        chains, _ = trace.get_arrow_trace()
        names = [name for name in parameters if name in chains[0].column_names]
        draws = {name: column(chains, name)[:, length.warmup :] for name in names}
        return Run(draws, seconds)

    # Numba compiles the function for starting values on its first call.
    sample(Length(chains=1, warmup=2, draws=1), 0)
    return [sample, partial(sample, adaptation="low_rank")]
