"""Bayesian mixture models on the line and the circle."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stanmix.batch import estimate_many
from stanmix.calibration import Calibration, calibrate
from stanmix.estimation import estimate, estimate_prevalence, maximum_likelihood, setup
from stanmix.mastiff import estimate_mixture_of_two_normals, simulate_mixture_of_two_normals
from stanmix.model.mixture import Mixture
from stanmix.model.simulation import Simulation
from stanmix.model.spaces import Circle
from stanmix.results.comparison import compare
from stanmix.results.description import describe
from stanmix.results.diagnostics import ConvergenceWarning, Diagnostics
from stanmix.results.fit import Fit
from stanmix.results.fits import Fits
from stanmix.results.loading import load
from stanmix.results.maximum import MaximumLikelihood
from stanmix.results.overlaps import overlap
from stanmix.results.summaries import (
    difference,
    posterior_intervals,
    posterior_mass_in_range,
    posterior_means,
    posterior_medians,
    summarise,
)
from stanmix.simulating import simulate
from stanmix.solar import solar_time

if TYPE_CHECKING:
    from stanmix.plots import (
        plot_classification,
        plot_density,
        plot_effect,
        plot_membership,
        plot_overlap,
        plot_posterior,
        plot_predictive,
        plot_roc,
        plot_rose,
        plot_trace,
    )

__all__ = [
    "Calibration",
    "Circle",
    "ConvergenceWarning",
    "Diagnostics",
    "Fit",
    "Fits",
    "MaximumLikelihood",
    "Mixture",
    "Simulation",
    "calibrate",
    "compare",
    "describe",
    "difference",
    "estimate",
    "estimate_many",
    "estimate_mixture_of_two_normals",
    "estimate_prevalence",
    "load",
    "maximum_likelihood",
    "overlap",
    "plot_classification",
    "plot_density",
    "plot_effect",
    "plot_membership",
    "plot_overlap",
    "plot_posterior",
    "plot_predictive",
    "plot_roc",
    "plot_rose",
    "plot_trace",
    "posterior_intervals",
    "posterior_mass_in_range",
    "posterior_means",
    "posterior_medians",
    "setup",
    "simulate",
    "simulate_mixture_of_two_normals",
    "solar_time",
    "summarise",
]


def __getattr__(name: str) -> Any:
    # plotnine is slow to import, so the plots load when one is first asked for.
    if name in __all__:
        return getattr(import_module("stanmix.plots"), name)
    raise AttributeError(f"module 'stanmix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
