"""What the estimators' `score` methods share."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from glasskern.core.losses import Loss, NegativeBinomial, Tweedie, loss_of, mean_of, score_of
from glasskern.functions.sums import TermSum
from glasskern.model.record import AdditiveRecord, Score
from glasskern.rows.roles import role_values
from glasskern.runtime.values import Floats
from glasskern.tables.targets import row_weights

# Stands for a mean of 0, which has no logarithm.
_TINY = 1e-300


def deviances(
    record: AdditiveRecord, rows: Floats, y: Floats, weights: Floats
) -> tuple[float, float]:
    """The family's mean deviance for the model, and for its `null_model` on these rows."""
    null = null_model(record, null_sums(record, rows, y, weights))
    return mean_deviance(record, rows, y, weights), mean_deviance(null, rows, y, weights)


def mean_deviance(record: AdditiveRecord, rows: Floats, y: Floats, weights: Floats) -> float:
    loss, exposure = _loss(record), _exposure(record, rows)
    rate = mean_of(record.score_rows(rows), record.link)
    if isinstance(loss, NegativeBinomial):
        mean, outcome, precision = rate * exposure, y, np.ones(len(y))
    else:
        mean, outcome, precision = rate, y / exposure, exposure
    scores = np.log(np.maximum(mean, _TINY)) if record.link == "log" else mean
    return 2 * float(np.average(precision * loss(outcome, scores).value, weights=weights))


def null_sums(record: AdditiveRecord, rows: Floats, y: Floats, weights: Floats) -> Floats:
    """Two sums whose ratio is the best constant rate, given each row's offset o and exposure e.

    That is Σ w·(y − e·o) / Σ w·e; with a log link and the variance μᵖ, it is
    Σ w·y·exp((1 − p)·o) / Σ w·e·exp((2 − p)·o). The negative binomial takes p = 1.
    """
    loss, exposure = _loss(record), _exposure(record, rows)
    loss.check_target(y, record.target, record.family)
    offset = role_values(rows, record.schema, record.offset, "offset")
    if offset is not None and record.link == "log":
        power = loss.power if isinstance(loss, Tweedie) else 1
        y, exposure = y * np.exp((1 - power) * offset), exposure * np.exp((2 - power) * offset)
    elif offset is not None:
        y = y - exposure * offset
    return np.array([weights @ y, weights @ exposure])


def null_model(record: AdditiveRecord, sums: Floats) -> AdditiveRecord:
    """The model without its terms, at the constant that `null_sums` give."""
    rate = sums[0] / sums[1]
    intercept = score_of(max(rate, _TINY) if record.link == "log" else rate, record.link)
    return replace(record, scores=(Score(TermSum(intercept, ()), ()),))


def _loss(record: AdditiveRecord) -> Loss:
    return loss_of(record.family or "gaussian", record.power, record.choices.get("dispersion") or 1)


def _exposure(record: AdditiveRecord, rows: Floats) -> Floats:
    given = role_values(rows, record.schema, record.exposure, "exposure", fitting=True)
    return np.ones(len(rows)) if given is None else given


def explained_deviance(record: AdditiveRecord, rows: Floats, y: Floats, weights: Floats) -> float:
    """D². As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0."""
    model, null = deviances(record, rows, y, weights)
    return 1 - model / null if null > 0 else float(model == 0)


def scoring_weights(sample_weight: Any, logs: Floats) -> tuple[Floats, Floats]:
    """The weights and log densities of the rows that count."""
    weights = row_weights(sample_weight, len(logs))
    return weights[weights > 0], logs[weights > 0]
