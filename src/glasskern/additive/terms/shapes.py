"""Shapes as linear conditions on the coefficients, which then hold at every input.

The model is linear between a column's knots. So it increases in that column exactly when, on each
interval, the curve's rise plus, for each pair with the column, the least rise over the other
column's slots, is not negative. Convexity is the same with changes of slope.

The levels of an ordered category play the part of knots. Any other label, like a gap or a special
code, has a slot that no condition reads.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.additive.terms.columns import ColumnBasis
from glasskern.additive.terms.design import Design
from glasskern.functions.axes import Axis, NumberAxis
from glasskern.runtime.values import Floats


class ColumnShape:
    """A column's conditions, each with a ray: a curve of height 1 that moves that one alone.

    One far value makes some intervals 10¹⁰ times as long as others. The rays keep their scale
    there, which no one smooth curve would.
    """

    def __init__(self, design: Design, columns: Sequence[ColumnBasis], j: int) -> None:
        column = columns[j]
        knots = _knots(column.axis)
        conditions, rays = _cone(knots, column.input.slope, column.input.bend)
        self._room = np.sum(conditions * rays, axis=1)  # Centring could round it to 0.
        weights = column.weights[: len(knots)]
        rays -= (rays @ weights)[:, None] / (weights.sum() or 1)
        others = ((0, 0), (0, column.axis.size - len(knots)))
        self._conditions, self._rays = np.pad(conditions, others), np.pad(rays, others)
        self._size, self.block = design.size, design.blocks[1 + j]
        # For each pair: its block, the conditions on this column's functions, and the other's.
        self._pairs = []
        for pair, block in zip(design.pairs, design.pair_blocks, strict=True):
            if j in (pair.first, pair.second):
                side = int(j == pair.second)
                functions, other = (pair.left, pair.right), columns[(pair.second, pair.first)[side]]
                own = (self._conditions @ functions[side])[:, pair.picks[:, side]]
                across = functions[1 - side][other.coarse_slots][:, pair.picks[:, 1 - side]]
                self._pairs.append((block, own, across))
        # A centred curve that meets every condition with room to spare.
        self.inside = np.zeros(design.size)
        self.inside[self.block] = self._rays.sum(axis=0) / max(len(rays), 1)

    def tightest(self, coefficients: Floats) -> Floats:
        """For each condition, its row at the other columns' least favourable slots."""
        rows = np.zeros((len(self._conditions), self._size))
        rows[:, self.block] = self._conditions
        for block, own, across in self._pairs:
            rows[:, block] = own * across[np.argmin(own * coefficients[block] @ across.T, axis=1)]
        return rows

    def repair(self, coefficients: Floats, margin: float) -> Floats:
        """The change of its curve after which each condition has `margin` of what `inside` has."""
        slack = self.tightest(coefficients) @ coefficients / self._room
        return np.maximum(margin / max(len(slack), 1) - slack, 0) @ self._rays


class Shapes:
    """All conditions of a model. They are too many to list, so they are found as needed."""

    def __init__(self, design: Design, columns: Sequence[ColumnBasis]) -> None:
        self._columns = [
            ColumnShape(design, columns, j) for j, c in enumerate(columns) if c.input.is_shaped
        ]
        self.inside: Floats = np.sum([column.inside for column in self._columns], axis=0)

    def tightest(self, coefficients: Floats) -> Floats:
        return np.vstack([column.tightest(coefficients) for column in self._columns])

    def repaired(self, coefficients: Floats, margin: float) -> Floats:
        coefficients = coefficients.copy()
        for column in self._columns:
            coefficients[column.block] += column.repair(coefficients, margin)
        return coefficients


def _knots(axis: Axis) -> Floats:
    """A schema lists only levels that training rows hold, so the prior lets each of them move."""
    if isinstance(axis, NumberAxis):
        return axis.knots
    return np.arange(max(axis.n_levels, 1.0))  # If all are pooled, their one slot has no condition.


def _cone(knots: Floats, slope: int, bend: int) -> tuple[Floats, Floats]:
    """The conditions on a curve's values at the knots, and their rays: both conditions × knots."""
    n = len(knots)
    rises = np.diff(np.eye(n), axis=0)
    if not bend or n == 1:
        return slope * rises, slope * np.triu(np.ones((n - 1, n)), 1)
    slopes = rises / np.diff(knots)[:, None]
    conditions = bend * np.diff(slopes, axis=0)
    # From each knot, a hinge that rises to 1 at the last knot, or at the first.
    to_last = np.maximum(knots - knots[:-1, None], 0) / (knots[-1] - knots[:-1, None])
    to_first = np.maximum(knots[1:, None] - knots, 0) / (knots[1:, None] - knots[0])
    # A bent curve is monotone if it is so at its flatter end.
    if slope == bend:
        conditions, rays = np.vstack([slope * slopes[0], conditions]), bend * to_last
    elif slope:
        conditions, rays = np.vstack([conditions, slope * slopes[-1]]), bend * to_first
    else:
        rays = bend * (to_last[1:] + to_first[:-1])
    return conditions / np.abs(conditions).max(axis=1, keepdims=True, initial=0), rays
