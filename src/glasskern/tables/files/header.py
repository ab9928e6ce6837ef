"""Whether the first row of a table names its columns, or is one more row of data."""

import re
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from glasskern.tables.files.written.dates import LIKE_A_DATE, LIKE_A_TIME
from glasskern.tables.files.written.gaps import GAP_MARKS, GAPS, GAPS_AMONG_VALUES
from glasskern.tables.files.written.numbers import LIKE_A_NUMBER

Verdict = Literal["names", "in doubt", "data"]

_FORMS = {
    "date": re.compile(LIKE_A_DATE, re.IGNORECASE),
    "number": re.compile(LIKE_A_NUMBER),
    "time": re.compile(LIKE_A_TIME, re.IGNORECASE),
    "boolean": re.compile("true|false", re.IGNORECASE),
}
_SILENT = {*GAPS, *GAPS_AMONG_VALUES, *GAP_MARKS, "-"}
_YEARS = range(1800, 2101)
# Fewer rows say too little of a column's range.
_ROWS_FOR_A_RANGE = 5
# One row of data in 120 has five numbers in rising order by chance.
_LONG_SERIES = 5


def judge_first_row(names: list[str], below: Any) -> Verdict:
    """Only numbers alone, or words that recur below, show data. Some numbers may be headings.

    `below` holds the first rows under `names`, as text, in columns labelled by position.
    """
    words = {j: name for j, name in enumerate(names) if name}
    positions = [str(j) for j in range(len(words))]
    if len(words) > 1 and all(names[1:]) and list(words.values()) == positions:
        return "names"  # pandas names an array's columns so.
    if all(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", word) for word in words.values()):
        return "data"
    tops = {j: _form(word) for j, word in words.items() if word not in _SILENT}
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
    if recurring:
        return "data"
    return "names" if _are_headings({j: words[j] for j in alike}, below) else "in doubt"


def _form(word: str) -> str:
    return next((form for form, pattern in _FORMS.items() if pattern.fullmatch(word)), "text")


def _shared_form(words: set[str]) -> str:
    return next((f for f, like in _FORMS.items() if all(map(like.fullmatch, words))), "text")


def _are_headings(words: dict[int, str], below: Any) -> bool:
    """Whether numbers above columns of numbers are years, or a series such as doses."""
    tops = np.array([_number(word) for word in words.values()])
    if np.isnan(tops).any() or len(set(tops)) < len(tops):
        return False
    rows = below[list(words)].map(_number).to_numpy(float)
    if np.isin(tops, _YEARS).all():
        years = np.isin(rows, _YEARS)
        return bool(years.mean() < 0.5 if len(tops) > 1 else not years.any())
    if len(tops) < 2 or any(left > right for left, right in pairwise(tops)):
        return False
    steps, row_steps = np.diff(tops), np.diff(rows)
    if len(tops) > 2 and np.allclose(steps, steps[0]):
        return bool(np.isclose(row_steps, steps[0]).all(axis=1).mean() < 0.5)
    if len(tops) >= _LONG_SERIES and (row_steps >= 0).all(axis=1).mean() < 0.5:
        return True
    is_outside = ~((rows <= tops).any(axis=0) & (rows >= tops).any(axis=0))
    if len(rows) < _ROWS_FOR_A_RANGE or not is_outside.all():
        return False
    return _has_heading_of_unseen_length(words, below)


def _has_heading_of_unseen_length(words: dict[int, str], below: Any) -> bool:
    """Whether some heading has a number of digits that no cell below it has."""
    return any(len(word) not in set(below[j].str.strip().str.len()) for j, word in words.items())


def _number(word: str) -> float:
    try:
        return float(word.replace(",", "."))
    except ValueError:
        return np.nan
