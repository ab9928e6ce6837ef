"""The challenger in a validation: another model, or its predictions.

Means and probabilities travel in a `ChallengedBatch`. Any other challenger is a glasskern
model of the same kind, which predicts each batch as the model does.
"""

import dataclasses
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from glasskern.estimators.base import Estimator, fitted_record
from glasskern.metrics.metrics import Predictions
from glasskern.metrics.scored_rows import known_classes
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.regression import is_binomial
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import without_last_bits
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted
from glasskern.tables.cells import label
from glasskern.tables.frames import Name, as_frame, is_dask, is_dask_frame
from glasskern.tables.targets import Label
from glasskern.validation.calibration import LEAST_PROBABILITY
from glasskern.validation.comparisons import Outcome
from glasskern.validation.scorer import Scorer

_COLUMN = "(against)"
_MEAN_KINDS = ("mean", "hurdle", "logit", "square", "variance")
# Two predictions that differ by less than this share of their size are the same.
_ROUNDING = 1e-12
# Probabilities that were written with three decimals still add up to within this of 1.
_ROUNDED_SHARES = 0.01


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChallengedBatch(Batch):
    """Given rows, with a challenger's means, probabilities or risks."""

    against: Floats


def given_with_challenger(
    scorer: Scorer[Any],
    X: Any,
    y: Any,
    weights: Any,
    against: Any,
    reader: str,
    classes: tuple[Label, ...] = (),
) -> tuple[GivenRows, Record | None]:
    """The rows, with any means or probabilities; and else the challenger's record.

    Given probabilities follow the order of any `classes`, and else the record's own.
    """
    reading: dict[str, Any] = {"needs_target": scorer.has_target, "read_target": scorer.read_y}
    are_risks = bool(_times(scorer.record)) and not is_model(against)
    if against is None or not (are_risks or takes_numbers(scorer)):
        record = None if against is None else like_record(scorer, against, reader)
        return given_rows(X, y, weights, reader, **reading), record
    # As columns of X, they stay with their rows while those without weight are dropped.
    listed, added = scorer.record, _added_columns(scorer.record)
    if classes and not is_model(against):
        listed = replace(listed, head=replace(listed.head, classes=classes))
    given = given_rows(_with_predictions(listed, X, against), y, weights, reader, **reading)
    places = list(map(listed.classes.index, scorer.record.classes))
    batches = given.batches.map(partial(_challenged, added, places))
    return dataclasses.replace(given, batches=batches, names=given.names[: -len(added)]), None


def takes_numbers(scorer: Scorer[Any]) -> bool:
    return scorer.takes_challenger or bool(scorer.record.classes)


def like_record(scorer: Scorer[Any], against: Any, reader: str) -> Record:
    if not (isinstance(against, Estimator) and scorer.is_like(fitted_record(against))):
        raise ValueError(
            f"Beside this {reader}, against must be a glasskern model of the same kind: with the "
            "same quantiles, a density of the same columns, or a survival model of the same causes "
            "and kind of time, for which its risks by `times` may stand. An intensity takes none."
        )
    return fitted_record(against)


def as_known(record: PredictionRecord, batch: Batch, given: Floats) -> dict[str, Floats]:
    """A challenger's means or probabilities, as the scores read them."""
    if _times(record):
        if not (given.min() >= 0 and given.max() <= 1):
            raise ValueError("against must hold risks from 0 to 1, and none may be missing.")
        return {"risks": given}
    if len(record.classes) > 2:
        if not (given.min() >= 0 and np.allclose(given.sum(axis=1), 1, atol=_ROUNDED_SHARES)):
            raise ValueError("against must hold probabilities that add up to 1 in each row.")
        return {"log_odds": np.log(np.maximum(given, LEAST_PROBABILITY))}
    linear = _linear(record, batch, given[:, 0])
    if record.classes:
        return {"log_odds": np.column_stack([np.zeros(len(linear)), linear])}
    return {"prediction": given[:, 0], "linear": linear}


