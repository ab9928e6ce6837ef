"""A column's cells, however they are stored, as numbers or as labels."""

import datetime as dt
import re
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from glasskern.runtime.values import Floats, Ints
from glasskern.tables.arrow import unwrapped
from glasskern.tables.dates import read_moments
from glasskern.tables.frames import Name

Kind = Literal["number", "date", "time", "duration", "text", "code", "boolean"]
"""How a column is read. A code is a number that stands for a category."""

LEVEL_KINDS = ("text", "code", "boolean")

_KIND_OF_INFERRED: dict[str, Kind] = {
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "integer-na"), "number"),
    **dict.fromkeys(("decimal", "empty"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date", "period"), "date"),
    **dict.fromkeys(("timedelta64", "timedelta"), "duration"),
    "time": "time",
    "boolean": "boolean",
}
_KIND_OF_DTYPE: dict[str, Kind] = {
    **dict.fromkeys("fiu", "number"),
    "b": "boolean",
    "M": "date",
    "m": "duration",
}
_SECOND = np.timedelta64(1, "s")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,40}")


def stored_kind(cells: Any, name: Name) -> Kind:
    """The kind that a column's type of storage implies."""
    cells = unwrapped(cells)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        categories = cells.dtype.categories  # They may be many, and remember their type.
        is_text = categories.inferred_type == "string" and len(categories)
        kind = "text" if is_text else stored_kind(categories.to_series(), name)
        return "code" if kind == "number" else kind
    if cells.dtype.kind in _KIND_OF_DTYPE:
        return _KIND_OF_DTYPE[cells.dtype.kind]
    if isinstance(cells.dtype, pd.StringDtype):
        return "text"
    if cells.dtype == object and len(cells) and infer_dtype(cells, skipna=False) == "string":
        return "text"
    present = cells.dropna().to_numpy(dtype=object)
    inferred = infer_dtype(present)
    if inferred == "complex":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if inferred.startswith("mixed") and all(isinstance(v, Real | Decimal) for v in present):
        return "number"
    if inferred == "mixed" and all(isinstance(v, dt.date | np.datetime64) for v in present):
        return "date"
    return _KIND_OF_INFERRED.get(inferred, "text")


def as_numbers(cells: Any, kind: Kind, name: Name) -> Floats:
    """Numbers as they are; dates in seconds since 1970 (UTC); times and durations in seconds."""
    return numbers_and_zones(cells, kind, name)[0]


def numbers_and_zones(cells: Any, kind: Kind, name: Name) -> tuple[Floats, set[str]]:
    """The result of `as_numbers`, and the time zones of any dates, as `read_moments` names them."""
    zones: set[str] = set()
    if kind == "number" and isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return np.asarray(cells.to_numpy(), dtype=float), zones
    cells = unwrapped(cells)
    present = cells.notna().to_numpy()
    cells = cells[present]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(cells.cat.categories.dtype)
    stored = stored_kind(cells, name)
    if stored == "text":
        filled = (cells.astype(str).str.strip() != "").to_numpy()
        present = present.copy()
        present[np.flatnonzero(present)[~filled]] = False
        cells = cells[filled]
    values = np.full(len(present), np.nan)
    if len(cells):
        if stored not in (kind, "text") and (stored, kind) != ("boolean", "number"):
            raise ValueError(f"Column {name!r} should hold {kind}s, but holds {stored}s.")
        if kind == "date":
            values[present], zones = read_moments(cells)
        else:
            values[present] = _CONVERTERS[kind](cells)
        unread = np.isnan(values[present])
        if stored != "number" and unread.any():
            raise ValueError(
                f"Column {name!r} should hold {kind}s, but holds {cells[unread].iloc[0]!r}."
            )
    return values, zones


def is_float32(cells: Any) -> bool:
    return float_type(cells) is np.float32


def float_type(cells: Any) -> Any:
    """The NumPy type of a column's floats, and float64 for any other column."""
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    return getattr(dtype, "numpy_dtype", dtype).type if dtype.kind == "f" else np.float64


def as_labels(cells: Any, kind: Kind) -> tuple[Ints, list[str | None]]:
    """Return each cell's place in a list of labels. The last, None, stands for a missing value."""
    cells = unwrapped(cells)
    try:
        places, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # Cells such as lists cannot be hashed.
        places, distinct = pd.factorize(cells.astype(object).map(str, na_action="ignore"))
    if is_float32(cells):
        # SQL and ONNX compare a code as a double, in which 0.1 becomes 0.10000000149011612.
        distinct = np.asarray(distinct, float if kind == "code" else np.float32)
    else:
        distinct = distinct.to_numpy(dtype=object)  # Far quicker to go through than an index.
    if kind == "text" and set(map(type, distinct)) == {str}:
        labels = [text or None for text in distinct]
    else:
        labels = [label(value, kind) or None for value in distinct]
    places[places < 0] = len(labels)
    return places, [*labels, None]


def ordered_labels(cells: Any, kind: Kind) -> tuple[str, ...] | None:
    """All the labels of an ordered category, in its order. None for any other column."""
    dtype = unwrapped(cells).dtype
    if not (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered):
        return None
    each_once = pd.Categorical.from_codes(np.arange(len(dtype.categories)), dtype=dtype)
    return tuple(dict.fromkeys(filter(None, as_labels(pd.Series(each_once), kind)[1])))


def label(value: object, kind: Kind = "text") -> str:
    """The text by which a level is matched, so that 1, 1.0 and "1" are one level."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if kind == "boolean":
        text = label(value)
        return {"true": "True", "1": "True", "false": "False", "0": "False"}.get(text.lower(), text)
    if kind == "code" and isinstance(value, str):
        if _WHOLE_NUMBER.fullmatch(value):  # pandas would round one of more than 64 bits.
            return str(int(value))
        number = pd.to_numeric(value, errors="coerce")
        return value if pd.isna(number) else label(number)
    if isinstance(value, bool | np.bool_):
        return str(int(value) if kind == "code" else value)
    if isinstance(value, float | np.floating | Decimal):
        if np.isnan(float(value)):
            return ""
        return str(int(value)) if float(value).is_integer() else str(float(str(value)))
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def level_value(level: str, kind: Kind) -> bool | int | float | str:
    """Undo `label`: a level in the type that the user knows it by."""
    if kind == "boolean":
        return level == "True"
    if kind == "code":
        return int(level) if level.removeprefix("-").isdecimal() else float(level)
    return level


def from_seconds(seconds: float, kind: Kind) -> Any:
    """Undo `as_numbers` for one value, to the microsecond."""
    if kind == "number":
        return float(seconds)
    microseconds = round(seconds * 1e6)
    if kind == "duration":
        return pd.Timedelta(np.timedelta64(microseconds, "us"))
    moment = pd.Timestamp(np.datetime64(microseconds, "us"))
    return moment.time() if kind == "time" else moment


def _numbers(cells: Any) -> Any:
    try:
        return cells.astype(float).to_numpy()  # Rounds text correctly; `to_numeric` may not.
    except (ValueError, TypeError):
        return pd.to_numeric(cells.astype(str), errors="coerce").to_numpy(float, na_value=np.nan)


def _durations(cells: Any) -> Any:
    return pd.to_timedelta(cells.to_numpy(), errors="coerce").to_numpy() / _SECOND


def _times(cells: Any) -> Any:
    return read_moments("1970-01-01T" + cells.astype(object).astype(str))[0]


_CONVERTERS = {"number": _numbers, "duration": _durations, "time": _times}
