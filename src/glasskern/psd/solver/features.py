"""The design matrix Φ of a PSD model, whose row i is φ(xᵢ), worked on in blocks of rows."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from glasskern.runtime.threads import map_in_order, row_blocks
from glasskern.runtime.values import Floats, Ints

_BLOCK_ROWS = 8192
# A matrix of more entries is stored in single precision. Sums stay in double.
_LARGE = 50_000_000


class BasisMatrix:
    def __init__(self, n_rows: int, size: int, of_rows: Callable[[slice], Floats]) -> None:
        self.n_rows, self.size = n_rows, size
        self._rows = row_blocks(n_rows, _BLOCK_ROWS)
        dtype = np.float32 if n_rows * size > _LARGE else np.float64
        stored = map_in_order(lambda rows: np.asarray(of_rows(rows), dtype), self._rows)
        self._blocks = list(stored)

    @classmethod
    def of(cls, phi: Floats) -> "BasisMatrix":
        return cls(len(phi), phi.shape[1], phi.__getitem__)

    def scaled(self, factors: Floats) -> "BasisMatrix":
        """Φ·diag(factors)"""
        return BasisMatrix(
            self.n_rows, self.size, lambda rows: self._blocks[rows.start // _BLOCK_ROWS] * factors
        )

    def times(self, matrix: Floats) -> Floats:
        """Φ·matrix"""
        product = np.empty((self.n_rows, matrix.shape[1]))
        self._each(lambda phi, rows: np.matmul(phi, matrix, out=product[rows]))
        return product

    def transposed_times(self, per_row: Floats) -> Floats:
        """Φᵀ·per_row"""
        return reduce(operator.add, self._each(lambda phi, rows: phi.T @ per_row[rows]))

    def gram(self, weights: Floats) -> Floats:
        """Σᵢ weightsᵢ·φᵢφᵢᵀ"""
        return reduce(operator.add, self._each(lambda phi, rows: phi.T * weights[rows] @ phi))

    def rows(self, chosen: Ints) -> Floats:
        """The rows at these increasing places."""
        by_block = np.split(
            chosen, np.searchsorted(chosen, [rows.start for rows in self._rows[1:]])
        )
        each = zip(self._blocks, by_block, self._rows, strict=True)
        return np.concatenate([block[some - rows.start] for block, some, rows in each], dtype=float)

    def _each(self, work: Callable[[Floats, slice], Floats]) -> list[Floats]:
        def on_block(k: int) -> Floats:
            return work(np.asarray(self._blocks[k], float), self._rows[k])

        if len(self._blocks) == 1:
            return [on_block(0)]
        return list(map_in_order(on_block, range(len(self._blocks))))
