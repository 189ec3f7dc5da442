"""Simulate, estimate and plot a grouped mixture of two normals: python examples/demo.py FOLDER"""

import argparse
from pathlib import Path

import stanmix as sm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where to write the plots")
folder = parser.parse_args().folder
folder.mkdir(parents=True, exist_ok=True)

sim = sm.simulate_mixture_of_two_normals(n=500, groups=list("ABCDE"), sd_groups=2, seed=1)
bounds = {
    "mu_0": (-10, 10),
    "mu_1": (-10, 10),
    "sd_0": (0, 5),
    "sd_1": (0, 5),
    "sd_groups": (0, 3),
    "p": (0, 1),
}
fit = sm.estimate_mixture_of_two_normals(
    sim.data["y"], prior_boundaries=bounds, groups=sim.data["group"], seed=1
)
print(fit, end="\n\n")

truth = {"Truth": sim.mixture}
plots = {
    "posterior": sm.plot_posterior(
        fit, prior_samples=fit.sample_prior(), true_param_values=sim.params
    ),
    "density": sm.plot_density(fit, curves=truth),
    "membership": sm.plot_membership(fit, curves=truth),
}
for name, plot in plots.items():
    path = folder / f"{name}.png"
    plot.save(path, verbose=False)
    print(f"Wrote {path}")
