"""Survival over time: predicted against Kaplan-Meier's, and the Brier score."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glasskern.presentation.drawing.canvas import ASIDE, EFFECT, MUTED, Box, Canvas, styled
from glasskern.presentation.lifetimes import BrierCurves, RiskGroup, TimeScale

RISKS = (EFFECT, "#6f54b5", ASIDE)
"""From the lowest risk to the highest."""


def bare_risk_groups(groups: Sequence[RiskGroup], scale: TimeScale) -> Canvas:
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
    return canvas


def bare_brier(curves: BrierCurves, scale: TimeScale) -> Canvas:
    with styled():
        canvas, axes = _over_time(scale, "Brier score")
        axes.plot(curves.times, curves.rival, color=MUTED, linewidth=1.2, label="Kaplan-Meier")
        axes.plot(curves.times, curves.model, color=EFFECT, linewidth=2, label="model")
        axes.set_ylim(bottom=0)
        axes.legend(frameon=False)
    return canvas


def _over_time(scale: TimeScale, height: str) -> tuple[Canvas, Axes]:
    canvas = Canvas(figsize=(4.15, 3.2))
    axes = canvas.axes_in(Box(0.7, 0.5, 3.25, 2.6))
    axes.set_xticks(scale.ticks, scale.labels)
    if scale.end > scale.start:
        axes.set_xlim(scale.start, scale.end)
    axes.set_xlabel(scale.name, color=MUTED)
    axes.set_ylabel(height, color=MUTED)
    axes.grid(True)
    return canvas, axes
