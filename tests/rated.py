"""Models with every kind of column, and awkward rows, for rating tables and workbooks."""

import datetime as dt
import warnings
from functools import cache

import numpy as np
import pandas as pd

import glasskern as gk

LEVELS = ["=1+1", "*", "a?", "ab", "AB", "~", "007", "7", "<r>&</r>"]
NUMBERS = ["age", "income"]
FAIRS = pd.date_range("2020-02-29", "2031", freq="4D")
DATED = {"cycles": {"day": ["week", "month", "year"]}, "holidays": {"=Fair": FAIRS}}
TIMED_EDGES = {
    "when": [pd.Timestamp("2021-07-01 18:00", tz="America/Los_Angeles")],
    "wait": [pd.Timedelta(50, "h")],
    "opens": [dt.time(12, 20)],
    "debts": [4, 5.7],
}


@cache
def training():
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(float),
            "income": rng.uniform(10, 90, n).round(1),
            "it's [a/b]": rng.choice(LEVELS, n),
            "History": rng.random(n) < 0.4,
            "zone": rng.choice([1, 2, 30], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "years": rng.uniform(0.5, 2, n),
            "prior": rng.normal(0, 0.1, n),
        }
    )
    signal = np.sin(X["age"] / 12) * (1 + X["History"]) - (X["income"] - 50) / 40
    signal += X["it's [a/b]"].map(LEVELS.index) / 6 + X["zone"] / 40 + (X["day"].dt.year - 2021) / 2
    signal += (X["age"] - 50) * (X["income"] - 50) / 1500
    X.loc[:30, "age"], X.loc[31:60, "income"], X.loc[61:80, "it's [a/b]"] = np.nan, -1, None
    return X, signal.to_numpy() + rng.normal(0, 0.5, n)


@cache
def timed():
    """Zoned dates, durations, times of day, pooled levels, and a special code among the values."""
    rng, n = np.random.default_rng(0), 400
    start = pd.Timestamp("2020-01-01", tz="America/Los_Angeles")
    X = pd.DataFrame(
        {
            "when": start + pd.to_timedelta(rng.integers(0, 20_000, n), "h"),
            "wait": pd.to_timedelta(rng.integers(0, 9000, n), "min"),
            "opens": [dt.time(*each) for each in rng.integers(0, [24, 60], (n, 2))],
            "shop": [f"s{k}" for k in rng.zipf(1.3, n)],
            "debts": rng.integers(0, 9, n).astype(float),
        }
    )
    signal = X["when"].dt.year - 2020 + (X["when"].dt.hour > 17) + X["wait"].dt.days / 2
    signal += (X["opens"] > dt.time(12)) + (X["shop"] == "s1") + X["debts"]
    return X, signal + rng.normal(0, 0.3, n)


def _timed_steps(cycles):
    X, y = timed()
    model = gk.AdditiveRegressor(interactions=0, special={"debts": [4]}, cycles=cycles, max_knots=8)
    return quietly(gk.discretize, quietly(model.fit, X, y), X, y, edges=TIMED_EDGES)


def _timed_rows():
    """On each edge, a second before it, and missing; with a pooled, a new and a usual level."""
    X = timed()[0]
    (when,), (wait,), (opens,), _ = TIMED_EDGES.values()
    second = pd.Timedelta(1, "s")
    return pd.DataFrame(
        {
            "when": [when, when - second, pd.NaT],
            "wait": [wait, wait - second, pd.NaT],
            "opens": [opens, dt.time(12, 19, 59), None],
            "shop": [X["shop"].value_counts().index[-1], "new", "s1"],
            "debts": [4, 4.5, float(np.float32(5.7))],
        }
    )


def quietly(call, *arguments, **named):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return call(*arguments, **named)


@cache
def fitted(name):
    if name.startswith("timed"):
        return _timed_steps({"when": "day"} if name == "timed cycle" else None)
    X, z = training()
    rng = np.random.default_rng(1)
    plain = {"categorical": ["zone"], "special": {"income": [-9, -1]}, "max_knots": 6}
    alone = plain | {"interactions": 0}
    pairs = plain | {"interactions": [("age", "income"), ("age", "History")]}
    if name == "counts":
        model = gk.AdditiveRegressor(family="poisson", exposure="years", offset="prior", **pairs)
        return quietly(model.fit, X, rng.poisson(np.exp(z / 2) * X["years"]))
    if name == "stepped":
        return quietly(gk.discretize, fitted("risk"), X, np.where(z > 1, "bad", "good"))
    if name == "edited":
        return quietly(gk.edit, fitted("risk"), "age", {30: 1.0, 41: 2.0}, reason="=1+1")
    if name == "decimal":
        return quietly(gk.edit, fitted("risk"), "income", {30.3: 1.0, 41.7: 2.0}, reason="Jumps")
    if name == "series":  # A workbook has a row for each date of each series.
        X = X.assign(day=X["day"].dt.floor("30D"))
    model, y = {
        "risk": (gk.AdditiveClassifier(**pairs), np.where(z > 1, "bad", "good")),
        "classes": (gk.AdditiveClassifier(**alone), np.digitize(z, [0, 1.5])),
        "ordinal": (gk.AdditiveClassifier(ordinal=True, **alone), np.digitize(z, [0, 1.5])),
        "calendar": (
            gk.AdditiveRegressor(time="day", **DATED, **alone),
            z
            + X["day"].dt.day_of_week
            + np.sin(X["day"].dt.day_of_year / 58)
            + X["day"].dt.day / 9
            + X["day"].isin(FAIRS),
        ),
        "series": (
            gk.AdditiveRegressor(time="day", series=["zone", "it's [a/b]", "History"], **alone),
            z + 3 * np.sin(X["zone"] * X["it's [a/b]"].str.len().fillna(7) + X["History"]),
        ),
        "survival": (
            gk.AdditiveSurvival(proportional=True, **alone),
            pd.DataFrame({"duration": rng.exponential(np.exp(-z / 2)), "event": z > -1}),
        ),
    }[name]
    return quietly(model.fit, X, y)


def awkward_rows(model):
    """On edges and past the ends, with missing values, codes, every level and new ones."""
    if "when" in model.feature_names_in_:
        return _timed_rows()
    table = model.table()
    edges = table["low"][(table["term"] == "age") & np.isfinite(table["low"])].tolist()
    rows = training()[0].iloc[100:112].reset_index(drop=True)
    rows["age"] = [np.nan, -5, 200, 30, 41, *np.resize(edges[1:], 7)]
    rows.loc[:4, "income"] = [-1, -9, np.nan, 1000, 0]
    rows["it's [a/b]"] = [*LEVELS, "Ab", "new", None]
    rows.loc[1, "zone"] = 99
    rows.loc[:3, "day"] = pd.to_datetime([None, "2030-03-01", "2020-02-29", "1965-01-01"])
    return rows
