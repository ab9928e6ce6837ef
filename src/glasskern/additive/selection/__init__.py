"""Choosing the smoothing, the dispersion and the pairs, by the evidence."""
