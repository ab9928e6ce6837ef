"""Forecasts from a bare timestamp, against statsforecast and LightGBM with calendar columns.

python benchmarks/forecasts.py [FOLDER]

The additive model and LightGBM get the true values of the other columns, which the rest cannot
take. The "peer" is MSTL for weekly and shorter steps, and else AutoETS. FOLDER holds one series
that the project does not ship; see real_series.py.
"""

import sys
import time

import numpy as np
import pandas as pd
from forecast_peers import by_ets, by_mstl, by_seasonal_naive
from lightgbm import LGBMRegressor
from real_series import headline, others
from real_tables import geometric_mean
from threadpoolctl import threadpool_limits

import glasskern as gk

DAY, WEEK, YEAR = pd.to_timedelta([1, 7, 365.25], "D")


def timed(function, *arguments):
    """CPU seconds, and the result."""
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def local(X):
    return X.assign(when=X["when"].dt.tz_localize(None))


def by_peers(X, y, X_test):
    """The peer's CPU seconds and forecast, and the seasonal naive forecast. Gaps are bridged."""
    step = X["when"].diff().median()
    gaps = (pd.concat([X["when"], X_test["when"]]).diff() / step).fillna(0).round()
    past, future = np.split(gaps.cumsum().to_numpy(int), [len(X)])
    y, ahead = np.interp(np.arange(past[-1] + 1), past, y), future - past[-1] - 1
    cycles = [DAY, WEEK] if step < DAY else [WEEK, YEAR] if step < WEEK else [YEAR]
    asked = y, int(ahead[-1]) + 1, [round(cycle / step) for cycle in cycles]
    seconds, peer = timed(by_mstl if step <= WEEK else by_ets, *asked)
    return seconds, peer[:, ahead], by_seasonal_naive(*asked)[0, ahead]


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
    model = gk.AdditiveRegressor(time="when", n_jobs=1).fit(X, y)
    return model.predict(X_test), *model.predict_interval(X_test).T


def compare(series):
    X, y, X_test, y_test = series.split()
    seconds, (ours, *interval) = timed(by_glasskern, X, y, X_test)
    peer_seconds, (peer, *peer_interval), naive = by_peers(X, y, X_test)
    bands = gk.MultiQuantileRegressor(time="when").fit(X, y).predict_quantiles(X_test)
    rivals = {"peer": peer, "naive": naive, "LightGBM": by_lightgbm(X, y, X_test)}
    ends = {"our": interval, "quantiles'": bands.T[[0, -1]], "peer's": peer_interval}
    error = np.abs(y_test - ours).mean()
    return {
        "error": error,
        **{f"to {name}": error / np.abs(y_test - each).mean() for name, each in rivals.items()},
        **{f"{k} coverage": np.mean((a <= y_test) & (y_test <= b)) for k, (a, b) in ends.items()},
        "our s": seconds,
        "peer's s": peer_seconds,
    }


if __name__ == "__main__":
    threadpool_limits(1)
    compare(next(headline(None)))  # Compiles.
    for group in (headline(sys.argv[1] if sys.argv[1:] else None), others()):
        frame = pd.DataFrame({series.name: compare(series) for series in group}).T
        print(frame.to_string(float_format="{:.4g}".format))
        print(frame.filter(regex="^to ").apply(geometric_mean).round(3).to_dict())
        print(frame.filter(regex=" coverage$").mean().round(3).to_dict())
        print(frame.filter(regex=" s$").sum().round(1).to_dict())
