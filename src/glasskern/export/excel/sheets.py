"""Formulas that carry their values, and worksheets on which text stays text.

A viewer shows a formula's saved value without recalculating it, so each is written with its value.
"""

import operator
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.functions.curves import Curve, LevelTable
from glasskern.model.operations import LARGEST_LOG
from glasskern.tables.targets import Label

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _LONGEST_NAME = 1_048_576, 16_384, 32_767, 31

_STYLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 14},
    "heading": {"bold": True, "bottom": 1, "bg_color": "#E8ECF1"},
    "hint": {"indent": 1, "font_color": "#595959"},
    "effect": {"num_format": "0.0000"},
    "points": {"num_format": "0.0"},
    "share": {"num_format": "0.0%"},
    "result": {"bold": True, "align": "right"},
}
_STYLES["right heading"] = _STYLES["heading"] | {"align": "right"}
_ENTRY = {"bg_color": "#FFF8DC", "border": 1, "border_color": "#C8C8C8", "align": "right"}
_ENTRY_FORMATS = {
    "text": "@",
    "code": "@",
    "boolean": "General",
    "number": "General",
    "date": "yyyy-mm-dd hh:mm:ss",
    "time": "hh:mm:ss",
    "duration": "[h]:mm:ss",
}
_STYLES |= {kind: _ENTRY | {"num_format": shown} for kind, shown in _ENTRY_FORMATS.items()}


@dataclass(frozen=True)
class Formula:
    """A missing value is NaN, and its cell holds ""."""

    text: str
    value: Any

    @classmethod
    def of(cls, given: "Formula | float") -> "Formula":
        return given if isinstance(given, Formula) else cls(_literal(given), float(given))

    def __str__(self) -> str:
        return self.text

    def _with(self, sign: str, other: Any) -> "Formula":
        right = Formula.of(other)
        return Formula(f"({self}{sign}{right})", _OPERATORS[sign](self.value, right.value))

    def __add__(self, other: Any) -> "Formula":
        return self._with("+", other)

    def __radd__(self, other: Any) -> "Formula":
        return Formula.of(other) + self

    def __sub__(self, other: Any) -> "Formula":
        return self._with("-", other)

    def __mul__(self, other: Any) -> "Formula":
        return self._with("*", other)

    def __truediv__(self, other: Any) -> "Formula":
        return self._with("/", other)

    def __rtruediv__(self, other: Any) -> "Formula":
        return Formula.of(other) / self

    def __neg__(self) -> "Formula":
        return Formula(f"(-{self})", -self.value)


def _literal(number: float) -> str:
    return repr(float(number)).removesuffix(".0").upper()


def numbered_name(number: int, title: object) -> str:
    """A legal name for a sheet. The number keeps it apart from all others."""
    plain = re.sub(r"[^\w &-]|[^\0-\uffff]", "_", str(title))
    return f"{number} {plain}"[:_LONGEST_NAME].strip()


class Sheet:
    """Rows and columns count from 0. An entry cell has the style named after its column's kind."""

    def __init__(self, book: Any, name: str, widths: list[int]) -> None:
        self.name, self.page = name, book.add_worksheet(name)
        self._styles = {style: book.add_format(look) for style, look in _STYLES.items()}
        for k, width in enumerate(widths):
            self.page.set_column(k, k, width)
        self.page.fit_to_pages(1, 0)

    def write(self, row: int, column: int, content: Any, style: str = "plain") -> str:
        """Returns the cell's address. NaN and infinity leave it empty."""
        if row >= _MOST_ROWS or column >= _MOST_COLUMNS:
            raise ValueError(
                f"Sheet {self.name!r} would be larger than Excel allows. Use the model's table(), "
                "or discretize it first."
            )
        look = self._styles[style]
        if isinstance(content, Formula):
            is_missing = not isinstance(content.value, str) and not np.isfinite(content.value)
            value = "" if is_missing else content.value
            self.page.write_formula(row, column, f"={content.text}", look, value)
        elif isinstance(content, str):
            self._write_text(row, column, content, look)
        elif content is None or not np.isfinite(float(content)):
            self.page.write_blank(row, column, None, look)
        else:
            self.page.write_number(row, column, float(content), look)
        return self.address(row, column)

    def keep(self, row: int, column: int, formula: Formula, style: str = "plain") -> Formula:
        """Write a formula, and return the one that reads its cell."""
        return Formula(self.write(row, column, formula, style), formula.value)

    def headings(self, row: int, headings: list[str], numeric: Container[int] = ()) -> None:
        """Those of the `numeric` columns stand to the right, as their numbers do."""
        for k, heading in enumerate(headings):
            self.write(row, k, heading, "right heading" if k in numeric else "heading")

    def address(self, row: int, column: int, n_rows: int = 1) -> str:
        from xlsxwriter.utility import xl_range_abs

        return f"'{self.name}'!{xl_range_abs(row, column, row + n_rows - 1, column)}"

    def _write_text(self, row: int, column: int, text: str, look: Any) -> None:
        if len(text) > _LONGEST_TEXT:
            raise ValueError(f"The text {text[:40]!r}… is longer than a cell of Excel can hold.")
        if text.startswith("<r>"):  # XlsxWriter would take it for its own markup.
            self.page.write_rich_string(row, column, text[:1], text[1:2], text[2:], look)
        else:
            self.page.write_string(row, column, text, look)


