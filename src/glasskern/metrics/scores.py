"""The one number that each estimator's `score` gives. Higher is always better.

`reader` names the estimator in messages, and `n_jobs` limits the threads.
"""

from functools import partial
from typing import cast

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from glasskern.metrics import constants, metrics
from glasskern.metrics.scored_rows import ScoredRows, any_classes
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.record import DensityRecord, PredictionRecord, Record
from glasskern.rows.given import GivenRows
from glasskern.runtime.warning import warn


def accuracy(record: PredictionRecord, rows: GivenRows, reader: str, n_jobs: int | None) -> float:
    """A label that the model does not know counts as wrong."""
    scored = ScoredRows.of(record, rows, partial(any_classes, record.classes), reader, n_jobs)
    return scored.score(record, metrics.Accuracy())


def explained_deviance(
    record: PredictionRecord, rows: GivenRows, reader: str, n_jobs: int | None
) -> float:
    """D², in the record's family."""
    scored = ScoredRows.of(record, rows, reader=reader, n_jobs=n_jobs)
    constant = constants.constant_rate(record, scored)
    return _share_explained(record, scored, metrics.Deviance(), constant)


def explained_variance(record: PredictionRecord, rows: GivenRows, reader: str) -> float:
    """R²: 1 − (the squared error)/(that of the target's mean)."""
    scored = ScoredRows.of(record, rows, reader=reader)
    if scored.n_rows < 2:
        return _undefined("R²")
    constant = constants.constant_mean(record, scored)
    return _share_explained(record, scored, metrics.SquaredError(), constant)


def explained_pinball(record: PredictionRecord, rows: GivenRows, reader: str) -> float:
    """The D² of the pinball loss at each level that was asked for, averaged."""
    scored = ScoredRows.of(record, rows, reader=reader)
    if scored.n_rows < 2:
        return _undefined("D²")
    constant = constants.constant_quantiles(record, scored)
    shares = {
        level: metrics.ShareExplained(metrics.PinballLoss((level,)), constant)
        for level in cast(LevelsHead, record.head).levels
    }
    return float(np.mean(list(scored.scores(record, shares).values())))


def gaussian_log_likelihood(record: PredictionRecord, rows: GivenRows, reader: str) -> float:
    """Per row, in the units of the target."""
    return ScoredRows.of(record, rows, reader=reader).score(record, metrics.GaussianLogLikelihood())


def concordance(
    record: PredictionRecord, rows: GivenRows, reader: str, n_jobs: int | None
) -> float:
    target = cast(HazardHead, record.head).target
    scored = ScoredRows.of_lifetimes(record, rows, target, reader, n_jobs)
    return scored.score(record, metrics.Concordance())


def mean_log_density(record: Record, rows: GivenRows, reader: str) -> float:
    return ScoredRows.of(record, rows, reader=reader).score(record, metrics.LogDensity())


def poisson_log_likelihood(record: DensityRecord, rows: GivenRows, reader: str) -> float:
    """Of the rows as one realisation of an intensity, per event."""
    metric = metrics.PoissonLogLikelihood(cast(float, record.total))
    return ScoredRows.of(record, rows, reader=reader, counts_events=True).score(record, metric)


def _share_explained(
    record: PredictionRecord, rows: ScoredRows, loss: metrics.Metric, constant: PredictionRecord
) -> float:
    # For equal outcomes the constant has no loss, but would be left with that of rounding.
    if not (constant.roles or rows.target_varies()):
        return float(rows.score(record, loss) == 0)
    return rows.score(record, metrics.ShareExplained(loss, constant))


def _undefined(name: str) -> float:
    """What scikit-learn's own metrics answer."""
    warn(f"{name} is not well-defined with fewer than two rows.", UndefinedMetricWarning)
    return np.nan
