"""A series and its forecast, with the end of training marked."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from glasskern.describing import wording
from glasskern.describing.findings import largest_events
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
from glasskern.reporting.drawing.canvas import (
    MARGIN,
    TITLE,
    Box,
    Canvas,
    PageCanvas,
)
from glasskern.reporting.sections.columns import typical_values
from glasskern.reporting.sections.fans import quantiles_at
from glasskern.reporting.sections.series_picture import (
    Interval,
    SeriesView,
    draw_series,
    event_key,
    line_key,
)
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
from glasskern.runtime.values import Floats
from glasskern.tables.dates import DAY
from glasskern.tables.restoring import as_cells
from glasskern.validation.comparisons import Outcome
from glasskern.validation.held_out import HeldOut
from glasskern.validation.samples import count_fitted
from glasskern.validation.scorers import mean_outcome, scorer_of

_MOST_SERIES = 4
# Two years of months, or a day of hours.
_TABLE_STEPS = 24
# Rows of the future were asked for, so a year of days is listed.
_MOST_GIVEN = 400
# A longer series is drawn at the knots of its cycles, which are far fewer.
_MOST_STEPS = 100_000
# A close-up reaches so far each way, by the shortest cycle: enough to see it come round.
_REACH = {"day": 7 * DAY, "week": 56 * DAY, "month": YEAR / 2, "year": 2 * YEAR}
# A share of fewer rows is mostly noise.
_ROWS_PER_SHARE, _FEWEST_SHARES = 20, 12
_HEIGHT, _CARD_WIDTH = 2.6, 4.4  # In inches.
# More marks would hide the line.
_MOST_MARKS = 20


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
    events = (e for e in record.events if e.series in (None, own))
    return tuple(largest_events((e for e in events if first <= e.moment <= last), _MOST_MARKS))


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
    legend = [(wording.one_line(name, 30), colour) for name, colour in line_key(views[0])]
    canvas.caption(f"The fitted series and its forecast{held}", legend=legend + event_key(views))


def _holds_others(record: PredictionRecord) -> bool:
    own = remembered(record) if record.has_states else ()
    return len(record.schema.columns) > 1 + len(own)


def series_sections(
    record: PredictionRecord, test: HeldOut | None, future: Any = None
) -> list[dict[str, Any]]:
    """The test rows beside their forecast; and the model's own, of any `future` rows."""
    sections = []
    fit, rows = test.last_fit if test else (record, None)
    if rows and (series := _series(fit, rows, None)):
        sections.append(_section(fit, series, has_actual=True))
    ahead = _future(record, future)
    if series := _series(record, None, ahead):
        section = _section(record, series, has_actual=False)
        table = _table(record, series, _TABLE_STEPS if ahead is None else _MOST_GIVEN)
        sections.append(section | {"table": table, "is_given": ahead is not None})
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
            Picture(f"{name}-{k}", label, canvas, caption, line_key(view) + event_key([view]))
        )
    return {
        "id": name,
        "time": wording.title(names[record.time]),
        "column": wording.joined([wording.title(names[j]) for j in record.series_columns]),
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


def _table(record: PredictionRecord, series: list[_Series], most: int) -> dict[str, Any] | None:
    """The first steps of each series. A classifier has none."""
    if record.classes or record.time is None:
        return None
    lines, heading = [], None
    for name, timing, batch, _ in series:
        dates = batch.X[:, record.time]
        ahead = np.flatnonzero(dates > timing.last)
        if not len(rows := ahead[np.argsort(dates[ahead], kind="stable")][:most]):
            continue
        (outcome, *_), interval = _forecast(record, batch.rows(rows))
        heading = interval.name if interval else None
        ends = (interval.lower, interval.upper) if interval else ()
        figures = np.array([outcome.expected, *ends])
        # A large level must not round away the width of its interval.
        largest = float(np.abs(figures).max())
        if interval:
            largest = (
                min(largest, 10 * float(np.median(interval.upper - interval.lower))) or largest
            )
        for date, own in zip(dates[rows], figures.T, strict=True):
            cells = [wording.in_column(each, largest) for each in own]
            lines.append({"series": name, "date": timing.label(date), "cells": cells})
    return {"lines": lines, "interval": heading} if lines else None


def _series(record: PredictionRecord, given: Batch | None, future: Floats | None) -> list[_Series]:
    """Those with the most rows, or else those that end last. Without a timeline, all are one."""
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
    if shown is None:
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
    if given and not found:  # Once encoded, new series can't be told apart.
        return [_Series("All new series together", timing, given)]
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
        return scorer.leading(scorer.outcomes(Predictions(record, batch))), _interval(record, batch)
    lines, name = quantiles_at(record, batch.X), f"{middle_name(record)} {target_name(record)}"
    ends = lines[min(lines)], lines[max(lines)]
    widest = Interval(f"{interval_name(record)} prediction interval", *ends)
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
