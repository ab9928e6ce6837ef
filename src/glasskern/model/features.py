"""Features: the numbers and levels that terms read.

A record's first features are the columns of its table, in their order. Its derived features follow.
A new kind of feature is one more class here, with a `column` and a `value`, in the union.
"""

import datetime as dt
from functools import cache
from typing import Literal, TypeGuard

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.model.computation import Computation, compute_rows
from glasskern.model.operations import ArrayOperations, Operations, V
from glasskern.model.timeline import SeriesFeature
from glasskern.runtime.values import Floats, Value, replace
from glasskern.tables.cells import from_seconds
from glasskern.tables.dates import DAY, FIRST_MONDAY, HOUR
from glasskern.tables.schema import Column

TIME, CUT = "(time)", "(cut)"
Cycle = Literal["day", "week", "month", "year"]
YEAR = 365.2425 * DAY
PERIODS: dict[Cycle, int] = {"day": 24, "week": 7, "month": 31, "year": 365}
"""In the feature's own unit: hours since midnight, and days since Monday, the 1st or 1 January."""
SECONDS: dict[Cycle, float] = {"day": DAY, "week": 7 * DAY, "month": YEAR / 12, "year": YEAR}
LAST_DAYS = 5
"""So many of a month's are counted from its end. With more, a payday on the 25th would move."""
NO_HOLIDAY = "(none)"

MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
"""In days since 1 January."""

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
    """A moment's place in its day, week, month or year, by the local clock of column `source`.

    It is written in curves and one remainder, so that every export works it out as Python does.
    `offsets` is local time less UTC, if any. Every year has 365 days: in a leap year, 28 and 29
    February share one. So a holiday keeps its place from year to year. Every month has 31 whole
    days: a shorter one skips some before its `LAST_DAYS`.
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
        local = _local(ops, moment, self.offsets)
        if self.cycle == "day":
            return ops.remainder(local, DAY) / HOUR
        if self.cycle == "week":
            return ops.remainder(local - FIRST_MONDAY, 7 * DAY) / DAY
        if self.cycle == "month":
            skipped = ops.curve(_skipped_leap_days(2, 29 - LAST_DAYS), local)
            days = ops.remainder(_whole_days(ops, local + skipped), _FOUR_YEARS)
            return days - ops.curve(_days_before_this_month(), days)
        as_if_all_leap = local + ops.curve(_skipped_leap_days(3, 1), moment)
        days = ops.remainder(as_if_all_leap, _FOUR_YEARS * DAY) / DAY
        return days - ops.curve(_days_before_this_year(), days)


class HolidayFeature(Value, frozen=True, tag="holiday"):
    """A date's holiday, or the one that it is near, as a level. The first level is none.

    `table` gives the level's place by the local day since 1970, so that no package is needed. It is
    complete for the days of `span`. `source` and `offsets` are as in a `CalendarFeature`.
    """

    name: str
    source: int
    levels: tuple[str, ...]
    table: Curve
    span: tuple[int, int]
    offsets: Curve | None = None

    def _check(self) -> None:
        places = np.r_[self.table.pieces[:, 0], self.table.missing, self.table.special_effects]
        fits = np.isin(places, range(len(self.levels))).all() and not self.table.pieces[:, 1:].any()
        self._require(fits, "each day must have one of the levels")

    @property
    def column(self) -> Column:
        return Column(self.name, "text", self.levels)

    @property
    def years(self) -> str:
        """Those of its `span`, in words."""
        since, until = (from_seconds(DAY * day, "date").year for day in self.span)
        return f"{since} to {until}"

    def value(self, rows: Computation[V]) -> V:
        local = _local(rows.ops, rows.feature(self.source), self.offsets)
        return rows.ops.curve(self.table, _whole_days(rows.ops, local))


class SameDate(Value, frozen=True, tag="same date"):
    """The date of column `source` again, for a second term of it that has a name of its own."""

    name: str
    source: int

    @property
    def column(self) -> Column:
        return Column(self.name, "date", zone="")

    def value(self, rows: Computation[V]) -> V:
        return rows.feature(self.source)


DateFeature = CalendarFeature | HolidayFeature | SameDate
DerivedFeature = PredictorFeature | TimeFeature | CutFeature | DateFeature | SeriesFeature


def is_season(feature: DerivedFeature, time: int | None) -> TypeGuard[CalendarFeature]:
    """Whether it is a cycle of the time that has a state. A month's, of spikes, has none."""
    return (
        isinstance(feature, CalendarFeature) and feature.source == time and feature.cycle != "month"
    )


def values_at(feature: DateFeature, moments: Floats) -> Floats:
    alone = replace(feature, source=0)
    return compute_rows(lambda rows: {0: alone.value(rows)}, moments[:, None], (), n_jobs=1)[0]


def local_days(moments: Floats, offsets: Curve | None) -> Floats:
    """Whole days since 1970."""
    ops = ArrayOperations(len(moments))
    return _whole_days(ops, _local(ops, moments, offsets))


def _local(ops: Operations[V], moment: V, offsets: Curve | None) -> V:
    return moment if offsets is None else moment + ops.curve(offsets, moment)


def _whole_days(ops: Operations[V], seconds: V) -> V:
    return (seconds - ops.remainder(seconds, DAY)) / DAY


@cache
def _skipped_leap_days(month: int, day: int) -> Curve:
    """In seconds, since 1970. Three centuries of four start without one, skipped on that date."""
    years = [year for year in range(100, 10_000, 100) if year % 400]
    skips = [dt.datetime(year, month, day, tzinfo=dt.UTC).timestamp() for year in years]
    knots = np.array([skips[0] - 100 * YEAR, *skips])
    counts = np.arange(len(knots)) - np.count_nonzero(knots[1:] < 0)
    return NumberAxis(knots, stepped=True).function(np.r_[DAY * counts, 0.0])


@cache
def _days_before_this_year() -> Curve:
    """Of the days since the last of 1970, 1974, and so on; with the leap day spread over two."""
    knots = np.array([0.0, 365, 730, _LEAP_FEBRUARY_28, _LEAP_FEBRUARY_28 + 2, 1096])
    pieces = np.array([[0, 0], [0, 0], [365, 0], [730, 0], [730, 0.5], [731, 0], [1096, 0]])
    return Curve(knots, pieces)


@cache
def _days_before_this_month() -> Curve:
    """Of the same days. For its last days, a month counts as if it began 31 before its end."""
    firsts = np.arange(49).astype("M8[M]").astype("M8[D]").astype(float)
    knots = np.column_stack([firsts[:-1], firsts[1:] - LAST_DAYS]).ravel()
    before = np.column_stack([firsts[:-1], firsts[1:] - PERIODS["month"]]).ravel()
    return NumberAxis(knots, stepped=True).function(np.r_[before, 0.0])
