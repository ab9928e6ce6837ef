"""A record without one of its columns."""

from glasskern.model.features import DateFeature, DerivedFeature
from glasskern.model.heads.mean import MeanHead
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.timeline import SeriesFeature
from glasskern.runtime.values import replace


def without_column(record: PredictionRecord, j: int, is_barred: bool = True) -> PredictionRecord:
    """For an additive model, and a column that is neither its offset nor its exposure.

    Its cycles, its holidays and its terms go with it, and new rows need not hold it.
    """
    kept = [k for k in range(len(record.features)) if j not in record.sources_of(k)]
    moved = {old: new for new, old in enumerate(kept)}

    def place(old: int | None) -> int | None:
        return None if old is None else moved.get(old)

    def with_moved_terms(predictor: Predictor) -> Predictor:
        terms = tuple(
            replace(term, features=tuple(moved[k] for k in term.features))
            for term in predictor.terms
            if moved.keys() >= set(term.features)
        )
        return replace(predictor, terms=terms, offset=place(predictor.offset))

    head = record.head
    derived = tuple(
        _with_moved_columns(f, moved) for k, f in record.derived_by_place.items() if k in moved
    )
    if isinstance(head, MeanHead):
        head = replace(head, exposure_column=place(head.exposure_column))
    timeline = None if j in (record.time, *record.series_columns) else record.timeline
    events = (e for e in record.events if j != record.time and (timeline or e.series is None))
    return replace(
        record,
        events=tuple(events),
        schema=record.schema.without(j, is_barred),
        summaries=(*record.summaries[:j], *record.summaries[j + 1 :]),
        predictors=tuple(map(with_moved_terms, record.predictors)),
        head=head,
        derived=derived,
        time=place(record.time),
        timeline=timeline and timeline.without(j, place(timeline.series)),
    )


def _with_moved_columns(feature: DerivedFeature, moved: dict[int, int]) -> DerivedFeature:
    if isinstance(feature, SeriesFeature):
        return replace(feature, sources=tuple(moved[j] for j in feature.sources))
    if isinstance(feature, DateFeature):
        return replace(feature, source=moved[feature.source])
    return feature
