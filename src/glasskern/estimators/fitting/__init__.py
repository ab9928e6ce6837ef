"""The steps around a solver: the `task`, choices before a fit, and warnings after it.

`hazards` and `ordinal` fit the models that have a baseline.
"""
