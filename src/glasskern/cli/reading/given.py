"""`--given COL=VALUE`: the values that a sample is to have."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from glasskern.cli.flags import by_column
from glasskern.estimators.base import fitted_record
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written.columns import WrittenColumns
from glasskern.tables.frames import Name
from glasskern.tables.restoring import as_cells
from glasskern.tables.schema import Column, Schema

_WANTED = {
    "number": "a number, with a point for decimals",
    "date": "a date such as 2024-01-31",
    "time": "a time such as 13:05",
    "duration": "a time span such as '2 days'",
    "boolean": "true or false",
}


def sample_given(model: Any, given: Sequence[str], n: int, seed: int | None) -> Any:
    """With the fixed columns back in their places."""
    schema = fitted_record(model).schema
    values = parse_given(given, schema)
    rows = pd.DataFrame(model.condition(values).sample(n, random_state=seed))
    rows.columns = [name for name in schema.names if name not in values]  # An array's moved up.
    types = pd.DataFrame(model.sample(1, random_state=0))
    for name, value in values.items():
        rows[name] = fixed_cells(value, types[name], n)
    return rows[schema.names]


def parse_given(given: Sequence[str], schema: Schema) -> dict[Name, Any]:
    """The argument of `condition`, in which None is a missing value."""
    words = by_column(given, schema.columns, "--given", "COL=VALUE, as in region=north")
    values = {column.name: _value(word, column) for column, word in words.items()}
    if len(values) == len(schema.columns):
        raise ValueError("--given fixes every column of the model, so none is left to draw.")
    return values


def fixed_cells(value: Any, like: Any, n: int) -> Any:
    """A column of one value, in the type of the drawn cells `like` if that can hold it."""
    cells = pd.Series([value] * n)
    if isinstance(like.dtype, pd.DatetimeTZDtype):
        return pd.to_datetime(cells, utc=True).astype(like.dtype)
    if value is None:  # NumPy's whole numbers and booleans cannot be missing.
        dtype = like.convert_dtypes().dtype if like.dtype.kind in "iub" else like.dtype
        return cells.astype(dtype)
    if like.dtype.kind == "M":
        cells = pd.to_datetime(cells, utc=True).dt.tz_localize(None)
    with suppress(ValueError, TypeError):
        typed = cells.astype(like.dtype)
        if typed.notna().all() and typed.iloc[0] == cells.iloc[0]:
            return typed
    return cells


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
