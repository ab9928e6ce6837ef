"""The heads of classifiers: log-odds for two classes, and a softmax for more."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit, log_softmax

from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR, Head, log_mean_exp
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats
from glasskern.tables.targets import Label


class ClassHead(Head, frozen=True):
    classes: tuple[Label, ...]

    @property
    def explained(self) -> tuple[str, ...]:
        return self.predictors

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.classes

    def log_odds(self, rows: Computation[V]) -> list[V]:
        """For each class, its log-probability up to a constant that all classes share."""
        raise NotImplementedError

    def probabilities(self, rows: Computation[V]) -> list[V]:
        """One for each class."""
        raise NotImplementedError

    def likeliest(self, rows: Computation[V]) -> V:
        return rows.ops.label_of_largest(self.log_odds(rows), self.classes)


class LogitHead(ClassHead, frozen=True, tag="logit"):
    """The predictor η is the log-odds of the second class, whose probability is 1/(1 + e^−η)."""

    def _check(self) -> None:
        self._require(len(self.classes) == 2, "there must be two classes")

    @property
    def predictors(self) -> tuple[str, ...]:
        return (LINEAR,)

    @property
    def has_one_mean(self) -> bool:
        return True

    @property
    def has_ratios(self) -> bool:
        return True

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        return {"prediction": self.mean_at(rows, rows.predictor(LINEAR))}

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        return pooled_log_odds(predictors[0].intercept + effects, shares)

    def mean_at(self, rows: Computation[V], linear: V) -> V:
        """The probability of the second class at any value of the linear predictor."""
        return 1.0 / (1.0 + rows.ops.exp(-linear))

    def log_odds(self, rows: Computation[V]) -> list[V]:
        return [rows.ops.total(0.0, []), rows.predictor(LINEAR)]

    def probabilities(self, rows: Computation[V]) -> list[V]:
        linear = rows.predictor(LINEAR)
        return [self.mean_at(rows, -linear), self.mean_at(rows, linear)]


class ManyClassHead(ClassHead, frozen=True):
    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        each = zip(self.classes, self.probabilities(rows), strict=True)
        return {"prediction": self.likeliest(rows), **{f"probability_{c}": p for c, p in each}}


class SoftmaxHead(ManyClassHead, frozen=True, tag="softmax"):
    """Class k has the predictor ηₖ, and the probability exp(ηₖ)/Σⱼ exp(ηⱼ)."""

    def _check(self) -> None:
        self._require(len(self.classes) > 2, "there must be more than two classes")

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(f"class {k}" for k in range(len(self.classes)))

    def log_odds(self, rows: Computation[V]) -> list[V]:
        return [rows.predictor(name) for name in self.predictors]

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        intercepts = np.array([[each.intercept] for each in predictors])
        return log_mean_exp(log_softmax(intercepts + effects, axis=0), shares)

    def probabilities(self, rows: Computation[V]) -> list[V]:
        log_odds = self.log_odds(rows)
        largest = rows.ops.maximum(log_odds)
        odds = [rows.ops.exp(each - largest) for each in log_odds]
        whole = rows.ops.total(0.0, odds)
        return [each / whole for each in odds]


def pooled_log_odds(log_odds: Floats, shares: Floats) -> Floats:
    """Those of the mean probability, along the last axis."""
    return log_mean_exp(log_expit(log_odds), shares) - log_mean_exp(log_expit(-log_odds), shares)


def class_head(classes: tuple[Label, ...]) -> LogitHead | SoftmaxHead:
    return LogitHead(classes) if len(classes) == 2 else SoftmaxHead(classes)
