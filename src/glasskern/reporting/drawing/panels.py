"""One term in one box: which picture it gets, and where the parts go."""

from collections.abc import Sequence
from functools import partial

from glasskern.reporting import wording
from glasskern.reporting.drawing import scales, spots
from glasskern.reporting.drawing.canvas import (
    LETTER,
    MUTED,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
)
from glasskern.reporting.drawing.heat_maps import draw_heat_map
from glasskern.reporting.drawing.scales import Range
from glasskern.reporting.drawing.traces import draw_trace, trace_stops
from glasskern.reporting.views.overview import View
from glasskern.reporting.views.pairs import PairView
from glasskern.reporting.views.terms import Spot, TermView, Trace

# In inches.
ROW = 0.16
TICKS_BELOW = 0.42
_TICKS_LEFT = 0.55
_GAP = 0.12


def draw_panel(canvas: Canvas, box: Box, view: View, effects: Range) -> None:
    if isinstance(view, PairView):
        draw_heat_map(canvas, box, view, effects)
        return
    box = box.inset(bottom=TICKS_BELOW)
    if view.trace:
        _trace_panel(canvas, box.inset(left=_TICKS_LEFT), view, view.trace, effects)
    elif fits_side_by_side(view, box.width):
        _column_panel(canvas, box.inset(left=_TICKS_LEFT), view, effects)
    else:
        _row_panel(canvas, box, view, effects)


def fits_side_by_side(view: TermView, width: float) -> bool:
    every = view.levels + view.beside
    short = all(wording.display_width(spot.label) <= 14 for spot in view.levels)
    return short and _width(every) <= width - _TICKS_LEFT


def _trace_panel(canvas: Canvas, box: Box, view: TermView, trace: Trace, effects: Range) -> None:
    beside = list(view.beside)
    while len(beside) > 1 and _width(beside) > 0.6 * box.width:
        beside = spots.weightiest(beside, len(beside) - 1)
    if len(beside) < len(view.beside):
        _note(canvas, box, f"{len(view.beside) - len(beside)} more not shown")
    main = box.inset(right=_width(beside) + _GAP) if beside else box
    axes = canvas.axes_in(main)
    axes.set_label(view.title)
    scales.effects_upward(axes, effects, view.is_ratio)
    if view.is_baseline:  # A rate of 1 is nothing special.
        axes.lines[0].remove()
    span = trace.x if trace.is_stepped or view.dial.is_trend else trace.knots
    scales.values_across(axes, span, view.kind, main.width, not trace.is_stepped, view.dial)
    lines = draw_trace(axes, trace, view.kind, effects, view.dial)
    if view.dial.is_trend:
        scales.mark_future(axes, view.dial, "carried on")
    make_readable(axes, partial(trace_stops, view, trace))
    if view.has_own_key and not isinstance(canvas, PageCanvas):  # The page has a key as text.
        names = wording.told_apart(view.classes, 30)
        axes.legend(lines, names, fontsize=8, frameon=False, handlelength=1, labelspacing=0.2)
    if beside:
        side = canvas.axes_in(box.inset(left=main.width + _GAP))
        scales.effects_upward(side, effects, view.is_ratio, is_labelled=False)
        spots.draw_columns(side, beside, effects, whole=1)


def _column_panel(canvas: Canvas, box: Box, view: TermView, effects: Range) -> None:
    every = view.levels + view.beside
    axes = canvas.axes_in(box)
    axes.set_label(view.title)
    scales.effects_upward(axes, effects, view.is_ratio)
    spots.draw_columns(axes, every, effects, whole=max(spot.share for spot in every))


def _row_panel(canvas: Canvas, box: Box, view: TermView, effects: Range) -> None:
    room = round(box.height / ROW)
    beside = spots.weightiest(view.beside, max(room // 2, room - len(view.levels)))
    levels = spots.weightiest(view.levels, room - len(beside))
    if not view.has_own_order:
        levels.sort(key=lambda spot: -spot.effects[0])
    if len(levels) < len(view.levels):
        count = len(view.levels) + view.left_out
        _note(canvas, box, f"the {len(levels)} of {count:,} levels that matter most")
    elif len(beside) < len(view.beside):
        _note(canvas, box, f"{len(view.beside) - len(beside)} more not shown")
    shown = levels + beside
    longest = max(wording.display_width(spot.label) for spot in shown)
    letters = min(longest, int(0.45 * box.width / LETTER))
    box = box.inset(left=max(_TICKS_LEFT, letters * LETTER + _GAP))
    axes = canvas.axes_in(box)
    axes.set_label(view.title)
    scales.effects_across(axes, effects, box.width, view.is_ratio)
    spots.draw_rows(axes, shown, effects, letters)


def _width(row: Sequence[Spot]) -> float:
    """The inches that spots need side by side, with their labels and shares."""
    lines = [line for spot in row for line in spots.label_of(spot).splitlines()]
    return len(row) * (LETTER * max([4, *map(wording.display_width, lines)]) + 0.12)


def _note(canvas: Canvas, box: Box, text: str) -> None:
    x, y = box.x + box.width, box.y - TICKS_BELOW + 0.04
    canvas.write(x, y, text, ha="right", size=7.5, style="italic", color=MUTED)
