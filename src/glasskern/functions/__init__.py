"""Fitted functions as immutable values. They evaluate; they never fit.

A term is one of the `curves` or `grids`, laid out on `axes`. `gaussian` holds the density of
continuous columns, and `table` that of a table with levels, point masses and missing values.
`laws` are the distributions of a regression's outcome, and a `warp` changes a column's scale.
"""
