"""`holidays`, against simulated effects of Easter, which no cycle can hold."""

import datetime as dt
import sys

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from numpy.testing import assert_allclose, assert_array_equal

import glasskern as gk
from glasskern.model.features import HolidayFeature, values_at
from glasskern.tables.dates import as_seconds

EASTERS = pd.DatetimeIndex([easter(year) for year in range(2000, 2031)])
HOLIDAY, NEAR = "when (holiday)", "when (near holiday)"


def table(dates):
    return pd.DataFrame({"when": pd.to_datetime(dates)})


def after_easter(when, days):
    return when.isin(EASTERS + pd.Timedelta(days, "D"))


def noise(n):
    return np.random.default_rng(0).normal(size=n)


def sales(start="2019", end="2023-12-31"):
    when = pd.date_range(start, end)
    mean = 100 + 10 * (when.day_of_week > 4) - 40 * after_easter(when, 1)
    mean = mean - 30 * after_easter(when, -2) + 20 * after_easter(when, -3)
    return table(when), mean, mean + 2 * noise(len(when))


def fit(holidays, start="2019", end="2023-12-31"):
    X, _, y = sales(start, end)
    return gk.AdditiveRegressor(time="when", holidays=holidays, interactions=0).fit(X, y)


def levels(model, dates, name=HOLIDAY):
    (feature,) = [each for each in model._fitted.derived if each.name == name]
    places = values_at(feature, as_seconds(pd.DatetimeIndex(dates)))
    return [feature.levels[int(k)] for k in places]


@pytest.fixture(scope="module")
def german():
    X, _, y = sales()
    return gk.AdditiveRegressor(time="when", holidays="DE").fit(X, y)


def test_a_moving_holiday_and_its_eve_are_forecast(german):
    X, mean, _ = sales("2024", "2025-12-31")
    assert np.abs(german.predict(X) - mean).max() < 4
    assert_allclose(german.explain(X).sum(axis=1), german.predict(X))
    assert german.contrast(HOLIDAY, "(none)", "Easter Monday").iloc[0, 0] == pytest.approx(
        -40, abs=3
    )


@pytest.mark.parametrize("model", [gk.MultiQuantileRegressor, gk.HeteroscedasticRegressor])
def test_the_models_of_spread_take_holidays(model):
    (X, _, y), (future, mean, _) = sales("2020"), sales("2024-03-20", "2024-04-10")
    fitted = model(time="when", holidays="DE", interactions=0).fit(X, y)
    assert np.abs(fitted.predict(future) - mean).max() < 5


def test_a_classifier_takes_holidays():
    X, _, y = sales()
    model = gk.AdditiveClassifier(time="when", holidays="DE", interactions=0).fit(X, y < 90)
    assert model.predict(table(["2025-04-21", "2025-04-28"])).tolist() == [True, False]


def test_several_series_share_the_holidays_through_a_refit():
    X, mean, _ = sales("2021", "2024-04-10")
    X = X.merge(pd.DataFrame({"shop": list("aabb"), "item": list("xyxy")}), how="cross")
    mean, past = np.repeat(mean, 4) + 9 * (X["shop"] == "a"), X["when"] < "2024"
    rows = {"X": X[past], "y": (mean + noise(len(X)))[past]}
    model = gk.AdditiveRegressor(time="when", holidays="DE", interactions=0).fit(*rows.values())
    edited = gk.edit(model, NEAR, {"Good Friday -1d": 30.0}, reason="A campaign", **rows)
    lift = (edited.predict(X) - mean)[~past]
    assert_allclose(lift, 10 * after_easter(X["when"][~past], -3), atol=1.5)


def test_hours_follow_the_local_day():
    when = pd.date_range("2021", "2024-04-03", freq="2h", tz="Pacific/Auckland")
    mean = -20 * after_easter(when.tz_localize(None).normalize(), 1)
    X, y, past = table(when), mean + noise(len(when)), when.year < 2024
    model = gk.AdditiveRegressor(time="when", holidays="NZ", interactions=0).fit(X[past], y[past])
    assert np.abs(model.predict(X[~past]) - mean[~past]).max() < 2


@pytest.mark.parametrize(
    ("freq", "stamp"),
    [("W-SUN", "start"), ("W-SUN", "end"), ("W-SAT", "start"), ("M", "start"), ("M", "end")],
)
def test_a_date_stands_for_its_week_or_month(freq, stamp):
    periods = pd.period_range("2001", "2027-12", freq=freq)
    mean = 100 + 30 * periods.isin((EASTERS - pd.Timedelta(2, "D")).to_period(freq))
    X, past = table(periods.to_timestamp(how=stamp).normalize()), periods.year < 2024
    y = mean + noise(len(X))
    model = gk.AdditiveRegressor(time="when", holidays="DE", interactions=0).fit(X[past], y[past])
    assert np.abs(model.predict(X[~past]) - mean[~past]).max() < 3
    if freq == "M":
        assert levels(model, ["2024-12-01"]) == ["(none)"]


