"""The rows that a density is fitted to, in standard units."""

from dataclasses import dataclass, replace

import numpy as np

from glasskern.psd.standard_units import centre_and_scale, snapped, standardised
from glasskern.rows.weights import design_effect
from glasskern.runtime.values import Floats, Ints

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
