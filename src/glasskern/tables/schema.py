"""The schema: how each column was read at fit time, and so how any later table is read."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats, Value, read_only
from glasskern.runtime.warning import warn
from glasskern.tables.cells import LEVEL_KINDS, Kind, as_labels, as_numbers, label, stored_kind
from glasskern.tables.frames import Name, as_name, as_table, quote_columns, select


class Column(Value, frozen=True):
    """One column. Encoded, a gap is NaN and a level is its place in `levels`.

    Any other label is encoded as `len(levels)`. `pooled` counts the training levels that were
    too rare to list, and so share that code with unseen ones.
    """

    name: Name
    kind: Kind
    levels: tuple[str, ...] = ()
    pooled: int = 0
    special: tuple[float, ...] = ()

    def _check(self) -> None:
        self._require(len(set(self.levels)) == len(self.levels), "levels must differ")

    @property
    def has_levels(self) -> bool:
        return self.kind in LEVEL_KINDS

    def encode(self, cells: Any) -> Floats:
        if not self.has_levels:
            return as_numbers(cells, self.kind, self.name)
        places, labels = as_labels(cells, self.kind)
        code: dict[str | None, float] = {level: i for i, level in enumerate(self.levels)}
        if self.kind == "text" and (stored := stored_kind(cells, self.name)) != "text":
            # A reader that took "01234" for 1234, or "TRUE" for True, must still find the level.
            alias: Kind = "boolean" if stored == "boolean" else "code"
            code = {label(level, alias): i for i, level in enumerate(self.levels)} | code
        code[None] = np.nan
        self._warn_of_near_misses([text for text in labels if text and text not in code])
        return np.array([code.get(text, len(self.levels)) for text in labels], float)[places]

    def _warn_of_near_misses(self, unseen: list[str]) -> None:
        if not unseen or self.pooled:  # A pooled label may have been seen.
            return
        known = {level.strip().casefold(): level for level in self.levels}
        for text in unseen:
            if level := known.get(text.strip().casefold()):
                warn(
                    f"Column {self.name!r} holds {text!r}, which counts as unseen: training had "
                    f"{level!r}."
                )
                return


class Schema(Value, frozen=True):
    columns: tuple[Column, ...]

    def _check(self) -> None:
        self._require(len(set(self.names)) == len(self.columns), "column names must differ")

    @property
    def names(self) -> list[Name]:
        return [column.name for column in self.columns]

    def position(self, name: object, argument: str) -> int:
        """The place of the column that the user named in `argument`."""
        return position_of(name, self.names, argument)

    def encode(self, X: Any, reader: str = "the model") -> Floats:
        """Return a read-only matrix, rows × columns. A table of float64 is not copied."""
        table = select(as_table(X), self.names, reader)
        if all(column.kind == "number" for column in self.columns) and _is_plain_numbers(table):
            matrix = np.asarray(table, dtype=float)
        else:
            frame = pd.DataFrame(table, copy=False)
            matrix = np.empty(frame.shape, order="F")
            for j, (_, cells) in enumerate(frame.items()):
                matrix[:, j] = self.columns[j].encode(cells)
        self._refuse_infinity(matrix)
        return read_only(matrix)

    def _refuse_infinity(self, matrix: Floats) -> None:
        infinite = np.isinf(matrix)
        if infinite.any():
            names = [self.names[j] for j in np.flatnonzero(infinite.any(axis=0))]
            raise ValueError(
                f"There is an infinite value (inf) in {quote_columns(names)}. "
                "Replace it with a number or a gap."
            )


def position_of(name: object, names: list[Name], argument: str) -> int:
    if as_name(name) not in names:
        raise ValueError(
            f"{argument} names column {name!r}, but the table has {quote_columns(names)}."
        )
    return names.index(as_name(name))


def _is_plain_numbers(table: Any) -> bool:
    dtypes = [table.dtype] if isinstance(table, np.ndarray) else table.dtypes.tolist()
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
