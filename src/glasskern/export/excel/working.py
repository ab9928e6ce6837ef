"""The two sheets behind the score: the steps of its calculation, and the lists that they search."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from glasskern.export.excel.formulas import Formula, literal
from glasskern.export.excel.sheets import Sheet
from glasskern.functions.curves import Curve
from glasskern.model.operations import LARGEST_LOG
from glasskern.tables.targets import Label


class Working:
    """Adds steps and lists, and offers those of the `Operations` that heads and calendars use."""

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

    def curve(self, function: Curve, x: Formula) -> Formula:
        """Of a calendar, which is made of straight pieces and has no special codes."""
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
        return Formula(f"MOD({x},{literal(period)})", x.value % period)

    def maximum(self, values: Sequence[Formula]) -> Formula:
        text = f"MAX({','.join(map(str, values))})"
        return self.step("largest", Formula(text, max(each.value for each in values)))

    def label_of_largest(self, values: Sequence[Formula], labels: Sequence[Label]) -> Formula:
        found, names = self.listed("by class", values), self.listed("class", map(str, labels))
        likeliest = str(labels[int(np.argmax([each.value for each in values]))])
        return Formula(f"INDEX({names},MATCH(MAX({found}),{found},0))", likeliest)
