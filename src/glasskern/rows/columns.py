"""An encoded table that shares its columns of numbers with the user's frame.

A fit that reads one column at a time then needs no second copy of the table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats, read_only
from glasskern.tables.schema import Column, Schema

# A float32 holds every whole number up to here, and so every level's place.
_EXACT_IN_SINGLE = 2**24


@dataclass(frozen=True)
class SharedColumns:
    """Stands in for `Schema.encode`'s matrix: `X[rows]`, `X[rows, j]` and `numpy.asarray(X)`."""

    columns: Sequence[Any]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):
            rows, j = index
            return read_only(np.asarray(self.columns[j][rows], float))
        return SharedColumns([column[index] for column in self.columns])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.columns, dtype or float).T


def encoded_without_copy(schema: Schema, frame: Any) -> Floats | SharedColumns:
    """The frame is the one that the schema was made from."""
    if all(c.kind == "number" for c in schema.columns) and _is_row_major_floats(frame):
        return schema.encode(frame)
    columns = [
        _stored(c, cells) for c, (_, cells) in zip(schema.columns, frame.items(), strict=True)
    ]
    if any(np.isinf(each).any() for each in columns):
        return schema.encode(frame)  # Refuses it.
    return SharedColumns(columns)


def compact(values: Floats) -> Floats:
    """A copy. Equal values, as most weights are, take no room."""
    is_constant = values.min() == values.max()
    return np.broadcast_to(values[0], values.shape) if is_constant else np.array(values)


def _is_row_major_floats(frame: Any) -> bool:
    """Such a table is shared as it is, and neighbouring columns are best read together."""
    are_floats = all(dtype == np.float64 for dtype in frame.dtypes)
    return are_floats and not frame.iloc[:, 0].to_numpy().flags.contiguous


def _stored(column: Column, cells: Any) -> Any:
    is_plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub"
    is_rounded = column.special or cells.dtype == np.float16  # `encode` puts such values back.
    if column.kind == "number" and is_plain and not is_rounded:
        return cells.to_numpy()
    values = column.encode(cells)
    is_short = column.has_levels and len(column.levels) < _EXACT_IN_SINGLE
    return values.astype(np.float32) if is_short else values
