"""A series and its forecast, with the end of training marked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.describing.findings import largest_events, net_events
from glasskern.describing.models import interval_name, middle_name
from glasskern.describing.sums import target_name
from glasskern.describing.timing import Timing, calendar_features, timing_of
from glasskern.metrics.metrics import Predictions
from glasskern.model.features import YEAR
from glasskern.model.paths import Event
from glasskern.model.reading.future import remembered, series_places
from glasskern.model.reading.outcomes import has_outcomes, quantiles
from glasskern.model.reading.regression import is_huber
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.axes import coordinates, mark_future, values_across
from glasskern.reporting.drawing.canvas import (
    CLASSES,
    INK,
    MARGIN,
    TITLE,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
)
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.sections.columns import typical_values
from glasskern.reporting.sections.fans import SHADES, quantiles_at
from glasskern.reporting.sections.typical_rows import (
    MOST_POINTS,
    in_whole_periods,
    periods,
    rows_along,
    series_rows,
    usual_moments,
)
from glasskern.reporting.terms.cards import Picture
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY
from glasskern.tables.restoring import as_cells
from glasskern.validation.comparisons import Outcome
from glasskern.validation.samples import count_fitted
from glasskern.validation.scorers import mean_outcome, scorer_of
from glasskern.validation.validation import HeldOutRows

_MOST_SERIES = 4
# Two years of months, or a day of hours.
_TABLE_STEPS = 24
# A longer series is drawn at the knots of its cycles, which are far fewer.
_MOST_STEPS = 100_000
# A close-up reaches so far each way, by the shortest cycle: enough to see it come round.
_REACH = {"day": 7 * DAY, "week": 56 * DAY, "month": YEAR / 2, "year": 2 * YEAR}
# A share of fewer rows is mostly noise.
_ROWS_PER_SHARE, _FEWEST_SHARES = 20, 12
_HEIGHT, _CARD_WIDTH = 2.6, 4.4  # In inches.
# A line breaks where the rows pause for this many of their usual steps.
_PAUSE = 20
# More marks would hide the line.
_MOST_MARKS = 20
_BREAK, _PASSING = ("break", CLASSES[1]), ("outlier or shock", CLASSES[2])
_MARKS = {"break": _BREAK, "outlier": _PASSING, "shock": _PASSING}


@dataclass(frozen=True)
class Interval:
    """A prediction interval."""

    name: str
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class SeriesView:
    """`predicted` and any `actual` are lines × points. `remark` says what a point stands for."""

    title: str
    remark: str
    timing: Timing
    x: Floats
    names: tuple[str, ...]
    predicted: Floats
    actual: Floats | None
    interval: Interval | None
    is_share: bool
    events: tuple[Event, ...] = ()


class _Series(NamedTuple):
    """Its `timing` ends where it does."""

    name: str
    timing: Timing
    batch: Batch
    place: int | None = None


def series_views(record: PredictionRecord, given: Batch | None = None) -> list[SeriesView]:
    """The whole span of each series, and any close-up. Without rows, at typical values."""
    return _views(record, _series(record, given, None), has_actual=given is not None)


def _views(record: PredictionRecord, series: list[_Series], has_actual: bool) -> list[SeriesView]:
    views = []
    for name, timing, batch, place in series:
        moments, found = batch.X[:, record.time], _forecast(record, batch)
        for part, rows in _spans(record, timing, moments).items():
            if not has_actual:
                rows[rows.copy()] = in_whole_periods(moments[rows], timing)
            title = f"{name}: {part}" if name else part.capitalize()
            view = _view(title, timing, moments, *found, rows, has_actual)
            views.append(replace(view, events=marked_events(record, place, moments[rows])))
    return views


def marked_events(record: PredictionRecord, place: int | None, dates: Floats) -> tuple[Event, ...]:
    """The largest among these dates: of the series at that place in the timeline, and of all."""
    own = record.timeline.codes[place] if record.timeline and place is not None else None
    first, last = dates.min(), dates.max()
    events = (e for e in net_events(record) if e.series in (None, own))
    return tuple(largest_events((e for e in events if first <= e.moment <= last), _MOST_MARKS))


def event_key(views: Iterable[SeriesView]) -> list[tuple[str, str]]:
    return sorted({_MARKS[event.kind] for view in views for event in view.events})


def add_series(canvas: Canvas, record: PredictionRecord) -> None:
    """Above all that the figure holds, if the model has a time."""
    if not (views := series_views(record)):
        return
    width, height = canvas.get_figwidth(), _HEIGHT + TITLE
    across = min(len(views), 2 if width > 7 else 1)
    canvas.grow(math.ceil(len(views) / across) * height)
    top, wide = canvas.get_figheight(), (width - MARGIN) / across
    for place, view in enumerate(views):
        row, column = divmod(place, across)
        cell = Box(column * wide, top - (row + 1) * height, wide, height)
        box = canvas.heading(cell.inset(left=MARGIN, right=MARGIN / 2), view.title, view.remark)
        draw_series(canvas, box, view)
    held = ", at typical values" * _holds_others(record)
    legend = [(wording.one_line(name, 30), colour) for name, colour in _key(views[0])]
    canvas.caption(f"The fitted series and its forecast{held}", legend=legend + event_key(views))


def _holds_others(record: PredictionRecord) -> bool:
    own = remembered(record) if record.has_states else ()
    return len(record.schema.columns) > 1 + len(own)


def series_sections(
    record: PredictionRecord, test: HeldOutRows | None, future: Any = None
) -> list[dict[str, Any]]:
    """The test rows beside their forecast; and the model's own, of any `future` rows."""
    sections = []
    if test and test.batch and (series := _series(test.scorer.record, test.batch, None)):
        sections.append(_section(test.scorer.record, series, has_actual=True))
    ahead = _future(record, future)
    if series := _series(record, None, ahead):
        section = _section(record, series, has_actual=False)
        sections.append(section | {"table": _table(record, series), "is_given": ahead is not None})
    return sections


