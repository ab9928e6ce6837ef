"""How dates follow one another: inferred from those of training, and carried on after any date.

The work is done in whole microseconds, in which equal steps are equal.
"""

from itertools import product
from typing import Any, Literal

import numpy as np
from msgspec import field

from glasskern.runtime.values import Flags, Floats, Ints, Value, is_increasing
from glasskern.tables.clocks import first_moments, local_times
from glasskern.tables.dates import DAY, FIRST_MONDAY, HOUR

MONTH = 365.2425 / 12 * DAY

_SECOND = 1_000_000
_DAY, _WEEK = DAY * _SECOND, 7 * DAY * _SECOND
_FIRST_MONDAY = FIRST_MONDAY * _SECOND
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_EVERY_DAY, _BUSINESS_DAYS = "1111111", "1111100"
_LAST_DAY = 31
# Dates a month apart may be only this far apart: from a Monday 3rd to a Friday 28th.
_SHORTEST_MONTH = 25 * _DAY
# A step with this share is the usual one, though most dates are missing. Else it is the median.
_COMMON = 0.25
# A rule of the month must give this share of the dates. Holidays move some of the rest.
_MOST = 0.7
# A time of the week that comes this seldom, beside the usual one, is a stray. So is one that
# comes once, if the usual one comes so many times.
_SELDOM, _TELLS_STRAYS = 0.15, 5
# The chance that dates which are missing at random are taken for closing times.
_FALSE_CLOSING = 0.05
# So many of the latest dates tell the rules of the month apart.
_TELLING_DATES = 120
# From this day on, a day may be the month's last, so that two such days could be one date.
_FEBRUARY_DAYS = 28


class MonthDay(Value, frozen=True):
    """A `day` of the month, or its last if it is shorter; rolled to one of the `weekdays`.

    Those are seven flags from Monday on. So the second Tuesday is day 8, rolled forward.
    """

    day: int
    roll: Literal["forward", "backward"] = "forward"
    weekdays: str = _EVERY_DAY

    def _check(self) -> None:
        self._require(1 <= self.day <= _LAST_DAY, "a day must be in the month")
        is_mask = len(self.weekdays) == 7 and {"1"} <= set(self.weekdays) <= {"0", "1"}
        self._require(is_mask, "weekdays must be seven flags")

    def of(self, months: Any) -> Any:
        days = _day_of(months, self.day)
        if self.weekdays == _EVERY_DAY:
            return days
        return np.busday_offset(days, 0, self.roll, self.weekdays)


