"""The Poisson family, for counts. Its φ is estimated too, since counts are often overdispersed."""

from dataclasses import dataclass

from scipy.special import xlogy

from glasskern.families.power_variance import PowerVarianceFamily
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Poisson(PowerVarianceFamily):
    """y·log(y/μ) − (y − μ)"""

    title = "Poisson"
    is_canonical = is_count = True

    def loss_at_unit_mean(self, ratio: Floats) -> Floats:
        return xlogy(ratio, ratio) - (ratio - 1)


FAMILY = Poisson
