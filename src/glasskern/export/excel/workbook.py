"""to_excel: the sheet that scores, a sheet for each term, and the model's history."""

import datetime as dt
from io import BytesIO
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.export.excel.score import effect_headings, write_measures, write_score
from glasskern.export.excel.sheets import Formula, Sheet, Working, numbered_name
from glasskern.export.lowering import TooLargeError
from glasskern.export.recent import Recent
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.margins import SUFFIXES
from glasskern.model.reading.rating import RatedTerm, Rating
from glasskern.model.reading.regression import has_hurdle, is_huber
from glasskern.model.record import PredictionRecord
from glasskern.runtime.extras import import_extra
from glasskern.runtime.warning import warn
from glasskern.runtime.writing import FilePath, replacing
from glasskern.tables.cells import from_seconds, label

_HEADINGS_ROW = 2
# The columns of text. All others hold numbers.
_WORDS = ("value", "kind", "group")


def to_excel(
    model: Any, path: FilePath, *, base: Any = None, points: Any = None, adverse: Any = None
) -> None:
    """Write a model's `table` as an .xlsx workbook, whose live formulas score one row.

    It has a sheet for each term, and one for `history_`. `base`, `points` and `adverse` are those
    of `table`. It needs the extra `excel`. Of many series it holds only the later dates, and warns.
    """
    record = fitted_record(model).as_prediction()
    if record and has_hurdle(record):
        raise ValueError(
            "to_excel takes one sum of terms, and a hurdle's mean is the product of two parts. "
            "List each with table(predictor=...), or export it to SQL or ONNX."
        )
    if record and record.causes:
        raise ValueError(
            "to_excel takes one sum of terms, and competing risks have one for each cause. List "
            "each with table(predictor=cause), or export the incidences to SQL or ONNX."
        )
    if record is None or not record.head.explained:
        raise ValueError(
            f"to_excel takes a sum of terms, and {type(model).__name__} is not one. "
            "AdditiveRegressor and AdditiveClassifier are."
        )
    try:
        recent = Recent.of(record.part())  # Without any varying dispersion.
    except TooLargeError as size:
        raise size.refusal("to_excel", record) from None
    record, first = recent
    rating = Rating.of(record, base, points, adverse)
    meaning = _meaning(record, rating)
    if first is not None:
        notice = f"The series are so many that the workbook starts at {recent.first_shown}."
        if any(j == record.time and at < first for j, (at,) in rating.base.items()):
            raise ValueError(f"{notice} Give base a date from then on.")
        meaning += f" {notice}"
        warn(f"{notice} An earlier date gets #N/A.")
    content = BytesIO()
    book = import_extra("xlsxwriter", "excel", "to_excel").Workbook(content, {"in_memory": True})
    book.set_properties({"created": dt.datetime(2000, 1, 1)})  # So that files are reproducible.
    score = Sheet(book, "Score", [34, 22, *[18] * max(len(rating.intercepts), 2)])
    effects = [_write_term(book, k, rating, term) for k, term in enumerate(rating.terms, 1)]
    _write_history(book, record)
    write_score(score, rating, effects, Working(book), meaning, first)
    book.close()
    with replacing(path) as file:
        file.write(content.getvalue())


def _meaning(record: PredictionRecord, rating: Rating) -> str:
    head, target = record.head, record.target or "the target"
    if isinstance(head, HazardHead):
        horizon = from_seconds(head.horizon, "duration" if head.target.is_span else "number")
        return f"The prediction is the cumulative hazard up to {label(horizon)}."
    if not record.classes:
        middle = "centre" if is_huber(record) else "mean"
        return f"The prediction is the {middle} of {target}."
    if not head.has_one_mean:
        return f"The prediction is the likeliest class of {target}."
    meaning = f"The prediction is the probability that {target} is {record.classes[1]}."
    if scale := rating.points:
        meaning += (
            f" Odds of {scale.odds:g} to 1 against {scale.adverse} score {scale.score:g}, and "
            f"{scale.doubling:g} points double them."
        )
    return meaning


def _write_history(book: Any, record: PredictionRecord) -> None:
    changes = [change.as_dict() for change in record.history]
    headings = list(dict.fromkeys(["action", *(key for change in changes for key in change)]))
    sheet = Sheet(book, "Changes", [24] * len(headings))  # Excel keeps "History" for itself.
    sheet.headings(0, headings)
    if not changes:
        sheet.write(1, 0, "The model is as it was fitted.")
    for row, change in enumerate(changes, 1):
        for k, heading in enumerate(headings):
            sheet.write(row, k, change.get(heading))


def _write_term(book: Any, number: int, rating: Rating, term: RatedTerm) -> list[str]:
    """Write the term's sheet, and return the range of its effects for each predictor."""
    places, names, measures = term.places, {}, effect_headings(rating)
    for margin, suffix in zip(term.margins, SUFFIXES, strict=False):
        names[f"value{suffix}"] = str(margin.column.name)
        if margin.column.kind != "number":  # As seconds, the ends would say nothing.
            places = places.drop(columns=[f"low{suffix}", f"high{suffix}"])
    headings = [names.get(each, each) for each in places]
    widths = [36 if each.startswith("value") else 12 for each in places]
    sheet = Sheet(book, numbered_name(number, term.name), widths + [13] * (len(measures) + 1))
    sheet.write(0, 0, str(term.name), "title")
    numeric = [k for k, h in enumerate([*places, *measures, "share"]) if not h.startswith(_WORDS)]
    sheet.headings(_HEADINGS_ROW, [*headings, *measures, "share"], numeric)
    first, left = _HEADINGS_ROW + 1, len(headings)
    sheet.page.freeze_panes(first, 0)
    lines = zip(places.itertuples(index=False), term.effects.T.tolist(), term.shares, strict=True)
    for row, (place, own, share) in enumerate(lines, first):
        for k, content in enumerate(place):
            sheet.write(row, k, content)
        for k, value in enumerate(own, left):
            effect = Formula(sheet.write(row, k, value, "effect"), value)
        write_measures(sheet, row, left + 1, rating, effect, has_intercept=False)
        sheet.write(row, left + len(measures), share, "share")
    return [sheet.address(first, left + k, len(places)) for k in range(len(term.effects))]
