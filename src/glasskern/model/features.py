"""Features: the numbers and levels that terms read.

A record's first features are the columns of its table, in their order. Its derived features follow.
A new kind of feature is one more class here, with a `column` and a `value`, in the union.
"""

import datetime as dt
from functools import cache
from typing import Literal

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.model.computation import Computation
from glasskern.model.operations import V
from glasskern.model.timeline import SeriesFeature
from glasskern.runtime.values import Value
from glasskern.tables.dates import DAY, HOUR
from glasskern.tables.schema import Column

TIME, CUT = "(time)", "(cut)"
Cycle = Literal["day", "week", "year"]
YEAR = 365.2425 * DAY
PERIODS: dict[Cycle, int] = {"day": 24, "week": 7, "year": 365}
"""In the feature's own unit: hours since midnight, and days since Monday or since 1 January."""
SECONDS: dict[Cycle, float] = {"day": DAY, "week": 7 * DAY, "year": YEAR}

_FIRST_MONDAY = 4 * DAY
# From 1970, four years are 1,461 days, of which this one and the next are 28 and 29 February.
_FOUR_YEARS, _LEAP_FEBRUARY_28 = 1461, 2 * 365 + 58


class PredictorFeature(Value, frozen=True, tag="predictor"):
    """The value of an earlier predictor, as when the spread depends on the centre."""

    name: str
    predictor: str

    @property
    def column(self) -> Column:
        """How it is shown and which terms suit it, as if it were a column of the table."""
        return Column(self.name, "number")

    def value(self, rows: Computation[V]) -> V:
        return rows.predictor(self.predictor)


class TimeFeature(Value, frozen=True, tag="time"):
    """A survival model's time since the start. Every row is read `at` one and the same."""

    at: float
    is_span: bool = False

    @property
    def column(self) -> Column:
        return Column(TIME, "duration" if self.is_span else "number")

    def value(self, rows: Computation[V]) -> V:
        return rows.ops.total(self.at, [])


class CutFeature(Value, frozen=True, tag="cut"):
    """A cut between ordered classes, as a level. Every row is read `at` one and the same."""

    levels: tuple[str, ...]
    at: int

    @property
    def column(self) -> Column:
        return Column(CUT, "text", self.levels, ordered=True)

    def value(self, rows: Computation[V]) -> V:
        return rows.ops.total(self.at, [])


class CalendarFeature(Value, frozen=True, tag="calendar"):
    """A moment's place in its day, week or year, by the local clock. `source` is its column.

    It is written in curves and one remainder, so that every export works it out as Python does.
    `offsets` is local time less UTC, if any. Every year has 365 days: in a leap year, 28 and 29
    February share one. So a holiday keeps its place from year to year.
    """

    name: str
    source: int
    cycle: Cycle
    offsets: Curve | None = None

    @property
    def column(self) -> Column:
        return Column(self.name, "number")

    def value(self, rows: Computation[V]) -> V:
        ops, moment = rows.ops, rows.feature(self.source)
        local = moment if self.offsets is None else moment + ops.curve(self.offsets, moment)
        if self.cycle == "day":
            return ops.remainder(local, DAY) / HOUR
        if self.cycle == "week":
            return ops.remainder(local - _FIRST_MONDAY, 7 * DAY) / DAY
        as_if_all_leap = local + ops.curve(_skipped_leap_days(), moment)
        days = ops.remainder(as_if_all_leap, _FOUR_YEARS * DAY) / DAY
        return days - ops.curve(_days_before_this_year(), days)


DerivedFeature = PredictorFeature | TimeFeature | CutFeature | CalendarFeature | SeriesFeature


@cache
def _skipped_leap_days() -> Curve:
    """In seconds, since 1970. Three centuries of four start without one."""
    years = [year for year in range(100, 10_000, 100) if year % 400]
    marches = [dt.datetime(year, 3, 1, tzinfo=dt.UTC).timestamp() for year in years]
    knots = np.array([marches[0] - 100 * YEAR, *marches])
    counts = np.arange(len(knots)) - np.count_nonzero(knots[1:] < 0)
    return NumberAxis(knots, stepped=True).function(np.r_[DAY * counts, 0.0])


@cache
def _days_before_this_year() -> Curve:
    """Of the days since the last of 1970, 1974, and so on; with the leap day spread over two."""
    knots = np.array([0.0, 365, 730, _LEAP_FEBRUARY_28, _LEAP_FEBRUARY_28 + 2, 1096])
    pieces = np.array([[0, 0], [0, 0], [365, 0], [730, 0], [730, 0.5], [731, 0], [1096, 0]])
    return Curve(knots, pieces)
