"""The upper tail of a weighted sum of χ² variables, whose scale is itself an estimate."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, ndtr

from glasskern.runtime.values import Floats

# Of the weights' sum. A smaller statistic has a tail of 1 to five digits.
_NEGLIGIBLE = 1e-10
# In standard deviations from the mean. Nearer, the formula is 0/0, and its limit serves.
_AT_THE_MEAN = 1e-3


def weighted_chi2_tail(statistic: float, weights: Floats, spare: float) -> float:
    """P(Σ λ·χ²₁ > statistic·χ²_d/d), for the `weights` λ and d `spare` degrees of freedom.

    By the saddlepoint t of the difference, whose cumulant function is K: the tail is
    Φ(−w − log(v/w)/w), with K′(t) = 0, w = sign(t)·√(−2·K(t)) and v = t·√K″(t).
    """
    weights = weights[weights > 0]
    if not len(weights) or statistic <= _NEGLIGIBLE * weights.sum():
        return 1.0
    if len(weights) == 1:
        return float(fdtrc(1, spare, statistic / weights[0]))
    sizes = np.append(weights, -statistic / spare) / weights.max()
    counts = np.append(np.ones(len(weights)), spare)
    variance = 2 * counts @ sizes**2
    if abs(counts @ sizes) < _AT_THE_MEAN * np.sqrt(variance):
        return float(ndtr(-8 * counts @ sizes**3 / variance**1.5 / 6))
    poles = (1 - 1e-12) / (2 * sizes[-1]), (1 - 1e-12) / 2
    t = brentq(lambda t: counts @ (sizes / (1 - 2 * t * sizes)), *poles, xtol=1e-30, maxiter=500)
    w = np.sign(t) * np.sqrt(counts @ np.log1p(-2 * t * sizes))
    v = t * np.sqrt(2 * counts @ (sizes / (1 - 2 * t * sizes)) ** 2)
    return float(ndtr(-w - np.log(v / w) / w))
