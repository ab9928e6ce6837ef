"""to_excel: the sheet that scores, a sheet for each term, and the model's history."""

import datetime as dt
from io import BytesIO
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.export.excel.score import write_score
from glasskern.export.excel.sheets import Sheet
from glasskern.export.excel.term_sheets import write_term
from glasskern.export.excel.working import Working
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.rating.table import Rating
from glasskern.model.record import PredictionRecord
from glasskern.runtime.extras import import_extra
from glasskern.runtime.writing import FilePath, replacing
from glasskern.tables.cells import from_seconds, label


def to_excel(
    model: Any, path: FilePath, *, base: Any = None, points: Any = None, adverse: Any = None
) -> None:
    """Write a model's `table` as an .xlsx workbook, whose live formulas score one row.

    It has a sheet for each term, and one for `history_`. `base`, `points` and `adverse` are those
    of `table`. It needs the extra `excel`.
    """
    record = fitted_record(model).as_prediction()
    if record is None or not record.head.explained:
        raise ValueError(
            f"to_excel takes a sum of terms, and {type(model).__name__} is not one. "
            "AdditiveRegressor and AdditiveClassifier are."
        )
    rating = Rating.of(record, base, points, adverse)
    content = BytesIO()
    book = import_extra("xlsxwriter", "excel", "to_excel").Workbook(content, {"in_memory": True})
    book.set_properties({"created": dt.datetime(2000, 1, 1)})  # So that files are reproducible.
    score = Sheet(book, "Score", [34, 22, *[18] * max(len(rating.intercepts), 2)])
    effects = [write_term(book, k, rating, term) for k, term in enumerate(rating.terms, 1)]
    _write_history(book, record)
    write_score(score, rating, effects, Working(book), _meaning(record, rating))
    book.close()
    with replacing(path) as file:
        file.write(content.getvalue())


def _meaning(record: PredictionRecord, rating: Rating) -> str:
    head, target = record.head, record.target or "the target"
    if isinstance(head, HazardHead):
        horizon = from_seconds(head.horizon, "duration" if head.target.is_span else "number")
        return f"The prediction is the cumulative hazard up to {label(horizon)}."
    if not record.classes:
        return f"The prediction is the mean of {target}."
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
