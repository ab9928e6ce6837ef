"""Moments at which to draw a model of time, and periods over which to average a long series."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from glasskern.model.features import YEAR
from glasskern.model.record import PredictionRecord
from glasskern.reporting.dials import Dial, calendar_features, dial_of, own_axis
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY, HOUR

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


class Periods(NamedTuple):
    """Each row's place among the `middles`. `length` is in words, or empty for single moments."""

    places: Ints
    middles: Floats
    length: str

    def means(self, values: Floats, weights: Floats | None = None) -> Floats:
        weights = np.ones(len(values)) if weights is None else weights
        return np.bincount(self.places, weights * values) / np.bincount(self.places, weights)


def periods(moments: Floats, dial: Dial, most: int = MOST_POINTS) -> Periods:
    """The shortest of which there are at most so many. One ends where training does."""
    keys, name = moments, ""
    if len(np.unique(moments)) > most:
        name = next((n for n, s in _LENGTHS.items() if np.ptp(moments) <= most * s), "100 years")
        since = dial.local(moments) - dial.local(np.array([dial.last]))
        keys = np.ceil(since / _LENGTHS[name])
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return Periods(places, np.bincount(places, moments) / counts, name)


def in_whole_periods(moments: Floats, dial: Dial) -> np.ndarray:
    """Not the first period or the last, whose mean would be that of a part of a cycle."""
    groups = periods(moments, dial)
    is_inner = (groups.places > 0) & (groups.places < len(groups.middles) - 1)
    return is_inner if groups.length and is_inner.any() else np.ones(len(moments), bool)


def usual_moments(record: PredictionRecord, j: int) -> Floats:
    """From the first date to the horizon, at the hours, weekdays and months that training had."""
    dial = dial_of(record, j)
    assert dial.span
    knots = {
        feature.cycle: axis.knots[:-1]
        for k, feature in calendar_features(record).items()
        if feature.source == j and (axis := own_axis(record, k))
    }
    if not knots:
        return np.union1d(np.linspace(dial.span[0], dial.horizon, MOST_POINTS // 2), [dial.last])
    first, last, end = pd.to_datetime(dial.local(np.array([*dial.span, dial.horizon])), unit="s")
    if list(knots) == ["year"] and len(knots["year"]) <= 13:
        step = max(12 // len(knots["year"]), 1)
        months = range(-12 * (last.year - first.year + 1), 12 * (end.year - last.year + 1), step)
        dates = pd.DatetimeIndex([last + pd.DateOffset(months=count) for count in months])
    else:
        clock = last - last.normalize()
        seconds = np.round(HOUR * knots["day"]) if "day" in knots else [clock.total_seconds()]
        days = pd.date_range(first.normalize(), end).to_numpy()
        dates = pd.DatetimeIndex(
            np.add.outer(days, np.array(seconds, np.int64).astype("m8[s]")).ravel()
        )
    if "week" in knots:
        dates = dates[np.isin(dates.day_of_week, np.floor(knots["week"]))]
    return dial.moments(dates[(first <= dates) & (dates <= end)].union([last]))
