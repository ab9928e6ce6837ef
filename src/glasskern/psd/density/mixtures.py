"""Gaussian mixtures, whose components are the learned features of a density."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.cluster import kmeans_plusplus

from glasskern.functions.gaussian.gaussians import Gaussians, monomials
from glasskern.runtime.values import Floats

# EM stops after so many steps, or at a gain of so many nats a row. The convex step does the rest.
_MAX_STEPS, _SMALL_GAIN = 100, 3e-4


@dataclass(frozen=True)
class Mixture:
    shares: Floats
    gaussians: Gaussians

    def log_density(self, Z: Floats) -> Floats:
        return logsumexp(self.gaussians.log_densities(Z) + np.log(self.shares), axis=1)


def fit_mixture(
    Z: Floats, weights: Floats, size: int, least_variance: Floats, rng: np.random.RandomState
) -> Mixture:
    """EM from k-means++ seeds, on standardised rows whose weights count rows."""
    terms = monomials(Z)
    weighted = terms * weights[:, None]
    seeds = kmeans_plusplus(Z, size, sample_weight=weights, random_state=rng)[0]
    memberships = np.eye(size)[:, cdist(Z, seeds).argmin(axis=1)]
    last = -np.inf
    for _ in range(_MAX_STEPS):
        mixture = _from_sums(memberships @ weighted, least_variance)
        memberships = mixture.gaussians.log_coefficients.T @ terms.T
        memberships += np.log(mixture.shares)[:, None]
        peak = memberships.max(axis=0)
        memberships -= peak
        # Subnormal numbers would slow every later step down many times.
        np.exp(np.maximum(memberships, -200, out=memberships), out=memberships)
        total = memberships.sum(axis=0)
        memberships /= total
        likelihood = np.average(peak + np.log(total), weights=weights)
        if likelihood - last < _SMALL_GAIN:
            break
        last = likelihood
    return mixture


def _from_sums(sums: Floats, least_variance: Floats) -> Mixture:
    """Each covariance is shrunk by one row's weight towards the mixture's typical variances."""
    size = len(least_variance)
    counts = sums[:, 0] + 1e-6
    means = sums[:, 1 : size + 1] / counts[:, None]
    first, second = np.triu_indices(size)
    scatter = np.empty((len(sums), size, size))
    scatter[:, first, second] = scatter[:, second, first] = sums[:, size + 1 :]
    scatter -= counts[:, None, None] * means[:, :, None] * means[:, None, :]
    variances = np.maximum(np.einsum("kii->ki", scatter) / counts[:, None], 0) + least_variance
    typical = np.exp(counts @ np.log(variances) / counts.sum())
    covariances = (scatter + np.diag(typical)) / (counts + 1)[:, None, None]
    return Mixture(counts / counts.sum(), Gaussians(means, covariances + np.diag(least_variance)))
