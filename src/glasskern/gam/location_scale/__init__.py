"""The centre and the spread of the quantile and variance models. Start at `fit`."""
