"""A fan chart: nested prediction intervals along a column, or boxes at each of its levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from matplotlib.axes import Axes

from glasskern.describing import wording
from glasskern.describing.models import drivers, middle_name
from glasskern.describing.timing import PLAIN, Timing, timing_of
from glasskern.functions.axes import NumberAxis
from glasskern.metrics.metrics import Predictions
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.axes import (
    coordinates,
    draw_weights,
    mark_future,
    value_ticks,
    values_across,
    weight_heights,
    with_weight_room,
)
from glasskern.reporting.drawing.canvas import (
    LETTER,
    NOTE,
    WEIGHT,
    Box,
    Canvas,
    Range,
    make_readable,
)
from glasskern.reporting.drawing.readouts import (
    MOST_ON_A_CURVE,
    Readout,
    Readouts,
    WholeCurve,
    curve_places,
    of_rows,
    place_labels,
    pooling,
    readout_values,
)
from glasskern.reporting.sections.typical_rows import (
    even_steps,
    in_whole_periods,
    periods,
    rows_along,
    typical_row,
    usual_moments,
)
from glasskern.reporting.terms.dated import dated_view, is_dated
from glasskern.reporting.terms.views import has_own_order, term_view
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

SHADES = ("#cfe2f2", "#9cc4e4", "#6fa8d5", "#4a8fc6")
MIDDLE = "#0f4573"
# In inches.
_LEFT, _BELOW = 0.65, 0.42
_MOST_LEVELS = 12


@dataclass(frozen=True)
class FanView:
    """`lines` has the middle at `x`, and then the two ends of each interval, widest first.

    `names` are those of the middle and the intervals. `shares` are of the rows, at each of `knots`.
    With `labels`, each x is a level. `left_out` counts those that are not shown. The lines say
    nothing of the `special` codes.
    """

    title: str
    kind: Kind
    x: Floats
    knots: Floats
    shares: Floats
    labels: tuple[str, ...]
    left_out: int
    names: list[str]
    lines: Floats
    has_own_order: bool
    importance: float
    timing: Timing = PLAIN
    special: tuple[float, ...] = ()

    @property
    def shaded(self) -> Iterator[tuple[str, Floats, Floats, str]]:
        """Each interval's name, ends and shade."""
        return zip(self.names[1:], self.lines[1::2], self.lines[2::2], SHADES, strict=False)


def quantiles_at(record: PredictionRecord, X: Floats) -> dict[float, Floats]:
    return Predictions(record, Batch(X, None, np.ones(len(X)))).quantiles


def fan_view(record: PredictionRecord, position: int) -> FanView:
    column = record.schema.columns[position]
    x, knots, shares, labels = _places(record, position)
    left_out, timing = len(labels[_MOST_LEVELS:]), timing_of(record, position)
    importance = _importance(record, position, knots, shares)
    if labels:
        kept = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LEVELS])
        x, knots, shares = x[kept], knots[kept], shares[kept]
        labels = tuple(labels[k] for k in kept)
    if timing.span and not labels:  # Even steps would beat against the cycles.
        moments = usual_moments(record, position)
        moments = moments[in_whole_periods(moments, timing)]
        groups = periods(moments, timing)
        found = quantiles_at(record, rows_along(record, position, moments))
        x, quantiles = groups.middles, {at: groups.means(line) for at, line in found.items()}
    else:
        quantiles = quantiles_at(record, rows_along(record, position, x))
    ends = _paired(list(quantiles))
    names = [" to ".join(map(wording.level_name, pair)) for pair in ends]
    return FanView(
        title=wording.title(column.name),
        kind=column.kind,
        x=x,
        knots=knots,
        shares=shares,
        labels=labels,
        left_out=left_out,
        names=[middle_name(record), *names],
        lines=np.array([quantiles[level] for level in (0.5, *chain(*ends))]),
        has_own_order=has_own_order(column),
        importance=importance,
        timing=timing,
        special=column.special,
    )


def _importance(record: PredictionRecord, position: int, x: Floats, shares: Floats) -> float:
    """The standard deviation of a quantile over the rows, as a root mean square over the levels.

    A date counts with its cycles, which the picture of a long series averages away.
    """
    if (timing := timing_of(record, position)).span:
        x = usual_moments(record, position)
        shares = (x <= timing.last).astype(float)
    lines = np.array([*quantiles_at(record, rows_along(record, position, x)).values()])
    shares = shares / (shares.sum() or 1)
    return float(np.sqrt(np.mean((lines - (lines @ shares)[:, None]) ** 2 @ shares)))


def fan_views(record: PredictionRecord) -> list[FanView]:
    """One for each column; first the one that moves its fan most where the rows lie."""
    views = [fan_view(record, j) for j in range(len(record.schema.columns))]
    return sorted(views, key=lambda view: view.importance, reverse=True)


