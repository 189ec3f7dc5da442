# %% [markdown]
# # A serosurvey
#
# A serosurvey measures antibodies to learn how many people have been infected. Counting readings
# above a cut-off gets some people wrong, and assuming that each class is normal can get many more
# wrong. `estimate_prevalence` needs neither.
#
# ## The data
#
# We simulate a survey, so that we can check the answers. It has the troubles of a real one:
#
# - The negatives have a long upper tail, and the positives crowd towards the assay's ceiling.
# - Each of 12 plates reads a little high or low, and holds 4 negative and 4 positive controls.
# - The laboratory reports anything under 1.5 units as "<1.5".
# - Children were easier to reach, so the survey has too many of them.
#
# Each year, infection strikes 6% of the children under 15 who have escaped it, and 2% of adults.

# %%
import numpy as np
import pandas as pd

import stanmix as sm


def true_prevalence(age: np.ndarray) -> np.ndarray:
    return 1 - np.exp(-0.06 * np.minimum(age, 15) - 0.02 * np.maximum(age - 15, 0))


rng = np.random.default_rng(1)
age = np.ceil(70 * rng.random(1008) ** 2)
people = pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], 1008)})
controls = pd.DataFrame({"control": np.repeat(["negative", "positive"], 48)})
data = pd.concat([people, controls], ignore_index=True).assign(plate=np.arange(1104) % 12 + 1)

infected = np.append(rng.random(1008) < true_prevalence(age), controls["control"] == "positive")
log_igg = np.where(infected, 5.5 - rng.gamma(2.5, 0.4, 1104), rng.gamma(4, 0.27, 1104))
igg = np.exp(log_igg + rng.normal(0, 0.3, 13)[data["plate"]])
data["igg"] = [f"{value:.2f}" if value >= 1.5 else "<1.5" for value in igg]
print(f"Truly positive among those surveyed: {infected[:1008].mean():.3f}")
data.iloc[1004:1012]

# %% [markdown]
# ## A first fit
#
# The columns go in as they are.
#
# - `"lognormal"` says to work with the logarithm of the readings. It assumes no shape.
# - "<1.5" counts as a value somewhere under 1.5. If your file holds the limit itself, pass
#   `limits=(1.5, None)`.
# - `known` marks the controls. They inform their class, but don't count towards the prevalence.

# %%
first = sm.estimate_prevalence("igg", "lognormal", data=data, known="control", seed=1)
print(first)

# %% [markdown]
# Read the end first. It gives the prevalence and says what that rests on: here, the valley between
# the two peaks. It would also say if the sampling had failed or the answer were in doubt. In the
# table, 0 is the negatives and 1 the positives, and `lower` and `upper` bound a 95% interval.
#
# The plot shades the two classes and marks the valley. The area of the dark bar is the share of
# readings under the limit.

# %% tags=["thumbnail"]
sm.plot_density(first)

# %% [markdown]
# ## Plates and age
#
# A formula for `shift` lets each plate move all its readings. One for `p` lets the prevalence
# follow a smooth curve in age, and differ by sex.

# %%
plates = "shift ~ (1 | plate)"
study = {"data": data, "known": "control", "seed": 1, "progress": False}
fit = sm.estimate_prevalence("igg", "lognormal", formula=[plates, "p ~ s(age) + sex"], **study)
shown = ["mean", "lower", "upper"]
fit.summary().loc[["sd_shift[plate]", "p_1[sex=m]"], shown].round(2)

# %% [markdown]
# The plates' sd is truly 0.3, and the sexes don't differ. The circles below are the data, in bins.

# %%
sm.plot_effect(fit, "prevalence", by=["age", "sex"])

# %% [markdown]
# A fit holds thousands of *draws*, each a plausible set of parameters. Every answer is worked out
# once for each draw, and `summarise` turns those values into an estimate and an interval. To
# compare two answers, subtract or divide their draws.

# %%
ages = np.array([5, 20, 50])
by_age = fit.at(age=ages).prevalence(by="age")
print(sm.summarise(by_age)[shown].assign(truth=true_prevalence(ages)).round(3))
sm.summarise((by_age[50] - by_age[20]).rename("50 minus 20"))[shown].round(3)

# %% [markdown]
# ## The population's prevalence
#
# The survey has too many children, so its prevalence is too low for the population. `at` asks the
# same fit about the rows of a census table. If you have survey weights instead, pass their column:
# `fit.at(weights="weight")`.

# %%
census = pd.DataFrame({"age": np.arange(1, 71), "people": np.linspace(1500, 700, 70)})
population = fit.at(census, weights="people")
print(f"Truth: {np.average(true_prevalence(census['age']), weights=census['people']):.3f}")
overall = pd.DataFrame({"survey": fit.prevalence(), "population": population.prevalence()})
sm.summarise(overall)[shown].round(3)

# %% [markdown]
# ## The force of infection
#
# This is the yearly rate at which negatives become positive. `catalytic(age)` estimates it, on the
# assumption that antibody lasts for life. With `breaks` it may differ between bands of age.

# %%
formula = [plates, "p ~ catalytic(age, breaks=[15])"]
catalytic = sm.estimate_prevalence("igg", "lognormal", formula=formula, **study)
forces = catalytic.at(age=[5, 40]).force_of_infection(by="age")
sm.summarise(forces)[shown].assign(truth=[0.06, 0.02]).round(3)

# %%
sm.plot_effect(catalytic, "force_of_infection", by="age")

# %% [markdown]
# ## A cut-off
#
# Sometimes each person needs a yes or a no. The default cut-off, in the assay's units, is the
# reading at which someone in this survey is as likely to be positive as negative. Sensitivity is
# the share of positives above it, and specificity the share of negatives below it.

# %%
sm.summarise(fit.cutoff())[shown].round(3)

# %% [markdown]
# If false positives are costly, ask for a specificity. The ROC curve shows every such trade. This
# assay tells the classes apart so well that its curve hugs the top left corner.

# %%
sm.summarise(fit.cutoff(specificity=0.999)[["cutoff", "sensitivity"]])[shown].round(3)

# %%
sm.plot_roc(fit)

# %% [markdown]
# A probability says more than a yes or a no, and `membership` gives one for each row. The same
# reading means less in an infant, in whom infection is rare, than in an adult.

# %%
doubtful = pd.DataFrame({"igg": [15, 15], "age": [1, 50]})
fit.membership("igg", data=doubtful).round(2)

# %% [markdown]
# ## Would two normal classes have done?
#
# `compare` scores how well each model predicts a reading that it has not seen. `elpd_diff` is the
# shortfall from the best, and is convincing when it is several times its standard error, `dse`.

# %%
two_normals = sm.estimate("igg", "lognormal", k=2, **study)
sm.compare({"any shape, plates, age": fit, "any shape": first, "two normals": two_normals}).round(1)
