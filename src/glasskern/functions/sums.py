"""An intercept plus one function per term: the form of every readable model."""

import numpy as np

from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Surface
from glasskern.runtime.threads import map_in_order, row_blocks
from glasskern.runtime.values import Floats, Value

# A block's rows stay in cache while each term reads its column.
_BLOCK_ROWS = 16_384


class Term(Value, frozen=True):
    columns: tuple[int, ...]
    function: Curve | LevelTable | Surface

    def _check(self) -> None:
        count = 1 + isinstance(self.function, Surface)
        self._require(len(self.columns) == count, "a curve reads one column, and a surface two")

    def __call__(self, X: Floats) -> Floats:
        return self.function(*(X[:, j] for j in self.columns))


class TermSum(Value, frozen=True):
    intercept: float
    terms: tuple[Term, ...]

    def __call__(self, X: Floats, n_jobs: int | None = None) -> Floats:
        """Score the rows of an encoded table."""
        scores = np.full(len(X), self.intercept)

        def add_terms(rows: slice) -> None:
            block, total = X[rows], scores[rows]
            for term in self.terms:
                total += term(block)

        list(map_in_order(add_terms, row_blocks(len(X), _BLOCK_ROWS), n_jobs))
        return scores
