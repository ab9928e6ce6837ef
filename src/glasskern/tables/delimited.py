"""The layout of a CSV or TSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from glasskern.tables.file_options import FileOptions

TEXT = "string[pyarrow]"

# A tie goes to the earlier one, since cells often hold commas.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)


class Delimited(NamedTuple):
    cells: Any
    """A frame of text as written, indexed by the line on which each row starts."""
    sep: str
    encoding: str
    header_line: int


def read_delimited(data: bytes, options: FileOptions) -> Delimited:
    text, encoding = _decode(data, options.encoding)
    stream = io.StringIO(text.removeprefix("\ufeff"), newline=None)
    skipped = sum(1 for _ in islice(stream, options.skip_rows or 0))
    text, sep = stream.read(), options.sep
    if hint := re.match(r'"?sep=([\t -~])"?\n', text):  # Excel's way to name the separator.
        text, sep, skipped = text[hint.end() :], sep or hint[1], skipped + 1
    if not text.strip():
        raise ValueError(
            "There is no table" + (f" after line {skipped}." if skipped else " in it.")
        )
    sep = sep or max(_SEPARATORS, key=lambda candidate: _regularity(text, candidate))
    widths = _row_widths(text, sep, skipped)
    rows = pd.read_csv(
        io.StringIO(text),
        sep=sep,
        header=None,
        names=range(widths.max()),
        dtype=TEXT,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    ).set_axis(widths.index)
    filled = rows.apply(lambda cells: cells.str.strip() != "").astype(bool)
    if not filled.any(axis=None):
        raise ValueError("There is no table in it.")
    line = _header_line(filled, find_title=options.skip_rows is None)
    return Delimited(_body(rows, filled, widths, line), sep, encoding, line)


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    try:
        if encoding:
            text = data.decode(encoding)
        else:
            # Among all code pages, a few accents are too little to choose by.
            usual = ["utf_8", "utf_16", "cp1252"]
            match = from_bytes(data, cp_isolation=usual, preemptive_behaviour=False).best()
            if match is None:
                raise ValueError("It is not UTF-8, UTF-16 or Windows-1252 text. Give --encoding.")
            text, encoding = str(match), match.encoding.replace("_", "-")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"It cannot be read with --encoding {encoding}: {error}.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"Line {line} holds a NUL character. Remove it, or give --encoding.")
    return text, encoding


def _regularity(text: str, sep: str) -> tuple[int, bool]:
    """How many of the first rows this separator splits into the same number of cells."""
    # The sample is below the csv module's limit on a cell, which a stray quote could reach.
    rows = csv.reader(io.StringIO(text[:100_000]), delimiter=sep, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0), not widths and sep == ","


def _row_widths(text: str, sep: str, skipped: int) -> Any:
    """The number of cells by line. pandas tells neither, and pads a short row in silence."""
    reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True, strict=True)
    ends, widths = [0], []
    try:
        for row in reader:
            ends.append(reader.line_num)
            widths.append(len(row))
    except csv.Error as error:
        raise ValueError(
            f"Line {skipped + ends[-1] + 1} cannot be split into cells ({error}). Mend its "
            "quotes, or give --sep or --skip-rows."
        ) from None
    return pd.Series(widths, index=np.array(ends[:-1]) + skipped + 1)


def _header_line(filled: Any, *, find_title: bool) -> int:
    """The first row that names most columns. A title or a note above it fills only a few."""
    top = filled[filled.any(axis=1)].head(_SAMPLE_ROWS)
    if not find_title:
        return int(top.index[0])
    counts = top.sum(axis=1) + ~top[0]  # A column of row names often has no name itself.
    return int((counts > counts.quantile(0.75) / 2).idxmax())


def _body(rows: Any, filled: Any, widths: Any, line: int) -> Any:
    names = rows.loc[line].str.strip().tolist()
    _refuse_numbers_as_names([name for name in names if name], line)
    # In a table of one column, an empty cell is a gap rather than an empty row.
    is_row = (rows.index > line) & (filled.any(axis=1) | ((widths == 1) & (len(names) == 1)))
    if not is_row.any():
        raise ValueError(f"There are no rows below the header on line {line}.")
    rows, filled, width, widths = rows[is_row], filled[is_row], widths[line], widths[is_row]
    named = max(j for j, name in enumerate(names) if name) + 1
    # A separator at the end of every row is harmless, and on a few rows is a shifted cell.
    ragged = ~widths.isin([width, widths.mode()[0]]) | (widths < named)
    ragged |= filled.iloc[:, width:].any(axis=1)
    if ragged.any():
        first = ragged.idxmax()
        raise ValueError(
            f"Line {first} has {widths[first]} cell{'s' * int(widths[first] > 1)}, but the header "
            f"on line {line} has {width}. Mend that line, or give --sep or --skip-rows."
        )
    used = [j for j, name in enumerate(names) if name or filled[j].any()]
    rows = rows[used].set_axis([names[j] or f"Unnamed: {j}" for j in used], axis=1)
    if rows.columns.has_duplicates:
        raise ValueError(
            f"The header on line {line} has {rows.columns[rows.columns.duplicated()][0]!r} more "
            "than once. Rename one, or give --skip-rows if the header is further down."
        )
    _refuse_totals(rows)
    return rows


def _refuse_numbers_as_names(names: list[str], line: int) -> None:
    are_positions = len(names) > 1 and names == [str(j) for j in range(len(names))]
    if not are_positions and all(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", n) for n in names):
        raise ValueError(
            f"Line {line} should name the columns, but holds only numbers. Add a header, or give "
            "--sep or --skip-rows."
        )


def _refuse_totals(rows: Any) -> None:
    for name, cell in rows.iloc[-1].items():
        if _TOTAL.fullmatch(cell.strip()) and (rows[name] == cell).sum() == 1:
            raise ValueError(
                f"Line {rows.index[-1]} looks like a row of totals ({cell!r}). Delete that line."
            )
