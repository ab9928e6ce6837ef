"""A figure as an element of an HTML page, with a ruler for each scale of its effects."""

import io
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import ScalarFormatter

from glasskern.presentation.drawing.canvas import Edge, PageCanvas, Ruler, styled
from glasskern.presentation.drawing.rulers import effect_ticks
from glasskern.presentation.views.effect_scales import EffectScale
from glasskern.runtime.values import Floats

# The browser draws the text, in any script. A fixed salt gives the same ids in every run.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "glasskern"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_POINTS_PER_INCH = 72
# In points: where a tick's label stands from its end of the grid line, and how it is anchored.
_LABELS = {"left": (-4, 3, "end"), "right": (4, 3, "start"), "bottom": (0, 14, "middle")}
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
        plain = [_taken_over(a) for axes in canvas.axes for a in (axes.xaxis, axes.yaxis)]
        canvas.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    markup = text.getvalue()
    opening = re.search(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', markup)
    assert opening
    # Inside a page, matplotlib's style sheet would apply to all of it.
    body = re.sub(r"<style.*?</style>", "", markup[opening.end() :], count=1, flags=re.DOTALL)
    # Only tags are rewritten: a label, in which "<" is escaped, may well contain ` id="`.
    body = re.sub(r"<[^>]*>", lambda tag: _rewritten(tag[0], prefix), body)
    rulers = [
        f'<g class="ruler {classes}">{_ruler(ruler, scale)}</g>'
        for classes, scale in scales
        for ruler in canvas.rulers
    ]
    body = re.sub(r"\s*\n\s*", " ", body).rstrip()
    return f'<svg {opening[1]} aria-hidden="true">{"".join([*rulers, *plain])}{body}'


def shares_of_canvas(axes: Axes, points: Any) -> Any:
    """Points of the axes, as shares of the picture's width and height from its top left corner."""
    x, y = (axes.transData - axes.figure.transFigure).transform(points).T
    frame = axes.get_position()
    return x.clip(frame.x0, frame.x1), 1 - y.clip(frame.y0, frame.y1)


def _rewritten(tag: str, prefix: str) -> str:
    if tag.startswith("<path"):
        tag = re.sub(r' d="[^"]*"', lambda path: _EXTRA_DIGITS.sub("", path[0]), tag)
    return re.sub(r' id="|href="#|url\(#', lambda start: f"{start[0]}{prefix}-", tag)


def _ruler(ruler: Ruler, scale: EffectScale) -> str:
    """A colour bar has labels at its right, and no grid."""
    ticks, labels = effect_ticks(ruler, scale)
    return _ticks(ruler.axis, ticks, labels, ruler.side, has_grid=ruler.side != "right")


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
    side: Edge = "bottom" if isinstance(axis, XAxis) else "left"
    return f'<g class="ruler">{_ticks(axis, ticks, labels, side, has_grid=False)}</g>'


def _ticks(axis: Axis, ticks: Floats, labels: list[str], side: Edge | None, has_grid: bool) -> str:
    axes: Any = axis.axes
    width, height = _POINTS_PER_INCH * axes.figure.get_size_inches()
    edges = axes.get_ylim() if side == "bottom" else axes.get_xlim()
    lines = []
    for edge in edges[::-1] if side == "right" else edges:
        points = np.column_stack([np.full(len(ticks), edge), ticks])
        x, y = shares_of_canvas(axes, points[:, ::-1] if side == "bottom" else points)
        lines += [width * x, height * y]
    parts = []
    for label, x, y, far_x, far_y in zip(labels, *lines, strict=True):
        if has_grid:
            parts.append(f'<path d="M{x:.1f} {y:.1f}L{far_x:.1f} {far_y:.1f}"/>')
        elif side == "bottom":
            parts.append(f'<path class="tick" d="M{x:.1f} {y:.1f}v3.5"/>')
        if side:
            dx, dy, anchor = _LABELS[side]
            place = f'x="{x + dx:.1f}" y="{y + dy:.1f}" text-anchor="{anchor}"'
            parts.append(f"<text {place}>{label}</text>")
    return "".join(parts)
