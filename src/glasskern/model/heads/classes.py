"""The heads of classifiers: log-odds for two classes, and a softmax or cuts for more."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax

from glasskern.model.computation import Computation
from glasskern.model.features import CutFeature
from glasskern.model.heads.base import LINEAR, Head, Layout, log_mean_exp, pooled_log_odds
from glasskern.model.operations import Operations, V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, is_increasing
from glasskern.tables.targets import Label

# A class that training never had has the probability 0, whose log must stay finite.
_LEAST_PROBABILITY = 1e-300
# So that no product of two probabilities underflows, which PostgreSQL would refuse.
_LARGEST_LOG_ODDS = 300


class ClassHead(Head, frozen=True):
    classes: tuple[Label, ...]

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

    has_one_mean = has_ratios = True

    def _check(self) -> None:
        self._require(len(self.classes) == 2, "there must be two classes")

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


class OrderedHead(ManyClassHead, frozen=True):
    """`seen` holds the places of the classes that training had. The others have probability 0."""

    seen: tuple[int, ...]

    has_ratios = True

    def _check(self) -> None:
        known = [k for k in range(len(self.classes)) if k in self.seen]
        self._require(known == list(self.seen), "the seen classes must be in order")

    def of_seen(self, rows: Computation[V]) -> list[V]:
        """The probabilities of the seen classes."""
        raise NotImplementedError

    def probabilities(self, rows: Computation[V]) -> list[V]:
        found = dict(zip(self.seen, self.of_seen(rows), strict=True))
        return [found.get(k, rows.ops.total(0.0, [])) for k in range(len(self.classes))]

    def likeliest(self, rows: Computation[V]) -> V:
        return rows.ops.label_of_largest(self.probabilities(rows), self.classes)

    def log_odds(self, rows: Computation[Any]) -> list[Any]:
        """Only scores need these, and so only NumPy."""
        return list(np.log(np.maximum(self.probabilities(rows), _LEAST_PROBABILITY)))


class OrdinalHead(OrderedHead, frozen=True, tag="ordinal"):
    """η − thresholds[k] is the log-odds of a class above the k-th of those that were `seen`.

    That is the proportional odds model (McCullagh, 1980).
    `covariances` has a row for minus each threshold: its covariances with the coefficients of the
    predictor's shared functions, and then with each of them.
    """

    thresholds: Floats
    covariances: Floats | None = None

    def _check(self) -> None:
        super()._check()
        fits = self.thresholds.shape == (len(self.seen) - 1,) and is_increasing(self.thresholds)
        self._require(fits and len(self.seen) > 1, "thresholds must rise from class to class")

    def suits(self, layout: Layout) -> bool:
        predictor, n = layout.predictors[LINEAR], len(self.thresholds)
        if self.covariances is None or predictor.covariance_root is None:
            return True
        return self.covariances.shape == (n, predictor.n_shared + n)

    @property
    def cuts(self) -> Floats:
        """The threshold after each class but the last, seen or not."""
        counts = np.searchsorted(self.seen, np.arange(len(self.classes) - 1), "right")
        cuts: Floats = np.r_[-np.inf, self.thresholds, np.inf][counts]
        return cuts

    def of_seen(self, rows: Computation[V]) -> list[V]:
        """σ(u) − σ(v) as σ(u)·σ(−v)·(1 − exp(v − u)), which no rounding can make negative."""
        ops, linear, thresholds = rows.ops, rows.predictor(LINEAR), self.thresholds.tolist()
        above = [1.0 / _one_in(ops, linear - each) for each in thresholds]
        below = [1.0 / _one_in(ops, -linear + each) for each in thresholds]
        inner = [
            above[k] * below[k + 1] * float(-np.expm1(low - high))
            for k, (low, high) in enumerate(pairwise(thresholds))
        ]
        return [below[0], *inner, above[-1]]

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        """On average over the thresholds."""
        log_odds = predictors[0].intercept + effects - self.thresholds[:, None]
        return pooled_log_odds(log_odds, shares).mean(keepdims=True)


class SequentialHead(OrderedHead, frozen=True, tag="sequential"):
    """η at a cut is the log-odds of being above it, among the rows that reach it.

    Every row reaches the cut `middle`. It reaches another by passing each one on the way there. So
    a class's probability is a product of chances, and those products add up to 1 whatever η is.
    If η rises at every cut, so does P(y > k) for every k, which is why monotone shapes hold.

    The cut is the last derived feature, and its levels lie between the classes that were `seen`.
    """

    middle: int

    def suits(self, layout: Layout) -> bool:
        feature, cut = (None, *layout.derived)[-1], layout.n_columns + len(layout.derived) - 1
        terms = [term for term in layout.predictors[LINEAR].terms if cut in term.features]
        return (
            isinstance(feature, CutFeature)
            and 0 <= feature.at == self.middle < len(feature.levels) == len(self.seen) - 1
            and (cut,) in layout.predictors[LINEAR].keys
            and all(term.features[-1] == cut for term in terms)
        )

    @property
    def ways(self) -> dict[int, range]:
        """For the way down, −1, and the way up, 1: the cuts in the order that a row meets them."""
        return {-1: range(self.middle, -1, -1), 1: range(self.middle, len(self.seen) - 1)}

    def at_cuts(self, rows: Computation[V]) -> list[V]:
        """η at each cut."""
        baseline, intercepts = self._baseline(rows.fitted(LINEAR))
        steady = rows.predictor_without(LINEAR, baseline)
        return [
            rows.ops.total(each, [steady, *rows.interactions_at(LINEAR, baseline, k)])
            for k, each in enumerate(intercepts.tolist())
        ]

    def of_seen(self, rows: Computation[V]) -> list[V]:
        ops, linears = rows.ops, self.at_cuts(rows)
        least = ops.total(np.exp(-_LARGEST_LOG_ODDS), [])

        def along(side: int) -> Iterator[V]:
            first, *others = (linears[k] if side > 0 else -linears[k] for k in self.ways[side])
            reach = 1.0 / _one_in(ops, first)
            for onward in others:
                yield reach / _one_in(ops, -onward)
                reach = ops.maximum([reach / _one_in(ops, onward), least])
            yield reach

        return [*reversed(list(along(-1))), *along(1)]

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        """On average over the cuts, as the log-odds of a class above each."""
        linears, found = self._baseline(predictors[0])[1][:, None] + effects, []
        for side, way in self.ways.items():
            beyond = log_mean_exp(np.cumsum(log_expit(side * linears[way]), axis=0), shares)
            found.append(side * (beyond - np.log(np.maximum(-np.expm1(beyond), 1e-300))))
        return np.r_[found[0][1:], found[1]].mean(keepdims=True)

    def _baseline(self, predictor: Predictor) -> tuple[int, Floats]:
        """The place of the cut among the features, and the intercept at each cut."""
        term = predictor.term(max(predictor.keys))
        return term.features[0], predictor.intercept + term.table()[: len(self.seen) - 1]


def _one_in(ops: Operations[V], log_odds: V) -> V:
    """1/σ(log-odds)"""
    return 1.0 + ops.exp(-log_odds, _LARGEST_LOG_ODDS)


def class_head(classes: tuple[Label, ...]) -> LogitHead | SoftmaxHead:
    return LogitHead(classes) if len(classes) == 2 else SoftmaxHead(classes)
