"""The additive model: knots, priors, evidence, passes over rows, and its two estimators."""
