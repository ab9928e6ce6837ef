"""Metrics: sums over one batch, and then a finish. Sums add up, so rows may lie anywhere.

Most are the weighted mean of one value per row, and need only say what that value is. Of rows in
memory, each also gives an `Estimate`, from which a confidence interval follows.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.linalg import norm
from scipy.special import log_softmax, softmax

from glasskern.families import family_of
from glasskern.metrics.concordance import concordance
from glasskern.metrics.estimates import POSITIVE, SHARE, UNBOUNDED, Estimate
from glasskern.metrics.follow_up import FollowUp
from glasskern.model.heads import VarianceHead
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import ClassHead
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.reading.regression import has_hurdle
from glasskern.model.record import DensityRecord, PredictionRecord, Record
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import role_values

# A Gaussian has every quantile, so the usual five stand in.
_GAUSSIAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# The textbook rule for a normal share: so many rows are expected on its rarer side.
_ENOUGH_FOR_WALD = 5


def quantile_levels(record: PredictionRecord) -> list[float]:
    """Those of a quantile or variance model: in rising order, and with 0.5."""
    head = record.head
    return head.fitted_levels if isinstance(head, LevelsHead) else list(_GAUSSIAN_LEVELS)


def _unless_known(compute: Callable[["Predictions"], Floats]) -> "cached_property[Floats]":
    name = compute.__name__
    return cached_property(lambda self: self.known[name] if name in self.known else compute(self))


@dataclass(frozen=True)
class Predictions:
    """What a record says of an encoded batch. Several metrics read it, so each is worked out once.

    Whoever chooses a metric knows which of these the record can give. What is `known` takes the
    record's place, by the name of an output or a property, with an entry for each row. So it may be
    a challenger's, or come from the fits without each of the rows' `folds`.
    """

    record: Record
    batch: Batch
    n_jobs: int | None = None
    known: Mapping[str, Floats] = field(default_factory=dict)
    folds: Ints | None = None

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Of parts that have no `folds` yet."""
        first, batch = parts[0], LocalBatches([part.batch for part in parts]).gathered()
        known = {name: np.concatenate([part.known[name] for part in parts]) for name in first.known}
        return replace(first, batch=batch, known=known)

    def rows(self, chosen: Any) -> "Predictions":
        known = {name: values[chosen] for name, values in self.known.items()}
        folds = None if self.folds is None else self.folds[chosen]
        return replace(self, batch=self.batch.rows(chosen), known=known, folds=folds)

    @cached_property
    def outputs(self) -> Mapping[str, Any]:
        return self.known or self._model.outputs(self.batch.X, self.n_jobs)

    @_unless_known
    def linear(self) -> Floats:
        """The linear predictor, with any offset."""
        return self._model.linear_predictors(self.batch.X, self.n_jobs)[LINEAR]

    @_unless_known
    def log_odds(self) -> Floats:
        """Rows × classes."""
        head = cast(ClassHead, self._model.head)
        return self._model.compute_matrix(head.log_odds, self.batch.X, self.n_jobs)

    @cached_property
    def quantiles(self) -> dict[float, Floats]:
        """At each of `quantile_levels`."""
        head = self._model.head
        if "quantiles" in self.known:
            return dict(zip(quantile_levels(self._model), self.known["quantiles"].T, strict=True))
        if isinstance(head, VarianceHead):
            mean, std = self.outputs["prediction"], self.outputs["std"]
            return {level: head.quantile(mean, std, level) for level in _GAUSSIAN_LEVELS}
        return self._model.compute(cast(LevelsHead, head).quantiles, self.batch.X, self.n_jobs)

    @_unless_known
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
    bounds = POSITIVE

    def row_values(self, predicted: Predictions) -> Floats:
        raise NotImplementedError

    def sums(self, predicted: Predictions) -> Any:
        """Σ w·value and Σ w."""
        weights = predicted.batch.weights
        return np.array([weights @ self.row_values(predicted), weights.sum()])

    def finish(self, sums: Any) -> float:
        return float(sums[0] / sums[1])

    def estimate(self, predicted: Predictions) -> Estimate | None:
        """None if these rows leave it undefined."""
        return Estimate.of_mean(self.row_values(predicted), predicted.batch.weights, self.bounds)


