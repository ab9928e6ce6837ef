"""Fitting the density of a whole table: its axes, its mixtures, and the convex step."""
