"""What the estimators' `score` methods share."""

from typing import Any

import numpy as np

from glasskern.core.losses import NegativeBinomial, loss_of, mean_of
from glasskern.core.records import AdditiveRecord
from glasskern.core.roles import role_values
from glasskern.runtime.values import Floats
from glasskern.tables.targets import row_weights


def deviances(
    record: AdditiveRecord, rows: Floats, y: Floats, weights: Floats
) -> tuple[float, float]:
    """The family's mean deviance for the model, and for the rows' overall rate."""
    loss = loss_of(record.family or "gaussian", record.power, record.choices.get("dispersion") or 1)
    loss.check_target(y, record.target, record.family)
    given = role_values(rows, record.schema, record.exposure, "exposure", fitting=True)
    exposure = np.ones(len(y)) if given is None else given
    overall = np.full(len(y), weights @ y / (weights @ exposure))
    results = []
    for rate in (mean_of(record.score_rows(rows), record.link), overall):
        is_total = isinstance(loss, NegativeBinomial)
        mean, outcome, precision = (
            (rate * exposure, y, 1) if is_total else (rate, y / exposure, exposure)
        )
        scores = np.log(np.maximum(mean, 1e-300)) if record.link == "log" else mean
        results.append(
            2 * float(np.average(precision * loss(outcome, scores).value, weights=weights))
        )
    return results[0], results[1]


def explained_deviance(record: AdditiveRecord, rows: Floats, y: Floats, weights: Floats) -> float:
    """D². As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0."""
    model, null = deviances(record, rows, y, weights)
    return 1 - model / null if null > 0 else float(model == 0)


def scoring_weights(sample_weight: Any, logs: Floats) -> tuple[Floats, Floats]:
    """The weights and log densities of the rows that count."""
    weights = row_weights(sample_weight, len(logs))
    return weights[weights > 0], logs[weights > 0]
