"""A curve, with the weight of the data under it."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from glasskern.model.summaries import Histogram
from glasskern.reporting.dials import PLAIN, Dial
from glasskern.reporting.drawing.canvas import CLASSES, WEIGHT
from glasskern.reporting.drawing.scales import BAND, Range, coordinates
from glasskern.reporting.views.stops import (
    Stop,
    Stops,
    as_stops,
    knot_cells,
    of_rows,
    place_labels,
    pooling,
    round_places,
)
from glasskern.reporting.views.term_tables import table_lines
from glasskern.reporting.views.terms import TermView, Trace
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

# With so few knots, the column takes no values between them.
_FEW_KNOTS = 12
_BINS = 32
MOST_STOPS = 64
# Each day of a year may have its own effect, such as that of a holiday.
_MOST_IN_CYCLE = 400


def draw_trace(
    axes: Axes, trace: Trace, kind: Kind, scale: Range, dial: Dial = PLAIN
) -> list[Line2D]:
    """Returns its lines, for a key."""
    lines: list[Line2D] = []
    x, knots = coordinates(trace.x, kind), coordinates(trace.knots, kind)
    opacity = 0.2 if len(trace.effects) == 1 else 0.12
    bands = trace.bands.swapaxes(0, 1)
    for effects, band, colour in zip(trace.effects, bands, CLASSES, strict=False):
        style = "steps-post" if trace.is_stepped else "default"
        lines += axes.plot(x, effects, color=colour, linewidth=2, zorder=3, drawstyle=style)
        if np.isfinite(band[:, trace.x <= trace.knots[-1]]).all():
            # Between close knots a band is all but straight, so only its corners need be drawn.
            corners = np.isin(trace.x, trace.knots) | (trace.x > trace.knots[-1])
            corners |= trace.is_stepped or len(knots) <= _FEW_KNOTS
            lower, upper = np.clip(band, *scale)[:, corners]
            step: Literal["post"] | None = "post" if trace.is_stepped else None
            axes.fill_between(
                x[corners], lower, upper, step=step, color=colour, alpha=opacity, linewidth=0
            )
        if len(knots) <= _FEW_KNOTS and not trace.is_stepped:
            marks = np.interp(trace.knots, trace.x, effects)
            axes.plot(knots, marks, "o", color=colour, markersize=4.5, zorder=3)
    if trace.is_stepped:
        _draw_histogram(axes, Histogram(trace.x, trace.shares), kind)
    else:
        draw_weights(axes, trace.knots, kind, trace.shares, dial)
    return lines


def trace_stops(view: TermView, trace: Trace) -> Stops:
    """The middle of each step, or else round values."""
    if trace.is_stepped:
        lines = [line for line in table_lines(view) if line.kind == "value"]
        named = dict(zip(view.knots, (line.label for line in lines), strict=False))
        labels = [named[knot] for knot in trace.knots if knot in named]
        steps = slice(len(labels))
        places, shares = ((trace.x[1:] + trace.x[:-1]) / 2)[steps], trace.shares[steps]
        effects, (lower, upper) = trace.effects[:, steps], trace.bands[:, :, steps]
    else:
        places = as_stops(_places(view, trace), view.dial)
        labels = place_labels(places, view.kind, view.dial)
        shares = pooling(trace.knots, trace.shares, places, view.dial) @ trace.shares
        effects, lower, upper = (
            np.array([np.interp(places, trace.x, line) for line in lines])
            for lines in (trace.effects, *trace.bands)
        )
    ends = np.stack([lower.T, upper.T], axis=-1)
    found = zip(coordinates(places, view.kind), labels, effects.T, ends, shares, strict=True)
    codes = {spot.label for spot in view.beside}  # A special code is not on the curve.
    return Stops(
        [
            Stop([(x, y) for y in heights], label, heights.tolist(), bands.tolist(), of_rows(share))
            for x, label, heights, bands, share in found
            if label not in codes
        ]
    )


def _places(view: TermView, trace: Trace) -> Floats:
    if len(trace.x) <= MOST_STOPS:  # A pair's lines are known only at their own round values.
        return trace.x
    span = np.union1d(trace.knots, trace.x[[0, -1]])
    most = _MOST_IN_CYCLE if view.dial.cycle else MOST_STOPS
    return round_places(span, view.kind, view.dial, most)


def draw_weights(axes: Axes, knots: Floats, kind: Kind, shares: Floats, dial: Dial = PLAIN) -> None:
    if len(knots) <= _FEW_KNOTS and not dial.is_trend:  # A trend has rows between its few knots.
        x, band = coordinates(knots, kind), axes.get_xaxis_transform()
        axes.bar(x, _heights(shares), np.ptp(x) / 20, color=WEIGHT, transform=band)
        return
    cells, shares = knot_cells(knots, shares, dial), shares.copy()
    if dial.period:  # Its two ends are one place.
        widths = np.ptp(cells, axis=0)[[0, -1]]
        shares[[0, -1]] = shares[[0, -1]].sum() * widths / widths.sum()
    with_voids = np.insert(shares, range(1, len(shares)), 0)  # Around a pile, cells do not touch.
    _draw_histogram(axes, Histogram(cells.T.ravel(), with_voids), kind)


def _draw_histogram(axes: Axes, weights: Histogram, kind: Kind) -> None:
    """Knots crowd where the rows do, so their weights show a density only in equal bins."""
    edges = np.linspace(weights.edges[0], weights.edges[-1], _BINS + 1)
    heights, band = _heights(weights.rebinned(edges)), axes.get_xaxis_transform()
    x = coordinates(edges, kind)
    axes.stairs(heights, x, fill=True, color=WEIGHT, linewidth=0, transform=band)


def _heights(shares: Floats) -> Floats:
    return 0.9 * BAND * shares / (shares.max() or 1)
