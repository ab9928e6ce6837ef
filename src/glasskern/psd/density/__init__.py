"""Fitting a density: its features, and the likelihood on them."""
