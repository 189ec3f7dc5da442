# %% [markdown]
# # Directions with strays: the wrapped Cauchy distribution
#
# Often most animals head one way while a few go anywhere. A von Mises distribution can reach those
# strays only by widening its whole peak. The wrapped Cauchy has a sharp peak and heavy tails. For
# an angle $\theta$ in radians, its density is
#
# $$f(\theta) = \frac{1 - \rho^2}{2 \pi \left(1 + \rho^2 - 2 \rho \cos(\theta - \mu)\right)}.$$
#
# $\mu$ is the mean direction. $\rho$ is the concentration, from 0 (all directions equally likely)
# towards 1 (all the same).
#
# ## Heavy tails
#
# These two curves have about the same height at the peak. The von Mises soon falls to nothing,
# while the wrapped Cauchy leaves some probability everywhere.

# %%
import pandas as pd
from pycircstat2 import load_data

import stanmix as sm

cauchy = sm.Mixture("wrapped_cauchy", mu=180, rho=0.7, units="degrees")
von_mises = sm.Mixture("von_mises", mu=180, kappa=5.4, units="degrees")
sm.plot_density(cauchy, label="wrapped Cauchy", curves={"von Mises": von_mises}, unrolled=True)

# %%
print("Chance of heading more than 90 degrees off course")
print(f"  wrapped Cauchy: {cauchy.mass(270, 90):.2%}")
print(f"  von Mises:      {von_mises.mass(270, 90):.2%}")

# %% [markdown]
# ## Truth, maximum likelihood and posterior
#
# Simulate 100 angles and estimate the parameters in two ways. The maximum-likelihood estimate (MLE)
# is the single best-fitting pair. The *posterior* is thousands of draws of plausible pairs, with
# 95% of them between `lower` and `upper`. The two agree closely, and both miss the truth by the
# luck of the sample. The interval says how large that miss may be.

# %%
sim = sm.simulate("wrapped_cauchy", n=100, mu=45, rho=0.7, units="degrees", seed=1)
mle = sm.maximum_likelihood(sim.data["y"], "wrapped_cauchy", units="degrees")
fit = sm.estimate(sim.data["y"], "wrapped_cauchy", units="degrees", seed=1)

posterior = fit.summary()[["mean", "lower", "upper"]].rename(columns={"mean": "posterior mean"})
pd.DataFrame({"truth": sim.params, "MLE": mle.params}).join(posterior).round(2)

# %% [markdown]
# Each draw is one plausible density. The thin curves are 40 of them.

# %%
sm.plot_density(fit, draws=40, curves={"Truth": sim.mixture, "MLE": mle.mixture}, unrolled=True)

# %% [markdown]
# ## Two directions
#
# Now each angle comes from one of two *components*. We estimate both means, both concentrations
# and the components' shares, `p_0` and `p_1`. The last three columns check the sampling, and the
# last line reports anything wrong with it.

# %%
sim = sm.simulate("wrapped_cauchy", n=200, mu=[45, 270], rho=[0.65, 0.75], units="degrees", seed=1)
fit = sm.estimate(sim.data["y"], "wrapped_cauchy", k=2, units="degrees", seed=1)
print(fit)

# %% [markdown]
# With about 100 angles to a component, the concentrations are only loosely known. A true value can
# fall in a posterior's tail: a 95% interval misses about one time in twenty.

# %%
sm.plot_posterior(fit, true_param_values=sim.params)

# %% [markdown]
# Round the circle, the density is the distance outside the ring.

# %% tags=["thumbnail"]
sm.plot_density(fit, curves={"Truth": sim.mixture})

# %% [markdown]
# ## Which component did each angle come from?
#
# `membership` gives each angle's probability of coming from each component.

# %%
membership = fit.membership()
sim.data.join(membership).head().round(2)

# %% [markdown]
# With heavy tails it is never certain: an angle at the very centre of one peak may be a stray from
# the other.

# %%
sm.plot_membership(fit, curves={"Truth": sim.mixture})

# %% [markdown]
# So when each angle is put in its most probable component, strays are put in the wrong one. In
# the plot, each true component has its own ring.

# %%
pd.crosstab(sim.data["component"].rename("true"), membership.idxmax(axis=1).rename("estimated"))

# %%
sm.plot_classification(fit, sim.data["component"])

# %% [markdown]
# More data would not cure this. Even the true parameters make such errors:

# %%
for name, table in {"Fitted": membership, "True": sim.mixture.membership(sim.data["y"])}.items():
    wrong = table.idxmax(axis=1) != sim.data["component"]
    print(f"{name} parameters: {wrong.sum()} of {len(wrong)} misclassified")

# %% [markdown]
# ## Real data: ants
#
# Jander (1957) recorded the directions that ants took when shown a black target. These 100 are data
# set B7 of Fisher's *Statistical Analysis of Circular Data* (1993), as shipped with pycircstat2.
# They were recorded to the nearest 10 degrees, which we tell stanmix with `resolution`.

# %%
ants = load_data("B7", source="fisher")["θ"]
sm.plot_rose(ants, "degrees", points=True)

# %% [markdown]
# We try three accounts of them: a von Mises, a wrapped Cauchy, and a von Mises for most ants while
# the rest go anywhere (`uniform=True`).

# %%
recorded = {"units": "degrees", "resolution": 10}
fits = {
    "von Mises": sm.estimate(ants, "von_mises", **recorded, seed=1),
    "wrapped Cauchy": sm.estimate(ants, "wrapped_cauchy", **recorded, seed=1),
    "von Mises and uniform": sm.estimate(ants, "von_mises", uniform=True, **recorded, seed=1),
}
print(fits["wrapped Cauchy"])

# %% [markdown]
# The wrapped Cauchy follows both the peak and the strays. The best single von Mises is too low at
# the peak and too high on the shoulders.

# %%
rival = sm.maximum_likelihood(ants, "von_mises", **recorded)
sm.plot_density(
    fits["wrapped Cauchy"],
    label="wrapped Cauchy",
    curves={"von Mises MLE": rival.mixture},
    unrolled=True,
)

# %% [markdown]
# `compare` scores how well each model predicts an ant that it has not seen. `elpd_diff` is the
# shortfall from the best, to be judged against its standard error, `dse`. The plain von Mises is
# behind. These data can't choose between the other two.

# %%
sm.compare(fits).round(1)
