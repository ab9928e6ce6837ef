"""`--given COL=VALUE`: the values that a sample is to have."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written.columns import WrittenColumns
from glasskern.tables.frames import Name, quote_columns
from glasskern.tables.restoring import as_cells
from glasskern.tables.schema import Column, Schema

_WANTED = {
    "number": "a number, with a point for decimals",
    "date": "a date such as 2024-01-31",
    "time": "a time such as 13:05",
    "duration": "a time span such as '2 days'",
    "boolean": "true or false",
}


def parse_given(given: Sequence[str], schema: Schema) -> dict[Name, Any]:
    """The argument of `condition`, in which None is a gap."""
    values: dict[Name, Any] = {}
    for each in given:
        column, word = _split(each, schema)
        if column.name in values:
            raise ValueError(f"--given names column {column.name!r} twice.")
        values[column.name] = _value(word, column)
    if len(values) == len(schema.columns):
        raise ValueError("--given fixes every column of the model, so none is left to draw.")
    return values


def fixed_cells(value: Any, like: Any, n: int) -> Any:
    """A column of one value, in the type of the drawn cells `like` if that can hold it."""
    cells = pd.Series([value] * n)
    if isinstance(like.dtype, pd.DatetimeTZDtype):
        return pd.to_datetime(cells, utc=True).astype(like.dtype)
    if value is None:  # NumPy's whole numbers and booleans take no gap.
        dtype = like.convert_dtypes().dtype if like.dtype.kind in "iub" else like.dtype
        return cells.astype(dtype)
    if like.dtype.kind == "M":
        cells = pd.to_datetime(cells, utc=True).dt.tz_localize(None)
    with suppress(ValueError, TypeError):
        typed = cells.astype(like.dtype)
        if typed.notna().all() and typed.iloc[0] == cells.iloc[0]:
            return typed
    return cells


def _split(given: str, schema: Schema) -> tuple[Column, str]:
    """At the first = that follows a column's name, since names and levels may hold one too."""
    columns = {str(column.name): column for column in schema.columns}
    for at in (i for i, letter in enumerate(given) if letter == "="):
        if (name := given[:at].strip()) in columns:
            return columns[name], given[at + 1 :]
    if "=" not in given:
        raise ValueError(f"--given takes COL=VALUE, as in region=north; got {given!r}.")
    raise ValueError(
        f"--given names column {given.partition('=')[0].strip()!r}, but the model has "
        f"{quote_columns(schema.names, 20)}."
    )


def _value(word: str, column: Column) -> Any:
    """Read as a cell of a CSV file is."""
    cells = pd.DataFrame({"cell": [word]}, dtype="string[pyarrow]")
    try:
        (value,) = WrittenColumns(cells, ",", FileOptions()).conform("cell", column).tolist()
    except ValueError:
        raise ValueError(
            f"--given: column {column.name!r} takes {_WANTED.get(column.kind, 'one of its levels')}"
            f"; got {word!r}."
        ) from None
    if column.kind == "date":  # As the model reads it, with or without a zone.
        (value,) = as_cells(column.encode(pd.Series([value])), column)
    return None if pd.isna(value) else value
