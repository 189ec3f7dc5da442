# %% [markdown]
# # Daily activity from camera traps
#
# A camera trap stamps each photograph with the time. From those stamps we want to know when each
# species is active, how nocturnal it is, and how much of its day it shares with another.
#
# ## The data
#
# We simulate 90 days of records, so that we can check the answers. The deer are active at dawn and
# dusk, the leopards around midnight, and the pigs by day.

# %%
import numpy as np
import pandas as pd

import stanmix as sm

truth = {
    "deer": sm.Mixture("von_mises", mu=[6.5, 18.5], kappa=[12, 4], p=[0.45, 0.55], units="hours"),
    "leopard": sm.Mixture("von_mises", mu=23.5, kappa=1.2, units="hours"),
    "pig": sm.Mixture("von_mises", mu=[9, 15], kappa=3, p=[0.6, 0.4], units="hours"),
}
rng = np.random.default_rng(1)


def photographs(species, n):
    hours = 24 * rng.integers(90, size=n) + truth[species].sample(n, seed=rng)
    time = (pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, unit="h")).floor("s")
    return pd.DataFrame({"time": time, "species": species})


records = pd.concat(map(photographs, truth, [400, 120, 200], strict=True))
records = records.sort_values("time", ignore_index=True)
records.head()

# %% [markdown]
# stanmix takes the local time of day from each timestamp, and treats the day as a circle, so 23:59
# is next to 00:01. It assumes that records are independent: with real data, first reduce each burst
# of photographs of one animal to a single record.

# %%
sm.plot_rose(records["time"], by=records["species"], shade={"night": (19, 6)})

# %% [markdown]
# ## One fit for all the species
#
# `k="smooth"` fits a curve of any shape, and `groups` gives each species its own.

# %%
fit = sm.estimate("time", "von_mises", k="smooth", data=records, groups="species", seed=1)
print(fit)

# %% [markdown]
# The printout gives each species' peaks with their 95% intervals, and its last line reports
# anything wrong. `sd_groups` says how much the species differ: near 0, they would share one curve.
# Centring the plot on midnight keeps the leopards' peak in one piece.

# %%
sm.plot_density(fit, centre="midnight", peaks=True)

# %% [markdown]
# `peaks` has the same as a table, in hours (6.5 is 06:30), with the probability that each peak
# exists at all.

# %%
fit.peaks(by="species").query("probability > 0.5").round(2)

# %% [markdown]
# ## How nocturnal?
#
# `mass` is the share of activity between two times, here from 19:00 round to 06:00. A fit holds
# thousands of *draws*, each a plausible set of curves, and gives an answer for each. `summarise`
# turns those into an estimate and an interval. To contrast two species, subtract.

# %%
shown = ["mean", "lower", "upper"]
night = fit.mass("19:00", "06:00", by="species")
true_night = pd.Series({species: day.mass(19, 6) for species, day in truth.items()})
for shares in (night, true_night):
    shares["leopard - deer"] = shares["leopard"] - shares["deer"]
sm.summarise(night)[shown].assign(truth=true_night).round(2)

# %% [markdown]
# The *activity level* is the share of the day that an animal spends active, assuming that all are
# active at the highest peak.

# %%
true_level = pd.Series({species: day.activity_level() for species, day in truth.items()})
sm.summarise(fit.activity_level(by="species"))[shown].assign(truth=true_level).round(2)

# %% [markdown]
# ## Overlap
#
# The *overlap* of two species is the area under both of their curves: 0 if they are never active
# at the same time, and 1 if their days are the same.

# %%
shared = sm.overlap(fit, by="species")
true_overlap = [sm.overlap(truth[first], truth[second]) for first, second in shared]
sm.summarise(shared)[shown].assign(truth=true_overlap).round(2)

# %% tags=["thumbnail"]
sm.plot_overlap(fit.at(species="deer"), fit.at(species="leopard"), centre="midnight")

# %% [markdown]
# ## Is there a difference at all?
#
# Our deer keep the same hours throughout. Do their first 45 days look different from the rest? In
# one fit the two curves are drawn together as far as the data allow, so chance alone makes little
# difference between them, and the overlap's interval reaches towards 1.

# %%
deer = records.query("species == 'deer'")
deer = deer.assign(period=np.where(deer["time"] < "2024-04-15", "early", "late"))
model = {"k": "smooth", "data": deer, "seed": 1}
fits = {
    "one curve": sm.estimate("time", "von_mises", **model),
    "by period": sm.estimate("time", "von_mises", formula="shape ~ period", **model),
}
sm.summarise(sm.overlap(fits["by period"], by="period"))[shown].round(2)

# %% [markdown]
# `compare` asks how well each model predicts a record that it has not seen. `elpd_diff` is the
# shortfall from the best, and a few points mean nothing. With many records from each camera, add
# `+ (1 | site)` to the formula, so that a few busy sites don't pass for a difference.

# %%
sm.compare(fits).round(1)

# %% [markdown]
# ## Following the sun
#
# Animals keep time by the sun, which at 47 degrees north rises two and a half hours earlier by the
# end of such a survey. `solar_time` puts every sunrise at 6 and every sunset at 18, and its result
# is fitted with `units="hours"`. It needs to know the time zone of the cameras' clocks.

# %%
zoned = deer["time"].dt.tz_localize("Etc/GMT+6")
deer.assign(solar=sm.solar_time(zoned, latitude=47, longitude=-92).round(2)).head()
