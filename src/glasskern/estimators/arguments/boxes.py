"""The values and ranges that a density is asked about, encoded as its columns were in training.

A box is `{column: (low, high)}`. For a table's density it may also list levels, or hold None.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glasskern.functions.gaussian.density import Limits, as_arrays
from glasskern.functions.table.axis import MISSING, OTHER, Event, TableAxis
from glasskern.model.record import TableDensityRecord
from glasskern.tables.schema import Column, Schema

# The relative error of rounding a number to single precision.
_FLOAT32_ERROR = 2.0**-24


def read_value(value: Any, column: Column) -> float:
    """One cell as its column encodes it; NaN for None."""
    return float(column.encode(pd.Series([value]))[0])


def read_box(box: Any, schema: Schema, argument: str) -> Limits:
    """Each column's (low, high), with None for an open end."""
    if not isinstance(box, Mapping):
        raise ValueError(f"{argument} must map columns to (low, high); got {box!r}.")
    limits: list[tuple[float | None, float | None]] = [(None, None)] * len(schema.columns)
    for name, ends in box.items():
        j = schema.position(name, argument)
        if schema.columns[j].has_levels:
            raise ValueError(f"{argument} names column {name!r}, which is a category.")
        if np.shape(ends) != (2,):
            raise ValueError(f"{argument} of column {name!r} must be (low, high); got {ends!r}.")
        low, high = (read_value(end, schema.columns[j]) for end in ends)
        if low > high or low == np.inf or high == -np.inf:
            raise ValueError(f"{argument} of column {name!r} has its low above its high: {ends!r}.")
        limits[j] = (low if np.isfinite(low) else None, high if np.isfinite(high) else None)
    return tuple(limits)


def read_events(box: Any, record: TableDensityRecord) -> dict[int, Event]:
    """A tuple is a range, except of levels without an order. Anything else lists values."""
    if not isinstance(box, Mapping):
        raise ValueError(f"box must map columns to (low, high), or to values; got {box!r}.")
    events = {}
    for name, asked in box.items():
        j = record.schema.position(name, "box")
        column, axis = record.schema.columns[j], record.density.axes[j]
        if not column.has_levels:
            events[j] = _number_event(asked, record, j)
        elif isinstance(asked, tuple) and len(asked) == 2 and _has_order(column):
            low, high = (read_possible(end, column, axis, may_be_missing=True) for end in asked)
            events[j] = axis.between(np.nan_to_num(low), np.nan_to_num(high, nan=np.inf))
        else:
            listed = list(asked) if isinstance(asked, set) or np.ndim(asked) else [asked]
            codes = [read_possible(value, column, axis, may_be_missing=True) for value in listed]
            events[j] = Event(np.unique(axis.cells(np.array(codes, float)).states))
    return events


def _number_event(asked: Any, record: TableDensityRecord, j: int) -> Event:
    column, axis = record.schema.columns[j], record.density.axes[j]
    if np.ndim(asked):
        low, high = as_arrays(read_box({column.name: asked}, record.schema, "box"))
        first, last = low[j], high[j]
    elif np.isnan(first := read_value(asked, column)):
        return Event(np.array([axis.size + MISSING]))
    else:
        last = first
    # In single precision, 0.1 is only near 0.1.
    slack = _FLOAT32_ERROR if record.types[j].lower() in ("float32", "float[pyarrow]") else 0.0
    return axis.between(first * (1 - np.sign(first) * slack), last * (1 + np.sign(last) * slack))


def read_possible(
    value: Any, column: Column, axis: TableAxis, *, may_be_missing: bool = False
) -> float:
    """One cell, encoded. What training rules out is refused, or a misspelt level would pass."""
    if np.ndim(value) or isinstance(value, set):
        raise ValueError(f"Column {column.name!r} takes one value here; got {value!r}.")
    x = read_value(value, column) if not pd.isna(value) else np.nan
    if np.isnan(x) and not (axis.has_missing or may_be_missing):
        raise ValueError(
            f"Column {column.name!r} was never missing in training, so it needs a value."
        )
    cells = axis.cells(np.array([x]))
    if cells.states[0] == axis.size + OTHER or np.isinf(cells.log_rates[0]):
        raise ValueError(
            f"Column {column.name!r} cannot be {value!r}: its bounds, or its levels, values or "
            "sign in training, rule that out."
        )
    return x


def _has_order(column: Column) -> bool:
    return column.ordered or column.kind != "text"
