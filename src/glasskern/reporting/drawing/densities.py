"""A density or an intensity: a curve over its histogram, contours, or a grid of both."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet
from scipy.interpolate import interpn

from glasskern.model.summaries import Histogram
from glasskern.reporting import wording
from glasskern.reporting.dials import PLAIN
from glasskern.reporting.drawing import scales
from glasskern.reporting.drawing.canvas import (
    EFFECT,
    LETTER,
    MUTED,
    WEIGHT,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
    styled,
)
from glasskern.reporting.drawing.traces import MOST_STOPS
from glasskern.reporting.views.densities import DensityView, Marginal, Side
from glasskern.reporting.views.stops import (
    Stop,
    Stops,
    cell_edges,
    of_rows,
    place_labels,
    round_places,
)

_SHADES = ("#e6f0f8", "#bcd7ec", "#86b6dc", "#4a8fc6", "#14568c")
_STOPS_PER_SIDE = 14
# In inches.
_LEFT, _BELOW, _MARGIN, _GAP, _LINE, _BAR = 0.95, 0.68, 0.2, 0.22, 0.18, 1.15


def density_figure(view: DensityView) -> Canvas:
    count = len(view.sides)
    side = max(1.6, 6 / count) * count
    width, height = {1: (6.0, 3.2), 2: (6.0, 4.2)}.get(count, (side, side))
    box = Box(_LEFT, _BELOW, width, height)
    top = _BELOW + height + _MARGIN
    heading = 0.35 + _LINE * len(view.key)
    with styled():
        canvas = Canvas(figsize=(_LEFT + width + _MARGIN, top + heading))
        title = wording.one_line(view.title, int((_LEFT + width) / (1.4 * LETTER)))
        canvas.write(_MARGIN, top + heading - 0.3, title, size=12)
        for place, line in enumerate(view.key[::-1]):
            canvas.write(_MARGIN, top + place * _LINE, line, color=MUTED)
        (_grid if count > 2 else _single)(canvas, box, view)
    return canvas


def bare_marginal(marginal: Marginal, measure: str) -> PageCanvas:
    """Narrow enough for a phone. Contours need no key, as their heights can be read off."""
    with styled():
        canvas = PageCanvas(4.15, 2.6 if len(marginal.sides) == 1 else 3.3)
        box = Box(0, 0, *canvas.get_size_inches()).inset(0.85, 0.5, _MARGIN, _MARGIN)
        axes = _panel(canvas, box, marginal)
        if len(marginal.sides) == 1:
            _measured_curve(axes, marginal, wording.one_line(measure, 28))
        else:
            _contours(axes, marginal)
        make_readable(axes, partial(_stops, marginal, measure))
    return canvas


def _stops(marginal: Marginal, measure: str) -> Stops:
    """At round values, between which the heights of the grid are joined by straight lines."""
    sides, is_curve = marginal.sides, len(marginal.sides) == 1
    most = MOST_STOPS if is_curve else _STOPS_PER_SIDE
    places = [
        round_places(np.linspace(side.ends[0], side.ends[1], 2 * most), side.kind, PLAIN, most)
        for side in sides
    ]
    named = [
        [f"{side.title} {label}" for label in place_labels(own, side.kind, PLAIN)]
        for side, own in zip(sides, places, strict=True)
    ]
    mesh = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1)
    heights = interpn(marginal.grids, marginal.heights, mesh, bounds_error=False, fill_value=None)
    shares = np.full(len(places[0]), np.nan)
    if marginal.bars:
        bars, edges = marginal.bars
        masses = np.nan_to_num(bars * np.diff(edges))
        shares = Histogram(edges, masses / masses.sum()).rebinned(cell_edges(places[0]))
    stops = []
    for cell in np.ndindex(heights.shape):
        at = [scales.coordinates(x, side.kind) for x, side in zip(mesh[cell], sides, strict=True)]
        point = float(at[0]), float(heights[cell] if is_curve else at[1])
        label = ", ".join(own[k] for own, k in zip(named, cell, strict=True))
        rows = of_rows(shares[cell[0]]) if marginal.bars else ""
        stops.append(Stop([point], label, [wording.number(heights[cell])], rows=rows))
    return Stops(stops, [measure], "x" if is_curve else "both")


def _measured_curve(axes: Axes, marginal: Marginal, measure: str) -> None:
    _curve(axes, marginal)
    axes.set_ylabel(measure, color=MUTED)
    axes.yaxis.set_major_formatter(lambda height, _: wording.number(height))
    axes.grid(axis="y")


def _single(canvas: Canvas, box: Box, view: DensityView) -> None:
    (marginal,) = view.marginals.values()
    if len(view.sides) == 1:
        _measured_curve(_panel(canvas, box, marginal), marginal, view.measure(marginal))
        return
    axes = _panel(canvas, box.inset(right=_BAR), marginal)
    legend = canvas.axes_in(box.inset(left=box.width - _BAR + _GAP, right=_BAR - _GAP - 0.14))
    bar = canvas.colorbar(_contours(axes, marginal), cax=legend)
    bar.set_ticks(list(marginal.levels), labels=[wording.number(h) for h in marginal.levels])
    bar.set_label(view.measure(marginal), color=MUTED, size=8)


def _grid(canvas: Canvas, box: Box, view: DensityView) -> None:
    count = len(view.sides)
    step = (box.width + _GAP) / count
    for places, marginal in view.marginals.items():
        column, row = places[0], places[-1]
        cell = Box(box.x + column * step, box.y + (count - 1 - row) * step, step, step)
        axes = _panel(canvas, cell.inset(right=_GAP, top=_GAP), marginal)
        if row == column:
            _curve(axes, marginal)
            axes.set_yticks([])
        else:
            _contours(axes, marginal)
        if row < count - 1:
            axes.tick_params(labelbottom=False)
            axes.xaxis.offsetText.set_visible(False)
            axes.set_xlabel("")
        if column > 0:
            axes.tick_params(labelleft=False)
            axes.yaxis.offsetText.set_visible(False)
            axes.set_ylabel("")
        elif row == 0:
            axes.set_ylabel(_name(view.sides[0], step - _GAP), weight="bold")


def _panel(canvas: Canvas, box: Box, marginal: Marginal) -> Axes:
    axes = canvas.axes_in(box)
    axes.set_label(" & ".join(side.title for side in marginal.sides))
    directions = (("x", axes.xaxis, box.width), ("y", axes.yaxis, box.height))
    for side, (letter, axis, inches) in zip(marginal.sides, directions, strict=False):
        scales.value_ticks(axis, side.ends, side.kind, inches)
        axes.set(**{f"{letter}lim": scales.coordinates(side.ends, side.kind)})
        axis.set_label_text(_name(side, inches), weight="bold")
    return axes


def _name(side: Side, inches: float) -> str:
    return wording.one_line(side.title, int(inches / (1.15 * LETTER)))


def _curve(axes: Axes, marginal: Marginal) -> None:
    kind, peak = marginal.sides[0].kind, marginal.heights.max()
    if marginal.bars:
        heights, edges = marginal.bars
        axes.stairs(heights, scales.coordinates(edges, kind), fill=True, color=WEIGHT, linewidth=0)
        peak = max(peak, min(heights.max(), 3 * peak))  # One tall bar must not flatten the curve.
    x = scales.coordinates(marginal.grids[0], kind)
    axes.plot(x, marginal.heights, color=EFFECT, linewidth=2)
    axes.set_ylim(0, 1.06 * peak or 1)


def _contours(axes: Axes, marginal: Marginal) -> QuadContourSet:
    x, y = map(scales.coordinates, marginal.grids, [side.kind for side in marginal.sides])
    levels = marginal.levels
    axes.spines[:].set_visible(True)
    axes.tick_params(axis="y", length=3.5, color=WEIGHT)
    heights = np.transpose(marginal.heights)
    return axes.contourf(x, y, heights, levels, colors=_SHADES[1 - len(levels) :])