class Frequency(Value, frozen=True):
    """`seconds` is the usual step within a series, and `months` the same in whole months, or 0.

    Such dates fall on the `month_day`; without one, each series keeps its own day. Others may keep
    to the `open_times`, in seconds since the start of Monday, or to several `days` of each month.
    Steps follow the clock of the `zone`, and without one they are elapsed time.
    """

    seconds: float
    months: int = 0
    month_day: MonthDay | None = None
    open_times: Floats = field(default_factory=lambda: np.empty(0))
    zone: str | None = None
    days: tuple[int, ...] = ()

    def _check(self) -> None:
        self._require(0 < self.seconds < np.inf and self.months >= 0, "a step must be positive")
        self._require(is_increasing(self.open_times), "the open times must increase")
        self._require(is_increasing(np.r_[0, self.days, _LAST_DAY + 1]), "days must be in order")

    @classmethod
    def of(cls, dates: Floats, series: Ints, zone: str | None = None) -> "Frequency | None":
        """Of encoded dates in any order, none missing. None if no series has two of them."""
        order = np.lexsort((dates, series))
        dates, series = dates[order], series[order]
        is_new = np.append(True, (dates[1:] != dates[:-1]) | (series[1:] != series[:-1]))
        dates, series = dates[is_new[: len(dates)]], series[is_new[: len(dates)]]
        if not (follows := series[1:] == series[:-1]).any():
            return None
        local = _local(dates, zone)
        step, share = _usual(np.diff(local)[follows])
        if step > _DAY and share < 1 and (days := _fixed_days(local, follows, share)):
            return cls(MONTH / len(days), zone=zone, days=days)
        if step >= _SHORTEST_MONTH and (found := _by_months(local, follows, share, zone)):
            return found
        times = _open_times(local, follows, step) if step < _WEEK and share < 1 else np.empty(0)
        if zone and not len(times):
            elapsed, elapsed_share = _usual(np.diff(_local(dates, None))[follows])
            # Hours go on through a change of the clocks, which would skip or repeat one.
            if elapsed <= HOUR * _SECOND or elapsed_share > share:
                step, zone = elapsed, None
        return cls(max(step, 1) / _SECOND, open_times=times / _SECOND, zone=zone)

    def after(self, dates: Floats, steps: int) -> Floats:
        """Dates × steps: the next ones after each. A monthly date stands for its month."""
        return self.at(dates, np.arange(1, steps + 1))

    def at(self, dates: Floats, counts: Ints) -> Floats:
        """Dates × counts: those so many steps later, or earlier."""
        local = _local(dates, self.zone)[:, None]
        if self.months:
            days, months = _days_and_months(local)
            later = months + self.months * counts * _ONE_MONTH
            found = self.month_day.of(later) if self.month_day else _own_day(days, later)
            future = found.astype(np.int64) * _DAY + local % _DAY
        elif self.days:
            months, places = np.divmod(_count_of_days(local, self.days) + counts, len(self.days))
            found = _day_of(months.astype("datetime64[M]"), np.array(self.days)[places])
            future = found.astype(np.int64) * _DAY + local % _DAY
        elif len(times := _microseconds(self.open_times)):
            weeks, places = np.divmod(_count_of_times(local, times) + counts, len(times))
            future = _FIRST_MONDAY + weeks * _WEEK + times[places]
        else:
            future = local + round(self.seconds * _SECOND) * counts
        return first_moments(future.ravel() / _SECOND, self.zone).reshape(future.shape)

    def seasons(self, dates: Floats) -> Ints:
        """Equal for dates at one place in the shortest cycle that the step shows, if any does."""
        local, step = _local(dates, self.zone), round(self.seconds * _SECOND)
        if self.months:
            months: Ints = _days_and_months(local)[1].astype(int) % 12
            return months
        if self.days:
            return _count_of_days(local, self.days) % (12 * len(self.days))
        if step < _DAY:
            return local % _DAY // step
        if step < _WEEK:
            return local // _DAY % 7
        return local // step % max(round(12 * MONTH / self.seconds), 1)


def _microseconds(seconds: Floats) -> Ints:
    return np.round(seconds * _SECOND).astype(np.int64)


def _local(dates: Floats, zone: str | None) -> Ints:
    return _microseconds(local_times(dates, zone) if zone else dates)


def _usual(steps: Ints) -> tuple[int, float]:
    """The usual step, and the share of the steps that are just that."""
    values, counts = np.unique(steps, return_counts=True)
    k = counts.argmax()
    if counts[k] < max(_COMMON * len(steps), 2):
        k = np.searchsorted(np.cumsum(counts), len(steps) / 2)
    return int(values[k]), counts[k] / len(steps)


