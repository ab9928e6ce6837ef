"""The argument `holidays`, as two categories of a date: its holiday, and the one that it is near.

Both are tables by period. A period is a day, or the weeks or months that each date stands for.
"""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glasskern.estimators.arguments.calendar import Calendar, Span, clock_offsets
from glasskern.estimators.arguments.holiday_dates import (
    OBSERVED,
    Holidays,
    date_of,
    day_number,
    read_holidays,
)
from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve
from glasskern.gam.terms.factor import DayKind
from glasskern.model.features import NO_HOLIDAY, CalendarFeature, HolidayFeature
from glasskern.model.record import PredictionRecord
from glasskern.rows.training import TrainingSet
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.tables.dates import DAY, FIRST_MONDAY
from glasskern.tables.frequency import Frequency

# Two days reach over a bridge day, and over the weekend beside a Friday or a Monday.
_NEAR_DAYS = 2
# In days since Monday.
_FRIDAY = 4


@dataclass(frozen=True)
class _Periods:
    """Of so many `days` from the day `origin`, or of so many `months` from a January."""

    days: int = 1
    origin: int = 0
    months: int = 0

    @classmethod
    def of(cls, days: Ints, frequency: Frequency | None) -> "_Periods":
        """A week that is dated Friday to Sunday ends on that day. Any other starts on its date."""
        if frequency is None or frequency.months or frequency.seconds % (7 * DAY):
            return cls(months=frequency.months if frequency else 0)
        length = int(frequency.seconds // DAY)
        usual = int(np.bincount(days % length).argmax())
        weekday = (usual - FIRST_MONDAY // DAY) % 7
        return cls(length, usual + 1 if weekday >= _FRIDAY else usual)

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
        unit, length = ("d", 1) if self.days == 1 else ("w", self.days // 7)  # Short, for plots.
        reach = 0 if self.months else _NEAR_DAYS if self.days == 1 else 1
        distances = (side * k for k in range(1, reach + 1) for side in (-1, 1))
        return {k: f"{k * length:+}{unit}" for k in distances}


def with_holidays(
    calendar: Calendar, training: TrainingSet, given: Any, revised: PredictionRecord | None = None
) -> Calendar:
    """A record that is being `revised` keeps its tables."""
    if revised:
        features = [each for each in revised.derived if isinstance(each, HolidayFeature)]
    elif given is None:
        return calendar
    else:
        features = _features(given, calendar, training)
    if taken := [each.name for each in features if each.name in training.schema.names]:
        raise ValueError(f"Column {taken[0]!r} has the name of the holidays' term. Rename it.")
    placed = enumerate(features, len(training.schema.columns) + len(calendar.features))
    terms = [DayKind(place, n_levels=len(each.levels)) for place, each in placed]
    return replace(
        calendar,
        main_effects=[*calendar.main_effects, *terms],
        features=(*calendar.features, *features),
    )


def _features(given: Any, calendar: Calendar, training: TrainingSet) -> list[HolidayFeature]:
    if (time := calendar.time) is None:
        raise ValueError("holidays needs time, the column of dates on which they fall.")
    column = training.schema.columns[time]
    name, dates = column.name, Span.of(training.batches, time, column.name)
    cycles = [f for f in calendar.features if isinstance(f, CalendarFeature) and f.source == time]
    offsets = cycles[0].offsets if cycles else clock_offsets(column, dates)
    days = dates.days(offsets)
    holidays = read_holidays(given, date_of(days[0]), date_of(days[-1]))
    years, periods = holidays.years, _Periods.of(days, calendar.frequency)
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
        kind = "that moves between its periods " if periods.months else ""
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
        HolidayFeature(title, time, *_lookup(table, periods), span, offsets)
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
