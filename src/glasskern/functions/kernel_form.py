"""The features of the PSD regressors, as functions of an encoded table."""

import numpy as np
from scipy.spatial.distance import cdist

from glasskern.functions.sums import TermSum
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Value, is_increasing

HARMONICS = 6


def gaussian_kernel(X: Floats, landmarks: Floats, widths: Floats) -> Floats:
    """exp(−½·Σⱼ (xⱼ − zⱼ)²/widthⱼ²)"""
    return np.exp(-np.minimum(cdist(X / widths, landmarks / widths, "sqeuclidean"), 1400) / 2)


class KernelFeatures(Value, frozen=True, tag="gaussian"):
    """The Gaussian kernel at each landmark, in the user's units."""

    landmarks: Floats
    widths: Floats

    def _check(self) -> None:
        fits = self.landmarks.ndim == 2 and self.widths.shape == self.landmarks.shape[1:]
        self._require(fits and (self.widths > 0).all(), "each column needs a positive width")

    @property
    def size(self) -> int:
        return len(self.landmarks)

    def __call__(self, X: Floats) -> Floats:
        return gaussian_kernel(X, self.landmarks, self.widths)


class Ranks(Value, frozen=True):
    """The share of the training rows that lie below a value, interpolated between quantiles."""

    values: Floats
    shares: Floats

    def _check(self) -> None:
        fits = self.values.size and self.values.shape == self.shares.shape
        self._require(fits and is_increasing(self.values), "values must increase")

    def waves(self, x: Floats) -> Floats:
        """cos(jπu)/j for j = 1…6, where u is the rank of x."""
        j = np.arange(1, HARMONICS + 1)
        return np.cos(np.pi * np.interp(x, self.values, self.shares)[:, None] * j) / j


class MeanFeatures(Value, frozen=True, tag="mean"):
    """For an additive model's mean m: √(max(m, 0)/unit), 1, and waves in the rank of m."""

    mean: TermSum
    ranks: Ranks
    unit: float

    @property
    def size(self) -> int:
        return 2 + HARMONICS

    def __call__(self, X: Floats) -> Floats:
        mean = self.mean(X)
        root = np.sqrt(np.maximum(mean, 0) / self.unit)
        return np.column_stack([root, np.ones(len(X)), self.ranks.waves(mean)])


class SquaredForm(Value, frozen=True):
    """f(x) = ‖factorᵀ·features(x)‖², which no rounding can make negative."""

    features: KernelFeatures | MeanFeatures
    factor: Floats

    def _check(self) -> None:
        fits = self.factor.ndim == 2 and len(self.factor) == self.features.size
        self._require(fits, "the factor needs one row per feature")

    def __call__(self, X: Floats) -> Floats:
        values = np.empty(len(X))
        for rows in row_blocks(len(X), 16_384):
            values[rows] = np.sum((self.features(X[rows]) @ self.factor) ** 2, axis=1)
        return values
