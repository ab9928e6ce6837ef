"""What the picture of a column's term shows, and the same as the lines of a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from glasskern.describing import wording
from glasskern.describing.effect_scales import EffectScale
from glasskern.describing.sums import shown_outputs
from glasskern.describing.timing import PLAIN, Timing, span_of_steps, timing_of, trained_knots
from glasskern.functions.axes import NumberAxis, node_weights
from glasskern.model.reading.effects import CONFIDENCE_LEVEL, Effects
from glasskern.model.reading.term_errors import effect_errors
from glasskern.model.terms import Key
from glasskern.reporting.drawing.readouts import as_asked, jump_sides, step_labels, telling_points
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.words import counted
from glasskern.tables.cells import Kind, from_seconds
from glasskern.tables.dates import DAY
from glasskern.tables.schema import Column

# The bulk of a column is the shortest interval with this much of its weight and half its knots.
_BULK_SHARE = 0.9
# A value further from the bulk than this many of its lengths would squash it.
_REACH = 8
_TRACE_POINTS, _POINTS_AHEAD = 200, 7
# Confidence intervals may widen the scale by this share of the effects' range, at each end.
_INTERVAL_ROOM = 0.3
# More than any picture shows, and enough for a table of countries.
_MOST_LEVELS = 250
# The last step is drawn on for this share of the length of the others.
RUN_ON = 0.08
INTERVAL_REACH = float(ndtri((1 + CONFIDENCE_LEVEL) / 2))
"""Half a confidence interval, in standard errors."""
# A curve with no more knots lists them all. A longer one starts from as many, evenly spread.
_EVEN_LINES = 25
# What a picture would not show either: this share of the effects' range.
_UNSEEN = 0.01
# Rounding a knot by this share of the way to its neighbour hardly moves its effect's last digit.
_ROUNDING = 0.001


@dataclass(frozen=True)
class Estimate:
    """Effects that stand alone, one per line of the view. `intervals` is the two ends × lines.

    Its kind is one of `curve`'s, or "far" for an outlier. Without a confidence interval, the ends
    are NaN.
    """

    label: str
    kind: str
    effects: Floats
    intervals: Floats
    share: float


@dataclass(frozen=True)
class Trace:
    """Curves over the values that are in view, and the share of the weight at each knot.

    `effects` is lines × points, and `intervals` has that for each end. If it `is_stepped`, each
    holds from its point to the next, and `x` is the knots and then where the picture ends.
    A `crowd` is further lines, which are drawn faintly and have no readout.
    """

    x: Floats
    effects: Floats
    intervals: Floats
    knots: Floats
    shares: Floats
    is_stepped: bool = False
    crowd: Floats | None = None


@dataclass(frozen=True)
class TermView:
    """A trace or levels, and the estimates that are set beside them.

    `remark` names any shape. There is one line, or one for each of `classes`. With a trace,
    `knots` are all those of the curve, in view or not, and `at_knots` has an estimate for each.
    Levels without an order of their own may be drawn in that of their effects. Of very many,
    `levels` has those that matter most, and `left_out` counts the rest.

    With `is_ratio`, effects are logs, and are labelled by their exponentials. A baseline is no
    effect, and has its `own_scale`. With `has_own_key`, no other view has its `classes`.
    Along the time of a survival model, its shares `count_events` and not rows.
    """

    title: str
    kind: Kind
    trace: Trace | None
    levels: tuple[Estimate, ...]
    beside: tuple[Estimate, ...]
    remark: str = ""
    classes: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()
    at_knots: tuple[Estimate, ...] = ()
    has_own_order: bool = True
    left_out: int = 0
    is_ratio: bool = False
    own_scale: EffectScale | None = None
    has_own_key: bool = False
    count_events: bool = False
    timing: Timing = PLAIN
    special: tuple[float, ...] = ()

    @property
    def is_baseline(self) -> bool:
        return self.own_scale is not None

    @property
    def has_intervals(self) -> bool:
        ends = self.trace.intervals if self.trace else [each.intervals for each in self.levels]
        return bool(np.isfinite(ends).any())


def term_view(model: Effects, key: Key) -> TermView:
    outputs, profile = shown_outputs(model), model.profile(key)
    (axis,), (column,) = profile.axes, model.columns(key)
    most = _MOST_LEVELS if column.has_levels else axis.size
    estimates, left_out = _estimates([model.curve(key, k) for k in outputs], most)
    timing = timing_of(model.record, key[0])
    values = [each for each in estimates if each.kind == "value"]
    is_edited = model.record.is_edited and not model.record.is_combined and profile.errors is None
    remarks = ["edited"] * is_edited + [counted(len(column.merged), "group")] * bool(column.merged)
    view = TermView(
        title=wording.title(column.name),
        kind=column.kind,
        trace=None,
        levels=tuple(each for each in values if each.share > 0),
        beside=tuple(each for each in estimates if each.kind != "value"),
        remark=", ".join([*profile.shape, *remarks]),
        classes=tuple(wording.cell(model.labels[k]) for k in outputs if model.labels),
        has_own_order=has_own_order(column),
        left_out=left_out,
        timing=timing,
        special=column.special,
    )
    if not isinstance(axis, NumberAxis) or not is_curve(axis):
        return view

    trained = trained_knots(axis, timing.is_trend)
    knots, values = axis.knots[trained], values[trained]
    if timing.cycle or timing.span or timing.is_log:
        values = [replace(s, label=timing.label(at)) for s, at in zip(values, knots, strict=True)]
    shares = np.array([each.share for each in values])
    start, stop = (0, len(knots)) if timing.period or timing.is_trend else in_view(knots, shares)
    far = []
    for words, end, rest in (("down to", 0, shares[:start]), ("up to", -1, shares[stop:])):
        if len(rest):
            value = np.exp(knots[end]) if timing.is_log else knots[end]
            label = f"{words}\n{_brief(value, column.kind)}"
            far.append(replace(values[end], label=label, kind="far", share=rest.sum()))
    view = replace(view, levels=(), beside=(*far, *view.beside))
    view = replace(view, knots=tuple(knots), at_knots=tuple(values))
    if timing.has_states:  # A cycle, whose last knot only closes it.
        trace = stepped_trace(knots[:-1], values[:-1])
        return replace(view, trace=replace(trace, x=knots))
    if axis.stepped:
        last, span = knots[stop - 1], span_of_steps(model.record, key[0])
        if span and stop == len(knots):
            last = end_of_last_bin(knots[start], last, span[1])
        return replace(view, trace=stepped_trace(knots[start:stop], values[start:stop], last))
    # A curve may bend between knots, and a special code among its values is no part of it.
    x = np.union1d(knots[start:stop], np.linspace(knots[start], knots[stop - 1], _TRACE_POINTS))
    x = np.setdiff1d(x, axis.special)
    if timing.is_trend:
        x = np.r_[x, np.linspace(timing.last, timing.horizon, _POINTS_AHEAD + 1)[1:]]
    effects = np.array([model.term(key, k).function(x) for k in outputs])
    errors = np.array([effect_errors(model.predictors[k], key, [x]) for k in outputs])
    if timing.is_trend and not profile.uncertainty:  # The knots' errors say nothing of the slope's.
        errors[:, -_POINTS_AHEAD:] = np.nan
    intervals = intervals_around(effects, errors)
    shown = np.arange(start, stop)
    if is_edited and np.count_nonzero(shares[shown]) > 1:  # An edit's own knots have no rows.
        shown = shown[shares[shown] > 0]
    return replace(view, trace=Trace(x, effects, intervals, knots[shown], shares[shown]))


def intervals_around(effects: Floats, errors: Any) -> Floats:
    return np.array([effects - INTERVAL_REACH * errors, effects + INTERVAL_REACH * errors])


def estimates_of(
    labels: Iterable[str], effects: Floats, intervals: Floats, shares: Floats
) -> tuple[Estimate, ...]:
    """One for each label, from arrays whose last axis runs over the labels."""
    return tuple(
        Estimate(label, "value", effects[:, k], intervals[..., k], shares[k])
        for k, label in enumerate(labels)
    )


def end_of_last_bin(first: float, edge: float, highest: float) -> float:
    """At the highest training value, unless the bin would then take over half of the picture."""
    return float(np.clip(highest, edge, 2 * edge - first))


def stepped_trace(knots: Floats, estimates: Sequence[Estimate], last: float | None = None) -> Trace:
    """A step at each knot. The picture runs on past the last knot, or past `last`."""
    last = knots[-1] if last is None else last
    x, held = np.r_[knots, last + RUN_ON * (last - knots[0])], [*estimates, estimates[-1]]
    effects = np.transpose([each.effects for each in held])
    intervals = np.stack([each.intervals for each in held], axis=-1)
    return Trace(x, effects, intervals, knots, np.array([each.share for each in estimates]), True)


def has_own_order(column: Column) -> bool:
    """All but plain text: codes count up, and an ordered category has the order it was given."""
    return column.ordered or column.kind != "text"


def is_curve(axis: NumberAxis) -> bool:
    """A constant, or a column of 0 and 1, is shown as levels."""
    is_flag = axis.knots.tolist() == [0, 1] and not (axis.stepped or axis.period)
    return len(axis.knots) > 1 and not is_flag


def effect_range(views: list[TermView]) -> tuple[float, float]:
    """One scale that holds zero and every effect, except those of outliers.

    It holds the confidence intervals too, unless a wide one would flatten the curves. A baseline
    needs no zero.
    """
    parts: list[Estimate | Trace] = [view.trace for view in views if view.trace]
    parts += [each for view in views for each in view.levels + view.beside if each.kind != "far"]
    zero = [] if views and all(view.is_baseline for view in views) else [0.0]
    effects = np.concatenate([zero, *(part.effects.ravel() for part in parts)])
    ends = np.hstack([[zero, zero], *(part.intervals.reshape(2, -1) for part in parts)])
    lower, upper = np.where(np.isnan(ends), effects, ends)
    crowds = (view.trace.crowd for view in views if view.trace)
    effects = np.concatenate([effects, *(each.ravel() for each in crowds if each is not None)])
    room = max(_INTERVAL_ROOM * np.ptp(effects), np.median(upper - lower))
    low, high = max(lower.min(), effects.min() - room), min(upper.max(), effects.max() + room)
    low, high = min(low, effects.min()), max(high, effects.max())
    margin = 0.06 * (high - low) or 1.0
    return float(low - margin), float(high + margin)


def node_label(value: object, kind: str) -> str:
    return {"missing": "missing", "pooled": "(other)"}.get(kind) or wording.cell(value)


def _estimates(frames: list[Any], most: int) -> tuple[list[Estimate], int]:
    """From one curve's frame for each line; and how many values with rows are left out.

    Of over `most` values, those stay that add most to the term's importance.
    """
    found = np.array([frame[["effect", "lower", "upper"]].to_numpy(float) for frame in frames]).T
    effects, intervals = found[0], found[1:]
    shares = frames[0]["weight"].to_numpy() / frames[0]["weight"].sum()
    values = np.flatnonzero(frames[0]["kind"] == "value")
    sizes = shares * np.sum(effects**2, axis=1)
    rest = values[np.lexsort((-shares[values], -sizes[values]))[most:]]
    estimates = [
        Estimate(node_label(value, kind), kind, effects[i], intervals[:, i], shares[i])
        for i, value, kind in frames[0][["value", "kind"]].drop(rest).itertuples()
    ]
    return estimates, int(np.count_nonzero(shares[rest]))


def _brief(value: float, kind: Kind) -> str:
    if kind == "number":
        return wording.number(value)
    if kind == "duration" and abs(value) >= DAY:
        return f"{wording.number(value / DAY)} d"
    shown = from_seconds(round(value), kind)
    return str(shown).split()[0] if kind == "date" else wording.cell(shown)


def in_view(knots: Floats, shares: Floats) -> tuple[int, int]:
    """The start and stop of the knots that are within reach of the bulk."""
    below = np.r_[0, np.cumsum(shares)]
    first = np.arange(len(knots))
    by_weight = np.searchsorted(below, below[:-1] + _BULK_SHARE * below[-1]) - 1
    last = np.maximum(by_weight, first + max(1, (len(knots) - 1) // 2))
    fits = last < len(knots)
    lows, highs = knots[first[fits]], knots[last[fits]]
    best = np.argmin(highs - lows)
    reach = _REACH * (highs[best] - lows[best])
    start = np.searchsorted(knots, lows[best] - reach)
    return int(start), int(np.searchsorted(knots, highs[best] + reach, side="right"))


def table_lines(view: TermView) -> list[Estimate]:
    """Its leading levels, or points along its whole curve.

    Far values are lines of the curve, so the picture's summary of them is left out.
    """
    beside = [each for each in view.beside if each.kind != "far"]
    return [*(_curve_lines(view) if view.at_knots else view.levels), *_carried_on(view), *beside]


def _carried_on(view: TermView) -> list[Estimate]:
    """Where a trend's picture ends."""
    if not (view.timing.is_trend and (trace := view.trace)):
        return []
    label = f"{view.timing.label(trace.x[-1])} (carried on)"
    return [Estimate(label, "value", trace.effects[:, -1], trace.intervals[..., -1], 0.0)]


