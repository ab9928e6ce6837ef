"""The table in a grid of text, from a text file or a sheet: its header and its rows."""

import re
from typing import Any

TEXT = "string[pyarrow]"
SAMPLE_ROWS = 200
MOST_COLUMNS = 5000

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)


def check_width(columns: int, subject: str) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"{subject} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Keep fewer, "
            "with one row per case."
        )


def find_table(rows: Any, widths: Any, *, find_title: bool, flags: str) -> tuple[Any, int]:
    """The rows below the header, under its names, and the header's line.

    `rows` and `widths`, the number of cells as written, are indexed by line. `flags` are those
    that a message may advise.
    """
    filled = rows.apply(lambda cells: cells.str.strip() != "").astype(bool)
    if not filled.any(axis=None):
        raise ValueError("There is no table in it.")
    line = _header_line(filled, find_title=find_title)
    return _body(rows, filled, widths, line, flags), line


def _header_line(filled: Any, *, find_title: bool) -> int:
    """The first row that names most columns. A title or a note above it fills only a few."""
    top = filled[filled.any(axis=1)].head(SAMPLE_ROWS)
    if not find_title:
        return int(top.index[0])
    counts = top.sum(axis=1) + ~top[0]  # A column of row names often has no name itself.
    return int((counts > counts.quantile(0.75) / 2).idxmax())


def _body(rows: Any, filled: Any, widths: Any, line: int, flags: str) -> Any:
    names = rows.loc[line].str.strip().tolist()
    _refuse_numbers_as_names([name for name in names if name], line, flags)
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


def _refuse_numbers_as_names(names: list[str], line: int, flags: str) -> None:
    are_positions = len(names) > 1 and names == [str(j) for j in range(len(names))]
    if not are_positions and all(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", n) for n in names):
        raise ValueError(
            f"Line {line} should name the columns, but holds only numbers. Add a header, or give "
            f"{flags}."
        )


def _refuse_totals(rows: Any) -> None:
    for name, cell in rows.iloc[-1].items():
        if _TOTAL.fullmatch(cell.strip()) and (rows[name] == cell).sum() == 1:
            raise ValueError(
                f"Line {rows.index[-1]} looks like a row of totals ({cell!r}). Delete that line."
            )
