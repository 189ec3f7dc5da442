"""Slow checks of the models, run by make."""
