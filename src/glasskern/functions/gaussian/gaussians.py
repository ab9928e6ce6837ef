"""Many Gaussians at once: their densities, products, conditionals, and integrals over a box."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri, owens_t

from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

_LOG_TWO_PI = np.log(2 * np.pi)
_FAR = 38.0  # The normal tail underflows here.
# A column whose limits leave out less than this does not count as cut.
_NEGLIGIBLE = 1e-10
_SOBOL_POINTS = 2048  # They give about four digits.
# exp(−700) is near the least normal float. Smaller ones are slow to work with.
_LARGEST_SQUARE = 1400


def gaussian_kernel(X: Floats, landmarks: Floats, widths: Floats) -> Floats:
    """exp(−½·Σⱼ (xⱼ − zⱼ)²/widthⱼ²), as rows × landmarks."""
    squares = cdist(X / widths, landmarks / widths, "sqeuclidean")
    return np.exp(-np.minimum(squares, _LARGEST_SQUARE) / 2)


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

    @property
    def size(self) -> int:
        return int(self.means.shape[1])

    @property
    def deviations(self) -> Floats:
        """The standard deviations, k × d."""
        return np.sqrt(np.einsum("kii->ki", self.covariances))

    @cached_property
    def log_coefficients(self) -> Floats:
        """monomials(X) times this is each Gaussian's log density at each row."""
        size, precisions = self.size, np.linalg.inv(self.covariances)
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
        rest = [j for j in range(self.size) if j not in fixed]
        known, others = self.marginal(fixed), self.marginal(rest)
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

    def draw(self, shares: Floats, n: int, rng: np.random.RandomState) -> tuple[Ints, Floats]:
        """Rows of the mixture with these shares, and the Gaussian that gave each."""
        chosen = rng.choice(len(self), n, p=shares / shares.sum())
        roots, noise = np.linalg.cholesky(self.covariances), rng.normal(size=(n, self.size))
        return chosen, self.means[chosen] + np.einsum("kij,kj->ki", roots[chosen], noise)

    def masses(self, low: Floats, high: Floats) -> Floats:
        """Each one's probability of the box.

        Closed-form if the columns are independent, or the box cuts the Gaussian in at most two of
        them. Otherwise a quasi-Monte Carlo rule of fixed points, good to about 1e-4.
        """
        limited = np.flatnonzero(np.isfinite(low) | np.isfinite(high)).tolist()
        own = self.marginal(limited)
        sd = own.deviations
        low, high = (np.clip((end[limited] - own.means) / sd, -_FAR, _FAR) for end in (low, high))
        inside = interval_probability(low, high)
        masses = inside.prod(axis=1)
        correlations = own.covariances / sd[:, :, None] / sd[:, None, :]
        is_dependent = np.count_nonzero(correlations, axis=(1, 2)) > own.size
        cuts = np.sum(inside < 1 - _NEGLIGIBLE, axis=1) * (is_dependent & (inside > 0).all(axis=1))
        for count in np.unique(cuts[cuts > 1]):
            rows = np.flatnonzero(cuts == count)[:, None]
            columns = np.argsort(inside[rows[:, 0]], axis=1)[:, :count]
            among = correlations[rows[:, :, None], columns[:, :, None], columns[:, None, :]]
            rule = _two_columns if count == 2 else _many_columns
            masses[rows[:, 0]] = rule(among, low[rows, columns], high[rows, columns])
        return masses

    def first_moments(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """∫N and ∫x·N over the box. By parts, the second is μ·∫N + Σ·(the flow in by each face)."""
        masses, flows = self.masses(low, high), np.zeros_like(self.means)
        for j, _, heights, face, limits in self._faces(low, high):
            flows[:, j] += heights * face.masses(*limits)
        shifts = np.einsum("kij,kj->ki", self.covariances, flows)
        return masses, self.means * masses[:, None] + shifts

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
    ) -> Iterator[tuple[int, float, Floats, "Gaussians", tuple[Floats, Floats]]]:
        """Each finite face's column and place, the signed density there, and what lies on it."""
        for sign, edges in ((1, low), (-1, high)):
            for j in np.flatnonzero(np.isfinite(edges)).tolist():
                log_heights, face = self.given([j], edges[[j]])
                limits = np.delete(low, j), np.delete(high, j)
                yield j, float(edges[j]), sign * np.exp(log_heights), face, limits


def interval_probability(low: Floats, high: Floats) -> Floats:
    """Φ(high) − Φ(low), taken in the nearer tail so that a far interval keeps its digits."""
    sign = np.where(low > 0, -1.0, 1.0)
    return sign * (ndtr(sign * high) - ndtr(sign * low))


def _two_columns(correlations: Floats, low: Floats, high: Floats) -> Floats:
    """By Owen's T function (D. B. Owen, 1956), at the box's four corners."""
    rho = correlations[:, 0, 1]
    root = np.sqrt(np.maximum(1 - rho**2, 1e-30))

    def below(h: Floats, k: Floats) -> Floats:
        h, k = np.where(h == 0, 1e-100, h), np.where(k == 0, 1e-100, k)
        owen = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
        return (ndtr(h) + ndtr(k) - (h * k < 0)) / 2 - owen

    (a, c), (b, d) = low.T, high.T
    return np.maximum(below(b, d) - below(a, d) - below(b, c) + below(a, c), 0)


def _many_columns(correlations: Floats, low: Floats, high: Floats) -> Floats:
    """Each column given those before it (A. Genz, 1992), averaged over Sobol points."""
    from scipy.stats import qmc

    size = low.shape[1]
    points = qmc.Sobol(size, seed=0).random(_SOBOL_POINTS).T
    roots = np.linalg.cholesky(correlations + 1e-12 * np.eye(size))
    result = np.empty(len(low))
    for rows in row_blocks(len(low), 32):
        drawn, product = np.zeros((len(low[rows]), size, _SOBOL_POINTS)), np.ones(1)
        for j in range(size):
            shift, sd = (roots[rows, j, None, :j] @ drawn[:, :j])[:, 0], roots[rows, j, j, None]
            start = ndtr((low[rows, j, None] - shift) / sd)
            width = ndtr((high[rows, j, None] - shift) / sd) - start
            product = product * width
            if j < size - 1:
                drawn[:, j] = np.clip(ndtri(start + points[j] * width), -_FAR, _FAR)
        result[rows] = product.mean(axis=1)
    return result
