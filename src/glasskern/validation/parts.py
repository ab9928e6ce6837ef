"""Rows as a validation holds them: each batch encoded, with what was predicted of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from glasskern.metrics.metrics import Predictions
from glasskern.metrics.scored_rows import encoded_batch
from glasskern.model.record import Record
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column
from glasskern.validation.by_columns import encoded_columns
from glasskern.validation.challenger import ChallengedBatch, as_known
from glasskern.validation.comparisons import Outcome
from glasskern.validation.dependence import group_keys
from glasskern.validation.scorer import Scorer


class Part(NamedTuple):
    """The model's predictions and any challenger's, the `by` columns, and the rows' groups."""

    ours: Predictions
    theirs: Predictions | None
    by: list[Floats]
    groups: Ints | None

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        if len(parts) == 1:
            return parts[0]
        ours, theirs, by, groups = zip(*parts, strict=True)
        return cls(
            Predictions.joined(ours),
            theirs[0] and Predictions.joined(theirs),
            list(map(np.concatenate, zip(*by, strict=True))),
            None if groups[0] is None else np.concatenate(groups),
        )

    def rows(self, chosen: Any) -> "Part":
        return Part(
            self.ours.rows(chosen),
            self.theirs and self.theirs.rows(chosen),
            [x[chosen] for x in self.by],
            None if self.groups is None else self.groups[chosen],
        )

    def outcomes(self, scorer: Scorer[Any]) -> list[Outcome]:
        if not self.theirs:
            return scorer.outcomes(self.ours)
        theirs = [each.expected for each in scorer.outcomes(self.theirs)]
        ours = scorer.outcomes(replace(self.ours, known={**self.ours.known, "against": theirs[0]}))
        return [replace(own, against=other) for own, other in zip(ours, theirs, strict=True)]


@dataclass(frozen=True)
class Reading:
    """How given rows become parts. Weights are divided by 2 to the `exponent`.

    `reader` names the model in messages. With `frequency_weights`, a weight counts rows.
    """

    scorer: Scorer[Any]
    by: list[Column]
    reader: str
    exponent: int
    frequency_weights: bool = False
    n_jobs: int | None = None

    def encoded(self, given: Batch) -> Batch:
        scorer = self.scorer
        batch = encoded_batch(scorer.record, scorer.read_target, self.reader, self.exponent, given)
        is_counted = self.frequency_weights
        return replace(batch, copies=1 / given.weights) if is_counted else batch

    def part(
        self, given: Batch, challenger: Record | None = None, fit: Record | None = None
    ) -> Part:
        """Predicted by a fold's `fit`, or else by the model."""
        record, batch = self.scorer.record, self.encoded(given)

        def predicted(own: Record) -> Predictions:
            rows = batch if own is record else replace(batch, X=own.encode(given.X, self.reader))
            known = self.scorer.predict(Predictions(own, rows, self.n_jobs))
            return Predictions(record, batch, self.n_jobs, known)

        ours, theirs = predicted(fit or record), predicted(challenger) if challenger else None
        if isinstance(given, ChallengedBatch):
            theirs = replace(ours, known=as_known(record, batch, given.against))
        by = encoded_columns(record, self.by, given.X)
        return Part(ours, theirs, by, group_keys(record, given.X))
