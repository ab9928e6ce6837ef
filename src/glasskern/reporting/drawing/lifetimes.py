"""Survival over time: predicted against Kaplan-Meier's, and the Brier score."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glasskern.reporting.drawing.canvas import (
    ASIDE,
    EFFECT,
    MUTED,
    Box,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.reporting.drawing.rulers import round_values
from glasskern.reporting.views.stops import Stop, Stops
from glasskern.validation.lifetimes import BrierCurves, RiskGroup, TimeScale

_MOST_STOPS = 40
RISKS = (EFFECT, "#6f54b5", ASIDE)
"""From the lowest risk to the highest."""


def bare_risk_groups(groups: Sequence[RiskGroup], scale: TimeScale) -> PageCanvas:
    with styled():
        canvas, axes = _over_time(scale, "survival")
        for group, colour in zip(groups, RISKS, strict=False):
            curve = group.observed
            times = np.r_[group.times[0], curve.times, group.times[-1]]
            lower, upper = curve.band_at(times)
            axes.fill_between(times, lower, upper, step="post", color=colour, alpha=0.13, lw=0)
            axes.step(times, curve.at(times), where="post", color=colour, linewidth=1.2)
            axes.plot(group.times, group.predicted, "--", color=colour, linewidth=1.8)
        axes.set_ylim(0, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        make_readable(axes, partial(_risk_stops, groups, scale))
    return canvas


def bare_brier(curves: BrierCurves, scale: TimeScale) -> PageCanvas:
    with styled():
        canvas, axes = _over_time(scale, "Brier score")
        axes.plot(curves.times, curves.baseline, color=MUTED, linewidth=1.2, label="Kaplan-Meier")
        axes.plot(curves.times, curves.model, color=EFFECT, linewidth=2, label="model")
        axes.set_ylim(bottom=0)
        axes.legend(frameon=False)
        make_readable(axes, partial(_brier_stops, curves, scale))
    return canvas


def _risk_stops(groups: Sequence[RiskGroup], scale: TimeScale) -> Stops:
    size, stops = scale.unit[0], []
    ends = np.array([scale.start, scale.end]) / size
    for time in size * round_values(ends[0], ends[1], _MOST_STOPS):
        points, values = [], []
        for group in groups:
            if not group.times[0] <= time <= group.times[-1]:
                values.append("no rows at risk")
                continue
            at, predicted = np.array([time]), float(np.interp(time, group.times, group.predicted))
            (observed,), ((lower,), (upper,)) = group.observed.at(at), group.observed.band_at(at)
            points.append((time, predicted))
            values.append(
                f"predicted {predicted:.0%}, observed {observed:.0%} ({lower:.0%} to {upper:.0%}), "
                f"{group.n_at_risk(time):,} at risk"
            )
        stops.append(Stop(points or [(time, 0.0)], f"Survival to {scale.label(time)}", values))
    return Stops(stops, [group.name for group in groups])


def _brier_stops(curves: BrierCurves, scale: TimeScale) -> Stops:
    stops = [
        Stop([(time, each) for each in both], f"At {scale.label(time)}", [f"{s:.3f}" for s in both])
        for time, *both in zip(*curves, strict=True)
    ]
    return Stops(stops, ["model", "Kaplan-Meier"])


def _over_time(scale: TimeScale, height: str) -> tuple[PageCanvas, Axes]:
    canvas = PageCanvas(4.15, 3.2)
    axes = canvas.axes_in(Box(0.7, 0.5, 3.25, 2.6))
    axes.set_xticks(scale.ticks, scale.labels)
    if scale.end > scale.start:
        axes.set_xlim(scale.start, scale.end)
    axes.set_xlabel(scale.name, color=MUTED)
    axes.set_ylabel(height, color=MUTED)
    axes.grid(True)
    return canvas, axes
