"""A PSD form in the roots of Gaussians, which is also a signed sum of Gaussians."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import logsumexp

from glasskern.functions.gaussian.gaussians import Gaussians, interval_probability
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints, Value

# Pairs that hold less than this share of the mass in all are left out of the sum.
_NEGLIGIBLE = 1e-13
# Rows × Gaussians, and tries of a draw, that are worked on at once. They bound the memory.
_BLOCK_CELLS, _TRIES_AT_ONCE = 1_000_000, 16_384
# For each draw that is kept. With more, sampling would seem to hang.
_MOST_TRIES = 1e6
# In standard deviations. A quantile is sought within so many of some Gaussian's mean.
_REACH = 12


def blocks_for(n_rows: int, gaussians: Gaussians) -> list[slice]:
    return row_blocks(n_rows, max(1, _BLOCK_CELLS // len(gaussians)))


@dataclass(frozen=True)
class SignedSum:
    """Σₖ weightsₖ·Nₖ(x)"""

    weights: Floats
    gaussians: Gaussians

    def mass(self, low: Floats, high: Floats) -> float:
        return float(self.weights @ self.gaussians.masses(low, high))

    def moments(self, low: Floats, high: Floats) -> list[Floats]:
        """∫f, ∫x·f and ∫xxᵀ·f over the box."""
        return [np.tensordot(self.weights, each, 1) for each in self.gaussians.moments(low, high)]

    def quantiles(
        self, cdf: Callable[[Floats, Ints], Floats], j: int, low: float, high: float, levels: Floats
    ) -> Floats:
        """Where cdf(x, i) is levels[i], in column j from `low` to `high`."""
        means, reach = self.gaussians.means[:, j], _REACH * self.gaussians.deviations[:, j]
        ends = max(low, (means - reach).min()), min(high, (means + reach).max())
        places, within = np.arange(len(levels)), {"xatol": 1e-12}
        found = find_root(
            lambda x, i: cdf(x, i) - levels[i], ends, args=(places,), tolerances=within
        )
        return np.where(found.success, found.x, np.where(levels < 0.5, *ends))

    def drawn_at(self, levels: Floats, low: Floats, high: Floats) -> Floats:
        """Each column at its level given those before it, if every covariance is diagonal."""
        means, sd = self.gaussians.means.T, self.gaussians.deviations.T
        inside = interval_probability((low[:, None] - means) / sd, (high[:, None] - means) / sd)

        def cdf(j: int, shares: Floats, x: Floats, i: Ints) -> Floats:
            ends = ((end - means[j]) / sd[j] for end in (low[j], x[:, None]))
            return np.vecdot(shares[i], interval_probability(*ends))

        X, weights = np.empty_like(levels), np.tile(self.weights, (len(levels), 1))
        for j in range(len(low)):
            shares = weights * inside[j + 1 :].prod(axis=0)
            shares /= (shares @ inside[j])[:, None]
            X[:, j] = self.quantiles(partial(cdf, j, shares), j, low[j], high[j], levels[:, j])
            squares = ((X[:, j, None] - means[j]) / sd[j]) ** 2
            weights *= np.exp((squares.min(axis=1, keepdims=True) - squares) / 2) / sd[j]
        return X


class GaussianForm(Value, frozen=True):
    """f(x) = ‖Uᵀφ(x)‖² + Σₖ exp(log_mixtureₖ)·φₖ(x)², with φₖ the root of the density N(μₖ, Σₖ).

    U is `factor`. The second part is a plain mixture, which keeps f above zero everywhere.
    """

    means: Floats
    covariances: Floats
    factor: Floats
    log_mixture: Floats

    def _check(self) -> None:
        self._require(self.means.ndim == 2 and self.factor.ndim == 2, "it needs matrices")
        count, size = self.means.shape
        shapes = self.covariances.shape, len(self.factor), self.log_mixture.shape
        self._require(shapes == ((count, size, size), count, (count,)), "sizes must agree")
        self._require(
            (np.linalg.eigvalsh(self.covariances) > 0).all(), "variances must be positive"
        )

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, self.covariances)

    def log_values(self, log_densities: Floats) -> Floats:
        """log f, from the Gaussians' log densities at some rows."""
        peak = log_densities.max(axis=1, keepdims=True)
        roots = np.exp((log_densities - peak) / 2) @ self.factor
        with np.errstate(divide="ignore"):
            square = np.log(np.einsum("ir,ir->i", roots, roots)) + peak[:, 0]
        return np.logaddexp(square, logsumexp(log_densities + self.log_mixture, axis=1))

    def square(self) -> SignedSum:
        """‖Uᵀφ‖², term by term."""
        first, second = np.triu_indices(len(self.means))
        entries = (self.factor @ self.factor.T)[first, second] * np.where(first == second, 1, 2)
        log_overlaps, products = self.gaussians.root_products(first, second)
        weights = entries * np.exp(log_overlaps)
        order = np.argsort(np.abs(weights))
        kept = order[np.cumsum(np.abs(weights[order])) > _NEGLIGIBLE * abs(weights.sum())]
        return SignedSum(weights[kept], products[kept])

    def expanded(self) -> SignedSum:
        """The whole of f, term by term."""
        square = self.square()
        weights = np.r_[square.weights, np.exp(self.log_mixture)]
        return SignedSum(weights, Gaussians.joined([square.gaussians, self.gaussians]))

    def given(self, columns: list[int], values: Floats) -> "GaussianForm":
        """A multiple of f with these columns held at these values, as a form in the others."""
        log_heights, rest = self.gaussians.given(columns, values)
        with np.errstate(divide="ignore"):
            log_lengths = np.log(np.sum(self.factor**2, axis=1))
        log_heights -= (log_heights + np.logaddexp(log_lengths, self.log_mixture)).max()
        scales = np.exp(np.where(np.isfinite(log_lengths), log_heights, 0) / 2)
        factor, log_mixture = self.factor * scales[:, None], self.log_mixture + log_heights
        return GaussianForm(rest.means, rest.covariances, factor, log_mixture)

    def normalised(self, low: Floats, high: Floats) -> "GaussianForm":
        """Scaled to integrate to 1 over the box."""
        terms = self.expanded()
        mass = terms.mass(low, high)
        if not mass > 1e-12 * np.abs(terms.weights).sum():
            raise ValueError("The density has next to no mass there, within its bounds.")
        log_mixture = self.log_mixture - np.log(mass)
        return GaussianForm(self.means, self.covariances, self.factor / np.sqrt(mass), log_mixture)

    def draw(self, low: Floats, high: Floats, n: int, rng: np.random.RandomState) -> Floats:
        """Exact draws, if f integrates to 1 over the box: by rejection, or else by inversion.

        A mixture lies above f, as (Σₖ uₖφₖ)² ≤ ‖u‖₁·Σₖ |uₖ|·φₖ² for each column u of the factor.
        """
        gaussians, lengths = self.gaussians, np.abs(self.factor)
        envelope = lengths @ lengths.sum(axis=0) + np.exp(self.log_mixture)
        found, count = [np.empty((0, len(low)))], 0
        is_diagonal = np.count_nonzero(self.covariances) == self.means.size
        # A try costs about one term per feature, and an inversion about ten per pair of features.
        if is_diagonal and envelope.sum() > 5 * self.means.size:
            terms, levels = self.expanded(), rng.uniform(size=(n, len(low)))
            found += [terms.drawn_at(levels[b], low, high) for b in blocks_for(n, terms.gaussians)]
            return np.concatenate(found)
        if envelope.sum() > _MOST_TRIES:
            raise ValueError("Too little of this density lies within its bounds to sample it.")
        while count < n:
            tries = int(min(_TRIES_AT_ONCE, 1.2 * (n - count) * envelope.sum() + 16))
            _, X = gaussians.draw(envelope, tries, rng)
            X = X[((low <= X) & (high >= X)).all(axis=1)]
            logs = gaussians.log_densities(X)
            log_ratio = self.log_values(logs) - logsumexp(logs, axis=1, b=envelope)
            found.append(X[rng.uniform(size=len(X)) < np.exp(log_ratio)])
            count += len(found[-1])
        return np.concatenate(found)[:n]
