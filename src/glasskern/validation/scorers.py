"""How a model of a mean, of classes or of a range is scored, and the scorer of every kind."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, ndtri, softmax

from glasskern.describing import wording
from glasskern.describing.models import interval_name
from glasskern.describing.sums import MOST_CLASSES, rate_name, role_names
from glasskern.families import family_of
from glasskern.metrics import constants, metrics
from glasskern.metrics.estimates import SHARE, UNBOUNDED, Clusters, Estimate
from glasskern.metrics.metrics import Coverage, Predictions, quantile_levels
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.classes import OrderedHead, class_head
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.reading.regression import has_hurdle, is_binomial, is_huber, outcome_of
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import Floats
from glasskern.validation.calibration import LEAST_PROBABILITY, Calibration
from glasskern.validation.comparisons import Comparison, Comparisons, Outcome, by_each_column
from glasskern.validation.densities import DensityScorer, IntensityScorer, TableDensityScorer
from glasskern.validation.residuals import LEVEL, law_checks
from glasskern.validation.risks import RiskScorer
from glasskern.validation.scorer import THRESHOLDS, Baseline, NetBenefit, Score, Scorer

# In standard deviations: how far from Huber's centre an outcome counts in full.
_OUTLYING = 3
# A row's law costs many predictions. So many rows give its coverage to a tenth of a point.
_MOST_LAWS = 200_000

_RMSE = Score(
    "RMSE",
    metrics.RootMeanSquaredError(),
    "The root mean squared error, in the target's units. Lower is better.",
)
_DEVIANCE = Score(
    "deviance",
    metrics.Deviance(),
    "The family's mean deviance: its own measure of error. Lower is better.",
)
_LOG_LOSS = Score(
    "log-loss",
    metrics.LogLoss(),
    "How surprising the outcomes are, given the probabilities. Lower is better.",
)
_ACCURACY = Score(
    "accuracy",
    metrics.Accuracy(),
    "The share of rows whose likeliest class is the true one. Higher is better.",
)
_AUC = Score(
    "AUC",
    metrics.AreaUnderRoc(),
    "The chance that a row of the class is ranked above one that is not. Higher is better.",
)
_RANKED = Score(
    "ranked probability score",
    metrics.RankedProbabilityScore(),
    "The squared error of the probability of being above each class, so that a near miss costs "
    "less than a far one. Lower is better.",
)
_OF_LAW = [
    Score(
        "log score",
        metrics.MeanOfKnown("log_densities", UNBOUNDED),
        "The outcomes' mean log density. Higher is better.",
    ),
    Score(
        f"coverage of the {LEVEL:.0%} interval",
        metrics.MeanOfKnown("is_covered", SHARE),
        "The share of outcomes inside the interval. Nearer to what it promises is better.",
    ),
]


def scorer_of(record: Record) -> Scorer[Any]:
    return _BY_KIND[record.kind](record)


class OutcomeScorer(Scorer[PredictionRecord]):
    """Of means or probabilities, on which the outcomes can be regressed."""

    has_outcomes = True

    def estimates(self, predicted: Predictions) -> dict[str, Estimate]:
        """Several classes have no one slope."""
        found = super().estimates(predicted)
        if len(self.record.classes) > 2:
            return found
        return found | self._regressions(predicted)[0].estimates(predicted.folds)

    def calibration_curve(self, predicted: Predictions, clusters: Clusters, level: float) -> Any:
        curves = [each.curve(clusters, level) for each in self._regressions(predicted)]
        return of_each_class(self.record, curves)

    def _regressions(self, predicted: Predictions) -> list[Calibration]:
        family = family_of(self.record)
        power, outcomes = family.variance_function[1], self.outcomes(predicted)
        return [Calibration(o, "logit" if o.is_share else family.link, power) for o in outcomes]


def of_each_class(record: Record, frames: list[Any]) -> Any:
    """One frame, from one for each of a scorer's `outcomes`."""
    if len(frames) == 1:
        return frames[0]
    each = zip(record.classes, frames, strict=True)
    return pd.concat([frame.assign(**{"class": label}) for label, frame in each], ignore_index=True)


