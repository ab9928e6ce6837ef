"""The zero-truncated Poisson and negative binomial family: the counts beyond a hurdle."""

from dataclasses import dataclass

import numpy as np

from glasskern.families.base import LARGEST_FITTED_LOG, Derivatives, LogLinkFamily
from glasskern.families.negative_binomial import NegativeBinomial
from glasskern.families.poisson import Poisson
from glasskern.functions.laws.counts import positive_moments, rate_behind
from glasskern.model.heads.outcome import VarianceName
from glasskern.runtime.values import Floats

MOST_TRUNCATION = 1.0
"""With a larger a the loss is not convex. At 1 it serves for the mean of any count all the same."""


@dataclass(frozen=True)
class TruncatedCounts(LogLinkFamily):
    """The negative binomial loss, plus log P(y > 0), plus log 4 so that it is never negative.

    η is the log of the mean λ that the count would have with its zeros, and λ + aλ² that count's
    variance. φ takes up any variance that a leaves.
    """

    overdispersion: float = 0.0
    title = "truncated count"
    # Its mean is not exp(η), so no shift of η would balance its total.
    has_dispersion = is_count = is_truncated = is_canonical = True

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        within, a = np.clip(linear, -LARGEST_FITTED_LOG, LARGEST_FITTED_LOG), self.overdispersion
        rate = np.exp(within)
        mean, variance = positive_moments(rate, a)
        residual = (y - mean) / (1 + a * rate)
        whole = (NegativeBinomial(a) if a else Poisson())(y, within).value
        value = whole + np.log(4 * rate / mean) + residual * (within - linear)
        curvature = (variance / (1 + a * rate) + residual * a * rate) / (1 + a * rate)
        return Derivatives(np.maximum(value, 0), residual, np.maximum(curvature, 0))

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        """As the whole count's, which is exact at both ends of a's range, and close between."""
        return NegativeBinomial(self.overdispersion).information(residual, curvature, weights)

    def linear_at(self, mean: float) -> float:
        return float(np.log(rate_behind(np.array([mean]), self.overdispersion)[0]))

    def mean_at(self, linear: Floats) -> Floats:
        return positive_moments(super().mean_at(linear), self.overdispersion)[0]

    @property
    def variance_function(self) -> tuple[VarianceName, float]:
        return "negative binomial" if self.overdispersion else "power", 1.0

    def shown_dispersion(self, dispersion: float) -> float:
        return self.overdispersion or dispersion

    def least_dispersion(self, is_whole: bool) -> float:
        return 1.0

    def dispersion_weights(self, information: Floats, dispersion: float) -> Floats:
        return Poisson().dispersion_weights(information, dispersion)
