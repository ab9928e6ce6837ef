"""Any kind of table to a pandas frame, and its columns by name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array

from glasskern.runtime.words import MOST_LISTED, listed
from glasskern.tables.arrow import (
    from_arrow,
    from_narwhals,
    is_arrow_column,
    needs_unwrapping,
    unwrapped,
)

Name = str | int
"""A column's name. An array's columns are named by position."""


def as_name(label: object) -> Name:
    return int(label) if isinstance(label, Integral) and not isinstance(label, bool) else str(label)


def as_list(given: Any) -> list[Any]:
    """An argument that takes none, one or many, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def is_dask(values: Any) -> bool:
    """Whether this is a Dask collection, told without importing Dask."""
    return hasattr(type(values), "__dask_graph__")


def is_dask_frame(X: Any) -> bool:
    return is_dask(X) and isinstance(getattr(X, "_meta", None), pd.DataFrame)


def as_table(X: Any) -> Any:
    """Return a pandas frame if X has named columns, else a two-dimensional array."""
    table = _opened(X)
    return _converted(table, table.columns) if isinstance(table, nw.DataFrame) else table


def as_frame(X: Any) -> Any:
    """Return X as a pandas frame whose columns have distinct `Name`s, without copying it."""
    table = as_table(X)
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table, copy=False)
    names = [as_name(label) for label in table.columns]
    _refuse_repeats(names)
    frame = table.copy(deep=False)  # Before pandas 3, `set_axis` copies the cells.
    frame.columns = pd.Index(names, dtype=object)
    for j, dtype in enumerate(table.dtypes):
        if needs_unwrapping(dtype):
            frame.isetitem(j, unwrapped(table.iloc[:, j]).array)
    return frame


def as_series(values: Any) -> Any:
    """Return a target or weights, of any library, as a pandas series."""
    if isinstance(values, pd.Series):
        return unwrapped(values)
    if isinstance(values, pd.Categorical | pd.CategoricalIndex):  # As an array it has no order.
        return unwrapped(pd.Series(values))
    if is_arrow_column(values):
        return from_arrow(values)
    series = nw.from_native(values, pass_through=True, series_only=True)
    if isinstance(series, nw.Series):
        return from_narwhals(series)
    if isinstance(values, np.ma.MaskedArray):
        values = _unmasked(values)
    return pd.Series(np.asarray(values, dtype=object if isinstance(values, list) else None))


def select(X: Any, names: Sequence[Name], reader: str, dropped: Sequence[int] = ()) -> Any:
    """What `as_table` gives, for the named columns in the order given. No other is converted.

    Columns match by position only when the table or the model has no names. The table may then
    still hold the columns that were `dropped` from those places.
    """
    table = _opened(X)
    if isinstance(table, nw.DataFrame):
        places = _places(table.columns, names, reader, dropped)
        return _converted(table, [table.columns[j] for j in places])
    if isinstance(table, np.ndarray):
        places = _by_position(table.shape[1], names, reader, dropped)
        return table if len(places) == table.shape[1] else table[:, places]
    labels = [as_name(label) for label in table.columns.tolist()]
    if labels == list(names):
        return table
    return table.iloc[:, _places(labels, names, reader, dropped)]


def quote_columns(names: Sequence[Name], most: int = MOST_LISTED) -> str:
    """Columns as a message names them: "column 'a'", or "columns 'a', 'b' and 3 more"."""
    noun = "columns" if len(names) > 1 else "column"
    return f"{noun} {listed([repr(name) for name in names], most)}"


def _opened(X: Any) -> Any:
    """X as a pandas frame, a two-dimensional array, or a narwhals frame of another library's."""
    if isinstance(X, pd.DataFrame):
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.shape[1]:
        return X
    if isinstance(X, np.ma.MaskedArray):
        if X.dtype.names:
            return pd.DataFrame({name: _unmasked(X[name]) for name in X.dtype.names})
        X = _unmasked(X[:, None] if X.ndim == 1 else X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    if is_dask_frame(X):
        raise TypeError(
            "X is a Dask frame, which only AdditiveClassifier, AdditiveRegressor and "
            "AdditiveSurvival take, to fit and to predict. Bring it into memory with X.compute()."
        )
    frame = nw.from_native(pa.table(X) if isinstance(X, pa.RecordBatch) else X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it into memory first.")
    if isinstance(frame, nw.DataFrame):
        _refuse_repeats(frame.columns)
        return frame
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # Else one word would turn every number into text.
    return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)


def _converted(frame: Any, names: Sequence[str]) -> Any:
    return pd.DataFrame({name: from_narwhals(frame.get_column(name)) for name in names})


def _unmasked(masked: Any) -> Any:
    """A plain array, with a missing value in place of each masked cell."""
    missing, kind = np.ma.getmaskarray(masked), masked.dtype.kind
    if not missing.any():
        return masked.data
    if kind in "Mm":
        return np.where(missing, np.array("NaT", masked.dtype), masked.data)
    if kind == "f" or (kind in "iu" and np.abs(masked.compressed()).max(initial=0) < 2**53):
        return np.where(missing, np.nan, masked.data)
    cells = masked.data.astype(object)
    cells[missing] = None
    return cells


def _places(
    labels: Sequence[Name], names: Sequence[Name], reader: str, dropped: Sequence[int]
) -> list[int]:
    wanted = set(names)
    _refuse_repeats([label for label in labels if label in wanted])
    place = {label: j for j, label in enumerate(labels)}
    absent = [name for name in names if name not in place]
    if not absent:
        return [place[name] for name in names]
    if not (_are_positions(names, dropped) or _are_positions(labels)):
        raise ValueError(f"The table lacks {quote_columns(absent)}, which the model was fitted on.")
    return _by_position(len(labels), names, reader, dropped)


def _by_position(
    width: int, names: Sequence[Name], reader: str, dropped: Sequence[int]
) -> list[int]:
    if width not in (len(names), len(names) + len(dropped)):
        raise ValueError(
            f"X has {width} features, but {reader} is expecting {len(names)} features as input."
        )
    return [j for j in range(width) if width == len(names) or j not in dropped]


def _are_positions(names: Sequence[Name], dropped: Sequence[int] = ()) -> bool:
    return list(names) == [j for j in range(len(names) + len(dropped)) if j not in dropped]


def _refuse_repeats(names: Sequence[Name]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"The table has {quote_columns(repeated)} more than once.")
