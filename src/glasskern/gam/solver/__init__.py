"""Minimising the penalised loss at a given smoothing, with a proven gap."""
