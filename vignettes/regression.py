# %% [markdown]
# # When the mixture depends on covariates
#
# Prevalence rises with age, each assay plate reads a little high or low, and an animal's heading
# may depend on how far it went. A *formula* lets any parameter follow such covariates. This page
# works through one regression on the line and one on the circle.
#
# ## A serosurvey read on twelve plates
#
# We simulate 1,200 people, so that the truth is known. Their odds of being positive rise with the
# log of age and are lower in men. Each plate shifts all its readings by its own amount.

# %%
import numpy as np
import pandas as pd
from pycircstat2 import load_data

import stanmix as sm

rng = np.random.default_rng(1)
people = pd.DataFrame(
    {
        "age": rng.integers(1, 71, 1200),
        "sex": rng.choice(["female", "male"], 1200),
        "plate": np.repeat(np.arange(1, 13), 100),
    }
)
truth = sm.simulate(
    "lognormal",
    data=people,
    formula=["p ~ log(age) + sex", "shift ~ (1 | plate)"],
    coefficients={"p_1[log(age)]": 1.3, "p_1[sex=male]": -0.7, "sd_shift[plate]": 0.5},
    mu=[1, 3.2],
    sd=[0.45, 0.6],
    p=0.5,
    seed=1,
)
survey = truth.data.rename(columns={"y": "igg"})

# %% [markdown]
# The analyst doesn't know the shape of the age curve, so `s(age)` lets the data choose a smooth
# one. `p` is the share of each class. `shift` moves both classes' means together, and `(1 | plate)`
# gives each plate its own shift, drawn from a distribution whose sd is estimated.

# %%
fit = sm.estimate(
    "igg",
    "lognormal",
    k=2,
    data=survey,
    formula=["p ~ s(age) + sex", "shift ~ (1 | plate)"],
    seed=1,
)
print(fit)

# %% [markdown]
# `p_1[sex=male]` is a log odds ratio. Names without brackets describe the typical person on the
# typical plate. A curve is easier to read than its coefficients:

# %% tags=["thumbnail"]
sm.plot_effect(fit, "prevalence", by=["age", "sex"])

# %% [markdown]
# The plates differ by about as much as the negatives do among themselves.

# %%
sm.plot_effect(fit, "mu", by="plate")

# %% [markdown]
# Ignoring that blurs the two classes. `compare` scores how well each model predicts a row that it
# has not seen. `elpd_diff` is the shortfall from the best, and is decisive when it is several times
# its standard error, `dse`.

# %%
no_plates = sm.estimate("igg", "lognormal", k=2, data=survey, formula="p ~ s(age) + sex", seed=1)
sm.compare({"plates": fit, "no plates": no_plates}).round(1)

# %% [markdown]
# ## From the sample to the population
#
# `by` splits an answer by any column. `at` asks about other people: here, a population far younger
# than the sample. Each answer is thousands of plausible values, or *draws*, which `summarise` turns
# into an estimate and a 95% interval.

# %%
census = pd.DataFrame({"age": np.arange(1, 71), "people": 1000 * np.exp(-np.arange(70) / 25)})
answers = fit.prevalence(by="sex").assign(
    sample=fit.prevalence(), population=fit.at(census, weights="people").prevalence()
)
sm.summarise(answers)[["mean", "lower", "upper"]].round(3)

# %% [markdown]
# ## Periwinkles on their way back to the sea
#
# Thirty-one periwinkles were moved downshore, and the direction and distance of their travel were
# recorded (Fisher 1993, *Statistical Analysis of Circular Data*, data set B20). Does the direction
# change with distance, or do those that go further keep a truer course? `mu` is the mean direction
# and `kappa` its concentration.

# %%
snails = load_data("B20", source="fisher").rename(columns={"θ": "direction", "x": "distance"})
formulas = {
    "neither": None,
    "direction changes": "mu ~ distance",
    "course tightens": "kappa ~ distance",
    "both": ["mu ~ distance", "kappa ~ distance"],
}
fits = {
    name: sm.estimate("direction", "von_mises", data=snails, formula=one, units="degrees", seed=1)
    for name, one in formulas.items()
}
sm.compare(fits).round(1)

# %% [markdown]
# The model with both effects predicts best. The slope of the mean is in degrees per unit of
# distance, and it would pass through 0° like any other direction.

# %%
sm.plot_effect(fits["both"], "mu", by="distance")

# %% [markdown]
# `parameters` gives the mean and concentration at any distance, in rows 0 and 1 here.

# %%
near_and_far = fits["both"].at(distance=[10, 100])
sm.summarise(near_and_far.parameters())[["median", "lower", "upper"]].round(1)

# %%
sm.plot_density(near_and_far, by="distance")
