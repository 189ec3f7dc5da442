# %% [markdown]
# # Swap errors in working memory
#
# People see a few coloured squares, and after a pause pick the colour of one from a wheel. A
# response may be a noisy memory of that *target*, a noisy memory of another square (a *swap*), or
# a *guess*. How do precision and swaps change with the number of squares?
#
# ## The data
#
# We simulate 12 people, each with 120 trials at set sizes 1, 3 and 6, so that we can check the
# answers. Every angle is measured from the target. A trial has a column for each other square, and
# leaves empty those that it doesn't need.

# %%
import numpy as np
import pandas as pd

import stanmix as sm

others = ["nt1", "nt2", "nt3", "nt4", "nt5"]
design = pd.DataFrame({"id": np.repeat(np.arange(1, 13), 360), "size": np.tile([1, 3, 6], 1440)})
angles = np.random.default_rng(1).uniform(-np.pi, np.pi, (len(design), 5))
design[others] = np.where(design[["size"]].to_numpy() > np.arange(1, 6), angles, np.nan)

simulation = sm.simulate(
    "von_mises",
    data=design,
    non_targets=others,
    mu=0,
    kappa=10,
    swap=0.12,
    uniform=0.15,
    formula=["kappa ~ size + (1 | id)", "p ~ size + (1 | id)"],
    coefficients={
        "kappa[size]": -0.2,
        "p_0[size]": -0.55,
        "p_swap[size]": 0.1,
        "sd_kappa[id]": 0.3,
        "sd_p_0[id]": 0.5,
        "sd_p_swap[id]": 0.4,
    },
    seed=2,
)
trials = simulation.data.rename(columns={"y": "error"})
trials.head().round(2)

# %% [markdown]
# ## The fit
#
# The target's mean is fixed at 0, `uniform=True` adds guesses and `non_targets` adds swaps. `kappa`
# is the precision of a memory, and `p` stands for the three weights. `0 + C(size)` gives each set
# size its own value, and `(1 | id)` lets people differ.

# %%
terms = "0 + C(size) + (1 | id)"
model = {
    "data": trials,
    "fixed": {"mu": 0},
    "uniform": True,
    "formula": [f"kappa ~ {terms}", f"p ~ {terms}"],
    "seed": 1,
    "progress": False,
}
fit = sm.estimate("error", "von_mises", non_targets=others, **model)
print(fit)

# %% [markdown]
# The coefficients are logs and logits, and the shares below them average the people tested. `at`
# and `parameters` give plain values for the typical person. With one square there is nothing to
# swap with, so `p_swap` is exactly 0.

# %%
shown = ["mean", "lower", "upper"]
sizes = [1, 3, 6]
typical = fit.at(size=sizes).parameters().rename(columns=dict(enumerate(sizes)))
sm.summarise(typical[["kappa", "p_0", "p_swap"]])[shown].round(2)

# %% [markdown]
# Each column holds thousands of *draws*, so a contrast is arithmetic. We simulated a fall in
# `kappa` of exp(-0.2 x 5), or to 0.37 of its value, from one square to six.

# %%
sm.summarise((typical["kappa"][6] / typical["kappa"][1]).rename("ratio"))[shown].round(2)

# %%
sm.plot_effect(fit, "p_swap", by="size")

# %% [markdown]
# ## Does the model describe the errors?
#
# `unrolled=True` lays the circle out along a straight axis.

# %% tags=["thumbnail"]
sm.plot_density(fit, by="size", components=True, unrolled=True)

# %% [markdown]
# Among the errors, swaps look just like guesses, since the other squares lie anywhere. Only each
# trial's own non-targets tell them apart. `compare` asks how well a model predicts a trial that it
# has not seen, and `elpd_diff` is the shortfall from the best.

# %%
without = sm.estimate("error", "von_mises", **model)
sm.compare({"with swaps": fit, "guesses only": without}).round(1)

# %% [markdown]
# ## What happened in each trial?
#
# `membership` gives each trial's probability of being a report of the target (component 0), a swap
# or a guess. Here is its average over the trials of each true kind. With six squares a guess often
# lands near one of them, so single trials stay uncertain even when the weights are well known.

# %%
fit.membership().groupby(trials["component"].astype(str)).mean().round(2)
