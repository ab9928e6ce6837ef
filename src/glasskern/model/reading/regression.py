"""What kind of regression a record is, for those who describe, check or export it."""

from glasskern.model.heads.mean import HurdleHead, MeanHead
from glasskern.model.heads.outcome import Outcome
from glasskern.model.record import PredictionRecord


def mean_head(record: PredictionRecord) -> MeanHead:
    assert isinstance(record.head, MeanHead)
    return record.head


def outcome_of(record: PredictionRecord) -> Outcome:
    """For a record that `has_outcomes`."""
    outcome = mean_head(record).outcome
    assert outcome
    return outcome


def has_hurdle(record: PredictionRecord) -> bool:
    return isinstance(record.head, HurdleHead)


def is_huber(record: PredictionRecord) -> bool:
    return isinstance(record.head, MeanHead) and record.head.family == "huber"


def is_binomial(record: PredictionRecord) -> bool:
    return isinstance(record.head, MeanHead) and record.head.link == "logit"
