"""The best model that reads no column, which a score is measured against.

Each is fitted to the scored rows themselves, and is a record without terms. So the metrics need no
second version for it. No density is constant: there a simple one stands in, in closed form.
"""

from functools import partial
from typing import cast

import numpy as np

from glasskern.families import family_of
from glasskern.functions.curves import Curve
from glasskern.metrics.metrics import Predictions, SquaredError
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads import AnyHead, MeanHead, SortedQuantileHead, VarianceHead
from glasskern.model.heads.base import CENTRE, LINEAR
from glasskern.model.heads.forms import Forms, WaveBasis
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.heads.variance import LEAST_PRECISION
from glasskern.model.predictors import Predictor
from glasskern.model.record import DensityRecord, PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, replace

# The log-weight of a class that no row has. Beside any other class, its probability rounds to 0.
_LOG_OF_NOTHING = -2000.0
# Below this share of the largest variance, a variance is only rounding.
_FLAT = 1e-12
# Each step takes a fair share of what is left, unless the offsets alone separate the rows.
_MOST_STEPS = 100


def constant_rate(record: PredictionRecord, rows: ScoredRows) -> PredictionRecord:
    """The best intercept in the record's family. Any offset and exposure stay."""
    family, head, intercept = family_of(record), record.head, 0.0
    if isinstance(head, MeanHead):
        head = head.stand_in
    for _ in range(_MOST_STEPS):
        step = family.constant(rows.batches.total(partial(_rate_sums, record, intercept)))
        intercept += step
        # Only log-odds beside an offset have no closed form.
        if family.link != "logit" or "offset" not in record.roles or abs(step) < 1e-8:
            break
    alone = Predictor(LINEAR, float(intercept), offset=record.roles.get("offset"))
    return replace(record, predictors=(alone,), head=head)


def constant_mean(record: PredictionRecord, rows: ScoredRows) -> PredictionRecord:
    """The mean of the target."""
    return constant_rate(_without_terms(record, MeanHead("identity", "gaussian"), [0.0]), rows)


def constant_shares(
    record: PredictionRecord, rows: ScoredRows, head: AnyHead | None = None
) -> PredictionRecord:
    """Each class's share of the weight, under the record's own head or another of its classes."""
    head = head or record.head
    weights = rows.batches.total(partial(_class_weights, len(record.classes)))
    logs = np.log(weights, out=np.full(len(weights), _LOG_OF_NOTHING), where=weights > 0)
    # A head with a predictor for all classes but the first has that one's log-odds at 0.
    return _without_terms(record, head, (logs - logs[0])[-len(head.predictors) :])


def constant_quantiles(record: PredictionRecord, rows: ScoredRows) -> PredictionRecord:
    """The quantiles of the target, which minimise the pinball loss. They take rows in memory."""
    head, batch = cast(LevelsHead, record.head), rows.batches.whole
    found = np.quantile(batch.y, head.fitted_levels, weights=batch.weights, method="inverted_cdf")
    return _without_terms(record, SortedQuantileHead(head.levels, head.coverage), found)


def constant_gaussian(record: PredictionRecord, rows: ScoredRows) -> PredictionRecord:
    """The mean and the standard deviation of the target, which must vary."""
    mean = constant_mean(record, rows)
    variance = rows.score(mean, SquaredError())
    # This basis reads no column, so a missing value cannot turn the forms into NaN.
    basis = WaveBasis((CENTRE,), (Curve(np.zeros(1), np.zeros((2, 1))),))
    head = VarianceHead(Forms(basis, (np.zeros((basis.size, 1)),), np.zeros(basis.size)))
    # With forms of zero, the variance is spread²/LEAST_PRECISION.
    log_spread = np.log(variance * LEAST_PRECISION) / 2
    return _without_terms(record, head, [mean.predictor(LINEAR).intercept, log_spread])


def best_gaussian_log_density(record: DensityRecord, rows: ScoredRows) -> float | None:
    """−½·log det(2πe·Σ), for the rows' covariance Σ. Rows in a plane have no best Gaussian."""
    scale = record.density.scale[list(record.density.shown)]
    sums = rows.batches.total(_column_sums)
    covariance = rows.batches.total(partial(_scatter, sums[:-1] / sums[-1], scale)) / sums[-1]
    variances = np.linalg.eigvalsh(covariance)
    if variances[0] <= _FLAT * max(variances[-1], 1):
        return None
    return float(-np.log(2 * np.pi * np.e * variances).sum() / 2 - np.log(scale).sum())


def even_rate_log_likelihood(record: DensityRecord, rows: ScoredRows) -> float:
    """log(n/volume) − 1 per event, for n events in the window."""
    low, high = record.density.support
    return float(np.log(rows.batches.total(_column_sums)[-1]) - np.log(high - low).sum() - 1)


def _without_terms(
    record: PredictionRecord, head: AnyHead, intercepts: Floats | list[float]
) -> PredictionRecord:
    named = zip(head.predictors, map(float, intercepts), strict=True)
    predictors = tuple(Predictor(*n) for n in named)
    return replace(record, head=head, predictors=predictors, derived=(), timeline=None)


def _rate_sums(record: PredictionRecord, shift: float, batch: Batch) -> Floats:
    family, role = family_of(record), Predictions(record, batch).role
    offset, exposure = role("offset"), role("exposure")
    family.check_target(batch.y if exposure is None else batch.y / exposure, record.target)
    offset = None if offset is None else offset + shift
    return family.constant_sums(batch.y, batch.weights, offset, exposure)


def _class_weights(n_classes: int, batch: Batch) -> Floats:
    return np.bincount(batch.y.astype(np.intp), batch.weights, n_classes).astype(float)


def _column_sums(batch: Batch) -> Floats:
    """Σ w·x for each column, and then Σ w."""
    return np.append(batch.weights @ batch.X, batch.weights.sum())


def _scatter(mean: Floats, scale: Floats, batch: Batch) -> Floats:
    Z = (batch.X - mean) / scale
    return (batch.weights * Z.T) @ Z