class MeanScorer(OutcomeScorer):
    takes_challenger = True
    _law_share = 1.0

    def for_rows(self, rows: GivenRows) -> Self:
        self._law_share = _MOST_LAWS / rows.n_rows
        return self

    @property
    def baseline(self) -> Baseline:
        offset, exposure = map(role_names(self.record).get, ("offset", "exposure"))
        if exposure is not None:
            also = "" if offset is None else f", with its {offset} as an offset"
            return Baseline(in_words=f"their overall rate, times each row's {exposure}{also}")
        if offset is not None:
            return Baseline(in_words=f"the best constant, with each row's {offset} as an offset")
        return Baseline()

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        constant, varies = self.constant(rows), rows.target_varies()
        if family_of(self.record).is_quadratic and not self.record.roles:
            meaning = "The share of the target's variance that is explained. Higher is better."
            explained = metrics.ShareExplained(metrics.SquaredError(), constant)
            return [_RMSE, Score("R²", explained, meaning)] if varies else [_RMSE]
        # For equal outcomes, the constant's deviance is zero only to rounding.
        if not (varies and rows.score(constant, _DEVIANCE.metric) > 0):
            return [_DEVIANCE, _RMSE]
        meaning = "The share of the deviance that is explained. Higher is better."
        explained = metrics.ShareExplained(_DEVIANCE.metric, constant)
        return [_DEVIANCE, Score("D²", explained, meaning), _RMSE]

    def constant(self, rows: ScoredRows) -> PredictionRecord:
        best = constants.constant_rate if self.is_sum_of_terms else constants.constant_mean
        return best(self.record, rows)

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        linear = {"linear": predicted.linear} if self.record.head.has_one_mean else {}
        of_law = law_checks(predicted, self._law_share) if has_outcomes(predicted.record) else {}
        return {**predicted.outputs, **linear, **of_law}

    def known_scores(self, rows: ScoredRows, predicted: Predictions) -> list[Score]:
        return self.all_scores(rows) + _OF_LAW * ("is_covered" in predicted.known)

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        found = mean_outcome(predicted)
        return [_drawn_in(found, predicted) if is_huber(self.record) else found]


class ClassesScorer(OutcomeScorer):
    def all_scores(self, rows: ScoredRows) -> list[Score]:
        return [_LOG_LOSS, _ACCURACY]

    def constant(self, rows: ScoredRows) -> PredictionRecord:
        return constants.constant_shares(self.record, rows)

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        """A fold's fit may lack a rare class, which then costs what a challenger's 0 does."""
        classes, found = predicted.record.classes, predicted.log_odds
        if predicted.record is not self.record:
            never = np.full(len(found), np.log(LEAST_PROBABILITY))
            logs = dict(zip(classes, np.maximum(log_softmax(found, axis=1).T, never), strict=True))
            found = np.column_stack([logs.get(label, never) for label in self.record.classes])
        return {"log_odds": found}

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        each = enumerate(softmax(predicted.log_odds, axis=1).T)
        return [self._share(predicted.batch, k, own) for k, own in each]

    def _share(self, batch: Batch, k: int, probabilities: Floats) -> Outcome:
        name = f"share of {wording.cell(self.record.classes[k])}"
        return Outcome(name, True, batch.y == k, probabilities, batch.weights)


class TwoClassesScorer(ClassesScorer):
    takes_challenger = True

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        return [_LOG_LOSS, _AUC, _ACCURACY] if rows.target_varies() else [_LOG_LOSS, _ACCURACY]

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        return [self._share(predicted.batch, 1, expit(predicted.log_odds @ [-1, 1]))]

    def net_benefits(self, predicted: Predictions) -> Iterator[NetBenefit]:
        """The mean of 1{risk ≥ t}·(y − t)/(1 − t), at the threshold t (Vickers and Elkin, 2006)."""
        y, weights = predicted.batch.y, predicted.batch.weights
        # A challenger's risk of just 0.3 must reach 0.3, also after its way through the log-odds.
        risks, share = self.outcomes(predicted)[0].expected.round(12), weights @ y / weights.sum()
        for t in THRESHOLDS:
            found = Estimate.of_mean((risks >= t) * (y - t) / (1 - t), weights)
            yield NetBenefit({"threshold": t}, replace(found, step=1.0), (share - t) / (1 - t))


