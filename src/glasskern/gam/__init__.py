"""Generalised additive models, fitted by penalised likelihood and REML. Start at `fit`."""
