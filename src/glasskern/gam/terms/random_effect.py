"""Random effects: for each group of dependent rows a shrunk intercept, and any slopes and curves.

They are like mgcv's bs="re" and bs="fs". All coefficients are independent under the prior. A slope
is correlated with the intercept by an *offset* in its function: the groups' lines b₀ + b₁·(x − c)
differ least at x = c, and with the two variances that gives every covariance matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from glasskern.gam.terms import kernels
from glasskern.gam.terms.base import Covariate, MainEffect, Prior, Shape
from glasskern.gam.terms.basis import Margin, TermBasis
from glasskern.gam.terms.factor import Factor, indicators
from glasskern.gam.terms.kernels import Component
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column

# From less, curves would first take up the groups' differences, and be slow to let go.
_FIRST_VARIANCE = 0.5
# In a smaller group, the left-out residuals are so alike that each gives the others' size away.
_LEAST_ROWS_FOR_SPREAD = 10


class RandomEffect(Factor):
    """Unlike a factor's, its effects are not centred: a new group is an average one."""

    has_clusters = is_absorbed = True

    @classmethod
    def for_column(cls, place: int, column: Column, shape: Shape) -> Self | None:
        return super().for_column(place, column, shape) if column.is_group else None

    def prior(self, covariate: Covariate) -> Prior:
        is_used = covariate.is_reached.copy()
        is_used[self.n_levels] = False  # Groups past the limit share the node of new ones.
        # Each grouping's variance is a kind of its own, so that none is drawn towards another.
        return indicators(Component(f"groups {self.column}", start=_FIRST_VARIANCE), is_used)

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        if len(others) > 1 or not others[0].varies_by_group:
            return (
                "holds a column of groups, which pairs only with one number that is not the time. "
                "Code a choice of two as 0 and 1. For a category, add a column that joins both "
                "labels, and list it in groups"
            )
        if others[0].shape.is_constrained or others[0].awaits_shape:
            return (
                "gives each group its own slope, which could break that column's shape. Drop the "
                "shape or the pair; the shape 'linear' alone is allowed"
            )
        return None

    def clusters(self, covariate: Covariate, positions: Floats) -> tuple[Ints, np.ndarray]:
        """A pooled level or a missing value is no group."""
        return positions.astype(np.intp), positions < self.n_levels

    def may_explain_spread(self, n_rows: int) -> bool:
        return n_rows >= _LEAST_ROWS_FOR_SPREAD * self.n_levels


def fineness(groups: Covariate) -> tuple[int, int]:
    """Less for a grouping in which another is nested. The order of the columns breaks no tie."""
    return groups.n_reached_levels, groups.seed


@dataclass(frozen=True, eq=False)
class RandomSlope(TermBasis):
    """Indicators of the groups, times a few functions of a number: its line, and any waves.

    Over the training rows, each function has the variance 1, and its mean in `offsets`. The line
    rises by 1 over a `run` of the number. A cycle has no line, and so no run.
    """

    offsets: Floats
    run: float | None

    @classmethod
    def along(
        cls, groups: Margin, number: Margin, line: Floats | None, n_waves: int
    ) -> "RandomSlope":
        """`number` has the nodes, and `line` has the values of its column's knots."""
        covariate, groups_at = number.covariate, groups.covariate
        own = np.intersect1d(number.nodes[number.nodes < covariate.n_ordinary], covariate.free)
        hats = covariate.effect.hats(covariate, number.nodes, own)
        gram = covariate.gram(number.refined(hats)) / covariate.weights.sum()
        functions, priors, flat, run = [], {}, np.eye(len(own)), None
        if line is not None:
            unit = (line[own] - line[0]) / np.ptp(line)
            unit -= np.average(unit, weights=gram.sum(axis=0))
            deviation = np.sqrt(unit @ gram @ unit)
            functions, priors["slopes"] = [unit / deviation], np.ones(1)
            flat, run = kernels.without_line(gram, unit), float(deviation * np.ptp(line))
        if n_waves := min(n_waves, len(own) - 1 - len(functions)):
            smooth = kernels.mixture(covariate.kernels(own, gram))
            variances, waves = kernels.eigenfunctions(flat @ smooth @ flat.T, gram)
            functions += list(waves.T[:n_waves])
            priors["curves"] = variances[:n_waves] / variances[:n_waves].sum()
        is_group = groups_at.is_reached & (groups.nodes < groups_at.n_own_levels)
        loadings = [np.outer(is_group, each).ravel() for each in block_diag(*priors.values())]
        names = (f"{kind} {groups.place} {number.place}" for kind in priors)
        margins = groups, replace(number, functions=hats @ np.transpose(functions))
        offsets = np.zeros(len(functions))
        return cls(margins, tuple(map(Component, names)), np.array(loadings), offsets, run)

    @cached_property
    def shares(self) -> Floats:
        """Components × functions: the loadings that each group has."""
        shares: Floats = self.loadings.reshape(-1, *self.counts).max(axis=1)
        return shares

    @property
    def centred_functions(self) -> Floats:
        assert self.margins[1].functions is not None
        return self.margins[1].functions - self.offsets

    def with_offsets(self, offsets: Floats) -> Self:
        number = replace(self.margins[1], functions=self.centred_functions + offsets)
        return replace(self, margins=(self.margins[0], number), offsets=offsets)
