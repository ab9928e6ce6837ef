"""Structural time series (Harvey, 1989): terms of the time that have a state.

A level with damped slopes, seasons that change, and passing disturbances are Gaussian processes,
each with a variance component like any other term's. They have a coefficient for every date, so
their part of the convex problem is solved by the Kalman filter, in time that is linear in the
dates.
"""
