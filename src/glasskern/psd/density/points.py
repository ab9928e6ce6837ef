"""The rows that a density is fitted to, in standard units."""

from dataclasses import dataclass, replace

import numpy as np

from glasskern.rows.weights import evidence_scale
from glasskern.runtime.values import Floats, Ints

_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Points:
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
    def of(cls, X: Floats, weights: Floats, low: Floats, high: Floats) -> "Points":
        centre, scale = centre_and_scale(X, weights)
        scale = np.where(scale > 0, scale, 1e-6 * np.where(centre == 0, 1, np.abs(centre)))
        Z, low, high = (standardised(each, centre, scale) for each in (X, low, high))
        steps = np.array([_rounding_step(z) for z in Z.T])
        return cls(Z, snapped(weights * evidence_scale(weights)), centre, scale, steps, low, high)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())

    @property
    def least_variance(self) -> Floats:
        return _LEAST_VARIANCE + (0.3 * self.steps) ** 2

    def rows(self, chosen: Ints) -> "Points":
        return replace(self, Z=self.Z[chosen], weights=self.weights[chosen])

    def unrounded(self, rng: np.random.RandomState) -> "Points":
        """Spread each tied value evenly over its step, or the fit would be a row of spikes."""
        if not self.steps.any():
            return self
        start = np.maximum(self.Z - self.steps / 2, self.low)
        stop = np.minimum(self.Z + self.steps / 2, self.high)
        return replace(self, Z=start + rng.uniform(size=self.Z.shape) * (stop - start))


def centre_and_scale(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, which is exactly 0 for a constant."""
    # Squares of 1e±200 are out of range. Dividing by a power of two changes no digit.
    unit = np.ldexp(0.5, np.frexp(np.abs(X).max(axis=0))[1])
    X = X / unit
    centre = X[0] + np.average(X - X[0], axis=0, weights=weights)
    return centre * unit, np.sqrt(np.average((X - centre) ** 2, axis=0, weights=weights)) * unit


def standardised(X: Floats, centre: Floats, scale: Floats) -> Floats:
    return snapped((X - centre) / scale)


def snapped(values: Floats) -> Floats:
    """Drop the last bits, which depend on the user's units and which a long search magnifies."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2.0**30), exponent - 30)


def _rounding_step(z: Floats) -> float:
    distinct = np.unique(z)
    if len(distinct) == 1:
        return 1.0
    return float(np.median(np.diff(distinct))) if len(distinct) < 0.9 * len(z) else 0.0
