"""A fitted density of a whole table, with its marginals, conditionals, moments and draws.

Its moments and quantiles are those of the cells that are not missing.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations_with_replacement, product

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, ndtr, softmax

from glasskern.functions.table.axis import (
    MISSING,
    ORDINARY,
    Event,
    TableAxis,
    row_cells,
    scored_columns,
)
from glasskern.functions.table.score_map import ScoreMap
from glasskern.functions.table.terms import Terms
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints, Value, replace

# They bound the memory: of rows × terms, and of that times the points of a quadrature.
_BLOCK_ROWS, _FILLED_ROWS = 4096, 512
# Rounding must not take the sum of two terms and their product below 0.
_NEARLY_TWO = 2 - 1e-9
# Each column of a box that holds both point masses and ordinary numbers doubles the work.
_MOST_CASES = 4096
# A map has corners and steps, which even points meet better than Gauss's.
_FINE, _COARSE = np.linspace(-7, 7, 2801), np.linspace(-4, 4, 33)
# The series of a covariance shrinks as the correlation's powers, and as a map is smooth.
_ORDERS = 40
# A term with less of a row's weight is given its median in place of its mean.
_NEGLIGIBLE = 1e-4


class TableDensity(Value, frozen=True):
    """f = Σ ±exp(log_weight)·term, which has a mass of 1.

    The last terms are the products √(pₖpₗ) of the `pairs` (k, l), with the `signs`. No term is in
    two pairs, and a product is at most 2·√(wₖpₖ·wₗpₗ) in size, so f is never negative.
    """

    axes: tuple[TableAxis, ...]
    terms: Terms
    log_weights: Floats
    pairs: tuple[tuple[int, int], ...]
    signs: Floats

    def _check(self) -> None:
        paired, count = [k for pair in self.pairs for k in pair], len(self.terms)
        sizes = [each.shape[1] for each in self.terms.shares]
        self._require(sizes == [axis.size for axis in self.axes] != [], "each state needs a share")
        self._require(self.terms.means.shape[1] == len(self.scored), "each map needs a score")
        self._require(self.log_weights.shape == (count,) != (0,), "each term needs a weight")
        self._require(self.signs.shape == (len(self.pairs),), "each pair needs a sign")
        squares = set(range(count - len(self.pairs)))
        self._require(len(squares.intersection(paired)) == len(paired), "bad pairs")
        self._require((np.abs(self.signs) == 1).all(), "a sign must be 1 or −1")
        totals = [each.sum(axis=1) for each in self.terms.shares]
        self._require(np.allclose(totals, 1), "a column's shares must add up to 1")
        spreads = np.linalg.eigvalsh(self.terms.covariances)
        self._require((spreads > 0).all(), "covariances must be positive definite")

    @property
    def scored(self) -> list[int]:
        return scored_columns(self.axes)

    @property
    def weights(self) -> Floats:
        weights = self.weighted(np.zeros((1, len(self.terms))))[1][0]
        normalised: Floats = weights / weights.sum()
        return normalised

    def weighted(self, log_masses: Floats) -> tuple[Floats, Floats]:
        """For each row, a log scale; and each term's signed part of f, over that scale."""
        logs = log_masses + self.log_weights
        n_squares = len(self.terms) - len(self.pairs)
        first, second = np.array(self.pairs, int).reshape(-1, 2).T
        most = np.log(_NEARLY_TWO) + (logs[:, first] + logs[:, second]) / 2
        logs[:, n_squares:] = np.minimum(logs[:, n_squares:], most)
        scales = logs.max(axis=1)
        parts = np.exp(logs - scales[:, None])
        parts[:, n_squares:] *= self.signs
        return scales, parts

    def log_density(self, X: Floats) -> Floats:
        """log f at each row: a mass in states and stepped numbers, and a density in the others."""
        result = np.empty(len(X))
        for rows in row_blocks(len(X), _BLOCK_ROWS):
            cells = row_cells(self.axes, X[rows])
            scales, parts = self.weighted(self.terms.given(cells)[0])
            result[rows] = scales + np.log(parts.sum(axis=1)) + cells.log_rates
        return result

    def marginal(self, columns: Sequence[int]) -> "TableDensity":
        kept = self.terms.gaussians.marginal(self._scores_of(columns))
        terms = Terms(kept.means, kept.covariances, tuple(self.terms.shares[j] for j in columns))
        return replace(self, axes=tuple(self.axes[j] for j in columns), terms=terms)

    def given(self, columns: Sequence[int], values: Floats) -> "TableDensity":
        rest = [j for j in range(len(self.axes)) if j not in columns]
        row = np.full((1, len(self.axes)), np.nan)
        row[0, list(columns)] = values
        cells = row_cells(self.axes, row, np.isin(range(len(self.axes)), columns))
        log_masses, means, covariances = self.terms.given(cells, self._scores_of(rest))
        scales, parts = self.weighted(log_masses)
        return replace(
            self,
            axes=tuple(self.axes[j] for j in rest),
            terms=Terms(means[0], covariances[0], tuple(self.terms.shares[j] for j in rest)),
            log_weights=self.log_weights + log_masses[0] - scales[0] - np.log(parts.sum()),
        )

    def probability(self, events: Mapping[int, Event]) -> float:
        """Summed over the ways to meet each event: by a listed state, or an ordinary number."""
        ways = [event.ways() for event in events.values()]
        if np.prod([len(each) for each in ways], dtype=float) > _MOST_CASES:
            raise ValueError("The box cuts too many columns with point masses. Name at most 12.")
        total = 0.0
        for way in product(*ways):
            weights = self.weights
            low, high = np.full(len(self.axes), -np.inf), np.full(len(self.axes), np.inf)
            for j, (states, first, last) in zip(events, way, strict=True):
                weights = weights * self.terms.shares[j][:, states].sum(axis=1)
                low[j], high[j] = first, last
            masses = self.terms.gaussians.masses(low[self.scored], high[self.scored])
            total += float(weights @ masses)
        return float(np.clip(total, 0, 1))

    def sample(self, n: int, rng: np.random.RandomState) -> Floats:
        """Drawn from the positive terms, and kept with the chance f over their sum."""
        gaussians, positive = self.terms.gaussians, np.maximum(self.weights, 0)
        found, count = [np.empty((0, len(self.axes)))], 0
        while count < n:
            tries = int(min(_BLOCK_ROWS, 1.1 * (n - count) * positive.sum() + 10))
            chosen, Z = gaussians.draw(positive, tries, rng)
            states = np.transpose([self._states(j, chosen, rng) for j in range(len(self.axes))])
            parts = self.weighted(gaussians.log_densities(Z) + self.terms.log_shares(states))[1]
            kept = rng.random_sample(tries) * np.maximum(parts, 0).sum(axis=1) < parts.sum(axis=1)
            found.append(self._rows(states[kept], Z[kept]))
            count += int(kept.sum())
        return np.concatenate(found)[:n]

    def moments(self) -> tuple[Floats, Floats]:
        """The means, and each covariance over the rows that have both columns.

        Within a term, two ordinary numbers have the covariance Σₖ ρᵏ·aₖ·bₖ (Mehler), for the
        correlation ρ of their scores, and their coefficients in orthonormal Hermite polynomials.
        """
        terms, size, chances = self.terms, len(self.axes), softmax(-(_FINE**2) / 2)
        present = np.array([each[:, :MISSING].sum(axis=1) for each in terms.shares])
        means, variances = np.zeros_like(present), np.zeros_like(present)
        series, orders = np.zeros((size, len(terms), _ORDERS)), np.arange(1, _ORDERS + 1)
        hermite = hermevander(_FINE, _ORDERS)[:, 1:] / np.sqrt(factorial(orders))
        correlations, sd = np.zeros((size, size, len(terms))), terms.gaussians.deviations.T
        correlations[np.ix_(self.scored, self.scored)] = terms.covariances.T / sd / sd[:, None]
        for j, axis in enumerate(self.axes):
            shares = terms.shares[j] / present[j][:, None]
            values, weights = np.tile(axis.values, (len(terms), 1)), shares[:, :ORDINARY]
            if axis.ordinary:
                k = self.scored.index(j)
                numbers = axis.ordinary.numbers(terms.means[:, [k]] + sd[k][:, None] * _FINE)
                own = shares[:, [ORDINARY]] * chances
                series[j] = ((numbers - (numbers @ chances)[:, None]) * own) @ hermite
                values, weights = np.hstack([values, numbers]), np.hstack([weights, own])
            means[j] = np.sum(values * weights, axis=1)
            variances[j] = np.sum((values - means[j][:, None]) ** 2 * weights, axis=1)
        covariance = np.empty((size, size))
        for i, j in combinations_with_replacement(range(size), 2):
            weights = self.weights * present[i] * (present[j] if i != j else 1)
            weights /= weights.sum()
            powers = correlations[i, j][:, None] ** orders
            within = variances[i] if i == j else np.sum(powers * series[i] * series[j], axis=1)
            between = (means[i] - weights @ means[i]) * (means[j] - weights @ means[j])
            covariance[i, j] = covariance[j, i] = weights @ (within + between)
        return (means * present) @ self.weights / (present @ self.weights), covariance

    def cdf(self, x: Floats) -> Floats:
        """P(X ≤ x), for a density with one column."""
        (axis,), (shares,), terms = self.axes, self.terms.shares, self.terms
        listed = np.cumsum(np.r_[0, self.weights @ shares[:, :ORDINARY]])
        below = listed[np.searchsorted(axis.values, x, "right")]
        ordinary = self.weights * shares[:, ORDINARY] * (axis.ordinary is not None)
        if axis.ordinary:
            for rows in row_blocks(len(x), _BLOCK_ROWS):
                z = axis.ordinary.between(np.full(len(x[rows]), -np.inf), x[rows])[1][:, None]
                z = (z - terms.means[:, 0]) / np.sqrt(terms.covariances[:, 0, 0])
                below[rows] += ndtr(z) @ ordinary
        return np.clip(below / (listed[-1] + ordinary.sum()), 0, 1)

    def ppf(self, levels: Floats) -> Floats:
        """The least value at which `cdf` reaches each level, by bisection of the scores."""
        (axis,), found = self.axes, np.full(len(levels), np.inf)
        wanted = levels * (1 - 1e-12)  # So that rounding passes over no value.
        if len(axis.values):
            first = np.searchsorted(self.cdf(axis.values), wanted)
            found = np.r_[axis.values, np.inf][first]
        if axis.ordinary:
            low, high = np.full(len(levels), -10.0), np.full(len(levels), 10.0)
            for _ in range(60):
                middle = (low + high) / 2
                is_past = self.cdf(axis.ordinary.numbers(middle)) >= wanted
                low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
            numbers = axis.ordinary.numbers(high)
            is_past = (self.cdf(numbers) >= wanted) | np.isinf(found)
            found = np.where(is_past, np.minimum(found, numbers), found)
            for level, end, endless in (0, 0, -np.inf), (1, -1, np.inf):
                if axis.ordinary.limits[end] is None:
                    found[levels == level] = endless
        return found

    def filled(self, X: Floats, with_levels: Collection[int]) -> Floats:
        """Each missing value as the likeliest level, or the mean number, given the row's others."""
        result, is_known = X.copy(), ~np.isnan(X)
        for j, axis in enumerate(self.axes):
            missing = np.flatnonzero(~is_known[:, j])
            wanted = [self.scored.index(j)] if axis.ordinary else []
            for block in row_blocks(len(missing), _FILLED_ROWS):
                rows = missing[block]
                cells = row_cells(self.axes, X[rows], is_known[rows])
                log_masses, means, variances = self.terms.given(cells, wanted)
                parts, shares = self.weighted(log_masses)[1], self.terms.shares[j]
                chances = parts @ shares[:, :MISSING]
                if j in with_levels:
                    result[rows, j] = axis.values[chances[:, :-1].argmax(axis=1)]
                    continue
                total = chances[:, :-1] @ axis.values
                if axis.ordinary:
                    parts, sd = parts * shares[:, ORDINARY], np.sqrt(variances[..., 0, 0])
                    total += _weighted_means(axis.ordinary, parts, means[..., 0], sd)
                result[rows, j] = axis.nearest(total / chances.sum(axis=1))
        return result

    def _states(self, j: int, chosen: Ints, rng: np.random.RandomState) -> Ints:
        ends = np.cumsum(self.terms.shares[j] * self.axes[j].is_drawn, axis=1)[chosen]
        states: Ints = np.sum(ends <= rng.random_sample((len(ends), 1)) * ends[:, -1:], axis=1)
        return states

    def _rows(self, states: Ints, Z: Floats) -> Floats:
        X = np.empty(states.shape)
        for j, axis in enumerate(self.axes):
            X[:, j] = np.r_[axis.values, np.full(3, np.nan)][states[:, j]]
            if axis.ordinary:
                rows = states[:, j] == axis.size + ORDINARY
                X[rows, j] = axis.ordinary.numbers(Z[rows, self.scored.index(j)])
        return X

    def _scores_of(self, columns: Sequence[int]) -> list[int]:
        return [self.scored.index(j) for j in columns if self.axes[j].ordinary]


def _weighted_means(score_map: ScoreMap, parts: Floats, means: Floats, sd: Floats) -> Floats:
    numbers = score_map.numbers(means)
    matters = np.abs(parts) > _NEGLIGIBLE * parts.sum(axis=1, keepdims=True)
    z = means[matters][:, None] + sd[matters][:, None] * _COARSE
    numbers[matters] = score_map.numbers(z) @ softmax(-(_COARSE**2) / 2)
    return np.vecdot(parts, numbers)
