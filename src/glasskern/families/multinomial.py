"""The multinomial family: a predictor for each class, whose softmax is its probability."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_softmax

from glasskern.families.base import Derivatives, Family
from glasskern.families.binomial import Binomial
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Multinomial(Family):
    """log Σₖ exp(ηₖ) − η_y, for the place y of the row's class."""

    predictors: tuple[str, ...]
    title = "multinomial"
    link = "logit"
    is_shift_invariant = True

    @property
    def per_predictor(self) -> Sequence[Family]:
        """Each class against the rest."""
        return [Binomial(k) for k in range(len(self.predictors))]

    def joint(self, y: Floats, linear: Floats) -> tuple[Derivatives, Callable[[Floats], Floats]]:
        """A row's Hessian is diag(p) − p·pᵀ."""
        logs = log_softmax(linear, axis=0)
        shares, is_own = np.exp(logs), y == np.arange(len(linear))[:, None]
        value = -logs[y.astype(int), np.arange(len(y))]
        derivatives = Derivatives(value, is_own - shares, -shares * np.expm1(logs))
        return derivatives, partial(_hessian_times, shares)


def _hessian_times(shares: Floats, values: Floats) -> Floats:
    return shares * (values - np.sum(shares * values, axis=0))
