"""Terms of a table's density: each a Gaussian in the scores, times shares for every column.

A term takes in a row's cells one by one, each an exact score or an interval of them. After an
interval, the other scores are replaced by the Gaussian of the same mean and covariance (Mendell and
Elston, 1974). So a mass is exact with at most one interval, and all masses add up to 1 in any case.
"""

import math
from collections.abc import Sequence

import numpy as np

from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.functions.table.axis import Cells
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints, Value

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# Across a narrower interval, the density is a parabola to ten digits.
_NARROW = 1e-2
# The normal tail underflows a little further out.
_FAR = 35.0


class Terms(Value, frozen=True):
    """`shares` holds terms × states for each column. Every term has a mass of 1."""

    means: Floats
    covariances: Floats
    shares: tuple[Floats, ...]

    def _check(self) -> None:
        self._require(self.means.ndim == 2, "sizes must agree")
        count, size = self.means.shape
        self._require(self.covariances.shape == (count, size, size), "sizes must agree")
        self._require(all(s.ndim == 2 and len(s) == count for s in self.shares), "bad shares")
        self._require(all((s > 0).all() for s in self.shares), "shares must be positive")

    def __len__(self) -> int:
        return len(self.means)

    @classmethod
    def joined(cls, groups: Sequence["Terms"]) -> "Terms":
        shares = zip(*(group.shares for group in groups), strict=True)
        both = Gaussians.joined([group.gaussians for group in groups])
        return cls(both.means, both.covariances, tuple(map(np.concatenate, shares)))

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, self.covariances)

    def log_shares(self, states: Ints) -> Floats:
        """Rows × terms: the log of the product of the shares of each row's states."""
        total = np.zeros((len(states), len(self)))
        for shares, own in zip(self.shares, states.T, strict=True):
            total += np.vstack([np.log(shares.T), np.zeros(len(self))])[own]  # −1 takes the 0.
        return total

    def given(self, rows: Cells, wanted: Sequence[int] = ()) -> tuple[Floats, Floats, Floats]:
        """What `filtered` gives, with the states' shares in the masses."""
        log_masses, means, covariances = filtered(
            self.means, self.covariances, rows.low, rows.high, np.array(wanted, np.int64)
        )
        return log_masses + self.log_shares(rows.states), means, covariances

    def root_products(self, first: Ints, second: Ints) -> tuple[Floats, "Terms"]:
        """√(pₖpₗ) is a multiple of a term. Return the log of that overlap, and the term."""
        log_overlaps, gaussians = self.gaussians.root_products(first, second)
        roots = [np.sqrt(each[first] * each[second]) for each in self.shares]
        log_overlaps = log_overlaps + sum(np.log(each.sum(axis=1)) for each in roots)
        shares = tuple(each / each.sum(axis=1, keepdims=True) for each in roots)
        return log_overlaps, Terms(gaussians.means, gaussians.covariances, shares)


@compiled
def _truncated(a: float, b: float) -> tuple[float, float, float]:
    """The log mass, the mean and the variance of a standard normal within (a, b)."""
    sign = 1.0
    if a + b > 0:  # The lower tail keeps its digits.
        a, b, sign = -b, -a, -1.0
    width, middle = b - a, (a + b) / 2
    if width * max(1.0, -middle) < _NARROW:
        mass = width * (1 + width**2 * (middle**2 - 1) / 24)
        log_mass = math.log(mass) - middle**2 / 2 - _LOG_ROOT_TWO_PI
        return log_mass, sign * middle * (1 - width**2 / 12), width**2 / 12
    if b < -_FAR:
        mass = math.expm1(width * middle) / b
        return math.log(mass) - b**2 / 2 - _LOG_ROOT_TWO_PI, sign * b, 0.0
    a = max(a, -2 * _FAR)
    mass = (math.erfc(-b / math.sqrt(2)) - math.erfc(-a / math.sqrt(2))) / 2
    at_a = math.exp(-(a**2) / 2 - _LOG_ROOT_TWO_PI) / mass
    at_b = math.exp(-(b**2) / 2 - _LOG_ROOT_TWO_PI) / mass
    mean = at_a - at_b
    return math.log(mass), sign * mean, min(max(1 + a * at_a - b * at_b - mean**2, 0.0), 1.0)


@compiled
def _take_in(
    mean: Floats, covariance: Floats, order: Ints, n_known: int, low: Floats, high: Floats
) -> float:
    """The log mass of the first cells in `order`. The lower triangle then holds the rest's law."""
    total = 0.0
    for j in range(n_known):
        sd = math.sqrt(covariance[j, j])
        a, b = (low[order[j]] - mean[j]) / sd, (high[order[j]] - mean[j]) / sd
        if low[order[j]] == high[order[j]]:
            log_mass, shift, left = -(a**2) / 2 - _LOG_ROOT_TWO_PI - math.log(sd), a, 0.0
        else:
            log_mass, shift, left = _truncated(a, max(b, np.nextafter(a, np.inf)))
        total += log_mass
        for i in range(j + 1, len(order)):
            mean[i] += covariance[i, j] / sd * shift
            gain = covariance[i, j] / covariance[j, j] * (1 - left)
            for k in range(j + 1, i + 1):
                covariance[i, k] -= gain * covariance[k, j]
    return total


@compiled
def filtered(
    means: Floats, covariances: Floats, low: Floats, high: Floats, wanted: Ints
) -> tuple[Floats, Floats, Floats]:
    """For rows × Gaussians: the log mass, and the mean and covariance of the `wanted` scores.

    Those must be unknown in every row, which is to say from −∞ to ∞.
    """
    (n_rows, size), count = low.shape, len(means)
    log_masses = np.empty((n_rows, count))
    new_means = np.empty((n_rows, count, len(wanted)))
    new_covariances = np.empty((n_rows, count, len(wanted), len(wanted)))
    mean, covariance, places = np.empty(size), np.empty((size, size)), np.empty(size, np.int64)
    for row in range(n_rows):
        n_known = 0
        for is_exact in (True, False):  # Exact scores first, as they cost no accuracy.
            for j in range(size):
                is_known = low[row, j] > -np.inf or high[row, j] < np.inf
                if is_known and (low[row, j] == high[row, j]) == is_exact:
                    places[n_known] = j
                    n_known += 1
        for j in range(len(wanted)):
            places[n_known + j] = wanted[j]
        order = places[: n_known + len(wanted)]
        for t in range(count):
            for i in range(len(order)):
                mean[i] = means[t, order[i]]
                for k in range(i + 1):
                    covariance[i, k] = covariances[t, order[i], order[k]]
            log_masses[row, t] = _take_in(mean, covariance, order, n_known, low[row], high[row])
            for i in range(len(wanted)):
                new_means[row, t, i] = mean[n_known + i]
                for k in range(i + 1):
                    new_covariances[row, t, i, k] = covariance[n_known + i, n_known + k]
                    new_covariances[row, t, k, i] = covariance[n_known + i, n_known + k]
    return log_masses, new_means, new_covariances
