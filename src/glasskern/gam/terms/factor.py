"""A factor: an effect for each level of a category, all shrunk towards their mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glasskern.functions.axes import LevelAxis
from glasskern.gam.terms.base import Covariate, MainEffect, Nodes, Prior, Shape
from glasskern.gam.terms.kernels import LEVELS, MISSING, Component, Kernels, centred, eigenfunctions
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column

# With more, each level has an indicator, which needs no matrix.
_FEW_LEVELS = 32
_OF_LEVELS = Component("merged levels", start=1.0, is_fixed=True)


@dataclass(frozen=True, kw_only=True)
class Factor(MainEffect):
    """If it `is_flag`, its levels are false and true. Ordered levels may have a slope."""

    n_levels: int
    is_flag: bool = False
    needs_values = False

    @classmethod
    def for_column(cls, place: int, column: Column, shape: Shape) -> Self | None:
        if not column.has_levels:
            return None
        is_flag = column.kind == "boolean"
        return cls(place, shape=shape, n_levels=len(column.levels), is_flag=is_flag)

    def nodes(self, max_knots: int) -> Nodes:
        return Nodes(LevelAxis(self.n_levels))

    def kernels(self, gram: Floats, coordinates: Floats | None) -> Kernels:
        return {LEVELS: np.eye(len(gram))}

    def prior(self, covariate: Covariate) -> Prior:
        if len(covariate.free) <= _FEW_LEVELS or self.shape.is_constrained:
            return super().prior(covariate)
        return indicators(LEVELS, covariate.is_reached)

    def hats(self, covariate: Covariate, nodes: Ints, own: Ints) -> Floats:
        """Under a shape, a level without rows lies between its neighbours, or by the nearest."""
        hats = super().hats(covariate, nodes, own)
        levels = own[own < self.n_levels]
        is_empty = (nodes < self.n_levels) & ~covariate.is_reached[nodes]
        if self.shape.is_constrained and is_empty.any():
            for k, unit in enumerate(np.eye(len(levels))):
                hats[is_empty, k] = np.interp(nodes[is_empty], levels, unit)
        return hats

    def shaped_nodes(self, covariate: Covariate) -> tuple[Ints, Floats]:
        levels = np.flatnonzero(covariate.is_reached[: self.n_levels])
        levels = levels if len(levels) else np.zeros(1, int)  # One level has no condition.
        return levels, levels.astype(float)

    @property
    def tells_series_apart(self) -> bool:
        """A flag, such as that of a holiday, does not."""
        return bool(self.n_levels) and not (self.is_flag or self.shape.is_constrained)


@dataclass(frozen=True, kw_only=True)
class MergedFactor(Factor):
    """The levels of each of the `category`'s groups are tied to the first.

    Groups that were chosen by their effects differ even in pure noise, and REML would take that for
    signal. So with a `level_variance` σ², a group of m levels has the fixed prior variance σ²/m,
    and is shrunk as far as its levels were.
    """

    category: Column
    level_variance: float | None = None

    @classmethod
    def for_column(cls, place: int, column: Column, shape: Shape) -> Self | None:
        if not column.merged:
            return None
        return cls(place, shape=shape, n_levels=len(column.levels), category=column)

    def nodes(self, max_knots: int) -> Nodes:
        leaders = self.category.leaders
        tied = np.flatnonzero(leaders != np.arange(len(leaders)))
        return Nodes(LevelAxis(self.n_levels), tied=tuple(tied.tolist()))

    def prior(self, covariate: Covariate) -> Prior:
        prior = MainEffect.prior(self, covariate)  # Indicators would not be tied.
        if self.level_variance is None or LEVELS not in prior.components:
            return prior
        assert prior.functions is not None
        own = covariate.free[covariate.free < covariate.n_ordinary]
        hats, n = self.hats(covariate, np.arange(covariate.axis.size), own), len(own) - 1
        gram = covariate.gram(hats) / covariate.weights.sum()
        kernel = np.diag(self.level_variance / np.maximum((covariate.weights > 0) @ hats, 1))
        prior.loadings[0, :n], functions = eigenfunctions(centred(kernel, gram.sum(axis=0)), gram)
        prior.functions[:, :n] = hats @ functions
        return prior._replace(components=(_OF_LEVELS, *prior.components[1:]))

    def with_level_variance(self, variance: float) -> Self:
        return replace(self, level_variance=variance)

    def hats(self, covariate: Covariate, nodes: Ints, own: Ints) -> Floats:
        return super().hats(covariate, self.category.leaders[nodes], own)

    def shared_weights(self, weights: Floats) -> Floats:
        return self.category.group_weights(weights)

    def shaped_nodes(self, covariate: Covariate) -> tuple[Ints, Floats]:
        levels = np.unique(self.category.leaders[super().shaped_nodes(covariate)[0]])
        return levels, levels.astype(float)


class DayKind(Factor):
    """Its levels are kinds of day, such as holidays, which every series has."""

    @property
    def tells_series_apart(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class SeriesFactor(Factor):
    """Its levels are series with states of their own, which are its pairs with `dated` features."""

    dated: frozenset[int]

    @property
    def barred_columns(self) -> frozenset[int]:
        return self.dated

    def refusal(self, others: Sequence[MainEffect]) -> str | None:
        if len(others) == 1 and others[0].column in self.dated:
            return "is a part of each series' own state"
        return super().refusal(others)


def indicators(component: Component, is_used: np.ndarray) -> Prior:
    """The used levels share the component. The last node, the missing value, has its own."""
    is_missing = np.arange(len(is_used)) == len(is_used) - 1
    loadings = 1.0 * np.array([is_used & ~is_missing, is_used & is_missing])
    kept = np.flatnonzero(loadings.any(axis=1))
    return Prior(None, tuple((component, MISSING)[k] for k in kept), loadings[kept])
