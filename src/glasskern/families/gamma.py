"""The gamma family, for positive amounts whose noise grows in proportion to their mean."""

from dataclasses import dataclass

import numpy as np

from glasskern.families.base import Derivatives
from glasskern.families.power_variance import PowerVarianceFamily
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Gamma(PowerVarianceFamily):
    """(y − μ)/μ − log(y/μ)"""

    title = "gamma"

    @property
    def variance_power(self) -> float:
        return 2

    def loss_at_unit_mean(self, ratio: Floats) -> Floats:
        return (ratio - 1) - np.log(ratio)


@dataclass(frozen=True)
class RobustGamma(Gamma):
    """The gamma loss while y/μ ≤ `most`. So μ is the mean of y, with y held to `most` times μ.

    Its curvature and its units follow the same reasons as those of `Huber`. A row's information
    is its weight times the `efficiency`, the square of the loss's mean curvature.
    """

    typical: float
    most: float
    efficiency: float = 1.0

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
        return self.efficiency * weights


FAMILY = Gamma
