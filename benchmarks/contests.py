"""The series of the M3 and M4 forecasting contests, against statsforecast's automatic models.

python benchmarks/contests.py FOLDER [--every K] [--processes N]

FOLDER holds m3.parquet and m4_hourly.parquet, which the project does not ship. Each has the columns
series, frequency, step, value, and test, which is true on the steps to be forecast. Every series is
fitted by itself, on one thread. The errors are as M4 defined them, and are averaged over series.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_peers import PEERS
from threadpoolctl import threadpool_limits

import glasskern as gk

# The step of the dates, and the seasons in steps. The contests give no dates.
FREQUENCIES = {
    "yearly": ("YS", [1]),
    "quarterly": ("QS", [4]),
    "monthly": ("MS", [12]),
    "other": ("YS", [1]),
    "hourly": ("h", [24, 168]),
}


def by_glasskern(y, horizon, step):
    X = pd.DataFrame({"when": pd.date_range("1900", periods=len(y), freq=step)})
    ahead = gk.AdditiveRegressor(time="when", n_jobs=1).fit(X, y).forecast(horizon)
    return ahead[["prediction", "lower", "upper"]].to_numpy().T


def scores(series):
    """A row for each model."""
    frequency, y, future = series
    (step, seasons), found = FREQUENCIES[frequency], []
    scale = np.abs(y[seasons[0] :] - y[: -seasons[0]]).mean()
    models = {"glasskern": (by_glasskern, step)} | {k: (f, seasons) for k, f in PEERS.items()}
    for name, (forecast, setting) in models.items():
        start = time.process_time()
        mean, lower, upper = forecast(y, len(future), setting)
        seconds, errors = time.process_time() - start, np.abs(future - mean)
        found.append(
            {
                "frequency": frequency,
                "model": name,
                "sMAPE": np.mean(200 * errors / (np.abs(future) + np.abs(mean))),
                "MASE": errors.mean() / scale,
                "coverage": np.mean((lower <= future) & (future <= upper)),
                "seconds": seconds,
            }
        )
    return found


def prepare(samples):
    """The samples compile what the timed fits will need."""
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for series in samples:
        scores(series)


def read(path):
    for _, rows in pd.read_parquet(path).sort_values("step").groupby("series", observed=True):
        values, is_test = rows["value"].to_numpy(float), rows["test"].to_numpy(bool)
        yield rows["frequency"].iloc[0].lower(), values[~is_test], values[is_test]


def summary(rows):
    by_model = rows.groupby("model", sort=False)
    table = by_model[["sMAPE", "MASE", "coverage"]].agg(lambda each: each.mean(skipna=False))
    seconds = by_model["seconds"].sum()
    return table.assign(**{"CPU s": seconds, "to AutoETS": seconds / seconds["AutoETS"]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="K", help="take every K-th series")
    parser.add_argument("--processes", type=int, default=1, metavar="N")
    options = parser.parse_args()
    for contest, file in {"M3": "m3.parquet", "M4": "m4_hourly.parquet"}.items():
        chosen = list(read(options.folder / file))[:: options.every]
        samples = list({series[0]: series for series in chosen}.values())
        with ProcessPoolExecutor(
            options.processes, get_context("spawn"), prepare, (samples,)
        ) as pool:
            rows = pd.DataFrame([row for each in pool.map(scores, chosen) for row in each])
        groups = dict(list(rows.groupby("frequency", sort=False)))
        for name, own in (groups | {"in all": rows} if len(groups) > 1 else groups).items():
            print(f"\n{contest} {name}, {len(own) // (1 + len(PEERS)):,} series")
            print(summary(own).to_string(float_format="{:.3f}".format), flush=True)