def _places(
    record: PredictionRecord, position: int
) -> tuple[Floats, Floats, Floats, tuple[str, ...]]:
    """A view's `x`, `knots`, `shares` and `labels`."""
    centre, key = drivers(record), (position,)
    if centre is None:  # The Gaussian kernel takes only numbers.
        x, shares = even_steps(record, position)
        return x, x, shares, ()
    if trace := (dated_view if is_dated(centre, key) else term_view)(centre, key).trace:
        return trace.x, trace.knots, trace.shares, ()
    frame, (axis,) = centre.curve(key), centre.profile(key).axes
    values = frame[frame["kind"] == "value"]
    shares = values["weight"].to_numpy() / frame["weight"].sum()
    if not shares.any():  # Only missing values, special codes or pooled levels were seen.
        x = typical_row(record)[[position]]
        return x, x, np.ones(1), ("any",)
    x = axis.knots if isinstance(axis, NumberAxis) else np.arange(len(values), dtype=float)
    seen = shares > 0
    return x[seen], x[seen], shares[seen], tuple(map(wording.cell, values["value"][seen]))


def _paired(levels: list[float]) -> list[tuple[float, float]]:
    """From the outside in. Where one half runs out of levels, the median stands in."""
    middle, last = levels.index(0.5), len(levels) - 1
    depth = max(middle, last - middle)
    steps = np.linspace(0, depth, min(depth, len(SHADES)), endpoint=False).astype(int).tolist()
    return [(levels[min(k, middle)], levels[max(last - k, middle)]) for k in steps]


def fan_range(views: list[FanView]) -> Range:
    heights = np.concatenate([view.lines.ravel() for view in views])
    low, high = heights.min(), heights.max()
    margin = max(0.05 * (high - low), 1e-6 * abs(high)) or 1.0
    return float(low - margin), float(high + margin)


def draw_fan(canvas: Canvas, box: Box, view: FanView, heights: Range) -> Axes:
    longest = max(map(wording.display_width, view.labels), default=0)
    is_slanted = 0.9 * longest * LETTER * len(view.labels) > box.width - _LEFT
    box = box.inset(left=_LEFT, bottom=_BELOW + 0.5 * is_slanted)
    axes = canvas.axes_in(box, view.title)
    low, high = heights
    value_ticks(axes.yaxis, np.array(heights), "number", 1.5 * box.height)
    axes.set_ylim(low, high)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    axes.set_ylim(with_weight_room(heights))
    axes.grid(axis="y")
    if view.labels:
        _boxes(axes, view, is_slanted)
        return axes
    span = np.union1d(view.knots, view.x) if view.timing.is_trend else view.knots
    values_across(axes, span, view.kind, box.width, timing=view.timing)
    if view.timing.is_trend:
        mark_future(axes, view.timing, "forecast")
    x = coordinates(view.x, view.kind)
    for name, lower, upper, shade in view.shaded:
        axes.fill_between(x, lower, upper, color=shade, linewidth=0, label=name)
    axes.plot(x, view.lines[0], color=MIDDLE, lw=1 if view.timing.span else 2, label=view.names[0])
    draw_weights(axes, view.knots, view.kind, view.shares, view.timing)
    make_readable(axes, _readouts_along, view)
    return axes


def _readouts_along(view: FanView) -> Readouts:
    """At round values; but at its own points where those are means over periods."""
    places = view.x.round()
    if not view.timing.span:
        places = curve_places(view.knots, view.kind, view.timing, MOST_ON_A_CURVE)
        places = readout_values(places, view.timing, view.special)
    lines = np.array([np.interp(places, view.x, line) for line in view.lines])
    labels = place_labels(places, view.kind, view.timing)
    shares = pooling(view.knots, view.shares, places, view.timing) @ view.shares
    found = _readouts(view, coordinates(places, view.kind), labels, lines, shares)
    curve = WholeCurve(view.x, view.lines, view.special, digits=wording.digits_for(lines))
    return found._replace(curve=curve if view.kind == "number" else None)


def _readouts(
    view: FanView, x: Floats, labels: Sequence[str], lines: Floats, shares: Floats
) -> Readouts:
    """`lines` is as the view's own: the middle, and then the two ends of each interval."""
    readouts, digits = [], wording.digits_for(lines)
    for at, label, heights, share in zip(x, labels, lines.T, map(of_rows, shares), strict=True):
        middle, *ends = (wording.number(height, digits) for height in heights)
        intervals = [f"{low} to {high}" for low, high in zip(ends[::2], ends[1::2], strict=True)]
        readouts.append(Readout([(at, heights[0])], label, [middle, *intervals], rows=share))
    return Readouts(readouts, view.names)


def _boxes(axes: Axes, view: FanView, is_slanted: bool) -> None:
    order = np.arange(len(view.x))
    if not view.has_own_order:
        order = np.argsort(view.lines[0], kind="stable")
    places = np.argsort(order)
    for name, lower, upper, shade in view.shaded:
        axes.bar(places, upper - lower, 0.6, lower, color=shade, label=name)
    axes.hlines(view.lines[0], places - 0.3, places + 0.3, MIDDLE, lw=2, label=view.names[0])
    weights = weight_heights(view.shares)
    axes.bar(places, weights, 0.6, color=WEIGHT, transform=axes.get_xaxis_transform())
    labels, x = [view.labels[k] for k in order], np.arange(len(order), dtype=float)
    axes.set_xticks(x, wording.told_apart(labels, 16 if is_slanted else 80))
    make_readable(axes, _readouts, view, x, labels, view.lines[:, order], view.shares[order])
    if is_slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor", size=8)
    axes.set_xlim(-0.6, len(order) - 0.4)
    if view.left_out:
        note = f"the {len(order)} commonest of {len(order) + view.left_out:,} levels"
        axes.text(0.01, 0.96, note, transform=axes.transAxes, **NOTE)
