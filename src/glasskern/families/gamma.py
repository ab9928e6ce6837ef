"""The gamma family, for positive amounts whose noise grows in proportion to their mean."""

from dataclasses import dataclass

import numpy as np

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


FAMILY = Gamma
