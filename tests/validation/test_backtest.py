"""Rolling origins see no later row, and the scores are those of their definitions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import glasskern as gk

MONTHS = pd.date_range("2018-01-31", periods=60, freq="ME")


@cache
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": np.repeat(["a", "b"], 60), "month": np.tile(MONTHS, 2)})
    X["price"] = rng.normal(size=120)
    y = 50 + 9 * np.sin(X["month"].dt.month) + 20 * (X["shop"] == "a") + 3 * X["price"]
    return X, y + rng.normal(size=120)


def model(kind=gk.AdditiveRegressor):
    return kind(time="month", interactions=0)


@cache
def result():
    return gk.backtest(model(), *table(), steps=4, origins=3)


def test_each_forecast_is_that_of_a_fit_up_to_its_origin():
    (X, y), found = table(), result().forecasts
    assert found["origin"].unique().tolist() == list(MONTHS[[47, 51, 55]])
    for origin, own in found.groupby("origin"):
        is_past = X["month"] <= origin
        expected = model().fit(X[is_past], y[is_past]).forecast(4, X)
        assert_frame_equal(own[list(expected)].reset_index(drop=True), expected)
        assert own["step"].tolist() == [1, 2, 3, 4] * 2


def test_the_scores_follow_their_definitions():
    y, found = table()[1].to_numpy().reshape(2, 60), result().forecasts
    first = found[found["step"] == 1]
    assert_array_equal(first["actual"], y[:, [48, 52, 56]].T.ravel())
    assert_array_equal(first["naive"], y[:, [36, 40, 44]].T.ravel())
    scales = [np.abs(y[:, 12:n] - y[:, : n - 12]).mean(axis=1) for n in (48, 52, 56)]
    errors = first["prediction"] - first["actual"]
    expected = {
        "rows": 6,
        "mae": errors.abs().mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mase": np.mean(errors.abs() / np.ravel(scales)),
        "bias": errors.mean(),
        "coverage": first["actual"].between(first["lower"], first["upper"]).mean(),
        "naive_mae": (first["naive"] - first["actual"]).abs().mean(),
    }
    assert_allclose(result().scores.loc[1, list(expected)], list(expected.values()))
    assert result().overall["mae"] < result().overall["naive_mae"] / 2


def test_a_fitted_model_and_shuffled_rows_give_the_same():
    X, y = table()
    order = np.random.default_rng(0).permutation(120)
    X, y = X.iloc[order].set_axis([0] * 120), y.to_numpy()[order]
    found = gk.backtest(model().fit(X, y), X.assign(note="x"), y, steps=4, origins=3)
    assert_frame_equal(found.forecasts, result().forecasts, rtol=1e-4)


def test_steps_count_dates_and_not_rows():
    days = pd.bdate_range("2024-01-01", periods=80)
    X = pd.DataFrame({"day": days}).drop(index=77)
    y = X["day"].dt.day_of_week + X.index / 100
    found = gk.backtest(gk.AdditiveRegressor(time="day"), X, y, steps=5, origins=1).forecasts
    assert found["step"].tolist() == [1, 2, 4, 5]
    assert_allclose(found["actual"] - found["naive"], 0.05)


def test_origins_close_up_in_a_short_table():
    found = gk.backtest(model(gk.MultiQuantileRegressor), *table(), steps=24, origins=2)
    assert found.forecasts["origin"].min() >= MONTHS[29]
    assert found.scores["rows"].tolist() == [4] * 24


@pytest.mark.parametrize(
    ("make", "steps", "message"),
    [
        (model, 40, "60 dates are too few"),
        (gk.AdditiveRegressor, 3, "needs a model with time"),
        (lambda: model(gk.AdditiveClassifier), 3, "takes AdditiveRegressor"),
        (lambda: gk.edit(model().fit(*table()), "price", None, reason="x"), 3, "what edit did"),
        (lambda: model().fit(*table(), np.arange(1, 121)), 3, "fitted with weights"),
    ],
)
def test_what_cannot_be_tested_is_refused(make, steps, message):
    with pytest.raises(ValueError, match=message):
        gk.backtest(make(), *table(), steps=steps)
