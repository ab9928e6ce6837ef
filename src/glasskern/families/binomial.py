"""The binomial family: one class against the rest, with η the log-odds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from glasskern.families.base import Derivatives, Family
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Binomial(Family):
    """log(1 + exp η) − [y = positive]·η"""

    positive: int = 1
    title = "binomial"
    link = "logit"

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        # Written in exp(−|η|), which cannot overflow and keeps tiny losses exact.
        odds = np.exp(-np.abs(linear))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        sign = 2.0 * (y == self.positive) - 1
        margin = sign * linear
        value = np.log1p(odds) - np.minimum(margin, 0)
        return Derivatives(value, sign * np.where(margin > 0, rarer, likelier), rarer * likelier)

    def outcome(self, y: Floats) -> Floats:
        return 1.0 * (y == self.positive)

    def linear_at(self, mean: float) -> float:
        return float(logit(mean))
