"""Text whose columns are set apart by spaces, as R and fixed-width printers write it."""

import re
from collections import Counter
from collections.abc import Sequence

from glasskern.tables.files.grid import SAMPLE_ROWS
from glasskern.tables.files.written.dates import LIKE_A_DATE, LIKE_A_DURATION, LIKE_A_TIME
from glasskern.tables.files.written.numbers import LIKE_A_NUMBER

_QUOTED = re.compile(r'(?<![^\s,;|])"(?:\\"|""|[^"])*"')
_WIDE_SPACE = r"[ \t]{2,}|\t"
_WORD = re.compile(rf"{_QUOTED.pattern}|\S+")
_QUOTED_OR_WIDE_SPACE = re.compile(f"({_QUOTED.pattern})|{_WIDE_SPACE}")
_ONE_CELL = re.compile(f"{LIKE_A_DATE}|{LIKE_A_TIME}|{LIKE_A_DURATION}", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"[-+$€£]*\d{1,3}( \d{3})+([.,]\d+)?\D*")
_PADDED_NUMBERS = re.compile(r" *[-\d.]+ {2,}[-\d]")


def as_separated(text: str, likeliest: str) -> tuple[str, str] | None:
    """The text and its separator, if spaces part its columns rather than `likeliest` does."""
    sample = text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    lines = [_QUOTED.sub('""', line) for line in sample if line.strip()]
    if not lines or _is_separator(likeliest, lines):
        return None
    lines = [line.strip() for line in lines]
    narrow = [len(line.split()) for line in lines]
    wide = [len(re.split(_WIDE_SPACE, line)) for line in lines]
    width, wide_width = _usual_width(narrow), _usual_width(wide)
    # Where the header and the rows have the same wide spaces, a single one may be part of a cell.
    are_words_uneven = len(set(narrow if len(set(wide)) == 1 else narrow[1:])) > 1
    if wide[0] == wide_width > 1 and (wide_width == width or are_words_uneven):
        return _with_tabs(text, wide_width), "\t"
    if width < 2 or not _are_columns(lines):
        return None
    if wide_width == width:
        return _with_tabs(text, width), "\t"
    return _doubled_quotes(_stripped(text).replace("\t", " ")), " "


def _is_separator(mark: str, lines: list[str]) -> bool:
    is_in_rows = _most([mark in line for line in lines[1:] or lines])
    if mark != "\t":
        return is_in_rows or mark in lines[0]
    # A printer may set a tab after aligned numbers. It then shows first in a row, not in a header.
    return is_in_rows and not _PADDED_NUMBERS.match(next(line for line in lines if mark in line))


def _usual_width(widths: list[int]) -> int:
    """The number of cells that most rows below the first line have, or 0."""
    width = Counter(widths[1:] or widths).most_common(1)[0][0]
    return width if _most([cells == width for cells in widths[1:]]) else 0


def _are_columns(lines: list[str]) -> bool:
    """One column of names, dates or amounts with a unit holds spaces too."""
    rows = lines[1:]
    if _most(['""' in row.split() for row in rows]):
        return True
    if _most([_ONE_CELL.fullmatch(row) for row in rows]):
        return False
    is_padded = _most(["  " in row for row in rows])
    if len(lines[0].split()) == 1 and (not is_padded or _count_numbers(rows[0])):
        # One name, and no title above a header; unless R numbered the rows.
        return all(row.split()[0] == str(k) for k, row in enumerate(rows, 1))
    # One number among words proves nothing: "36 months", "Pixel 7".
    return is_padded or _most(
        [_count_numbers(row) > 1 and not _SPACED_THOUSANDS.fullmatch(row) for row in rows]
    )


def _with_tabs(text: str, width: int) -> str:
    """Part the cells at wide spaces, so that a row with a blank cell comes out short."""
    lines = text.split("\n")
    parted = [
        _QUOTED_OR_WIDE_SPACE.sub(lambda m: m[1] or "\t", line.strip(" \t")) for line in lines
    ]
    is_full = [row.count("\t") >= width - 1 for row in parted]
    full_row = list(_WORD.finditer(lines[is_full.index(True)]))
    top = next(k for k, row in enumerate(parted) if row)
    # A printer leaves only one space beside a column's longest cell, which is often its name.
    for k in (k for k, full in enumerate(is_full) if not full):
        words = list(_WORD.finditer(lines[k]))
        are_names = k == top and len(words) in (width - 1, width) and not _count_numbers(lines[k])
        if are_names or (len(words) == width and _line_up(words, full_row)):
            parted[k] = "\t".join(word[0] for word in words)
    return _doubled_quotes("\n".join(parted))


def _line_up(words: list[re.Match[str]], others: list[re.Match[str]]) -> bool:
    return len(words) == len(others) and all(
        word.start() == other.start() or word.end() == other.end()
        for word, other in zip(words, others, strict=True)
    )


def _count_numbers(line: str) -> int:
    return sum(bool(re.fullmatch(LIKE_A_NUMBER, word)) for word in line.split())


def _doubled_quotes(text: str) -> str:
    """R puts a backslash before a quote within a cell."""
    return text.replace('\\"', '""')


def _most(found: Sequence[object]) -> bool:
    return sum(map(bool, found)) > len(found) / 2


def _stripped(text: str) -> str:
    return "\n".join(line.strip(" \t") for line in text.split("\n"))
