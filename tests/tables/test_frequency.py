"""The dates that follow those of training are the ones that pandas' own ranges have."""

import numpy as np
import pandas as pd
import pytest

from glasskern.tables.dates import DAY, read_moments
from glasskern.tables.frequency import MONTH, Frequency

LAST_FRIDAY = pd.offsets.LastWeekOfMonth(weekday=4)
RULES = {
    "250ms": (0.25, 0),
    "5min": (300, 0),
    "h": (3600, 0),
    "7h": (7 * 3600, 0),
    "bh": (3600, 0),
    "D": (DAY, 0),
    "2D": (2 * DAY, 0),
    "B": (DAY, 0),
    "W-WED": (7 * DAY, 0),
    "28D": (28 * DAY, 0),
    "30D": (30 * DAY, 0),
    "91D": (91 * DAY, 0),
    "364D": (364 * DAY, 0),
    **dict.fromkeys(["MS", "ME", "BMS", "BME", "WOM-2TUE", LAST_FRIDAY], (MONTH, 1)),
    **dict.fromkeys(["QS", "QE-NOV", "BQE"], (3 * MONTH, 3)),
    "6MS": (6 * MONTH, 6),
    **dict.fromkeys(["YS", "YE"], (12 * MONTH, 12)),
}


def seconds(dates):
    return read_moments(pd.Series(dates))[0]


def assert_carries_on(dates, n_past, kept=slice(None), zone=None):
    x = seconds(dates)
    past = x[:n_past][kept]
    found = Frequency.of(past, np.zeros(len(past), int), zone)
    np.testing.assert_array_equal(found.after(x[[n_past - 1]], len(x) - n_past)[0], x[n_past:])
    return found


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_regular_dates_go_on(rule, zone):
    dates = pd.date_range("1924-01-04", periods=110, freq=rule, tz=zone)
    found = assert_carries_on(dates, 100, zone=zone)
    assert (found.seconds, found.months) == RULES[rule]


@pytest.mark.parametrize(
    "rule", [rule for rule in RULES if rule not in ("YS", "YE", "364D", "6MS")], ids=str
)
def test_breaks_repeats_disorder_and_a_stray_date_do_not_mislead(rule):
    rng = np.random.default_rng(0)
    x = seconds(pd.date_range("1950-01-04", periods=330, freq=rule))
    past = np.delete(x[:300], np.r_[40:110, rng.choice(299, 20)])
    past = rng.permutation(np.r_[past, past[:90], x[150] + 3.3 * DAY, 7e9])
    found = Frequency.of(past, np.zeros(len(past), int))
    assert (found.seconds, found.months) == RULES[rule]
    np.testing.assert_array_equal(found.after(x[[299]], 30)[0], x[300:])


@pytest.mark.parametrize(
    ("rule", "n_past"), [("MS", 2), ("ME", 3), ("D", 3), ("B", 7), ("B", 11), ("bh", 40), ("W", 2)]
)
def test_a_few_dates_are_enough(rule, n_past):
    assert_carries_on(pd.date_range("2024-01-02", periods=n_past + 30, freq=rule), n_past)


@pytest.mark.parametrize("day", [15, 28, 30])
def test_a_day_of_the_month_is_kept_after_february(day):
    first = pd.Timestamp(2021, 1, day)
    assert_carries_on([first + pd.DateOffset(months=k) for k in range(40)], 26)


@pytest.mark.parametrize("rule", ["D", "6h", "B"])
def test_local_times_are_kept_when_the_clocks_change(rule):
    dates = pd.date_range(end="2024-04-10 09:00", periods=120, freq=rule)
    assert_carries_on(dates.tz_localize("Europe/Berlin"), 60, zone="Europe/Berlin")


@pytest.mark.parametrize("rule", ["15min", "h", "D"])
def test_elapsed_time_goes_on_when_the_clocks_change(rule):
    dates = pd.date_range(end="2024-10-27 12:00", periods=400, freq=rule, tz="UTC")
    assert_carries_on(dates.tz_convert("Europe/Berlin"), 340, zone="Europe/Berlin")


def test_opening_hours_may_differ_by_the_day():
    hours = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
    closes = np.array([18, 18, 18, 20, 18, 13, 0])[hours.day_of_week]
    assert_carries_on(hours[(hours.hour >= 9) & (hours.hour < closes)], 300)


@pytest.mark.parametrize("seed", range(10))
def test_days_that_are_missing_at_random_are_not_closed(seed):
    kept = np.random.default_rng(seed).random(28) < 0.7
    assert_carries_on(pd.date_range("2024-01-01", periods=40), 28, kept)


def test_steps_are_those_within_a_series():
    x = seconds(pd.date_range("2024-01-01", periods=140))
    found = Frequency.of(x, np.arange(140) % 7)
    np.testing.assert_array_equal(found.after(x[-7:], 1)[:, 0], x[-7:] + 7 * DAY)
    assert Frequency.of(x, np.arange(140)) is None


def test_each_series_keeps_its_own_day_of_the_month():
    x = np.array([seconds(pd.date_range("2020", periods=30, freq=f)) for f in ("MS", "ME")])
    found = Frequency.of(x[:, :26].ravel(), np.repeat([0, 1], 26))
    np.testing.assert_array_equal(found.after(x[:, 25], 4), x[:, 26:])


def test_irregular_dates_get_their_usual_step():
    steps = np.random.default_rng(0).exponential(5000, 201).round()
    found = Frequency.of(np.cumsum(np.r_[0, steps]), np.zeros(202, int))
    assert (found.seconds, found.months, len(found.open_times)) == (np.median(steps), 0, 0)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("days", [(1, 15), (15, 31), (1, 16), (10, 20, 30), (1, 5)])
def test_fixed_days_of_each_month_go_on(days, zone):
    months = pd.date_range("2020-01-01 09:00", periods=40, freq="MS", tz=zone)
    dates = [month + pd.DateOffset(day=day) for month in months for day in days]
    for n_past, kept in ((9, slice(None)), (61, np.delete(np.arange(61), [7, 30]))):
        found = assert_carries_on(dates, n_past, kept, zone)
        assert (found.days, found.months, found.seconds) == (days, 0, MONTH / len(days))
