"""The monthly cycle, which cycles are found, and stray dates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone

import glasskern as gk
from glasskern.describing.timing import Timing
from glasskern.estimators.arguments.calendar import read_calendar
from glasskern.estimators.arguments.columns import read_main_effects
from glasskern.model.features import CalendarFeature, values_at
from glasskern.tables.dates import as_seconds


def dated(periods, freq="D", start="2021-03-10", zone=None):
    return pd.DataFrame({"when": pd.date_range(start, periods=periods, freq=freq, tz=zone)})


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def cycles(X, y, has_states=False):
    model = gk.AdditiveRegressor(time="when")
    training = model._training(model._given(X, y, None))
    effects = read_main_effects(training.schema, None)
    found = read_calendar(training.schema, effects, training.batches, "when", None, 64, has_states)
    return [feature.cycle for feature in found.features]


def test_a_month_counts_from_its_first_day_and_back_from_its_last():
    days = pd.date_range("1890", "2210", freq="D")
    left = days.days_in_month - days.day
    expected = np.where(left < 5, 30 - left, days.day - 1)
    for seconds in (0, 86_399.5):
        found = values_at(CalendarFeature("", 0, "month"), as_seconds(days) + seconds)
        assert_array_equal(found, expected)


def test_the_days_of_a_month_have_plain_labels():
    labels = map(Timing(31, "month").label, [0, 1, 11, 22, 25, 26, 29, 30, 31])
    assert ", ".join(labels) == (
        "1st, 2nd, 12th, 23rd, 26th, 5th last day, 2nd last day, last day, 1st"
    )


@pytest.mark.parametrize("day", ["is_month_start", "is_month_end"])
@pytest.mark.parametrize("zone", [None, "Pacific/Auckland"])
def test_one_day_of_each_month_is_lifted_in_the_forecast(day, zone):
    X = dated(548 + 120, zone=zone)
    is_high = getattr(X["when"].dt, day).to_numpy()
    y = 100 + 50 * is_high + 5 * noise(len(X))
    forecast = gk.AdditiveRegressor(time="when").fit(X[:548], y[:548]).predict(X[548:])
    assert forecast[is_high[548:]].min() - forecast[~is_high[548:]].mean() > 40


def test_ordinary_series_get_no_monthly_cycle():
    X = dated(1500)
    when = X["when"].dt
    fixed = when.strftime("%m-%d").isin(["01-01", "05-01", "12-25", "12-26"])
    for seed in range(5):
        e = noise(1500, seed)
        wandering = lfilter([1], [1, -0.9], e)
        weekly = np.exp(X.index / 700 + (when.day_of_week > 4) + e / 10)
        for y in (e, wandering, e.cumsum(), weekly, e - 30 * fixed, 1.0 * (e > 2), e**5):
            assert "month" not in cycles(X, y)
    assert "month" not in cycles(X, 0.1 * X.index.to_numpy())


def test_a_monthly_cycle_can_be_named_where_the_dates_can_show_it():
    model = gk.AdditiveRegressor(cycles={"when": "month"})
    assert "when (month)" in model.fit(dated(70), noise(70)).summary().index
    with pytest.raises(ValueError, match="less than a month apart"):
        model.fit(dated(70, "MS"), noise(70))


@pytest.mark.parametrize(
    ("periods", "freq", "expected"),
    [
        (22, "MS", []),
        (23, "MS", ["year"]),
        (690, "D", ["week"]),
        (700, "D", ["week", "year"]),
        (12 * 24 * 2, "5min", ["day"]),
    ],
)
def test_the_span_and_the_step_decide_the_cycles(periods, freq, expected):
    assert cycles(dated(periods, freq), noise(periods)) == expected


@pytest.mark.parametrize(("periods", "expected"), [(11, []), (12, ["year"])])
def test_one_year_is_enough_for_a_state(periods, expected):
    assert cycles(dated(periods, "MS"), noise(periods), has_states=True) == expected


def mistyped(years, zone=None):
    X = dated(1000, zone=zone).assign(shop=["a", "b"] * 500)
    y = X.index.to_numpy() / 50 + 3 * (X["when"].dt.day_of_week > 4).to_numpy() + noise(1000)
    wrong = X.astype({"when": X["when"].dt.as_unit("s").dtype})
    rows = 300 + np.arange(len(years))
    for row, year in zip(rows, years, strict=True):
        wrong.loc[row, ["when", "shop"]] = pd.Timestamp(f"{year}-06-01", tz=zone), "c"
    return wrong, y, X.drop(index=rows), np.delete(y, rows)


@pytest.mark.parametrize(
    ("model", "years"),
    [
        *((gk.AdditiveRegressor(), each) for each in ([2201], [1021], [1921], [1021, 2032, 2201])),
        (gk.AdditiveClassifier(), [2201]),
        (gk.MultiQuantileRegressor(), [2201]),
        (gk.HeteroscedasticRegressor(), [1921]),
    ],
)
def test_stray_dates_are_left_out(model, years):
    wrong, y, clean, clean_y = mistyped(years)
    if isinstance(model, gk.AdditiveClassifier):
        y, clean_y = y > 12, clean_y > 12
    model.set_params(time="when", interactions=0)
    with pytest.warns(UserWarning, match=f"'when' has {len(years)} rows? dated far .* left out"):
        model.fit(wrong, y)
    future, twin = dated(60, start="2023-12-05").assign(shop="a"), clone(model).fit(clean, clean_y)
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    assert_allclose(getattr(model, method)(future), getattr(twin, method)(future), rtol=1e-9)
    assert model._fitted.n_rows == len(clean)


def test_a_series_that_resumes_after_a_long_pause_keeps_its_rows():
    X = pd.concat([dated(2000), dated(15, start="2031")], ignore_index=True)
    X.loc[5, "when"] = pd.NaT
    with pytest.warns(UserWarning, match="no date in 1 row"):
        assert gk.AdditiveRegressor(time="when").fit(X, noise(2015))._fitted.n_rows == 2015
