"""Plots, each a plotnine ggplot."""

from stanmix.plots.classification import plot_classification
from stanmix.plots.density import plot_density
from stanmix.plots.effect import plot_effect
from stanmix.plots.membership import plot_membership
from stanmix.plots.overlap import plot_overlap
from stanmix.plots.posterior import plot_posterior
from stanmix.plots.predictive import plot_predictive
from stanmix.plots.roc import plot_roc
from stanmix.plots.rose import plot_rose
from stanmix.plots.trace import plot_trace

__all__ = [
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
]
