"""Actual against expected: around the line on which they agree, and beside a rival."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glasskern.reporting.drawing.canvas import (
    ASIDE,
    CLASSES,
    EFFECT,
    INK,
    MUTED,
    Box,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.reporting.views.stops import Stop, Stops
from glasskern.validation.asked import DoubleLift
from glasskern.validation.comparisons import Comparison

DOUBLE_LIFT_KEY = (("Actual", INK), ("Model", EFFECT), ("Rival", ASIDE))


def bare_calibration(lines: Sequence[Comparison]) -> PageCanvas:
    ends = [end(part) for c in lines for part in (c.actual, c.expected) for end in (min, max)]
    with styled():
        canvas, axes = _blank_picture()
        diagonal = [min(ends), max(ends)]
        axes.plot(diagonal, diagonal, color=MUTED, linewidth=0.8, linestyle="--")
        for line, colour in zip(lines, CLASSES, strict=False):
            axes.plot(line.expected, line.actual, "o-", color=colour, markersize=5, linewidth=1)
        for axis, name in ((axes.xaxis, "expected"), (axes.yaxis, "actual")):
            axis.set_label_text(name, color=MUTED)
            _tick_outcomes(axis, lines[0].is_share)
        axes.grid(True)
        make_readable(axes, partial(_stops, lines))
    return canvas


def _stops(lines: Sequence[Comparison]) -> Stops:
    stops = []
    for line in lines:
        for x, y, group in zip(line.expected, line.actual, line.lines, strict=True):
            values = [group.actual, group.expected, f"{group.count:,}"]
            stops.append(Stop([(x, y)], f"Group {group.label}, {line.measure}", values))
    return Stops(stops, ["actual", "expected", "rows"], "x" if len(lines) == 1 else "both")


def bare_double_lift(lift: DoubleLift) -> PageCanvas:
    """The marks differ as well as the colours, for a printout in grey."""
    places = range(1, len(lift.ours.labels) + 1)
    with styled():
        canvas, axes = _blank_picture()
        lines = zip(lift.values, DOUBLE_LIFT_KEY, ("o", ".-", ".--"), strict=True)
        for values, (_, colour), style in lines:
            axes.plot(places, values, style, color=colour, markersize=5, linewidth=1.2)
        axes.set_xticks(places)
        axes.set_xlabel("group, from model below rival to model above", color=MUTED)
        _tick_outcomes(axes.yaxis, lift.ours.is_share)
        axes.grid(True, axis="y")
        make_readable(axes, partial(_double_lift_stops, lift))
    return canvas


def _double_lift_stops(lift: DoubleLift) -> Stops:
    stops = []
    for k, (label, *texts) in enumerate(lift.lines):
        points = [(k + 1.0, values[k]) for values in lift.values]
        stops.append(Stop(points, f"Group {k + 1}, {lift.sorted_by} {label}", texts))
    return Stops(stops, ["actual", "model", "rival", "rows"])


def _blank_picture() -> tuple[PageCanvas, Axes]:
    canvas = PageCanvas(4.15, 3.5)
    return canvas, canvas.axes_in(Box(0.8, 0.5, 3.15, 2.8))


def _tick_outcomes(axis: Axis, is_share: bool) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if is_share:
        axis.set_major_formatter(PercentFormatter(1))
