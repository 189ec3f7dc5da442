# %% [markdown]
# # A serosurvey
#
# A serosurvey measures antibodies to learn how many people have been infected. Counting readings
# above a cut-off gets some people wrong, because negatives and positives overlap. A mixture model
# estimates the prevalence without classifying anyone, and says how sure it is.
#
# ## The data
#
# We simulate a survey, so that we can check the answers. It has 1,200 people in four age groups.
# The logarithm of a reading is normal, around 4 units for negatives and 60 for positives. The
# laboratory also ran 40 negative and 40 positive controls, and reports anything under 2 units
# as "<2".

# %%
import numpy as np
import pandas as pd
import plotnine as p9

import stanmix as sm

assay = {"mu": np.log([4, 60]), "sd": [0.7, 0.9]}
true_prevalence = {"00-04": 0.1, "05-14": 0.35, "15-39": 0.6, "40+": 0.75}
shares = {age: [1 - p, p] for age, p in true_prevalence.items()}
sim = sm.simulate("lognormal", n=1200, p=shares, **assay, seed=1)
survey = sim.data[["y", "group"]].rename(columns={"group": "age"})

control = np.repeat([0, 1], 40)
y = np.random.default_rng(2).lognormal(assay["mu"][control], np.take(assay["sd"], control))
data = pd.concat([survey, pd.DataFrame({"y": y, "control": control})], ignore_index=True)
data["reading"] = [f"{y:.2f}" if y >= 2 else "<2" for y in data.pop("y")]
data.iloc[1196:1204]

# %% [markdown]
# ## Fit
#
# The columns go in as they are.
#
# - `k=2` asks for two *components*: 0 for the negatives and 1 for the positives. Their `mu` and
#   `sd` are those of the natural logarithm of the reading.
# - "<2" counts as a value somewhere under 2. If your file holds the limit itself, pass
#   `limits=(2, None)`.
# - `groups` gives each age its own prevalence. All ages share the two components.
# - `known` marks the controls. They inform their component, but don't count towards prevalence.

# %%
fit = sm.estimate(
    data["reading"], "lognormal", k=2, groups=data["age"], known=data["control"], seed=1
)
print(fit)

# %% [markdown]
# `lower` and `upper` bound a 95% interval. The last three columns check the sampling. Read the end
# of the printout first: it says if the sampling failed or the model suits the data badly.
#
# In the plot, the area of each dark bar is the share of readings under the limit.

# %%
sm.plot_density(fit, components=True) + p9.labs(x="Antibody (units)")

# %% [markdown]
# Could this model have produced these data? `plot_predictive` simulates many surveys from the fit.
# About one bar in twenty misses its interval by chance. A run of misses would mean a wrong shape,
# which matters: skewed negatives can pose as positives.

# %%
sm.plot_predictive(fit, by_group=False) + p9.labs(x="Antibody (units)")

# %% [markdown]
# ## Prevalence
#
# A fit holds thousands of *draws*, each a plausible set of parameters. Every answer is worked out
# once for each draw, and `summarise` turns those values into an estimate and an interval.

# %%
shown = ["mean", "lower", "upper"]
by_age = fit.prevalence(by_group=True)
in_sample = sim.data.groupby("group")["component"].mean()
sm.summarise(by_age)[shown].assign(in_sample=in_sample, truth=pd.Series(true_prevalence)).round(3)

# %% [markdown]
# `in_sample` is the share of those surveyed who really are positive, and the estimates follow it
# closely. It differs from the truth by the luck of who was surveyed, which makes about one interval
# in twenty miss. This survey happened to draw few positives from the oldest group.
#
# The overall prevalence depends on the mix of ages. This survey took about as many from each group,
# so it has too many children. Give the population of each group to correct for that.

# %%
census = {"00-04": 6_000, "05-14": 12_000, "15-39": 34_000, "40+": 48_000}
overall = pd.DataFrame({"survey": fit.prevalence(), "population": fit.prevalence(weights=census)})
sm.summarise(overall)[shown].round(3)

# %% [markdown]
# ## A contrast
#
# To compare two groups, subtract or divide their draws. The uncertainty carries through. Here the
# interval for the difference takes in zero, so this survey can't tell the two adult groups apart.

# %%
older, younger = by_age["40+"], by_age["15-39"]
print(f"Probability that prevalence is higher at 40+ than at 15-39: {(older > younger).mean():.3f}")
contrasts = pd.DataFrame({"difference": older - younger, "ratio": older / younger})
sm.summarise(contrasts)[shown].round(3)

# %% [markdown]
# ## A cut-off
#
# Sometimes each person needs a yes or a no. The default cut-off, in the assay's units, is the
# reading at which someone in this survey is as likely to be positive as negative. Sensitivity is
# the share of positives above it, and specificity the share of negatives below it.

# %%
sm.summarise(fit.cutoff())[shown].round(3)

# %% [markdown]
# If false positives are costly, ask for a specificity. The cut-off rises and sensitivity falls.

# %%
sm.summarise(fit.cutoff(specificity=0.995)[["cutoff", "sensitivity"]])[shown].round(3)

# %% [markdown]
# A probability says more than a yes or a no. The same reading means less in a young child, in whom
# infection is rare, than in an adult. `fit.membership()` gives this probability for every row.

# %%
(
    sm.plot_membership(fit, groups=["00-04", "40+"])
    + p9.labs(x="Antibody (units)", y="Probability of being positive")
)

# %% [markdown]
# ## Choosing a model
#
# Are there really two kinds of people, and does age matter? `compare` scores how well each model
# predicts a reading that it has not seen. The models must be fitted to the same rows, so we leave
# out the controls, which only make sense with two components.

# %%
people = data[data["control"].isna()]
models = {
    "one component": {"k": 1},
    "two": {"k": 2},
    "two, by age": {"k": 2, "groups": people["age"]},
    "two, by age, one sd": {"k": 2, "groups": people["age"], "equal_spread": True},
}
fits = {
    name: sm.estimate(people["reading"], "lognormal", **model, seed=1)
    for name, model in models.items()
}
sm.compare(fits).round(1)

# %% [markdown]
# `elpd_diff` is the shortfall from the best model, and is convincing when it is several times its
# standard error, `dse`. The second component and age both clearly matter. Whether the sds differ
# is a closer call. When models are close, check whether the answer depends on the choice:

# %%
close = {name: fits[name].prevalence() for name in ("two, by age", "two, by age, one sd")}
sm.summarise(pd.DataFrame(close))[shown].round(3)
