"""Whole figures: a grid of terms, one term close up, and a bare panel for the report."""

import math

from glasskern.outputs import wording
from glasskern.outputs.drawing import panels
from glasskern.outputs.drawing.canvas import LETTER, MUTED, Box, Canvas, styled
from glasskern.outputs.drawing.scales import Range
from glasskern.outputs.views import TermView, effect_range

# In inches.
_CELL_WIDTH, _CELL_HEIGHT = 3.7, 2.65
_CAPTION, _TITLE, _MARGIN = 0.62, 0.36, 0.15


def grid(views: list[TermView], caption: str) -> Canvas:
    across = max(min(len(views), 3), math.isqrt(len(views)))
    if len(views) == 4:
        across = 2
    return _figure(views, caption, across, _CELL_WIDTH, _CELL_HEIGHT)


def close_up(view: TermView, caption: str) -> Canvas:
    width = 7.0
    return _figure([view], caption, 1, width, _TITLE + _height(view, width, 3.5, most_rows=40))


def bare_panel(view: TermView, effects: Range) -> Canvas:
    """With no title, and narrow enough for its labels to be read on a phone."""
    width = 4.0
    box = Box(0, 0, width, _height(view, width, 2.4, most_rows=20))
    with styled():
        canvas = Canvas(figsize=(box.width + _MARGIN, box.height + _MARGIN))
        panels.draw_panel(canvas, box, view, effects)
    return canvas


def _figure(
    views: list[TermView], caption: str, across: int, width: float, height: float
) -> Canvas:
    effects = effect_range(views)
    top = math.ceil(len(views) / across) * height + _MARGIN / 2
    with styled():
        canvas = Canvas(figsize=(across * width + _MARGIN, top + _CAPTION))
        caption = wording.one_line(caption, int(across * width / (1.4 * LETTER)))
        canvas.write(_MARGIN, top + 0.3, caption, size=12)
        key = "Grey bars show where the training rows lie."
        canvas.write(_MARGIN, top + 0.1, key, color=MUTED)
        for place, view in enumerate(views):
            row, column = divmod(place, across)
            cell = Box(column * width, top - (row + 1) * height, width, height).inset(left=_MARGIN)
            title = wording.one_line(view.title, int(cell.width / (1.35 * LETTER)))
            canvas.write(cell.x, cell.y + height - _TITLE + 0.1, title, size=10, weight="bold")
            panels.draw_panel(canvas, cell.inset(top=_TITLE, right=_MARGIN / 2), view, effects)
    return canvas


def _height(view: TermView, width: float, least: float, most_rows: int) -> float:
    """A list of levels makes its panel taller, up to a point."""
    rows = min(len(view.levels + view.beside), most_rows)
    if view.trace or panels.fits_side_by_side(view, width):
        return least
    return max(least, rows * panels.ROW + panels.TICKS_BELOW)
