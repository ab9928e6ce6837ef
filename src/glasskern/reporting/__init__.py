"""Plots and the report. They read a fitted record, and never a solver.

Each module in `kinds` lays out the plot and the report of some kinds of model. `terms` has the
pictures of terms, `sections` those that several kinds share, `drawing` the canvas and its axes, and
`page` the HTML. They import matplotlib, which is slow, so `plot` and `report` load them late.
"""
