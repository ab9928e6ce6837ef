"""The layout of a CSV or TSV file: its encoding, its separator and its cells."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import chardetng_py
import numpy as np
import pandas as pd
import webencodings

from glasskern.tables.files.grid import (
    MOST_COLUMNS,
    SAMPLE_ROWS,
    TEXT,
    Table,
    check_width,
    find_table,
)
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written.dates import LIKE_A_TIME

# A tie goes to the earlier one, since cells often hold commas.
_SEPARATORS = "\t;|,"
# R's own name for them.
ROW_NAMES = "row.names"
# The detector is slower than all the rest of reading, so it gets only so many lines.
_LINES_FOR_ENCODING = 10_000


def read_delimited(data: bytes, options: FileOptions) -> Table:
    text, encoding = _decode(data, options.encoding, options.trained_encoding)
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
    if sep == " ":  # Any run of blanks parts two cells. R puts a backslash before an inner quote.
        lines = text.replace("\t", " ").replace('\\"', '""').split("\n")
        text = "\n".join(line.strip(" ") for line in lines)
    widths = _row_widths(text, sep, skipped)
    check_width(widths.max(), f"Line {widths.idxmax()}")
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
    has_row_names = options.header is not False and _has_row_names(text, sep, rows, widths)
    if has_row_names:
        top = widths.index[widths > 0][0]
        rows.loc[top] = [ROW_NAMES, *rows.loc[top].iloc[:-1]]
        widths[top] += 1
    table = find_table(rows, widths, options, "--sep or --skip-rows")
    return table._replace(sep=sep, encoding=encoding, has_row_names=has_row_names)


def _has_row_names(text: str, sep: str, rows: Any, widths: Any) -> bool:
    """Whether the header is one cell short because R gives the rows' names no heading."""
    widths = widths[widths > 0]
    if len(widths) < 2 or (widths.iloc[1:] != widths.iloc[0] + 1).any():
        return False
    header, body = rows.loc[widths.index[0]].iloc[:-1], rows.loc[widths.index[1:]]
    names, last = body.iloc[:, 0], body.iloc[:, -1].str.strip()
    if (header == "").any() or (names == "").any() or not names.is_unique or (last == "").all():
        return False
    if len(header) == 1 and not names.str.fullmatch(r"\d+").all():
        return False  # One word above two columns may be a title.
    if all(line.startswith('"') for line in text.lstrip("\n").split("\n", 2)[:2]):
        return True
    # Without R's quotes, the extra cell may be half of 1,5 or of 2024-01-31 09:30.
    return not (sep == "," or (sep == " " and body[1].str.fullmatch(LIKE_A_TIME).all()))


def _decode(data: bytes, encoding: str | None, trained: str | None) -> tuple[str, str]:
    try:
        if encoding:
            text = data.decode(encoding)
        else:
            # The domain makes a close call go to Windows-1252.
            label = chardetng_py.detect(_distinct_words(data), allow_utf8=True, tld=b"us")
            label = label.replace("cp874", "windows-874")  # The decoder's name for Thai.
            if trained and label.lower() != "utf-8":
                label = webencodings.Encoding(trained, codecs.lookup(trained))
            text, used = webencodings.decode(data, label, errors="strict")  # It heeds a BOM.
            encoding = used.codec_info.name  # As --encoding takes it.
    except (LookupError, UnicodeError) as error:
        if encoding:
            raise ValueError(f"It cannot be read with --encoding {encoding}: {error}.") from None
        raise ValueError(f"It is not text in one encoding ({error}). Give --encoding.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"Line {line} holds a NUL character. Remove it, or give --encoding.")
    return text, encoding


def _distinct_words(data: bytes) -> bytes:
    """A table repeats its labels and signs, and the detector would count each copy anew."""
    lines = islice((line for line in io.BytesIO(data) if not line.isascii()), _LINES_FOR_ENCODING)
    words = re.findall(rb"[0-9@-\xff]+", b"".join(lines))
    return b" ".join({word.translate(None, b"0123456789"): word for word in words}.values())


def _regularity(text: str, sep: str) -> tuple[int, bool]:
    """How many of the first rows this separator splits into the same number of cells."""
    # The sample is below the csv module's limit on a cell, which a stray quote could reach.
    rows = csv.reader(io.StringIO(text[:100_000]), delimiter=sep, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, SAMPLE_ROWS) if len(row) > 1)
    return max(widths.values(), default=0), not widths and sep == ","


def _row_widths(text: str, sep: str, skipped: int) -> Any:
    """The number of cells by line. pandas tells neither, and pads a short row in silence."""
    # Without quotes each line is a row, and counting is far quicker than splitting.
    if '"' not in text and sep != " ":
        lines = text.removesuffix("\n").split("\n")
        widths = [line.count(sep) + 1 if line else 0 for line in lines]
        return pd.Series(widths, index=np.arange(len(widths)) + skipped + 1)
    reader = csv.reader(io.StringIO(text), delimiter=sep, skipinitialspace=True, strict=True)
    ends, widths = [0], []
    try:
        for row in reader:
            ends.append(reader.line_num)
            widths.append(len(row))
            if len(row) > MOST_COLUMNS:  # The file will be refused, whatever follows.
                break
    except csv.Error as error:
        raise ValueError(
            f"Line {skipped + ends[-1] + 1} cannot be split into cells ({error}). Mend its "
            "quotes, or give --sep or --skip-rows."
        ) from None
    return pd.Series(widths, index=np.array(ends[:-1]) + skipped + 1)
