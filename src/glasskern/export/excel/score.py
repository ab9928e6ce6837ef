"""The sheet that scores one row: its entries, the results, and each term's part in them."""

import math
from collections.abc import Hashable
from typing import Any, cast

import numpy as np

from glasskern.export.excel.entries import Location, effect_at, level_entry, locate, number_entry
from glasskern.export.excel.sheets import Formula, Sheet, Working
from glasskern.model.computation import Computation
from glasskern.model.operations import LARGEST_LOG
from glasskern.model.reading.effects import INTERCEPT, OFFSET, Effects
from glasskern.model.reading.margins import Margin
from glasskern.model.reading.rating import Rating

_FIRST_RESULT = 3


class _Row(Computation[Formula]):
    """Its predictors are the totals on the sheet, and its derived features are steps."""

    def __init__(self, rating: Rating, entries: list[Formula], working: Working) -> None:
        record = rating.record
        super().__init__(cast(Any, working), entries, record.predictors, record.derived)
        self.totals: dict[str, Formula] = {}
        self._record, self._working = record, working
        self._locations: dict[Hashable, Location] = {}

    def predictor(self, name: str) -> Formula:
        return self.totals[name]

    def location(self, margin: Margin) -> Location:
        key, x = (margin.feature, margin.axis.key), self.feature(margin.feature)
        if key not in self._locations:
            source = self._record.source_of(margin.feature)
            if source is not None and source != margin.feature:  # A date's cycle or holiday.
                undated = "0" if margin.column.has_levels else '""'
                x = Formula(f'IF({self.columns[source]}="",{undated},{x})', x.value)
                x = self._working.step(str(margin.column.name), x)
            self._locations[key] = locate(margin, x, self._working)
        return self._locations[key]


def write_score(
    sheet: Sheet,
    rating: Rating,
    effects: list[list[str]],
    working: Working,
    meaning: str,
    first: float | None,
) -> None:
    """`effects` has each term's range of cells for each predictor.

    If the tables lost their oldest dates, they start at the moment `first`.
    """
    record, points = rating.record, rating.points
    sheet.write(0, 0, "Score one row", "title")
    sheet.write(1, 0, f"{meaning} Type in the yellow cells; an empty one is missing.")
    n_results = 1 + bool(points) + (0 if record.head.has_one_mean else len(record.classes))
    top = _FIRST_RESULT + n_results + 1
    sheet.headings(top, ["column", "entry", ""], numeric=[1])
    n_columns = len(record.schema.columns)
    entries = [_entry(sheet, top + 1 + j, rating, j, working, first) for j in range(n_columns)]
    row = _Row(rating, entries, working)
    _write_terms(sheet, top + len(entries) + 2, rating, effects, row)
    results = record.head.outputs(row)
    if points:
        (total,) = row.totals.values()
        results["points"] = total * points.per_effect + points.at_zero
    for k, (name, result) in enumerate(results.items(), _FIRST_RESULT):
        sheet.write(k, 0, name, "heading")
        sheet.write(k, 1, result, "result")


def effect_headings(rating: Rating) -> list[str]:
    if labels := Effects.of(rating.record).labels:
        return [f"effect: {label}" for label in labels]
    headings = ["effect"]
    if rating.record.head.has_ratios:
        headings.append("ratio")
    if rating.points:
        headings.append("points")
    return headings


def write_measures(
    sheet: Sheet, row: int, column: int, rating: Rating, effect: Formula, has_intercept: bool
) -> None:
    """An effect's ratio and points, where the model has them. They follow a change to it."""
    if rating.record.head.has_ratios:
        ratio = float(np.exp(min(effect.value, LARGEST_LOG)))
        sheet.write(row, column, Formula(f"EXP(MIN({effect},{LARGEST_LOG}))", ratio), "effect")
    if scale := rating.points:
        points = effect * scale.per_effect
        sheet.write(row, column + 1, points + scale.at_zero if has_intercept else points, "points")


def _entry(
    sheet: Sheet, row: int, rating: Rating, j: int, working: Working, first: float | None
) -> Formula:
    """It starts at the base, or else at the column's typical value."""
    record = rating.record
    column, summary = record.schema.columns[j], record.summaries[j]
    typical = summary.typical if summary else 0.0
    start = float(rating.base[j][0]) if j in rating.base else typical
    sheet.write(row, 0, str(column.name))
    if column.has_levels:
        return level_entry(sheet, row, column, start, working)
    role = next((role for role, place in record.roles.items() if place == j), None)
    if first is None or j != record.time:
        return number_entry(sheet, row, column, start, working, role)
    date = number_entry(sheet, row, column, max(start, math.ceil(first)), working, role)
    text = f'IF({date}="","",IF({date}<{Formula.of(first)},NA(),{date}))'
    return working.step(f"{column.name}: if the tables hold it", Formula(text, date.value))


def _write_terms(
    sheet: Sheet, top: int, rating: Rating, effects: list[list[str]], row: _Row
) -> None:
    record = rating.record
    headings = ["term", *effect_headings(rating)]
    sheet.headings(top, headings, numeric=range(1, len(headings)))
    for output, name in enumerate(record.head.explained):
        parts = [(INTERCEPT, Formula.of(rating.intercepts[output]))]
        if (offset := record.predictor(name).offset) is not None:
            parts.append((OFFSET, row.feature(offset)))
        for term, cells in zip(rating.terms, effects, strict=True):
            locations = [row.location(margin) for margin in term.margins]
            # Tabs are too many to search, and too short for a triple's name.
            sheet.page.write_url(top + 1 + len(parts), 0, f"internal:{cells[0]}")
            parts.append((str(term.name), effect_at(term, output, cells[output], locations)))
        cells_above = sheet.address(top + 1, 1 + output, len(parts))
        total = float(np.sum([part.value for _, part in parts]))
        parts.append(("(total)", Formula(f"SUM({cells_above})", total)))
        for k, (title, part) in enumerate(parts, 1):
            sheet.write(top + k, 0, title, "heading" if k == len(parts) else "plain")
            effect = sheet.keep(top + k, 1 + output, part, "effect")
            write_measures(sheet, top + k, 2, rating, effect, has_intercept=k in (1, len(parts)))
        row.totals[name] = effect