def _days_and_months(local: Ints) -> tuple[Any, Any]:
    days = (local // _DAY).astype("datetime64[D]")
    return days, days.astype("datetime64[M]")


def _day_of(months: Any, day: Any) -> Any:
    firsts, next_firsts = (each.astype("datetime64[D]") for each in (months, months + _ONE_MONTH))
    return np.minimum(firsts + (day - 1) * _ONE_DAY, next_firsts - _ONE_DAY)


def _own_day(days: Any, later: Any) -> Any:
    months = days.astype("datetime64[M]")
    is_last = days == _day_of(months, _LAST_DAY)
    return _day_of(later, np.where(is_last, _LAST_DAY, (days - months).astype(int) + 1))


def _by_months(local: Ints, follows: Flags, even: float, zone: str | None) -> Frequency | None:
    """None if an `even` share of equal steps, as of four weeks, explains the dates better."""
    days, months = _days_and_months(local)
    step, share = _usual(np.diff(months).astype(int)[follows])
    if not step:
        return None
    telling = slice(None, None, -(-len(days) // _TELLING_DATES))
    rule, matched = _month_day(days[telling], months[telling])
    if matched >= _MOST and (matched > even or (matched == even and rule.weekdays == _EVERY_DAY)):
        return Frequency(step * MONTH, step, rule, zone=zone)
    kept = np.mean((_own_day(days[:-1], months[1:]) == days[1:])[follows])
    if kept >= max(even, _MOST) or even < _MOST <= share:
        return Frequency(step * MONTH, step, zone=zone)
    return None


def _month_day(days: Any, months: Any) -> tuple[MonthDay, float]:
    """The simplest rule that gives the most of the dates, and their share."""
    usual = int(np.bincount((days - months).astype(int)).argmax()) + 1
    weekday = np.bincount((days.astype(int) - _FIRST_MONDAY // _DAY) % 7).argmax()
    alone = "".join("01"[int(k == weekday)] for k in range(7))
    rules: list[tuple[Any, ...]] = [
        (_LAST_DAY,),
        (usual,),
        *product((_LAST_DAY, 1, usual), ("backward", "forward"), [_BUSINESS_DAYS]),
        (_LAST_DAY, "backward", alone),
        ((usual - 1) // 7 * 7 + 1, "forward", alone),
    ]
    best = MonthDay(usual), 0.0
    for rule in (MonthDay(*each) for each in rules):
        if (share := float(np.mean(rule.of(months) == days))) > best[1]:
            best = rule, share
        if share == 1:
            break
    return best


def _fixed_days(local: Ints, follows: Flags, even: float) -> tuple[int, ...]:
    """The days that each month has, if several explain more than an `even` share of the steps."""
    days, months = _days_and_months(np.unique(local // _DAY) * _DAY)
    is_on = {day: _day_of(months, day) == days for day in range(1, _LAST_DAY + 1)}
    counts = {day: np.count_nonzero(each) for day, each in is_on.items()}
    late = max(range(_LAST_DAY, _FEBRUARY_DAYS - 1, -1), key=counts.__getitem__)
    least = max(_MOST * max(counts.values()), 2)
    kept = tuple(day for day in (*range(1, _FEBRUARY_DAYS), late) if counts[day] >= least)
    if len(kept) < 2 or sum(counts[day] for day in kept) < _MOST * len(days):
        return ()
    followed = np.mean(np.diff(_count_of_days(local, kept))[follows] == 1)
    return kept if followed > max(even, _MOST) else ()


def _count_of_days(local: Ints, fixed: tuple[int, ...]) -> Ints:
    """The number of the last of the `fixed` days that is not later, counted from 1970."""
    days, months = _days_and_months(local)
    passed = sum(_day_of(months, day) <= days for day in fixed)
    counts: Ints = months.astype(np.int64) * len(fixed) + passed - 1
    return counts


def _count_of_times(local: Ints, times: Ints) -> Ints:
    """The number of the last open time that is not later, counted from the first Monday."""
    weeks, within = np.divmod(local - _FIRST_MONDAY, _WEEK)
    counts: Ints = weeks * len(times) + np.searchsorted(times, within, "right") - 1
    return counts


def _open_times(local: Ints, follows: Flags, step: int) -> Ints:
    """The times of the week that the dates keep to; none if they skip no time for good.

    Dates that are too few to show each time of the week may still show the hours and the days.
    """
    distinct = np.unique(local) - _FIRST_MONDAY
    times = _kept_to(distinct, _WEEK)
    if not len(times):
        days = np.unique(distinct // _DAY)
        skips_weekend = np.diff(days).max(initial=0) > 2 and (days % 7 < 5).all()
        weekdays = _kept_to(days, 7)
        weekdays = weekdays if len(weekdays) else np.arange(5 if skips_weekend else 7)
        # Counted by the open days, a weekend is no break in the dates.
        by_open_days = np.searchsorted(days, distinct // _DAY) * _DAY + distinct % _DAY
        times = np.add.outer(weekdays * _DAY, _kept_to(by_open_days, _DAY)).ravel()
    if not len(times) or (np.diff(times, append=times[0] + _WEEK) == step).all():
        return times[:0]
    is_followed = np.mean(np.diff(_count_of_times(local, times))[follows] == 1) >= _COMMON
    return times if is_followed else times[:0]


def _kept_to(moments: Ints, period: int) -> Ints:
    """The places in the period at which these distinct moments recur, unless chance could tell."""
    places, counts = np.unique(moments % period, return_counts=True)
    usual = int(np.sort(np.repeat(counts, counts))[len(moments) // 2])
    strays = int(max(_SELDOM * usual, usual >= _TELLS_STRAYS))
    places = places[counts > strays]
    moves = np.diff(moments // period * len(places) + np.searchsorted(places, moments % period))
    missed = np.count_nonzero(moves > 1) / (len(moves) + 1)
    # Each place that is closed must have been passed twice.
    is_long = usual >= 2 and moments[-1] - moments[0] + period / len(places) >= 2 * period
    is_clear = is_long and missed ** (usual - strays) * len(places) < _FALSE_CLOSING
    return places if is_clear else places[:0]
