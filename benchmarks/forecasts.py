"""Forecasts from a bare timestamp, against Prophet and against LightGBM with calendar columns.

python benchmarks/forecasts.py [FOLDER]

Everyone gets the true values of the other columns. FOLDER holds one series that the project does
not ship; see real_series.py.
"""

import logging
import os
import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from prophet import Prophet
from quantile_accuracy import LEVELS, pinball
from real_series import headline, others
from real_tables import geometric_mean

import glasskern as gk


def timed(function, *arguments):
    """CPU seconds, with those of child processes, in which Prophet fits; and the result."""
    start = sum(os.times()[:4])
    result = function(*arguments)
    return sum(os.times()[:4]) - start, result


def local(X):
    return X.assign(when=X["when"].dt.tz_localize(None))


def by_prophet(X, y, X_test):
    """The forecast, and a function for its quantiles, which take longer than the fit."""
    model = Prophet(uncertainty_samples=0)
    for name in X.columns.drop("when"):
        model.add_regressor(name)
    past, future = (local(each).rename(columns={"when": "ds"}) for each in (X, X_test))
    forecast = model.fit(past.assign(y=y)).predict(future)["yhat"].to_numpy()

    def quantiles():
        model.uncertainty_samples = 1000
        return np.quantile(model.predictive_samples(future)["yhat"], LEVELS, axis=1).T

    return forecast, quantiles


def by_lightgbm(X, y, X_test):
    def with_calendar(rows):
        when = local(rows)["when"]
        return rows.drop(columns="when").assign(
            hour=when.dt.hour + when.dt.minute / 60,
            weekday=when.dt.day_of_week,
            day=when.dt.day_of_year,
            elapsed=(when - pd.Timestamp(0)).dt.days,
        )

    model = LGBMRegressor(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1)
    return model.fit(with_calendar(X), y).predict(with_calendar(X_test))


def by_glasskern(X, y, X_test):
    return gk.AdditiveRegressor(time="when", family="auto", n_jobs=1).fit(X, y).predict(X_test)


def compare(series):
    X, y, X_test, y_test = series.split()
    seconds, ours = timed(by_glasskern, X, y, X_test)
    prophet_seconds, (prophet, prophet_quantiles) = timed(by_prophet, X, y, X_test)
    bands = gk.MultiQuantileRegressor(time="when").fit(X, y).predict_quantiles(X_test)
    error = np.abs(y_test - ours).mean()
    return {
        "error": error,
        "to Prophet": error / np.abs(y_test - prophet).mean(),
        "to LightGBM": error / np.abs(y_test - by_lightgbm(X, y, X_test)).mean(),
        "to Prophet's pinball": pinball(y_test, bands) / pinball(y_test, prophet_quantiles()),
        "coverage": np.mean((bands[:, 0] <= y_test) & (y_test <= bands[:, -1])),
        "our s": seconds,
        "Prophet's s": prophet_seconds,
    }


if __name__ == "__main__":
    logging.disable(logging.INFO)
    compare(next(headline(None)))  # Compiles.
    for group in (headline(sys.argv[1] if sys.argv[1:] else None), others()):
        frame = pd.DataFrame({series.name: compare(series) for series in group}).T
        print(frame.to_string(float_format="{:.4g}".format))
        print(frame.filter(regex="^to ").apply(geometric_mean).round(3).to_dict())
        print(f"Mean coverage {frame['coverage'].mean():.3f}")
        print(frame.filter(regex=" s$").sum().round(1).to_dict())
