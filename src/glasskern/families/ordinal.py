"""Ordered classes, by cumulative logits (McCullagh, 1980): P(y > k) = σ(η + aₖ) at each cut k.

A class has the probability σ(u) − σ(v) for the log-odds u and v at the cuts below and above it.
That is σ(u)·σ(−v)·(1 − exp(v − u)): two binomial rows, and a factor in the baseline a alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glasskern.families.binomial import Binomial
from glasskern.families.person_periods import Coupling, PersonPeriodFamily, PersonPeriods
from glasskern.runtime.values import Floats


@dataclass(frozen=True, eq=False)
class Ordinal(PersonPeriodFamily):
    """y is a class's place in the order. Every class has some of the weight."""

    class_shares: Floats
    title = "ordered logit"
    link = "logit"
    period_family = Binomial()

    @classmethod
    def of_classes(cls, weights: Floats) -> Self:
        shares = weights / weights.sum()
        below, above = np.cumsum(shares)[:-1], np.cumsum(shares[::-1])[-2::-1]
        beside = shares[:-1] + shares[1:]
        return cls(
            shares,
            baseline=np.log(above / below),
            shares=beside / beside.sum(),
            periods_per_row=float(beside.sum()),
        )

    def person_periods(self, y: Floats) -> PersonPeriods:
        """A row has passed the cut below its class, and failed the one above it."""
        passed, failed = np.flatnonzero(y > 0), np.flatnonzero(y < len(self.baseline))
        periods = np.concatenate([y[passed] - 1, y[failed]]).astype(np.uint8)
        outcomes = np.repeat([1.0, 0.0], [len(passed), len(failed)])
        return PersonPeriods(np.concatenate([passed, failed]).astype(np.uint32), periods, outcomes)

    def coupling(self, baseline: Floats) -> Coupling:
        """−Σ share·log(1 − exp(−width)) over the inner classes. Crossed cuts cost infinity."""
        differences = -np.diff(np.eye(len(baseline)), axis=0)
        widths, shares = differences @ baseline, self.class_shares[1:-1]
        if not (widths > 0).all():
            return Coupling(np.inf, np.zeros(len(baseline)), np.eye(len(baseline)))
        inside = -np.expm1(-widths)
        odds = np.exp(-widths) / inside
        hessian = (differences.T * (shares * odds / inside)) @ differences
        return Coupling(float(-shares @ np.log(inside)), -(shares * odds) @ differences, hessian)