def test_days_in_lieu_shared_days_and_the_days_between(german, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "th")
    model = fit("us-ca", "2021", "2022-12-31")
    assert levels(model, ["2027-07-04", "2027-07-05", "2023-11-10"]) == [
        "Independence Day",
        "Independence Day (observed)",
        "Veterans Day",  # Training saw no day in lieu of it.
    ]
    assert levels(fit("DE", "2007", "2009"), ["2008-05-01"]) == ["Labor Day"]
    assert levels(german, pd.date_range("2025-04-17", periods=5), NEAR) == [
        "Good Friday -1d",
        "(none)",
        "Good Friday +1d",
        "Easter Monday -1d",
        "(none)",
    ]


def test_what_the_model_does_not_know_gets_a_warning(german):
    with pytest.warns(UserWarning, match="outside 2018 to 2053"):
        german.predict(table(["2054-01-01"]))
    model = fit({"Monday": EASTERS + pd.Timedelta(1, "D"), "Fair": "2024-06-05"})
    with pytest.warns(UserWarning, match="'Fair', which training never saw"):
        assert np.ptp(model.predict(table(["2024-06-05", "2024-06-12"]))) < 0.5
    edited = gk.edit(model, HOLIDAY, {"Fair": 25.0}, reason="As in the next town")
    assert np.ptp(edited.predict(table(["2024-06-05", "2024-06-12"]))) == pytest.approx(25, abs=1)
    with pytest.warns(UserWarning, match="no date after 2023-12-31.*'Easter'"):
        fit({"Easter": EASTERS[:24], "Fair": ["2022-06-05", "2024-06-05"]})
    with pytest.warns(UserWarning, match="outside 2000 to 2024"):
        fit({"Easter": EASTERS[:25], "Fair": "2028-06-05"}).predict(table(["2025-04-20"]))
    with pytest.warns(UserWarning, match="No holiday falls on"):
        fit("DE", "2023-07-01", "2023-09-01")
    with pytest.warns(UserWarning, match="known only from 1991"):
        fit("DE", "1990", "1992")


def test_a_table_ends_where_the_lunar_holidays_do():
    with pytest.warns(UserWarning, match="outside 2021 to 20[34]"):
        fit("IN", "2022").predict(table(["2052-01-01"]))


@pytest.mark.parametrize(
    ("holidays", "message"),
    [
        ("XX", "unknown code 'XX'"),
        ("", "unknown code ''"),
        ("DE-XX", "regions of DE are BB"),
        (["DE"], "maps names to dates"),
        ({dt.date(2024, 1, 1): "New Year"}, "maps names to dates"),
        ({"Fair": []}, "has no date"),
        ({"Fair": ["01/02/2024"]}, "which is no date"),
        ({"Fair": [20240102]}, "which is no date"),
        ({"Fair": [pd.NaT]}, "which is no date"),
        ({"(none)": "2024-01-02"}, "cannot be named"),
    ],
)
def test_faulty_holidays_are_refused(holidays, message):
    with pytest.raises(ValueError, match=message):
        fit(holidays, "2023")


def test_holidays_need_a_time():
    X, _, y = sales("2023")
    with pytest.raises(ValueError, match="holidays needs time"):
        gk.AdditiveRegressor(holidays="DE").fit(X, y)


def test_only_a_fit_by_a_code_needs_the_package(german, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(ImportError, match=r"\[holidays\]"):
        fit("DE")
    X, _, y = sales()
    named = {"a": EASTERS, "b": EASTERS.to_numpy() + np.timedelta64(1, "D"), "c": easter(2020)}
    for model in (german, fit(named)):
        gk.save(model, tmp_path / "model.json")
        loaded = gk.load(tmp_path / "model.json")
        assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.fit(X, y).predict(X), model.predict(X))


def test_edits_keep_the_tables():
    X, _, y = sales()
    X.insert(0, "price", np.cos(X.index))
    model = gk.AdditiveRegressor(time="when", holidays="DE", interactions=0).fit(X, y)
    future, mean, _ = sales("2024-03-20", "2024-04-10")
    for rows in ({}, {"X": X, "y": y}):
        edited = gk.edit(model, "price", None, reason="Noise", **rows)
        assert np.abs(edited.predict(future) - mean).max() < 4
        undated = gk.edit(model, "when", None, reason="No dates", **rows)
        assert not any(isinstance(each, HolidayFeature) for each in undated._fitted.derived)


def test_every_reading_names_the_holidays(german, tmp_path):
    X, _, y = sales()
    assert german.reasons(table(["2024-03-28"])).iloc[0, 0] == "when"
    for frame in (german.curve(HOLIDAY), german.table()):
        assert "Easter Monday" in frame.to_string()
    gk.report(german, tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "knows the holidays from 2018 to 2053" in page
    assert "Good Friday -1d" in page