class OrdinalScorer(ClassesScorer):
    baseline = Baseline("Shares", "the classes' shares among them")

    def all_scores(self, rows: ScoredRows) -> list[Score]:
        return [_LOG_LOSS, _ACCURACY, _RANKED]

    def constant(self, rows: ScoredRows) -> PredictionRecord:
        """The classes' shares, which need no order."""
        return constants.constant_shares(self.record, rows, class_head(self.record.classes))

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        batch, ranks = predicted.batch, np.arange(1, len(self.record.classes) + 1)
        name = f"mean rank of the class, from 1 to {ranks[-1]}"
        expected = softmax(predicted.log_odds, axis=1) @ ranks
        return [Outcome(name, False, batch.y + 1, expected, batch.weights)]

    def calibration(self, batch: Batch, outcomes: list[Outcome]) -> list[Comparison]:
        """At each threshold, or at evenly spread ones of very many."""
        probabilities = softmax(Predictions(self.record, batch).log_odds, axis=1).T
        cuts, found = cast(OrderedHead, self.record.head).seen[:-1], []
        for place in np.unique(np.linspace(0, len(cuts) - 1, MOST_CLASSES).round().astype(int)):
            k = cuts[place]
            name = f"share above {wording.cell(self.record.classes[k])}"
            above = probabilities[k + 1 :].sum(axis=0)
            found.append(Outcome(name, True, batch.y > k, above, batch.weights).calibration())
        return found


class QuantileScorer(Scorer[PredictionRecord]):
    def all_scores(self, rows: ScoredRows) -> list[Score]:
        meaning = "The share of outcomes inside the interval. Nearer to what it promises is better."
        name = f"coverage of the {interval_name(self.record)} interval"
        return [self._loss(), *(Score(name, interval, meaning) for interval in self._intervals())]

    def constant(self, rows: ScoredRows) -> PredictionRecord:
        return constants.constant_quantiles(self.record, rows)

    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        found = predicted.quantiles
        return {"quantiles": np.column_stack([found[at] for at in quantile_levels(self.record)])}

    def is_like(self, other: Record) -> bool:
        model = other.as_prediction()
        if not (model and isinstance(scorer_of(model), QuantileScorer)):
            return False
        return set(quantile_levels(self.record)) <= set(quantile_levels(model))

    def coverage(self, rows: ScoredRows) -> dict[float, float]:
        return rows.scores(self.record, {at: Coverage(at) for at in quantile_levels(self.record)})

    def comparisons(self, batch: Batch, shown: Record | None = None) -> Comparisons:
        """For the middle, and for the widest prediction interval."""
        predicted, name = Predictions(self.record, batch), interval_name(self.record)
        inside = [
            _covered(f"share in the {name} interval", each, predicted) for each in self._intervals()
        ]
        return by_each_column(self.record, batch.X, [self._middle(predicted), *inside])

    def _loss(self) -> Score:
        meaning = "The quantiles' error, averaged over the levels. Lower is better."
        levels = cast(LevelsHead, self.record.head).levels
        return Score("pinball loss", metrics.PinballLoss(levels), meaning)

    def _middle(self, predicted: Predictions) -> Outcome:
        return _covered("share up to the median", Coverage(0.5), predicted)

    def _intervals(self) -> list[Coverage]:
        """The widest one, or none for a median alone."""
        levels = quantile_levels(self.record)
        return [Coverage(high=levels[-1], low=levels[0])] if len(levels) > 1 else []


