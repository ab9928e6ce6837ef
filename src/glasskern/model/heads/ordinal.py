"""The head of ordered classes: one predictor, and a threshold between each two of them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import ManyClassHead, pooled_log_odds
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, is_increasing

# A class that training never had has the probability 0, whose log must stay finite.
_LEAST_PROBABILITY = 1e-300
# So that no product of two probabilities underflows, which PostgreSQL would refuse.
_LARGEST_LOG_ODDS = 300


class OrdinalHead(ManyClassHead, frozen=True, tag="ordinal"):
    """η − thresholds[k] is the log-odds of a class above the k-th of those that were `seen`.

    `seen` holds the places of the classes that training rows had. The others have probability 0.
    """

    seen: tuple[int, ...]
    thresholds: Floats

    def _check(self) -> None:
        fits = self.thresholds.shape == (len(self.seen) - 1,) and is_increasing(self.thresholds)
        self._require(fits and len(self.seen) > 1, "thresholds must rise from class to class")
        known = [k for k in range(len(self.classes)) if k in self.seen]
        self._require(known == list(self.seen), "the seen classes must be in order")

    @property
    def predictors(self) -> tuple[str, ...]:
        return (LINEAR,)

    @property
    def has_ratios(self) -> bool:
        return True

    @property
    def cuts(self) -> Floats:
        """The threshold after each class but the last, seen or not."""
        counts = np.searchsorted(self.seen, np.arange(len(self.classes) - 1), "right")
        cuts: Floats = np.r_[-np.inf, self.thresholds, np.inf][counts]
        return cuts

    def probabilities(self, rows: Computation[V]) -> list[V]:
        """σ(u) − σ(v) as σ(u)·σ(−v)·(1 − exp(v − u)), which no rounding can make negative."""
        ops, linear, thresholds = rows.ops, rows.predictor(LINEAR), self.thresholds.tolist()
        above = [1.0 / (1.0 + ops.exp(-linear + each, _LARGEST_LOG_ODDS)) for each in thresholds]
        below = [1.0 / (1.0 + ops.exp(linear - each, _LARGEST_LOG_ODDS)) for each in thresholds]
        inner = [
            above[k] * below[k + 1] * float(-np.expm1(low - high))
            for k, (low, high) in enumerate(pairwise(thresholds))
        ]
        found = dict(zip(self.seen, [below[0], *inner, above[-1]], strict=True))
        return [found.get(k, ops.total(0.0, [])) for k in range(len(self.classes))]

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        """On average over the thresholds."""
        log_odds = predictors[0].intercept + effects - self.thresholds[:, None]
        return pooled_log_odds(log_odds, shares).mean(keepdims=True)

    def likeliest(self, rows: Computation[V]) -> V:
        return rows.ops.label_of_largest(self.probabilities(rows), self.classes)

    def log_odds(self, rows: Computation[Any]) -> list[Any]:
        """Only scores need these, and so only NumPy."""
        return list(np.log(np.maximum(self.probabilities(rows), _LEAST_PROBABILITY)))
