"""A regression with its outcome's law: additive fits, between which the rest is estimated.

Start at `fit`.
"""
