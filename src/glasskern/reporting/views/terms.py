"""What the picture of a term shows, worked out without a plotting library."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.effects import CONFIDENCE_LEVEL, Effects
from glasskern.model.reading.term_errors import effect_errors
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.dials import PLAIN, Dial, dial_of, span_of_steps, trained_knots
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind, from_seconds
from glasskern.tables.dates import DAY
from glasskern.tables.schema import Column

# The bulk of a column is the shortest stretch with this much of its weight and half its knots.
_BULK_SHARE = 0.9
# A value further from the bulk than this many of its lengths would squash it.
_REACH = 8
_TRACE_POINTS, _POINTS_AHEAD = 200, 8
# Bands may widen the scale by this share of the effects' range, at each end.
_BAND_ROOM = 0.3
# More than any picture shows, and enough for a table of countries.
_MOST_LEVELS = 250
MOST_CLASSES = 8
# The last step is drawn on for this share of the length of the others.
RUN_ON = 0.08
BAND_REACH = float(ndtri((1 + CONFIDENCE_LEVEL) / 2))
"""Half a band, in standard errors."""


@dataclass(frozen=True)
class Spot:
    """Effects that are not on a curve, one per line of the view, and half of each one's band.

    Its kind is one of `curve`'s, or "far" for an outlier. Without bands, `reaches` is NaN.
    The middle of a contrast's band may `lean` above its effect.
    """

    label: str
    kind: str
    effects: Floats
    reaches: Floats
    share: float
    lean: Floats | float = 0.0

    @property
    def bands(self) -> Floats:
        """Lines × the two ends."""
        middles = self.effects + self.lean
        return np.column_stack([middles - self.reaches, middles + self.reaches])


@dataclass(frozen=True)
class Trace:
    """Curves over the values that are in view, and the share of the weight at each knot.

    `effects` and `reaches`, which are half the bands, are lines × points. If it `is_stepped`, each
    holds from its point to the next, and `x` is the knots and then where the picture ends.
    """

    x: Floats
    effects: Floats
    reaches: Floats
    knots: Floats
    shares: Floats
    is_stepped: bool = False
    lean: Floats | float = 0.0

    @property
    def bands(self) -> Floats:
        """The two ends × lines × points."""
        middles = self.effects + self.lean
        return np.array([middles - self.reaches, middles + self.reaches])


@dataclass(frozen=True)
class TermView:
    """A trace or levels, and the spots that are set beside them.

    `remark` names any shape. There is one line, or one for each of `classes`. With a trace,
    `knots` are all those of the curve, in view or not, and `at_knots` has a spot for each.
    Levels without an order of their own may be drawn in that of their effects. Of very many,
    `levels` has those that matter most, and `left_out` counts the rest.

    With `is_ratio`, effects are logs, and are labelled by their exponentials. A baseline is the log
    of a rate, on a scale of its own. With `has_own_key`, no other view has its `classes`.
    Along the time of a survival model, its shares `count_events` and not rows.
    """

    title: str
    kind: Kind
    trace: Trace | None
    levels: tuple[Spot, ...]
    beside: tuple[Spot, ...]
    remark: str = ""
    classes: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()
    at_knots: tuple[Spot, ...] = ()
    has_own_order: bool = True
    left_out: int = 0
    is_ratio: bool = False
    is_baseline: bool = False
    has_own_key: bool = False
    count_events: bool = False
    dial: Dial = PLAIN

    @property
    def has_bands(self) -> bool:
        reaches = self.trace.reaches if self.trace else [s.reaches for s in self.levels]
        return bool(np.isfinite(reaches).any())


def term_view(model: Effects, key: Key) -> TermView:
    outputs, profile = shown_outputs(model), model.profile(key)
    (axis,), (column,) = profile.axes, model.columns(key)
    most = _MOST_LEVELS if column.has_levels else axis.size
    spots, left_out = _spots([model.curve(key, k) for k in outputs], most)
    dial = dial_of(model.record, key[0])
    values = [spot for spot in spots if spot.kind == "value"]
    edited = ["edited"] if model.record.is_edited and profile.errors is None else []
    view = TermView(
        title=wording.title(column.name),
        kind=column.kind,
        trace=None,
        levels=tuple(spot for spot in values if spot.share > 0),
        beside=tuple(spot for spot in spots if spot.kind != "value"),
        remark=", ".join([*profile.shape, *edited]),
        classes=tuple(wording.cell(model.labels[k]) for k in outputs if model.labels),
        has_own_order=has_own_order(column),
        left_out=left_out,
        dial=dial,
    )
    if not isinstance(axis, NumberAxis) or not is_curve(axis):
        return view

    trained = trained_knots(axis, dial.is_trend)
    knots, values = axis.knots[trained], values[trained]
    if dial.cycle or dial.span:
        values = [replace(s, label=dial.label(at)) for s, at in zip(values, knots, strict=True)]
    shares = np.array([spot.share for spot in values])
    start, stop = (0, len(knots)) if dial.period or dial.is_trend else in_view(knots, shares)
    far = []
    for words, end, rest in (("down to", 0, shares[:start]), ("up to", -1, shares[stop:])):
        if len(rest):
            label = f"{words}\n{_brief(knots[end], column.kind)}"
            far.append(replace(values[end], label=label, kind="far", share=rest.sum()))
    view = replace(view, levels=(), beside=(*far, *view.beside))
    view = replace(view, knots=tuple(knots), at_knots=tuple(values))
    if axis.stepped:
        last, span = knots[stop - 1], span_of_steps(model.record, key[0])
        if span and stop == len(knots):  # The last band may take up to half of the picture.
            last = float(np.clip(span[1], last, 2 * last - knots[start]))
        return replace(view, trace=stepped_trace(knots[start:stop], values[start:stop], last))
    # A curve may bend between knots, and a special code among its values is no part of it.
    x = np.union1d(knots[start:stop], np.linspace(knots[start], knots[stop - 1], _TRACE_POINTS))
    x = np.setdiff1d(x, axis.special)
    ahead = np.linspace(dial.last, dial.horizon, _POINTS_AHEAD)[1:] if dial.is_trend else x[:0]
    x = np.r_[x, ahead]
    effects = np.array([model.term(key, k).function(x) for k in outputs])
    reaches = BAND_REACH * np.array([effect_errors(model.predictors[k], key, [x]) for k in outputs])
    if dial.is_trend and not profile.uncertainty:  # The knots' errors say nothing of the slope's.
        reaches[:, -len(ahead) :] = np.nan
    return replace(view, trace=Trace(x, effects, reaches, knots[start:stop], shares[start:stop]))


def stepped_trace(knots: Floats, spots: Sequence[Spot], last: float | None = None) -> Trace:
    """A step for each knot and its spot. The picture runs on past the last knot, or past `last`."""
    last = knots[-1] if last is None else last
    x, held = np.r_[knots, last + RUN_ON * (last - knots[0])], [*spots, spots[-1]]
    effects = np.transpose([spot.effects for spot in held])
    reaches = np.transpose([spot.reaches for spot in held])
    lean = np.transpose([np.broadcast_to(spot.lean, len(effects)) for spot in held])
    return Trace(x, effects, reaches, knots, np.array([spot.share for spot in spots]), True, lean)


def shown_outputs(model: Effects) -> list[int]:
    """The places of the predictors that get a line: of many, those with the largest effects."""
    sizes = np.sum([importances(model, key) ** 2 for key in model.keys], axis=0)
    return sorted(np.argsort(-sizes, kind="stable")[:MOST_CLASSES].tolist())


def importances(model: Effects, key: Key) -> Floats:
    """The term's importance in each predictor."""
    return np.array([model.profile(key, k).importance for k in range(len(model.predictors))])


