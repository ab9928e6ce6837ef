"""A column's term as the lines of a table: its leading levels, or points along its whole curve."""

import re
from dataclasses import replace

import numpy as np

from glasskern.functions.axes import NumberAxis, node_weights
from glasskern.reporting import wording
from glasskern.reporting.views.stops import as_asked, step_labels
from glasskern.reporting.views.terms import Spot, TermView, in_view
from glasskern.runtime.values import Floats, Ints

# A curve with no more knots lists them all. A longer one starts from as many, evenly spread.
_EVEN_LINES = 25
# What a picture would not show either: this share of the effects' range.
_UNSEEN = 0.01
# Rounding a knot by this share of the way to its neighbour hardly moves its effect's last digit.
_ROUNDING = 0.001


def table_lines(view: TermView) -> list[Spot]:
    """Far values are lines of the curve, so the picture's summary of them is left out."""
    beside = [spot for spot in view.beside if spot.kind != "far"]
    return [*(_curve_lines(view) if view.at_knots else view.levels), *_carried_on(view), *beside]


def _carried_on(view: TermView) -> list[Spot]:
    """Where a trend's picture ends."""
    if not (view.dial.is_trend and (trace := view.trace)):
        return []
    label = f"{view.dial.label(trace.x[-1])} (carried on)"
    return [Spot(label, "value", trace.effects[:, -1], trace.reaches[:, -1], 0.0)]


def _curve_lines(view: TermView) -> list[Spot]:
    knots, spots = np.array(view.knots), view.at_knots
    shares = np.array([spot.share for spot in spots])
    is_stepped = view.trace and view.trace.is_stepped
    shown = as_asked(knots) if is_stepped else knots
    listed = np.arange(len(knots)) if is_stepped else _telling_knots(knots, spots, shares)
    pooled = node_weights(NumberAxis(knots[listed]), knots, shares)
    spacing = np.pad(np.diff(knots), 1, "edge") if len(knots) > 1 else np.zeros(2)
    lines = []
    for k, share in zip(listed, pooled[: len(listed)], strict=True):
        label, slack = spots[k].label, _ROUNDING * spacing[k : k + 2].min()
        if view.kind == "number" and not view.dial.cycle:
            label = _rounded(shown[k], slack)
        elif slack >= 1:
            label = re.sub(r"\.\d+", "", label)  # The fraction of a second.
        lines.append(replace(spots[k], label=label, share=share))
    if is_stepped:
        labels = step_labels([line.label for line in lines], view.dial)
        return [replace(line, label=label) for line, label in zip(lines, labels, strict=False)]
    return lines


def _telling_knots(knots: Floats, spots: tuple[Spot, ...], shares: Floats) -> Ints:
    """The places of enough knots that straight lines through them give the curve and its band."""
    effects = np.transpose([spot.effects for spot in spots])
    reaches = np.nan_to_num(np.transpose([spot.reaches for spot in spots]))
    edges = np.vstack([effects - reaches, effects + reaches])
    start, stop = in_view(knots, shares)
    tolerance = _UNSEEN * np.ptp(edges[:, start:stop])
    even = np.linspace(0, len(knots) - 1, _EVEN_LINES).round().astype(int)
    listed = np.union1d(even, [start, stop - 1])
    while True:
        joined = [np.interp(knots, knots[listed], edge[listed]) for edge in edges]
        errors = np.abs(edges - joined).max(axis=0)
        if not errors.max() > tolerance:
            return listed
        listed = np.union1d(listed, [errors.argmax()])


def _rounded(knot: float, slack: float) -> str:
    """With the fewest digits that still mean this knot."""
    enough = (n for n in range(4, 17) if abs(float(f"{knot:.{n}g}") - knot) <= slack)
    return wording.number(knot, next(enough, 17))
