# %% [markdown]
# # Times and directions: the von Mises distribution
#
# The average of 23:00 and 01:00 is midnight, not noon. Times of day and directions lie on a circle,
# and need a distribution that does too. The von Mises is the circle's counterpart of the normal.
#
# ## Timestamps on a clock
#
# Here is a simulated month of logins to a server, most in the day and some in the evening.

# %%
import numpy as np
import pandas as pd
import plotnine as p9
from pycircstat2 import load_data
from scipy import special, stats

import stanmix as sm

rng = np.random.default_rng(1)
habit = sm.Mixture("von_mises", mu=[13, 22.5], kappa=[3, 6], p=[0.75, 0.25], units="hours")
hours = 24 * rng.integers(30, size=400) + habit.sample(400, seed=1)
logins = pd.Series(pd.Timestamp("2024-06-01") + pd.to_timedelta(hours, unit="h")).dt.floor("s")
logins.head(3)

# %% [markdown]
# A *rose* is a histogram bent round a circle. Given timestamps, it uses their time of day. By
# default the area of a sector shows its count.

# %%
work = {"working hours": (9, 17)}
sm.plot_rose(logins, shade=work)

# %% [markdown]
# If the radius shows the count instead, twice the logins get four times the ink. Peaks are easier
# to see, and look more important than they are.

# %%
sm.plot_rose(logins, shade=work, radius="linear")

# %% [markdown]
# ## The density
#
# For an angle $\theta$ in radians,
#
# $$f(\theta) = \frac{e^{\kappa \cos(\theta - \mu)}}{2 \pi I_0(\kappa)}.$$
#
# $\mu$ is the mean direction and $\kappa$ the concentration. At $\kappa = 0$ all directions are
# equally likely; for large $\kappa$ the curve is nearly a normal with sd $1 / \sqrt{\kappa}$. Laid
# flat, its two ends meet at the same height:


# %%
def von_mises(kappa):
    return sm.Mixture("von_mises", mu=np.pi / 4, kappa=kappa)


wider = {"kappa = 2": von_mises(2), "kappa = 0.5": von_mises(0.5)}
sm.plot_density(von_mises(8), label="kappa = 8", curves=wider, unrolled=True)

# %% [markdown]
# Round the circle, the density is the distance outside the ring.

# %%
sm.plot_density(von_mises(8), label="kappa = 8", curves=wider)

# %% [markdown]
# The Bessel function $I_0$ makes the total probability 1. It is an infinite sum,
#
# $$I_0(\kappa) = \sum_{r=0}^{\infty} \frac{(\kappa / 2)^{2r}}{(r!)^2},$$
#
# whose terms grow until $r$ is about $\kappa / 2$ and then fall fast. The table shows the share of
# $I_0$ that the first few terms reach. A short sum is enough for a small $\kappa$, but badly wrong
# for a large one, so stanmix does not rely on one.


# %%
def share_of_bessel(kappa, terms):
    r = np.arange(terms)
    return np.sum(((kappa / 2) ** r / special.factorial(r)) ** 2) / special.i0(kappa)


pd.DataFrame(
    {
        f"{terms} terms": {kappa: share_of_bessel(kappa, terms) for kappa in (1, 5, 15, 50)}
        for terms in (2, 5, 10, 20, 40)
    }
).rename_axis("kappa").round(4)

# %% [markdown]
# ## One von Mises
#
# Simulate 100 angles, and find the maximum-likelihood estimate (MLE): the parameters under which
# these data are most probable. With so few angles it finds the direction much more precisely than
# the concentration.

# %%
sim = sm.simulate("von_mises", n=100, mu=np.pi / 4, kappa=15, seed=1)
angles = sim.data["y"]
mle = sm.maximum_likelihood(angles, "von_mises")
pd.DataFrame({"truth": sim.params, "MLE": mle.params}).round(3)

# %% [markdown]
# `estimate` gives the *posterior* instead: thousands of draws of the parameters, whose spread is
# our uncertainty. There are four ways to treat $\kappa$:
#
# - **Known**, perhaps from calibrating an instrument.
# - **Plugged in** from the MLE. This pretends that an estimate is exact.
# - **Continuous**, and estimated along with $\mu$. This is the default, and the usual choice.
# - **On a grid**, here the whole numbers from 1 to 40, each equally likely beforehand.

