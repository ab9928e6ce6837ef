"""The steps around a solver: choices before a fit, and warnings after it."""
