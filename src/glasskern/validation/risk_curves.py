"""A survival model's test rows over time: predicted and observed risks, and the Brier score."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from glasskern.families.risk_sets import is_at_risk
from glasskern.metrics.follow_up import FollowUp, Incidence
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.lifetimes import cause_number, risks_from
from glasskern.model.record import PredictionRecord
from glasskern.rows.batches import Batch
from glasskern.rows.weights import design_effect
from glasskern.runtime.values import Floats
from glasskern.tables.lifetimes import CAUSE, DURATION, ENTRY, EVENT
from glasskern.tables.schema import Column
from glasskern.validation.groups import Grouping
from glasskern.validation.held_out import HeldOut, blocks

_RISK_NAMES = (
    ["all rows"],
    ["lower risk", "higher risk"],
    ["low risk", "middle risk", "high risk"],
)
# With fewer events in a group, its observed curve says little.
_EVENTS_PER_GROUP = 10
_BRIER_TIMES, _CURVE_TIMES = 50, 120
# Outside these quantiles of the durations, a Brier score rests on a few rows.
_BRIER_SPAN = (0.1, 0.9)


@dataclass(frozen=True)
class RiskGroup:
    """`predicted` is the mean of its rows' risks by `times`, and `y` holds their lifetimes."""

    name: str
    y: Floats
    n_events: int
    observed: Incidence
    times: Floats
    predicted: Floats

    @property
    def median(self) -> float | None:
        """Where the predicted risk reaches ½, if it does while the group is followed."""
        is_reached = self.predicted[-1] >= 0.5
        return float(np.interp(0.5, self.predicted, self.times)) if is_reached else None

    def n_at_risk(self, time: float) -> int:
        return int(is_at_risk(self.y, time).sum())


class BrierCurves(NamedTuple):
    """Of the model, and of one risk for all the rows."""

    times: Floats
    model: Floats
    constant: Floats


def risk_groups(test: HeldOut, batch: Batch, cause: Any) -> list[RiskGroup]:
    """Of about equal weight, from the lowest predicted risk by the model's horizon up."""
    record = test.scorer.record
    number, horizon = cause_number(record, cause), cast(HazardHead, record.head).horizon
    is_case = batch.y[:, EVENT] == 1 if number is None else batch.y[:, CAUSE] == number
    most = int(np.clip(is_case.sum() // _EVENTS_PER_GROUP, 1, len(_RISK_NAMES)))
    ranks = test.predicted(partial(_risks, cause, 0, np.array([horizon])))[:, 0]
    grouping = Grouping.of(Column("risk", "number"), ranks, batch.weights, most)
    places, groups = grouping.places(ranks)[0], []
    for k, name in enumerate(_RISK_NAMES[grouping.n_ordinary - 1]):
        own = batch.rows(chosen := np.flatnonzero(places == k))
        times = np.linspace(own.y[:, ENTRY].min(), own.y[:, DURATION].max(), _CURVE_TIMES)
        predict = partial(_risks, cause, times[0], times)
        totals = sum(batch.weights[b] @ test.predicted(predict, b) for b in blocks(chosen))
        # Greenwood's variance takes weights for rows, so they must add up to the effective rows.
        counts = own.weights / design_effect(own.weights, own.copies)
        observed, n_events = FollowUp(own.y, counts).incidence(number), is_case[chosen].sum()
        mean = totals / own.weights.sum()
        groups.append(RiskGroup(name, own.y, n_events, observed, times, mean))
    return groups


def brier_curves(test: HeldOut, batch: Batch, cause: Any) -> BrierCurves | None:
    """None without an event, or without two times at which a row is at risk."""
    y, rows, record = batch.y, FollowUp(batch.y, batch.weights), test.scorer.record
    ends = np.quantile(y[:, DURATION], _BRIER_SPAN, weights=batch.weights, method="inverted_cdf")
    even = np.unique(np.linspace(ends[0], ends[1], _BRIER_TIMES))
    times = np.array([time for time in even if is_at_risk(y, time).any()])
    if len(times) < 2 or not y[:, EVENT].any():
        return None
    number = cause_number(record, cause)
    label = None if number is None else record.causes[number - 1]
    predicted = test.predicted(partial(_risks, label, y[:, ENTRY].min(), times))
    each = zip((rows.status(time, number) for time in times), predicted.T, strict=True)
    ours = np.array([status.mass @ (status.outcome - risk) ** 2 for status, risk in each])
    overall = rows.incidence(number).at(times)
    return BrierCurves(times, ours, overall * (1 - overall))


def _risks(cause: Any, start: float, times: Floats, fit: PredictionRecord, rows: Batch) -> Floats:
    return risks_from(fit, rows.X, start, times, cause)
