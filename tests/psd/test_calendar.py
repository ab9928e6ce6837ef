"""Densities and intensities of dates keep to the days and the hours of their rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.psd.calendar import calendar_warp

DAYS = pd.date_range("2022-01-01", "2023-12-31")
BUSINESS = DAYS[DAYS.day_of_week < 5]


def slots(days, first, last, minutes, zone=None):
    times = pd.timedelta_range(f"{first}:00", f"{last}:00", freq=f"{minutes}min")
    return pd.DatetimeIndex(np.add.outer(days.values, times.values).ravel()).tz_localize(zone)


def is_office(t):
    return (t.day_of_week < 5) & (t.hour >= 9) & (t.hour < 17)


CALENDARS = {
    "business days": (BUSINESS, lambda t: t.day_of_week < 5),
    "six weeks": (BUSINESS[:30], lambda t: t.day_of_week < 5),
    "office hours": (slots(BUSINESS, "9:00", "16:59", 1, "America/New_York"), is_office),
    "night shifts": (slots(DAYS, "22:30", "29:59", 1), lambda t: (t.hour > 21) | (t.hour < 6)),
    "Oslo": (DAYS.tz_localize("Europe/Oslo"), lambda t: t == t.normalize()),
    "month starts": (DAYS[DAYS.day == 1], lambda t: t.day == 1),
    "quarter ends": (pd.date_range("2010", periods=40, freq="QE"), lambda t: t.is_quarter_end),
    "Mondays": (DAYS[DAYS.day_of_week == 0], lambda t: t.day_of_week == 0),
    "slots": (
        slots(BUSINESS, "9:05", "16:50", 15, "Europe/Oslo"),
        lambda t: is_office(t) & (t.minute % 15 == 5) & (t.second == 0),
    ),
}


def table(moments, n=400):
    rng = np.random.default_rng(0)
    places = rng.integers(len(moments), size=n)
    return pd.DataFrame({"at": moments[places], "x": places / len(moments) + rng.normal(0, 0.2, n)})


@pytest.mark.parametrize("name", CALENDARS)
def test_samples_and_filled_values_keep_to_the_calendar(name):
    moments, is_right = CALENDARS[name]
    rows = table(moments)
    model = gk.PSDDensity().fit(rows)
    holed = rows.head(60).assign(at=rows["at"].head(60).where(rows.index[:60] == 0))
    given = model.condition({"x": 0.8}).sample(1000, random_state=0)
    for found in model.sample(1000, random_state=0), given, model.impute(holed):
        assert is_right(pd.DatetimeIndex(found["at"])).mean() > 0.98
    assert given["at"].median() > rows["at"].median()


def test_masses_add_up_and_agree_with_probabilities_also_after_saving(tmp_path):
    days = BUSINESS.tz_localize("Europe/Oslo")
    rows = table(days.append(days[[200] * 100]))  # One day is a point mass.
    gk.save(gk.PSDDensity(bounds={"at": (days[0], days[-1])}).fit(rows), tmp_path / "m.json")
    model = gk.load(tmp_path / "m.json").marginal("at")
    hours = pd.date_range(days[0], days[-1], freq="h")
    masses = np.exp(model.score_samples(pd.DataFrame({"at": hours})))
    assert_allclose(masses.sum(), 1, atol=1e-6)
    assert 0 < masses[~hours.isin(days)].sum() < 0.005
    assert_allclose(model.cdf(hours[::97]), masses.cumsum()[::97], atol=1e-6)
    assert_allclose(model.probability({"at": (hours[50], hours[900])}), masses[50:901].sum(), 1e-6)


def test_rare_weekends_stay_rare():
    rows = table(BUSINESS.repeat(10).append(DAYS[DAYS.day_of_week > 4]), 1000)
    drawn = gk.PSDDensity().fit(rows).sample(5000, random_state=0)
    shares = [np.mean(each["at"].dt.day_of_week > 4) for each in (rows, drawn)]
    assert_allclose(*shares, atol=0.01)


def test_an_intensity_has_no_events_out_of_hours():
    events = table(CALENDARS["office hours"][0], 1000)[["at"]]
    window = pd.DatetimeIndex(["2022-01-01", "2024-01-01"], tz="America/New_York")
    model = gk.PSDIntensity(bounds={"at": tuple(window)}).fit(events)
    assert is_office(pd.DatetimeIndex(model.sample(random_state=0)["at"])).mean() > 0.98
    middles = pd.date_range(*window, freq="h")[:-1] + pd.Timedelta("30min")
    counts = 3600 * model.predict(pd.DataFrame({"at": middles}))
    assert_allclose([counts.sum(), counts[is_office(middles)].sum()], 1000, rtol=0.01)
    assert_allclose(model.expected_count({"at": (None, middles[999])}), counts[:999].sum(), 0.01)


def test_bursts_of_events_are_no_calendar():
    rng = np.random.default_rng(0)
    for n_bursts in (1, 10, 40):
        bursts = rng.choice(rng.uniform(0, 60, n_bursts), 800) + rng.exponential(0.1, 800)
        moments = 1.7e9 + 86_400 * np.sort(np.r_[bursts, rng.uniform(0, 60, 200)])
        assert calendar_warp(moments, np.ones(1000), "", 0) is None
