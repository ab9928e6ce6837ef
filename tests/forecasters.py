"""Fitted models with states, and rows at which a copy of them could go wrong."""

from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from rated import quietly

import glasskern as gk

SHOPS = pd.DataFrame({"shop": ["O'Brien", "b", "c", "d", "=1+1"]})
PRODUCTS = pd.DataFrame({"shop": list("aabbc"), "item": list("xyxyx")})
COUNTS = {"family": "poisson"}
# The dates' frequency and count, the series, and the arguments.
CASES = {
    "months": ("MS", 96, None, {"family": "gaussian"}),
    "days": ("D", 3653, None, {"family": "gamma"}),
    "hours": ("h", 8760, None, {"family": "gaussian"}),
    "shops": ("D", 800, SHOPS, {"family": "gaussian", "holidays": "US"}),
    "products": ("ME", 60, PRODUCTS, COUNTS),
}


def table(frequency, count, series=None, are_counts=False):
    """With a wandering level, seasons, a break and an outlier. Each series has its own noise."""
    rng, zone = np.random.default_rng(0), ZoneInfo("America/New_York") if frequency == "h" else None
    X = pd.DataFrame({"when": pd.date_range("2014", periods=count, freq=frequency, tz=zone)})
    X = X if series is None else X.merge(series, how="cross")
    when, n_series = X["when"].dt, len(X) // count
    steps, own = np.divmod(np.arange(len(X)), n_series)
    level = rng.normal(0, 12 / np.sqrt(count), (count, n_series)).cumsum(axis=0).ravel()
    mean = 200 + level + 10 * (own % 5) + 60 * (steps > 0.7 * count) + 9 * (when.hour > 8)
    mean += (15 + 10 * steps / count) * np.sin(when.day_of_year / 58 + own)
    if frequency in "Dh":
        mean += 12 * (when.day_of_week > 4) - 40 * (when.strftime("%m%d") == "0704")
    y = np.array(mean + (1 + own % 5) ** 1.5 * rng.normal(size=len(X)))
    y[len(y) // 3] *= 4
    return X, rng.poisson(y) if are_counts else y


def _training(name):
    *layout, arguments = CASES[name]
    return table(*layout, arguments == COUNTS)


@cache
def fitted(name, kind=gk.AdditiveRegressor):
    arguments = CASES[name][-1] if kind is gk.AdditiveRegressor else {}
    return quietly(kind(time="when", **arguments).fit, *_training(name))


@cache
def awkward_rows(name):
    """In the past and the future: on each date, a second to each side, and where a month starts.

    Then before training, far ahead, and missing. Some rows have a new or a missing series.
    """
    frequency, count, series, _ = CASES[name]
    first = _training(name)[0]["when"][0]
    every = pd.date_range(first, periods=count + 100, freq=frequency)
    places = np.r_[0, 1, count // 3, int(0.7 * count) + 1, np.array([-2, -1, 0, 1, 12, 99]) + count]
    dates = every[places].append(every[places].normalize() - pd.offsets.MonthBegin())
    dates = [date + pd.Timedelta(seconds=shift) for date in dates for shift in (0, -1, 1)]
    dates += [first + pd.Timedelta(days=days) for days in (-3, -9000, 184, 9000, 60_000)]
    rows = pd.DataFrame({"when": [*dates, None]})
    if series is None:
        return rows
    odd = series.head(2).assign(shop=["new", None])
    return rows.merge(pd.concat([series, odd]), how="cross").astype(dict.fromkeys(series, object))
