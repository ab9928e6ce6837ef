"""Means, covariances and quantiles of a table's numbers, and its likeliest values for gaps.

Each is of the cells that are no gap.
"""

from collections.abc import Collection
from itertools import combinations_with_replacement

import numpy as np

from glasskern.functions.gaussian.boxes import interval_probability
from glasskern.functions.table.axis import GAP, ORDINARY, TableAxis
from glasskern.functions.table.density import TableDensity
from glasskern.functions.table.terms import Evidence
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# A map has corners and steps, which even points meet better than Gauss's.
_FINE, _COARSE = np.linspace(-7, 7, 2801), np.linspace(-4, 4, 33)
# The series of a covariance shrinks as the correlation's powers, and as a map is smooth.
_ORDERS = 40
# A term with less of a row's weight is given its median in place of its mean.
_NEGLIGIBLE = 1e-4
_BLOCK_ROWS = 512


def moments(density: TableDensity) -> tuple[Floats, Floats]:
    """The means, and each covariance over the rows that have both columns.

    Within a term, two ordinary numbers have the covariance Σₖ ρᵏ·aₖ·bₖ (Mehler), for the
    correlation ρ of their scores and their coefficients in the orthonormal Hermite polynomials.
    """
    terms, size, chances = density.terms, len(density.axes), _chances(_FINE)
    present = np.array([each[:, :GAP].sum(axis=1) for each in terms.shares])
    means, variances = np.zeros_like(present), np.zeros_like(present)
    series, hermite = np.zeros((size, len(terms), _ORDERS)), _hermite(_FINE)
    correlations = np.zeros((size, size, len(terms)))
    sd = np.sqrt(np.einsum("kii->ik", terms.covariances))
    correlations[np.ix_(density.scored, density.scored)] = (
        terms.covariances.transpose(1, 2, 0) / sd / sd[:, None]
    )
    for j, axis in enumerate(density.axes):
        shares = terms.shares[j] / present[j][:, None]
        values, weights = np.tile(axis.values, (len(terms), 1)), shares[:, :ORDINARY]
        if axis.ordinary:
            k = density.scored.index(j)
            numbers = axis.ordinary.numbers(terms.means[:, [k]] + sd[k][:, None] * _FINE)
            own = shares[:, [ORDINARY]] * chances
            series[j] = ((numbers - (numbers @ chances)[:, None]) * own) @ hermite
            values, weights = np.hstack([values, numbers]), np.hstack([weights, own])
        means[j] = np.sum(values * weights, axis=1)
        variances[j] = np.sum((values - means[j][:, None]) ** 2 * weights, axis=1)
    covariance = np.empty((size, size))
    for i, j in combinations_with_replacement(range(size), 2):
        weights = density.weights * present[i] * (present[j] if i != j else 1)
        weights /= weights.sum()
        powers = correlations[i, j][:, None] ** np.arange(1, _ORDERS + 1)
        within = variances[i] if i == j else np.sum(powers * series[i] * series[j], axis=1)
        between = (means[i] - weights @ means[i]) * (means[j] - weights @ means[j])
        covariance[i, j] = covariance[j, i] = weights @ (within + between)
    return (means * present) @ density.weights / (present @ density.weights), covariance


def cdf(density: TableDensity, x: Floats) -> Floats:
    """P(X ≤ x), for a density with one column."""
    (axis,), (shares,), terms = density.axes, density.terms.shares, density.terms
    listed = np.cumsum(np.r_[0, density.weights @ shares[:, :ORDINARY]])
    below = listed[np.searchsorted(axis.values, x, "right")]
    ordinary = density.weights * shares[:, ORDINARY] * (axis.ordinary is not None)
    if axis.ordinary:
        for rows in row_blocks(len(x), _BLOCK_ROWS):
            z = axis.ordinary.between(np.full(len(x[rows]), -np.inf), x[rows])[1][:, None]
            z = (z - terms.means[:, 0]) / np.sqrt(terms.covariances[:, 0, 0])
            below[rows] += interval_probability(np.array(-np.inf), z) @ ordinary
    return np.clip(below / (listed[-1] + ordinary.sum()), 0, 1)


def ppf(density: TableDensity, levels: Floats) -> Floats:
    """The least value at which `cdf` reaches each level, by bisection of the scores."""
    (axis,), found = density.axes, np.full(len(levels), np.inf)
    wanted = levels * (1 - 1e-12)  # So that rounding passes over no value.
    if len(axis.values):
        first = np.searchsorted(cdf(density, axis.values), wanted)
        found = np.r_[axis.values, np.inf][first]
    if axis.ordinary:
        low, high = np.full(len(levels), -10.0), np.full(len(levels), 10.0)
        for _ in range(60):
            middle = (low + high) / 2
            is_past = cdf(density, axis.ordinary.numbers(middle)) >= wanted
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        numbers = axis.ordinary.numbers(high)
        is_past = (cdf(density, numbers) >= wanted) | np.isinf(found)
        found = np.where(is_past, np.minimum(found, numbers), found)
        for level, end, endless in (0, 0, -np.inf), (1, -1, np.inf):
            if axis.ordinary.limits[end] is None:
                found[levels == level] = endless
    return found


def filled(density: TableDensity, X: Floats, with_levels: Collection[int]) -> Floats:
    """Each gap as the likeliest level, or the mean number, given the row's other values."""
    result, is_known = X.copy(), ~np.isnan(X)
    for j, axis in enumerate(density.axes):
        gaps = np.flatnonzero(~is_known[:, j])
        wanted = [density.scored.index(j)] if axis.ordinary else []
        for block in row_blocks(len(gaps), _BLOCK_ROWS):
            rows = gaps[block]
            evidence = Evidence.of(density.axes, X[rows], is_known[rows])
            log_masses, means, variances = density.terms.given(evidence, wanted)
            parts, shares = density.weighted(log_masses)[1], density.terms.shares[j]
            chances = parts @ shares[:, :GAP]
            if j in with_levels:
                result[rows, j] = axis.values[chances[:, :-1].argmax(axis=1)]
                continue
            total = chances[:, :-1] @ axis.values
            if axis.ordinary:
                parts = parts * shares[:, ORDINARY]
                total += _weighted_means(axis, parts, means[..., 0], np.sqrt(variances[..., 0, 0]))
            result[rows, j] = axis.nearest(total / chances.sum(axis=1))
    return result


def _weighted_means(axis: TableAxis, parts: Floats, means: Floats, sd: Floats) -> Floats:
    assert axis.ordinary
    numbers = axis.ordinary.numbers(means)
    matters = np.abs(parts) > _NEGLIGIBLE * parts.sum(axis=1, keepdims=True)
    z = means[matters][:, None] + sd[matters][:, None] * _COARSE
    numbers[matters] = axis.ordinary.numbers(z) @ _chances(_COARSE)
    total: Floats = np.sum(parts * numbers, axis=1)
    return total


def _chances(points: Floats) -> Floats:
    heights = np.exp(-(points**2) / 2)
    chances: Floats = heights / heights.sum()
    return chances


def _hermite(points: Floats) -> Floats:
    """Points × orders from 1: hₖ₊₁ = (x·hₖ − √k·hₖ₋₁)/√(k + 1)."""
    found = [np.ones_like(points), points]
    for k in range(1, _ORDERS):
        found.append((points * found[k] - np.sqrt(k) * found[k - 1]) / np.sqrt(k + 1))
    return np.column_stack(found[1:])
