"""A PSD form in the roots of Gaussians, which is also a signed sum of Gaussians."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.runtime.values import Floats, Value

# Pairs that hold less than this share of the mass in all are left out of the sum.
_NEGLIGIBLE = 1e-13


@dataclass(frozen=True)
class SignedSum:
    """Σₖ weightsₖ·Nₖ(x)"""

    weights: Floats
    gaussians: Gaussians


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
        mass = terms.weights @ terms.gaussians.masses(low, high)
        if not mass > 1e-12 * np.abs(terms.weights).sum():
            raise ValueError("The density has next to no mass there, within its bounds.")
        log_mixture = self.log_mixture - np.log(mass)
        return GaussianForm(self.means, self.covariances, self.factor / np.sqrt(mass), log_mixture)