# %%
treatments = {
    "known": {"fixed": {"kappa": 15}},
    "plugged in": {"fixed": {"kappa": mle.params["kappa"]}},
    "continuous": {},
    "on a grid": {"priors": {"kappa": stats.randint(1, 41)}},
}
fits = {name: sm.estimate(angles, "von_mises", seed=1, **how) for name, how in treatments.items()}
summaries = pd.concat({name: fit.summary() for name, fit in fits.items()})
summaries[["mean", "sd", "lower", "upper"]].round(3)

# %% [markdown]
# `lower` and `upper` bound a 95% interval. All four agree on $\mu$, but only the last two say how
# uncertain $\kappa$ is. Each draw is one plausible density, and the thin curves are 40 of them.

# %%
curves = {"Truth": sim.mixture, "MLE": mle.mixture}
plot = sm.plot_density(fits["continuous"], draws=40, curves=curves, bins=48, unrolled=True)
plot + p9.coord_cartesian(xlim=(-np.pi / 4, 3 * np.pi / 4))

# %% [markdown]
# ## Two directions
#
# In a mixture, each angle comes from one of several *components*, and the density is their sum,
# weighted by their shares `p_0` and `p_1`. Components are numbered by their means, going round
# from zero. From here on we work in degrees. First suppose that both concentrations are known:

# %%
sim = sm.simulate("von_mises", n=200, mu=[45, 150], kappa=[10, 5], units="degrees", seed=1)
angles = sim.data["y"]
known = sm.estimate(
    angles, "von_mises", k=2, units="degrees", fixed={"kappa_0": 10, "kappa_1": 5}, seed=1
)
print(known)

# %% [markdown]
# The last three columns check the sampling, and the last line reports anything wrong with it. Now
# estimate the concentrations too:

# %%
free = sm.estimate(angles, "von_mises", k=2, units="degrees", seed=1)
print(free)

# %%
sm.plot_density(free, curves={"Truth": sim.mixture})

# %% [markdown]
# `membership` gives each angle's probability of coming from each component. Most are nearly
# certain. These are the least so:

# %%
membership = free.membership()
sim.data.join(membership).loc[membership.max(axis=1).nsmallest(5).index].round(2)

# %% [markdown]
# Put each angle in its most probable component, and count against the truth. Any errors lie where
# the components overlap. In the plot, each true component has its own ring.

# %%
pd.crosstab(sim.data["component"].rename("true"), membership.idxmax(axis=1).rename("estimated"))

# %%
sm.plot_classification(free, sim.data["component"])

# %% [markdown]
# ## Real data: arrivals at an intensive care unit
#
# These are the arrival times of 254 patients, from Cox and Lewis (1966). They are data set B1 of
# Fisher's *Statistical Analysis of Circular Data* (1993), as shipped with pycircstat2. Text such
# as "23:15" is read as a clock time.

# %%
arrivals = load_data("B1", source="fisher")["time"]
icu = sm.estimate(arrivals, "von_mises", seed=1)
print(icu)

# %%
sm.plot_density(icu, unrolled=True)

# %% [markdown]
# Arrivals peak in the late afternoon. Is the rhythm real? `k=0, uniform=True` is a day without one.
# `compare` scores how well each model predicts a patient that it has not seen. `elpd_diff` is the
# shortfall from the best, and is convincing when it is several times its standard error, `dse`.

# %%
flat = sm.estimate(arrivals, "von_mises", k=0, uniform=True, seed=1)
sm.compare({"no rhythm": flat, "von Mises": icu}).round(1)

# %% [markdown]
# It is real.
#
# ## Real data: turtles
#
# These are the headings of 76 turtles, from Stephens (1969), and Fisher's data set B3. Most went
# one way, and some went the opposite way. `units="compass"` means degrees clockwise from north.

# %%
headings = load_data("B3", source="fisher")["θ"]
turtles = sm.estimate(headings, "von_mises", k=2, units="compass", seed=1)
print(turtles)

# %% tags=["thumbnail"]
sm.plot_density(turtles)

# %% [markdown]
# Are the two directions opposite? `difference` subtracts angles, draw by draw. The interval takes
# in a half turn, but it is wide, since few turtles went the second way.

# %%
turn = sm.difference(turtles.draws["mu_1"], turtles.draws["mu_0"], "compass")
sm.summarise(turn.rename("turn"))[["median", "lower", "upper"]].round()
