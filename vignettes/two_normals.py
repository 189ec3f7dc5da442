# %% [markdown]
# # A mixture of two normals
#
# Some measurements come from two kinds of individual, such as the infected and the uninfected,
# and nobody recorded which is which. A mixture model estimates what each kind looks like, how
# common it is, and how likely each individual is to belong to it. This vignette follows the
# workflow of the R package [mastiff](https://github.com/BDI-pathogens/mastiff): simulate data,
# estimate, and check the answer against the truth.
#
# ## The model
#
# Each individual has a hidden label $d$, which is 1 with probability $p$ and otherwise 0. The
# label picks the *component*, the normal distribution that its measurement $y$ comes from. We see
# only $y$, whose density is
#
# $$P(y) = (1 - p)\,N(y \mid \mu_0, \sigma_0) + p\,N(y \mid \mu_1, \sigma_1).$$
#
# Requiring $\mu_0 < \mu_1$ makes component 1 always the upper one.
#
# Individuals may belong to groups, such as villages. The groups share the two components, but
# each has its own proportion $p_g$:
#
# $$\operatorname{logit} p_g = \operatorname{logit} p + b_g, \qquad
# b_g \sim N(0, \sigma_\text{groups}).$$
#
# So $p$ is the proportion in the median group, and a small group borrows strength from the others.
# In the code, the $\sigma$s are `sd_0`, `sd_1` and `sd_groups`.
#
# ## Simulate
#
# Here are 500 individuals in five quite different groups.

# %%
import pandas as pd
import plotnine as p9
from plotnine.data import faithful

import stanmix as sm

sim = sm.simulate_mixture_of_two_normals(n=500, groups=list("ABCDE"), sd_groups=2, seed=1)
data = sim.data
data.head()

# %% [markdown]
# All together, as they would reach us from a real study:

# %%
histogram = (
    p9.ggplot(data, p9.aes("y"))
    + p9.labs(y="Individuals")
    + p9.theme_classic(base_size=10)
    + p9.theme(figure_size=(6, 3), dpi=130, legend_position="bottom")
)
histogram + p9.geom_histogram(binwidth=0.25, fill="darkgrey", color="white")

# %% [markdown]
# And by component, which only a simulation can show. Where the two overlap, no threshold sorts
# everyone rightly.

# %%
(
    histogram
    + p9.geom_histogram(p9.aes(fill="factor(d)"), binwidth=0.25, position="identity", alpha=0.7)
    + p9.scale_fill_manual(["#E69F00", "#009E73"], name="Component")
)

# %% [markdown]
# ## Estimate
#
# A *prior* says which values of a parameter are plausible before seeing the data. Here each is
# uniform between two bounds, except that `mu_1` starts from `mu_0`. Leave out `prior_boundaries`
# to get weak priors scaled to the data.
#
# The result is the *posterior*, which says what is plausible after seeing them. It comes as a few
# thousand *draws*, each a complete set of parameter values.

# %%
bounds = {
    "mu_0": (-10, 10),
    "mu_1": (-10, 10),
    "sd_0": (0, 5),
    "sd_1": (0, 5),
    "sd_groups": (0, 3),
    "p": (0, 1),
}
fit = sm.estimate_mixture_of_two_normals(
    data["y"], prior_boundaries=bounds, groups=data["group"], seed=1
)
print(fit)

# %% [markdown]
# `lower` and `upper` hold 95% of the posterior between them. The last three columns check the
# sampling: the effective numbers of draws (`ess_`) should exceed 400 and `r_hat` should be under
# 1.01. stanmix checks these for you, and ends the printout with any problem or caution. Five groups
# say little about how much groups vary, so the bound on `sd_groups` shapes its posterior.
#
# ## Posterior, prior and truth
#
# Drawing from the prior as well shows what the data taught us. The means, the sds and each group's
# proportion are pinned down, and their priors are low lines by comparison. `p` and
# `sd_groups` stay vague: they need more groups, not more individuals.

# %%
prior = fit.sample_prior()
sm.plot_posterior(fit, prior_samples=prior, true_param_values=sim.params)

# %% [markdown]
# ## The density in each group
#
# Each draw implies a curve $P(y)$ for each group. The band holds 95% of them at each $y$. The peaks
# are in the same places in every group, and only their heights change.

# %%
truth = {"Truth": sim.mixture}
sm.plot_density(fit, curves=truth)

# %% [markdown]
# ## Who belongs to which component?
#
# Bayes' rule turns a measurement into a probability of *membership*:
#
# $$P(d = 1 \mid y) = \frac{p_g\,N(y \mid \mu_1, \sigma_1)}{P(y)}.$$
#
# It depends on the group. Where the upper component is common, a lower $y$ is enough to suggest it.

# %%
sm.plot_membership(fit, curves=truth, draws=15)

# %% [markdown]
# `fit.membership()` gives these probabilities for every row. These are the least certain rows:

# %%
rows = data.assign(probability=fit.membership()[1])
rows.loc[(rows["probability"] - 0.5).abs().nsmallest(5).index].round(2)

# %% [markdown]
# ## Higher is not always more likely
#
# When the sds differ, the wider component wins in *both* tails. Far enough to the left, a value is
# therefore put in the upper component. If that makes no sense for your measurement,
# `equal_spread=True` gives the components one sd, and membership then always rises with $y$.

# %%
equal = sm.estimate_mixture_of_two_normals(
    data["y"], groups=data["group"], equal_spread=True, seed=1
)

grid = pd.Series(range(-60, 61)) / 10
fits = {"Separate sds": fit, "One sd": equal}
curves = pd.concat(
    pd.DataFrame({"y": grid, "probability": one.membership(grid)[1], "model": name})
    for name, one in fits.items()
)
(
    p9.ggplot(curves, p9.aes("y", "probability", color="model", linetype="model"))
    + p9.geom_line(size=0.8)
    + p9.geom_rug(p9.aes("y"), data, inherit_aes=False, alpha=0.2)
    + p9.scale_color_manual(["#D55E00", "#0072B2"])
    + p9.labs(y="P(d = 1 | y)", color="Model", linetype="Model")
    + histogram.theme
)

# %% [markdown]
# The ticks along the axis are the data. The curve climbs back only beyond them, so here it does
# no harm; stanmix cautions you when it does so within them. And one sd has a price when the true
# sds differ, as these do. `compare` scores how well each model predicts a row that it has not seen:
# `elpd_diff` is the shortfall from the best, and is convincing when it is several times its
# standard error, `dse`.

# %%
sm.compare(fits).round(1)

# %% [markdown]
# ## Real data: Old Faithful
#
# The Old Faithful geyser in Yellowstone waits either a short or a long time between eruptions.
# These 272 waits, in minutes, are R's `faithful` data as shipped with plotnine. There are no
# groups, and we use the default priors. `estimate` is the general form of the function above: it
# takes a family and a number of components, and calls the proportions `p_0` and `p_1`.

# %%
geyser = sm.estimate(faithful["waiting"], "normal", k=2, seed=1)
print(geyser)

# %% [markdown]
# Every plot is a plotnine `ggplot`, so you can add to it with `+`.

# %% tags=["thumbnail"]
sm.plot_density(geyser, components=True) + p9.labs(x="Wait between eruptions (minutes)")
