"""The Stan programs, shipped as package data."""
