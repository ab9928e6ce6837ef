"""The design matrix B, which is never formed: an intercept, then each column's hat basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from glasskern.additive import loops
from glasskern.additive.rows import RawPart
from glasskern.functions.axes import Axis
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# A chunk's positions stay in cache from the start of a pass's work on it to the end.
_CHUNK_ROWS = 8192


@dataclass(frozen=True)
class Chunk:
    """A few rows, placed on the axes. `positions` is columns × rows."""

    positions: Floats
    y: Floats
    weights: Floats


class Design:
    """`blocks` are the slices of a coefficient vector: the intercept's, then each term's."""

    def __init__(self, columns: Sequence[int], axes: Sequence[Axis]) -> None:
        self.columns, self.axes = tuple(columns), tuple(axes)
        edges = np.cumsum([0, 1, *(axis.size for axis in axes)])
        self.blocks = [slice(*ends) for ends in pairwise(edges.tolist())]
        self.size = int(edges[-1])
        self._starts = edges[1:-1]

    def place(self, part: RawPart) -> list[Chunk]:
        chunks = []
        for rows in row_blocks(len(part.X), _CHUNK_ROWS):
            positions = np.empty((len(self.axes), rows.stop - rows.start))
            for j, (column, axis) in enumerate(zip(self.columns, self.axes, strict=True)):
                positions[j] = axis.positions(part.X[rows, column])
            chunks.append(Chunk(positions, part.y[rows], part.weights[rows]))
        return chunks

    def scores(self, chunk: Chunk, coefficients: Floats) -> Floats:
        """B·coefficients"""
        scores = np.full(len(chunk.y), coefficients[0])
        loops.add_scores(chunk.positions, self._starts, np.append(coefficients, 0.0), scores)
        return scores

    def slot_sums(self, chunk: Chunk, per_row: Floats) -> Floats:
        """Bᵀ·per_row"""
        sums = np.zeros(self.size + 1)
        sums[0] = per_row.sum()
        loops.add_slot_sums(chunk.positions, self._starts, per_row, sums)
        return sums[:-1]

    def bands(self, chunks: Sequence[Chunk], weights: Sequence[Floats]) -> Floats:
        """The terms' own blocks of BᵀWB, packed for `tridiagonal`."""
        bands = np.zeros((self.size + 1, 2))
        for chunk, per_row in zip(chunks, weights, strict=True):
            bands[0, 0] += per_row.sum()
            loops.add_bands(chunk.positions, self._starts, per_row, bands)
        return bands[:-1]

    def gram(self, chunks: Sequence[Chunk], weights: Sequence[Floats]) -> Floats:
        """The upper triangle of BᵀWB."""
        padded = np.zeros((self.size + 1, self.size + 1))
        for chunk, per_row in zip(chunks, weights, strict=True):
            loops.add_crossings(chunk.positions, self._starts, per_row, padded)
        gram, bands = padded[:-1, :-1], self.bands(chunks, weights)
        for block in self.blocks:
            own = tridiagonal(bands[block])
            gram[block, block] = np.triu(own)
            gram[0, block] = own.sum(axis=0)  # A column's hat functions sum to 1.
        return gram


def tridiagonal(bands: Floats) -> Floats:
    beside = np.diag(bands[:-1, 1], 1)
    return np.diag(bands[:, 0]) + beside + beside.T
