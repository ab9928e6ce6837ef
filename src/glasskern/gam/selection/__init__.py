"""Choosing the smoothing, the dispersion and the interactions, by the evidence."""
