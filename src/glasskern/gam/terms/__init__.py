"""The kinds of term, each one class in one file. Start at `base`.

A term is a table of effects on one to three axes, read by linear interpolation. An axis has a
*node* for each knot or level, for each special code, and for the missing value.
"""
