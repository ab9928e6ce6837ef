"""A density or an intensity: a curve over its histogram, contours, or a grid of both."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet

from glasskern.presentation import wording
from glasskern.presentation.drawing import scales
from glasskern.presentation.drawing.canvas import EFFECT, LETTER, MUTED, WEIGHT, Box, Canvas, styled
from glasskern.presentation.views.densities import DensityView, Marginal, Side

_SHADES = ("#e6f0f8", "#bcd7ec", "#86b6dc", "#4a8fc6", "#14568c")
# In inches.
_LEFT, _BELOW, _MARGIN, _GAP, _LINE, _BAR = 0.95, 0.68, 0.2, 0.22, 0.18, 1.15


def density_figure(view: DensityView, *, titled: bool = True) -> Canvas:
    count = len(view.sides)
    side = max(1.6, 6 / count) * count
    width, height = {1: (6.0, 3.2), 2: (6.0, 4.2)}.get(count, (side, side))
    box = Box(_LEFT, _BELOW, width, height)
    top = _BELOW + height + _MARGIN
    heading = (0.35 + _LINE * len(view.key)) * titled
    with styled():
        canvas = Canvas(figsize=(_LEFT + width + _MARGIN, top + heading))
        if titled:
            title = wording.one_line(view.title, int((_LEFT + width) / (1.4 * LETTER)))
            canvas.write(_MARGIN, top + heading - 0.3, title, size=12)
            for place, line in enumerate(view.key[::-1]):
                canvas.write(_MARGIN, top + place * _LINE, line, color=MUTED)
        (_grid if count > 2 else _single)(canvas, box, view)
    return canvas


def _single(canvas: Canvas, box: Box, view: DensityView) -> None:
    (marginal,) = view.marginals.values()
    if len(view.sides) == 1:
        axes = _panel(canvas, box, marginal)
        _curve(axes, marginal)
        axes.set_ylabel(view.measure, color=MUTED)
        axes.yaxis.set_major_formatter(lambda height, _: wording.number(height))
        axes.grid(axis="y")
        return
    axes = _panel(canvas, box.inset(right=_BAR), marginal)
    legend = canvas.axes_in(box.inset(left=box.width - _BAR + _GAP, right=_BAR - _GAP - 0.14))
    bar = canvas.colorbar(_contours(axes, marginal), cax=legend)
    bar.set_ticks(list(marginal.levels), labels=[wording.number(h) for h in marginal.levels])
    bar.set_label(view.measure, color=MUTED, size=8)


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
