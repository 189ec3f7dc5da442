# %% [markdown]
# # Daily activity from camera traps
#
# A camera trap stamps each photograph with the time. From those stamps we want to know when a
# species is active, how nocturnal it is, and how much of its day it shares with another.
#
# ## The data
#
# We simulate 90 days of records, so that we can check the answers. The deer are active at dawn and
# dusk, and the leopards around midnight.

# %%
import numpy as np
import pandas as pd
import plotnine as p9

import stanmix as sm

truth = {
    "deer": sm.Mixture("von_mises", mu=[6.5, 18.5], kappa=[6, 4], p=[0.45, 0.55], units="hours"),
    "leopard": sm.Mixture("von_mises", mu=23.5, kappa=1.2, units="hours"),
}


def photographs(species, n, seed):
    days = np.random.default_rng(seed).integers(90, size=n)
    elapsed = pd.to_timedelta(24 * days + truth[species].sample(n, seed=seed + 1), unit="h")
    time = (pd.Timestamp("2024-03-01") + elapsed).floor("s")
    return pd.DataFrame({"time": time, "species": species})


records = pd.concat([photographs("deer", 400, seed=1), photographs("leopard", 120, seed=3)])
records = records.sort_values("time", ignore_index=True)
records.head()

# %% [markdown]
# stanmix takes the local time of day from each timestamp, and treats the day as a circle, so 23:59
# is next to 00:01. It assumes that records are independent: with real data, first reduce each burst
# of photographs of one animal to a single record.

# %%
night = {"night": (19, 6)}
sm.plot_rose(records["time"], category=records["species"], shade=night)

# %% [markdown]
# ## How many components?
#
# We describe a day as a mixture of `k` smooth bumps, or *components*, each a von Mises
# distribution. To choose `k`, fit several and `compare` how well each predicts a record that it has
# not seen. `uniform=True` adds a flat component, for activity at any hour; alone, it is an animal
# with no daily rhythm. A `k` that doesn't suit the data is slower to fit, and `progress=False`
# keeps it quiet meanwhile.

# %%
deer_times = records.loc[records["species"] == "deer", "time"]
models = {
    "no rhythm": {"k": 0, "uniform": True},
    "k = 1": {"k": 1},
    "k = 2": {"k": 2},
    "k = 2 and uniform": {"k": 2, "uniform": True},
}
fits = {
    name: sm.estimate(deer_times, "von_mises", **model, seed=1, progress=False)
    for name, model in models.items()
}
sm.compare(fits).round(1)

# %% [markdown]
# `elpd_diff` is the shortfall from the best model, and `dse` is its standard error. Take the
# simplest model that is within a few points of the best. Two components are far better than one,
# and a flat one adds nothing of note. The printout would caution us if two left a poor fit, and
# that would be the time to try `k=3`.

# %%
deer = fits["k = 2"]
print(deer)

# %% [markdown]
# `mu` is a component's time, `kappa` its sharpness and `p` its share of the records. `lower` and
# `upper` bound a 95% interval. The last three columns check the sampling, and the last line reports
# anything wrong.

# %%
sm.plot_density(deer, curves={"Truth": truth["deer"]}, unrolled=True)

# %% [markdown]
# The leopards need their own fit, since their components differ from the deer's. We give them one
# component. Their activity runs across midnight, which needs no special care.

# %%
leopard = sm.estimate(records.loc[records["species"] == "leopard", "time"], "von_mises", seed=1)
sm.plot_density(leopard, curves={"Truth": truth["leopard"]})

# %% [markdown]
# ## Peaks
#
# A component need not be a peak: two may merge into one broad hump. `peaks` finds the peaks of the
# whole curve. Each has a position and interval in hours (6.5 is 06:30), and the probability that it
# exists at all.

# %%
deer.peaks().round(2)

# %% [markdown]
# ## How nocturnal?
#
# `mass` is the share of activity between two times, here from 19:00 round to 06:00. A fit holds
# thousands of *draws*, each a plausible set of parameters, and gives an answer for each.
# `summarise` turns those into an estimate and an interval. To contrast two species, subtract.

# %%
shown = ["mean", "lower", "upper"]
at_night = pd.DataFrame({"deer": deer.mass(19, 6), "leopard": leopard.mass(19, 6)})
at_night["leopard - deer"] = at_night["leopard"] - at_night["deer"]
true_share = pd.Series({species: day.mass(19, 6) for species, day in truth.items()})
true_share["leopard - deer"] = true_share["leopard"] - true_share["deer"]
sm.summarise(at_night)[shown].assign(truth=true_share).round(2)

# %% [markdown]
# The *activity level* is the share of the day that an animal spends active, assuming that all are
# active at the highest peak.

# %%
levels = pd.DataFrame({"deer": deer.activity_level(), "leopard": leopard.activity_level()})
true_level = pd.Series({species: day.activity_level() for species, day in truth.items()})
sm.summarise(levels)[shown].assign(truth=true_level).round(2)

# %% [markdown]
# ## Overlap
#
# The *overlap* of two species is the area under both of their curves: 0 if they are never active
# at the same time, and 1 if their days are the same.

# %%
shared = sm.overlap(deer, leopard)
sm.summarise(shared)[shown].assign(truth=sm.overlap(truth["deer"], truth["leopard"])).round(2)

# %% [markdown]
# `density` gives the curves as a table, for plots of your own. The grey area is the overlap.

# %%
hours = np.linspace(0, 24, 145)
curves = pd.concat(
    [deer.density(hours).assign(species="Deer"), leopard.density(hours).assign(species="Leopard")]
)
under_both = curves.groupby("y", as_index=False)["mean"].min()
colours = ["#E69F00", "#009E73"]
(
    p9.ggplot(curves, p9.aes("y", "mean"))
    + p9.geom_area(data=under_both, fill="lightgrey")
    + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper", fill="species"), alpha=0.25)
    + p9.geom_line(p9.aes(color="species"), size=0.8)
    + p9.scale_color_manual(colours)
    + p9.scale_fill_manual(colours)
    + p9.scale_x_continuous(breaks=range(0, 25, 6), labels=lambda x: [f"{h:02.0f}:00" for h in x])
    + p9.labs(x="Time of day", y="Density per hour", color="Species", fill="Species")
    + p9.theme_classic(base_size=10)
    + p9.theme(figure_size=(6, 3.6), dpi=130, legend_position="bottom")
)
