"""PSD models of a target given the columns: quantiles, a variance, a non-negative mean."""
