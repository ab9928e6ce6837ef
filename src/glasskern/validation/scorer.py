"""What the scorer of every kind of model answers, so that no check or command asks its kind."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from glasskern.describing.models import drivers
from glasskern.describing.sums import shown_outputs
from glasskern.metrics.estimates import Clusters, Estimate
from glasskern.metrics.metrics import Metric, Predictions
from glasskern.metrics.scored_rows import ScoredRows, known_classes
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import Floats
from glasskern.tables.schema import Column
from glasskern.tables.targets import numeric_target, target_series
from glasskern.validation.comparisons import (
    Comparison,
    Comparisons,
    Outcome,
    by_each_column,
    by_terms,
)

Scored = TypeVar("Scored", bound=Record)
THRESHOLDS = np.arange(1, 100) / 100


class Score(NamedTuple):
    """A metric, under the name and with the meaning that a reader sees."""

    name: str
    metric: Metric
    meaning: str


class Baseline(NamedTuple):
    """What a model's scores stand beside: its heading, and its place in a sentence."""

    name: str = "Constant"
    in_words: str = "the best prediction that is the same for each of them"


class NetBenefit(NamedTuple):
    """Of treating the rows whose risk reaches a threshold. `labels` name that, and any time."""

    labels: dict[str, Any]
    estimate: Estimate
    treat_all: float


class Scorer(Generic[Scored]):
    """Scores take rows in memory or on Dask. A batch is encoded.

    For `validate`, it says what to `predict` of each row. Its `estimates`, `outcomes`, calibration
    and net benefits read only what is then known, which may be out of fold or a challenger's.
    """

    has_target: ClassVar[bool] = True
    counts_events: ClassVar[bool] = False
    """Whether the rows are one whole observation, so that a part of them must be weighted up."""
    has_outcomes: ClassVar[bool] = False
    """Whether its `outcomes` are means or probabilities, to be compared in groups of rows."""
    takes_challenger: ClassVar[bool] = False
    """Whether one number a row is all that its scores read."""
    score_keys: ClassVar[tuple[str, ...]] = ("score",)
    """What names each of its `estimates`."""
    read_y = staticmethod(target_series)
    """The `read_target` of `given_rows`, for the rows that it scores."""

    def __init__(self, record: Scored) -> None:
        self.record = record

    @property
    def baseline(self) -> Baseline:
        return Baseline()

    @property
    def is_sum_of_terms(self) -> bool:
        """Or, across a hurdle, the product of two."""
        model = self.record.as_prediction()
        return bool(model and model.part().head.explained)

    @property
    def times(self) -> list[Any] | None:
        """When a survival model is scored, as `validate` takes them."""
        return None

    def read_target(self, y: Any) -> Floats:
        classes = self.record.classes
        return known_classes(classes, y) if classes else numeric_target(y)

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        """One that the rows leave undefined is left out: AUC for one class, R² for a constant y."""
        raise NotImplementedError

    def constant(self, rows: ScoredRows) -> PredictionRecord:
        """The best model of these rows that reads no column."""
        raise NotImplementedError

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        return rows.scores(self.constant(rows), {score.name: score.metric for score in scores})

    def at(self, times: Any, cause: Any) -> "Scorer[Any]":
        """The scorer with which the model is validated."""
        if times is not None or cause is not None:
            name = "cause" if times is None else "times"
            raise ValueError(f"{name} is for a survival model, and this is none. Leave it out.")
        return self

    def for_rows(self, rows: GivenRows) -> Self:
        """Once it has seen what only all the rows together can tell."""
        return self

    def cautions(self, predicted: Predictions) -> list[str]:
        """Why its scores of these rows may mislead, in sentences."""
        return []

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        """What its checks read of each row, by its own record, a fold's or a challenger's."""
        raise NotImplementedError

    def is_like(self, other: Record) -> bool:
        """Whether it can `predict` by that record, as a challenger."""
        return other.kind == self.record.kind

    def estimates(self, predicted: Predictions) -> dict[Any, Estimate]:
        """Every score that these rows define, however few they are."""
        scores = self.known_scores(ScoredRows.of_batch(predicted.batch), predicted)
        found = {score.name: score.metric.estimate(predicted) for score in scores}
        return {name: estimate for name, estimate in found.items() if estimate}

    def known_scores(self, rows: ScoredRows, predicted: Predictions) -> list[Score]:
        """With any that only such predictions have."""
        return self.all_scores(rows)

    def constants(self, predicted: Predictions) -> dict[Any, float]:
        """The baseline's values of those `estimates` that it has."""
        rows = ScoredRows.of_batch(predicted.batch)
        return self.baseline_scores(rows, self.all_scores(rows))

    def calibration_curve(self, predicted: Predictions, clusters: Clusters, level: float) -> Any:
        """A frame of `prediction`, `observed`, `lower` and `upper`; or None if it has none."""
        return None

    def net_benefits(self, predicted: Predictions) -> Iterator[NetBenefit]:
        """One at a time, since each has an influence for every row."""
        return iter(())

    def own_tables(
        self,
        sides: Sequence[Predictions],
        by: Sequence[tuple[Column, Floats]],
        clusters: Clusters,
        level: float,
    ) -> dict[str, Any]:
        """Actual against expected of the model and any challenger, where totals can't give it."""
        return {}

    def coverage(self, rows: ScoredRows) -> dict[float, float]:
        """For each level of quantile that it has, the share of the outcomes at or below it."""
        return {}

    def count_outside(self, rows: ScoredRows) -> int:
        """The rows that the model rules out."""
        return 0

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        """What happened and what was expected: of the mean, or of each class's predictor."""
        raise NotImplementedError

    def leading(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Of many classes, those that get a line in a picture."""
        model = drivers(self.record) if len(outcomes) > 1 else None
        return [outcomes[k] for k in shown_outputs(model)] if model else outcomes

    def calibration(self, batch: Batch, outcomes: list[Outcome]) -> list[Comparison]:
        return [outcome.calibration() for outcome in self.leading(outcomes)]

    def comparisons(self, batch: Batch, shown: Record | None = None) -> Comparisons:
        """Actual against expected, by the terms of the record that is `shown`, or else its own."""
        record = cast(PredictionRecord, self.record)
        outcomes = self.outcomes(Predictions(self.record, batch))
        if not self.is_sum_of_terms:
            return by_each_column(record, batch.X, outcomes)
        model = Effects.of(cast(PredictionRecord, shown or record).part())
        terms = by_terms(record, batch.X, outcomes, model)
        return Comparisons(
            self.calibration(batch, outcomes), terms, picks_classes=len(outcomes) > 1
        )
