"""A column's term in one box: a curve over the weight of the data, or effects that stand alone."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from glasskern.describing import wording
from glasskern.describing.timing import Timing
from glasskern.model.summaries import Histogram
from glasskern.reporting.drawing.axes import (
    WEIGHT_ROOM,
    coordinates,
    draw_histogram,
    draw_weights,
    effects_across,
    effects_upward,
    mark_future,
    values_across,
    weight_heights,
)
from glasskern.reporting.drawing.canvas import (
    ASIDE,
    CLASSES,
    EFFECT,
    LETTER,
    MUTED,
    NOTE,
    WEIGHT,
    Box,
    Canvas,
    PageCanvas,
    Range,
    make_readable,
)
from glasskern.reporting.drawing.readouts import (
    FEW_KNOTS,
    MOST_ON_A_CURVE,
    Readout,
    Readouts,
    WholeCurve,
    curve_places,
    of_rows,
    place_labels,
    pooling,
    readout_values,
    without_jump_knots,
)
from glasskern.reporting.terms.views import Estimate, TermView, Trace, table_lines
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind

# In inches.
ROW = 0.16
TICKS_BELOW = 0.42
_TICKS_LEFT = 0.55
_SPACE = 0.12
# Each day of a year may have its own effect, such as that of a holiday.
_MOST_IN_CYCLE = 400


def draw_panel(canvas: Canvas, box: Box, view: TermView, effects: Range) -> None:
    box = box.inset(bottom=TICKS_BELOW)
    if view.has_own_key and not view.trace and not isinstance(canvas, PageCanvas):
        box = _key_beside(canvas, box, view.classes)
    if view.trace:
        _trace_panel(canvas, box.inset(left=_TICKS_LEFT), view, view.trace, effects)
    elif fits_side_by_side(view, box.width):
        every = view.levels + view.beside
        axes = canvas.axes_in(box.inset(left=_TICKS_LEFT), view.title)
        effects_upward(axes, effects, view.is_ratio)
        _draw_columns(axes, every, effects, whole=max(each.share for each in every))
    else:
        _row_panel(canvas, box, view, effects)


def _key_beside(canvas: Canvas, box: Box, classes: Sequence[str]) -> Box:
    """Marks fill their box, and leave a key no corner. Returns the room that is left for them."""
    names = wording.told_apart(classes, int(0.25 * box.width / LETTER))
    rest = box.inset(right=LETTER * max(map(wording.display_width, names)) + 2 * _SPACE)
    for k, (name, colour) in enumerate(zip(names, CLASSES, strict=False), 1):
        x, y = rest.x + rest.width + _SPACE, box.y + box.height - k * ROW
        canvas.write(x, y, f"● {name}", color=colour, size=8)
    return rest


def fits_side_by_side(view: TermView, width: float) -> bool:
    every = view.levels + view.beside
    short = all(wording.display_width(each.label) <= 14 for each in view.levels)
    return short and _width(every) <= width - _TICKS_LEFT


def _trace_panel(canvas: Canvas, box: Box, view: TermView, trace: Trace, effects: Range) -> None:
    beside = list(view.beside)
    while len(beside) > 1 and _width(beside) > 0.6 * box.width:
        beside = _weightiest(beside, len(beside) - 1)
    if len(beside) < len(view.beside):
        _note(canvas, box, f"{len(view.beside) - len(beside)} more not shown")
    main = box.inset(right=_width(beside) + _SPACE) if beside else box
    axes = canvas.axes_in(main, view.title)
    effects_upward(axes, effects, view.own_scale.link == "log" if view.own_scale else view.is_ratio)
    if view.is_baseline:  # A rate of 1 is nothing special.
        axes.lines[0].remove()
    span = trace.x if trace.is_stepped or view.timing.is_trend else _span(trace)
    values_across(axes, span, view.kind, main.width, not trace.is_stepped, view.timing)
    lines = _draw_trace(axes, trace, view.kind, effects, view.timing)
    if view.timing.is_trend:
        mark_future(axes, view.timing, "carried on")
    make_readable(axes, _trace_readouts, view, trace)
    if view.has_own_key and not isinstance(canvas, PageCanvas):  # The page has a key as text.
        names = wording.told_apart(view.classes, 30)
        axes.legend(lines, names, fontsize=8, frameon=False, handlelength=1, labelspacing=0.2)
    if beside:
        side = canvas.axes_in(box.inset(left=main.width + _SPACE))
        effects_upward(side, effects, view.is_ratio, is_labelled=False)
        _draw_columns(side, beside, effects, whole=1)


def _row_panel(canvas: Canvas, box: Box, view: TermView, effects: Range) -> None:
    """Levels one under the other, which leaves room for their labels."""
    room = round(box.height / ROW)
    beside = _weightiest(view.beside, max(room // 2, room - len(view.levels)))
    levels = _weightiest(view.levels, room - len(beside))
    if not view.has_own_order:
        levels.sort(key=lambda each: -each.effects[0])
    if len(levels) < len(view.levels):
        count = len(view.levels) + view.left_out
        _note(canvas, box, f"the {len(levels)} of {count:,} levels that matter most")
    elif len(beside) < len(view.beside):
        _note(canvas, box, f"{len(view.beside) - len(beside)} more not shown")
    shown = levels + beside
    longest = max(wording.display_width(each.label) for each in shown)
    letters = min(longest, int(0.45 * box.width / LETTER))
    box = box.inset(left=max(_TICKS_LEFT, letters * LETTER + _SPACE))
    axes = canvas.axes_in(box, view.title)
    effects_across(axes, effects, box.width, view.is_ratio)
    _draw_estimates(axes, shown, effects, "y")
    places, widths = range(len(shown)), -weight_heights(np.array([each.share for each in shown]))
    axes.barh(places, widths, 0.6, left=1, color=WEIGHT, transform=axes.get_yaxis_transform())
    axes.set_yticks(places, wording.told_apart([each.label for each in shown], letters))
    axes.set_ylim(len(shown) - 0.4, -0.6)


def _width(row: Sequence[Estimate]) -> float:
    """The inches that estimates need side by side, with their labels and shares."""
    lines = [line for each in row for line in _label(each).splitlines()]
    return len(row) * (LETTER * max([4, *map(wording.display_width, lines)]) + 0.12)


def _note(canvas: Canvas, box: Box, text: str) -> None:
    x, y = box.x + box.width, box.y - TICKS_BELOW + 0.04
    canvas.write(x, y, text, ha="right", **NOTE)


def _draw_trace(axes: Axes, trace: Trace, kind: Kind, scale: Range, timing: Timing) -> list[Line2D]:
    """Returns its lines, for a key."""
    lines: list[Line2D] = []
    x, knots = coordinates(trace.x, kind), coordinates(trace.knots, kind)
    opacity = 0.2 if len(trace.effects) == 1 else 0.12
    intervals = trace.intervals.swapaxes(0, 1)
    style = "steps-post" if trace.is_stepped else "default"
    width = 1.2 if timing.has_states and timing.is_trend else 2  # It turns at every date.
    if trace.crowd is not None:
        axes.plot(x, trace.crowd.T, color=MUTED, alpha=0.3, linewidth=0.6, drawstyle=style)
    for effects, ends, colour in zip(trace.effects, intervals, CLASSES, strict=False):
        lines += axes.plot(x, effects, color=colour, linewidth=width, zorder=3, drawstyle=style)
        if np.isfinite(ends[:, trace.x <= trace.knots[-1]]).all():
            # Between close knots an interval is all but straight, so its corners are enough.
            corners = np.isin(trace.x, trace.knots) | (trace.x > trace.knots[-1])
            corners |= trace.is_stepped or timing.has_states or len(knots) <= FEW_KNOTS
            lower, upper = np.clip(ends, *scale)[:, corners]
            step: Literal["post"] | None = "post" if trace.is_stepped else None
            axes.fill_between(
                x[corners], lower, upper, step=step, color=colour, alpha=opacity, linewidth=0
            )
        if len(knots) <= FEW_KNOTS and not trace.is_stepped:
            marks = np.interp(trace.knots, trace.x, effects)
            axes.plot(knots, marks, "o", color=colour, markersize=4.5, zorder=3)
    if trace.is_stepped:
        draw_histogram(axes, Histogram(trace.x, trace.shares), kind)
    else:
        draw_weights(axes, trace.knots, kind, trace.shares, timing)
    return lines


def _trace_readouts(view: TermView, trace: Trace) -> Readouts:
    """The middle of each step, or else round values."""
    if trace.is_stepped:
        lines = [line for line in table_lines(view) if line.kind == "value"]
        named = dict(zip(view.knots, (line.label for line in lines), strict=False))
        labels = [named[knot] for knot in trace.knots if knot in named]
        steps = slice(len(labels))
        places, shares = ((trace.x[1:] + trace.x[:-1]) / 2)[steps], trace.shares[steps]
        effects, (lower, upper) = trace.effects[:, steps], trace.intervals[:, :, steps]
    else:
        places = readout_values(_places(view, trace), view.timing)
        labels = place_labels(places, view.kind, view.timing)
        shares = pooling(trace.knots, trace.shares, places, view.timing) @ trace.shares
        effects, lower, upper = (
            np.array([np.interp(places, trace.x, line) for line in lines])
            for lines in (trace.effects, *trace.intervals)
        )
    ends = np.stack([lower.T, upper.T], axis=-1)
    found = zip(coordinates(places, view.kind), labels, effects.T, ends, shares, strict=True)
    codes = {each.label for each in view.beside}  # A special code is not on the curve.
    readouts = [
        Readout([(x, y) for y in heights], label, heights.tolist(), own.tolist(), of_rows(share))
        for x, label, heights, own, share in found
        if label not in codes
    ]
    return Readouts(readouts, curve=_whole_curve(view, trace))


def _whole_curve(view: TermView, trace: Trace) -> WholeCurve | None:
    """With the knots that are out of view. Steps and a pair's lines are read in full already."""
    if trace.is_stepped or view.has_own_key or view.kind != "number" or view.timing.cycle:
        return None
    at_knots = (np.vstack([each.effects, each.intervals]) for each in view.at_knots)
    lines = np.dstack([np.vstack([trace.effects[None], trace.intervals]), *at_knots])
    x, firsts = np.unique(np.r_[trace.x, view.knots], return_index=True)
    lines = lines[..., firsts].swapaxes(0, 1).reshape(-1, len(x))
    return WholeCurve(x, lines, view.special, view.timing.is_log)


