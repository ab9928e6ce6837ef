"""A term's basis: products of functions of its columns, in which its prior is diagonal.

A term is a table on one, two or three axes. Along each axis the table is a combination of that
column's functions, so a pair is U₁·C·U₂ᵀ for its coefficients C. The prior variance of a
coefficient is Σₖ θₖ·parts[k], with one θ for each kind of behaviour.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis
from glasskern.gam.design import keys
from glasskern.gam.terms.columns import PlacedColumn
from glasskern.runtime.values import Floats, Ints


@dataclass(frozen=True, eq=False)
class Side:
    """One axis of a term: the column at `place` among the inputs, on some of its `nodes`.

    `functions` is nodes × functions. None stands for one function for each node.
    """

    place: int
    column: PlacedColumn
    nodes: Ints
    functions: Floats | None

    @property
    def count(self) -> int:
        return len(self.nodes) if self.functions is None else self.functions.shape[1]

    @cached_property
    def axis(self) -> Axis:
        return self.column.coarse_axis(self.nodes)

    @cached_property
    def fine_positions(self) -> Floats:
        """Where each of the column's own nodes lies on this axis."""
        if not self._is_coarse:
            return self.nodes.astype(float)
        fine, coarse = self.column.axis, self.axis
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
        joined = self.column.weights @ self.refined(self.functions**2)
        exact = self.column.gram(self.fine_functions).diagonal()
        return self.functions**2 * (exact / np.maximum(joined, 1e-300))

    @cached_property
    def keys(self) -> Ints:
        return keys.numbered_keys(self.column.key ^ len(self.nodes), self.count)

    @property
    def _is_coarse(self) -> bool:
        return isinstance(self.axis, NumberAxis) and len(self.nodes) < self.column.axis.size


@dataclass(frozen=True, eq=False)
class TermBasis:
    """`parts` is kinds × coefficients. A coefficient that no part reaches stays 0."""

    sides: tuple[Side, ...]
    kinds: tuple[str, ...]
    parts: Floats

    @cached_property
    def places(self) -> tuple[int, ...]:
        return tuple(side.place for side in self.sides)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of its table: the number of nodes on each side."""
        return tuple(len(side.nodes) for side in self.sides)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The shape of its coefficients: the number of functions on each side."""
        return tuple(side.count for side in self.sides)

    @property
    def is_shaped(self) -> bool:
        return any(side.column.input.is_shaped for side in self.sides)

    @property
    def is_staged(self) -> bool:
        """Whether it reads the stage, which is then its last side."""
        return any(side.column.input.is_stage for side in self.sides)

    @cached_property
    def is_wave(self) -> np.ndarray:
        """For each coefficient, whether it is more than a line, a level, a gap or a code."""
        parts = dict(zip(self.kinds, self.parts, strict=True))
        if "white" in parts:
            return (parts["white"] > 0) & (parts.get("linear", 0) < 0.5)
        return np.full(self.parts.shape[1], len(self.sides) > 1)

    @cached_property
    def keys(self) -> Ints:
        """One for each coefficient, whatever the order of the sides."""
        together = reduce(np.add.outer, [side.keys for side in self.sides], np.zeros(1, np.uint64))
        return keys.mixed(together.ravel())

    @cached_property
    def to_table(self) -> list[Floats | None]:
        return [side.functions for side in self.sides]

    @cached_property
    def from_table(self) -> list[Floats | None]:
        return [None if each is None else each.T for each in self.to_table]

    def table(self, coefficients: Floats) -> Floats:
        return along_axes(self.to_table, self.counts, coefficients).reshape(self.shape)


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


# Wide enough to leave the intercept free, yet finite, so that the gap covers it too.
INTERCEPT = TermBasis((), ("intercept",), np.full((1, 1), 1e6))
