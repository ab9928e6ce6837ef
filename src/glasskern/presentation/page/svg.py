"""A figure as an element of an HTML page, with a ruler for each scale of its effects."""

import io
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from matplotlib.axes import Axes

from glasskern.presentation.drawing.canvas import PageCanvas, Ruler, styled
from glasskern.presentation.drawing.rulers import effect_ticks
from glasskern.presentation.views.effect_scales import EffectScale

# The browser draws the text, in any script. A fixed salt gives the same ids in every run.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "glasskern"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_POINTS_PER_INCH = 72
# In points: where a tick's label stands from its end of the grid line, and how it is anchored.
_LABELS = {"left": (-4, 3, "end"), "right": (4, 3, "start"), "bottom": (0, 13, "middle")}
# A hundredth of a point is far finer than any screen or printer.
_EXTRA_DIGITS = re.compile(r"(?<=\.\d\d)\d+")


def page_style() -> AbstractContextManager[None]:
    return styled(_SETTINGS)


def inline_svg(canvas: PageCanvas, prefix: str, scales: Sequence[tuple[str, EffectScale]]) -> str:
    """Markup that scales with its container, and whose ids all start with `prefix`.

    Each of `scales` gets its own ticks and grid, under the CSS classes that it comes with.
    """
    text = io.StringIO()
    with page_style():
        canvas.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    markup = text.getvalue()
    opening = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', markup)
    assert opening
    # Inside a page, matplotlib's style sheet would apply to all of it.
    body = re.sub(r"<style.*?</style>", "", markup[opening.end() :], count=1, flags=re.DOTALL)
    # Only tags are rewritten: a label, in which "<" is escaped, may well contain ` id="`.
    body = re.sub(r"<[^>]*>", lambda tag: _rewritten(tag[0], prefix), body)
    rulers = [
        f'<g class="ruler {classes}">{_ruler(canvas, ruler, scale)}</g>'
        for classes, scale in scales
        for ruler in canvas.rulers
    ]
    body = re.sub(r"\s*\n\s*", " ", body).rstrip()
    return f'<svg {opening[1]} aria-hidden="true">{"".join(rulers)}{body}'


def shares_of_canvas(axes: Axes, points: Any) -> Any:
    """Points of the axes, as shares of the picture's width and height from its top left corner."""
    x, y = (axes.transData - axes.figure.transFigure).transform(points).T
    frame = axes.get_position()
    return x.clip(frame.x0, frame.x1), 1 - y.clip(frame.y0, frame.y1)


def _rewritten(tag: str, prefix: str) -> str:
    if tag.startswith("<path"):
        tag = re.sub(r' d="[^"]*"', lambda path: _EXTRA_DIGITS.sub("", path[0]), tag)
    return re.sub(r' id="|href="#|url\(#', lambda start: f"{start[0]}{prefix}-", tag)


def _ruler(canvas: PageCanvas, ruler: Ruler, scale: EffectScale) -> str:
    """A colour bar has labels at its right, and no grid."""
    axes: Any = ruler.axis.axes
    width, height = _POINTS_PER_INCH * canvas.get_size_inches()
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    parts = []
    for effect, label in zip(*effect_ticks(ruler, scale), strict=True):
        ends = [(left, effect), (right, effect)]
        if ruler.side == "bottom":
            ends = [(effect, bottom), (effect, top)]
        x, y = shares_of_canvas(axes, ends[::-1] if ruler.side == "right" else ends)
        x, y = width * x, height * y
        if ruler.side != "right":
            parts.append(f'<path d="M{x[0]:.1f} {y[0]:.1f}L{x[1]:.1f} {y[1]:.1f}"/>')
        if ruler.side:
            dx, dy, anchor = _LABELS[ruler.side]
            place = f'x="{x[0] + dx:.1f}" y="{y[0] + dy:.1f}" text-anchor="{anchor}"'
            parts.append(f"<text {place}>{label}</text>")
    return "".join(parts)