class Working:
    """The two sheets behind the score: its steps, and the lists that they search.

    It offers those of the `Operations` that heads and calendars use.
    """

    def __init__(self, book: Any) -> None:
        self._steps, self._lists = Sheet(book, "Steps", [44, 20]), Sheet(book, "Lists", [])
        self._steps.headings(0, ["step", "value"])
        self._n_steps = self._n_lists = 0

    def step(self, title: str, formula: Formula) -> Formula:
        self._n_steps += 1
        self._steps.write(self._n_steps, 0, title)
        return self._steps.keep(self._n_steps, 1, formula)

    def listed(self, title: str, entries: Iterable[Any]) -> str:
        """The range that holds these entries, of which there is at least one."""
        column, self._n_lists = self._n_lists, self._n_lists + 1
        self._lists.page.set_column(column, column, 22)
        self._lists.write(0, column, title, "heading")
        cells = [self._lists.write(row, column, each) for row, each in enumerate(entries, 1)]
        return self._lists.address(1, column, len(cells))

    def curve(self, function: Curve | LevelTable, x: Formula) -> Formula:
        """Of a calendar or of the series, which are made of straight pieces and have no codes."""
        if isinstance(function, LevelTable):
            table = [*function.effects, function.other, function.missing]
            text = f"INDEX({self.listed('series', table)},{x}+1)"
            return self.step("series", Formula(text, table[int(x.value)]))
        knots = self.listed("calendar: from", function.knots)
        values = self.listed("calendar: value", function.pieces[:, 0])
        slopes = self.listed("calendar: slope", function.pieces[:, 1])
        count = f"IF({x}<INDEX({knots},1),0,MATCH({x},{knots},1))"
        step = f"({x}-INDEX({knots},MAX({count},1)))"
        text = f"(INDEX({values},{count}+1)+INDEX({slopes},{count}+1)*{step})"
        return self.step(
            "calendar", Formula(f'IFERROR({text},"")', float(function(np.array([x.value]))[0]))
        )

    def total(self, constant: float, values: Sequence[Formula]) -> Formula:
        return self.step("total", sum(values, Formula.of(constant)))

    def exp(self, x: Formula, largest: int = LARGEST_LOG) -> Formula:
        value = float(np.exp(min(x.value, largest)))
        return self.step("exponential", Formula(f"EXP(MIN({x},{largest}))", value))

    def remainder(self, x: Formula, period: float) -> Formula:
        return Formula(f"MOD({x},{_literal(period)})", x.value % period)

    def maximum(self, values: Sequence[Formula]) -> Formula:
        text = f"MAX({','.join(map(str, values))})"
        return self.step("largest", Formula(text, max(each.value for each in values)))

    def label_of_largest(self, values: Sequence[Formula], labels: Sequence[Label]) -> Formula:
        found, names = self.listed("by class", values), self.listed("class", map(str, labels))
        likeliest = str(labels[int(np.argmax([each.value for each in values]))])
        return Formula(f"INDEX({names},MATCH(MAX({found}),{found},0))", likeliest)