def _linear(record: PredictionRecord, batch: Batch, means: Floats) -> Floats:
    """The linear predictor at which the record's head gives these means or probabilities."""
    exposure = Predictions(record, batch).role("exposure")
    rates = means if exposure is None else means / exposure
    if not np.isfinite(rates).all():
        raise ValueError("against has a missing or an infinite value. Each row needs a prediction.")
    if record.classes or is_binomial(record):
        if rates.min() < 0 or rates.max() > 1:
            held = "probabilities, 0 to 1" if record.classes else "shares, 0 to 1"
            if exposure is not None:
                held = "expected successes, from 0 to the trials"
            raise ValueError(f"against must hold {held}.")
        return np.asarray(logit(np.clip(rates, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))
    if not record.head.has_ratios:
        return rates
    if rates.min() <= 0:
        raise ValueError("against must be above 0 in each row, as the model has a log link.")
    return np.log(rates)


def disagreement(record: PredictionRecord, outcome: Outcome) -> Floats:
    """What the double lift sorts rows by: our prediction over the challenger's, or less it."""
    assert outcome.against is not None
    if record.head.has_ratios:
        return without_last_bits(outcome.expected / outcome.against)
    differences = outcome.expected - outcome.against
    differences[np.abs(differences) < _ROUNDING * np.abs(outcome.expected)] = 0
    return without_last_bits(differences / outcome.exposure)


def disagreement_name(record: PredictionRecord) -> str:
    return "ratio" if record.head.has_ratios else "difference"


def _added_columns(record: PredictionRecord) -> list[str]:
    width = len(_times(record)) or (len(record.classes) if len(record.classes) > 2 else 1)
    return [f"{_COLUMN}{k}" for k in range(width)]


def _times(record: Record) -> tuple[float, ...]:
    """Those by which a survival model's risks are validated."""
    model = record.as_prediction()
    return model.head.times if model and isinstance(model.head, HazardHead) else ()


def _challenged(added: list[str], places: list[int], batch: Batch) -> Batch:
    """`places` are those of the record's classes among the given ones. Two have one column."""
    given = batch.X[added].to_numpy(float)
    if places != sorted(places):
        given = given[:, places] if len(places) > 2 else 1 - given
    return ChallengedBatch(batch.X.drop(columns=added), batch.y, batch.weights, against=given)


def is_model(against: Any) -> bool:
    return hasattr(against, "predict") or isinstance(against, Estimator)


def _with_predictions(record: PredictionRecord, X: Any, against: Any) -> Any:
    if is_model(against):
        check_model(record, against)
    if not is_dask_frame(X):
        return _beside(record, X, against)
    meta = X._meta.assign(**dict.fromkeys(_added_columns(record), np.empty(0)))
    if not is_model(against):
        if not (is_dask(against) and against.ndim == 1 and against.npartitions == X.npartitions):
            raise TypeError(
                "X is a Dask frame, so against must be a model, or a Dask series or array of one "
                "prediction a row, in the partitions of X."
            )
        if not hasattr(against, "to_frame"):
            against = against.to_dask_dataframe(columns=_COLUMN, index=X.index)
        return X.map_partitions(lambda part, own: _beside(record, part, own), against, meta=meta)
    return X.map_partitions(lambda part: _beside(record, part, against), meta=meta)


def check_model(record: PredictionRecord, challenger: Any) -> None:
    is_ours = isinstance(challenger, Estimator) and len(record.classes) <= 2
    if is_ours and fitted_record(challenger).kind not in _MEAN_KINDS:
        raise ValueError(
            f"against is a {type(challenger).__name__} that gives no single mean or probability. "
            "Give an AdditiveRegressor, an AdditiveClassifier of two classes, or predictions."
        )
    if bool(record.classes) != hasattr(challenger, "predict_proba"):
        wanted = "a classifier with predict_proba" if record.classes else "a regressor"
        raise ValueError(
            f"against must be {wanted}, or predictions; got {type(challenger).__name__}."
        )
    j, names = record.roles.get("exposure"), list(map(_plain, _names_read(challenger)))
    if j is not None and names and _plain(name := record.schema.names[j]) not in names:
        warn(
            f"against does not read the exposure {name!r}, so its predictions are taken as each "
            f"row's total. If they are rates, give them times {name!r} in place of the model."
        )


def _beside(record: PredictionRecord, X: Any, against: Any) -> Any:
    frame, added = as_frame(X), _added_columns(record)
    values = challenger_numbers(record, X, against) if len(frame) else np.empty((0, len(added)))
    return frame.assign(**dict(zip(added, values.T, strict=True)))


def challenger_numbers(record: PredictionRecord, X: Any, against: Any) -> Floats:
    """Rows × one mean or probability, or × those of more than two classes."""
    frame, width = as_frame(X), len(_added_columns(record))
    if hasattr(against, "predict"):
        against = _predictions(record, X, against)
    elif isinstance(against, pd.Series | pd.DataFrame) and not against.index.equals(frame.index):
        is_shuffled = against.index.sort_values().equals(frame.index.sort_values())
        if is_shuffled and isinstance(X, pd.DataFrame):
            raise ValueError("against has the index of X in another order. Use .loc[X.index].")
    if isinstance(against, pd.DataFrame) and not isinstance(against.columns, pd.RangeIndex):
        against = _in_order(record, against)
    try:
        values = np.asarray(against, float)
    except (TypeError, ValueError):
        wanted = "probability, as predict_proba gives," if record.classes else "number"
        raise ValueError(f"against must be a fitted model, or a {wanted} for each row.") from None
    if len(record.classes) == 2 and values.shape == (len(frame), 2):
        values = values[:, 1]
    if _times(record) and values.shape == (len(frame), 1):
        values = values[:, 0]
    if values.shape != ((len(frame),) if width == 1 else (len(frame), width)):
        wanted = "one prediction" if width == 1 else f"the probabilities of {list(record.classes)}"
        wanted = f"a risk at {counted(width, 'time')}" if _times(record) else wanted
        raise ValueError(
            f"against needs {wanted} for each of {len(frame):,} rows, but its shape is "
            f"{values.shape}."
        )
    return values.reshape(len(frame), width)


def _in_order(record: PredictionRecord, table: Any) -> Any:
    """Columns that are headed by the classes or the times are read by those, not by their place."""
    wanted = [label(each, "code") for each in _times(record) or record.classes]
    heads = [
        label(each.total_seconds() if isinstance(each, pd.Timedelta) else each, "code")
        for each in table.columns
    ]
    heads = [each.removeprefix("probability_") for each in heads]
    return table.iloc[:, list(map(heads.index, wanted))] if set(heads) == set(wanted) else table


def _predictions(record: PredictionRecord, X: Any, challenger: Any) -> Any:
    X = X if isinstance(challenger, Estimator) else columns_read(X, challenger)
    try:
        found = challenger.predict_proba(X) if record.classes else challenger.predict(X)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"against could not predict these rows, so give its predictions instead. {error}"
        ) from error
    if not record.classes:
        return found
    try:
        places = known_classes(record.classes, pd.Series(challenger.classes_)).astype(np.intp)
    except ValueError:
        raise ValueError(
            f"against has the classes {np.asarray(challenger.classes_).tolist()}, and the model "
            f"has {list(record.classes)}. Give its probabilities of the model's classes."
        ) from None
    return np.asarray(found) @ np.eye(len(record.classes))[places]


def columns_read(X: Any, challenger: Any) -> Any:
    """X may hold more columns than another library's model takes, or in another order."""
    frame, names = as_frame(X), _names_read(challenger)
    by_plain_name = {_plain(name): name for name in frame.columns}
    own = [name if name in frame.columns else by_plain_name.get(name) for name in names]
    return frame[own] if own and None not in own else X


def _names_read(challenger: Any) -> list[str]:
    """Those of scikit-learn's convention, or of a LightGBM booster. It may have none."""
    if hasattr(challenger, "feature_name"):
        return list(challenger.feature_name())
    return list(getattr(challenger, "feature_names_in_", ()))


def _plain(name: Name) -> str:
    """As LightGBM keeps it."""
    return str(name).replace(" ", "_")
