"""Many Gaussians at once, and their closed-form calculus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glasskern.functions.gaussian.boxes import box_probabilities
from glasskern.runtime.values import Floats, Ints

_LOG_TWO_PI = np.log(2 * np.pi)


def monomials(X: Floats) -> Floats:
    """1, each xᵢ, and each xᵢxⱼ with i ≤ j. A Gaussian's log density is linear in these."""
    first, second = np.triu_indices(X.shape[1])
    return np.column_stack([np.ones(len(X)), X, X[:, first] * X[:, second]])


@dataclass(frozen=True)
class Gaussians:
    """Means, k × d, and covariances, k × d × d."""

    means: Floats
    covariances: Floats

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, chosen: Ints | slice) -> "Gaussians":
        return Gaussians(self.means[chosen], self.covariances[chosen])

    @classmethod
    def joined(cls, groups: Sequence["Gaussians"]) -> "Gaussians":
        means, covariances = [g.means for g in groups], [g.covariances for g in groups]
        return cls(np.concatenate(means), np.concatenate(covariances))

    @cached_property
    def log_coefficients(self) -> Floats:
        """monomials(X) times this is each Gaussian's log density at each row."""
        size = self.means.shape[1]
        precisions = np.linalg.inv(self.covariances)
        linear = np.einsum("kij,kj->ki", precisions, self.means)
        constant = self._log_determinants + size * _LOG_TWO_PI + np.sum(linear * self.means, axis=1)
        first, second = np.triu_indices(size)
        quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        return np.column_stack([-constant / 2, linear, quadratic]).T

    @cached_property
    def _log_determinants(self) -> Floats:
        return np.linalg.slogdet(self.covariances)[1]

    def log_densities(self, X: Floats) -> Floats:
        return monomials(X) @ self.log_coefficients

    def marginal(self, columns: Sequence[int]) -> "Gaussians":
        kept = list(columns)
        return Gaussians(self.means[:, kept], self.covariances[:, kept][:, :, kept])

    def given(self, columns: Sequence[int], values: Floats) -> tuple[Floats, "Gaussians"]:
        """Each one's log density of these values, and the other columns given them."""
        fixed = list(columns)
        rest = [j for j in range(self.means.shape[1]) if j not in fixed]
        known = self.marginal(fixed)
        others = self.marginal(rest)
        across = self.covariances[:, fixed][:, :, rest]
        slopes = np.linalg.solve(known.covariances, across)
        means = others.means + np.einsum("ki,kij->kj", values - known.means, slopes)
        covariances = others.covariances - across.transpose(0, 2, 1) @ slopes
        return known.log_densities(values[None])[0], Gaussians(means, covariances)

    def root_products(self, first: Ints, second: Ints) -> tuple[Floats, "Gaussians"]:
        """√(NₖNₗ) is a multiple of a Gaussian. Return the log of that overlap, and the Gaussian."""
        left, right = self[first], self[second]
        average, apart = (left.covariances + right.covariances) / 2, right.means - left.means
        gain = left.covariances @ (inverse := np.linalg.inv(average))
        covariances = gain @ right.covariances
        sizes = (self._log_determinants[first] + self._log_determinants[second]) / 2
        distances = np.einsum("ki,kij,kj->k", apart, inverse, apart)
        log_overlaps = (sizes - np.linalg.slogdet(average)[1]) / 2 - distances / 8
        means = left.means + np.einsum("kij,kj->ki", gain, apart) / 2
        return log_overlaps, Gaussians(means, (covariances + covariances.transpose(0, 2, 1)) / 2)

    def masses(self, low: Floats, high: Floats) -> Floats:
        """Each one's probability of the box."""
        cut = np.flatnonzero(np.isfinite(low) | np.isfinite(high))
        marginal = self.marginal(cut.tolist())
        return box_probabilities(
            marginal.covariances, low[cut] - marginal.means, high[cut] - marginal.means
        )

    def first_moments(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """∫N and ∫x·N over the box. By parts, the second is μ·∫N + Σ·(the flow in by each face)."""
        masses, flows = self.masses(low, high), np.zeros_like(self.means)
        for j, _, heights, face, limits in self._faces(low, high):
            flows[:, j] += heights * face.masses(*limits)
        return masses, self.means * masses[:, None] + np.einsum(
            "kij,kj->ki", self.covariances, flows
        )

    def moments(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """∫N, ∫x·N and ∫xxᵀ·N over the box; the last by parts again."""
        masses, first = self.first_moments(low, high)
        flows = masses[:, None, None] * np.eye(len(low))
        for j, edge, heights, face, limits in self._faces(low, high):
            on_face, along_face = face.first_moments(*limits)
            flows[:, j] += heights[:, None] * np.insert(along_face, j, edge * on_face, axis=1)
        return masses, first, self.means[:, :, None] * first[:, None] + self.covariances @ flows

    def _faces(
        self, low: Floats, high: Floats
    ) -> list[tuple[int, float, Floats, "Gaussians", tuple[Floats, Floats]]]:
        """Each finite face's column and place, the signed density there, and what lies on it."""
        faces = []
        for sign, edges in ((1, low), (-1, high)):
            for j in np.flatnonzero(np.isfinite(edges)).tolist():
                log_heights, face = self.given([j], edges[[j]])
                limits = np.delete(low, j), np.delete(high, j)
                faces.append((j, float(edges[j]), sign * np.exp(log_heights), face, limits))
        return faces
