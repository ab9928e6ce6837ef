"""A table of results, to standard output or to a file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from glasskern.cli.messages import note
from glasskern.cli.outputs.paths import opened
from glasskern.tables.frames import quote_columns

_NOT_WRITTEN = (".xlsx", ".xls", ".json", ".html", ".gz", ".zip")
# How a cell starts that a spreadsheet would run, unless it is only a number with its sign.
_FORMULA = r"\s*[-+=@]|[\t\r]"
_SIGNED_NUMBER = r"\s*[-+]([$€£]?[\d.,]+([eE][-+]?\d+)?( ?[%$€£])?)?\s*"


def check_format(path: Path | None) -> None:
    if path and path.suffix.lower() in _NOT_WRITTEN:
        raise ValueError(f"--out {path}: a table is written as .csv, .tsv or .parquet.")


def is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".parquet"


def with_whole_numbers(cells: Any) -> Any:
    """A column of floats that are all whole as integers, so that 3 is not written as 3.0."""
    if cells.dtype.kind != "f":
        return cells
    values = cells.to_numpy(float, na_value=np.nan)
    present = values[~np.isnan(values)]
    # From 2⁵³ up every float is whole, whatever it stood for.
    if not ((present == np.round(present)) & (np.abs(present) < 2**53)).all():
        return cells
    return pd.Series(values, cells.index, name=cells.name).astype("Int64")


def write_table(frame: Any, path: Path | None) -> None:
    """The format goes by the file's ending. Text is UTF-8, whatever the locale."""
    with opened(path) as file:
        if is_parquet(path):
            _write_parquet(frame, file)
        else:
            _write_text(frame, file, "\t" if path and path.suffix.lower() == ".tsv" else ",")


def note_apostrophes(frame: Any, path: Path | None) -> None:
    """For a table that a model may read again, to which `'-ve` is not `-ve`."""
    texts = {} if is_parquet(path) else frame.select_dtypes(["object", "string", "category"])
    if names := [
        name for name, cells in texts.items() if _is_formula(cells.astype("string")).any()
    ]:
        note(
            f"Warning: Text that a spreadsheet would run as a formula got an apostrophe in "
            f"{quote_columns(names)}. To keep it as it is, write a .parquet file."
        )


def _write_parquet(frame: Any, file: Any) -> None:
    import pyarrow.parquet as pq  # Slow to import.

    # pandas would note their types in words that it cannot read back.
    foreign = [name for name in frame if _is_foreign(frame[name])]
    table = pa.Table.from_pandas(frame.drop(columns=foreign), preserve_index=False)
    for name in foreign:
        table = table.add_column(frame.columns.get_loc(name), name, pa.array(frame[name]))
    pq.write_table(table, file)


def _is_foreign(cells: Any) -> bool:
    """Whether a column from Parquet holds bytes, nested values or a type such as UUID."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return False
    kind = cells.dtype.pyarrow_dtype
    is_extension = isinstance(kind, pa.BaseExtensionType)
    return is_extension or pa.types.is_nested(kind) or "binary" in str(kind)


def _has_levels_of_bytes(cells: Any) -> bool:
    is_category = isinstance(cells.dtype, pd.CategoricalDtype)
    return is_category and cells.cat.categories.inferred_type == "bytes"


def _spelled(cells: Any) -> Any:
    """Nested values as JSON, and bytes as the text that they all are, or else in hexadecimal."""
    values = pa.array(cells).to_pylist()
    try:
        values = [v.decode() if isinstance(v, bytes) else v for v in values]
    except UnicodeDecodeError:
        values = [v if v is None else v.hex() for v in values]
    texts = [
        json.dumps(v, ensure_ascii=False, default=str) if isinstance(v, list | dict) else v
        for v in values
    ]
    return pd.Series(texts, cells.index, dtype=object)


def _write_text(frame: Any, file: Any, sep: str) -> None:
    safe = frame.copy(deep=False)
    for name, cells in frame.items():
        if _is_foreign(cells) or _has_levels_of_bytes(cells):
            safe[name] = _escaped(_spelled(cells))
        elif not is_numeric_dtype(cells):
            safe[name] = _escaped(cells)
    header = _escaped(pd.Series(frame.columns)).tolist()
    safe.to_csv(file, sep=sep, header=header, index=False, lineterminator="\n", mode="wb")


def _escaped(cells: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    # A bare carriage return is written without quotes, and would start a row of its own.
    text = cells.astype("string").str.replace(r"\r\n?", "\n", regex=True)
    return text.mask(_is_formula(text), "'" + text)


def _is_formula(text: Any) -> Any:
    is_formula = text.str.match(f"(?:{_FORMULA})") & ~text.str.fullmatch(_SIGNED_NUMBER)
    return is_formula.fillna(False)
