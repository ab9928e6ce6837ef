"""A figure as an element of an HTML page, with a ruler for each scale of its effects."""

import io
import re
from collections.abc import Sequence
from typing import Any, cast
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import ScalarFormatter

from glasskern.describing.effect_scales import EffectScale
from glasskern.reporting.drawing.axes import effect_ticks
from glasskern.reporting.drawing.canvas import Edge, PageCanvas, Span
from glasskern.runtime.values import Floats

PAGE_STYLE = {"svg.fonttype": "none"}
"""The browser draws the text, in any script."""

_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_POINTS_PER_INCH = 72
# In points: where a tick's label stands from its end of the grid line, and how it is anchored.
_LABELS = {"left": (-4, 3, "end"), "right": (4, 3, "start"), "bottom": (0, 14, "middle")}


def inline_svg(canvas: PageCanvas, name: str, scales: Sequence[tuple[str, EffectScale]]) -> str:
    """Markup that scales with its container. Call it within the page's style.

    Each of `scales` gets its own ticks and grid, under the CSS classes that it comes with.
    """
    plain = [_taken_over(axis) for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)]
    # Ids are then the same in every run, and differ from those of the page's other pictures.
    matplotlib.rcParams["svg.hashsalt"] = name
    file = io.BytesIO()
    canvas.savefig(file, format="svg", metadata=_NO_METADATA, transparent=True)
    root = ElementTree.fromstring(file.getvalue())
    root.remove(root[0])  # Matplotlib's style sheet, which would apply to the whole page.
    for element in root.iter():
        _slim(element)
    _ungroup(root)
    height, parts = canvas.get_figheight(), []
    for classes, scale in scales:
        for ruler, span in canvas.rulers:
            has_grid = ruler.edge != "right"  # A colour bar has none.
            ticks = _ticks(span, height, *effect_ticks(ruler, scale), ruler.edge, has_grid)
            parts.append(f'<g class="ruler {classes}">{ticks}</g>')
    parts += [*plain, *(ElementTree.tostring(each, "unicode") for each in root)]
    return f'<svg viewBox="{root.get("viewBox")}" aria-hidden="true">{"".join(parts)}</svg>'


def shares_of_canvas(axes: Axes, points: Any) -> Any:
    """Points of the axes, as shares of the picture's width and height from its top left corner."""
    x, y = (axes.transData - axes.figure.transFigure).transform(points).T
    frame = axes.get_position()
    return x.clip(frame.x0, frame.x1), 1 - y.clip(frame.y0, frame.y1)


def _slim(element: ElementTree.Element) -> None:
    """Leave out what a page does not need, such as namespaces, indents and most ids."""
    tag = element.tag = element.tag.rpartition("}")[2]
    own = element.attrib = {name.rpartition("}")[2]: text for name, text in element.items()}
    element.tail = None
    for name in own.keys() & {"x", "y"}:
        own[name] = re.sub(r"(\.\d\d)\d+$", r"\1", own[name])
    if tag == "text":  # The page sets the font, and a turn by no angle does nothing.
        rules = own["style"].split("; ")
        own["style"] = ";".join(rule for rule in rules if not rule.startswith("font-family"))
        if own.get("transform", "").startswith(("rotate(0 ", "rotate(-0 ")):
            del own["transform"]
        return
    element.text = None
    if "style" in own:
        own["style"] = own["style"].replace(": ", ":").replace("; ", ";")
    if tag in ("g", "image"):  # Nothing refers to these.
        own.pop("id", None)
    if "d" in own:  # A hundredth of a point is far finer than any screen or printer.
        words = (w[: w.index(".") + 3] if "." in w else w for w in own["d"].split())
        own["d"] = " ".join(words).replace(" L ", "L")


def _ungroup(parent: ElementTree.Element) -> None:
    """A group without attributes gives way to what it holds."""
    for child in parent:
        _ungroup(child)
    parts = (list(each) if each.tag == "g" and not each.attrib else [each] for each in parent)
    parent[:] = [each for own in parts for each in own]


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
