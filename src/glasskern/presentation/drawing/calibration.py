"""Actual against expected, around the line on which they agree."""

from collections.abc import Sequence
from functools import partial

from matplotlib.ticker import MaxNLocator, PercentFormatter

from glasskern.presentation.checks.comparisons import Comparison
from glasskern.presentation.drawing.canvas import (
    CLASSES,
    MUTED,
    Box,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.presentation.views.stops import Stop, Stops


def bare_calibration(lines: Sequence[Comparison]) -> PageCanvas:
    ends = [end(part) for c in lines for part in (c.actual, c.expected) for end in (min, max)]
    with styled():
        canvas = PageCanvas(4.15, 3.5)
        axes = canvas.axes_in(Box(0.8, 0.5, 3.15, 2.8))
        diagonal = [min(ends), max(ends)]
        axes.plot(diagonal, diagonal, color=MUTED, linewidth=0.8, linestyle="--")
        for line, colour in zip(lines, CLASSES, strict=False):
            axes.plot(line.expected, line.actual, "o-", color=colour, markersize=5, linewidth=1)
        for axis, name in ((axes.xaxis, "expected"), (axes.yaxis, "actual")):
            axis.set_label_text(name, color=MUTED)
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            if lines[0].is_share:
                axis.set_major_formatter(PercentFormatter(1))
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
