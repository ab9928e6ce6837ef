"""A record without one of its columns, which nothing reads and new rows need not hold."""

from glasskern.model.calendar import CalendarFeature
from glasskern.model.heads.mean import MeanHead
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import replace


def features_of(record: PredictionRecord, j: int) -> set[int]:
    """The column's own place, and those of its cycles."""
    derived = enumerate(record.derived, len(record.schema.columns))
    return {
        j,
        *(k for k, each in derived if isinstance(each, CalendarFeature) and each.source == j),
    }


def without_column(record: PredictionRecord, j: int) -> PredictionRecord:
    """For an edited additive model, and a column that is neither its offset nor its exposure."""
    gone, n_columns = features_of(record, j), len(record.schema.columns)
    kept = [k for k in range(len(record.features)) if k not in gone]
    moved = {old: new for new, old in enumerate(kept)}

    def place(old: int | None) -> int | None:
        return None if old is None else moved.get(old)

    (predictor,), head = record.predictors, record.head
    terms = tuple(
        replace(term, features=tuple(moved[k] for k in term.features))
        for term in predictor.terms
        if gone.isdisjoint(term.features)
    )
    derived = tuple(
        replace(each, source=moved[each.source]) if isinstance(each, CalendarFeature) else each
        for k, each in enumerate(record.derived, n_columns)
        if k not in gone
    )
    if isinstance(head, MeanHead):
        head = replace(head, exposure_column=place(head.exposure_column))
    return replace(
        record,
        schema=record.schema.without(j),
        summaries=(*record.summaries[:j], *record.summaries[j + 1 :]),
        predictors=(replace(predictor, terms=terms, offset=place(predictor.offset)),),
        head=head,
        derived=derived,
        time=place(record.time),
    )
