"""A survival model's test rows over time: predicted curves against observed ones, by risk group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.families.risk_sets import is_at_risk
from glasskern.metrics.follow_up import FollowUp, Incidence
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.lifetimes import cause_place, risks, survival
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.axes import round_values
from glasskern.reporting.drawing.canvas import ASIDE, EFFECT, MUTED
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.held_out import HeldOut
from glasskern.reporting.sections.checks import TimeScale, blank_axes, page_picture
from glasskern.reporting.terms.cards import Picture
from glasskern.rows.batches import Batch
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import CAUSE, DURATION, ENTRY, EVENT
from glasskern.tables.schema import Column
from glasskern.validation.groups import Grouping

_RISKS = (EFFECT, "#6f54b5", ASIDE)  # From the lowest to the highest.
_RISK_NAMES = (
    ["all rows"],
    ["lower risk", "higher risk"],
    ["low risk", "middle risk", "high risk"],
)
# With fewer events in a group, its observed curve says little.
_EVENTS_PER_GROUP = 10
_BRIER_TIMES, _CURVE_TIMES, _MOST_READOUTS = 50, 120, 40
# Outside these quantiles of the durations, a Brier score rests on a few rows.
_BRIER_SPAN = (0.1, 0.9)
# So many rows' curves are held at once.
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class RiskGroup:
    """`predicted` is the mean of its rows' risks by `times`, and `y` holds their lifetimes."""

    name: str
    colour: str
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


def survival_section(test: HeldOut, batch: Batch) -> dict[str, Any]:
    """Each cause's incidence, or else the survival. The Brier score is that of the scores."""
    record, y, cause = test.scorer.record, batch.y, getattr(test.scorer, "cause", None)
    scale = TimeScale(y[:, ENTRY].min(), y[:, DURATION].max(), record.head.target.is_span)
    panels = []
    for k, each in enumerate(record.causes or [None]):
        groups = risk_groups(test, batch, each)
        panels.append((groups, _risk_picture(k, each, groups, scale)))
    return {
        "scale": scale,
        "panels": panels,
        "brier": _brier_picture(test, batch, cause, scale),
        "cause": None if cause is None else wording.cell(cause),
        "has_entry": y[:, ENTRY].any(),
    }


def risk_groups(test: HeldOut, batch: Batch, cause: Any) -> list[RiskGroup]:
    """Of about equal weight, from the lowest predicted risk by the model's horizon up."""
    number, horizon = _number(test, cause), cast(HazardHead, test.scorer.record.head).horizon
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
        observed, n_events = FollowUp(own.y, own.weights).incidence(number), is_case[chosen].sum()
        mean = totals / own.weights.sum()
        groups.append(RiskGroup(name, _RISKS[k], own.y, n_events, observed, times, mean))
    return groups


def blocks(places: Ints) -> list[Ints]:
    return [places[block] for block in row_blocks(len(places), _BLOCK_ROWS)]


def _number(test: HeldOut, cause: Any) -> int | None:
    """As lifetimes hold a cause."""
    return None if (place := cause_place(test.scorer.record, cause)) is None else place + 1


def _risks(cause: Any, start: float, times: Floats, fit: PredictionRecord, rows: Batch) -> Floats:
    """Given survival to `start`, which is all that rows with late entry can tell of."""
    if cause is not None and cause not in fit.causes:  # A fold's fit may lack a rare one.
        return np.zeros((len(rows), len(times)))
    found = risks(fit, rows.X, np.r_[start, times], cause_place(fit, cause))
    entered = np.maximum(survival(fit, rows.X, np.array([start])), np.finfo(float).tiny)
    return np.clip((found[:, 1:] - found[:, :1]) / entered, 0, 1)


def _risk_picture(k: int, cause: Any, groups: Sequence[RiskGroup], scale: TimeScale) -> Picture:
    def shown(risks: Any) -> Any:
        return 1 - risks if cause is None else risks

    height = "survival" if cause is None else "incidence"
    axes = _over_time(scale, height)
    for group in groups:
        curve, colour = group.observed, group.colour
        times = np.r_[group.times[0], curve.times, group.times[-1]]
        lower, upper = map(shown, curve.interval_at(times))
        axes.fill_between(times, lower, upper, step="post", color=colour, alpha=0.13, lw=0)
        axes.step(times, shown(curve.at(times)), where="post", color=colour, linewidth=1.2)
        axes.plot(group.times, shown(group.predicted), "--", color=colour, linewidth=1.8)
    axes.set_ylim(0, 1.02 if cause is None else min(axes.get_ylim()[1], 1.02))
    axes.yaxis.set_major_formatter(
        PercentFormatter(1, decimals=0 if axes.get_ylim()[1] > 0.2 else None)
    )
    size, readouts = scale.unit[0], []
    for time in size * round_values(scale.start / size, scale.end / size, _MOST_READOUTS):
        points, values = [], []
        for group in groups:
            if not group.times[0] <= time <= group.times[-1]:
                values.append("no rows at risk")
                continue
            predicted = shown(float(np.interp(time, group.times, group.predicted)))
            lower, upper = sorted(map(shown, group.observed.interval_at(time)))
            points.append((time, predicted))
            values.append(
                f"predicted {predicted:.0%}, observed {shown(group.observed.at(time)):.0%} "
                f"({lower:.0%} to {upper:.0%}), {group.n_at_risk(time):,} at risk"
            )
        label = f"{height.capitalize()} to {scale.label(time)}"
        readouts.append(Readout(points or [(time, 0.0)], label, values))
    caption = "" if cause is None else f"Cause “{wording.cell(cause)}”"
    label = wording.phrases(caption, f"Predicted against observed {height}, by risk group")
    read = Readouts(readouts, [group.name for group in groups])
    return page_picture(f"risk-curves-{k}", label, axes, read, caption=caption)


def _brier_picture(test: HeldOut, batch: Batch, cause: Any, scale: TimeScale) -> Picture | None:
    """None without an event, or without two times at which a row is at risk."""
    y, rows = batch.y, FollowUp(batch.y, batch.weights)
    ends = np.quantile(y[:, DURATION], _BRIER_SPAN, weights=batch.weights, method="inverted_cdf")
    even = np.unique(np.linspace(ends[0], ends[1], _BRIER_TIMES))
    times = np.array([time for time in even if is_at_risk(y, time).any()])
    if len(times) < 2 or not y[:, EVENT].any():
        return None
    number, predicted = (
        _number(test, cause),
        test.predicted(partial(_risks, cause, scale.start, times)),
    )
    each = zip((rows.status(time, number) for time in times), predicted.T, strict=True)
    ours = [status.mass @ (status.outcome - risk) ** 2 for status, risk in each]
    overall = rows.incidence(number).at(times)
    theirs, axes = overall * (1 - overall), _over_time(scale, "Brier score")
    axes.plot(times, theirs, color=MUTED, linewidth=1.2, label="one risk for all")
    axes.plot(times, ours, color=EFFECT, linewidth=2, label="model")
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    readouts = [
        Readout([(time, s) for s in both], f"At {scale.label(time)}", [f"{s:.3f}" for s in both])
        for time, *both in zip(times, ours, theirs, strict=True)
    ]
    shown = Readouts(readouts, ["model", "one risk for all"])
    return page_picture("brier-curves", "The Brier score over time", axes, shown)


def _over_time(scale: TimeScale, height: str) -> Axes:
    axes = blank_axes(scale.name, height)
    axes.set_xticks(scale.ticks, scale.labels)
    if scale.end > scale.start:
        axes.set_xlim(scale.start, scale.end)
    return axes
