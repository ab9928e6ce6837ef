"""Families whose target is reached period by period: intervals of time, or cuts between classes.

Each period has an intercept of its own, and together those are the *baseline*. A row's loss is a
sum over its person-periods, each a row of a plain GLM. They are made anew in each pass, never kept.
"""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from glasskern.families.base import Derivatives, Family
from glasskern.runtime.values import Floats, Ints


class PersonPeriods(NamedTuple):
    """For each one: the place of its row, its period, and its target in the `period_family`."""

    owners: Ints
    periods: Ints
    y: Floats


class Coupling(NamedTuple):
    """A convex loss per unit of weight in the baseline alone, with its derivatives there."""

    value: float
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class PersonPeriodFamily(Family):
    """A fit starts from `baseline`. `shares` say how much each period counts in an average."""

    baseline: Floats = field(kw_only=True)
    shares: Floats = field(kw_only=True)
    periods_per_row: float = field(kw_only=True)
    period_family: ClassVar[Family]

    def person_periods(self, y: Floats) -> PersonPeriods:
        raise NotImplementedError

    def coupling(self, baseline: Floats) -> Coupling | None:
        """What the loss holds besides its person-periods."""
        return None

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        """The sums over each row's periods, with the baseline held where it starts."""
        owners, periods, own = self.person_periods(y)
        of_periods = self.period_family(own, linear[owners] + self.baseline[periods])
        return Derivatives(
            *(np.bincount(owners, each, len(y)).astype(float) for each in of_periods)
        )

    def linear_at(self, mean: float) -> float:
        """The baseline that a fit starts from is already right for a model without terms."""
        return 0.0
