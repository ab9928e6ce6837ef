"""The table in a workbook, as the text that a clean CSV file of it would hold."""

import datetime as dt
import io
from typing import Any

import pandas as pd

from glasskern.runtime.extras import import_extra
from glasskern.runtime.words import listed
from glasskern.tables.files.grid import TEXT, Table, check_width, find_table
from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.written.numbers import decimal_marks


def read_workbook(data: bytes, options: FileOptions) -> tuple[Table, str]:
    """The table, and the name of its sheet."""
    sheet, merges = _only_sheet(data)
    check_width(sheet.width, f"Sheet {sheet.name!r}")
    # The flags speak of numbers kept as text. True numbers must read the same under them.
    mark = decimal_marks(options.decimal, options.thousands)[0]
    rows = pd.DataFrame([[_text(v, mark) for v in row] for row in sheet.to_python()], dtype=TEXT)
    rows.index += sheet.start[0] + 1
    rows = rows[rows.index > (options.skip_rows or 0)]
    if rows.empty:
        raise ValueError(f"There is no table after line {options.skip_rows}.")
    widths = pd.Series(sheet.width, rows.index)
    table = find_table(rows, widths, options, "--skip-rows")
    _refuse_merged_cells(merges, table.header_line or table.cells.index[0])
    return table, sheet.name


def _only_sheet(data: bytes) -> tuple[Any, list[Any]]:
    calamine = import_extra("python_calamine", "excel", "Reading a workbook")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            _sheet_and_merges(calamine, book, about.name)
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and about.visible == calamine.SheetVisibleEnum.Visible
        ]
    except calamine.PasswordError:
        raise ValueError("The workbook has a password. Save a copy without one.") from None
    except (calamine.CalamineError, OSError) as error:
        raise ValueError(
            f"It is an archive, or not a whole workbook ({error}). Unpack it, or save it again."
        ) from None
    sheets = [(sheet, merges) for sheet, merges in sheets if sheet.height]
    if not sheets:
        raise ValueError("There is no table on any visible sheet.")
    if len(sheets) > 1:
        raise ValueError(
            f"Several sheets hold data: {listed([repr(sheet.name) for sheet, _ in sheets])}. "
            "Hide all but one, or save that one in a file of its own."
        )
    return sheets[0]


def _sheet_and_merges(calamine: Any, book: Any, name: str) -> tuple[Any, list[Any]]:
    """The merges are ranges of cells. The reader finds none in an OpenDocument file."""
    if not hasattr(calamine, "MergedCellsNotSupported"):  # Before 0.12, it loads them unasked.
        sheet = book.get_sheet_by_name(name)
        return sheet, getattr(sheet, "merged_cell_ranges", None) or []
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _text(value: object, mark: str) -> str:
    """The reader gives an error cell, such as #DIV/0!, as an empty one."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, dt.timedelta):  # Python's own spelling can pass for a time of day.
        return str(pd.Timedelta(value))
    return str(value)


def _refuse_merged_cells(merges: list[Any], header_line: int) -> None:
    """Only the first of merged cells holds the value, so the others would pass for missing."""
    for (top, _), (bottom, _) in merges:
        if bottom + 1 >= header_line:
            raise ValueError(
                f"Line {top + 1} has merged cells. Unmerge and fill them, or give --skip-rows if "
                "they are above the header."
            )
