"""The Tweedie family, with the variance φ·μᵖ: sums of a Poisson number of gamma amounts."""

from dataclasses import dataclass
from typing import Self

from scipy.special import powm1

from glasskern.families.gamma import Gamma
from glasskern.families.poisson import Poisson
from glasskern.families.power_variance import PowerVarianceFamily
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Tweedie(PowerVarianceFamily):
    """y^(2 − p)/((1 − p)·(2 − p)) − y·μ^(1 − p)/(1 − p) + μ^(2 − p)/(2 − p)"""

    power: float
    title = "Tweedie"
    takes_power = True

    @classmethod
    def of(cls, power: float, dispersion: float | None) -> Self:
        return cls(power)

    @property
    def variance_power(self) -> float:
        return self.power

    def loss_at_unit_mean(self, ratio: Floats) -> Floats:
        p = self.power
        if p in (1, 2):  # The limits of the formula below.
            return (Poisson() if p == 1 else Gamma()).loss_at_unit_mean(ratio)
        return (powm1(ratio, 2 - p) - (2 - p) * (ratio - 1)) / ((1 - p) * (2 - p))


FAMILY = Tweedie
