"""Predictions against outcomes: calibration, the double lift, coverage, and survival over time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glasskern.describing import wording
from glasskern.reporting.drawing.axes import round_values
from glasskern.reporting.drawing.canvas import (
    ASIDE,
    CLASSES,
    EFFECT,
    INK,
    MUTED,
    Box,
    Canvas,
    Legend,
    PageCanvas,
    make_readable,
)
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.terms.cards import Picture
from glasskern.validation.comparisons import Comparison
from glasskern.validation.lifetimes import BrierCurves, Lifetimes, RiskGroup

Shares = Mapping[float, float]

_RISKS = (EFFECT, "#6f54b5", ASIDE)  # From the lowest to the highest.
_MOST_TICKS = 5  # The numbers at risk at each must fit on a phone.
_MOST_TIMES = 40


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


def calibration_picture(lines: Sequence[Comparison]) -> Picture:
    axes, readouts = blank_axes("expected", "actual"), []
    values = np.hstack([line.values for line in lines])
    diagonal = [values.min(), values.max()]
    axes.plot(diagonal, diagonal, color=MUTED, linewidth=0.8, linestyle="--")
    for line, colour in zip(lines, CLASSES, strict=False):
        axes.plot(line.expected, line.actual, "o-", color=colour, markersize=5, linewidth=1)
        for x, y, group in zip(line.expected, line.actual, line.lines, strict=True):
            texts = [group.actual, group.expected, f"{group.count:,}"]
            readouts.append(Readout([(x, y)], f"Group {group.label}, {line.measure}", texts))
    for axis in (axes.xaxis, axes.yaxis):
        _tick_outcomes(axis, lines[0].is_share)
    key = list(zip((line.measure for line in lines), CLASSES, strict=False)) if lines[1:] else []
    shown = Readouts(readouts, ["actual", "expected", "rows"], "both" if key else "x")
    return page_picture("calibration", "Actual against expected", axes, shown, key)


def double_lift_picture(lift: Comparison) -> Picture:
    """The marks differ as well as the colours, for a printout in grey."""
    axes = blank_axes("group, from model below rival to model above", "")
    key = ("Actual", INK), ("Model", EFFECT), ("Rival", ASIDE)
    places = range(1, len(lift.labels) + 1)
    for values, (_, colour), style in zip(lift.values, key, ("o", ".-", ".--"), strict=True):
        axes.plot(places, values, style, color=colour, markersize=5, linewidth=1.2)
    axes.set_xticks(places)
    axes.grid(False, axis="x")
    _tick_outcomes(axes.yaxis, lift.is_share)
    readouts = []
    for k, line, values in zip(places, lift.lines, lift.values.T, strict=True):
        texts = [line.actual, line.expected, line.against, f"{line.count:,}"]
        label = f"Group {k}, {lift.title.lower()} {line.label}"
        readouts.append(Readout([(k, value) for value in values], label, texts))
    label = "What happened and what each model expected, by how far the two disagree"
    shown = Readouts(readouts, ["actual", "model", "rival", "rows"])
    return page_picture("double-lift", label, axes, shown, key)


def draw_coverage(canvas: Canvas, box: Box, training: Shares, held_out: Shares) -> None:
    axes = canvas.axes_in(box.inset(left=0.65, bottom=0.48), "coverage")
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--", label="as promised")
    kinds = ((training, "training rows", "o", EFFECT), (held_out, "test rows", "D", ASIDE))
    for shares, name, marker, colour in kinds:
        if shares:
            axes.plot(list(shares), list(shares.values()), marker, color=colour, ms=5, label=name)
    for axis, name in ((axes.xaxis, "level"), (axes.yaxis, "outcomes at or below it")):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axis.set_label_text(name, color=MUTED)
    axes.grid(True)
    axes.legend(loc="lower right", edgecolor="none", framealpha=1, fontsize=8)
    make_readable(axes, _coverage_readouts, {kind[1]: kind[0] for kind in kinds if kind[0]})


def _coverage_readouts(sources: dict[str, Shares]) -> Readouts:
    readouts = []
    for level in next(iter(sources.values())):
        shares = [each[level] for each in sources.values()]
        label, values = f"The {wording.level_name(level)} quantile", [f"{s:.1%}" for s in shares]
        readouts.append(Readout([(level, share) for share in shares], label, values))
    return Readouts(readouts, [f"{name} at or below it" for name in sources])


def survival_section(rows: Lifetimes, is_span: bool) -> dict[str, Any]:
    groups = rows.risk_groups()
    scale = TimeScale(rows.start, max(group.times[-1] for group in groups), is_span)
    return {
        "scale": scale,
        "groups": list(zip(groups, _RISKS, strict=False)),
        "curves": _risk_picture(groups, scale),
        "brier": rows.brier and _brier_picture(rows.brier, scale),
    }


def _risk_picture(groups: Sequence[RiskGroup], scale: TimeScale) -> Picture:
    axes = _over_time(scale, "survival")
    for group, colour in zip(groups, _RISKS, strict=False):
        curve = group.observed
        times = np.r_[group.times[0], curve.times, group.times[-1]]
        upper, lower = 1 - np.array(curve.interval_at(times))
        axes.fill_between(times, lower, upper, step="post", color=colour, alpha=0.13, lw=0)
        axes.step(times, 1 - curve.at(times), where="post", color=colour, linewidth=1.2)
        axes.plot(group.times, group.predicted, "--", color=colour, linewidth=1.8)
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    label = "Predicted survival against Kaplan-Meier's, by risk group"
    return page_picture("risk-curves", label, axes, _risk_readouts(groups, scale))


def _risk_readouts(groups: Sequence[RiskGroup], scale: TimeScale) -> Readouts:
    size, readouts = scale.unit[0], []
    ends = np.array([scale.start, scale.end]) / size
    for time in size * round_values(ends[0], ends[1], _MOST_TIMES):
        points, values = [], []
        for group in groups:
            if not group.times[0] <= time <= group.times[-1]:
                values.append("no rows at risk")
                continue
            predicted = float(np.interp(time, group.times, group.predicted))
            observed = 1 - group.observed.at(time)
            upper, lower = 1 - np.array(group.observed.interval_at(time))
            points.append((time, predicted))
            values.append(
                f"predicted {predicted:.0%}, observed {observed:.0%} ({lower:.0%} to {upper:.0%}), "
                f"{group.n_at_risk(time):,} at risk"
            )
        label = f"Survival to {scale.label(time)}"
        readouts.append(Readout(points or [(time, 0.0)], label, values))
    return Readouts(readouts, [group.name for group in groups])


def _brier_picture(curves: BrierCurves, scale: TimeScale) -> Picture:
    axes = _over_time(scale, "Brier score")
    axes.plot(curves.times, curves.baseline, color=MUTED, linewidth=1.2, label="Kaplan-Meier")
    axes.plot(curves.times, curves.model, color=EFFECT, linewidth=2, label="model")
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    readouts = [
        Readout([(time, s) for s in both], f"At {scale.label(time)}", [f"{s:.3f}" for s in both])
        for time, *both in zip(*curves, strict=True)
    ]
    shown = Readouts(readouts, ["model", "Kaplan-Meier"])
    return page_picture("brier-curves", "The Brier score over time", axes, shown)


def _over_time(scale: TimeScale, height: str) -> Axes:
    axes = blank_axes(scale.name, height)
    axes.set_xticks(scale.ticks, scale.labels)
    if scale.end > scale.start:
        axes.set_xlim(scale.start, scale.end)
    return axes


def blank_axes(across: str, up: str) -> Axes:
    axes = PageCanvas(4.15, 3.5).axes_in(Box(0.8, 0.5, 3.15, 2.8))
    axes.set_xlabel(across, color=MUTED)
    axes.set_ylabel(up, color=MUTED)
    axes.grid(True)
    return axes


def page_picture(
    name: str, label: str, axes: Axes, readouts: Readouts, key: Legend = ()
) -> Picture:
    make_readable(axes, lambda: readouts)
    return Picture(name, label, cast(PageCanvas, axes.figure), key=key)


def _tick_outcomes(axis: Axis, is_share: bool) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if is_share:
        axis.set_major_formatter(PercentFormatter(1))
