"""Structural time series (Harvey, 1989): terms of the time that have a state.

A level with damped slopes, seasons that change, and passing disturbances are Gaussian processes,
each with a variance component like any other term's. They have a coefficient for every date, so
their part of the convex problem is solved by the Kalman filter, in time that is linear in the
dates.

Start at `fit`. A `clock` counts the dates, a `structure` lays out the state, and the rows become
`cells`. `rounds` choose the variances and events of each series' `states`, and `solution` solves
for them. Their `tracks` along a `timeline` then give the terms, in `readout`.
"""
