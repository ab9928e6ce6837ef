"""Predictions against outcomes: calibration, the double lift and coverage."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glasskern.describing import wording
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

Shares = Mapping[float, float]

_MOST_TICKS = 5  # The numbers at risk at each must fit on a phone.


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
        tick_outcomes(axis, lines[0].is_share)
    key = list(zip((line.measure for line in lines), CLASSES, strict=False)) if lines[1:] else []
    shown = Readouts(readouts, ["actual", "expected", "rows"], "both" if key else "x")
    return page_picture("calibration", "Actual against expected", axes, shown, key, "In groups")


def double_lift_picture(lift: Comparison) -> Picture:
    """The marks differ as well as the colours, for a printout in grey."""
    axes = blank_axes("group, from model below challenger to model above", "")
    key = ("Actual", INK), ("Model", EFFECT), ("Challenger", ASIDE)
    places = range(1, len(lift.labels) + 1)
    for values, (_, colour), style in zip(lift.values, key, ("o", ".-", ".--"), strict=True):
        axes.plot(places, values, style, color=colour, markersize=5, linewidth=1.2)
    axes.set_xticks(places)
    axes.grid(False, axis="x")
    tick_outcomes(axes.yaxis, lift.is_share)
    readouts = []
    for k, line, values in zip(places, lift.lines, lift.values.T, strict=True):
        texts = [line.actual, line.expected, line.against, f"{line.count:,}"]
        label = f"Group {k}, {lift.title.lower()} {line.label}"
        readouts.append(Readout([(k, value) for value in values], label, texts))
    label = "What happened and what each model expected, by how far the two disagree"
    shown = Readouts(readouts, ["actual", "model", "challenger", "rows"])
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


def blank_axes(across: str, up: str) -> Axes:
    axes = PageCanvas(4.15, 3.5).axes_in(Box(0.8, 0.5, 3.15, 2.8))
    axes.set_xlabel(across, color=MUTED)
    axes.set_ylabel(up, color=MUTED)
    axes.grid(True)
    return axes


def page_picture(
    name: str, label: str, axes: Axes, readouts: Readouts, key: Legend = (), caption: str = ""
) -> Picture:
    make_readable(axes, lambda: readouts)
    return Picture(name, label, cast(PageCanvas, axes.figure), caption, key)


def tick_outcomes(axis: Axis, is_share: bool) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if is_share:
        axis.set_major_formatter(PercentFormatter(1))
