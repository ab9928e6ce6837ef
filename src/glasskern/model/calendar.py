"""A moment's place in its day, its week or its year, by the local clock.

It is written in curves and one remainder, so that every export works it out as Python does.
"""

import datetime as dt
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.model.operations import V
from glasskern.runtime.values import Value
from glasskern.tables.moments import DAY, HOUR
from glasskern.tables.schema import Column

if TYPE_CHECKING:
    from glasskern.model.computation import Computation

Cycle = Literal["day", "week", "year"]
YEAR = 365.2425 * DAY
PERIODS: dict[Cycle, int] = {"day": 24, "week": 7, "year": 365}
"""In the feature's own unit: hours since midnight, and days since Monday or since 1 January."""
SECONDS: dict[Cycle, float] = {"day": DAY, "week": 7 * DAY, "year": YEAR}

_FIRST_MONDAY = 4 * DAY
# From 1970, four years are 1,461 days, of which this one and the next are 28 and 29 February.
_FOUR_YEARS, _LEAP_FEBRUARY_28 = 1461, 2 * 365 + 58


class CalendarFeature(Value, frozen=True, tag="calendar"):
    """A cycle of the column of dates at the place `source`.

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

    @property
    def needed_predictors(self) -> tuple[str, ...]:
        return ()

    def value(self, rows: "Computation[V]") -> V:
        ops, moment = rows.ops, rows.feature(self.source)
        local = moment if self.offsets is None else moment + ops.curve(self.offsets, moment)
        if self.cycle == "day":
            return ops.remainder(local, DAY) / HOUR
        if self.cycle == "week":
            return ops.remainder(local - _FIRST_MONDAY, 7 * DAY) / DAY
        as_if_all_leap = local + ops.curve(_skipped_leap_days(), moment)
        days = ops.remainder(as_if_all_leap, _FOUR_YEARS * DAY) / DAY
        return days - ops.curve(_days_before_this_year(), days)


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
