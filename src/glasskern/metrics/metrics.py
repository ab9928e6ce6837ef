"""Metrics: sums over one batch, and then a finish. Sums add up, so rows may lie anywhere.

Most are the weighted mean of one value per row, and need only say what that value is.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.linalg import norm
from scipy.special import log_softmax, softmax
from sklearn.metrics import roc_auc_score

from glasskern.families import family_of
from glasskern.metrics.concordance import concordance
from glasskern.metrics.follow_up import FollowUp
from glasskern.model.heads import VarianceHead
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import ClassHead
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.reading.regression import has_hurdle
from glasskern.model.record import DensityRecord, PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.schema import role_values

# A Gaussian has every quantile, so the usual five stand in.
_GAUSSIAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def quantile_levels(record: PredictionRecord) -> list[float]:
    """Those of a quantile or variance model: in rising order, and with 0.5."""
    head = record.head
    return head.fitted_levels if isinstance(head, LevelsHead) else list(_GAUSSIAN_LEVELS)


@dataclass(frozen=True)
class Predictions:
    """What a record says of an encoded batch. Several metrics read it, so each is worked out once.

    Whoever chooses a metric knows which of these the record can give.
    """

    record: Record
    batch: Batch
    n_jobs: int | None = None

    @cached_property
    def outputs(self) -> dict[str, Any]:
        return self._model.outputs(self.batch.X, self.n_jobs)

    @cached_property
    def linear(self) -> Floats:
        """The linear predictor, with any offset."""
        return self._model.linear_predictors(self.batch.X, self.n_jobs)[LINEAR]

    @cached_property
    def log_odds(self) -> Floats:
        """Rows × classes."""
        head = cast(ClassHead, self._model.head)
        found = self._model.compute(
            lambda rows: dict(enumerate(head.log_odds(rows))), self.batch.X, self.n_jobs
        )
        return np.column_stack(list(found.values()))

    @cached_property
    def quantiles(self) -> dict[float, Floats]:
        """At each of `quantile_levels`."""
        head = self._model.head
        if isinstance(head, VarianceHead):
            mean, std = self.outputs["prediction"], self.outputs["std"]
            return {level: head.quantile(mean, std, level) for level in _GAUSSIAN_LEVELS}
        return self._model.compute(cast(LevelsHead, head).quantiles, self.batch.X, self.n_jobs)

    @cached_property
    def log_densities(self) -> Floats:
        return cast(DensityRecord, self.record).density.log_density(self.batch.X)

    def role(self, name: str) -> Floats | None:
        """The rows' "offset" or "exposure". As in a fit, an exposure of 0 is refused."""
        j = self._model.roles.get(name)
        return role_values(self.batch.X, self.record.schema, j, name, fitting=True)

    @property
    def _model(self) -> PredictionRecord:
        return cast(PredictionRecord, self.record)


class Metric:
    def row_values(self, predicted: Predictions) -> Floats:
        raise NotImplementedError

    def sums(self, predicted: Predictions) -> Any:
        """Σ w·value and Σ w."""
        weights = predicted.batch.weights
        return np.array([weights @ self.row_values(predicted), weights.sum()])

    def finish(self, sums: Any) -> float:
        return float(sums[0] / sums[1])


class Accuracy(Metric):
    """Whether the likeliest class is the true one. Of equally likely classes the first counts."""

    def row_values(self, predicted: Predictions) -> Floats:
        return np.equal(predicted.log_odds.argmax(axis=1), predicted.batch.y).astype(float)


class LogLoss(Metric):
    """−log of the true class's probability."""

    def row_values(self, predicted: Predictions) -> Floats:
        places = predicted.batch.y.astype(np.intp)
        return -log_softmax(predicted.log_odds, axis=1)[np.arange(len(places)), places]


class RankedProbabilityScore(Metric):
    """The mean of (P(class ≤ k) − 1{y ≤ k})² over all ordered classes k but the last."""

    def row_values(self, predicted: Predictions) -> Floats:
        up_to = np.cumsum(softmax(predicted.log_odds, axis=1), axis=1)[:, :-1]
        is_up_to = predicted.batch.y[:, None] <= np.arange(up_to.shape[1])
        return np.mean((up_to - is_up_to) ** 2, axis=1)


