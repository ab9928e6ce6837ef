"""The baseline: an intercept for each period of a `PersonPeriodFamily`.

Those are a survival model's baseline hazard, or the log-odds at the cuts between ordered classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms.base import Covariate, MainEffect, Nodes, Prior
from glasskern.gam.terms.curve import Smooth
from glasskern.gam.terms.kernels import Component
from glasskern.runtime.values import Ints

# All but free, as in Cox's model and the ordered logit. Where the columns part many classes
# sharply, the thresholds lie hundreds apart.
_INTERCEPTS = Component("baseline", start=400.0, is_fixed=True)


@dataclass(frozen=True, kw_only=True)
class Baseline(Smooth):
    """Its `values` are the periods' starts, each with its share in an average over the periods.

    If effects are `proportional`, none pairs with it. Nor does the column of any `strata`.
    """

    proportional: bool = False
    joins_triples: bool = False
    strata: int | None = None
    varies_by_period = True
    varies_by_group = False

    def nodes(self, max_knots: int) -> Nodes:
        assert self.values is not None
        starts = self.values.values
        return Nodes(NumberAxis(starts, stepped=True), np.linspace(0, 1, len(starts)))

    def coarse_nodes(self, covariate: Covariate, most_knots: int) -> Ints:
        return np.arange(covariate.axis.size)

    def prior(self, covariate: Covariate) -> Prior:
        functions = super().prior(covariate).functions
        assert functions is not None
        return Prior(functions, (_INTERCEPTS,), np.ones((1, functions.shape[1])))

    @property
    def barred_columns(self) -> frozenset[int]:
        return frozenset(() if self.strata is None else [self.strata])

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        if any(each.column == self.strata for each in others):
            return "holds the strata, which have their own baselines already"
        if self.proportional:
            return "is an effect that changes, which proportional=True forbids"
        is_allowed = len(others) < 2 or self.joins_triples
        return None if is_allowed else "holds the time, which joins only pairs"
