"""The models in NumPyro, with every chain on a device of its own."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import i0e
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_value

from benchmarks.cases import Case
from benchmarks.ess import CHAINS
from benchmarks.harness import timed
from benchmarks.peers import model
from benchmarks.peers.runs import PARAMETERS, Length, Run, Sampler

numpyro.set_host_device_count(CHAINS)
numpyro.enable_x64()


def group_weights(case: Case, p: Any) -> Any:
    basis = model.contrasts(case.k)
    centre = basis @ jnp.log(p)
    scale = numpyro.sample("sd_groups", dist.HalfNormal(2)) / np.sqrt(2)
    shape = (case.groups, case.k - 1)
    if model.is_centred(case):
        effects = numpyro.sample("effects", dist.Normal(centre, scale).expand(shape))
    else:
        effects = centre + scale * numpyro.sample("effects", dist.Normal().expand(shape))
    return numpyro.deterministic("p_group", jax.nn.softmax(effects @ basis, axis=1))


def mixture(case: Case, data: dict[str, Any]) -> None:
    k = case.k
    support = dist.constraints.real_vector if case.circular else dist.constraints.ordered_vector
    mu = numpyro.sample("mu", dist.ImproperUniform(support, (), (k,)))
    if case.family == "normal":
        numpyro.factor("means", dist.Normal(data["midrange"], data["y_range"]).log_prob(mu).sum())
        prior = dist.LogNormal(data["log_sd"], 1.5)
    elif case.family == "von_mises":
        prior = dist.LogNormal(np.log(4), 2)
    else:
        prior = dist.Beta(2, 2)
    spread = numpyro.sample("spread", prior.expand((k,)))
    p = numpyro.sample("p", dist.Dirichlet(jnp.ones(k)))
    weights = group_weights(case, p) if case.groups else p
    numpyro.factor("y", model.log_likelihood(jnp, i0e, case.family, k, data, mu, spread, weights))


def samplers(case: Case) -> list[Sampler]:
    data = model.inputs(case)
    compiled = {}

    def chain(key: Any, length: Length) -> dict[str, Any]:
        start = init_to_value(values=model.start(case))
        kernel = NUTS(lambda: mixture(case, data), init_strategy=start)
        mcmc = MCMC(kernel, num_warmup=length.warmup, num_samples=length.draws, progress_bar=False)
        mcmc.run(key)
        return {name: values for name, values in mcmc.get_samples().items() if name in PARAMETERS}

    def sample(length: Length, seed: int) -> Run:
        keys = jax.random.split(jax.random.PRNGKey(seed), length.chains)
        if length not in compiled:  # Tracing and compilation stay off NumPyro's clock.
            compiled[length] = jax.pmap(lambda key: chain(key, length)).lower(keys).compile()
        return Run(*timed(lambda: jax.device_get(compiled[length](keys))))

    return [sample]