def has_own_order(column: Column) -> bool:
    """All but plain text: codes count up, and an ordered category has the order it was given."""
    return column.ordered or column.kind != "text"


def is_curve(axis: NumberAxis) -> bool:
    """A constant, or a column of 0 and 1, is shown as levels."""
    return len(axis.knots) > 1 and bool(
        axis.stepped or axis.period or axis.knots.tolist() != [0, 1]
    )


def effect_range(views: list[TermView]) -> tuple[float, float]:
    """One scale that holds zero and every effect, except those of outliers.

    It holds the bands too, unless a wide one would flatten the curves. A baseline needs no zero.
    """
    parts: list[Spot | Trace] = [view.trace for view in views if view.trace]
    parts += [spot for view in views for spot in view.levels + view.beside if spot.kind != "far"]
    zero = [] if views and all(view.is_baseline for view in views) else [0.0]
    effects = np.concatenate([zero, *(part.effects.ravel() for part in parts)])
    reaches = np.nan_to_num(np.concatenate([zero, *(part.reaches.ravel() for part in parts)]))
    room = max(_BAND_ROOM * np.ptp(effects), 2 * np.median(reaches))
    low = max((effects - reaches).min(), effects.min() - room)
    high = min((effects + reaches).max(), effects.max() + room)
    margin = 0.06 * (high - low) or 1.0
    return float(low - margin), float(high + margin)


def spot_label(value: object, kind: str) -> str:
    return {"missing": "missing", "pooled": "(other)"}.get(kind) or wording.cell(value)


def _spots(frames: list[Any], most: int) -> tuple[list[Spot], int]:
    """From one curve's frame for each line; and how many values with rows are left out.

    Of over `most` values, those stay that add most to the term's importance.
    """
    effects = np.column_stack([frame["effect"] for frame in frames])
    reaches = np.column_stack([frame["upper"] for frame in frames]) - effects
    shares = frames[0]["weight"].to_numpy() / frames[0]["weight"].sum()
    values = np.flatnonzero(frames[0]["kind"] == "value")
    sizes = shares * np.sum(effects**2, axis=1)
    rest = values[np.lexsort((-shares[values], -sizes[values]))[most:]]
    spots = [
        Spot(spot_label(value, kind), kind, effects[i], reaches[i], shares[i])
        for i, value, kind in frames[0][["value", "kind"]].drop(rest).itertuples()
    ]
    return spots, int(np.count_nonzero(shares[rest]))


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
