"""Actual against expected on the test rows: by the prediction, by each term and by any columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glasskern.describing import wording
from glasskern.model.hazards import Steps, step_edges
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.lifetimes import cumulative_hazards
from glasskern.model.record import PredictionRecord
from glasskern.reporting.held_out import HeldOut
from glasskern.reporting.sections.lifetimes import blocks
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import CAUSE, DURATION, ENTRY, EVENT
from glasskern.validation.comparisons import Comparison, Comparisons, Outcome, by_terms
from glasskern.validation.scorers import scorer_of


def comparisons_of(record: Any, test: HeldOut | None) -> Comparisons:
    """By the terms of this record, though other fits may have predicted the rows."""
    if not (test and (batch := test.batch)):
        return Comparisons([], [])
    if isinstance(getattr(record, "head", None), HazardHead):
        each = (_of_events(record, name, test, batch) for name in record.part_names)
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
    usual = [each for each in compared.terms if (each.columns, each.measure) not in asked]
    return compared._replace(terms=[*usual, *by])


def reads_one_fold(test: HeldOut) -> bool:
    """Whether the tables under cross-validation are the last fold's, as they need a whole fit."""
    is_hazard = isinstance(getattr(test.scorer.record, "head", None), HazardHead)
    return bool(test.checks.folds) and not (is_hazard or test.scorer.is_sum_of_terms)


def _of_events(
    record: PredictionRecord, name: str, test: HeldOut, batch: Batch
) -> list[Comparison]:
    """Events, against H(exit) − H(entry): the hazard that a row ran up while it was watched."""
    each = blocks(np.arange(len(batch)))
    expected = np.concatenate([test.predicted(partial(_hazards, name), rows) for rows in each])
    outcome = Outcome("events per row", False, batch.y[:, EVENT], expected, batch.weights)
    if record.causes:
        is_case = batch.y[:, CAUSE] == test.scorer.record.part_names.index(name) + 1
        measure = f"events of cause “{wording.printable(name)}” per row"
        outcome = replace(outcome, name=measure, actual=1.0 * is_case)
    return by_terms(test.scorer.record, batch.X, [outcome], Effects.of(record.part(name)))


def _hazards(name: str, fit: PredictionRecord, rows: Batch) -> Floats:
    """H is straight between its steps.

    An event at a step's very end, as at a renewal, stands for one anywhere within it. So of that
    step's hazard h, its row has run up only the mean share 1/h − 1/(eʰ − 1).
    """
    if name not in fit.part_names:  # A fold's fit may lack a rare cause.
        return np.zeros(len(rows))
    times, places = rows.y[:, [ENTRY, DURATION]].T, np.arange(len(rows))
    last = max(times.max(), *(Steps.of(each).knots[-1] for each in fit.predictors))
    knots = np.array(step_edges(fit.predictors, [2 * last + 1]))
    own, k = (
        cumulative_hazards(fit.part(name), rows.X, knots),
        np.searchsorted(knots, times, "right") - 1,
    )
    before, after = (
        own[places, k] + (times - knots[k]) / np.diff(knots)[k] * np.diff(own)[places, k]
    )
    ends_step = np.nextafter(times[1], np.inf) == knots[k[1] + 1]  # A knot is just past its edge.
    whole = cumulative_hazards(fit, rows.X, knots) if fit.causes else own
    h = np.clip(np.diff(whole)[places, k[1]], 1e-6, 700)  # Where the formula keeps its digits.
    spared = np.minimum(np.diff(own)[places, k[1]], after - before) * (1 - 1 / h + 1 / np.expm1(h))
    return np.asarray(after - before - spared * rows.y[:, EVENT] * ends_step)
