"""Measuring how much faster than the base a candidate applies changes."""
