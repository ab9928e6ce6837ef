"""A fitted model as data: features, terms, named predictors and a head."""
