"""A fitted density of a whole table, with its marginals, conditionals, probabilities and draws."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from glasskern.functions.table.axis import ORDINARY, Event, TableAxis
from glasskern.functions.table.terms import Evidence, Terms, scored_columns
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints, Value, replace

BLOCK_ROWS = 4096
# Rounding must not take the sum of two terms and their product below 0.
_NEARLY_TWO = 2 - 1e-9
# Each column of a box that holds both piles and ordinary numbers doubles the work.
_MOST_CASES = 4096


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
        for rows in row_blocks(len(X), BLOCK_ROWS):
            evidence = Evidence.of(self.axes, X[rows])
            scales, parts = self.weighted(self.terms.given(evidence)[0])
            result[rows] = scales + np.log(parts.sum(axis=1)) + evidence.log_rates
        return result

    def marginal(self, columns: Sequence[int]) -> "TableDensity":
        kept = self.terms.gaussians.marginal(self._scores_of(columns))
        terms = Terms(kept.means, kept.covariances, tuple(self.terms.shares[j] for j in columns))
        return replace(self, axes=tuple(self.axes[j] for j in columns), terms=terms)

    def given(self, columns: Sequence[int], values: Floats) -> "TableDensity":
        rest = [j for j in range(len(self.axes)) if j not in columns]
        row = np.full((1, len(self.axes)), np.nan)
        row[0, list(columns)] = values
        evidence = Evidence.of(self.axes, row, np.isin(range(len(self.axes)), columns))
        log_masses, means, covariances = self.terms.given(evidence, self._scores_of(rest))
        scales, parts = self.weighted(log_masses)
        return replace(
            self,
            axes=tuple(self.axes[j] for j in rest),
            terms=Terms(means[0], covariances[0], tuple(self.terms.shares[j] for j in rest)),
            log_weights=self.log_weights + log_masses[0] - scales[0] - np.log(parts.sum()),
        )

    def probability(self, events: Mapping[int, Event]) -> float:
        """Summed over the ways to meet each event: by a listed state, or an ordinary number."""
        ways = [_ways_to_meet(event) for event in events.values()]
        if np.prod([len(each) for each in ways], dtype=float) > _MOST_CASES:
            raise ValueError("The box cuts too many columns that have piles. Name at most 12.")
        total = 0.0
        for way in product(*ways):
            weights = self.weights
            low, high = np.full(len(self.scored), -np.inf), np.full(len(self.scored), np.inf)
            for (j, event), is_listed in zip(events.items(), way, strict=True):
                states = event.states if is_listed else [ORDINARY]
                weights = weights * self.terms.shares[j][:, states].sum(axis=1)
                if not is_listed:
                    low[self.scored.index(j)], high[self.scored.index(j)] = event.low, event.high
            total += float(weights @ self.terms.gaussians.masses(low, high))
        return float(np.clip(total, 0, 1))

    def sample(self, n: int, rng: np.random.RandomState) -> Floats:
        """Drawn from the positive terms, and kept with the chance f over their sum."""
        positive = np.maximum(self.weights, 0)
        gaussians, roots = self.terms.gaussians, np.linalg.cholesky(self.terms.covariances)
        found, count = [np.empty((0, len(self.axes)))], 0
        while count < n:
            tries = int(min(BLOCK_ROWS, 1.1 * (n - count) * positive.sum() + 10))
            chosen = rng.choice(len(positive), tries, p=positive / positive.sum())
            noise = rng.standard_normal((tries, len(self.scored)))
            Z = gaussians.means[chosen] + np.einsum("nij,nj->ni", roots[chosen], noise)
            states = np.column_stack(
                [self._draw_states(j, chosen, rng) for j in range(len(self.axes))]
            )
            parts = self.weighted(gaussians.log_densities(Z) + self.terms.log_shares(states))[1]
            kept = rng.random_sample(tries) * np.maximum(parts, 0).sum(axis=1) < parts.sum(axis=1)
            found.append(self._rows(states[kept], Z[kept]))
            count += int(kept.sum())
        return np.concatenate(found)[:n]

    def _draw_states(self, j: int, chosen: Ints, rng: np.random.RandomState) -> Ints:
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


def _ways_to_meet(event: Event) -> list[bool]:
    """True stands for a listed state, and False for an ordinary number."""
    ways = [True] if len(event.states) else []
    if event.low < event.high:
        ways.append(False)
    return ways
