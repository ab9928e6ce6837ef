"""PSD models (Marteau-Ferey, Bach and Rudi, 2020): f(x) = φ(x)ᵀAφ(x), for A positive semidefinite.

Such an f is a sum of squares, so it is never negative. It is also linear in A, so a convex loss
gives a convex problem. It may stand for a density, a precision, a mean, or the distance between two
quantiles. The basis functions φ are called its features, as in the `features` argument.
"""
