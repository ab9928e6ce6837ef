"""The challenger in a validation: another model, or its predictions.

They travel as the `offset` of each batch. A record whose linear predictor is that offset alone
then stands for the challenger, so that every metric can score it.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from glasskern.estimators.base import Estimator, fitted_record
from glasskern.metrics.metrics import Predictions
from glasskern.metrics.scored_rows import known_classes
from glasskern.model.heads import MeanHead
from glasskern.model.heads.base import LINEAR
from glasskern.model.predictors import Predictor
from glasskern.model.reading.regression import is_binomial
from glasskern.model.record import PredictionRecord
from glasskern.model.summaries import without_last_bits
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows, given_rows
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name, as_frame, is_dask, is_dask_frame
from glasskern.tables.schema import Column, Schema
from glasskern.validation.comparisons import Outcome
from glasskern.validation.scorer import Scorer

_COLUMN = "(against)"
_MEAN_KINDS = ("mean", "hurdle", "logit", "square", "variance")
# As in scikit-learn's log-loss, a certainty that is wrong costs much, but not infinitely much.
_LEAST_PROBABILITY = float(np.finfo(float).eps)
# Two predictions that differ by less than this share of their size are the same.
_ROUNDING = 1e-12


def given_with_challenger(
    scorer: Scorer[Any], X: Any, y: Any, weights: Any, against: Any, reader: str
) -> GivenRows:
    """Each batch's offset is the challenger's means, or its probabilities of the second class."""
    if not scorer.takes_challenger:
        raise ValueError(
            f"against is for a model of one mean or of two classes, and this {reader} is "
            "neither. Score each model alone."
        )
    # As a column of X, they stay with their rows while those without weight are dropped.
    given = given_rows(_with_predictions(scorer.record, X, against), y, weights, reader)
    names = [name for name in given.names if name != _COLUMN]
    return dataclasses.replace(given, batches=given.batches.map(_column_as_offset), names=names)


def challenger_linear(record: PredictionRecord, batch: Batch, means: Floats) -> Floats:
    """The linear predictor at which the record's head gives these means or probabilities."""
    exposure = Predictions(record, batch).role("exposure")
    rates = means if exposure is None else means / exposure
    if not np.isfinite(rates).all():
        raise ValueError("against has a missing or an infinite value. Each row needs a prediction.")
    if record.classes or is_binomial(record):
        if rates.min() < 0 or rates.max() > 1:
            held = (
                "expected successes, from 0 to the trials"
                if "exposure" in record.roles
                else "shares, 0 to 1"
            )
            held = f"probabilities of {record.classes[1]!r}, 0 to 1" if record.classes else held
            raise ValueError(f"against must hold {held}.")
        return np.asarray(logit(np.clip(rates, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
    if not record.head.has_ratios:
        return rates
    if rates.min() <= 0:
        raise ValueError("against must be above 0 in each row, as the model has a log link.")
    return np.log(rates)


def challenger_record(record: PredictionRecord) -> PredictionRecord:
    """A model whose linear predictor is one more column."""
    columns, head = record.schema.columns, record.head
    if isinstance(head, MeanHead):
        head = head.stand_in
    return replace(
        record,
        schema=Schema((*columns, Column(_COLUMN, "number"))),
        summaries=(*record.summaries, None),
        predictors=(Predictor(LINEAR, 0.0, offset=len(columns)),),
        head=head if head.has_one_mean else MeanHead("identity", "gaussian"),
        derived=(),
    )


def challenger_batch(batch: Batch) -> Batch:
    """The rows as the challenger's record reads them."""
    assert batch.offset is not None
    return Batch(np.column_stack([batch.X, batch.offset]), batch.y, batch.weights)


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


def _column_as_offset(batch: Batch) -> Batch:
    means = batch.X[_COLUMN].to_numpy(float)
    return Batch(batch.X.drop(columns=_COLUMN), batch.y, batch.weights, offset=means)


def _with_predictions(record: PredictionRecord, X: Any, against: Any) -> Any:
    is_model = hasattr(against, "predict") or isinstance(against, Estimator)
    if is_model:
        _check_model(record, against)
    if not is_dask_frame(X):
        return _beside(record, X, against)
    meta = X._meta.assign(**{_COLUMN: np.empty(0)})
    if not is_model:
        if not (is_dask(against) and against.ndim == 1 and against.npartitions == X.npartitions):
            raise TypeError(
                "X is a Dask frame, so against must be a model, or a Dask series or array of one "
                "prediction a row, in the partitions of X."
            )
        if not hasattr(against, "to_frame"):
            against = against.to_dask_dataframe(columns=_COLUMN, index=X.index)
        return X.map_partitions(lambda part, own: _beside(record, part, own), against, meta=meta)
    return X.map_partitions(lambda part: _beside(record, part, against), meta=meta)


def _check_model(record: PredictionRecord, challenger: Any) -> None:
    if isinstance(challenger, Estimator) and fitted_record(challenger).kind not in _MEAN_KINDS:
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
    frame = as_frame(X)
    if not len(frame):
        return frame.assign(**{_COLUMN: np.empty(0)})
    if hasattr(against, "predict"):
        against = _predictions(record, X, against)
    elif isinstance(against, pd.Series) and not against.index.equals(frame.index):
        is_shuffled = against.index.sort_values().equals(frame.index.sort_values())
        if is_shuffled and isinstance(X, pd.DataFrame):
            raise ValueError("against has the index of X in another order. Use .loc[X.index].")
    try:
        values = np.asarray(against, float)
    except (TypeError, ValueError):
        wanted = "probability, as predict_proba gives," if record.classes else "number"
        raise ValueError(f"against must be a fitted model, or a {wanted} for each row.") from None
    if record.classes and values.shape == (len(frame), 2):
        values = values[:, 1]
    if values.shape != (len(frame),):
        raise ValueError(
            f"against needs one prediction for each of {len(frame):,} rows, but its shape is "
            f"{values.shape}."
        )
    return frame.assign(**{_COLUMN: values})


def _predictions(record: PredictionRecord, X: Any, challenger: Any) -> Any:
    X = X if isinstance(challenger, Estimator) else _columns_read(X, challenger)
    try:
        found = challenger.predict_proba(X) if record.classes else challenger.predict(X)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"against could not predict these rows, so give its predictions instead. {error}"
        ) from error
    return found[:, _place_of_second_class(record, challenger)] if record.classes else found


def _place_of_second_class(record: PredictionRecord, challenger: Any) -> int:
    try:
        return list(known_classes(record.classes, pd.Series(challenger.classes_))).index(1)
    except ValueError:
        raise ValueError(
            f"against has the classes {np.asarray(challenger.classes_).tolist()}, and the model "
            f"has {list(record.classes)}. Give its probabilities of {record.classes[1]!r}."
        ) from None


def _columns_read(X: Any, challenger: Any) -> Any:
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
