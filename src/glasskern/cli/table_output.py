"""A table of results, to standard output or to a file."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from glasskern.outputs.writing import replacing

_NOT_WRITTEN = (".xlsx", ".xls", ".json", ".html", ".gz", ".zip")
_FORMULA = r"\s*[-+=@]|[\t\r]"
_SIGNED_NUMBER = r"\s*[-+]([\d.,]+([eE][-+]?\d+)?)?\s*"


def check_format(path: Path | None) -> None:
    if path and path.suffix.lower() in _NOT_WRITTEN:
        raise ValueError(f"--out {path}: a table is written as .csv, .tsv or .parquet.")


def write_table(frame: Any, path: Path | None) -> None:
    """The format goes by the file's ending. Text is UTF-8, whatever the locale."""
    if path is None:
        _write_text(frame, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    ending = path.suffix.lower()
    with replacing(path) as file:
        if ending == ".parquet":
            frame.to_parquet(file, index=False)
        else:
            _write_text(frame, file, "\t" if ending == ".tsv" else ",")


def _write_text(frame: Any, file: Any, sep: str) -> None:
    safe = frame.copy(deep=False)
    for name, cells in frame.items():
        if not is_numeric_dtype(cells):
            safe[name] = _inert(cells)
    header = _inert(pd.Series(frame.columns)).tolist()
    safe.to_csv(file, sep=sep, header=header, index=False, lineterminator="\n", mode="wb")


def _inert(cells: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    # A bare carriage return is written without quotes, and would start a row of its own.
    text = cells.astype("string").str.replace(r"\r\n?", "\n", regex=True)
    is_live = text.str.match(f"(?:{_FORMULA})") & ~text.str.fullmatch(_SIGNED_NUMBER)
    return text.mask(is_live.fillna(False), "'" + text)
