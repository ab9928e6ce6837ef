"""The heads of survival models: a log hazard is a predictor, with the time as a feature."""

from collections.abc import Sequence

import numpy as np

from glasskern.model.computation import Computation
from glasskern.model.features import TimeFeature
from glasskern.model.hazards import (
    LARGEST_HAZARD,
    LARGEST_LOG_RATIO,
    Steps,
    cumulative_hazard,
    has_steps,
    step_edges,
)
from glasskern.model.heads.base import LINEAR, Head, Layout, Pooling, log_mean_exp
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats, Value, is_increasing, replace
from glasskern.tables.dates import DAY
from glasskern.tables.lifetimes import LifetimeColumns

# Far too small to show, while their products with any survival in SQL are still floats.
_LEAST_SHARE, _LEAST_RISE = 1e-20, 1e-200


class EventCounts(Value, frozen=True):
    """What a baseline rests on: the effective number of events, and its intervals' starts."""

    n_events: float
    intervals: Floats

    def _check(self) -> None:
        self._require(self.n_events > 0 and self.intervals.size, "a baseline needs events")
        self._require(is_increasing(self.intervals), "intervals must increase")


class HazardHead(Head, frozen=True, tag="hazard"):
    """Survival to t is exp(−H(t)), for H(t) = ∫₀ᵗ exp(η(s)) ds. It starts at 1 and never rises.

    The time is the first derived feature, and η is a step function of it. The prediction is
    H(`horizon`). `times` are those at which the outputs also hold the survival. Where they are
    known, each predictor has its `counts`.
    """

    target: LifetimeColumns
    horizon: float
    times: tuple[float, ...] = ()
    counts: tuple[EventCounts, ...] = ()

    has_ratios = True

    def _check(self) -> None:
        self._require(min((self.horizon, *self.times)) >= 0, "no time is negative")
        self._require(len(self.counts) in (0, len(self.predictors)), "sizes must agree")
        self._require(bool(self.target.causes) == bool(self.readable), "causes must compete")

    def suits(self, layout: Layout) -> bool:
        if [type(each) for each in layout.derived] != [TimeFeature]:
            return False
        return all(has_steps(layout.predictors[name], layout.n_columns) for name in self.predictors)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        prediction, *hazards = self.cumulative_hazards(rows, [self.horizon, *self.times])
        named = zip(map(self.heading, self.times), hazards, strict=True)
        return {"prediction": prediction, **{name: rows.ops.exp(-each) for name, each in named}}

    @property
    def poolings(self) -> list[tuple[tuple[str, ...], Pooling]]:
        return [((name,), self.pooled) for name in self.predictors]

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        """The outcome is the survival to the horizon, and the link is log(−log S)."""
        (predictor,) = predictors
        steps = Steps.of(predictor)._replace(strata=None)
        hazard = steps.integrals(np.array([self.horizon]))[0]
        logs = log_mean_exp(-hazard * np.exp(np.minimum(effects, LARGEST_LOG_RATIO)), shares)
        return np.log(np.maximum(-logs, 1 / LARGEST_HAZARD))

    def heading(self, time: float, outcome: str = "survival") -> str:
        """The name of the output that holds the survival to this time. A span counts in days."""
        number, unit = (time / DAY, "_days") if self.target.is_span else (time, "")
        return f"{outcome}_{repr(float(number)).removesuffix('.0')}{unit}"

    def cumulative_hazards(self, rows: Computation[V], times: Sequence[float]) -> list[V]:
        """Of any event."""
        return cumulative_hazard(rows, LINEAR, times)


class CompetingHead(HazardHead, frozen=True, tag="competing"):
    """Each cause has a hazard hₖ, and H is that of their sum.

    A cause's cumulative incidence is ∫₀ᵗ hₖ(s)·exp(−H(s)) ds. Within a step, what the survival
    loses is shared out by the hazards. So the incidences and the survival add up to 1.
    """

    @property
    def predictors(self) -> tuple[str, ...]:
        return tuple(self.readable.values())

    @property
    def explained(self) -> tuple[str, ...]:
        return ()

    @property
    def readable(self) -> dict[str, str]:
        return {str(cause): f"cause {cause}" for cause in self.target.causes}

    def part(self, place: int) -> HazardHead:
        """The head under which one cause's predictor is read by itself."""
        target = replace(self.target, causes=())
        return HazardHead(target, self.horizon, (), self.counts[place : place + 1])

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        found = super().outputs(rows)
        for place, cause in enumerate(self.target.causes if self.times else ()):
            names = (self.heading(time, f"incidence_{cause}") for time in self.times)
            found |= zip(names, self.incidences(rows, self.times, place), strict=True)
        return found

    def cumulative_hazards(self, rows: Computation[V], times: Sequence[float]) -> list[V]:
        by_cause = (cumulative_hazard(rows, name, times) for name in self.predictors)
        return [rows.ops.total(0.0, each) for each in zip(*by_cause, strict=True)]

    def incidences(self, rows: Computation[V], times: Sequence[float], place: int) -> list[V]:
        ops, edges = rows.ops, step_edges(map(rows.fitted, self.predictors), times)
        own = cumulative_hazard(rows, self.predictors[place], edges)
        whole = self.cumulative_hazards(rows, edges)
        survival, gains = [ops.exp(-each) for each in whole], [ops.total(0.0, [])]
        for k in range(len(edges) - 1):
            rise, part = whole[k + 1] - whole[k], own[k + 1] - own[k]
            # Rounding may lose a part in the whole. The floors keep SQL from an underflow.
            rise = ops.maximum([ops.maximum([rise, part]), ops.total(_LEAST_RISE, [])])
            share = (part + rise * _LEAST_SHARE) / rise
            gains.append((survival[k] - survival[k + 1]) * share)
        totals = ops.running_totals(gains)
        return [totals[k] for k in np.searchsorted(edges, times)]
