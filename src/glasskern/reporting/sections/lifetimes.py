"""A survival model's test rows over time: predicted curves against observed ones, by risk group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.reporting.drawing.axes import round_values
from glasskern.reporting.drawing.canvas import ASIDE, EFFECT, MUTED
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.sections.checks import TimeScale, blank_axes, page_picture
from glasskern.reporting.terms.cards import Picture
from glasskern.rows.batches import Batch
from glasskern.tables.lifetimes import DURATION, ENTRY
from glasskern.validation.held_out import HeldOut
from glasskern.validation.risk_curves import RiskGroup, brier_curves, risk_groups

_RISKS = (EFFECT, "#6f54b5", ASIDE)  # From the lowest to the highest.
_MOST_READOUTS = 40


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
        "colours": _RISKS,
        "brier": _brier_picture(test, batch, cause, scale),
        "cause": None if cause is None else wording.cell(cause),
        "has_entry": y[:, ENTRY].any(),
    }


def _risk_picture(k: int, cause: Any, groups: Sequence[RiskGroup], scale: TimeScale) -> Picture:
    def shown(risks: Any) -> Any:
        return 1 - risks if cause is None else risks

    height = "survival" if cause is None else "incidence"
    axes = _over_time(scale, height)
    for group, colour in zip(groups, _RISKS, strict=False):
        curve = group.observed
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
    if not (curves := brier_curves(test, batch, cause)):
        return None
    (times, ours, theirs), axes = curves, _over_time(scale, "Brier score")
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
