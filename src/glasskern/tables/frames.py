"""Any kind of table to a pandas frame, and its columns by name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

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
    if isinstance(X, pd.DataFrame):
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.shape[1]:
        return X
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    if is_dask_frame(X):
        raise TypeError(
            "X is a Dask frame, which only AdditiveClassifier and AdditiveRegressor take, to fit "
            "and to predict. Bring it into memory with X.compute()."
        )
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it into memory first.")
    if isinstance(frame, nw.DataFrame):
        _refuse_repeats(frame.columns)
        return pd.DataFrame({name: frame[name].to_pandas() for name in frame.columns})
    if isinstance(X, np.ma.MaskedArray):
        return pd.DataFrame(X).to_numpy()
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # Else one word would turn every number into text.
    return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)


def as_frame(X: Any) -> Any:
    """Return X as a pandas frame whose columns have distinct `Name`s, without copying it."""
    table = as_table(X)
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table, copy=False)
    names = [as_name(label) for label in table.columns]
    _refuse_repeats(names)
    return table.set_axis(pd.Index(names, dtype=object), axis=1)


def as_series(values: Any) -> Any:
    """Return a target or weights, of any library, as a pandas series."""
    if isinstance(values, pd.Series):
        return values
    series = nw.from_native(values, pass_through=True, series_only=True)
    if isinstance(series, nw.Series):
        return series.to_pandas()
    return pd.Series(np.asarray(values, dtype=object if isinstance(values, list) else None))


def select(table: Any, names: Sequence[Name], reader: str) -> Any:
    """Take the named columns from a result of `as_table`, in the order given.

    Columns match by position only when one side has no names.
    """
    if isinstance(table, pd.DataFrame):
        labels = [as_name(label) for label in table.columns.tolist()]
        if labels == list(names):
            return table
        wanted = set(names)
        _refuse_repeats([label for label in labels if label in wanted])
        place = {label: j for j, label in enumerate(labels)}
        absent = [name for name in names if name not in place]
        if not absent:
            return table.iloc[:, [place[name] for name in names]]
        if not (_are_positions(names) or _are_positions(labels)):
            raise ValueError(
                f"The table lacks {quote_columns(absent)}, which the model was fitted on."
            )
    if table.shape[1] != len(names):
        raise ValueError(
            f"X has {table.shape[1]} features, but {reader} is expecting {len(names)} features "
            "as input."
        )
    return table


def quote_columns(names: Sequence[Name], most: int = 8) -> str:
    """Columns as a message names them: "column 'a'", or "columns 'a', 'b' and 3 more"."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:most]))}{rest}"


def _are_positions(names: Sequence[Name]) -> bool:
    return list(names) == list(range(len(names)))


def _refuse_repeats(names: Sequence[Name]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"The table has {quote_columns(repeated)} more than once.")
