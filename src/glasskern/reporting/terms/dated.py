"""The terms that have a value at every date of a series: its trend, and what passes."""

from dataclasses import replace
from typing import cast

import numpy as np

from glasskern.describing import wording
from glasskern.describing.timing import Timing, own_axis, timing_of
from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.margins import node_labels
from glasskern.model.summaries import Histogram
from glasskern.model.terms import Key
from glasskern.reporting.terms.views import (
    TermView,
    Trace,
    estimates_of,
    intervals_around,
    node_label,
)
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY

# A line keeps its highest and lowest point in each of so many stretches, so no spike is lost.
# Several lines share them.
_STRETCHES = 240
# A table has evenly spread dates, and a few more where those miss this share of the effects' range.
_EVEN_DATES, _MORE_DATES, _MISSED = 25, 10, 0.1
# More series' lines would be a blot. Those that differ most from the rest are named.
_CROWD, _NAMED = 20, 5
_WEIGHT_POINTS = 33


def is_dated(model: Effects, key: Key) -> bool:
    record = model.record
    return key in record.state_keys and timing_of(record, model.term(key).features[0]).is_trend


def dated_view(model: Effects, key: Key) -> TermView:
    """Over the span of training and a little beyond. A pair has a line for each of some series."""
    j = model.term(key).features[0]
    timing = timing_of(model.record, j)
    dates = _dates(model, key, timing)
    view = TermView(wording.title(model.name(key)), "date", None, (), (), timing=timing)
    if len(key) == 1:
        effects, crowd = model.term(key).function(dates)[None], None
        errors = model.errors(key, [dates])
        is_edited = model.record.is_edited and model.profile(key).errors is None
        view = replace(view, remark="edited" * is_edited)
    else:
        names, lines, remark = _series_lines(model, key, dates)
        (effects, crowd), errors = np.split(lines, [len(names)]), np.full(len(dates), np.nan)
        view = replace(view, remark=remark, classes=names, has_own_key=True)
    intervals = intervals_around(effects, errors)
    last = np.searchsorted(dates, timing.last)
    drawn = np.union1d(_extremes(dates, effects, _STRETCHES // len(effects)), [last])
    # A month has a second knot in its last second, which is no date to list.
    steps = np.diff(dates, append=np.inf)
    whole = np.flatnonzero(((steps > 1) | (np.mean(steps[:-1]) < DAY)) & (dates <= timing.last))
    listed = whole[_telling(dates[whole], effects[:, whole])]
    drawn, weights = np.union1d(drawn, listed), _weights(model, key)
    even = np.linspace(dates[0], timing.last, _WEIGHT_POINTS)
    trace = Trace(
        dates[drawn],
        effects[:, drawn],
        intervals[..., drawn],
        even,
        _shares(weights, even),
        crowd=None if crowd is None or not len(crowd) else crowd[:, drawn],
    )
    at_knots = estimates_of(
        map(timing.label, dates[listed]),
        effects[:, listed],
        intervals[..., listed],
        _shares(weights, dates[listed]),
    )
    return replace(view, trace=trace, knots=tuple(dates[listed]), at_knots=at_knots)


def _dates(model: Effects, key: Key, timing: Timing) -> Floats:
    """A stepped term has no knots where it stays at 0, so those of the trend count too."""
    assert timing.span
    axes = model.term(key).axes[0], own_axis(model.record, cast(int, model.record.time))
    knots = np.concatenate([each.knots for each in axes if isinstance(each, NumberAxis)])
    is_shown = (timing.span[0] < knots) & (knots < timing.horizon)
    return np.union1d(knots[is_shown], [*timing.span, timing.horizon])


def _series_lines(model: Effects, key: Key, dates: Floats) -> tuple[tuple[str, ...], Floats, str]:
    """The first ones' names, series × dates, and a remark. Each line has what all series share."""
    term = model.term(key)
    j, series = term.features
    seen = np.flatnonzero(model.profile(key).weights_along(1))
    sizes = np.average(term.table()[:, seen] ** 2, axis=0, weights=term.weights[:, seen])
    named, rest = np.split(seen[np.argsort(-sizes, kind="stable")], [_NAMED])
    nodes = np.r_[np.sort(named), rest[:: len(rest) // _CROWD + 1]]
    at = np.meshgrid(term.axes[1].points[nodes], dates, indexing="ij")
    values = {series: at[0].ravel(), j: at[1].ravel()}
    is_trend = j == model.record.time
    keys = [key, (j,), (series,)] if is_trend else [key, (j,)]
    parts = [model.term(each) for each in keys if each in model.keys]
    lines = np.sum([each.function(*(values[k] for k in each.features)) for each in parts], axis=0)
    labels, kinds = node_labels(term.axes[1], model.columns(key)[1])
    names = tuple(node_label(labels[k], kinds[k]) for k in nodes[:_NAMED])
    which = f"all {len(nodes)}" if len(nodes) == len(seen) else f"{len(nodes)} of {len(seen):,}"
    return names, lines.reshape(len(nodes), -1), "totals of " * is_trend + which


def _extremes(x: Floats, lines: Floats, count: int) -> Ints:
    """The two ends, and each line's lowest and highest point in each of so many stretches."""
    if len(x) <= 2 * count:
        return np.arange(len(x))
    starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], count, endpoint=False)))
    stretches = zip(starts, np.split(lines, starts[1:], axis=1), strict=True)
    found = [start + np.r_[own.argmin(axis=1), own.argmax(axis=1)] for start, own in stretches]
    return np.unique(np.concatenate([[0, len(x) - 1], *found]))


def _telling(x: Floats, lines: Floats) -> Ints:
    """The places to list, which hold the largest outliers and both sides of a break."""
    listed = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], _EVEN_DATES)))
    for _ in range(_MORE_DATES):
        joined = [np.interp(x, x[listed], line[listed]) for line in lines]
        missed = np.abs(lines - joined).max(axis=0)
        if missed.max() > _MISSED * np.ptp(lines):
            listed = np.union1d(listed, [missed.argmax()])
    return listed


def _weights(model: Effects, key: Key) -> Histogram:
    """The trend's, which has a knot at every date."""
    trend = (cast(int, model.record.time),)
    profile = model.profile(trend if trend in model.keys else key)
    weights = profile.weights_along(0)[:-1]
    dates = profile.axes[0].points[:-1][weights > 0]
    edges = np.interp(np.linspace(0, 1, len(dates) + 1), np.linspace(0, 1, len(dates)), dates)
    return Histogram(edges, weights[weights > 0] / profile.weights.sum())


def _shares(weights: Histogram, dates: Floats) -> Floats:
    """Of the rows that are nearest to each date."""
    return weights.rebinned(
        np.r_[weights.edges[0], (dates[1:] + dates[:-1]) / 2, weights.edges[-1]]
    )
