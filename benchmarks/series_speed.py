"""How a forecast scales with its series and with their length, against statsforecast's MSTL.

python benchmarks/series_speed.py

The times are those of a fit and a forecast with its interval, on one thread. MSTL fits each series
by itself, so its time is scaled up from a sample of them.
"""

import numpy as np
import pandas as pd
from forecast_peers import by_mstl
from measuring import best_time, in_fresh_process, peak_gigabytes
from threadpoolctl import threadpool_limits

import glasskern as gk

# By the step of the dates: the seasons and the horizon, in steps.
LAYOUTS = {"W": ([52], 13), "h": ([24, 168], 48)}
SAMPLE = 50


def table(step, length, n_series):
    """Each series has a wandering level, and seasons of its own. y is series × dates."""
    rng, steps = np.random.default_rng(0), np.arange(length)
    y = 200 + rng.normal(0, 10 / np.sqrt(length), (n_series, length)).cumsum(axis=1)
    for season in LAYOUTS[step][0]:
        y += 15 * np.sin(2 * np.pi * steps / season + rng.normal(size=(n_series, 1)))
    X = pd.DataFrame({"when": np.tile(pd.date_range("2015", periods=length, freq=step), n_series)})
    if n_series > 1:
        X["item"] = pd.Categorical(np.repeat([f"i{k}" for k in range(n_series)], length))
    return X, y + rng.normal(0, 3, y.shape)


def by_glasskern(X, y, step):
    gk.AdditiveRegressor(time="when", n_jobs=1).fit(X, y.ravel()).forecast(LAYOUTS[step][1])


def by_peer(X, y, step):
    seasons, horizon = LAYOUTS[step]
    for series in y[:SAMPLE]:
        by_mstl(series, horizon, seasons)


def run(forecast, step, length, n_series):
    threadpool_limits(1)
    forecast(*table(step, min(length, 1000), min(n_series, 5)), step)  # Compiles.
    X, y = table(step, length, n_series)
    return best_time(lambda: forecast(X, y, step), 1)[0], peak_gigabytes()


def compare(title, step, length, n_series):
    (ours, peak), (theirs, their_peak) = (
        in_fresh_process(run, each, step, length, n_series) for each in (by_glasskern, by_peer)
    )
    theirs *= max(n_series / SAMPLE, 1)
    print(
        f"{title}: {ours:.1f} s, {ours / theirs:.2f} of MSTL's; "
        f"peak {peak:.2f} GB, {peak / their_peak:.2f} of MSTL's",
        flush=True,
    )


if __name__ == "__main__":
    for n_series in (100, 1000, 10_000):
        compare(f"{n_series:,} series of 156 weeks", "W", 156, n_series)
    for years in (1, 3, 10):
        compare(f"{years} × 8,760 hours", "h", 8760 * years, 1)
