"""Exact draws from a `GaussianForm` that integrates to 1 over a box."""

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import logsumexp, ndtr

from glasskern.functions.gaussian.boxes import interval_probability
from glasskern.functions.gaussian.form import GaussianForm, SignedSum
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

BLOCK_CELLS = 1_000_000
"""Rows × Gaussians that are worked on at once, which bounds the memory."""
REACH = 12
"""In standard deviations. A quantile is sought within so many of some Gaussian's mean."""

_TRIES_AT_ONCE = 16_384
# For each draw that is kept. With more, sampling would seem to hang.
_MOST_TRIES = 1e6


def draw(
    form: GaussianForm, low: Floats, high: Floats, n: int, rng: np.random.RandomState
) -> Floats:
    envelope = _envelope(form)
    is_diagonal = np.count_nonzero(form.covariances) == form.means.size
    # A try costs about one term per feature, and an inversion about ten per pair of features.
    if is_diagonal and envelope.sum() > 5 * form.means.size:
        return _by_inversion(form.expanded(), low, high, rng.uniform(size=(n, len(low))))
    if envelope.sum() > _MOST_TRIES:
        raise ValueError("Too little of this density lies within its bounds to sample it.")
    return _by_rejection(form, envelope, low, high, n, rng)


def quantiles(
    weights: Floats, means: Floats, sd: Floats, low: float, high: float, levels: Floats
) -> Floats:
    """Invert the CDFs on [low, high] of signed sums of normals: one row of weights per level."""
    low, high = max(low, (means - REACH * sd).min()), min(high, (means + REACH * sd).max())
    at_low = weights @ ndtr((low - means) / sd)
    targets = at_low + levels * (weights @ ndtr((high - means) / sd) - at_low)

    def cdf_error(x: Floats, rows: Ints) -> Floats:
        return np.einsum("ik,ik->i", weights[rows], ndtr((x[:, None] - means) / sd)) - targets[rows]

    found = find_root(
        cdf_error, (low, high), args=(np.arange(len(levels)),), tolerances={"xatol": 1e-12}
    )
    return np.where(found.success, found.x, np.where(levels < 0.5, low, high))


def _envelope(form: GaussianForm) -> Floats:
    """Weights of a mixture that lies above f: (Σₖ uₖφₖ)² ≤ ‖u‖₁·Σₖ |uₖ|·φₖ², for each column u."""
    lengths = np.abs(form.factor)
    return lengths @ lengths.sum(axis=0) + np.exp(form.log_mixture)


def _by_rejection(
    form: GaussianForm,
    envelope: Floats,
    low: Floats,
    high: Floats,
    n: int,
    rng: np.random.RandomState,
) -> Floats:
    gaussians, roots = form.gaussians, np.linalg.cholesky(form.covariances)
    kept, count = [np.empty((0, len(low)))], 0
    while count < n:
        tries = int(min(_TRIES_AT_ONCE, 1.2 * (n - count) * envelope.sum() + 16))
        chosen = rng.choice(len(envelope), tries, p=envelope / envelope.sum())
        noise = rng.normal(size=(tries, len(low)))
        X = form.means[chosen] + np.einsum("kij,kj->ki", roots[chosen], noise)
        X = X[((low <= X) & (high >= X)).all(axis=1)]
        log_densities = gaussians.log_densities(X)
        log_ratio = form.log_values(log_densities) - logsumexp(log_densities, axis=1, b=envelope)
        kept.append(X[rng.uniform(size=len(X)) < np.exp(log_ratio)])
        count += len(kept[-1])
    return np.concatenate(kept)[:n]


def _by_inversion(terms: SignedSum, low: Floats, high: Floats, levels: Floats) -> Floats:
    """Each column from its CDF given those before it. Each term's columns are independent."""
    means, sd = terms.gaussians.means, np.sqrt(np.einsum("kii->ki", terms.gaussians.covariances))
    inside = interval_probability((low - means) / sd, (high - means) / sd)
    X = np.empty_like(levels)
    for rows in row_blocks(len(X), max(1, BLOCK_CELLS // len(means))):
        weights = np.tile(terms.weights, (len(X[rows]), 1))
        for j in range(len(low)):
            later = inside[:, j + 1 :].prod(axis=1)
            X[rows, j] = quantiles(
                weights * later, means[:, j], sd[:, j], low[j], high[j], levels[rows, j]
            )
            squares = ((X[rows, j, None] - means[:, j]) / sd[:, j]) ** 2
            weights *= np.exp((squares.min(axis=1, keepdims=True) - squares) / 2) / sd[:, j]
    return X
