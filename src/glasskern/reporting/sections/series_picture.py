"""The picture of one series: its lines, its interval, its events and the end of training."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.describing.timing import Timing
from glasskern.model.paths import Event
from glasskern.reporting.drawing.axes import coordinates, mark_future, values_across
from glasskern.reporting.drawing.canvas import (
    CLASSES,
    INK,
    Box,
    Canvas,
    make_readable,
)
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.sections.fans import SHADES
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY

# A line breaks where the rows pause for this many of their usual steps.
_PAUSE = 20
_BREAK, _PASSING = ("break", CLASSES[1]), ("outlier or shock", CLASSES[2])
_MARKS = {"break": _BREAK, "outlier": _PASSING, "shock": _PASSING}


@dataclass(frozen=True)
class Interval:
    """A prediction interval."""

    name: str
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class SeriesView:
    """`predicted` and any `actual` are lines × points. `remark` says what a point stands for."""

    title: str
    remark: str
    timing: Timing
    x: Floats
    names: tuple[str, ...]
    predicted: Floats
    actual: Floats | None
    interval: Interval | None
    is_share: bool
    events: tuple[Event, ...] = ()


def event_key(views: Iterable[SeriesView]) -> list[tuple[str, str]]:
    return sorted({_MARKS[event.kind] for view in views for event in view.events})


def line_key(view: SeriesView) -> list[tuple[str, str]]:
    """The words and the colour of each line and interval."""
    key = list(zip(view.names, CLASSES, strict=False))
    if len(key) == 1:
        key = [(f"predicted {view.names[0]}", CLASSES[0])]
        if view.actual is not None:
            key.append(("actual", INK))
    return [*key, (view.interval.name, SHADES[1])] if view.interval else key


def draw_series(canvas: Canvas, box: Box, view: SeriesView) -> None:
    axes = canvas.axes_in(box.inset(left=0.6, bottom=0.42), view.title)
    steps, last = np.diff(view.x), view.timing.last
    usual = np.median(steps) if len(steps) else 0.0
    pauses: Ints = np.flatnonzero(steps > _PAUSE * usual) + 1

    def broken(values: Floats) -> Floats:
        return np.insert(values, pauses, np.nan)

    x = broken(coordinates(view.x, "date"))
    marker = "o" if np.isfinite(view.predicted[0]).sum() == 1 else ""
    if interval := view.interval:
        lower, upper = broken(interval.lower), broken(interval.upper)
        axes.fill_between(x, lower, upper, color=SHADES[0], linewidth=0)
        if np.isfinite(lower).sum() == 1:  # One step has no area.
            axes.vlines(x, lower, upper, color=SHADES[0], linewidth=6)
    for k, (line, colour) in enumerate(zip(view.predicted, CLASSES, strict=False)):
        axes.plot(x, broken(line), color=colour, linewidth=1.3, marker=marker, zorder=3)
        if view.actual is not None:
            colour, width = (INK, 0.5) if len(view.names) == 1 else (colour, 0)
            axes.plot(x, broken(view.actual[k]), ".-", color=colour, lw=width, ms=3 - 3 * width)
    _mark_events(axes, view)
    ends = view.x[[0, -1]] if len(steps) else view.x + np.array([-1, 1]) * DAY
    if ends[0] - np.ptp(ends) <= last <= ends[1] + np.ptp(ends):
        ends = np.array([min(ends[0], last), max(ends[1], last)])
    values_across(axes, ends, "date", box.width, has_margin=False, timing=view.timing)
    axes.set_xlim(*coordinates(ends + np.array([-0.02, 0.02]) * np.ptp(ends), "date"))
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.08 * (high - low))
    mark_future(axes, view.timing, "forecast")
    if view.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    make_readable(axes, _readouts, view)


def _mark_events(axes: Axes, view: SeriesView) -> None:
    """A break is a line. What passes is a ring, at the point that holds its date."""
    heights = (view.predicted if view.actual is None else view.actual)[0]
    for event in view.events:
        colour = _MARKS[event.kind][1]
        if event.kind == "break":
            at = float(coordinates(np.array(event.moment), "date"))
            axes.axvline(at, color=colour, linewidth=1, linestyle=":", zorder=4)
        else:
            k = np.abs(view.x - event.moment).argmin()
            x = coordinates(view.x, "date")[k]
            axes.plot(x, heights[k], "o", color=colour, fillstyle="none", ms=7, mew=1.3, zorder=4)


def _readouts(view: SeriesView) -> Readouts:
    digits = wording.digits_for(view.predicted)

    def texts(line: Floats) -> list[str]:
        return [wording.percent(v) if view.is_share else wording.number(v, digits) for v in line]

    lines = {}
    for k, name in enumerate(view.names):
        lines[f"predicted {name}"] = texts(view.predicted[k])
        if view.actual is not None:
            lines[f"actual {name}"] = texts(view.actual[k])
    if interval := view.interval:
        ends = zip(texts(interval.lower), texts(interval.upper), strict=True)
        lines[interval.name] = [f"{low} to {high}" for low, high in ends]
    readouts = []
    for k, x in enumerate(coordinates(view.x, "date")):
        points = [(x, height) for height in view.predicted[:, k]]
        label = view.timing.label(round(view.x[k]))
        readouts.append(Readout(points, label, [line[k] for line in lines.values()]))
    return Readouts(readouts, list(lines))
