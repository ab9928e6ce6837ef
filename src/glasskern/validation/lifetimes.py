"""What a survival model predicts of some rows, beside what happened to them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import brentq

from glasskern.describing.sums import time_name
from glasskern.families.risk_sets import is_at_risk
from glasskern.functions.curves import Curve
from glasskern.metrics.concordance import NoComparablePairError
from glasskern.metrics.follow_up import FollowUp, Incidence
from glasskern.metrics.metrics import Concordance, Predictions
from glasskern.metrics.scored_rows import ANY_READER, ScoredRows
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.lifetimes import cumulative_hazards, with_times
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, replace
from glasskern.tables.lifetimes import DURATION, ENTRY, EVENT, lifetime_frame
from glasskern.tables.schema import Column
from glasskern.validation.comparisons import Comparison, Outcome
from glasskern.validation.groups import Grouping
from glasskern.validation.risks import RiskScorer
from glasskern.validation.scorer import Baseline, ScoreLine, Scorer

_BRIER_TIMES, _CURVE_TIMES = 50, 120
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
_CONCORDANCE = (
    "Of two rows, the chance that the one whose event comes first has the higher predicted risk. "
    "Higher is better."
)


class HazardScorer(Scorer[PredictionRecord]):
    read_y = staticmethod(lifetime_frame)
    baseline = Baseline(
        "Kaplan-Meier", "their Kaplan-Meier curve, which is the same for each of them"
    )

    def scored(self, rows: GivenRows, reader: str = ANY_READER) -> ScoredRows:
        target = cast(HazardHead, self.record.head).target
        return ScoredRows.of_lifetimes(self.record, rows, target, reader)

    def at(self, times: Any, cause: Any) -> RiskScorer:
        head = cast(HazardHead, self.record.head)
        if times is None:
            return RiskScorer(
                replace(self.record, head=replace(head, times=(head.horizon,))), cause
            )
        return RiskScorer(cast(PredictionRecord, with_times(self.record, times)), cause)

    def own_scores(self, rows: ScoredRows) -> dict[str, float]:
        return {line.name: line.value for line in self.score_lines(rows)}

    def score_lines(self, rows: ScoredRows) -> list[ScoreLine]:
        """Concordance needs a comparable pair. The Brier score needs an event, and memory."""
        lines = []
        with suppress(NoComparablePairError):
            concordance = rows.score(self.record, Concordance())
            lines.append(ScoreLine("concordance", concordance, 0.5, _CONCORDANCE))
        if rows.batches.is_in_memory and (
            brier := Lifetimes(self.record, rows.batches.whole).brier
        ):
            first, last = (time_name(self.record, time) for time in brier.times[[0, -1]])
            meaning = (
                f"The squared error of the predicted survival, averaged from {first} to {last}. "
                "Lower is better."
            )
            ours, theirs = np.trapezoid(brier[1:], brier.times) / np.ptp(brier.times)
            lines.append(ScoreLine("integrated Brier score", ours, theirs, meaning))
        return lines

    def outcomes(self, predicted: Predictions) -> list[Outcome]:
        """Events, against H(exit) − H(entry): the hazard that a row ran up while it was watched."""
        batch = predicted.batch
        expected = hazards_between(self.record, batch.X, batch.y[:, ENTRY], batch.y[:, DURATION])
        return [Outcome("events per row", False, batch.y[:, EVENT], expected, batch.weights)]

    def calibration(self, batch: Batch, outcomes: list[Outcome]) -> list[Comparison]:
        """None as tables: the curves of `Lifetimes.risk_groups` stand in."""
        return []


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
    observed: Incidence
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
        rows, risks = FollowUp(y, weights), 1 - self._survival(self.batch.X, times).T
        each = zip(map(rows.status, times), risks, strict=True)
        ours = np.array([status.mass @ (status.outcome - risk) ** 2 for status, risk in each])
        overall = rows.incidence().at(times)
        return BrierCurves(times, ours, overall * (1 - overall))

    def risk_groups(self) -> list[RiskGroup]:
        """Of about equal weight, from the lowest predicted risk up."""
        batch = self.batch
        most = int(np.clip(batch.y[:, EVENT].sum() // _EVENTS_PER_GROUP, 1, len(_RISK_NAMES)))
        risks = self.record.outputs(batch.X)["prediction"]
        grouping = Grouping.of(Column("risk", "number"), risks, batch.weights, most)
        places, names = grouping.places(risks)[0], _RISK_NAMES[grouping.n_ordinary]
        return [self._group(name, batch.rows(places == k)) for k, name in enumerate(names)]

    def _group(self, name: str, rows: Batch) -> RiskGroup:
        own = Lifetimes(self.record, rows)
        times = np.linspace(own.start, rows.y[:, DURATION].max(), _CURVE_TIMES)
        observed = FollowUp(rows.y, rows.weights).incidence()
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
        parts = [shares[b] @ self._survival(X[b], times) for b in row_blocks(len(X), _BLOCK_ROWS)]
        return np.sum(parts, axis=0)

    def _survival(self, X: Floats, times: Floats) -> Floats:
        hazards = cumulative_hazards(self.record, X, np.r_[self.start, times])
        return np.exp(np.minimum(hazards[:, :1] - hazards[:, 1:], 0))


def hazards_between(record: PredictionRecord, X: Floats, starts: Floats, ends: Floats) -> Floats:
    """Each row's H(end) − H(start). H is straight between the baseline's steps."""
    knots = step_times(record)
    knots = np.r_[knots, 2 * max(knots[-1], ends.max()) + 1]
    found = np.empty(len(X))
    for block in row_blocks(len(X), _BLOCK_ROWS):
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
