"""The table in a grid of text, from a text file or a sheet: its header and its rows."""

import re
from typing import Any, Literal, NamedTuple

from glasskern.runtime.words import counted
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written.columns import MISSING, MISSING_AMONG_VALUES, MISSING_MARKS
from glasskern.tables.files.written.dates import LIKE_A_DATE, LIKE_A_TIME
from glasskern.tables.files.written.numbers import LIKE_A_NUMBER

TEXT = "string[pyarrow]"
# The layout is judged from so many rows at the top.
SAMPLE_ROWS = 200
# A wider table more likely has its cases in columns, and each column is typed by itself.
MOST_COLUMNS = 5000

# The byte-order mark of a second file stays in its first cell, and so do the quotes behind it.
_AROUND_A_NAME = ' \t\ufeff"'
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|итого|всего|合计|总计|合計|総計):?", re.IGNORECASE
)

Verdict = Literal["names", "either", "data"]

_FORMS = {
    "date": re.compile(LIKE_A_DATE, re.IGNORECASE),
    "number": re.compile(LIKE_A_NUMBER),
    "time": re.compile(LIKE_A_TIME, re.IGNORECASE),
    "boolean": re.compile("true|false", re.IGNORECASE),
}
_SILENT = {*MISSING, *MISSING_AMONG_VALUES, *MISSING_MARKS, "-"}


class Table(NamedTuple):
    cells: Any
    """A frame of text as written, indexed by the line or the sheet's row on which each starts."""
    header_line: int | None
    header_may_be_data: bool = False
    sep: str | None = None
    encoding: str | None = None
    has_row_names: bool = False


def check_width(columns: int, subject: str) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"{subject} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Keep fewer, "
            "with one row per case."
        )


def find_table(rows: Any, widths: Any, options: FileOptions, flags: str) -> Table:
    """The rows below the header, under its names, and the header's line if there is one.

    `rows` and `widths`, the number of cells as written, are indexed by line. `flags` are those
    that a message may advise.
    """
    filled = rows.apply(lambda cells: cells.str.strip() != "").astype(bool)
    if not filled.any(axis=None):
        raise ValueError("There is no table in it.")
    if options.header is False:
        return Table(_unnamed_body(rows, filled, widths, flags), None)
    line = _header_line(filled, find_title=options.skip_rows is None)
    repeats = _repeats_of_header(rows, line)
    below = rows[filled.any(axis=1) & (rows.index > line)].drop(repeats).head(SAMPLE_ROWS)
    names = rows.loc[line].str.strip().tolist()
    verdict = "names" if options.header else _judge_first_row(names, below)
    if verdict == "data":
        skip = f"--skip-rows {line - 1} " if line > filled.any(axis=1).idxmax() else ""
        raise ValueError(
            f"Line {line} should name the columns, but looks like a row of data. If the table has "
            f"no header, give {skip}--no-header. If these are its names, give --header. Otherwise "
            f"give {flags}."
        )
    if len(repeats):
        raise ValueError(
            f"Line {repeats[0]} repeats the header. Delete that line; or, if line {line} is a row "
            "of data, give --no-header."
        )
    return Table(_body(rows, filled, widths, line, flags), line, verdict == "either")


def _header_line(filled: Any, *, find_title: bool) -> int:
    """The first row that names most columns. A title or a note above it fills only a few."""
    top = filled[filled.any(axis=1)].head(SAMPLE_ROWS)
    if not find_title:
        return int(top.index[0])
    counts = top.sum(axis=1) + ~top[0]  # A column of row names often has no name itself.
    return int((counts > counts.quantile(0.75) / 2).idxmax())


def _repeats_of_header(rows: Any, line: int) -> Any:
    """The lines below the header that equal it, as where two files were joined end to end."""
    names, below = rows.loc[line].str.strip(_AROUND_A_NAME), rows[rows.index > line]
    repeats = below
    for j, name in names.items():
        repeats = repeats[repeats[j].str.strip(_AROUND_A_NAME) == name]
        if repeats.empty:
            return repeats.index
    # A true row may equal names that are numbers, or those of tick boxes, which hold their name.
    words = names[(names != "") & ~names.str.fullmatch(LIKE_A_NUMBER)]
    can_tell = any(not below[j].str.strip().isin([word, ""]).all() for j, word in words.items())
    return repeats.index if can_tell else repeats.index[:0]


def _body(rows: Any, filled: Any, widths: Any, line: int, flags: str) -> Any:
    names = rows.loc[line].str.strip().tolist()
    # In a table of one column, an empty cell is a missing value rather than an empty row.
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
            f"Line {first} has {counted(widths[first], 'cell')}, but the header "
            f"on line {line} has {width}. Mend that line, or give {flags}."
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


def _unnamed_body(rows: Any, filled: Any, widths: Any, flags: str) -> Any:
    """No row is taken for a title and no column is left out, so that positions hold."""
    width = widths[filled.any(axis=1)].mode().max()
    is_row = filled.any(axis=1) | ((widths == 1) & (width == 1))
    rows, widths = rows[is_row], widths[is_row]
    if (widths != width).any():
        first = (widths != width).idxmax()
        raise ValueError(
            f"Line {first} has {counted(widths[first], 'cell')}, but most lines have {width}. "
            f"Mend that line, or give {flags}."
        )
    rows = rows.iloc[:, :width].rename(columns=str)
    _refuse_totals(rows)
    return rows


def _refuse_totals(rows: Any) -> None:
    for name, cell in rows.iloc[-1].items():
        if _TOTAL.fullmatch(cell.strip()) and (rows[name] == cell).sum() == 1:
            raise ValueError(
                f"Line {rows.index[-1]} looks like a row of totals ({cell!r}). Delete that line."
            )


def _judge_first_row(names: list[str], below: Any) -> Verdict:
    """Only numbers alone, or words that recur below, show data. Some numbers may be headings.

    `below` holds the first rows under `names`, as text, in columns labelled by position.
    """
    words = {j: name for j, name in enumerate(names) if name}
    positions = [str(j) for j in range(len(words))]
    if len(words) > 1 and all(names[1:]) and list(words.values()) == positions:
        return "names"  # pandas names an array's columns so.
    if all(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", word) for word in words.values()):
        return "data"
    tops = {j: _shared_form({word}) for j, word in words.items() if word not in _SILENT}
    cells = {j: {cell.strip() for cell in below[j].tolist()} - _SILENT for j in tops}
    forms = {j: _shared_form(cells[j]) for j in tops if cells[j]}
    typed = [j for j in forms if forms[j] != "text"]
    alike = [j for j in typed if tops[j] == forms[j]]
    # A column that holds only its own name, or nothing, is a tick box.
    texts = [j for j in forms if forms[j] == "text" and len(cells[j]) > 1]
    recurring = sum(words[j] in cells[j] for j in texts)
    if headed := len(typed) - len(alike):
        return "data" if recurring and len(alike) + recurring > 2 * headed else "names"
    if not alike:
        return "data" if recurring > len(texts) / 2 else "names"
    return "data" if recurring else "either"


def _shared_form(words: set[str]) -> str:
    return next((f for f, like in _FORMS.items() if all(map(like.fullmatch, words))), "text")
