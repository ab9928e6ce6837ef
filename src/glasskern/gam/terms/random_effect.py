"""A random effect: a shrunk intercept for each group of dependent rows, as in mgcv's bs="re"."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from glasskern.gam.terms.base import Covariate, MainEffect, Prior, Shape
from glasskern.gam.terms.factor import Factor, indicators
from glasskern.gam.terms.kernels import Component
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column

# From less, curves would first take up the groups' differences, and be slow to let go.
_GROUPS = Component("groups", start=0.5)
# In a smaller group, the left-out residuals are so alike that each gives the others' size away.
_LEAST_ROWS_FOR_SPREAD = 10


class RandomEffect(Factor):
    """Unlike a factor's, its effects are not centred: a new group is an average one."""

    has_clusters = is_absorbed = True
    is_centred = False

    @classmethod
    def for_column(cls, place: int, column: Column, shape: Shape) -> Self | None:
        return super().for_column(place, column, shape) if column.is_group else None

    def prior(self, covariate: Covariate) -> Prior:
        is_used = covariate.is_reached.copy()
        is_used[self.n_levels] = False  # Groups past the limit share the node of new ones.
        return indicators(_GROUPS, is_used)

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        return "holds the column of groups, which joins no interaction"

    def clusters(self, covariate: Covariate, positions: Floats) -> tuple[Ints, np.ndarray]:
        """A pooled level or a missing value is no group."""
        return positions.astype(np.intp), positions < self.n_levels

    def may_explain_spread(self, n_rows: int) -> bool:
        return n_rows >= _LEAST_ROWS_FOR_SPREAD * self.n_levels
