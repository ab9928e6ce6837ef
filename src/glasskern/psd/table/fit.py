"""The fit of a table's density: mixtures give the features, and a convex step weighs them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from glasskern.functions.table.axis import TableAxis
from glasskern.functions.table.density import TableDensity
from glasskern.functions.table.terms import Evidence, Terms
from glasskern.model.certificate import Certificate
from glasskern.psd.settings import PSDSettings
from glasskern.psd.table.convex import MIXTURE_SHARE, best_blocks
from glasskern.psd.table.mixtures import NEVER_SEEN, ScoredRows, averaged_mixtures
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

# More rows would need more components to gain from, and cost as their product.
_MOST_ROWS = 20_000
# The difference of two closer features would take many tries to sample from.
_MOST_OVERLAP = 0.9
# A component's overlap is worked out exactly with only so many of its nearest.
_CANDIDATES = 8


def fit_table(
    axes: tuple[TableAxis, ...],
    X: Floats,
    counts: Floats,
    are_frequencies: bool,
    settings: PSDSettings,
    progress: Progress,
) -> tuple[TableDensity, Certificate]:
    """Each row stands for its `counts`, which may be copies of it or only its weight."""
    usual = [_usual_shares(axis, x, counts) for axis, x in zip(axes, X.T, strict=True)]
    chosen, weights = _sample(counts, are_frequencies, settings.rng)
    evidence = Evidence.of(axes, X[chosen])
    starts = np.cumsum([0, *(axis.size for axis in axes)])[:-1]
    rows = ScoredRows(_spread(evidence, settings.rng), evidence.states + starts, weights)
    shares, squares = averaged_mixtures(rows, usual, settings.rng, progress)
    progress("weighing the components")
    return _weighed(axes, squares, shares, evidence, weights / weights.sum(), settings)


def _usual_shares(axis: TableAxis, x: Floats, counts: Floats) -> Floats:
    states = axis.cells(x).states
    shares = np.maximum(np.bincount(states, counts, axis.size) / counts.sum(), NEVER_SEEN)
    usual: Floats = shares / shares.sum()
    return usual


def _sample(
    counts: Floats, are_frequencies: bool, rng: np.random.RandomState
) -> tuple[Ints, Floats]:
    """Rows, and their weights. A systematic sample gives each row its due, to within one copy."""
    if not are_frequencies and len(counts) <= _MOST_ROWS:
        return np.arange(len(counts)), counts
    size = int(np.clip(round(counts.sum()), 1, _MOST_ROWS))
    order = rng.permutation(len(counts))
    ends = np.cumsum(counts[order]) * size / counts.sum()
    places = np.searchsorted(ends, np.arange(size) + rng.random_sample())
    rows = order[np.minimum(places, len(order) - 1)]
    if are_frequencies:
        return rows, np.ones(size)
    rows, copies = np.unique(rows, return_counts=True)
    return rows, copies / copies.mean()


def _spread(evidence: Evidence, rng: np.random.RandomState) -> Floats:
    """A score drawn within each cell's interval; NaN for a cell that has none."""
    low, high = ndtr(evidence.low), ndtr(evidence.high)
    drawn = ndtri(low + (high - low) * rng.uniform(1e-9, 1 - 1e-9, low.shape))
    return np.where(np.isinf(evidence.low) & np.isinf(evidence.high), np.nan, drawn)


def _weighed(
    axes: tuple[TableAxis, ...],
    squares: Terms,
    shares: Floats,
    evidence: Evidence,
    weights: Floats,
    settings: PSDSettings,
) -> tuple[TableDensity, Certificate]:
    """The best density whose PSD matrix has one 2 × 2 block for each pair of components.

    A component without a partner has a block to itself, whose second feature is 0.
    """
    count, pairs = len(squares), _pairs(squares)
    first, second = np.array(pairs, int).reshape(-1, 2).T
    alone = np.setdiff1d(np.arange(count), np.r_[first, second])
    log_overlaps, crossed = squares.root_products(first, second)
    terms = Terms.joined([squares, crossed])

    logs = terms.given(evidence)[0]
    log_mixture = logsumexp(logs[:, :count] + np.log(shares), axis=1)
    logs[:, count:] += log_overlaps
    ratios = np.exp(logs - log_mixture[:, None])
    products = np.zeros((len(logs), len(pairs) + len(alone), 3))
    products[:, :, 0] = ratios[:, np.r_[first, alone]]
    products[:, : len(pairs), 2] = ratios[:, second]
    most = np.sqrt(ratios[:, first] * ratios[:, second])
    products[:, : len(pairs), 1] = np.minimum(ratios[:, count:], most)
    overlaps = np.r_[np.exp(log_overlaps), np.zeros(len(alone))]
    constant = -float(weights @ (log_mixture + evidence.log_rates))
    A, certificate = best_blocks(
        products, overlaps, weights, constant, settings.tol, settings.max_iter
    )

    masses = np.zeros(len(terms))
    masses[np.r_[first, alone]], masses[second] = A[:, 0, 0], A[: len(pairs), 1, 1]
    masses[count:] = 2 * (A[:, 0, 1] * overlaps)[: len(pairs)]
    masses *= (1 - MIXTURE_SHARE) / masses.sum()
    masses[:count] += MIXTURE_SHARE * shares
    log_weights = np.log(np.maximum(np.abs(masses), 1e-300))
    signs = np.where(masses[count:] < 0, -1.0, 1.0)
    return TableDensity(axes, terms, log_weights, tuple(pairs), signs), certificate


def _pairs(squares: Terms) -> Sequence[tuple[int, int]]:
    """Components that overlap much, each in at most one pair. A cheap guess picks candidates."""
    white = np.linalg.solve(np.linalg.cholesky(squares.covariances.mean(axis=0)), squares.means.T)
    guesses = -np.sum((white[:, :, None] - white[:, None]) ** 2, axis=0) / 8
    guesses += sum(np.log(np.sqrt(each) @ np.sqrt(each).T) for each in squares.shares)
    nearest = np.argsort(-guesses, axis=1, kind="stable")[:, : _CANDIDATES + 1]
    first, second = np.repeat(np.arange(len(squares)), nearest.shape[1]), nearest.ravel()
    log_overlaps = squares.root_products(first, second)[0]
    pairs, taken = [], set[int]()
    for k in np.argsort(-log_overlaps, kind="stable"):
        pair = int(first[k]), int(second[k])
        if log_overlaps[k] < np.log(_MOST_OVERLAP) and taken.isdisjoint(pair):
            pairs.append(pair)
            taken.update(pair)
    return pairs
