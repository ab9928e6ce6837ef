"""What a survival model predicts of some rows, beside what happened to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.optimize import brentq

from glasskern.families.risk_sets import is_at_risk
from glasskern.functions.curves import Curve
from glasskern.metrics.survival import KaplanMeier, brier_scores, kaplan_meier
from glasskern.model.heads.base import LINEAR
from glasskern.model.reading.lifetimes import cumulative_hazards
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT
from glasskern.validation.groups import stretches

_BRIER_TIMES, _CURVE_TIMES = 50, 120
_MOST_TICKS = 5  # The numbers at risk at each must fit on a phone.
# Outside these quantiles of the durations, a Brier score rests on a few rows.
_BRIER_SPAN = (0.1, 0.9)
_RISK_NAMES = {
    1: ["all rows"],
    2: ["lower risk", "higher risk"],
    3: ["low risk", "middle risk", "high risk"],
}
# With fewer events in a group, its Kaplan-Meier curve says little.
_EVENTS_PER_GROUP = 10
# So many rows' curves are held at once.
_BLOCK_ROWS = 20_000


class TimeScale(NamedTuple):
    """An axis of time. Spans are in seconds, and are labelled in a unit that suits the end."""

    start: float
    end: float
    is_span: bool

    @property
    def unit(self) -> tuple[int, str]:
        return wording.time_unit(self.end) if self.is_span else (1, "")

    @property
    def name(self) -> str:
        return f"{self.unit[1]}s" if self.is_span else "time"

    @property
    def ticks(self) -> list[float]:
        """A few round times."""
        size = self.unit[0]
        if not (least := (self.end - self.start) / size / _MOST_TICKS):
            return [self.start]
        steps = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(least))
        step = steps[steps >= least][0] * size
        counts = np.arange(np.ceil(self.start / step), np.floor(self.end / step) + 1)
        return [float(f"{count * step:.14g}") for count in counts]

    @property
    def labels(self) -> list[str]:
        return [wording.number(tick / self.unit[0], 8) for tick in self.ticks]

    def label(self, time: float) -> str:
        return wording.elapsed(time, self.is_span)


class BrierCurves(NamedTuple):
    """The scores of the model, and of Kaplan-Meier's curve of the same rows."""

    times: Floats
    model: Floats
    baseline: Floats


@dataclass(frozen=True)
class RiskGroup:
    """`predicted` is the mean of its rows' curves at `times`, and `y` holds their lifetimes.

    `median` is where that mean reaches ½, if it does by the training rows' last event.
    """

    name: str
    y: Floats
    observed: KaplanMeier
    times: Floats
    predicted: Floats
    median: float | None

    @property
    def n_events(self) -> int:
        return int(self.y[:, EVENT].sum())

    def n_at_risk(self, time: float) -> int:
        return int(is_at_risk(self.y, time).sum())


@dataclass(frozen=True)
class Lifetimes:
    """With late entry, the rows tell only of survival given that to `start`, their first entry."""

    record: PredictionRecord
    batch: Batch

    @cached_property
    def start(self) -> float:
        return float(self.batch.y[:, ENTRY].min())

    @cached_property
    def brier(self) -> BrierCurves | None:
        """None without an event, or without two times at which a row is at risk."""
        y, weights = self.batch.y, self.batch.weights
        ends = np.quantile(y[:, DURATION], _BRIER_SPAN, weights=weights, method="inverted_cdf")
        even = np.unique(np.linspace(ends[0], ends[1], _BRIER_TIMES))
        times = np.array([time for time in even if is_at_risk(y, time).any()])
        if len(times) < 2 or not y[:, EVENT].any():
            return None
        ours = self._survival(self.batch.X, times)
        theirs = np.broadcast_to(kaplan_meier(y, weights).at(times), ours.shape)
        return BrierCurves(times, *(brier_scores(y, s, times, weights) for s in (ours, theirs)))

    def risk_groups(self) -> list[RiskGroup]:
        """Of about equal weight, from the lowest predicted risk up."""
        batch = self.batch
        most = int(np.clip(batch.y[:, EVENT].sum() // _EVENTS_PER_GROUP, 1, len(_RISK_NAMES)))
        places, labels = stretches(self.record.outputs(batch.X)["prediction"], batch.weights, most)
        names = _RISK_NAMES[len(labels)]
        return [self._group(name, batch.rows(places == k)) for k, name in enumerate(names)]

    def expected_events(self) -> Floats:
        """H(exit) − H(entry) for each row, whose sum over any group should match its events."""
        return hazards_between(self.record, self.batch.X, *self.batch.y.T[[ENTRY, DURATION]])

    def _group(self, name: str, rows: Batch) -> RiskGroup:
        own = Lifetimes(self.record, rows)
        times = np.linspace(own.start, rows.y[:, DURATION].max(), _CURVE_TIMES)
        observed = kaplan_meier(rows.y, rows.weights)
        return RiskGroup(name, rows.y, observed, times, own._mean_survival(times), own._median())

    def _median(self) -> float | None:
        def excess(time: float) -> float:
            return float(self._mean_survival(np.array([time]))[0] - 0.5)

        last = step_times(self.record)[-1]
        if excess(last) > 0:
            return None
        return float(brentq(excess, self.start, last, xtol=1e-9 * last))

    def _mean_survival(self, times: Floats) -> Floats:
        X, shares = self.batch.X, self.batch.weights / self.batch.weights.sum()
        blocks = (slice(k, k + _BLOCK_ROWS) for k in range(0, len(X), _BLOCK_ROWS))
        parts = [shares[block] @ self._survival(X[block], times) for block in blocks]
        mean: Floats = np.sum(parts, axis=0)
        return mean

    def _survival(self, X: Floats, times: Floats) -> Floats:
        hazards = cumulative_hazards(self.record, X, np.r_[self.start, times])
        return np.exp(np.minimum(hazards[:, :1] - hazards[:, 1:], 0))


def hazards_between(record: PredictionRecord, X: Floats, starts: Floats, ends: Floats) -> Floats:
    """Each row's H(end) − H(start). H is straight between the baseline's steps."""
    knots = step_times(record)
    knots = np.r_[knots, 2 * max(knots[-1], ends.max()) + 1]
    found = np.empty(len(X))
    for first in range(0, len(X), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        hazards, times = cumulative_hazards(record, X[block], knots), [starts[block], ends[block]]
        rows, k = np.arange(len(hazards)), np.searchsorted(knots, times, "right") - 1
        shares = (times - knots[k]) / np.diff(knots)[k]
        before, after = hazards[rows, k] + shares * np.diff(hazards)[rows, k]
        found[block] = after - before
    return found


def step_times(record: PredictionRecord) -> Floats:
    """Where the hazard changes: at the training rows' first entry, and last at their last event."""
    baseline = record.predictor(LINEAR).term((len(record.schema.columns),))
    return cast(Curve, baseline.function).knots
