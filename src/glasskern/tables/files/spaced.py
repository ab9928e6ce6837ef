"""Text whose columns are set apart by spaces, as R and fixed-width printers write it."""

import re
from collections import Counter
from collections.abc import Sequence

from glasskern.tables.files.grid import SAMPLE_ROWS
from glasskern.tables.files.written.dates import LIKE_A_DATE, LIKE_A_DURATION, LIKE_A_TIME
from glasskern.tables.files.written.numbers import LIKE_A_NUMBER

_QUOTED = re.compile(r'(?<![^\s,;|])"(?:\\"|""|[^"])*"')
_WIDE_SPACE = r"[ \t]{2,}|\t"
_ONE_CELL = re.compile(f"{LIKE_A_DATE}|{LIKE_A_TIME}|{LIKE_A_DURATION}", re.IGNORECASE)


def as_separated(text: str, likeliest: str) -> tuple[str, str] | None:
    """The text and its separator, if spaces part its columns rather than `likeliest` does."""
    sample = [line.strip() for line in text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]]
    lines = [_QUOTED.sub('""', line) for line in sample if line]
    rows = lines[1:] or lines
    is_aligned = _most([re.search(r"\d {2,}[-\d]", line) for line in rows])
    if _most([likeliest in line for line in rows]) and not (likeliest == "\t" and is_aligned):
        return None
    if likeliest in lines[0] and likeliest != "\t":
        return None
    narrow = [len(line.split()) for line in lines]
    wide = [len(re.split(_WIDE_SPACE, line)) for line in lines]
    # Where each line has the same wide spaces, a single space may be part of a cell.
    if len(set(wide)) == 1 and wide[0] > 1 and len(set(narrow)) > 1:
        return re.sub(_WIDE_SPACE, "\t", _stripped(text)), "\t"
    width = Counter(narrow[1:] or narrow).most_common(1)[0][0]
    if width < 2 or not _most([cells == width for cells in narrow[1:]]):
        return None
    if not _are_columns(lines, rows):
        return None
    # R writes a quote within a cell as \".
    return _stripped(text).replace("\t", " ").replace('\\"', '""'), " "


def _are_columns(lines: list[str], rows: list[str]) -> bool:
    """One column of names, dates or amounts with a unit holds spaces too."""
    if _most(['""' in row.split() for row in rows]):
        return True
    if _most([_ONE_CELL.fullmatch(row) for row in rows]):
        return False
    is_padded = _most(["  " in row for row in rows])
    if len(lines[0].split()) == 1 and not is_padded:  # One name, unless R numbered the rows.
        return all(row.split()[0] == str(k) for k, row in enumerate(rows, 1))
    has_number = [any(re.fullmatch(LIKE_A_NUMBER, cell) for cell in row.split()) for row in rows]
    return is_padded or _most(has_number)


def _most(found: Sequence[object]) -> bool:
    return sum(map(bool, found)) > len(found) / 2


def _stripped(text: str) -> str:
    return "\n".join(line.strip(" \t") for line in text.split("\n"))
