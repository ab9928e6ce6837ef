"""A table of results, to standard output or to a file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from glasskern.cli.messages import note
from glasskern.cli.writing.paths import is_parquet, opened
from glasskern.estimators.base import fitted_record
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.reading.regression import outcome_of
from glasskern.runtime.values import Floats
from glasskern.runtime.words import counted
from glasskern.tables.frames import quote_columns

# How a cell starts that a spreadsheet would run, unless it is only a number with its sign.
_FORMULA = r"\s*[-+=@]|[\t\r]"
_SIGNED_NUMBER = r"\s*[-+]([$€£]?[\d.,]+([eE][-+]?\d+)?( ?[%$€£])?)?\s*"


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


def with_whole_labels(frame: Any, names: Iterable[Any]) -> Any:
    """A file's codes and years are read as floats, and are to be written as they were."""
    frame = frame.copy(deep=False)
    for name in names:
        frame[name] = with_whole_numbers(frame[name])
    return frame


def outcome_columns(model: Any, outcomes: Floats, headings: Iterable[str]) -> dict[str, Any]:
    """A regression's quantiles or draws. If its law is of whole numbers, they are integers."""
    record: Any = fitted_record(model)
    is_whole = has_outcomes(record) and outcome_of(record).is_whole and (outcomes < 2**53).all()
    return dict(zip(headings, outcomes.T.astype(int if is_whole else float), strict=True))


def with_kept(kept: dict[str, Any], outputs: dict[str, Any], data: Path) -> dict[str, Any]:
    if twice := next((name for name in kept if name in outputs), None):
        raise ValueError(f"--keep {twice} has the name of an output column. Rename it in {data}.")
    return kept | outputs


def write_result(frame: Any, path: Path | None, *, is_for_a_model: bool = False) -> None:
    """A command's one table, and a line on where it went."""
    write_table(frame, path, is_for_a_model=is_for_a_model)
    if path:
        note(f"Wrote {counted(len(frame), 'row')} to {path}.")


def write_table(frame: Any, path: Path | None, *, is_for_a_model: bool = False) -> None:
    """The format goes by the file's ending. Text is UTF-8, whatever the locale.

    An apostrophe gets a warning if the table `is_for_a_model`, to which `'-ve` is not `-ve`.
    """
    if is_parquet(path):
        with opened(path) as file:
            _write_parquet(frame, file)
        return
    safe, changed = frame.copy(deep=False), []
    for name, cells in frame.items():
        if _is_foreign(cells) or _has_levels_of_bytes(cells):
            cells = _spelled(cells)
        if not is_numeric_dtype(cells):
            safe[name], has_formulas = _escaped(cells)
            changed += [name] if has_formulas else []
    header = _escaped(pd.Series(frame.columns))[0].tolist()
    sep = "\t" if path and path.suffix.lower() == ".tsv" else ","
    with opened(path) as file:
        safe.to_csv(file, sep=sep, header=header, index=False, lineterminator="\n", mode="wb")
    if changed and is_for_a_model:
        note(
            f"Warning: Text that a spreadsheet would run as a formula got an apostrophe in "
            f"{quote_columns(changed)}. To keep it as it is, write a .parquet file."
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


def _escaped(cells: Any) -> tuple[Any, bool]:
    """With an apostrophe before text that a spreadsheet would run, and whether there is any."""
    # A bare carriage return is written without quotes, and would start a row of its own.
    text = cells.astype("string").str.replace(r"\r\n?", "\n", regex=True)
    is_formula = text.str.match(f"(?:{_FORMULA})") & ~text.str.fullmatch(_SIGNED_NUMBER)
    is_formula = is_formula.fillna(False)
    return text.mask(is_formula, "'" + text), bool(is_formula.any())
