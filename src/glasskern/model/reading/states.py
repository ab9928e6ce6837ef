"""Which of a model's terms were read off the states of its series."""

from glasskern.model.features import CalendarFeature, SameDate
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key, key_of


def passing_features(record: PredictionRecord) -> set[int]:
    """Those of the disturbances and the past seasons, whose terms have no errors of their own."""
    derived = enumerate(record.derived, len(record.schema.columns))
    return {j for j, feature in derived if isinstance(feature, SameDate)}


def state_keys(record: PredictionRecord) -> set[Key]:
    """The trend, its cycles and what passes: each alone, and as a pair with the series."""
    if not record.has_states or record.time is None:
        return set()
    derived = enumerate(record.derived, len(record.schema.columns))
    cycles = {j for j, f in derived if isinstance(f, CalendarFeature) and f.source == record.time}
    series = record.timeline.series if record.timeline else None
    return {
        key
        for j in {record.time, *cycles, *passing_features(record)}
        for key in ((j,), (j,) if series is None else key_of((j, series)))
    }
