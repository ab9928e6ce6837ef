import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pytest

from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import read_file

CLEAN = """\
zip,rate,joined,member,at,took
01234,1.234,2024-01-02,true,9:30,0 days 06:00:00
99999,,2024-02-01 03:04:05,false,13:05,1 days 02:00:00
01234,2,,true,0:01,0 days 00:00:05
"""
ROWS = [
    ["zip", "rate", "joined", "member", "at", "took"],
    ["01234", 1.234, dt.date(2024, 1, 2), True, dt.time(9, 30), dt.timedelta(hours=6)],
    [
        "99999",
        "#DIV/0!",
        dt.datetime(2024, 2, 1, 3, 4, 5),
        False,
        dt.time(13, 5),
        dt.timedelta(hours=26),
    ],
    ["01234", 2, "#N/A", True, dt.time(0, 1), dt.timedelta(seconds=5)],
]


def workbook(rows, merged=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merged:
        book.active.merge_cells(merged)
    return book


@pytest.fixture
def read(tmp_path):
    def read_all(content, **flags):
        path = tmp_path / "table.xlsx"
        if isinstance(content, str):
            path.write_text(content)
        else:
            content.save(path)
        file = read_file(path, FileOptions(**flags))
        return file.infer(list(file.cells)).reset_index(drop=True)

    return read_all


@pytest.mark.parametrize(
    ("rows", "merged", "flags"),
    [
        (ROWS, None, {}),
        ([["Members"], [], *ROWS[:2], [], *ROWS[2:]], "A1:F1", {}),
        ([[], [], *([None, *row] for row in ROWS)], None, {}),
        ([[], list("abcdef"), *ROWS], None, {"skip_rows": 2}),
        (ROWS, None, {"decimal": ",", "date_format": "%d/%m/%Y"}),
    ],
)
def test_a_sheet_reads_as_the_clean_text_file(read, rows, merged, flags):
    pd.testing.assert_frame_equal(read(workbook(rows, merged), **flags), read(CLEAN))


def test_one_visible_sheet_must_hold_the_data(read):
    book = workbook(ROWS)
    book.create_sheet("Empty", 0)
    book.create_sheet("Notes").append(["Draft"])
    with pytest.raises(ValueError, match=r"Several sheets hold data: 'Sheet'.*'Notes'"):
        read(book)
    book["Notes"].sheet_state = "hidden"
    assert len(read(book)) == 3


def test_true_numbers_do_not_settle_the_mark_of_text(read):
    book = workbook([["a", "b"], ["1,234", 0.5]])
    with pytest.raises(ValueError, match="--decimal"):
        read(book)
    assert read(book, decimal=",").iloc[0].tolist() == [1.234, 0.5]


@pytest.mark.parametrize(
    ("rows", "merged", "message"),
    [
        ([], None, "no table"),
        ([["a", "b"]], None, "no rows"),
        ([[], ["a"], [1], [2], ["-"]], None, "Line 5: '-' in column 'a'.*--na"),
        ([["a", "b"], ["x", 1], [None, 2]], "A2:A3", "Line 2 has merged cells"),
        ([["a", "b"], ["x", 1], ["Total", 1]], None, "Line 3 looks like a row of totals"),
        ([list(range(5001))], None, "5,001 columns"),
    ],
)
def test_a_sheet_that_would_be_misread_is_refused(read, rows, merged, message):
    with pytest.raises(ValueError, match=message):
        read(workbook(rows, merged))


def test_an_opendocument_sheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cell.format(text)}</table:table-row>" for text in "axy")
    with zipfile.ZipFile(tmp_path / "table.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Rows">{rows}</table:table>')
    assert read_file(tmp_path / "table.ods", FileOptions()).cells["a"].tolist() == ["x", "y"]
