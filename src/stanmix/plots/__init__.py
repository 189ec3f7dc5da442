"""Plots, each a plotnine ggplot."""