class AreaUnderRoc(Metric):
    """Of two classes. It ranks all the rows together, so its sums are the rows themselves.

    That suits only a table in memory.
    """

    def sums(self, predicted: Predictions) -> Any:
        return [(predicted.batch.y, predicted.log_odds[:, 1], predicted.batch.weights)]

    def finish(self, sums: Any) -> float:
        y, log_odds, weights = map(np.concatenate, zip(*sums, strict=True))
        return float(roc_auc_score(y, log_odds, sample_weight=weights))


class Concordance(Metric):
    """Harrell's. It too ranks all the rows together, so a cluster sends five numbers for each."""

    def sums(self, predicted: Predictions) -> Any:
        return [(predicted.batch.y, predicted.outputs["prediction"], predicted.batch.weights)]

    def finish(self, sums: Any) -> float:
        y, risks, weights = map(np.concatenate, zip(*sums, strict=True))
        return concordance(FollowUp(y, weights), risks)[0]


class SquaredError(Metric):
    def row_values(self, predicted: Predictions) -> Floats:
        return (predicted.batch.y - predicted.outputs["prediction"]) ** 2


class RootMeanSquaredError(Metric):
    """√(Σ w·e²/Σ w), by norms, since the squares of errors in an extreme unit leave the floats."""

    def sums(self, predicted: Predictions) -> Any:
        weights = predicted.batch.weights
        errors = predicted.batch.y - predicted.outputs["prediction"]
        return [(norm(np.sqrt(weights) * errors, check_finite=False), weights.sum())]

    def finish(self, sums: Any) -> float:
        norms, weights = zip(*sums, strict=True)
        return math.hypot(*norms) / math.sqrt(sum(weights))


class Deviance(Metric):
    """Twice the loss of the record's family."""

    def row_values(self, predicted: Predictions) -> Floats:
        record, y = cast(PredictionRecord, predicted.record), predicted.batch.y
        family, exposure = family_of(record), predicted.role("exposure")
        rates = y if exposure is None else y / exposure
        family.check_target(rates, record.target)
        if not has_hurdle(record):
            return family.deviances(y, predicted.linear, exposure)
        means = predicted.outputs["prediction"] / (1 if exposure is None else exposure)
        return family.deviances(y, np.log(np.maximum(means, 1e-300)), exposure)


@dataclass(frozen=True)
class PinballLoss(Metric):
    """max(τ·e, (τ − 1)·e) for the error e = y − quantile, averaged over the levels τ."""

    levels: tuple[float, ...]

    def row_values(self, predicted: Predictions) -> Floats:
        levels = np.array(self.levels)[:, None]
        errors = predicted.batch.y - np.array([predicted.quantiles[at] for at in self.levels])
        return np.maximum(levels * errors, (levels - 1) * errors).mean(axis=0)


@dataclass(frozen=True)
class Coverage(Metric):
    """Whether y is at or below the quantile of level `high`, and at or above any of level `low`."""

    high: float
    low: float | None = None

    def row_values(self, predicted: Predictions) -> Floats:
        y, found = predicted.batch.y, predicted.quantiles
        floor = -np.inf if self.low is None else found[self.low]
        return ((floor <= y) & (y <= found[self.high])).astype(float)


class GaussianLogLikelihood(Metric):
    """−(z² + log 2π)/2 − log std, for z = (y − mean)/std."""

    def row_values(self, predicted: Predictions) -> Floats:
        y, mean, std = predicted.batch.y, predicted.outputs["prediction"], predicted.outputs["std"]
        return -(((y - mean) / std) ** 2 + np.log(2 * np.pi)) / 2 - np.log(std)


class LogDensity(Metric):
    def row_values(self, predicted: Predictions) -> Floats:
        return predicted.log_densities


@dataclass(frozen=True)
class PoissonLogLikelihood(LogDensity):
    """(Σ w·log λ(x) − Λ)/Σ w, for the rate λ that is the density times the `expected` events Λ."""

    expected: float

    def finish(self, sums: Any) -> float:
        return float(super().finish(sums) + np.log(self.expected) - self.expected / sums[1])


@dataclass(frozen=True)
class ShareExplained(Metric):
    """1 − loss/(the loss of a `constant` model): R² for the squared error, and else D².

    As in scikit-learn, where the constant has no loss it is 1 for an exact model, and else 0.
    """

    loss: Metric
    constant: PredictionRecord

    def sums(self, predicted: Predictions) -> Any:
        both = predicted, replace(predicted, record=self.constant)
        return np.array([self.loss.sums(each) for each in both])

    def finish(self, sums: Any) -> float:
        ours, constant = map(self.loss.finish, sums)
        return 1 - ours / constant if constant > 0 else float(ours == 0)