def _section(record: PredictionRecord, series: list[_Series], has_actual: bool) -> dict[str, Any]:
    assert record.time is not None
    views, names = _views(record, series, has_actual), record.schema.names
    first = max(views, key=lambda view: view.timing.last)
    timing, name = first.timing, "forecast" if first.actual is None else "backtest"
    pictures = []
    for k, view in enumerate(views):
        canvas = PageCanvas(_CARD_WIDTH + MARGIN, _HEIGHT + MARGIN)
        draw_series(canvas, Box(0, 0, _CARD_WIDTH, _HEIGHT), view)
        label = f"The series and its forecast. {view.title}"
        caption = wording.phrases(view.title, view.remark)
        pictures.append(
            Picture(f"{name}-{k}", label, canvas, caption, _key(view) + event_key([view]))
        )
    return {
        "id": name,
        "time": wording.title(names[record.time]),
        "column": " and ".join(wording.title(names[j]) for j in record.series_columns),
        "last": wording.phrases(timing.label(timing.last), timing.note),
        "held": typical_values(record, left_out=(record.time, *remembered(record))),
        "has_actual": first.actual is not None,
        "is_fitted": has_actual and any(count_fitted(record, each.batch.X) for each in series),
        "has_classes": len(first.names) > 1,
        "has_mean_interval": any(view.interval and view.remark for view in views),
        "pictures": pictures,
        "table": None,
        "is_given": False,
    }


def _table(record: PredictionRecord, series: list[_Series]) -> dict[str, Any] | None:
    """The first steps of each series. A classifier has none."""
    if record.classes or record.time is None:
        return None
    lines, heading = [], None
    for name, timing, batch, _ in series:
        dates = batch.X[:, record.time]
        ahead = np.flatnonzero(dates > timing.last)
        if not len(rows := ahead[np.argsort(dates[ahead], kind="stable")][:_TABLE_STEPS]):
            continue
        (outcome, *_), interval = _forecast(record, batch.rows(rows))
        heading = interval.name if interval else None
        ends = (interval.lower, interval.upper) if interval else ()
        figures = np.array([outcome.expected, *ends])
        largest = float(np.abs(figures).max())
        for date, own in zip(dates[rows], figures.T, strict=True):
            cells = [wording.in_column(each, largest) for each in own]
            lines.append({"series": name, "date": timing.label(date), "cells": cells})
    return {"lines": lines, "interval": heading} if lines else None


def _series(record: PredictionRecord, given: Batch | None, future: Floats | None) -> list[_Series]:
    """The commonest series, or else all the rows as one."""
    if (time := record.time) is None:
        return []
    timing, timeline = timing_of(record, time), record.timeline
    if given is not None:
        given = given.rows(~np.isnan(given.X[:, time]) & (given.weights > 0))
        if not len(given):
            return []
    if not timeline:
        rows = given or _batch(record, rows_along(record, time, usual_moments(record, time)))
        return [_Series("", timing, rows)]
    shown = given.X if given else future
    if shown is None:  # Those that last longest.
        places, sizes = np.zeros(0, int), timeline.last_dates - timeline.last_dates.min() + 1
    else:
        places = series_places(record, shown)
        sizes = np.bincount(places + 1, minlength=len(timeline.codes) + 1)[1:].astype(float)
    found = []
    for k in np.sort(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)][:_MOST_SERIES]):
        own = replace(timing, span=timing.span and (timing.span[0], timeline.last_dates[k]))
        if given:
            batch = given.rows(places == k)
        else:
            batch = _own_rows(record, time, own, k, None if future is None else future[places == k])
        found.append(_Series(_name(record, k), own, batch, k))
    return found


