"""Columns as users bring them, read into arrays."""
