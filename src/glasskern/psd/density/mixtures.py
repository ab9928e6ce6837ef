"""A density's rows in standard units, and the Gaussian mixtures that give its learned features.

scikit-learn's mixtures take no weights, and do not shrink their covariances.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.cluster import kmeans_plusplus

from glasskern.functions.gaussian.gaussians import Gaussians, monomials
from glasskern.psd.standard_units import centre_and_scale, snapped, standardised
from glasskern.rows.weights import design_effect
from glasskern.runtime.values import Floats, Ints

# EM stops after so many steps, or at a gain of so many nats a row. The convex step does the rest.
_MAX_STEPS, _SMALL_GAIN = 100, 3e-4
# Keeps a component's covariance invertible where its rows lie in a plane.
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class StandardPoints:
    """Z = (X − centre)/scale. `steps` is each column's rounding step, or 0 if values seldom repeat.

    The weights sum to the effective number of rows.
    """

    Z: Floats
    weights: Floats
    centre: Floats
    scale: Floats
    steps: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, X: Floats, weights: Floats, low: Floats, high: Floats) -> "StandardPoints":
        centre, scale = centre_and_scale(X, weights)
        scale = np.where(scale > 0, scale, 1e-6 * np.where(centre == 0, 1, np.abs(centre)))
        Z, low, high = (standardised(each, centre, scale) for each in (X, low, high))
        steps = np.array([_rounding_step(z) for z in Z.T])
        return cls(Z, snapped(weights / design_effect(weights)), centre, scale, steps, low, high)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())

    @property
    def least_variance(self) -> Floats:
        return _LEAST_VARIANCE + (0.3 * self.steps) ** 2

    def rows(self, chosen: Ints) -> "StandardPoints":
        return replace(self, Z=self.Z[chosen], weights=self.weights[chosen])

    def unrounded(self, rng: np.random.RandomState) -> "StandardPoints":
        """Spread each tied value evenly over its step, or the fit would be a row of spikes."""
        if not self.steps.any():
            return self
        start = np.maximum(self.Z - self.steps / 2, self.low)
        stop = np.minimum(self.Z + self.steps / 2, self.high)
        return replace(self, Z=start + rng.uniform(size=self.Z.shape) * (stop - start))


def _rounding_step(z: Floats) -> float:
    distinct = np.unique(z)
    if len(distinct) == 1:
        return 1.0
    return float(np.median(np.diff(distinct))) if len(distinct) < 0.9 * len(z) else 0.0


@dataclass(frozen=True)
class Mixture:
    shares: Floats
    gaussians: Gaussians

    def log_density(self, Z: Floats) -> Floats:
        return logsumexp(self.gaussians.log_densities(Z) + np.log(self.shares), axis=1)


def fit_mixture(points: StandardPoints, size: int, seed: int) -> Mixture:
    """EM from k-means++ seeds."""
    Z, weights, size = points.Z, points.weights, min(size, len(points.Z))
    terms = monomials(Z)
    weighted = terms * weights[:, None]
    seeds = kmeans_plusplus(Z, size, sample_weight=weights, random_state=seed)[0]
    memberships = np.eye(size)[:, cdist(Z, seeds).argmin(axis=1)]
    last = -np.inf
    for _ in range(_MAX_STEPS):
        mixture = _from_sums(memberships @ weighted, points.least_variance)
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
