"""Encoded values as cells again, in the types that the training table had."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.values import Floats
from glasskern.tables.cells import from_seconds, level_value
from glasskern.tables.dates import as_moments
from glasskern.tables.frames import as_frame
from glasskern.tables.schema import Column, Schema


def as_cells(x: Floats, column: Column) -> Any:
    """In the user's terms. Dates are in training's zone, and a missing value is None or NaN."""
    if column.has_levels:
        levels = np.array(
            [*(level_value(text, column.kind) for text in column.levels), None], object
        )
        return levels[np.where(np.isnan(x), -1, x).astype(int)]
    if column.kind == "number":
        return x
    if column.kind == "date":
        return as_moments(x, column.zone)
    return [from_seconds(v, column.kind) if np.isfinite(v) else pd.NaT for v in x]


def in_type(x: Floats, column: Column, name: str) -> Any:
    """A series of the type `name`. Fractions stay floats, and dates in text become dates."""
    cells = pd.Series(as_cells(x, column), dtype=object if column.has_levels else None)
    if name == "category" and column.has_levels:
        levels = as_cells(np.arange(len(column.levels), dtype=float), column).tolist()
        return cells.astype(pd.CategoricalDtype(levels, column.ordered))
    try:
        dtype = pd.api.types.pandas_dtype(name)
    except (TypeError, ImportError, NotImplementedError):  # Another pandas, or a type of Arrow's.
        return cells.infer_objects()
    if column.has_levels:
        return cells.astype(dtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        if not column.zone:  # The model read these times as their own clock shows them.
            zone = dtype.tz if column.zone == "" else "UTC"
            cells = cells.dt.tz_localize(zone, np.ones(len(x), bool), "shift_forward")
        return cells.dt.as_unit(dtype.unit).dt.tz_convert(dtype.tz)
    if column.kind != "number":
        if not (isinstance(dtype, np.dtype) and dtype.kind in "mM"):
            return cells
        if column.zone:
            cells = cells.dt.tz_convert(column.local_zone or "UTC").dt.tz_localize(None)
        return cells.dt.floor(np.datetime_data(dtype)[0]).astype(dtype)
    if dtype.kind in "iu":
        return _as_integers(cells, dtype)
    return cells.astype(dtype) if dtype.kind == "f" else cells


def dates_in_type(x: Floats, column: Column, name: str) -> Any:
    """As `in_type`, but whole years and periods stay so, and written offsets keep their clock."""
    if column.in_years:
        return in_type(np.asarray(as_moments(x, None).year, float), Column("", "number"), name)
    if name.startswith("period["):
        return pd.Series(as_moments(x, None).to_period(pd.PeriodDtype(name).freq))
    return pd.Series(as_moments(x, column.clock)) if column.clock else in_type(x, column, name)


def with_missing_filled(X: Any, schema: Schema, rows: Floats, filled: Floats) -> Any:
    """A copy of X, with the values that its encoded `rows` lack. Every other cell stays."""
    frame = as_frame(X).copy()
    numbered = pd.DataFrame([range(frame.shape[1])], columns=frame.columns)
    places = np.ravel(schema.select(numbered))
    for column, place, old, new in zip(schema.columns, places, rows.T, filled.T, strict=True):
        if (is_missing := np.isnan(old)).any():
            frame.isetitem(place, _filled(frame.iloc[:, place], is_missing, new, column).array)
    if isinstance(X, pd.DataFrame):
        return frame.set_axis(X.columns, axis=1)
    return frame if hasattr(X, "columns") else frame.to_numpy()


def _filled(cells: Any, is_missing: Any, x: Floats, column: Column) -> Any:
    if not column.has_levels:
        return _filled_numbers(cells, is_missing, in_type(x[is_missing], column, str(cells.dtype)))
    both = cells.to_numpy(object, copy=True)
    both[is_missing] = list(as_cells(x[is_missing], column))
    found = pd.Series(both, dtype=object)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        new = [value for value in pd.unique(both[is_missing]) if value not in cells.cat.categories]
        return found.astype(cells.cat.add_categories(new).dtype)
    try:
        typed = found.astype(cells.dtype)
    except (TypeError, ValueError):  # As text in an empty column, which is of floats.
        return found.infer_objects()
    return typed if cells.notna().any() else found.infer_objects()


def _filled_numbers(cells: Any, is_missing: Any, fills: Any) -> Any:
    """The other cells are not encoded and restored, which would round some."""
    both = cells.reset_index(drop=True)
    fills = fills.set_axis(np.flatnonzero(is_missing))
    if is_missing.all():
        return fills
    if fills.dtype != both.dtype:
        both, fills = both.astype(object), fills.astype(object)
    return pd.concat([both[~is_missing], fills]).sort_index().infer_objects()


def _as_integers(cells: Any, dtype: Any) -> Any:
    """A draw may be past what a small type holds, and would wrap around in it."""
    known = cells.dropna()
    if (known % 1 != 0).any() or (known.abs() >= 2**63).any():
        return cells
    held = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    if known.between(held.min, held.max).all():
        return cells.astype(dtype)
    return cells.astype("int64" if isinstance(dtype, np.dtype) else "Int64")
