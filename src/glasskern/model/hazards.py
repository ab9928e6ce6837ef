"""The cumulative hazard of one predictor, which is a step function of the time."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid
from glasskern.model.computation import Computation
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats

# Beyond this log hazard ratio nobody survives, and times any baseline it is still a float.
LARGEST_LOG_RATIO = 300
# A cap on the baseline's integral, so that its product with such a ratio is still a float.
LARGEST_HAZARD = 1e100
EMPTY_STEP = 0.5
"""The events that a step without any is given, so that its hazard is above 0."""


def step_edges(predictors: Iterable[Predictor], times: Sequence[float]) -> list[float]:
    """From 0 to the last of the times: each of them, and wherever any hazard changes."""
    knots = np.concatenate([Steps.of(each).knots for each in predictors])
    return np.union1d(knots[knots < max(times)], [0, *times]).tolist()


class Steps(NamedTuple):
    """A predictor's baseline, with its pair of any `strata`, and its other `pairs` with the time.

    Those change only between intervals. The strata's is the one that has all the baseline's steps.
    """

    intercept: float
    baseline: Term
    strata: Term | None
    pairs: list[Term]

    @classmethod
    def of(cls, predictor: Predictor) -> "Steps":
        baseline = predictor.term(max(predictor.keys))  # The time comes last.
        knots = cast(Curve, baseline.function).knots
        pairs = [term for term in predictor.terms if term.features[1:] == baseline.features]
        strata = next((term for term in pairs if _knots(term)[-1] == knots[-1] > 0), None)
        return cls(predictor.intercept, baseline, strata, [t for t in pairs if t is not strata])

    @property
    def knots(self) -> Floats:
        """The first is the first entry in training, and the last is the last event."""
        return _knots(self.strata) if self.strata else cast(Curve, self.baseline.function).knots

    def integrals(self, times: Floats) -> Floats:
        """Strata × times: ∫ exp(intercept + baseline(s)) ds from the first knot."""
        knots = self.knots
        times, logs = np.maximum(times, knots[0]), self.intercept + self.baseline.function(knots)
        if self.strata:
            logs = logs + cast(Grid, self.strata.function).effects[:, : len(knots)]
        rates, k = np.exp(np.atleast_2d(logs)), np.searchsorted(knots, times, "right") - 1
        totals = np.pad(np.cumsum(rates[:, :-1] * np.diff(knots), axis=1), ((0, 0), (1, 0)))
        with np.errstate(over="ignore"):
            return np.minimum(totals[:, k] + rates[:, k] * (times - knots[k]), LARGEST_HAZARD)


def cumulative_hazard(rows: Computation[V], name: str, times: Sequence[float]) -> list[V]:
    """Σₖ (the row's hazard ratio in interval k)·(the baseline's hazard there, up to t).

    The sum runs from the left, so that no rounding can make it fall with t.
    """
    return rows.once(("hazard", name, *times), partial(_cumulative_hazard, rows, name, times))


def _cumulative_hazard(rows: Computation[V], name: str, times: Sequence[float]) -> list[V]:
    ops, time, steps = rows.ops, len(rows.columns), Steps.of(rows.fitted(name))
    starts = _knots(steps.pairs[0]) if steps.pairs else np.zeros(1)
    steady = rows.predictor_without(name, time)

    def ratio(k: int) -> V:
        changes = [rows.effect(term.held(k)) for term in steps.pairs]
        return ops.exp(ops.total(0.0, [steady, *changes]), LARGEST_LOG_RATIO)

    def at_rows(by_stratum: Floats) -> V | float:
        if not steps.strata:
            return float(by_stratum[0])
        function = cast(Grid, steps.strata.function).axes[0].function(by_stratum.copy())
        return rows.effect(Term(steps.strata.features[:1], function))

    intervals = np.maximum(np.searchsorted(starts, times, "right") - 1, 0)
    ratios, at_starts = [ratio(k) for k in range(intervals.max() + 1)], steps.integrals(starts)
    whole = zip(ratios[:-1], np.diff(at_starts).T, strict=False)
    before = ops.running_totals([each * at_rows(hazards) for each, hazards in whole])
    since_start = map(at_rows, (steps.integrals(np.array(times)) - at_starts[:, intervals]).T)
    return [
        before[k - 1] + ratios[k] * hazard if k else ratios[k] * hazard
        for k, hazard in zip(intervals.tolist(), since_start, strict=True)
    ]


def _knots(pair: Term) -> Floats:
    return cast(NumberAxis, cast(Grid, pair.function).axes[-1]).knots


def has_steps(predictor: Predictor, time: int) -> bool:
    timed = [term for term in predictor.terms if time in term.features and len(term.features) > 1]
    if (time,) not in predictor.keys or any(term.features[1:] != (time,) for term in timed):
        return False
    if not all(cast(NumberAxis, cast(Grid, term.function).axes[1]).stepped for term in timed):
        return False
    return len({_knots(term).tobytes() for term in Steps.of(predictor).pairs}) < 2


def mean_way_through(hazard: Floats) -> Floats:
    """The share of a step that an event within it waits on average: 1/h − 1/(eʰ − 1)."""
    h = np.clip(hazard, 1e-6, 700)  # Where the formula keeps its digits.
    return np.asarray(1 / h - 1 / np.expm1(h))
