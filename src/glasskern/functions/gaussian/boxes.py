"""The probability of a box under each of many Gaussians."""

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

_FAR = 38.0  # The normal tail underflows here.
# A column whose limits leave out less than this does not count as cut.
_NEGLIGIBLE = 1e-10
_SOBOL_POINTS = 2048


def box_probabilities(covariances: Floats, low: Floats, high: Floats) -> Floats:
    """P(low ≤ x ≤ high) for x ~ N(0, covariance), with one row of limits per Gaussian.

    Closed-form if the columns are independent, or the box cuts the Gaussian in at most two of
    them. Otherwise a quasi-Monte Carlo rule of fixed points, good to about 1e-4.
    """
    sd = np.sqrt(np.einsum("kii->ki", covariances))
    low, high = np.clip(low / sd, -_FAR, _FAR), np.clip(high / sd, -_FAR, _FAR)
    inside = interval_probability(low, high)
    result = inside.prod(axis=1)
    correlations = covariances / sd[:, :, None] / sd[:, None, :]
    is_dependent = np.count_nonzero(correlations, axis=(1, 2)) > sd.shape[1]
    cuts = np.sum(inside < 1 - _NEGLIGIBLE, axis=1) * (is_dependent & (inside > 0).all(axis=1))
    for count in np.unique(cuts[cuts > 1]):
        rows = np.flatnonzero(cuts == count)[:, None]
        columns = np.argsort(inside[rows[:, 0]], axis=1)[:, :count]
        among = correlations[rows[:, :, None], columns[:, :, None], columns[:, None, :]]
        rule = _two_columns if count == 2 else _many_columns
        result[rows[:, 0]] = rule(among, low[rows, columns], high[rows, columns])
    return result


def interval_probability(low: Floats, high: Floats) -> Floats:
    """Φ(high) − Φ(low), taken in the nearer tail so that a far interval keeps its digits."""
    side = np.where(low > 0, -1.0, 1.0)
    return side * (ndtr(side * high) - ndtr(side * low))


def _two_columns(correlations: Floats, low: Floats, high: Floats) -> Floats:
    """By Owen's T function (D. B. Owen, 1956), at the box's four corners."""
    rho = correlations[:, 0, 1]
    root = np.sqrt(np.maximum(1 - rho**2, 1e-30))

    def below(h: Floats, k: Floats) -> Floats:
        h, k = np.where(h == 0, 1e-100, h), np.where(k == 0, 1e-100, k)
        owen = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
        return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - owen

    (a, c), (b, d) = low.T, high.T
    return np.maximum(below(b, d) - below(a, d) - below(b, c) + below(a, c), 0)


def _many_columns(correlations: Floats, low: Floats, high: Floats) -> Floats:
    """Each column given those before it (A. Genz, 1992), averaged over Sobol points."""
    from scipy.stats import qmc

    size = low.shape[1]
    points = qmc.Sobol(size, seed=0).random(_SOBOL_POINTS).T
    roots = np.linalg.cholesky(correlations + 1e-12 * np.eye(size))
    result = np.empty(len(low))
    for rows in row_blocks(len(low), 32):
        drawn, product = np.zeros((len(low[rows]), size, _SOBOL_POINTS)), np.ones(1)
        for j in range(size):
            shift, sd = (roots[rows, j, None, :j] @ drawn[:, :j])[:, 0], roots[rows, j, j, None]
            start = ndtr((low[rows, j, None] - shift) / sd)
            width = ndtr((high[rows, j, None] - shift) / sd) - start
            product = product * width
            if j < size - 1:
                drawn[:, j] = np.clip(ndtri(start + points[j] * width), -_FAR, _FAR)
        result[rows] = product.mean(axis=1)
    return result
