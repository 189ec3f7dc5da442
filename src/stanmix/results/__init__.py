"""Fits and the answers derived from them."""
