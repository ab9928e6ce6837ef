"""A survival model's actual against expected events, by each of its terms."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.describing import wording
from glasskern.model.hazards import Steps, mean_way_through, step_edges
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.lifetimes import cumulative_hazards
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import CAUSE, DURATION, ENTRY, EVENT
from glasskern.validation.comparisons import Comparison, Outcome, by_terms
from glasskern.validation.held_out import HeldOut, blocks


def events_by_terms(
    record: PredictionRecord, name: str, test: HeldOut, batch: Batch
) -> list[Comparison]:
    """Events, against H(exit) − H(entry): the hazard that a row ran up while it was watched."""
    each = blocks(np.arange(len(batch)))
    expected = np.concatenate([test.predicted(partial(_hazards, name), rows) for rows in each])
    outcome = Outcome("events per row", False, batch.y[:, EVENT], expected, batch.weights)
    outcome = replace(outcome, variances=expected)  # Events are a Poisson process.
    if record.causes:
        is_case = batch.y[:, CAUSE] == test.scorer.record.part_names.index(name) + 1
        measure = f"events of cause “{wording.printable(name)}” per row"
        outcome = replace(outcome, name=measure, actual=1.0 * is_case)
    return by_terms(test.scorer.record, batch.X, [outcome], Effects.of(record.part(name)))


def _hazards(name: str, fit: PredictionRecord, rows: Batch) -> Floats:
    """H is straight between its steps.

    An event at a step's very end, as at a renewal, stands for one anywhere within it. So of that
    step's hazard, its row has run up only the mean share.
    """
    if name not in fit.part_names:  # A fold's fit may lack a rare cause.
        return np.zeros(len(rows))
    times, places = rows.y[:, [ENTRY, DURATION]].T, np.arange(len(rows))
    last = max(times.max(), *(Steps.of(each).knots[-1] for each in fit.predictors))
    knots = np.array(step_edges(fit.predictors, [2 * last + 1]))
    own = cumulative_hazards(fit.part(name), rows.X, knots)
    k = np.searchsorted(knots, times, "right") - 1
    before, after = (
        own[places, k] + (times - knots[k]) / np.diff(knots)[k] * np.diff(own)[places, k]
    )
    ends_step = np.nextafter(times[1], np.inf) == knots[k[1] + 1]  # A knot is just past its edge.
    whole = cumulative_hazards(fit, rows.X, knots) if fit.causes else own
    left = 1 - mean_way_through(np.diff(whole)[places, k[1]])
    spared = np.minimum(np.diff(own)[places, k[1]], after - before) * left
    return np.asarray(after - before - spared * rows.y[:, EVENT] * ends_step)
