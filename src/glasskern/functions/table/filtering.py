"""Gaussians that take in a row's cells one by one: each is an exact score, or an interval of them.

After an interval, the other scores are replaced by the Gaussian of the same mean and covariance.
So a mass is exact with at most one interval, and the masses of all rows add up to 1 in any case.
"""

import math

import numpy as np

from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# Across a narrower interval, the density is a parabola to ten digits.
_NARROW = 1e-2
# The normal tail underflows a little further out.
_FAR = 35.0


@compiled
def _truncated(a: float, b: float) -> tuple[float, float, float]:
    """The log mass, the mean and the variance of a standard normal within (a, b)."""
    sign = 1.0
    if a + b > 0:  # The lower tail keeps its digits.
        a, b, sign = -b, -a, -1.0
    width, middle = b - a, (a + b) / 2
    if width * max(1.0, -middle) < _NARROW:
        mass = width * (1 + width**2 * (middle**2 - 1) / 24)
        log_mass = math.log(mass) - middle**2 / 2 - _LOG_ROOT_TWO_PI
        return log_mass, sign * middle * (1 - width**2 / 12), width**2 / 12
    if b < -_FAR:
        mass = math.expm1(width * middle) / b
        return math.log(mass) - b**2 / 2 - _LOG_ROOT_TWO_PI, sign * b, 0.0
    a = max(a, -2 * _FAR)
    mass = (math.erfc(-b / math.sqrt(2)) - math.erfc(-a / math.sqrt(2))) / 2
    at_a = math.exp(-(a**2) / 2 - _LOG_ROOT_TWO_PI) / mass
    at_b = math.exp(-(b**2) / 2 - _LOG_ROOT_TWO_PI) / mass
    mean = at_a - at_b
    return math.log(mass), sign * mean, min(max(1 + a * at_a - b * at_b - mean**2, 0.0), 1.0)


@compiled
def _take_in(
    mean: Floats, covariance: Floats, order: Ints, n_known: int, low: Floats, high: Floats
) -> float:
    """The log mass of the first cells in `order`. The lower triangle then holds the rest's law."""
    total = 0.0
    for j in range(n_known):
        sd = math.sqrt(covariance[j, j])
        a, b = (low[order[j]] - mean[j]) / sd, (high[order[j]] - mean[j]) / sd
        if low[order[j]] == high[order[j]]:
            log_mass, shift, left = -(a**2) / 2 - _LOG_ROOT_TWO_PI - math.log(sd), a, 0.0
        else:
            log_mass, shift, left = _truncated(a, max(b, np.nextafter(a, np.inf)))
        total += log_mass
        for i in range(j + 1, len(order)):
            mean[i] += covariance[i, j] / sd * shift
            gain = covariance[i, j] / covariance[j, j] * (1 - left)
            for k in range(j + 1, i + 1):
                covariance[i, k] -= gain * covariance[k, j]
    return total


@compiled
def filtered(
    means: Floats, covariances: Floats, low: Floats, high: Floats, wanted: Ints
) -> tuple[Floats, Floats, Floats]:
    """For rows × Gaussians: the log mass, and the mean and covariance of the `wanted` scores.

    Those must be unknown in every row, which is to say from −∞ to ∞.
    """
    (n_rows, size), count = low.shape, len(means)
    log_masses = np.empty((n_rows, count))
    new_means = np.empty((n_rows, count, len(wanted)))
    new_covariances = np.empty((n_rows, count, len(wanted), len(wanted)))
    mean, covariance, places = np.empty(size), np.empty((size, size)), np.empty(size, np.int64)
    for row in range(n_rows):
        n_known = 0
        for is_exact in (True, False):  # Exact scores first, as they cost no accuracy.
            for j in range(size):
                is_known = low[row, j] > -np.inf or high[row, j] < np.inf
                if is_known and (low[row, j] == high[row, j]) == is_exact:
                    places[n_known] = j
                    n_known += 1
        for j in range(len(wanted)):
            places[n_known + j] = wanted[j]
        order = places[: n_known + len(wanted)]
        for t in range(count):
            for i in range(len(order)):
                mean[i] = means[t, order[i]]
                for k in range(i + 1):
                    covariance[i, k] = covariances[t, order[i], order[k]]
            log_masses[row, t] = _take_in(mean, covariance, order, n_known, low[row], high[row])
            for i in range(len(wanted)):
                new_means[row, t, i] = mean[n_known + i]
                for k in range(i + 1):
                    new_covariances[row, t, i, k] = covariance[n_known + i, n_known + k]
                    new_covariances[row, t, k, i] = covariance[n_known + i, n_known + k]
    return log_masses, new_means, new_covariances
