"""Rows along one column, with the others at their typical values.

Along a column of time, they lie at the moments that training had, and a long series is averaged
over periods.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from glasskern.describing.timing import Timing, calendar_features, own_axis, timing_of
from glasskern.model.features import YEAR
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.summaries import Histogram
from glasskern.reporting.drawing.readouts import cell_edges
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY, HOUR

_POINTS = 200
# More would run together in a picture four inches wide.
MOST_POINTS = 400
# Whole days and weeks, so that those cycles average out instead of beating against the periods.
_LENGTHS = {
    "a second": 1,
    "a minute": 60,
    "10 minutes": 600,
    "an hour": HOUR,
    "a day": DAY,
    "a week": 7 * DAY,
    "4 weeks": 28 * DAY,
    "13 weeks": 91 * DAY,
    "a year": YEAR,
    "10 years": 10 * YEAR,
    "100 years": 100 * YEAR,
}


def typical_row(record: Record) -> Floats:
    """Encoded medians and commonest levels. A column of which nothing is known is missing."""
    return np.array([summary.typical if summary else np.nan for summary in record.summaries])


def rows_along(record: Record, position: int, x: Floats) -> Floats:
    rows = np.tile(typical_row(record), (len(x), 1))
    rows[:, position] = x
    return rows


def series_rows(record: PredictionRecord, place: int, dates: Floats) -> Floats:
    """Of the series at that place in the timeline, with the values that it always had."""
    assert record.timeline
    assert record.time is not None
    rows = rows_along(record, record.time, dates)
    for j, constant in enumerate(record.timeline.constants):
        if constant:
            rows[:, j] = constant.values[place]
    return rows


def histogram_of(record: Record, position: int) -> Histogram | None:
    summary = record.summaries[position]
    return summary.histogram if summary else None


def even_steps(record: Record, position: int) -> tuple[Floats, Floats]:
    """Points across a column's training values, and the share of the rows around each."""
    if not (histogram := histogram_of(record, position)):
        name = record.schema.names[position]
        raise ValueError(f"Column {name!r} cannot be drawn: the model has no histogram of it.")
    x = np.linspace(histogram.edges[0], histogram.edges[-1], _POINTS)
    return x, histogram.rebinned(cell_edges(x))


class Periods(NamedTuple):
    """Each row's place among the `middles`. `length` is in words, or empty for single moments."""

    places: Ints
    middles: Floats
    length: str

    def means(self, values: Floats, weights: Floats | None = None) -> Floats:
        weights = np.ones(len(values)) if weights is None else weights
        return np.bincount(self.places, weights * values) / np.bincount(self.places, weights)


def periods(moments: Floats, timing: Timing, most: int = MOST_POINTS) -> Periods:
    """The shortest of which there are at most so many. One ends where training does."""
    keys, name = moments, ""
    if len(np.unique(moments)) > most:
        name = next((n for n, s in _LENGTHS.items() if np.ptp(moments) <= most * s), "100 years")
        since = timing.local(moments) - timing.local(np.array([timing.last]))
        keys = np.ceil(since / _LENGTHS[name])
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return Periods(places, np.bincount(places, moments) / counts, name)


def in_whole_periods(moments: Floats, timing: Timing) -> np.ndarray:
    """Not the first period or the last, whose mean would be that of a part of a cycle."""
    groups = periods(moments, timing)
    is_inner = (groups.places > 0) & (groups.places < len(groups.middles) - 1)
    return is_inner if groups.length and is_inner.any() else np.ones(len(moments), bool)


def usual_moments(record: PredictionRecord, j: int) -> Floats:
    """From the first date to the horizon, at the hours, weekdays and months that training had."""
    timing = timing_of(record, j)
    assert timing.span
    knots = {
        feature.cycle: axis.knots[:-1]
        for k, feature in calendar_features(record).items()
        if feature.source == j and (axis := own_axis(record, k))
    }
    if not knots:
        even = np.linspace(timing.span[0], timing.horizon, MOST_POINTS // 2)
        return np.union1d(even, [timing.last])
    ends = timing.local(np.array([*timing.span, timing.horizon]))
    first, last, end = pd.to_datetime(ends, unit="s")
    if list(knots) == ["year"] and len(knots["year"]) <= 13:
        step = max(12 // len(knots["year"]), 1)
        months = range(-12 * (last.year - first.year + 1), 12 * (end.year - last.year + 1), step)
        dates = pd.DatetimeIndex([last + pd.DateOffset(months=count) for count in months])
    else:
        clock = last - last.normalize()
        seconds = np.round(HOUR * knots["day"]) if "day" in knots else [clock.total_seconds()]
        days = pd.date_range(first.normalize(), end).to_numpy()
        times = np.array(seconds, np.int64).astype("m8[s]")
        dates = pd.DatetimeIndex(np.add.outer(days, times).ravel())
    if "week" in knots:
        dates = dates[np.isin(dates.day_of_week, np.floor(knots["week"]))]
    return timing.moments(dates[(first <= dates) & (dates <= end)].union([last]))
