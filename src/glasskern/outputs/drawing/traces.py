"""A curve, with the weight of the data under it."""

import numpy as np
from matplotlib.axes import Axes

from glasskern.outputs.drawing.canvas import EFFECT, WEIGHT
from glasskern.outputs.drawing.scales import BAND, coordinates
from glasskern.outputs.views import Trace
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

# With so few knots, the column takes no values between them.
_FEW_KNOTS = 12
_BINS = 32


def draw_trace(axes: Axes, trace: Trace, kind: Kind) -> None:
    axes.plot(coordinates(trace.x, kind), trace.effects, color=EFFECT, linewidth=2, zorder=3)
    knots, band = coordinates(trace.knots, kind), axes.get_xaxis_transform()
    if len(knots) <= _FEW_KNOTS:
        effects = np.interp(trace.knots, trace.x, trace.effects)
        axes.plot(knots, effects, "o", color=EFFECT, markersize=4.5, zorder=3)
        width = np.ptp(knots) / 20
        axes.bar(knots, _heights(trace.shares), width, color=WEIGHT, transform=band)
    else:
        edges = np.linspace(knots[0], knots[-1], _BINS + 1)
        heights = _heights(_binned(knots, trace.shares, edges))
        axes.stairs(heights, edges, fill=True, color=WEIGHT, linewidth=0, transform=band)


def _binned(knots: Floats, shares: Floats, edges: Floats) -> Floats:
    """Knots crowd where the rows do, so their weights show a density only in equal bins."""
    borders = np.r_[knots[0], (knots[1:] + knots[:-1]) / 2, knots[-1]]
    return np.diff(np.interp(edges, borders, np.r_[0, np.cumsum(shares)]))


def _heights(shares: Floats) -> Floats:
    return 0.9 * BAND * shares / (shares.max() or 1)