class VarianceScorer(QuantileScorer, OutcomeScorer):
    def predict(self, predicted: Predictions) -> dict[str, Floats]:
        return dict(predicted.outputs)

    def is_like(self, other: Record) -> bool:
        return other.kind == self.record.kind

    def constant(self, rows: ScoredRows) -> PredictionRecord:
        return constants.constant_gaussian(self.record, rows)

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        """Equal outcomes have no best Gaussian."""
        return super().baseline_scores(rows, scores) if rows.target_varies() else {}

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        return [mean_outcome(predicted)]

    def _loss(self) -> Score:
        meaning = "How well the model expected each outcome. Higher is better."
        return Score("log-likelihood", metrics.GaussianLogLikelihood(), meaning)

    def _middle(self, predicted: Predictions) -> Outcome:
        return mean_outcome(predicted)


def mean_outcome(predicted: Predictions) -> Outcome:
    record = cast(PredictionRecord, predicted.record)
    batch, name = predicted.batch, rate_name(record)
    means, exposure = predicted.outputs["prediction"], predicted.role("exposure")
    found = Outcome(f"mean {name}", False, batch.y, means, batch.weights)
    if exposure is not None:
        found = replace(found, name=name, exposure=exposure)
    if is_binomial(record):
        return replace(found, is_share=True, variances=_deviations(found, predicted) ** 2)
    if "zero_probability" in predicted.outputs:  # With the chance p of 0, at least μ²·p/(1 − p).
        zeros = np.minimum(predicted.outputs["zero_probability"], 1 - 1e-12)
        return replace(found, variances=means**2 * zeros / (1 - zeros))
    if has_outcomes(record) and not has_hurdle(record) and batch.y.min() == 0:
        return replace(found, variances=_deviations(found, predicted) ** 2)
    return found


def _drawn_in(outcome: Outcome, predicted: Predictions) -> Outcome:
    """Huber's centre is no mean, so y is clipped, less what clipped residuals are on average.

    The range reaches as far past any challenger's prediction, so that it favours neither.
    """
    law = outcome_of(cast(PredictionRecord, predicted.record))
    residuals = np.interp(ndtri(np.linspace(0, 1, 4001)[1::2]), law.scores, law.residuals)
    deviations = _deviations(outcome, predicted)
    both = outcome.expected, predicted.known.get("against", outcome.expected)
    reach = _OUTLYING * deviations
    clipped = np.clip(outcome.actual, np.minimum(*both) - reach, np.maximum(*both) + reach)
    usual = deviations * np.clip(residuals, -_OUTLYING, _OUTLYING).mean()
    return replace(outcome, name=f"{outcome.name}, outliers drawn in", actual=clipped - usual)


def _deviations(outcome: Outcome, predicted: Predictions) -> Floats:
    law, ones = outcome_of(cast(PredictionRecord, predicted.record)), np.ones(len(outcome.expected))
    dispersions = predicted.outputs.get("dispersion", max(law.dispersion, law.least_dispersion))
    return np.asarray(law.deviations(outcome.expected, dispersions * ones, outcome.exposure * ones))


def _covered(name: str, interval: Coverage, predicted: Predictions) -> Outcome:
    inside = interval.row_values(predicted)
    stated = np.full(len(inside), interval.high - (interval.low or 0))
    return Outcome(name, True, inside, stated, predicted.batch.weights)


_BY_KIND: dict[str, type[Scorer[Any]]] = {
    "mean": MeanScorer,
    "hurdle": MeanScorer,
    "square": MeanScorer,
    "logit": TwoClassesScorer,
    "softmax": ClassesScorer,
    "ordinal": OrdinalScorer,
    "sequential": OrdinalScorer,
    "hazard": RiskScorer,
    "competing": RiskScorer,
    "quantiles": QuantileScorer,
    "sorted quantiles": QuantileScorer,
    "variance": VarianceScorer,
    "density": DensityScorer,
    "intensity": IntensityScorer,
    "table density": TableDensityScorer,
}
