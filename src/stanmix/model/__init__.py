"""Spaces, families, priors and mixtures: the NumPy side of every model."""
