"""A series and its forecast, with the end of training marked."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from glasskern.reporting import wording
from glasskern.reporting.drawing import scales
from glasskern.reporting.drawing.canvas import (
    CLASSES,
    INK,
    LETTER,
    MUTED,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.reporting.drawing.fans import SHADES
from glasskern.reporting.views.series import SeriesView
from glasskern.reporting.views.stops import Stop, Stops
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY

# In inches.
_HEIGHT, _CAPTION, _TITLE, _MARGIN, _LINE = 2.6, 0.45, 0.36, 0.15, 0.2
# A line breaks where the rows pause for this many of their usual steps.
_PAUSE = 20


def series_key(view: SeriesView) -> list[tuple[str, str]]:
    """The words and the colour of each line and band."""
    key = list(zip(view.names, CLASSES, strict=False))
    if len(key) == 1:
        key = [(f"predicted {view.names[0]}", CLASSES[0])]
        if view.actual is not None:
            key.append(("actual", INK))
    return [*key, (view.band.name, SHADES[1])] if view.band else key


def bare_series(view: SeriesView) -> PageCanvas:
    with styled():
        canvas = PageCanvas(4.4 + _MARGIN, _HEIGHT + _MARGIN)
        _draw_series(canvas, Box(0, 0, 4.4, _HEIGHT), view)
    return canvas


def with_series_above(canvas: Figure, views: Sequence[SeriesView], caption: str) -> Canvas:
    """The figure grows upward, and what it holds keeps its size."""
    assert isinstance(canvas, Canvas)
    width, floor = canvas.get_size_inches()
    across = min(len(views), 2 if width > 7 else 1)
    top = floor + math.ceil(len(views) / across) * (_HEIGHT + _TITLE)
    key, per_line = series_key(views[0]), int(width // 2.4)
    above = top + _LINE * math.ceil(len(key) / per_line)
    shrink = floor / (above + _CAPTION)
    for axes in canvas.axes:
        x, y, wide, high = axes.get_position().bounds
        axes.set_position((x, y * shrink, wide, high * shrink))
    for text in canvas.texts:
        text.set_y(text.get_position()[1] * shrink)
    canvas.set_size_inches(width, above + _CAPTION)
    with styled():
        canvas.write(_MARGIN, above + 0.1, wording.one_line(caption, int(width / LETTER)), size=12)
        for k, (name, colour) in enumerate(key):
            x, y = _MARGIN + 2.4 * (k % per_line), above - 0.12 - _LINE * (k // per_line)
            canvas.write(x, y, f"● {wording.one_line(name, 30)}", color=colour)
        for place, view in enumerate(views):
            row, column = divmod(place, across)
            y, wide = top - (row + 1) * (_HEIGHT + _TITLE), (width - _MARGIN) / across
            box = Box(column * wide, y, wide, _HEIGHT).inset(left=_MARGIN, right=_MARGIN / 2)
            room = box.width - LETTER * len(view.remark)
            title, y = wording.one_line(view.title, int(room / (1.2 * LETTER))), y + _HEIGHT + 0.08
            canvas.write(box.x, y, title, size=10, weight="bold")
            canvas.write(box.x + box.width, y, view.remark, ha="right", style="italic", color=MUTED)
            _draw_series(canvas, box, view)
    return canvas


def _draw_series(canvas: Canvas, box: Box, view: SeriesView) -> None:
    axes = canvas.axes_in(box.inset(left=0.6, bottom=0.42))
    axes.set_label(view.title)
    steps, last = np.diff(view.x), view.dial.last
    usual = np.median(steps) if len(steps) else 0.0
    pauses: Ints = np.flatnonzero(steps > _PAUSE * usual) + 1

    def broken(values: Floats) -> Floats:
        return np.insert(values, pauses, np.nan)

    x, marker = broken(scales.coordinates(view.x, "date")), "o" if len(view.x) == 1 else ""
    if band := view.band:
        axes.fill_between(x, broken(band.lower), broken(band.upper), color=SHADES[0], linewidth=0)
    for k, (line, colour) in enumerate(zip(view.predicted, CLASSES, strict=False)):
        axes.plot(x, broken(line), color=colour, linewidth=1.3, marker=marker, zorder=3)
        if view.actual is not None:
            colour, width = (INK, 0.5) if len(view.names) == 1 else (colour, 0)
            axes.plot(x, broken(view.actual[k]), ".-", color=colour, lw=width, ms=3 - 3 * width)
    ends = view.x[[0, -1]] if len(steps) else view.x + np.array([-1, 1]) * DAY
    if ends[0] - np.ptp(ends) <= last <= ends[1] + np.ptp(ends):
        ends = np.array([min(ends[0], last), max(ends[1], last)])
    scales.values_across(axes, ends, "date", box.width, has_margin=False, dial=view.dial)
    axes.set_xlim(*scales.coordinates(ends + np.array([-0.02, 0.02]) * np.ptp(ends), "date"))
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.08 * (high - low))
    scales.mark_future(axes, view.dial, "forecast")
    if view.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    make_readable(axes, partial(_stops, view))


def _stops(view: SeriesView) -> Stops:
    digits = wording.digits_for(view.predicted)

    def texts(line: Floats) -> list[str]:
        return [wording.percent(v) if view.is_share else wording.number(v, digits) for v in line]

    lines = {}
    for k, name in enumerate(view.names):
        lines[f"predicted {name}"] = texts(view.predicted[k])
        if view.actual is not None:
            lines[f"actual {name}"] = texts(view.actual[k])
    if band := view.band:
        lines[band.name] = list(map("{} to {}".format, texts(band.lower), texts(band.upper)))
    stops = []
    for k, x in enumerate(scales.coordinates(view.x, "date")):
        points = [(x, height) for height in view.predicted[:, k]]
        label = view.dial.label(round(view.x[k]))
        stops.append(Stop(points, label, [line[k] for line in lines.values()]))
    return Stops(stops, list(lines))
