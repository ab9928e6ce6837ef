"""Families in which no row can pull harder than a bound, as in Huber's M-estimators.

Past the bound a loss goes on along its tangent, so it stays convex. Its curvature there is that of
iteratively reweighted least squares, which steers the steps better than the true 0 would. A mean
or a standard deviation of y would be as wild as its wildest row, so each is given its own units.
"""

from dataclasses import dataclass

import numpy as np

from glasskern.families.base import Derivatives
from glasskern.families.gamma import Gamma
from glasskern.families.gaussian import Gaussian
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Huber(Gaussian):
    """½·r² while |r| ≤ 1, and then |r| − ½, for the residual r in units of the `threshold`."""

    centre: float
    threshold: float
    title = "Huber"
    is_quadratic = False

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        residual = y - linear
        held = np.clip(residual, -1, 1)
        return Derivatives(held * (residual - held / 2), held, 1 / np.maximum(np.abs(residual), 1))

    def outcome(self, y: Floats) -> Floats:
        return np.clip(y, -1, 1)

    def standardisation(self, mean: float, deviation: float) -> tuple[float, float]:
        return self.centre, self.threshold

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        """The precision, which is all of the curvature within the threshold."""
        return np.maximum(curvature, np.abs(residual))


@dataclass(frozen=True)
class RobustGamma(Gamma):
    """The gamma loss while y/μ ≤ `most`. So μ is the mean of y, with y held to `most` times μ."""

    typical: float
    most: float

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        logs = np.log(y) - linear
        beyond = np.maximum(logs - np.log(self.most), 0)
        held = np.exp(logs - beyond)
        value = (held - 1) - (logs - beyond) + (self.most - 1) * beyond
        return Derivatives(np.maximum(value, 0), held - 1, held / (1 + beyond))

    def outcome(self, y: Floats) -> Floats:
        return np.minimum(y, self.most)

    def standardisation(self, mean: float, deviation: float) -> tuple[float, float]:
        return 0.0, self.typical

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        return weights
