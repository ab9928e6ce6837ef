"""Whole figures: a grid of terms, one term close up, and a bare panel for the report."""

import math
from collections.abc import Sequence

from glasskern.reporting import wording
from glasskern.reporting.drawing import panels
from glasskern.reporting.drawing.canvas import (
    CLASSES,
    LETTER,
    MUTED,
    Box,
    Canvas,
    PageCanvas,
    styled,
)
from glasskern.reporting.drawing.scales import Range
from glasskern.reporting.views.overview import View, shared_ranges
from glasskern.reporting.views.pairs import PairView
from glasskern.reporting.views.terms import TermView

# In inches.
_CELL_WIDTH, _CELL_HEIGHT = 3.7, 2.65
_CAPTION, _TITLE, _MARGIN = 0.42, 0.36, 0.15
_LINE = 0.2


def grid(views: Sequence[View], caption: str, across: int | None = None) -> Canvas:
    if across is None:
        across = 2 if len(views) == 4 else max(min(len(views), 3), math.isqrt(len(views)))
    return _figure(views, caption, across, _CELL_WIDTH, _CELL_HEIGHT)


def close_up(view: View, caption: str) -> Canvas:
    width = 7.0
    return _figure([view], caption, 1, width, _TITLE + _height(view, width, 3.5, most_rows=40))


def bare_panel(view: View, effects: Range) -> PageCanvas:
    """With no title, and narrow enough for its labels to be read on a phone."""
    width = 4.0
    box = Box(0, 0, width, _height(view, width, 2.4, most_rows=20))
    with styled():
        canvas = PageCanvas(box.width + _MARGIN, box.height + _MARGIN)
        panels.draw_panel(canvas, box, view, effects)
    return canvas


def _figure(
    views: Sequence[View], caption: str, across: int, width: float, height: float
) -> Canvas:
    top = math.ceil(len(views) / across) * height + _MARGIN / 2
    key = _key(views, across * width - _MARGIN)
    above = top + _LINE * (key[-1][0] + 1)
    with styled():
        canvas = Canvas(figsize=(across * width + _MARGIN, above + _CAPTION))
        caption = wording.one_line(caption, int(across * width / (1.2 * LETTER)))
        canvas.write(_MARGIN, above + 0.1, caption, size=12)
        for line, x, text, colour in key:
            canvas.write(_MARGIN + x, above - 0.1 - line * _LINE, text, color=colour)
        for place, (view, effects) in enumerate(zip(views, shared_ranges(views), strict=True)):
            row, column = divmod(place, across)
            cell = Box(column * width, top - (row + 1) * height, width, height).inset(left=_MARGIN)
            _heading(canvas, cell, view)
            panels.draw_panel(canvas, cell.inset(top=_TITLE, right=_MARGIN / 2), view, effects)
    return canvas


def _key(views: Sequence[View], inches: float) -> list[tuple[int, float, str, str]]:
    """The line, indent, text and colour of each entry, in lines of so many inches."""
    terms = [view for view in views if isinstance(view, TermView)]
    sentences = {
        "Grey bars show where the training data lie.": bool(terms),
        "Shading is a 90% band.": any(view.has_bands for view in terms),
        "Grey cells have no training rows.": len(terms) < len(views),
    }
    entries = [(text, MUTED) for text, applies in sentences.items() if applies]
    classes = next((view.classes for view in terms if not view.has_own_key), ())
    for name, colour in zip(wording.told_apart(classes, 24), CLASSES, strict=False):
        entries.append((f"● {name}", colour))
    key, line, x = [], 0, 0.0
    for text, colour in entries:
        is_sentence = colour == MUTED
        length = LETTER * wording.display_width(text) * (0.92 if is_sentence else 1.1) + 0.2
        if x and (x + length > inches or colour == CLASSES[0]):
            line, x = line + 1, 0.0
        key.append((line, x, text, colour))
        x += length
    return key


def _heading(canvas: Canvas, cell: Box, view: View) -> None:
    y, remark = cell.y + cell.height - _TITLE + 0.1, wording.one_line(view.remark, 22)
    room = cell.width - LETTER * wording.display_width(remark)
    title = wording.one_line(view.title, int(room / (1.35 * LETTER)))
    canvas.write(cell.x, y, title, size=10, weight="bold")
    if remark:
        x = cell.x + cell.width - _MARGIN / 2
        canvas.write(x, y, remark, ha="right", style="italic", color=MUTED)


def _height(view: View, width: float, least: float, most_rows: int) -> float:
    """A list of levels makes its panel taller, up to a point."""
    if isinstance(view, PairView):
        return max(least, 0.62 * width)
    rows = min(len(view.levels + view.beside), most_rows)
    if view.trace or panels.fits_side_by_side(view, width):
        return least
    return max(least, rows * panels.ROW * (1.5 if view.classes else 1) + panels.TICKS_BELOW)
