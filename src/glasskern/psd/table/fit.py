"""The fit of a table's density: mixtures give the features, and a convex step weighs them."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtr, ndtri

from glasskern.functions.gaussian.density import Limits
from glasskern.functions.table.axis import Cells, TableAxis, row_cells
from glasskern.functions.table.density import TableDensity
from glasskern.functions.table.terms import Terms
from glasskern.model.certificate import Certificate, certify
from glasskern.psd.settings import PSDSettings
from glasskern.psd.table.axes import column_axis
from glasskern.psd.table.mixtures import NEVER_SEEN, ScoredRows, averaged_mixtures
from glasskern.rows.observations import row_order, without_copies
from glasskern.rows.training import TrainingSet
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

MIXTURE_SHARE = 0.5
"""The mixtures keep so much of the mass, which bounds how far this step can overfit."""
# Steps between two looks at the duality gap.
_ROUND = 50
# More rows would need more components to gain from, and cost as their product.
_MOST_ROWS = 20_000
# The difference of two closer features would take many tries to sample from.
_MOST_OVERLAP = 0.9
# A component's overlap is worked out exactly with only so many of its nearest.
_CANDIDATES = 8


def fit_table(
    training: TrainingSet,
    limits: Limits,
    is_discrete: bool,
    are_frequencies: bool,
    settings: PSDSettings,
    progress: Progress,
) -> tuple[TableDensity, Certificate]:
    """The rows are first put in an order of their own, each with the `counts` it stands for."""
    X, counts, columns = training.whole.X, training.whole.weights, training.schema.columns
    if are_frequencies:
        order, _ = row_order(list(X.T), counts)
        X, counts = X[order], counts[order]
    else:
        X, counts = without_copies(X, counts, [j for j, c in enumerate(columns) if c.has_levels])
        counts = counts / counts.mean()
    axes = tuple(
        column_axis(column, x, counts, ends, is_discrete, are_frequencies)
        for column, x, ends in zip(columns, X.T, limits, strict=True)
    )
    usual = [_usual_shares(axis, x, counts) for axis, x in zip(axes, X.T, strict=True)]
    chosen, weights = _sample(counts, are_frequencies, settings.rng)
    cells, starts = row_cells(axes, X[chosen]), np.cumsum([0, *map(len, usual[:-1])])
    rows = ScoredRows(_spread(cells, settings.rng), cells.states + starts, weights)
    shares, squares = averaged_mixtures(rows, usual, settings.rng, progress)
    progress("weighing the components")
    return _weighed(axes, squares, shares, cells, weights / weights.sum(), settings)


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


def _spread(cells: Cells, rng: np.random.RandomState) -> Floats:
    """A score drawn within each cell's interval; NaN for a cell that has none."""
    low, high = ndtr(cells.low), ndtr(cells.high)
    drawn = ndtri(low + (high - low) * rng.uniform(1e-9, 1 - 1e-9, low.shape))
    return np.where(np.isinf(cells.low) & np.isinf(cells.high), np.nan, drawn)


def _weighed(
    axes: tuple[TableAxis, ...],
    squares: Terms,
    shares: Floats,
    cells: Cells,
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

    logs = terms.given(cells)[0]
    log_mixture = logsumexp(logs[:, :count] + np.log(shares), axis=1)
    logs[:, count:] += log_overlaps
    ratios = np.exp(logs - log_mixture[:, None])
    products = np.zeros((len(logs), len(pairs) + len(alone), 3))
    products[:, :, 0] = ratios[:, np.r_[first, alone]]
    products[:, : len(pairs), 2] = ratios[:, second]
    most = np.sqrt(ratios[:, first] * ratios[:, second])
    products[:, : len(pairs), 1] = np.minimum(ratios[:, count:], most)
    overlaps = np.r_[np.exp(log_overlaps), np.zeros(len(alone))]
    constant = -float(weights @ (log_mixture + cells.log_rates))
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


def _pairs(squares: Terms) -> list[tuple[int, int]]:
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


def best_blocks(
    products: Floats, overlaps: Floats, weights: Floats, constant: float, tol: float, max_iter: int
) -> tuple[Floats, Certificate]:
    """Minimise constant − Σ w·log(s + (1 − s)·Σ tr(A·M)) over blocks A ⪰ 0 with Σ tr(A·W) = 1.

    `products` is rows × blocks × (M₁₁, M₁₂, M₂₂), for M = φφᵀ over the mixtures' density; W is
    ∫φφᵀ, with the `overlaps` off its diagonal; s is `MIXTURE_SHARE`. In B = W^½·A·W^½, with the
    gradient −G, the duality gap is max λ(G) − Σ tr(G·B). B is held as UUᵀ/‖U‖².
    """
    count, flat = len(overlaps), products.reshape(len(products), -1)
    along, across = (1 + overlaps) ** -0.5, (1 - overlaps) ** -0.5
    whitening = _blocks(np.column_stack([along + across, along - across, along + across]) / 2)

    def at(factors: Floats) -> tuple[float, Floats, Floats]:
        """The loss, A, and G − Σ tr(G·B)·I."""
        B = factors @ factors.mT / np.sum(factors**2)
        A = whitening @ B @ whitening
        entries = np.column_stack([A[:, 0, 0], 2 * A[:, 0, 1], A[:, 1, 1]])
        ratios = MIXTURE_SHARE + (1 - MIXTURE_SHARE) * (flat @ entries.ravel())
        slopes = (1 - MIXTURE_SHARE) * ((weights / ratios) @ flat).reshape(count, 3)
        G = whitening @ _blocks(slopes) @ whitening
        return -float(weights @ np.log(ratios)), A, G - np.sum(G * B) * np.eye(2)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        factors = point.reshape(count, 2, 2)
        loss, _, shifted = at(factors)
        return loss, -2 * (shifted @ factors).ravel() / (point @ point)

    factors, steps = np.tile(np.eye(2), (count, 1, 1)) / np.sqrt(2 * count), 0
    while True:
        loss, A, shifted = at(factors)
        sizes, directions = np.linalg.eigh(shifted)
        certificate = certify(constant + loss, max(sizes.max(), 0), tol, steps, least_scale=1.0)
        if certificate.converged or steps >= max_iter:
            return A, certificate
        # A direction that has died out has no gradient, so those that would gain get a little.
        gains = (directions * np.clip(sizes, 0, 1)[:, None]) @ directions.mT
        B = factors @ factors.mT / np.sum(factors**2) + 1e-2 * gains / count + 1e-14 * np.eye(2)
        options = {"maxiter": min(_ROUND, max_iter - steps), "ftol": 0, "gtol": 0}
        start = np.linalg.cholesky(B).ravel()
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
        factors, steps = found.x.reshape(count, 2, 2), steps + max(found.nit, 1)


def _blocks(entries: Floats) -> Floats:
    return entries[:, [0, 1, 1, 2]].reshape(-1, 2, 2)