def _span(trace: Trace) -> Floats:
    """Its knots, and its ends, which an edit may have put beyond them."""
    return without_jump_knots(np.union1d(trace.knots, trace.x[[0, -1]]))


def _places(view: TermView, trace: Trace) -> Floats:
    if view.timing.has_states:  # Between its dates, a thinned line is not the term.
        return np.r_[view.knots, trace.x[-1]]
    if len(trace.x) <= MOST_ON_A_CURVE:  # A pair's lines are known only at their own round values.
        return without_jump_knots(trace.x)
    most = _MOST_IN_CYCLE if view.timing.cycle else MOST_ON_A_CURVE
    return curve_places(_span(trace), view.kind, view.timing, most)


def _draw_columns(axes: Axes, estimates: Sequence[Estimate], effects: Range, whole: float) -> None:
    """Side by side, each over its share of the rows. A share of `whole` fills the room for it."""
    _draw_estimates(axes, estimates, effects, "x")
    places, strip = range(len(estimates)), axes.get_xaxis_transform()
    for place, each in enumerate(estimates):
        share = wording.percent(each.share)
        axes.text(place, 0.015, share, transform=strip, ha="center", va="bottom", size=7.5)
    heights = [0.9 * WEIGHT_ROOM * each.share / whole for each in estimates]
    axes.bar(places, heights, 0.6, color=WEIGHT, transform=strip)
    axes.set_xticks(places, list(map(_label, estimates)))
    axes.set_xlim(-0.5, len(estimates) - 0.5)


