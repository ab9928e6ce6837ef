"""The hat basis B of the knot model: a constant, then a function for each knot of each column.

B is never formed. A row's position on an axis is its node plus its share of the next (see
`functions.axes`). Each axis ends in the gap's node, which no row is on, so the next node always
exists. Unsigned indices spare Numba its check for negative ones.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy import uint64

from glasskern.functions.axes import NumberAxis
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.jit import compiled
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A chunk's positions stay in cache while the Gram matrix reads them once for each other column.
_CHUNK_ROWS = 16_384
_ONE = uint64(1)

Chunks = list[tuple[slice, Floats]]
"""For a few rows at a time: their places in the table, and their positions as columns × rows."""


class HatBasis:
    """For a table in memory without gaps. `blocks` slice the constant and each column's nodes."""

    def __init__(self, batches: LocalBatches[Batch], axes: Sequence[NumberAxis]) -> None:
        edges = np.cumsum([0, 1, *(axis.size for axis in axes)])
        self.blocks = [slice(*ends) for ends in pairwise(edges.tolist())]
        self.size, self._starts, self._n_rows = int(edges[-1]), edges[1:-1], len(batches.whole)
        self._nodes = np.concatenate([[0.0], *(np.arange(axis.size) for axis in axes)])
        firsts = np.cumsum([0, *map(len, batches.items[:-1])]).tolist()
        self._chunks = batches.zip(LocalBatches(firsts)).map(partial(_placed, axes))

    def expand(self, coefficients: Floats) -> Floats:
        """B·coefficients"""
        lines, out = self._lines(coefficients), np.full(self._n_rows, coefficients[0])

        def fill(chunks: Chunks) -> None:
            for rows, positions in chunks:
                _add_lines(positions, self._starts, lines, out[rows])

        self._chunks.map(fill)
        return out

    def project(self, per_row: Floats) -> Floats:
        """Bᵀ·per_row"""
        return self._at_nodes(self._summed(_add_moments, per_row, (self.size, 2)))

    def loss_and_projection(
        self, coefficients: Floats, loss_of: Callable[[slice, Floats], tuple[float, Floats]]
    ) -> tuple[float, Floats]:
        """The loss at B·coefficients and Bᵀ·residuals, in one pass.

        `loss_of` gives the loss and the residuals of some rows, from their linear predictor.
        """
        lines = self._lines(coefficients)

        def work(chunks: Chunks) -> Floats:
            moments = np.zeros((self.size, 2))
            for rows, positions in chunks:
                linear = np.full(positions.shape[1], coefficients[0])
                _add_lines(positions, self._starts, lines, linear)
                loss, residuals = loss_of(rows, linear)
                _add_moments(positions, self._starts, residuals, moments)
                moments[0, 0] += loss  # The constant's row is free.
            return moments

        moments = self._chunks.total(work)
        return float(moments[0, 0]), self._at_nodes(moments)

    def gram(self, weights: Floats) -> Floats:
        """BᵀWB"""
        upper = self._summed(_add_upper_gram, weights, (self.size, self.size))
        gram = upper + upper.T
        np.fill_diagonal(gram, upper.diagonal())
        gram[0] = gram[:, 0] = gram[self.blocks[1]].sum(axis=0)
        gram[0, 0] = weights.sum()
        return gram

    def _lines(self, coefficients: Floats) -> Floats:
        """At each node, the height at position 0 and the slope of the piece that starts there."""
        slopes = np.diff(coefficients, append=0)
        return np.column_stack([coefficients - self._nodes * slopes, slopes])

    def _at_nodes(self, moments: Floats) -> Floats:
        """The transpose of `_lines`. A column's hat functions sum to the constant."""
        to_next = moments[:, 1] - self._nodes * moments[:, 0]
        sums = moments[:, 0] - np.diff(to_next, prepend=0)
        sums[0] = moments[self.blocks[1], 0].sum()
        return sums

    def _summed(self, loop: Callable[..., None], per_row: Floats, shape: tuple[int, int]) -> Floats:
        def work(chunks: Chunks) -> Floats:
            sums = np.zeros(shape)
            for rows, positions in chunks:
                loop(positions, self._starts, per_row[rows], sums)
            return sums

        return self._chunks.total(work)


def _placed(axes: Sequence[NumberAxis], numbered: tuple[Batch, int]) -> Chunks:
    (batch, first), chunks = numbered, []
    every = np.empty(len(axes) * len(batch))  # One block gets huge pages.
    for rows in row_blocks(len(batch), _CHUNK_ROWS):
        positions = every[len(axes) * rows.start : len(axes) * rows.stop].reshape(len(axes), -1)
        for j, axis in enumerate(axes):
            axis.positions(batch.X[rows, j], positions[j])
        chunks.append((slice(first + rows.start, first + rows.stop), positions))
    return chunks


@compiled
def _add_lines(positions: Floats, starts: Ints, lines: Floats, out: Floats) -> None:
    for j in range(len(positions)):
        column, own = positions[j], lines[starts[j] :]
        for i in range(len(column)):
            node = uint64(np.int32(column[i]))
            out[i] += own[node, 0] + column[i] * own[node, 1]


@compiled
def _add_moments(positions: Floats, starts: Ints, per_row: Floats, sums: Floats) -> None:
    """The transpose of `_add_lines`."""
    for j in range(len(positions)):
        column, own = positions[j], sums[starts[j] :]
        for i in range(len(column)):
            node, value = uint64(np.int32(column[i])), per_row[i]
            moment = value * column[i]
            own[node, 0] += value
            own[node, 1] += moment


@compiled
def _add_upper_gram(positions: Floats, starts: Ints, weights: Floats, gram: Floats) -> None:
    """Add the upper triangle of BᵀWB, but for the constant's row."""
    for j in range(len(positions)):
        first, top = positions[j], starts[j]
        for i in range(len(first)):
            row = np.int32(first[i])
            share, r = first[i] - row, uint64(top + row)
            upper = weights[i] * (1 - share)
            gram[r, r] += upper * (1 - share)
            gram[r, r + _ONE] += upper * share
            gram[r + _ONE, r + _ONE] += weights[i] * share * share
        for k in range(j + 1, len(positions)):
            second, side = positions[k], starts[k]
            for i in range(len(first)):
                row, column = np.int32(first[i]), np.int32(second[i])
                lower = weights[i] * (first[i] - row)
                upper = weights[i] - lower
                share = second[i] - column
                r, c = uint64(top + row), uint64(side + column)
                gram[r, c] += upper - upper * share
                gram[r, c + _ONE] += upper * share
                gram[r + _ONE, c] += lower - lower * share
                gram[r + _ONE, c + _ONE] += lower * share
