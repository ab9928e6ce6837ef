"""A curve, with the weight of the data under it."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from glasskern.model.summaries import Histogram
from glasskern.presentation.dials import PLAIN, Dial
from glasskern.presentation.drawing.canvas import CLASSES, WEIGHT
from glasskern.presentation.drawing.scales import BAND, Range, coordinates
from glasskern.presentation.views.slices import cell_edges
from glasskern.presentation.views.terms import Trace
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

# With so few knots, the column takes no values between them.
_FEW_KNOTS = 12
_BINS = 32


def draw_trace(
    axes: Axes, trace: Trace, kind: Kind, scale: Range, dial: Dial = PLAIN
) -> list[Line2D]:
    """Returns its lines, for a key."""
    lines: list[Line2D] = []
    x, knots = coordinates(trace.x, kind), coordinates(trace.knots, kind)
    opacity = 0.2 if len(trace.effects) == 1 else 0.12
    for effects, reaches, colour in zip(trace.effects, trace.reaches, CLASSES, strict=False):
        style = "steps-post" if trace.is_stepped else "default"
        lines += axes.plot(x, effects, color=colour, linewidth=2, zorder=3, drawstyle=style)
        if np.isfinite(reaches[trace.x <= trace.knots[-1]]).all():
            # A band is straight between knots, so only its corners need be drawn.
            corners = np.isin(trace.x, trace.knots) | (trace.x > trace.knots[-1]) | trace.is_stepped
            lower, upper = np.clip([effects - reaches, effects + reaches], *scale)[:, corners]
            step: Literal["post"] | None = "post" if trace.is_stepped else None
            axes.fill_between(
                x[corners], lower, upper, step=step, color=colour, alpha=opacity, linewidth=0
            )
        if len(knots) <= _FEW_KNOTS and not trace.is_stepped:
            marks = np.interp(trace.knots, trace.x, effects)
            axes.plot(knots, marks, "o", color=colour, markersize=4.5, zorder=3)
    if trace.is_stepped:
        _draw_histogram(axes, Histogram(x, trace.shares))
    else:
        draw_weights(axes, knots, trace.shares, dial)
    return lines


def draw_weights(axes: Axes, knots: Floats, shares: Floats, dial: Dial = PLAIN) -> None:
    band = axes.get_xaxis_transform()
    if len(knots) <= _FEW_KNOTS and not dial.is_trend:  # A trend has rows between its few knots.
        width = np.ptp(knots) / 20
        axes.bar(knots, _heights(shares), width, color=WEIGHT, transform=band)
        return
    edges, shares = cell_edges(knots), shares.copy()
    if dial.period:  # Its two ends are one place.
        widths = np.diff(edges)[[0, -1]]
        shares[[0, -1]] = shares[[0, -1]].sum() * widths / widths.sum()
    _draw_histogram(axes, Histogram(edges, shares))


def _draw_histogram(axes: Axes, weights: Histogram) -> None:
    """Knots crowd where the rows do, so their weights show a density only in equal bins."""
    edges = np.linspace(weights.edges[0], weights.edges[-1], _BINS + 1)
    heights, band = _heights(weights.rebinned(edges)), axes.get_xaxis_transform()
    axes.stairs(heights, edges, fill=True, color=WEIGHT, linewidth=0, transform=band)


def _heights(shares: Floats) -> Floats:
    return 0.9 * BAND * shares / (shares.max() or 1)
