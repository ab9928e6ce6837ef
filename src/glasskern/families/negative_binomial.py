"""The negative binomial family, for counts with the variance μ + aμ². a is the overdispersion."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import xlogy

from glasskern.families.base import LARGEST_FITTED_LOG, Derivatives, LogLinkFamily
from glasskern.model.heads.outcome import VarianceName
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# One pass tries all these values of a, from a plain Poisson to nearly all zeros.
_TRIED = np.geomspace(1e-8, 1e5, 79)
# A smaller relative change of a is not worth another fit.
_SETTLED = 0.02
# The cost of a 0 is all but straight in η, down to a mean of 1/a. With a larger a, a fit would take
# the mean that far down wherever chance left no events.
_MOST_IN_LOSS = 1.0


@dataclass(frozen=True)
class NegativeBinomial(LogLinkFamily):
    """y·log(y/μ) − (y + 1/a)·log((1 + ay)/(1 + aμ))

    An estimate of a that is over `_MOST_IN_LOSS` is held to that in the loss, which is divided by
    the `excess` of the variance that this leaves. That quasi-likelihood is for the same mean.
    """

    overdispersion: float = 1.0
    is_given: bool = False
    excess: float = 1.0
    title = "negative binomial"
    has_overdispersion = True
    is_count = True

    @classmethod
    def of(cls, power: float, dispersion: float | None) -> Self:
        return cls(dispersion or 1.0, is_given=dispersion is not None)

    @property
    def _in_loss(self) -> float:
        return self.overdispersion if self.excess == 1 else _MOST_IN_LOSS

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        within = np.clip(linear, -LARGEST_FITTED_LOG, LARGEST_FITTED_LOG)
        a, mean = self._in_loss, np.exp(within)
        inflation = 1 + a * mean
        residual = (y - mean) / inflation
        # log1p is exact near the optimum, and log where the mean is far too high.
        log_ratio = np.log1p(np.maximum(a * residual, -0.5))
        log_ratio += np.log(np.minimum(2 * (1 + a * y) / inflation, 1))
        value = xlogy(y, y / mean) - (y + 1 / a) * log_ratio + residual * (within - linear)
        found = np.maximum(value, 0), residual, mean * (1 + a * y) / inflation**2
        return Derivatives(*(each / self.excess for each in found))

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        """μ/(1 + aμ)"""
        return curvature / np.maximum(1 + self._in_loss * self.excess * residual / weights, 1e-12)

    @property
    def variance_function(self) -> tuple[VarianceName, float]:
        return "negative binomial", 1.0

    def with_dispersion(self, dispersion: float) -> Self:
        return type(self)(dispersion, is_given=True)

    def as_rates(self, batch: Batch) -> Batch:
        """A rate is no count, so the log of the exposure joins the offset instead."""
        if batch.exposure is None:
            return batch
        offset = np.log(batch.exposure) + (0 if batch.offset is None else batch.offset)
        return replace(batch, offset=offset)

    def shown_dispersion(self, dispersion: float) -> float:
        return self.overdispersion

    @property
    def needs_estimate(self) -> bool:
        return not self.is_given

    def estimation_sums(
        self, y: Floats, linear: Floats, weights: Floats, inflations: Floats | float
    ) -> Floats:
        """Σ k·(y − μ)²/V and Σ k·(y + aμ²)/V at each a, for k = w·μ/(μ + ½). Their means are equal.

        By k, one event at a tiny mean says little. By y in place of μ, so does a row whose exposure
        ended with its event.
        """
        mean, sums = np.exp(linear), np.zeros((2, len(_TRIED)))
        moments = weights / (mean + 0.5) * np.array([inflations * (y - mean) ** 2, y, mean**2])
        for k, a in enumerate(_TRIED):
            squares, counts, squared_means = moments @ (1 / (1 + a * mean))
            sums[:, k] = squares, counts + a * squared_means
        return sums

    def reestimated(self, sums: Floats) -> Self:
        """The a at which the mean squared Pearson residual is 1."""
        means = np.minimum.accumulate(sums[0] / sums[1]) + 1e-300
        a = float(np.exp(np.interp(0, -np.log(means), np.log(_TRIED))))
        if abs(np.log(a / self.overdispersion)) < _SETTLED:
            return self
        excess = np.exp(np.interp(np.log(_MOST_IN_LOSS), np.log(_TRIED), np.log(means)))
        return type(self)(a, excess=max(float(excess), 1.0))


FAMILY = NegativeBinomial
