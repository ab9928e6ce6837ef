"""Actual against expected on the test rows: by the prediction, by each term and by any columns."""

from typing import Any

from glasskern.describing import wording
from glasskern.model.features import SameDate
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord, Record
from glasskern.validation.comparisons import Comparisons, by_terms
from glasskern.validation.expected_events import events_by_terms
from glasskern.validation.held_out import HeldOut
from glasskern.validation.scorers import scorer_of


def comparisons_of(record: Any, test: HeldOut | None) -> Comparisons:
    """By the terms of this record, though other fits may have predicted the rows."""
    if not (test and (batch := test.batch)):
        return Comparisons([], [])
    if _is_survival(record):
        each = (events_by_terms(record, name, test, batch) for name in record.part_names)
        return Comparisons([], [table for own in each for table in own])
    scorer, (fit, rows) = test.scorer, test.last_fit
    if reads_one_fold(test) or not test.checks.folds:
        compared = scorer_of(fit).comparisons(rows or batch, record)
    else:
        outcomes = scorer.outcomes(test.checks.sample.ours)
        terms = by_terms(scorer.record, batch.X, outcomes, Effects.of(record.part()))
        tenths = [outcome.calibration() for outcome in scorer.leading(outcomes)]
        compared = Comparisons(tenths, terms, picks_classes=len(outcomes) > 1)
    # A comparison that was asked for takes the place of the usual one, which is coarser.
    by = test.checks.comparisons() if test.has_by and scorer.has_outcomes else []
    asked = {(each.columns, each.measure) for each in by}
    # The disturbances and the past seasons are read at the date, so they would repeat its tables.
    derived = record.derived if isinstance(record, PredictionRecord) else ()
    repeats = {wording.title(each.name) for each in derived if isinstance(each, SameDate)}
    usual = [
        each
        for each in compared.terms
        if (each.columns, each.measure) not in asked and repeats.isdisjoint(each.columns)
    ]
    return compared._replace(terms=[*usual, *by])


def reads_one_fold(test: HeldOut) -> bool:
    """Whether the tables under cross-validation are the last fold's, as they need a whole fit."""
    scorer = test.scorer
    return bool(test.checks.folds) and not (_is_survival(scorer.record) or scorer.is_sum_of_terms)


def _is_survival(record: Record) -> bool:
    return isinstance(record, PredictionRecord) and isinstance(record.head, HazardHead)