class Accuracy(Metric):
    """Whether the likeliest class is the true one. Of equally likely classes the first counts."""

    bounds = SHARE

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

    Out of fold, only rows of one fold are compared, since each fold's fit has a level of its own.
    """

    def sums(self, predicted: Predictions) -> Any:
        return [(predicted.batch.y, predicted.log_odds @ [-1, 1], predicted.batch.weights)]

    def finish(self, sums: Any) -> float:
        y, log_odds, weights = map(np.concatenate, zip(*sums, strict=True))
        concordant, pairs = _placements(y, log_odds, weights, np.zeros(len(y), np.intp))
        return float(weights @ concordant / (weights @ pairs))

    def estimate(self, predicted: Predictions) -> Estimate | None:
        return area_under_roc(predicted.batch, predicted.log_odds @ [-1, 1], predicted.folds)


def area_under_roc(batch: Batch, scores: Floats, folds: Ints | None) -> Estimate | None:
    """The influences are the placement values of DeLong and others (1988), less the AUC."""
    classes = batch.y.astype(np.intp)
    shares = batch.weights / batch.weights.sum()
    folds = np.zeros(len(batch), np.intp) if folds is None else folds
    concordant, pairs = _placements(batch.y, scores, shares, folds)
    if not (total := shares @ pairs):
        return None
    area, singles = round(float(shares @ concordant / total), 14), shares / batch.counts
    sizes = np.bincount(classes, shares) ** 2 / np.bincount(classes, shares * singles)
    # Each class loses a degree of freedom, in place of the one that all the rows lose.
    lost = np.divide(sizes, sizes - 1, out=np.full(2, np.nan), where=sizes > 1 + 1e-9)
    factors = np.sqrt(lost * (1 - 1 / max(batch.counts.sum(), 1)))
    influences = 2 * (concordant - area * pairs) / total * factors[classes]
    is_even = np.allclose(singles, singles[0], atol=0)
    is_normal = is_even and sizes.min() * min(area, 1 - area) >= _ENOUGH_FOR_WALD
    # Only where no pair is ranked wrongly do the influences say nothing.
    step = 1 / np.bincount(classes, shares).min() if area in (0, 1) else 0.0
    return Estimate(area, influences, SHARE, bool(is_normal), step)


def _placements(y: Floats, scores: Floats, weights: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """For each row, the share of its fold that is of the other class and ranked rightly beside it,
    with ties as half; and the share that is of the other class."""
    found = np.empty((2, len(y)))
    for rows in (folds == fold for fold in np.flatnonzero(np.bincount(folds))):
        ranks, is_case = np.unique(scores[rows], return_inverse=True)[1], y[rows] == 1
        shares = weights[rows] / weights[rows].sum()
        cases, others = (np.bincount(ranks, shares * each) for each in (is_case, ~is_case))
        below, above = np.cumsum(others), np.cumsum(cases[::-1])[::-1]
        found[0, rows] = np.where(is_case, (below - others / 2)[ranks], (above - cases / 2)[ranks])
        found[1, rows] = np.where(is_case, below[-1], above[0])
    return found[0], found[1]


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

    def estimate(self, predicted: Predictions) -> Estimate:
        value = self.finish(self.sums(predicted))
        errors = (predicted.batch.y - predicted.outputs["prediction"]) / (value or 1)
        return Estimate(value, value * (errors**2 - 1) / 2, POSITIVE)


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
    bounds = SHARE

    def row_values(self, predicted: Predictions) -> Floats:
        y, found = predicted.batch.y, predicted.quantiles
        floor = -np.inf if self.low is None else found[self.low]
        return ((floor <= y) & (y <= found[self.high])).astype(float)


class GaussianLogLikelihood(Metric):
    """−(z² + log 2π)/2 − log std, for z = (y − mean)/std."""

    bounds = UNBOUNDED

    def row_values(self, predicted: Predictions) -> Floats:
        y, mean, std = predicted.batch.y, predicted.outputs["prediction"], predicted.outputs["std"]
        return -(((y - mean) / std) ** 2 + np.log(2 * np.pi)) / 2 - np.log(std)


class MeanOfKnown(Metric):
    """Of what is known by this name, over the rows where that is not NaN: a sample, or all."""

    def __init__(self, name: str, bounds: tuple[float, float]) -> None:
        self.name, self.bounds = name, bounds

    def sums(self, predicted: Predictions) -> Any:
        values, weights = predicted.known[self.name], predicted.batch.weights
        return np.array([np.nansum(weights * values), weights @ ~np.isnan(values)])

    def estimate(self, predicted: Predictions) -> Estimate | None:
        values, weights = predicted.known[self.name], predicted.batch.weights
        if not (is_known := ~np.isnan(values)).any():
            return None
        found = Estimate.of_mean(values[is_known], weights[is_known], self.bounds)
        influences = np.zeros(len(values))
        influences[is_known] = found.influences * weights.sum() / (weights @ is_known)
        return replace(found, influences=influences)


class LogDensity(Metric):
    bounds = UNBOUNDED

    def row_values(self, predicted: Predictions) -> Floats:
        return predicted.log_densities


@dataclass(frozen=True)
class PoissonLogLikelihood(LogDensity):
    """(Σ w·log λ(x) − Λ)/Σ w, for the rate λ that is the density times the `expected` events Λ."""

    expected: float

    def finish(self, sums: Any) -> float:
        return float(super().finish(sums) + np.log(self.expected) - self.expected / sums[1])

    def estimate(self, predicted: Predictions) -> Estimate:
        """The number of events is random too, so the influences do not add up to 0."""
        value = self.finish(self.sums(predicted))
        logs = predicted.log_densities + np.log(self.expected)
        return Estimate(value, logs - (value if np.isfinite(value) else np.nan))


@dataclass(frozen=True)
class ShareExplained(Metric):
    """1 − loss/(the loss of a `constant` model): R² for the squared error, and else D².

    As in scikit-learn, where the constant has no loss it is 1 for an exact model, and else 0.
    """

    loss: Metric
    constant: PredictionRecord

    def sums(self, predicted: Predictions) -> Any:
        both = predicted, replace(predicted, record=self.constant, known={})
        return np.array([self.loss.sums(each) for each in both])

    def finish(self, sums: Any) -> float:
        ours, constant = map(self.loss.finish, sums)
        return 1 - ours / constant if constant > 0 else float(ours == 0)

    def estimate(self, predicted: Predictions) -> Estimate | None:
        """The constant is at its best, so that fitting it has no influence."""
        plain = replace(predicted, record=self.constant, known={})
        ours, constant = (cast(Estimate, self.loss.estimate(each)) for each in (predicted, plain))
        if not constant.value > 0:
            return None
        ratio = ours.value / constant.value
        influences = (ratio * constant.influences - ours.influences) / constant.value
        return Estimate(1 - ratio, influences, (-np.inf, 1.0))
