"""Shapes as linear conditions on the coefficients, which then hold at every input.

The model is linear between a column's knots. So it increases in that column exactly when, on each
interval, the curve's rise plus, for each pair with the column, the least rise over the other
column's slots, is not negative. Convexity is the same with changes of slope.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.additive.columns import Column
from glasskern.additive.design import Design
from glasskern.runtime.values import Floats


class ColumnShape:
    def __init__(self, design: Design, columns: Sequence[Column], j: int) -> None:
        column, u = columns[j], columns[j].unit_knots
        slope, bend = column.input.slope, column.input.bend
        rises = np.diff(np.eye(column.axis.size)[: len(u)], axis=0)
        bends = np.diff(rises / np.diff(u)[:, None], axis=0)
        conditions = np.vstack(
            [slope * rises[: len(u) * abs(slope)], bend * bends[: len(u) * abs(bend)]]
        )
        self._conditions = conditions / np.abs(conditions).max(axis=1, keepdims=True, initial=0)
        self._size, self._block = design.size, design.blocks[1 + j]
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
        inside = slope * (3 * u if bend else column.places) + bend * u**2  # type: ignore[operator]
        inside = np.pad(inside, (0, column.axis.size - len(u)))
        inside[: len(u)] -= column.weights @ inside / (column.weights[: len(u)].sum() or 1)
        self.inside = np.zeros(design.size)
        self.inside[self._block] = inside
        self.room = self._conditions @ inside

    def tightest(self, coefficients: Floats) -> Floats:
        """For each condition, its row at the other columns' least favourable slots."""
        rows = np.zeros((len(self._conditions), self._size))
        rows[:, self._block] = self._conditions
        for block, own, across in self._pairs:
            rows[:, block] = own * across[np.argmin(own * coefficients[block] @ across.T, axis=1)]
        return rows


class Shapes:
    """All conditions of a model. They are too many to list, so they are found as needed."""

    def __init__(self, design: Design, columns: Sequence[Column]) -> None:
        self._columns = [
            ColumnShape(design, columns, j) for j, c in enumerate(columns) if c.input.is_shaped
        ]
        self.inside: Floats = np.sum([column.inside for column in self._columns], axis=0)

    def tightest(self, coefficients: Floats) -> Floats:
        return np.vstack([column.tightest(coefficients) for column in self._columns])

    def repaired(self, coefficients: Floats, margin: float) -> Floats:
        """Add to each curve just enough of `inside` that it keeps that multiple of its room."""
        for column in self._columns:
            slack = column.tightest(coefficients) @ coefficients / column.room
            coefficients = coefficients + max(margin - slack.min(initial=np.inf), 0) * column.inside
        return coefficients
