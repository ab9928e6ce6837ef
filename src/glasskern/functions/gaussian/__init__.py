"""Sums and squares of Gaussians, whose integrals have closed forms."""