def _curve_lines(view: TermView) -> list[Estimate]:
    if view.timing.has_states and view.timing.is_trend:  # Its dates are chosen already.
        return list(view.at_knots)
    knots, estimates = np.array(view.knots), view.at_knots
    shares = np.array([each.share for each in estimates])
    is_stepped = view.trace and view.trace.is_stepped
    shown = as_asked(knots) if is_stepped else knots
    listed = np.arange(len(knots)) if is_stepped else _telling_knots(knots, estimates, shares)
    pooled = node_weights(NumberAxis(knots[listed]), knots, shares)
    spacing = np.pad(np.diff(knots), 1, "edge") if len(knots) > 1 else np.zeros(2)
    lines, sides = [], jump_sides(knots) * (not is_stepped)
    for k, share in zip(listed, pooled[: len(listed)], strict=True):
        label, slack = estimates[k].label, _ROUNDING * spacing[k : k + 2].min()
        if view.kind == "number" and not (view.timing.cycle or view.timing.is_log):
            label = _rounded(shown[k - sides[k]], slack)
        elif sides[k]:
            label = estimates[k - sides[k]].label
        elif slack >= 1 and not view.timing.is_log:
            label = re.sub(r"\.\d+", "", label)  # The fraction of a second.
        label = ("", "just over ", "just under ")[sides[k]] + label
        lines.append(replace(estimates[k], label=label, share=share))
    if is_stepped:
        labels = step_labels([line.label for line in lines], view.timing)
        return [replace(line, label=label) for line, label in zip(lines, labels, strict=False)]
    return lines


def _telling_knots(knots: Floats, estimates: tuple[Estimate, ...], shares: Floats) -> Ints:
    """The places of enough knots that straight lines give the curve and its interval."""
    effects = np.transpose([each.effects for each in estimates])
    ends = np.stack([each.intervals for each in estimates], axis=-1)
    edges = np.where(np.isnan(ends), effects, ends).reshape(-1, len(knots))
    start, stop = in_view(knots, shares)
    even = np.linspace(0, len(knots) - 1, _EVEN_LINES).round().astype(int)
    return telling_points(knots, edges, [*even, start, stop - 1], _UNSEEN, slice(start, stop))


def _rounded(knot: float, slack: float) -> str:
    """With the fewest digits that still mean this knot."""
    enough = (n for n in range(4, 17) if abs(float(f"{knot:.{n}g}") - knot) <= slack)
    return wording.number(knot, next(enough, 17))
