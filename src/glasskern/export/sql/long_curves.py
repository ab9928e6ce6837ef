"""A curve of very many knots, as lists of numbers in place of a CASE with a branch for each.

SQLite prepares a query in a time that grows with the square of its literals, and PostgreSQL may
compile every branch to machine code. A list is one literal.
"""

from collections.abc import Callable

import numpy as np

from glasskern.export.sql import expressions
from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats

# Lists take three more stages, which a shorter curve is not worth.
MOST_LISTED_KNOTS = 300
# The knots of a block are each compared with a row's value. One CASE finds the block.
_BLOCK = 32


class LongCurve:
    """Of the column named `x`. Each method takes the names of the results of those before it."""

    def __init__(self, curve: Curve, x: str, entry: Callable[[Floats, str], str]) -> None:
        self._curve, self._x, self._entry = curve, x, entry
        # The last knot and the last piece repeat, to fill the last block.
        self._n_added = _BLOCK - len(curve.knots) % _BLOCK
        self._knots = np.pad(curve.knots, (0, self._n_added), "edge")

    def block(self) -> str:
        edges = [expressions.exact(knot) for knot in self._curve.knots[_BLOCK - 1 :: _BLOCK]]
        return expressions.search(self._x, edges, [str(i) for i in range(len(edges) + 1)])

    def piece(self, block: str) -> str:
        """How many knots are ≤ x."""
        knots = (self._entry(self._knots[k::_BLOCK], block) for k in range(_BLOCK - 1))
        branches = " ".join(f"WHEN {self._x} < {knot} THEN {k}" for k, knot in enumerate(knots))
        return f"{block} * {_BLOCK} + CASE {branches} ELSE {_BLOCK - 1} END"

    def step(self, piece: str) -> str:
        start = self._entry(np.r_[self._knots[0], self._knots], piece)
        return expressions.step(self._curve, self._x, start)

    def value(self, piece: str, step: str) -> str:
        pieces = np.pad(expressions.coefficients(self._curve), ((0, self._n_added), (0, 0)), "edge")
        inside = expressions.polynomial([self._entry(each, piece) for each in pieces.T], step)
        apart = expressions.branches_apart(self._curve, self._x)
        return expressions.as_double(f"CASE {apart}ELSE {inside} END")
