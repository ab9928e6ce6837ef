"""What the picture of a term shows, worked out without a plotting library."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.core import reading
from glasskern.core.records import AdditiveRecord
from glasskern.functions.axes import NumberAxis
from glasskern.outputs import wording
from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind, from_seconds

# The bulk of a column is the shortest stretch with this much of its weight and half its knots.
_BULK_SHARE = 0.9
# A value further from the bulk than this many of its lengths would squash it.
_REACH = 8
_TRACE_POINTS = 200


@dataclass(frozen=True)
class Spot:
    """An effect that is not on a curve. Its kind is one of `curve`'s, or "far" for an outlier."""

    label: str
    kind: str
    effect: float
    share: float


@dataclass(frozen=True)
class Trace:
    """A curve over the values that are in view, and the share of the weight at each knot."""

    x: Floats
    effects: Floats
    knots: Floats
    shares: Floats


@dataclass(frozen=True)
class TermView:
    """A trace or levels, and the spots that are set beside them."""

    title: str
    kind: Kind
    trace: Trace | None
    levels: tuple[Spot, ...]
    beside: tuple[Spot, ...]


def term_view(record: AdditiveRecord, position: int) -> TermView:
    score = record.scores[0]
    term, (axis,) = score.function.terms[position], score.profiles[position].axes
    column = record.schema.columns[term.columns[0]]
    title = wording.title(reading.term_name(term, record.schema))
    frame = reading.curve_frame(record, position)
    frame["share"] = frame["weight"] / frame["weight"].sum()
    values, beside = frame[frame["kind"] == "value"], _spots(frame[frame["kind"] != "value"])
    if not isinstance(axis, NumberAxis) or len(axis.knots) == 1 or axis.knots.tolist() == [0, 1]:
        return TermView(title, column.kind, None, _spots(values[values["share"] > 0]), beside)

    knots, shares = axis.knots, values["share"].to_numpy()
    start, stop = _in_view(knots, shares)
    far = []
    for words, end, rest in (("down to", 0, shares[:start]), ("up to", -1, shares[stop:])):
        if len(rest):
            label = f"{words}\n{_brief(knots[end], column.kind)}"
            far.append(Spot(label, "far", values["effect"].iloc[end], rest.sum()))
    knots, shares = knots[start:stop], shares[start:stop]
    # A curve may bend between knots, and a special code among its values is no part of it.
    x = np.union1d(knots, np.linspace(knots[0], knots[-1], _TRACE_POINTS))
    x = np.setdiff1d(x, axis.special)
    trace = Trace(x, term.function(x), knots, shares)
    return TermView(title, column.kind, trace, (), (*far, *beside))


def by_importance(record: AdditiveRecord) -> list[int]:
    """The places of the terms, in the order of `summary`."""
    profiles = record.scores[0].profiles
    return sorted(range(len(profiles)), key=lambda position: -profiles[position].importance)


def effect_range(views: list[TermView]) -> tuple[float, float]:
    """One scale that holds zero and every effect, except those of outliers."""
    effects = [0.0]
    for view in views:
        effects += [spot.effect for spot in view.levels + view.beside if spot.kind != "far"]
        if view.trace:
            effects += [view.trace.effects.min(), view.trace.effects.max()]
    low, high = min(effects), max(effects)
    margin = 0.06 * (high - low) or 1.0
    return low - margin, high + margin


def _spots(rows: Any) -> tuple[Spot, ...]:
    names = {"missing": "missing", "pooled": "(other)"}
    return tuple(
        Spot(names.get(row.kind) or wording.cell(row.value), row.kind, row.effect, row.share)
        for row in rows.itertuples()
    )


def _brief(value: float, kind: Kind) -> str:
    if kind == "number":
        return wording.number(value)
    if kind == "duration" and abs(value) >= 86_400:
        return f"{wording.number(value / 86_400)} d"
    shown = from_seconds(round(value), kind)
    return str(shown).split()[0] if kind == "date" else wording.cell(shown)


def _in_view(knots: Floats, shares: Floats) -> tuple[int, int]:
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
