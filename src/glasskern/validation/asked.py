"""What `against` and `by` add to a report: a rival with its double lift, and further groups."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from glasskern.reporting import wording
from glasskern.reporting.dials import PLAIN, dial_of
from glasskern.reporting.presenters import Evidence
from glasskern.reporting.presenters.base import measured
from glasskern.reporting.views.terms import shown_outputs
from glasskern.rows.batches import LocalBatches
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import Floats
from glasskern.runtime.words import counted
from glasskern.validation.by_columns import by_columns, encoded_columns
from glasskern.validation.comparisons import TENTHS, Comparison, value_text
from glasskern.validation.groups import column_groups, stretches
from glasskern.validation.rivals import (
    RIVAL,
    disagreement,
    disagreement_name,
    rival_linear,
    rival_outcome,
    rival_record,
    with_rival,
)

# Enough for a country's regions, and still a table that can be read.
_MOST_LEVELS = 60


class DoubleLift(NamedTuple):
    """The same groups of rows, as each model expects them."""

    ours: Comparison
    theirs: Comparison
    sorted_by: str

    @property
    def lines(self) -> list[tuple[str, str, str, str, str]]:
        """Each group's label, then the actual value, ours, the rival's and the count, as text."""
        ours, values = self.ours, np.array(self.values)
        texts = [[value_text(v, values, ours.is_share) for v in row] for row in values]
        return list(zip(ours.labels, *texts, (f"{n:,}" for n in ours.counts), strict=True))

    @property
    def values(self) -> tuple[Floats, Floats, Floats]:
        return self.ours.actual, self.ours.expected, self.theirs.expected


class Against(NamedTuple):
    """`name` is that of the rival's class, or None if only its predictions were given."""

    name: str | None
    scores: dict[str, float]
    double_lift: DoubleLift


class Asked(NamedTuple):
    against: Against | None = None
    by: Sequence[Comparison] = ()

    def among(self, usual: list[Comparison]) -> list[Comparison]:
        """A comparison that was asked for takes the place of the usual one, which is coarser."""
        asked = {(each.columns, each.measure) for each in self.by}
        return [*(each for each in usual if (each.columns, each.measure) not in asked), *self.by]


def compared_against(evidence: Evidence, given: GivenRows, X: Any, rival: Any) -> Against:
    """X is as the user gave it, with any rows of no weight, since predictions match it by place."""
    presenter, batch = evidence.presenter, evidence.rows.batches.whole
    record = presenter.record
    means = with_rival(record, X, rival)[RIVAL].to_numpy(float)[given.kept]
    wide = np.column_stack([batch.X, rival_linear(record, batch, means)])
    batches = LocalBatches([dataclasses.replace(batch, X=wide)])
    rows = dataclasses.replace(evidence.rows, batches=batches)
    scores = measured(rival_record(record), rows, presenter.all_scores(evidence.rows))

    (ours,) = presenter.outcomes(batch)
    theirs = rival_outcome(record, ours, wide)
    sorted_by = disagreement_name(record)
    groups = stretches(disagreement(record, ours, theirs), ours.sizes, TENTHS)
    heading = (sorted_by.capitalize(),)
    double_lift = DoubleLift(ours.by(heading, groups), theirs.by(heading, groups), sorted_by)
    name = type(rival).__name__ if hasattr(rival, "predict") else None
    return Against(name, scores, double_lift)


def compared_by(evidence: Evidence, given: GivenRows, by: Any) -> list[Comparison]:
    presenter, record = evidence.presenter, evidence.presenter.record
    outcomes = presenter.outcomes(evidence.rows.batches.whole)
    if len(outcomes) > 1 and presenter.drivers:
        outcomes = [outcomes[k] for k in shown_outputs(presenter.drivers)]
    columns, own = by_columns(record, given, by), record.schema.names
    found = []
    for column, x in zip(
        columns, encoded_columns(record, columns, given.batches.whole.X), strict=True
    ):
        has_dial = column.name in own and column.kind == "number"
        dial = dial_of(record, own.index(column.name)) if has_dial else PLAIN
        most = _MOST_LEVELS if column.has_levels else TENTHS
        groups = column_groups(column, x, outcomes[0].sizes, most, dial)
        if len(column.levels) > most:
            groups.labels[most] = f"({counted(len(column.levels) - most, 'rarer level')})"
        found += [each.by((wording.title(column.name),), groups) for each in outcomes]
    return found
