"""Rows that are ready to be scored: encoded as a record reads them, with the target as numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from glasskern.metrics.metrics import Metric, Predictions
from glasskern.model.record import Record
from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.given import GivenRows
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind, as_labels, label
from glasskern.tables.lifetimes import LifetimeColumns, LifetimeSurvey, lifetime_array
from glasskern.tables.targets import Label, numeric_target, scored_labels

MetricName = TypeVar("MetricName")
# Weights within this power of two of 1 leave any sum far from overflow and underflow.
_MODERATE_EXPONENT = 64
_UNKNOWN = -1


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
        reader: str = "the model",
        n_jobs: int | None = None,
        counts_events: bool = False,
    ) -> "ScoredRows":
        """Unless they count events, weights are relative, and extreme ones are scaled to near 1."""
        exponent = 0 if counts_events else weight_exponent(rows)
        batches = rows.batches.map(partial(encoded_batch, record, read_target, reader, exponent))
        # Dask runs a task on each core already.
        return cls(batches, rows.n_rows, n_jobs if batches.is_in_memory else n_jobs or 1)

    @classmethod
    def of_lifetimes(
        cls,
        record: Record,
        rows: GivenRows,
        fitted: LifetimeColumns,
        reader: str = "the model",
        n_jobs: int | None = None,
    ) -> "ScoredRows":
        check_lifetimes(rows, fitted)
        return cls.of(record, rows, partial(lifetime_array, causes=fitted.causes), reader, n_jobs)

    @classmethod
    def of_batch(cls, batch: Batch) -> "ScoredRows":
        return cls(LocalBatches([batch]), len(batch), None)

    def scores(
        self, record: Record, metrics: Mapping[MetricName, Metric]
    ) -> dict[MetricName, float]:
        """Each metric's value, all in one pass."""
        sums = self.batches.total(partial(_metric_sums, record, metrics, self.n_jobs))
        return {name: metric.finish(sums[name]) for name, metric in metrics.items()}

    def score(self, record: Record, metric: Metric) -> float:
        return self.scores(record, {"": metric})[""]

    def target_varies(self) -> bool:
        return target_varies(self.batches)


def target_varies(batches: Batches[Batch]) -> bool:
    return bool(np.ptp(batches.total(_target_range)) > 0)


def check_lifetimes(rows: GivenRows, fitted: LifetimeColumns) -> None:
    """For rows read by `lifetime_frame`. It takes a pass, to judge them all together."""
    rows.batches.total(partial(_lifetime_survey, fitted)).check_for_scoring(fitted)


def weight_exponent(rows: GivenRows) -> int:
    """The power of two by which extreme weights are divided to bring them near 1; or else 0."""
    exponent = int(np.frexp(rows.largest_weight)[1])
    return exponent if abs(exponent) > _MODERATE_EXPONENT else 0


def encoded_batch(
    record: Record, read_target: Callable[[Any], Floats], reader: str, exponent: int, batch: Batch
) -> Batch:
    X = record.encode(batch.X, reader)
    y = np.zeros(len(X)) if batch.y is None else read_target(batch.y)
    return Batch(X, y, np.ldexp(batch.weights, -exponent) if exponent else batch.weights)


def known_classes(classes: tuple[Label, ...], y: Any) -> Floats:
    """Each label's place among the classes. Any other label is refused.

    Classes match as levels do, so 1, 1.0 and "1" are one class.
    """
    first = classes[0]
    kind: Kind = (
        "boolean" if isinstance(first, bool) else "text" if isinstance(first, str) else "code"
    )
    known = [label(value, kind) for value in classes]
    places, labels = as_labels(y, kind)
    for text in (labels[place] for place in np.unique(places)):
        if text is None:
            raise ValueError(f"The target {y.name!r} has a missing value (NaN). Drop such rows.")
        if text not in known:
            raise ValueError(_mismatch(y.name, text, classes))
    return np.array([known.index(text) if text in known else np.nan for text in labels])[places]


def any_classes(classes: tuple[Label, ...], y: Any) -> Floats:
    """Any other label gets a place that no prediction equals, as a fold may lack a rare class.

    As in scikit-learn, text does not mix with numbers, and a fraction is no class.
    """
    places, labels = pd.factorize(scored_labels(y, len(y), "Scoring"))
    for value in labels.tolist():
        is_fraction = isinstance(value, float) and not value.is_integer()
        if is_fraction or isinstance(value, str) != isinstance(classes[0], str):
            raise ValueError(_mismatch(y.name, value, classes))
    place = {value: k for k, value in enumerate(classes)}
    return np.array([place.get(value, _UNKNOWN) for value in labels.tolist()], float)[places]


def _mismatch(target: str, value: object, classes: tuple[Label, ...]) -> str:
    return (
        f"The target {target!r} holds {value!r}, but the model's classes are "
        f"{' and '.join(map(repr, classes))}."
    )


def _lifetime_survey(fitted: LifetimeColumns, batch: Batch) -> LifetimeSurvey:
    return (LifetimeSurvey.of_causes if fitted.causes else LifetimeSurvey.of)(batch.y)


def _metric_sums(
    record: Record, metrics: Mapping[Any, Metric], n_jobs: int | None, batch: Batch
) -> Sums:
    predicted = Predictions(record, batch, n_jobs)
    return Sums({name: metric.sums(predicted) for name, metric in metrics.items()})


def _target_range(batch: Batch) -> list[float]:
    return [batch.y.min(), batch.y.max()]