def _name(record: PredictionRecord, place: int) -> str:
    names = []
    for j in record.series_columns:
        column = record.schema.columns[j]
        (cell,) = as_cells(remembered(record)[j][[place]], column)
        shown = "(missing)" if cell is None else wording.printable(str(cell))
        names.append(f"{wording.title(column.name)} {shown}")
    return ", ".join(names)


def _own_rows(
    record: PredictionRecord, time: int, timing: Timing, place: int, future: Floats | None
) -> Batch:
    """A series at typical values, from the first date to the horizon or through its `future`."""
    frequency = record.timeline.frequency if record.timeline else None
    assert timing.span
    first, last = timing.span
    if frequency and last - first < _MOST_STEPS * frequency.seconds:
        ends = np.ceil(np.array([last - first, timing.horizon - last]) / frequency.seconds)
        counts = np.arange(-int(ends[0]), max(int(ends[1]), 1) + 1)
        dates = frequency.at(np.array([last]), counts)[0]
        dates = dates[(first <= dates) & ((dates <= timing.horizon) | (counts == 1))]
    else:
        dates = usual_moments(record, time)
    if future is None:
        return _batch(record, series_rows(record, place, dates))
    X = np.vstack([series_rows(record, place, dates[dates <= last]), future])
    return Batch(X, np.zeros(len(X)), np.ones(len(X)))


def _batch(record: PredictionRecord, X: Floats) -> Batch:
    for role, j in record.roles.items():
        X[:, j] = role == "exposure"
    return Batch(X, np.zeros(len(X)), np.ones(len(X)))


def _future(record: PredictionRecord, rows: Any) -> Floats | None:
    """Those that come after the end of a known series, and can be predicted."""
    if rows is None or not (record.timeline and len(rows)):
        return None
    X = record.encode(rows)
    places = series_places(record, X)
    is_ahead = (places >= 0) & (X[:, record.time] > record.timeline.last_dates[places])
    for role, j in record.roles.items():
        is_ahead &= X[:, j] > (0 if role == "exposure" else -np.inf)
    return X[is_ahead] if is_ahead.any() else None


def _spans(record: PredictionRecord, timing: Timing, moments: Floats) -> dict[str, np.ndarray]:
    """The rows of each picture. A close-up is where the rows come nearest the end of training."""
    spans = {"the whole span": np.ones(len(moments), bool)}
    cycles = [each for each in calendar_features(record).values() if each.source == record.time]
    reach = min((_REACH[each.cycle] for each in cycles), default=np.inf)
    if np.ptp(moments) > 4 * reach:
        nearest = moments[np.abs(moments - timing.last).argmin()]
        start = np.clip(nearest - reach, moments.min(), moments.max() - 2 * reach)
        spans["close up"] = (start <= moments) & (moments <= start + 2 * reach)
    return spans


def _forecast(record: PredictionRecord, batch: Batch) -> tuple[list[Outcome], Interval | None]:
    """For each row: a line's outcome and its prediction, and any prediction interval."""
    if is_huber(record):  # A series shows its outliers as they are.
        return [mean_outcome(Predictions(record, batch))], _interval(record, batch)
    if (scorer := scorer_of(record)).is_sum_of_terms:
        return scorer.leading(scorer.outcomes(batch)), _interval(record, batch)
    lines, name = quantiles_at(record, batch.X), f"{middle_name(record)} {target_name(record)}"
    widest = Interval(f"{interval_name(record)} band", lines[min(lines)], lines[max(lines)])
    middle = Outcome(name, False, batch.y, lines[0.5], batch.weights)
    return [middle], widest if len(lines) > 1 else None


def _interval(record: PredictionRecord, batch: Batch) -> Interval | None:
    """A regression's. Beside an exposure the line is a rate, and an edit leaves no interval."""
    if not has_outcomes(record) or record.is_edited or record.head.exposure is not None:
        return None
    return Interval("90% prediction interval", *quantiles(record, batch.X, (0.05, 0.95)).T)


