"""The density of a whole table: shares of discrete states beside Gaussians in normal scores.

Each cell is in one state of its column's `axis`: a level, a point mass, missing, or an ordinary
number, which a `score_map` takes to a normal score. Each of the `terms` is a Gaussian in the scores
times a share for each state, and the `density` is a signed sum of terms.
"""
