"""A figure as an element of an HTML page, with a ruler for each scale of its effects."""

import io
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import ScalarFormatter

from glasskern.reporting.drawing.canvas import Edge, PageCanvas, Span, styled
from glasskern.reporting.drawing.rulers import effect_ticks
from glasskern.reporting.views.effect_scales import EffectScale
from glasskern.runtime.values import Floats

# The browser draws the text, in any script. A fixed salt gives the same ids in every run.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "glasskern"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_POINTS_PER_INCH = 72
# In points: where a tick's label stands from its end of the grid line, and how it is anchored.
_LABELS = {"left": (-4, 3, "end"), "right": (4, 3, "start"), "bottom": (0, 14, "middle")}
# A hundredth of a point is far finer than any screen or printer, and a command needs no spaces.
_NEEDLESS_IN_PATH = re.compile(r"(?<=\.\d\d)\d+|\s+(?=[MLC])|(?<=[MLC])\s+")
# The page sets the font, and a turn by no angle does nothing.
_NEEDLESS_IN_TEXT = re.compile(r'font-family: [^;"]*;? ?| transform="rotate\(-?0 [^)]*\)"')


def page_style() -> AbstractContextManager[None]:
    return styled(_SETTINGS)


def inline_svg(canvas: PageCanvas, prefix: str, scales: Sequence[tuple[str, EffectScale]]) -> str:
    """Markup that scales with its container, and whose ids all start with `prefix`.

    Each of `scales` gets its own ticks and grid, under the CSS classes that it comes with.
    """
    text = io.StringIO()
    with page_style():
        plain = [_taken_over(a) for axes in canvas.axes for a in (axes.xaxis, axes.yaxis)]
        canvas.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    markup = text.getvalue()
    opening = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', markup)
    assert opening
    # Inside a page, matplotlib's style sheet would apply to all of it.
    body = re.sub(r"<style.*?</style>", "", markup[opening.end() :], count=1, flags=re.DOTALL)
    # Only tags are rewritten: a label, in which "<" is escaped, may well contain ` id="`.
    body = re.sub(r"<[^>]*>", lambda tag: _rewritten(tag[0], prefix), body)
    height, rulers = canvas.get_figheight(), []
    for classes, scale in scales:
        for ruler, span in canvas.rulers:
            has_grid = ruler.edge != "right"  # A colour bar has none.
            ticks = _ticks(span, height, *effect_ticks(ruler, scale), ruler.edge, has_grid)
            rulers.append(f'<g class="ruler {classes}">{ticks}</g>')
    body = re.sub(r"\s*\n\s*", " ", re.sub(r">\n\s*<", "><", body)).rstrip()
    return f'<svg {opening[1]} aria-hidden="true">{"".join([*rulers, *plain])}{body}'


def shares_of_canvas(axes: Axes, points: Any) -> Any:
    """Points of the axes, as shares of the picture's width and height from its top left corner."""
    x, y = (axes.transData - axes.figure.transFigure).transform(points).T
    frame = axes.get_position()
    return x.clip(frame.x0, frame.x1), 1 - y.clip(frame.y0, frame.y1)


def _rewritten(tag: str, prefix: str) -> str:
    if tag.startswith("<g id="):  # Nothing refers to a group.
        return re.sub(r' id="[^"]*"', "", tag, count=1)
    if tag.startswith("<text"):
        return _NEEDLESS_IN_TEXT.sub("", tag)
    if tag.startswith("<path"):
        tag = re.sub(r' d="[^"]*"', lambda path: _NEEDLESS_IN_PATH.sub("", path[0]), tag)
    return re.sub(r' id="|href="#|url\(#', lambda start: f"{start[0]}{prefix}-", tag)


def _taken_over(axis: Axis) -> str:
    """The markup of an axis of plain numbers, which matplotlib is then spared.

    Its ticks take it a third of a picture's time. Any axis with more to it is left alone.
    """
    formatter, has_grid = axis.get_major_formatter(), axis.get_tick_params().get("gridOn")
    if has_grid or not axis.get_visible() or axis.get_label_text():
        return ""
    if not isinstance(formatter, ScalarFormatter):
        return ""
    (low, high), ticks = sorted(axis.get_view_interval()), np.array(axis.get_majorticklocs())
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    labels = formatter.format_ticks(ticks.tolist())
    if formatter.get_offset():
        return ""
    axis.set_visible(False)
    edge: Edge = "bottom" if isinstance(axis, XAxis) else "left"
    height = cast(PageCanvas, axis.figure).get_figheight()
    return f'<g class="ruler plain">{_ticks(Span.of(axis), height, ticks, labels, edge, False)}</g>'


def _ticks(
    span: Span, height: float, ticks: Floats, labels: list[str], edge: Edge | None, has_grid: bool
) -> str:
    """`height` is the picture's, in inches. SVG counts in points, down from the top."""
    left, bottom, wide, high = (_POINTS_PER_INCH * inches for inches in span.box)
    bottom = _POINTS_PER_INCH * height - bottom
    (low, top), parts = span.limits, []
    for share, label in zip(((ticks - low) / (top - low)).tolist(), labels, strict=True):
        if edge == "bottom":
            x, y, line = left + share * wide, bottom, f"v{-high if has_grid else 3.5:.1f}"
        else:
            x, y, line = left + wide * (edge == "right"), bottom - share * high, f"h{wide:.1f}"
        if has_grid or edge == "bottom":
            parts.append(f'<path d="M{x:.1f} {y:.1f}{line}"/>')
        if edge:
            dx, dy, anchor = _LABELS[edge]
            place = f'x="{x + dx:.1f}" y="{y + dy:.1f}" text-anchor="{anchor}"'
            parts.append(f"<text {place}>{label}</text>")
    return "".join(parts)