def _view(
    title: str,
    timing: Timing,
    moments: Floats,
    outcomes: list[Outcome],
    interval: Interval | None,
    rows: np.ndarray,
    has_actual: bool,
) -> SeriesView:
    first, most = outcomes[0], MOST_POINTS
    if first.is_share and has_actual:
        most = int(np.clip(rows.sum() // _ROWS_PER_SHARE, _FEWEST_SHARES, most))
    groups, weights = periods(moments[rows], timing, most), first.weights[rows]

    def mean(values: Floats | float) -> Floats:
        return groups.means(np.broadcast_to(values, rows.shape)[rows], weights)

    remark = "means of the rows at each date" if len(groups.middles) < rows.sum() else ""
    exposure = mean(first.exposure)
    actual = np.array([mean(each.actual) for each in outcomes]) / exposure
    return SeriesView(
        title=title,
        remark=f"means over {groups.length}" if groups.length else remark,
        timing=timing,
        x=groups.middles,
        names=tuple(each.name for each in outcomes),
        predicted=np.array([mean(each.expected) for each in outcomes]) / exposure,
        actual=actual if has_actual else None,
        interval=interval and Interval(interval.name, mean(interval.lower), mean(interval.upper)),
        is_share=first.is_share,
    )


def _key(view: SeriesView) -> list[tuple[str, str]]:
    """The words and the colour of each line and interval."""
    key = list(zip(view.names, CLASSES, strict=False))
    if len(key) == 1:
        key = [(f"predicted {view.names[0]}", CLASSES[0])]
        if view.actual is not None:
            key.append(("actual", INK))
    return [*key, (view.interval.name, SHADES[1])] if view.interval else key


def draw_series(canvas: Canvas, box: Box, view: SeriesView) -> None:
    axes = canvas.axes_in(box.inset(left=0.6, bottom=0.42), view.title)
    steps, last = np.diff(view.x), view.timing.last
    usual = np.median(steps) if len(steps) else 0.0
    pauses: Ints = np.flatnonzero(steps > _PAUSE * usual) + 1

    def broken(values: Floats) -> Floats:
        return np.insert(values, pauses, np.nan)

    x = broken(coordinates(view.x, "date"))
    marker = "o" if np.isfinite(view.predicted[0]).sum() == 1 else ""
    if interval := view.interval:
        lower, upper = broken(interval.lower), broken(interval.upper)
        axes.fill_between(x, lower, upper, color=SHADES[0], linewidth=0)
        if np.isfinite(lower).sum() == 1:  # One step has no area.
            axes.vlines(x, lower, upper, color=SHADES[0], linewidth=6)
    for k, (line, colour) in enumerate(zip(view.predicted, CLASSES, strict=False)):
        axes.plot(x, broken(line), color=colour, linewidth=1.3, marker=marker, zorder=3)
        if view.actual is not None:
            colour, width = (INK, 0.5) if len(view.names) == 1 else (colour, 0)
            axes.plot(x, broken(view.actual[k]), ".-", color=colour, lw=width, ms=3 - 3 * width)
    _mark_events(axes, view)
    ends = view.x[[0, -1]] if len(steps) else view.x + np.array([-1, 1]) * DAY
    if ends[0] - np.ptp(ends) <= last <= ends[1] + np.ptp(ends):
        ends = np.array([min(ends[0], last), max(ends[1], last)])
    values_across(axes, ends, "date", box.width, has_margin=False, timing=view.timing)
    axes.set_xlim(*coordinates(ends + np.array([-0.02, 0.02]) * np.ptp(ends), "date"))
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.08 * (high - low))
    mark_future(axes, view.timing, "forecast")
    if view.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    make_readable(axes, _readouts, view)


def _mark_events(axes: Axes, view: SeriesView) -> None:
    """A break is a line. What passes is a ring, at the point that holds its date."""
    heights = (view.predicted if view.actual is None else view.actual)[0]
    for event in view.events:
        colour = _MARKS[event.kind][1]
        if event.kind == "break":
            at = float(coordinates(np.array(event.moment), "date"))
            axes.axvline(at, color=colour, linewidth=1, linestyle=":", zorder=4)
        else:
            k = np.abs(view.x - event.moment).argmin()
            x = coordinates(view.x, "date")[k]
            axes.plot(x, heights[k], "o", color=colour, fillstyle="none", ms=7, mew=1.3, zorder=4)


def _readouts(view: SeriesView) -> Readouts:
    digits = wording.digits_for(view.predicted)

    def texts(line: Floats) -> list[str]:
        return [wording.percent(v) if view.is_share else wording.number(v, digits) for v in line]

    lines = {}
    for k, name in enumerate(view.names):
        lines[f"predicted {name}"] = texts(view.predicted[k])
        if view.actual is not None:
            lines[f"actual {name}"] = texts(view.actual[k])
    if interval := view.interval:
        ends = zip(texts(interval.lower), texts(interval.upper), strict=True)
        lines[interval.name] = [f"{low} to {high}" for low, high in ends]
    readouts = []
    for k, x in enumerate(coordinates(view.x, "date")):
        points = [(x, height) for height in view.predicted[:, k]]
        label = view.timing.label(round(view.x[k]))
        readouts.append(Readout(points, label, [line[k] for line in lines.values()]))
    return Readouts(readouts, list(lines))
