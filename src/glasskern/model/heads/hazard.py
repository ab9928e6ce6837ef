"""The head of a survival model: the log hazard is one predictor, with the time as a feature."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid
from glasskern.model.computation import Computation
from glasskern.model.features import TimeFeature
from glasskern.model.heads.base import LINEAR, Head
from glasskern.model.operations import V
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import LifetimeColumns

if TYPE_CHECKING:
    from glasskern.model.record import PredictionRecord

# Beyond this log hazard ratio nobody survives, and times any baseline it is still a float.
_LARGEST_LOG_RATIO = 300
_DAY = 86_400


class HazardHead(Head, frozen=True, tag="hazard"):
    """Survival to t is exp(−H(t)), for H(t) = ∫₀ᵗ exp(η(s)) ds. It starts at 1 and never rises.

    The time is the first derived feature, and η is a step function of it. The prediction is
    H(`horizon`). `times` are those at which the outputs also hold the survival. No row was watched
    before `start`, the first entry, so the hazard counts only from there.
    """

    target: LifetimeColumns
    horizon: float
    times: tuple[float, ...] = ()
    start: float = 0.0

    def _check(self) -> None:
        self._require(min((self.start, self.horizon, *self.times)) >= 0, "no time is negative")

    @property
    def predictors(self) -> tuple[str, ...]:
        return (LINEAR,)

    @property
    def has_ratios(self) -> bool:
        return True

    @property
    def explained(self) -> tuple[str, ...]:
        return self.predictors

    def suits_terms(self, record: "PredictionRecord") -> bool:
        time, predictor = len(record.schema.columns), record.predictor(LINEAR)
        if [type(each) for each in record.derived] != [TimeFeature]:
            return False
        pairs = _pairs_with(time, predictor.terms)
        axes = [cast(Grid, pair.function).axes[-1] for pair in pairs]
        return (
            (time,) in predictor.keys
            and all(pair.features[1:] == (time,) for pair in pairs)
            and all(cast(NumberAxis, axis).stepped and axis.key == axes[0].key for axis in axes)
        )

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        prediction, *hazards = self.cumulative_hazards(rows, [self.horizon, *self.times])
        named = zip(map(self.heading, self.times), hazards, strict=True)
        return {"prediction": prediction, **{name: rows.ops.exp(-each) for name, each in named}}

    def heading(self, time: float) -> str:
        """A time span is counted in days."""
        number = repr(float(time / _DAY if self.target.is_span else time)).removesuffix(".0")
        return f"survival_{number}{'_days' * self.target.is_span}"

    def cumulative_hazards(self, rows: Computation[V], times: Sequence[float]) -> list[V]:
        """Σₖ (the row's hazard ratio in stretch k)·(the baseline's hazard there, up to t).

        The sum runs from the left, so that no rounding can make it fall with t.
        """
        time, predictor = len(rows.columns), rows.fitted(LINEAR)
        pairs = _pairs_with(time, predictor.terms)
        starts = cast(Grid, pairs[0].function).axes[1].points[:-1] if pairs else np.zeros(1)
        steady = rows.predictor_without(LINEAR, time)

        def ratio(k: int) -> V:
            changes = [_in_stretch(rows, pair, k) for pair in pairs]
            return rows.ops.exp(rows.ops.total(0.0, [steady, *changes]), _LARGEST_LOG_RATIO)

        stretches = np.searchsorted(starts, times, "right") - 1
        ratios = [ratio(k) for k in range(stretches.max() + 1)]
        baseline = cast(Curve, predictor.term((time,)).function)
        integrals = partial(_integrals, baseline, predictor.intercept, self.start)
        at_starts = integrals(starts)
        since_start = integrals(np.array(times)) - at_starts[stretches]
        whole = zip(ratios[:-1], np.diff(at_starts).tolist(), strict=False)
        before = rows.ops.running_totals([each * hazard for each, hazard in whole])
        return [
            before[k - 1] + ratios[k] * hazard if k else ratios[k] * hazard
            for k, hazard in zip(stretches.tolist(), since_start.tolist(), strict=True)
        ]


def _pairs_with(time: int, terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if time in term.features and len(term.features) > 1]


def _in_stretch(rows: Computation[V], pair: Term, k: int) -> V:
    grid = cast(Grid, pair.function)
    return rows.ops.curve(grid.axes[0].function(grid.effects[:, k]), rows.feature(pair.features[0]))


def _integrals(steps: Curve, intercept: float, start: float, times: Floats) -> Floats:
    """∫ exp(intercept + steps(s)) ds from `start` to each time, and 0 for an earlier one."""
    rates = np.exp(intercept + steps(steps.knots))
    knots, times = np.maximum(steps.knots, start), np.maximum(times, start)
    totals = np.r_[0, np.cumsum(rates[:-1] * np.diff(knots))]
    k = np.searchsorted(knots, times, "right") - 1
    with np.errstate(over="ignore"):
        integrals: Floats = np.minimum(totals[k] + rates[k] * (times - knots[k]), 1e100)
    return integrals
