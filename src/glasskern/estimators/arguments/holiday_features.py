"""From named days to two categories of a date: its holiday, and the holiday that it is near.

Both are tables by period. A period is a day, or the weeks or months that each date stands for.
"""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.estimators.arguments.holiday_dates import (
    OBSERVED,
    Holidays,
    date_of,
    day_number,
    read_holidays,
)
from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.model.features import NO_HOLIDAY, HolidayFeature
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted

# Two days reach over a bridge day, and over the weekend beside a Friday or a Monday.
_NEAR_DAYS = 2
# In days since 1970, and since Monday.
_FIRST_MONDAY, _FRIDAY = 4, 4


@dataclass(frozen=True)
class _Periods:
    """Of so many `days` from the day `origin`, or of so many `months` from a January."""

    days: int = 1
    origin: int = 0
    months: int = 0

    @classmethod
    def of(cls, days: Ints, months: int) -> "_Periods":
        """A week that is dated Friday to Sunday ends on that day. Any other starts on its date."""
        steps = np.diff(days)
        if months or not len(steps) or np.mean(steps % 7 == 0) < 0.9:
            return cls(months=months)
        length, last = max(int(np.sort(steps)[len(steps) // 2]), 7), int(days[-1])
        return cls(length, last + ((last - _FIRST_MONDAY) % 7 >= _FRIDAY))

    def holding(self, days: Any) -> Ints:
        if self.months:
            return np.array(days, "M8[D]").astype("M8[M]").astype(int) // self.months
        return (np.array(days, int) - self.origin) // self.days

    def starts(self, periods: Ints) -> Ints:
        if self.months:
            return (periods * self.months).astype("M8[M]").astype("M8[D]").astype(int)
        return self.origin + periods * self.days

    @property
    def neighbours(self) -> dict[int, str]:
        """The nearest first. A month is too long to be moved by a holiday in the next one."""
        unit, length = ("day", 1) if self.days == 1 else ("week", self.days // 7)
        reach = 0 if self.months else _NEAR_DAYS if self.days == 1 else 1
        return {
            side * k: sign + counted(k * length, unit)
            for k in range(1, reach + 1)
            for side, sign in ((-1, "-"), (1, "+"))
        }


def holiday_features(
    given: Any, name: object, source: int, offsets: Curve | None, days: Ints, months: int
) -> list[HolidayFeature]:
    """`days` are the distinct local ones of training, whose step is so many `months`, or 0."""
    holidays = read_holidays(given, date_of(days[0]), date_of(days[-1]))
    years, periods = holidays.years, _Periods.of(days, months)
    seen = set(periods.holding(days).tolist())
    on = _holidays_by_period(holidays, periods, seen)
    near: dict[int, str] = {}
    for distance, words in periods.neighbours.items():
        for period, holiday in on.items():
            if period + distance not in on:
                near.setdefault(period + distance, f"{holiday.removesuffix(OBSERVED)} {words}")
    learned = {near[period] for period in seen & near.keys()}
    near = {period: level for period, level in near.items() if level in learned}
    if seen.isdisjoint(on):
        kind = "that moves between its periods " if months else ""
        warn(f"No holiday {kind}falls on a date of column {name!r}, so holidays has no effect.")
        return []
    span = day_number(dt.date(years[0], 1, 1)), day_number(dt.date(years[-1], 12, 31))
    if days[0] < span[0] or days[-1] > span[1]:
        warn(
            f"The holidays of {given!r} are known only from {years[0]} to {years[-1]}. Other "
            f"dates of column {name!r} are fitted as ordinary days."
        )
    tables = {f"{name} (holiday)": on, f"{name} (near holiday)": near}
    return [
        HolidayFeature(title, source, *_lookup(table, periods), span, offsets)
        for title, table in tables.items()
        if table
    ]


def _holidays_by_period(holidays: Holidays, periods: _Periods, seen: set[int]) -> dict[int, str]:
    """Of several in one period, the first that training saw counts."""
    own = {name: periods.holding(days).tolist() for name, days in holidays.days.items()}
    if periods.months:
        own = {
            name: found
            for name, found in own.items()
            if not (name.endswith(OBSERVED) or _is_seasonal(found, periods.months, holidays.years))
        }
    for name in [name for name in own if name.endswith(OBSERVED) and seen.isdisjoint(own[name])]:
        # The best guess for a day in lieu is the holiday itself.
        own.setdefault(name.removesuffix(OBSERVED), []).extend(own.pop(name))
    on: dict[int, str] = {}
    for name in sorted(own, key=lambda name: seen.isdisjoint(own[name])):
        for period in own[name]:
            on.setdefault(period, name)
    return on


def _is_seasonal(periods: list[int], months: int, years: range) -> bool:
    """Whether it falls in the same months every year, so that the yearly cycle holds it."""
    starts = {period * months for period in periods if 1970 + period * months // 12 in years}
    return len(starts) >= len(years) * len({start % 12 for start in starts})


def _lookup(table: Mapping[int, str], periods: _Periods) -> tuple[tuple[str, ...], Curve]:
    """The levels, and the place of each day's among them."""
    levels = (NO_HOLIDAY, *sorted(set(table.values())))
    places = {level: k for k, level in enumerate(levels)}
    changes = np.unique([min(table) - 1, *table, *(period + 1 for period in table)])
    codes: Floats = np.array([places[table.get(k, NO_HOLIDAY)] for k in changes.tolist()], float)
    axis = NumberAxis(periods.starts(changes).astype(float), stepped=True)
    return levels, axis.function(np.r_[codes, 0])
