"""How well a model predicts a table, in the measures that suit its task."""

from typing import Any, TypeGuard

import numpy as np
from scipy.special import entr, log_softmax
from sklearn.metrics import roc_auc_score

from glasskern.core.losses import Logistic
from glasskern.core.scoring import deviances, mean_deviance, null_model, null_sums
from glasskern.core.spread import SpreadRecord
from glasskern.estimators.base import fitted_record
from glasskern.model.record import AdditiveRecord, DensityRecord, Record
from glasskern.presentation import density_scores, spread_scores
from glasskern.rows.training import weighted_rows
from glasskern.runtime.values import Floats
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.cells import Kind, as_labels, label
from glasskern.tables.targets import Label, numeric_target, target_series

_MEANINGS = {
    "log-loss": "How surprising the outcomes are, given the probabilities. Lower is better.",
    "AUC": "The chance that a row of the class is ranked above one that is not. Higher is better.",
    "accuracy": "The share of rows whose likeliest class is the true one. Higher is better.",
    "RMSE": "The root mean squared error, in the target's units. Lower is better.",
    "R²": "The share of the target's variance that is explained. Higher is better.",
    "deviance": "The family's mean deviance: its own measure of error. Lower is better.",
    "D²": "The share of the deviance that is explained. Higher is better.",
    density_scores.NAME: "How well the model expected these rows, per row. Higher is better.",
    spread_scores.PINBALL: "The quantiles' error, averaged over the levels. Lower is better.",
    spread_scores.LIKELIHOOD: "How well the model expected each outcome. Higher is better.",
}


def meaning(score: str) -> str:
    if score.startswith(spread_scores.COVERAGE):
        return "The share of outcomes inside the band. Nearer to what it promises is better."
    return _MEANINGS[score]


def held_out_scores(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None
) -> dict[str, float]:
    """Log-loss, AUC and accuracy for a classifier; RMSE and R² for a regressor.

    More than two classes have no AUC. With a log link, an exposure or an offset, the deviance and
    D² take the place of R².
    Quantiles have the pinball loss, and a variance model the log-likelihood; both add the
    coverage of their widest band.
    A density or an intensity takes no y, and has its own `score`: the mean log-likelihood.
    A score that the rows leave undefined is left out: AUC for one class, R² for a constant y.
    """
    record = fitted_record(model)
    if isinstance(record, DensityRecord):
        if y is not None:
            raise ValueError(f"{type(model).__name__} has no target. Give X without y.")
        rows, weights, _ = weighted_rows(X, sample_weight)
        return {density_scores.NAME: model.score(rows, sample_weight=weights)}
    rows, truth, weights = scored_rows(record, X, y, sample_weight)
    if isinstance(record, SpreadRecord):
        return spread_scores.model_scores(record, record.schema.encode(rows), truth, weights)
    if _has_deviance(record):
        ours, null = deviances(record, record.schema.encode(rows), truth, weights)
        return _family_scores(ours, null, truth, model.predict(rows), weights)
    if not record.classes:
        return _number_scores(truth, model.predict(rows), weights)
    if len(record.classes) > 2:
        logs = log_softmax(model.decision_function(rows), axis=1)
        return {
            "log-loss": float(-weights @ logs[np.arange(len(truth)), truth.astype(int)]),
            "accuracy": float(weights @ (truth == logs.argmax(axis=1))),
        }
    log_odds = model.decision_function(rows)
    scores = {"log-loss": float(weights @ Logistic()(truth, log_odds).value)}
    if np.ptp(truth):
        scores["AUC"] = float(roc_auc_score(truth, log_odds, sample_weight=weights))
    return scores | {"accuracy": float(weights @ (truth == (log_odds > 0)))}


def constant_scores(model: Any, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
    """The same scores for the best constant prediction: the mean or class share of these rows.

    With an exposure it is the rate that is constant, and a regressor's offset is added to it. No
    density is constant, so the best Gaussian stands in.
    """
    record = fitted_record(model)
    if isinstance(record, DensityRecord):
        return density_scores.rival_scores(record, X, sample_weight)
    rows, truth, weights = scored_rows(record, X, y, sample_weight)
    if isinstance(record, SpreadRecord):
        return spread_scores.rival_scores(record, truth, weights)
    if _has_deviance(record):
        encoded = record.schema.encode(rows)
        constant = null_model(record, null_sums(record, encoded, truth, weights))
        null = mean_deviance(constant, encoded, truth, weights)
        predicted = constant.means(constant.score_rows(encoded), encoded)
        return _family_scores(null, null, truth, predicted, weights)
    if not record.classes:
        return _number_scores(truth, weights @ truth, weights)
    shares = np.bincount(truth.astype(int), weights)
    ranking = {"AUC": 0.5} if np.ptp(truth) and len(record.classes) == 2 else {}
    return {"log-loss": float(entr(shares).sum()), **ranking, "accuracy": float(shares.max())}


def level_coverage(
    record: SpreadRecord, X: Any, y: Any, sample_weight: Any = None
) -> dict[float, float]:
    """For each level, the share of the outcomes that are at or below its quantile."""
    rows, truth, weights = scored_rows(record, X, y, sample_weight)
    below = truth[:, None] <= spread_scores.shown_quantiles(record, record.schema.encode(rows))
    levels = spread_scores.shown_levels(record)
    return dict(zip(levels.tolist(), (weights @ below).tolist(), strict=True))


def _has_deviance(record: Record) -> TypeGuard[AdditiveRecord]:
    if not isinstance(record, AdditiveRecord) or record.classes:
        return False
    return record.link == "log" or (record.exposure, record.offset) != (None, None)


def scored_rows(record: Record, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Floats, Floats]:
    """The rows that count, their target as numbers, and weights that sum to 1."""
    rows, weights, kept = weighted_rows(X, sample_weight)
    target = target_series(y, len(kept), "Scoring")[kept]
    warn_if_reordered(X, y)
    truth = _class_places(target, record.classes) if record.classes else numeric_target(target)
    return rows, truth, weights / weights.sum()


def _class_places(y: Any, classes: tuple[Label, ...]) -> Floats:
    """Classes match as levels do, so that 1, 1.0 and "1" are one class."""
    first = classes[0]
    kind: Kind = (
        "boolean" if isinstance(first, bool) else "text" if isinstance(first, str) else "code"
    )
    known = [label(value, kind) for value in classes]
    places, labels = as_labels(y, kind)
    for text in (labels[place] for place in np.unique(places)):
        if text is None:
            raise ValueError(f"The target {y.name!r} has a gap (NaN). Drop such rows.")
        if text not in known:
            raise ValueError(
                f"The target {y.name!r} holds {text!r}, but the model's classes are "
                f"{' and '.join(map(repr, classes))}."
            )
    return np.array([np.nan if text is None else known.index(text) for text in labels])[places]


def _family_scores(
    deviance: float, null: float, y: Floats, predicted: Floats, weights: Floats
) -> dict[str, float]:
    # For equal outcomes, the null deviance is zero only to rounding.
    is_defined = null > 0 and np.ptp(y) > 0
    explained = {"D²": 1 - deviance / null} if is_defined else {}
    error = _number_scores(y, predicted, weights)["RMSE"]
    return {"deviance": deviance, **explained, "RMSE": error}


def _number_scores(y: Floats, predicted: Any, weights: Floats) -> dict[str, float]:
    error = weights @ (y - predicted) ** 2
    scores = {"RMSE": float(np.sqrt(error))}
    if np.ptp(y):
        scores["R²"] = float(1 - error / (weights @ (y - weights @ y) ** 2))
    return scores
