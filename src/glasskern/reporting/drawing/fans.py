"""A fan chart: nested bands along a column, or nested boxes at each of its levels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from glasskern.reporting import wording
from glasskern.reporting.drawing import scales
from glasskern.reporting.drawing.canvas import LETTER, MUTED, WEIGHT, Box, Canvas, make_readable
from glasskern.reporting.drawing.scales import BAND, Range
from glasskern.reporting.drawing.traces import MOST_STOPS, draw_weights
from glasskern.reporting.views.fans import FanView
from glasskern.reporting.views.stops import (
    Stop,
    Stops,
    as_stops,
    of_rows,
    place_labels,
    pooling,
    round_places,
)
from glasskern.runtime.values import Floats

SHADES = ("#cfe2f2", "#9cc4e4", "#6fa8d5", "#4a8fc6")
MIDDLE = "#0f4573"
# In inches.
_LEFT, _BELOW = 0.65, 0.42


def fan_range(views: list[FanView]) -> Range:
    heights = np.concatenate([view.lines.ravel() for view in views])
    low, high = heights.min(), heights.max()
    margin = max(0.05 * (high - low), 1e-6 * abs(high)) or 1.0
    return float(low - margin), float(high + margin)


def draw_fan(canvas: Canvas, box: Box, view: FanView, heights: Range) -> Axes:
    longest = max(map(wording.display_width, view.labels), default=0)
    is_slanted = 0.9 * longest * LETTER * len(view.labels) > box.width - _LEFT
    box = box.inset(left=_LEFT, bottom=_BELOW + 0.5 * is_slanted)
    axes = canvas.axes_in(box)
    axes.set_label(view.title)
    low, high = heights
    scales.value_ticks(axes.yaxis, np.array(heights), "number", 1.5 * box.height)
    axes.set_ylim(low, high)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    axes.set_ylim(low - (high - low) * BAND / (1 - BAND), high)
    axes.grid(axis="y")
    if view.labels:
        _boxes(axes, view, is_slanted)
        return axes
    span = np.union1d(view.knots, view.x) if view.dial.is_trend else view.knots
    scales.values_across(axes, span, view.kind, box.width, dial=view.dial)
    if view.dial.is_trend:
        scales.mark_future(axes, view.dial, "forecast")
    x = scales.coordinates(view.x, view.kind)
    for band, shade in zip(view.bands, SHADES, strict=False):
        axes.fill_between(x, band.lower, band.upper, color=shade, linewidth=0, label=band.name)
    axes.plot(
        x, view.middle, color=MIDDLE, linewidth=1 if view.dial.span else 2, label=view.middle_name
    )
    draw_weights(axes, view.knots, view.kind, view.shares, view.dial)
    make_readable(axes, partial(_stops_along, view))
    return axes


def _stops_along(view: FanView) -> Stops:
    """At round values; but at its own points where those are means over periods."""
    places = view.x.round()
    if not view.dial.span:
        places = round_places(view.knots, view.kind, view.dial, MOST_STOPS)
        places = as_stops(places, view.dial, view.special)
    lines = np.array([np.interp(places, view.x, line) for line in view.lines])
    labels = place_labels(places, view.kind, view.dial)
    shares = pooling(view.knots, view.shares, places, view.dial) @ view.shares
    return _stops(view, scales.coordinates(places, view.kind), labels, lines, shares)


def _stops(view: FanView, x: Floats, labels: Sequence[str], lines: Floats, shares: Floats) -> Stops:
    """`lines` is as the view's own: the middle, and then the two ends of each band."""
    stops, digits = [], wording.digits_for(lines)
    for at, label, heights, share in zip(x, labels, lines.T, shares, strict=True):
        middle, *ends = (wording.number(height, digits) for height in heights)
        bands = [f"{low} to {high}" for low, high in zip(ends[::2], ends[1::2], strict=True)]
        stops.append(Stop([(at, heights[0])], label, [middle, *bands], rows=of_rows(share)))
    return Stops(stops, [view.middle_name, *(band.name for band in view.bands)])


def _boxes(axes: Axes, view: FanView, is_slanted: bool) -> None:
    order = np.arange(len(view.x))
    if not view.has_own_order:
        order = np.argsort(view.middle, kind="stable")
    places = np.argsort(order)
    for band, shade in zip(view.bands, SHADES, strict=False):
        axes.bar(places, band.upper - band.lower, 0.6, band.lower, color=shade, label=band.name)
    axes.hlines(view.middle, places - 0.3, places + 0.3, MIDDLE, lw=2, label=view.middle_name)
    weights = 0.9 * BAND * view.shares / view.shares.max()
    axes.bar(places, weights, 0.6, color=WEIGHT, transform=axes.get_xaxis_transform())
    labels, x = [view.labels[k] for k in order], np.arange(len(order), dtype=float)
    axes.set_xticks(x, wording.told_apart(labels, 16 if is_slanted else 80))
    make_readable(axes, partial(_stops, view, x, labels, view.lines[:, order], view.shares[order]))
    if is_slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor", size=8)
    axes.set_xlim(-0.6, len(order) - 0.4)
    if view.left_out:
        note = f"the {len(order)} commonest of {len(order) + view.left_out:,} levels"
        axes.text(0.01, 0.96, note, transform=axes.transAxes, size=7.5, style="italic", color=MUTED)
