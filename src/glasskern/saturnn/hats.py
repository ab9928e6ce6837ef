"""The hat basis B of the knot model: a function for each node of each column's axis.

B is never formed. A row's position on an axis is its node plus its share of the next (see
`functions.axes`). Each axis ends in the missing value's node, which no row is on, so the next node
always exists. Unsigned indices spare Numba its check for negative ones.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import uint64

from glasskern.functions.axes import NumberAxis
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints

_ONE = uint64(1)


class HatBasis:
    """For rows without missing values. Column j has the nodes from edges[j] up to edges[j + 1]."""

    def __init__(self, rows: Batch, axes: Sequence[NumberAxis]) -> None:
        def positions(batch: Batch) -> Floats:
            return np.array([axis.positions(x) for axis, x in zip(axes, batch.X.T, strict=True)])

        self.edges = np.cumsum([0, *(axis.size for axis in axes)])
        self._positions = LocalBatches.of(rows).map(positions)
        self._cuts = np.cumsum([each.shape[1] for each in self._positions.items])[:-1]

    def expand(self, coefficients: Floats) -> Floats:
        """B·coefficients"""
        values = self._positions.map(lambda each: _expand(each, self.edges, coefficients))
        return np.concatenate(values.items)

    def project(self, per_row: Floats) -> Floats:
        """Bᵀ·per_row"""
        return self._total(_project, per_row)

    def gram(self, weights: Floats) -> Floats:
        """BᵀWB"""
        upper = self._total(_upper_gram, weights)
        return np.triu(upper) + np.triu(upper, 1).T

    def _total(self, loop: Callable[[Floats, Ints, Floats], Floats], per_row: Floats) -> Floats:
        pairs = self._positions.zip(LocalBatches(np.split(per_row, self._cuts)))
        return pairs.total(lambda pair: loop(pair[0], self.edges, pair[1]))


@compiled
def _expand(positions: Floats, edges: Ints, coefficients: Floats) -> Floats:
    values = np.zeros(positions.shape[1])
    for j in range(len(positions)):
        column, own = positions[j], coefficients[edges[j] :]
        for i in range(len(column)):
            node = np.int32(column[i])
            left, right = own[uint64(node)], own[uint64(node) + _ONE]
            values[i] += left + (column[i] - node) * (right - left)
    return values


@compiled
def _project(positions: Floats, edges: Ints, per_row: Floats) -> Floats:
    sums = np.zeros(edges[-1])
    for j in range(len(positions)):
        column, own = positions[j], sums[edges[j] :]
        for i in range(len(column)):
            node = np.int32(column[i])
            to_next = per_row[i] * (column[i] - node)
            own[uint64(node)] += per_row[i] - to_next
            own[uint64(node) + _ONE] += to_next
    return sums


@compiled
def _upper_gram(positions: Floats, edges: Ints, weights: Floats) -> Floats:
    """The blocks of BᵀWB on and above its diagonal."""
    gram = np.zeros((edges[-1], edges[-1]))
    for j in range(len(positions)):
        for k in range(j, len(positions)):
            first, second, top, left = positions[j], positions[k], edges[j], edges[k]
            for i in range(len(first)):
                row, column = np.int32(first[i]), np.int32(second[i])
                lower = weights[i] * (first[i] - row)
                upper, share = weights[i] - lower, second[i] - column
                r, c = uint64(top + row), uint64(left + column)
                gram[r, c] += upper - upper * share
                gram[r, c + _ONE] += upper * share
                gram[r + _ONE, c] += lower - lower * share
                gram[r + _ONE, c + _ONE] += lower * share
    return gram
