"""The values at which a user asks to read a term, encoded as its columns were in training."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.margins import SUFFIXES
from glasskern.model.terms import TermProfile
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.words import listed
from glasskern.tables.frames import Name, as_frame, as_series, quote_columns
from glasskern.tables.schema import Column


@dataclass(frozen=True)
class AskedValues:
    """For each axis of a term, the values as the user gave them, and encoded."""

    columns: Sequence[Column]
    given: list[Any]
    encoded: list[Floats]

    @classmethod
    def of(
        cls, argument: str, values: Any, columns: Sequence[Column], order: Sequence[Name]
    ) -> "AskedValues":
        """`columns` are in the order of the axes, and a tuple is in the `order` of their names."""
        given = _by_column(argument, values, [column.name for column in columns], order)
        if not len(given[0]):
            raise ValueError(f"{argument} is empty. Give a value of {quote_columns(order)}.")
        encoded = [_encoded(argument, *each) for each in zip(columns, given, strict=True)]
        return cls(columns, given, encoded)

    def __len__(self) -> int:
        return len(self.encoded[0])

    def index(self, order: Sequence[Name]) -> Any:
        given = {c.name: cells for c, cells in zip(self.columns, self.given, strict=True)}
        if len(order) == 1:
            return pd.Index(self.given[0], name=order[0])
        return pd.MultiIndex.from_arrays([given[name] for name in order], names=order)

    def refuse_unseen(
        self, argument: str, profile: TermProfile, only_missing: bool = False
    ) -> None:
        """The effect of a node that no row reached is a convention, and no estimate."""
        for k, (axis, x) in enumerate(zip(profile.axes, self.encoded, strict=True)):
            is_reached = profile.weights_along(k) > 0
            if isinstance(axis, NumberAxis):
                is_reached[: len(axis.knots)] = is_reached[: len(axis.knots)].any()
            is_unseen = ~is_reached[axis.locate(x)[0]] & (np.isnan(x) | (not only_missing))
            if is_unseen.any():
                first = int(is_unseen.argmax())
                value = self.given[k].tolist()[first]
                shown = "a missing value" if np.isnan(x[first]) else repr(value)
                raise ValueError(
                    f"{argument} holds {shown}, which column {self.columns[k].name!r} never had "
                    "in training. The model has no estimate of its effect."
                )


def _by_column(argument: str, values: Any, names: list[Name], order: Sequence[Name]) -> list[Any]:
    if isinstance(values, Mapping | Set):
        raise TypeError(f"{argument} takes a value or a list, but is a {type(values).__name__}.")
    if hasattr(values, "columns"):
        frame = as_frame(values).reset_index(drop=True)
        for headings in (names, [f"value{suffix}" for suffix in SUFFIXES[: len(names)]]):
            if set(headings) <= set(frame.columns):
                return [frame[heading] for heading in headings]
        raise ValueError(f"{argument} is a frame, so it needs {quote_columns(names)}.")
    if isinstance(values, np.ndarray) and not values.ndim:
        values = values[()]
    if len(names) == 1 and hasattr(values, "dtype") and np.ndim(values) == 1:
        is_pandas = isinstance(values, pd.Series | pd.Index)
        return [(pd.Series(values) if is_pandas else as_series(values)).reset_index(drop=True)]
    rows = list(values) if _is_many(values) else [values]
    if len(names) == 1:
        if any(map(_is_many, rows)):
            raise ValueError(f"{argument} takes a value of column {names[0]!r}, or a flat list.")
        return [_cells(rows)]
    if isinstance(values, tuple) and not any(map(_is_many, rows)):
        rows = [values]
    if not all(isinstance(r, tuple | list | np.ndarray) and len(r) == len(names) for r in rows):
        raise ValueError(
            f"{argument} takes a tuple with one value for each of {quote_columns(order)}, "
            "a list of such tuples, or a frame."
        )
    return [_cells([row[order.index(name)] for row in rows]) for name in names]


def _is_many(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | bytes)


def _cells(values: list[Any]) -> Any:
    """Beside a missing value, whole numbers would become floats, which merge large codes."""
    cells = pd.Series(values, dtype=object)
    return cells if cells.isna().any() else cells.infer_objects()


def _encoded(argument: str, column: Column, cells: Any) -> Floats:
    # A column of groups does not warn of the unseen labels that are refused here.
    x = np.array(replace(column, is_group=column.has_levels).encode(cells), float)
    if np.isinf(x).any():
        raise ValueError(f"{argument} holds an infinite value for column {column.name!r}.")
    if column.has_levels and (is_other := x == len(column.levels)).any():
        pooled = ", or had too seldom for an effect of its own" if column.pooled else ""
        raise ValueError(
            f"{argument} holds {cells[is_other].tolist()[0]!r}, which column {column.name!r} never "
            f"had in training{pooled}. Its levels are {listed(list(map(repr, column.levels)))}."
        )
    return x
