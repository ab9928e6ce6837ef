"""Rows that are ready to be scored: encoded as a record reads them, with the target as numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from glasskern.metrics.metrics import Metric
from glasskern.metrics.predictions import Predictions
from glasskern.model.record import Record
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.given import GivenRows
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import LifetimeColumns, LifetimeSurvey, lifetime_array
from glasskern.tables.targets import numeric_target

MetricName = TypeVar("MetricName")

ANY_READER = "the model"
"""What messages call a model whose estimator is not named."""

# Weights within this power of two of 1 leave any sum far from overflow and underflow.
_MODERATE_EXPONENT = 64


@dataclass(frozen=True)
class ScoredRows:
    batches: Batches[Batch]
    n_rows: int
    n_jobs: int | None

    @classmethod
    def of(
        cls,
        record: Record,
        rows: GivenRows,
        read_target: Callable[[Any], Floats] = numeric_target,
        reader: str = ANY_READER,
        n_jobs: int | None = None,
        counts_events: bool = False,
    ) -> "ScoredRows":
        """Unless they count events, weights are relative, and extreme ones are scaled to near 1."""
        exponent = int(np.frexp(rows.largest_weight)[1])
        if counts_events or abs(exponent) <= _MODERATE_EXPONENT:
            exponent = 0
        batches = rows.batches.map(partial(_encoded, record, read_target, reader, exponent))
        # Dask runs a task on each core already.
        return cls(batches, rows.n_rows, n_jobs if batches.is_in_memory else n_jobs or 1)

    @classmethod
    def of_lifetimes(
        cls,
        record: Record,
        rows: GivenRows,
        fitted: LifetimeColumns,
        reader: str = ANY_READER,
        n_jobs: int | None = None,
    ) -> "ScoredRows":
        """For rows read by `lifetime_frame`. It takes a pass, to judge them all together."""
        rows.batches.total(_lifetime_survey).check_for_scoring(fitted)
        return cls.of(record, rows, lifetime_array, reader, n_jobs)

    def scores(
        self, record: Record, metrics: Mapping[MetricName, Metric]
    ) -> dict[MetricName, float]:
        """Each metric's value, all in one pass."""
        sums = self.batches.total(partial(_metric_sums, record, metrics, self.n_jobs))
        return {name: metric.finish(sums[name]) for name, metric in metrics.items()}

    def score(self, record: Record, metric: Metric) -> float:
        return self.scores(record, {"": metric})[""]

    def target_varies(self) -> bool:
        return bool(np.ptp(self.batches.total(_target_range)) > 0)


def _encoded(
    record: Record, read_target: Callable[[Any], Floats], reader: str, exponent: int, batch: Batch
) -> Batch:
    X = record.encode(batch.X, reader)
    y = np.zeros(len(X)) if batch.y is None else read_target(batch.y)
    return Batch(X, y, np.ldexp(batch.weights, -exponent) if exponent else batch.weights)


def _lifetime_survey(batch: Batch) -> LifetimeSurvey:
    return LifetimeSurvey.of(batch.y)


def _metric_sums(
    record: Record, metrics: Mapping[Any, Metric], n_jobs: int | None, batch: Batch
) -> Sums:
    predicted = Predictions(record, batch, n_jobs)
    return Sums({name: metric.sums(predicted) for name, metric in metrics.items()})


def _target_range(batch: Batch) -> list[float]:
    return [batch.y.min(), batch.y.max()]
