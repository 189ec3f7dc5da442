"""Validated observations, and their compression into weighted nodes."""
