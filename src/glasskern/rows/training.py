"""From the arguments of `fit` to arrays that a solver can take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.frames import as_frame, quote_columns
from glasskern.tables.schema import Schema
from glasskern.tables.targets import Label, class_target, numeric_target, row_weights, target_series


@dataclass(frozen=True)
class Training:
    """The rows whose weight is not zero. For a classifier, y holds places in `classes`."""

    schema: Schema
    X: Floats
    y: Floats
    weights: Floats
    kept: Any
    """A mask of these rows among those that the user gave."""
    target: str | None
    classes: tuple[Label, ...]

    def __len__(self) -> int:
        return len(self.X)

    def total(self, function: Callable[["Training"], Any]) -> Any:
        """The sum of `function` over the parts of the table: in memory, there is one."""
        return function(self)

    def record_fields(self) -> dict[str, Any]:
        """The fields that every fitted record takes from its training table."""
        return {
            "schema": self.schema,
            "n_rows": len(self.X),
            "target": self.target,
            "classes": self.classes,
        }


def weighted_rows(X: Any, sample_weight: Any) -> tuple[Any, Floats, Any]:
    """Return the frame and weights of the rows that count, and a mask of those rows."""
    frame = as_frame(X)
    refuse_empty(frame.shape)
    weights = row_weights(sample_weight, len(frame))
    warn_if_reordered(X, sample_weight=sample_weight)
    kept = weights > 0
    return (frame, weights, kept) if kept.all() else (frame[kept], weights[kept], kept)


def refuse_empty(shape: tuple[int, int]) -> None:
    if 0 in shape:
        lack = "no rows" if shape[0] == 0 else "no columns to learn from"
        raise ValueError(f"The table has {lack}: its shape is {shape}.")


def read_target(
    y: Any, kept: Any, *, classify: bool, reader: str
) -> tuple[Floats, str, tuple[Label, ...]]:
    """Return the target of the kept rows as numbers, its name, and its classes if it has any."""
    series = target_series(y, len(kept), reader)
    if not kept.all():
        series = series[kept]
    values, classes = class_target(series) if classify else (numeric_target(series), ())
    return values, series.name, classes


def refuse_gaps(X: Floats, schema: Schema, reader: str) -> None:
    gaps = np.isnan(X)
    if gaps.any():
        names = [schema.names[j] for j in np.flatnonzero(gaps.any(axis=0))]
        raise ValueError(
            f"There are gaps (NaN) in {quote_columns(names)}, and {reader} takes only numbers. "
            "Drop those rows; or, to predict, use AdditiveClassifier or AdditiveRegressor."
        )


def evidence_scale(weights: Floats, residuals: Floats | float = 1.0) -> float:
    """The factor Σ w·r² / Σ w²·r², after which relative weights count rows as evidence.

    Automatic choices would take a weight of 10 as ten independent rows, and overfit. Without
    residuals r, the weights then sum to their effective count, (Σw)²/Σw². With those of a constant,
    a rare class that was sampled more densely than the rest counts in full.
    """
    largest = weights.max()
    relative = weights / largest  # Squares of very large or small weights would leave the range.
    squares = relative * np.square(residuals)
    return float(squares.sum() / (squares @ relative) / largest)
