"""A term's basis: products of functions of its columns, in which its prior is diagonal.

Along each margin, a term's table is a combination of that column's functions, so a pair is U₁·C·U₂ᵀ
for its coefficients C. A coefficient has the prior variance Σₖ θₖ·loadings[k].
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.gam.terms.base import Covariate, MainEffect
from glasskern.gam.terms.kernels import Component
from glasskern.runtime.values import Floats, Ints, replace

# The k-th wave has the weight k^−1.5 in a test, so that a line is found about as well as by t.
_DECAY = 1.5


@dataclass(frozen=True, eq=False)
class Margin:
    """One axis of a term: the covariate at `place`, on some of its `nodes`.

    `functions` is nodes × functions. None stands for an indicator of each node.
    """

    place: int
    covariate: Covariate
    nodes: Ints
    functions: Floats | None

    @property
    def effect(self) -> MainEffect:
        return self.covariate.effect

    @property
    def count(self) -> int:
        return len(self.nodes) if self.functions is None else self.functions.shape[1]

    @cached_property
    def axis(self) -> Axis:
        fine = self.covariate.axis
        if not self._is_coarse:
            return fine
        assert isinstance(fine, NumberAxis)
        return replace(fine, knots=fine.knots[self.nodes[self.nodes < len(fine.knots)]])

    @cached_property
    def fine_positions(self) -> Floats:
        """Where each of the column's own nodes lies on this axis."""
        if not self._is_coarse:
            return self.nodes.astype(float)
        fine, coarse = self.covariate.axis, self.axis
        assert isinstance(fine, NumberAxis)
        assert isinstance(coarse, NumberAxis)
        positions = coarse.positions(fine.points)
        if fine.period:  # A cycle's end may be a special code's number too.
            positions[len(fine.knots) - 1] = len(coarse.knots) - 1
        return positions

    def refined(self, values: Floats) -> Floats:
        """Functions at these nodes, as the same functions at all of the column's."""
        if not self._is_coarse:
            return values
        left = self.fine_positions.astype(np.intp)
        shares = (self.fine_positions - left).reshape(-1, *[1] * (values.ndim - 1))
        return (1 - shares) * values[left] + shares * values[np.minimum(left + 1, len(values) - 1)]

    @cached_property
    def fine_functions(self) -> Floats:
        assert self.functions is not None
        return self.refined(self.functions)

    @cached_property
    def squares(self) -> Floats | None:
        """The squared functions, scaled to have the right mean when joined by straight lines."""
        if self.functions is None:
            return None
        joined = self.covariate.weights @ self.refined(self.functions**2)
        exact = self.covariate.gram(self.fine_functions).diagonal()
        return self.functions**2 * (exact / np.maximum(joined, 1e-300))

    @property
    def _is_coarse(self) -> bool:
        return len(self.nodes) < self.covariate.axis.size


@dataclass(frozen=True, eq=False)
class TermBasis:
    """That of a main effect. `loadings` is components × coefficients."""

    margins: tuple[Margin, ...]
    components: tuple[Component, ...]
    loadings: Floats

    @staticmethod
    def of(place: int, covariate: Covariate) -> "TermBasis":
        functions, components, loadings = covariate.effect.prior(covariate)
        margin = Margin(place, covariate, np.arange(covariate.axis.size), functions)
        return TermBasis((margin,), components, loadings)

    @cached_property
    def places(self) -> tuple[int, ...]:
        return tuple(margin.place for margin in self.margins)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of its table: the number of nodes on each margin."""
        return tuple(len(margin.nodes) for margin in self.margins)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The shape of its coefficients: the number of functions on each margin."""
        return tuple(margin.count for margin in self.margins)

    @property
    def is_shaped(self) -> bool:
        return any(margin.effect.shape.is_constrained for margin in self.margins)

    @property
    def is_random(self) -> bool:
        """Whether it has coefficients for each group. The groups are then its first margin."""
        return any(margin.effect.is_absorbed for margin in self.margins)

    @property
    def varies_by_period(self) -> bool:
        """Whether it reads the period, which is then its last margin."""
        return any(margin.effect.varies_by_period for margin in self.margins)

    @cached_property
    def is_wave(self) -> np.ndarray:
        """For each coefficient, whether it is more than a line, a level or a code."""
        is_wiggly = np.array([each.is_wiggly for each in self.components], bool)
        wiggly, plain = (self.loadings[rows].sum(axis=0) for rows in (is_wiggly, ~is_wiggly))
        return (wiggly > 0) & (plain < 0.5)

    def table(self, coefficients: Floats) -> Floats:
        functions = [margin.functions for margin in self.margins]
        return along_axes(functions, self.counts, coefficients).reshape(self.shape)

    def tested(self, n_waves: int) -> tuple[Ints, Floats]:
        """The coefficients that a p-value speaks of, the likeliest first, and their weights."""
        every = np.arange(len(self.is_wave))
        own = every[~self.is_wave | (every < n_waves)]
        return own, np.where(self.is_wave[own], (1.0 + own) ** -_DECAY, 1.0)

    def split_off(self, weights: Floats, tables: Floats) -> tuple[Floats, list[Floats], Floats]:
        """Split each table into a constant, a main effect along each margin, and the rest.

        `weights` are the training rows' at the cells. The last axis of `tables`, and of each
        result, runs over the tables. A main effect's functions are centred already.
        """
        return np.zeros(tables.shape[-1]), [tables], np.zeros_like(tables)


def along_axes(matrices: Sequence[Floats | None], shape: Sequence[int], values: Floats) -> Floats:
    """Multiply a flat table of this shape by one matrix along each axis. Lanes are kept."""
    lanes, before, after = values.shape[1:], 1, values.size
    for matrix, length in zip(matrices, shape, strict=True):
        after = after // length if length else 0
        if matrix is not None and after == 1:
            values = values.reshape(before, length) @ matrix.T
        elif matrix is not None:
            values = matrix @ values.reshape(before, length, after or prod(lanes))
        before *= length if matrix is None else len(matrix)
    return values.reshape(before, *lanes)


# Wide enough to leave the intercept free, yet finite, so that the certificate covers it too.
INTERCEPT = TermBasis((), (Component("intercept", is_fixed=True),), np.full((1, 1), 1e6))
