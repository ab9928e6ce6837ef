"""A curve, with the weight of the data under it."""

import numpy as np
from matplotlib.axes import Axes

from glasskern.model.summaries import Histogram
from glasskern.presentation.drawing.canvas import CLASSES, WEIGHT
from glasskern.presentation.drawing.scales import BAND, Range, coordinates
from glasskern.presentation.views.slices import cell_edges
from glasskern.presentation.views.terms import Trace
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

# With so few knots, the column takes no values between them.
_FEW_KNOTS = 12
_BINS = 32


def draw_trace(axes: Axes, trace: Trace, kind: Kind, scale: Range) -> None:
    x, knots = coordinates(trace.x, kind), coordinates(trace.knots, kind)
    opacity = 0.2 if len(trace.effects) == 1 else 0.12
    for effects, reaches, colour in zip(trace.effects, trace.reaches, CLASSES, strict=False):
        axes.plot(x, effects, color=colour, linewidth=2, zorder=3)
        if np.isfinite(reaches).all():
            # A band is straight between knots, so only its corners need be drawn.
            corners = np.isin(trace.x, trace.knots)
            lower, upper = np.clip([effects - reaches, effects + reaches], *scale)[:, corners]
            axes.fill_between(x[corners], lower, upper, color=colour, alpha=opacity, linewidth=0)
        if len(knots) <= _FEW_KNOTS:
            marks = np.interp(trace.knots, trace.x, effects)
            axes.plot(knots, marks, "o", color=colour, markersize=4.5, zorder=3)
    draw_weights(axes, knots, trace.shares)


def draw_weights(axes: Axes, knots: Floats, shares: Floats) -> None:
    band = axes.get_xaxis_transform()
    if len(knots) <= _FEW_KNOTS:
        width = np.ptp(knots) / 20
        axes.bar(knots, _heights(shares), width, color=WEIGHT, transform=band)
    else:
        edges = np.linspace(knots[0], knots[-1], _BINS + 1)
        heights = _heights(_binned(knots, shares, edges))
        axes.stairs(heights, edges, fill=True, color=WEIGHT, linewidth=0, transform=band)


def _binned(knots: Floats, shares: Floats, edges: Floats) -> Floats:
    """Knots crowd where the rows do, so their weights show a density only in equal bins."""
    return Histogram(cell_edges(knots), shares).rebinned(edges)


def _heights(shares: Floats) -> Floats:
    return 0.9 * BAND * shares / (shares.max() or 1)
