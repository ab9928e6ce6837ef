"""What `cdf` and `calibrate` share in the quantile and the variance model."""

from typing import Any

from glasskern.estimators.base import Estimator
from glasskern.estimators.shared.history import Model, with_change
from glasskern.model.heads import AnyHead
from glasskern.model.heads.conformal import rows_needed
from glasskern.model.record import Change, PredictionRecord
from glasskern.runtime.values import Floats, replace
from glasskern.tables.targets import numeric_target, target_series, warn_if_reordered


def encoded_rows(model: Estimator[PredictionRecord], X: Any, y: Any) -> tuple[Floats, Floats]:
    matrix = model._encode(X)
    outcomes = numeric_target(target_series(y, len(matrix), model._name))
    warn_if_reordered(X, y)
    return matrix, outcomes


def refuse_too_few(n_rows: int, level: float, purpose: str) -> None:
    if n_rows < (needed := rows_needed(level)):
        raise ValueError(
            f"{purpose} needs at least {needed:,} rows for calibration, and calibrate was given "
            f"{n_rows:,}."
        )


def calibrated(model: Model, head: AnyHead, n_rows: int) -> Model:
    """A new model with this head, which was calibrated on so many rows."""
    record = replace(model._fitted, head=head)
    return with_change(model, record, Change("calibrate", {"rows": n_rows}))
