"""A term's rows of the rating table, on a sheet of its own."""

from typing import Any

import numpy as np

from glasskern.export.excel.formulas import Formula
from glasskern.export.excel.sheets import Sheet, numbered_name
from glasskern.model.effects import Effects
from glasskern.model.operations import LARGEST_LOG
from glasskern.model.rating.table import Rating
from glasskern.model.rating.terms import RatedTerm

_HEADINGS_ROW = 2
# The columns of text. All others hold numbers.
_WORDS = ("value", "kind")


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


def write_term(book: Any, number: int, rating: Rating, term: RatedTerm) -> list[str]:
    """Write the term's sheet, and return the range of its effects for each predictor."""
    rows, measures = rating.rows(term), effect_headings(rating)
    places = rows.drop(columns=["term", "effect", "share"])
    # Each side has a value, a kind, a low and a high. As seconds, the last two would say nothing.
    for k, side in reversed(list(enumerate(term.sides))):
        if side.column.kind != "number":
            places = places.drop(columns=places.columns[4 * k + 2 : 4 * k + 4])
    names = iter(str(side.column.name) for side in term.sides)
    headings = [next(names) if each.startswith("value") else each for each in places]
    widths = [36 if each.startswith("value") else 12 for each in places]
    sheet = Sheet(book, numbered_name(number, term.name), widths + [13] * (len(measures) + 1))
    sheet.write(0, 0, str(term.name), "title")
    numeric = [k for k, h in enumerate([*places, *measures, "share"]) if not h.startswith(_WORDS)]
    sheet.headings(_HEADINGS_ROW, [*headings, *measures, "share"], numeric)
    first, left = _HEADINGS_ROW + 1, len(headings)
    sheet.page.freeze_panes(first, 0)
    effects = np.column_stack([term.listed(each) for each in term.effects]).tolist()
    lines = zip(places.itertuples(index=False), effects, rows["share"], strict=True)
    for row, (place, own, share) in enumerate(lines, first):
        for k, content in enumerate(place):
            sheet.write(row, k, content)
        for k, value in enumerate(own, left):
            effect = Formula(sheet.write(row, k, value, "effect"), value)
        write_measures(sheet, row, left + 1, rating, effect, has_intercept=False)
        sheet.write(row, left + len(measures), share, "share")
    return [sheet.address(first, left + k, len(rows)) for k in range(len(term.effects))]
