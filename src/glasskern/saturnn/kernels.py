"""An additive kernel: a constant plus one kernel per column.

A fit in such a kernel is a sum of one curve per column, as in any GAM. The exact solver asks only
for products with the kernel matrix, and for those curves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from glasskern.functions.curves import Curve
from glasskern.model.new_rows import refuse_missing_values
from glasskern.rows.inference import numbers_only_schema
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats
from glasskern.tables.frames import as_frame

# With fewer rows, starting threads costs more than a column's work.
_ROWS_FOR_THREADS = 20_000
# Columns are summed in so many groups whatever the threads, so the rounding is always the same.
_GROUPS = 4


class ColumnKernel(Protocol):
    """One column's kernel k, bound to that column's training values xᵢ."""

    def matrix(self, x: Floats, z: Floats) -> Floats:
        """k at every pair of values, in the user's units."""

    def add_product(self, a: Floats, product: Floats) -> None:
        """Add Σᵢ aᵢ·k(x, xᵢ) at each training value x, in time linear in the rows."""

    def curve(self, a: Floats) -> Curve:
        """Σᵢ aᵢ·k(x, xᵢ) as a function of any x."""


@dataclass(frozen=True)
class Kernel:
    constant: float
    columns: Sequence[ColumnKernel]

    def multiply(self, a: Floats) -> Floats:
        """K·a"""
        groups = [self.columns[first::_GROUPS] for first in range(min(_GROUPS, len(self.columns)))]
        products = map_in_order(lambda group: _product(group, a), groups, threads_for(len(a)))
        return np.add(sum(products), self.constant * a.sum())

    def curves(self, a: Floats) -> Iterator[tuple[Curve, Floats]]:
        """Each column's share of Σᵢ aᵢ·κ(x, xᵢ), and its values at the rows."""
        return map_in_order(
            lambda k: (k.curve(a), _product([k], a)), self.columns, threads_for(len(a))
        )


def _product(columns: Sequence[ColumnKernel], a: Floats) -> Floats:
    product = np.zeros(len(a))
    for column in columns:
        column.add_product(a, product)
    return product


def threads_for(n_rows: int) -> int | None:
    return None if n_rows >= _ROWS_FOR_THREADS else 1


def kernel_inputs(X: Any, Y: Any, reader: str) -> tuple[Floats, Floats]:
    """The two tables of a kernel function as matrices. Y's columns match X's by name."""
    frame = as_frame(X)
    schema = numbers_only_schema(frame, reader)
    left, right = schema.encode(frame, reader), schema.encode(Y, reader)
    refuse_missing_values(left, schema, reader)
    refuse_missing_values(right, schema, reader)
    return left, right
