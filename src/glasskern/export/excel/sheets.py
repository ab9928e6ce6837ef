"""A worksheet on which text stays text, and every formula comes with its value."""

import re
from collections.abc import Container
from typing import Any

import numpy as np

from glasskern.export.excel.formulas import Formula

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
            is_gap = not isinstance(content.value, str) and not np.isfinite(content.value)
            value = "" if is_gap else content.value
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
