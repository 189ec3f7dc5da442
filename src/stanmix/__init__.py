"""Bayesian mixture models on the line and the circle."""
