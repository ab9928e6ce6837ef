"""The choice of the variance components and the dispersion. Start at `reml`."""