def _draw_estimates(
    axes: Axes, estimates: Sequence[Estimate], scale: Range, along: Literal["x", "y"]
) -> None:
    """Each line's mark, in its confidence interval or, if it has none, on a stem from zero."""
    count, readouts = len(estimates[0].effects), []
    turn = 1 if along == "x" else -1  # The step that puts (place, effect) in the order (x, y).
    size, thickness = (6 if count == 1 else 4.5) - (along == "y"), 7 if count == 1 else 3
    for place, each in enumerate(estimates):
        places = place + 0.6 * (np.arange(count) - (count - 1) / 2) / count
        colours = CLASSES if count > 1 else [EFFECT if each.kind in ("value", "far") else ASIDE]
        points: list[Any] = [point[::turn] for point in zip(places, each.effects, strict=True)]
        marks = zip(places, each.effects, each.intervals.T, colours, strict=False)
        for at, effect, ends, colour in marks:
            style: dict[str, Any] = {"lw": thickness, "alpha": 0.28, "solid_capstyle": "butt"}
            if np.isnan(ends).any():
                ends, style = [0, effect], {"lw": 2}
            axes.plot(*([at, at], np.clip(ends, *scale))[::turn], color=colour, **style)
            shown = float(np.clip(effect, *scale))
            marker = "o" if shown == effect else "^" if effect > shown else "v"
            axes.plot(*(at, shown)[::turn], marker, color=colour, ms=size, clip_on=False)
        label, rows = each.label.replace("\n", " "), of_rows(each.share)
        if each.kind == "far":  # Its effect is that of the farthest value alone.
            label, rows = label.split(" to ", 1)[1] + ", the farthest value", ""
        effects, intervals = each.effects.tolist(), each.intervals.T.tolist()
        readouts.append(Readout(points, label, effects, intervals, rows))
    make_readable(axes, lambda: Readouts(readouts, along=along))


def _label(estimate: Estimate) -> str:
    """Only an outlier's label, which is ours, may take two lines."""
    return estimate.label if estimate.kind == "far" else wording.one_line(estimate.label, 14)


def _weightiest(estimates: Sequence[Estimate], most: int) -> list[Estimate]:
    """Those that add most to the term's importance, in their given order."""
    ranks = sorted(estimates, key=lambda each: (-each.share * np.sum(each.effects**2), -each.share))
    kept = set(map(id, ranks[:most]))
    return [each for each in estimates if id(each) in kept]
