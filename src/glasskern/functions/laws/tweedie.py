"""Tweedie's law: the sum of a Poisson number of gamma amounts, which is 0 if there are none.

Its probabilities are series over that number (Dunn and Smyth, 2005). Their terms form a bell, so
where that is wide, every few of them serve for all, as in the trapezoid rule.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from glasskern.functions.laws.base import Law, poisson_draws, variation
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats

# A term that is e to this power of the largest adds nothing.
_NEGLIGIBLE = -30.0
# Terms to a standard deviation of the bell. The sum is then exact to rounding.
_TERMS_PER_DEVIATION = 3
# A Poisson count is all but never so many standard deviations under its mean.
_DEVIATIONS_BELOW = 8
# With more amounts than this in a sum, logs of factorials lose their digits. A gamma law serves.
_MANY = 1e8


@dataclass(frozen=True)
class Tweedie(Law):
    """There are `rate` amounts on average, each with the gamma `shape` (2 − p)/(p − 1)."""

    mean: Floats
    rate: Floats
    shape: float

    @classmethod
    def of(cls, mean: Floats, deviation: Floats, power: float) -> Self:
        rate = variation(mean, deviation) ** -2 / (2 - power)
        return cls(mean, rate, (2 - power) / (power - 1))

    def cdf(self, y: Floats) -> Floats:
        """e^−λ + Σₙ P(n amounts)·P(their sum ≤ y)"""
        rate, scaled = np.minimum(self.rate, _MANY), self._scaled(y)
        # The second factor falls from 1 to 0 within √(λ/shape) terms, which must be met too.
        width = np.sqrt(rate / max(self.shape, 1))
        strides = np.maximum(np.floor(width / _TERMS_PER_DEVIATION), 1)
        counts = np.maximum(np.floor(rate - _DEVIATIONS_BELOW * np.sqrt(rate)), 1)
        found, rows = np.exp(-rate), np.flatnonzero((y > 0) & (self.rate < _MANY))
        while len(rows):
            n = counts[rows]
            logs = n * np.log(rate[rows]) - rate[rows] - special.gammaln(n + 1)
            terms = strides[rows] * np.exp(logs) * special.gammainc(n * self.shape, scaled[rows])
            found[rows] += terms
            counts[rows] += strides[rows]
            rows = rows[(n < rate[rows]) | (terms > np.exp(_NEGLIGIBLE) * found[rows])]
        many = self.rate >= _MANY
        shapes = self.rate[many] * self.shape / (1 + self.shape)
        found[many] = special.gammainc(shapes, scaled[many] / (1 + self.shape))
        return np.where(y < 0, 0, np.minimum(found, 1))

    def below(self, y: Floats) -> Floats:
        return np.where(y > 0, self.cdf(y), 0)

    def log_density(self, y: Floats) -> Floats:
        found, rows = np.where(y == 0, -self.rate, -np.inf), np.flatnonzero(y > 0)
        rate = np.minimum(self.rate[rows], _MANY)
        scaled = np.clip(y[rows] / self.mean[rows] * rate * self.shape, 1e-300, 1e300)
        series = _log_series(np.log(rate) + self.shape * np.log(scaled), self.shape)
        found[rows] = series - rate - scaled - np.log(y[rows])
        return found

    def draw(self, random: np.random.Generator) -> Floats:
        amounts = random.gamma(poisson_draws(random, self.rate) * self.shape)
        return amounts / (self.rate * self.shape) * self.mean

    def _scaled(self, y: Floats) -> Floats:
        """In units of the amounts' scale."""
        return np.maximum(y, 0) / self.mean * self.rate * self.shape


@compiled
def _log_series(logs: Floats, shape: float) -> Floats:
    """log Σₙ zⁿ/(n!·Γ(n·shape)) for each log z, outwards from the largest term."""
    out = np.empty(len(logs))
    for i in range(len(logs)):
        peak = math.exp(min((logs[i] - shape * math.log(shape)) / (1 + shape), 30.0))
        peak = max(np.floor(peak), 1.0)
        stride = max(np.floor(math.sqrt(peak / (1 + shape)) / _TERMS_PER_DEVIATION), 1.0)
        largest, total = _log_term(peak, logs[i], shape), 1.0
        for step in (stride, -stride):
            n, log = peak + step, 0.0
            while n >= 1 and log > _NEGLIGIBLE and abs(n - peak) < 100 * stride:
                log = _log_term(n, logs[i], shape) - largest
                total += math.exp(min(log, 500.0))
                n += step
        out[i] = largest + math.log(total * stride)
    return out


@compiled
def _log_term(n: float, log: float, shape: float) -> float:
    return n * log - math.lgamma(n + 1) - math.lgamma(n * shape)
