"""`time` and `cycles`: local calendars, seams, and a trend that carries on."""

import calendar
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.estimators.base import fitted_record


def series(start="2018", periods=1500, freq="D", seed=0, zone=None):
    """A rising line with a cycle for the year and a step for the weekend, and its noisy values."""
    when = pd.date_range(start, periods=periods, freq=freq, tz=zone)
    years = (when - when[0]).days / 365.25
    mean = 100 + 8 * years + 10 * np.sin(2 * np.pi * years + 1) - 6 * (when.day_of_week > 4)
    noise = np.random.default_rng(seed).normal(size=periods)
    return pd.DataFrame({"when": when}), np.asarray(mean), np.asarray(mean) + noise


@pytest.fixture(scope="module")
def daily():
    X, _, y = series()
    return gk.AdditiveRegressor(time="when").fit(X, y)


@pytest.fixture(scope="module")
def hourly():
    when = pd.date_range("2019", "2022", freq="h", tz="America/Los_Angeles")
    y = (
        5 * (when.hour == 18)
        + 2 * (when.hour == 1)
        + np.random.default_rng(0).normal(size=len(when))
    )
    return gk.AdditiveRegressor(time="when", interactions=0).fit(pd.DataFrame({"when": when}), y)


def test_the_trend_and_the_cycles_carry_on(daily):
    X, mean, _ = series(periods=2200)
    assert np.abs(daily.predict(X) - mean)[1500:].mean() < 0.6
    assert list(daily.explain(X))[1:4] == ["when", "when (week)", "when (year)"]
    assert_allclose(daily.explain(X).sum(axis=1), daily.predict(X))
    junes = pd.DataFrame({"when": ["2020-06-01", "2026-06-01", "2048-06-01"]})
    assert (np.diff(np.ptp(daily.confidence_interval(junes), axis=1)) > 0.1).all()
    bands = daily.curve("when", at=junes["when"])
    widths = (bands["upper"] - bands["lower"]).to_numpy()
    assert (np.diff(widths) > 0).all()
    rise = daily.contrast("when", "2020-06-01", "2026-06-01").iloc[0]
    assert rise["lower"] < 6 * 8 < rise["upper"] < rise["lower"] + 10
    assert daily.summary()["p_value"].isna().all()


@pytest.mark.filterwarnings("ignore:Column 'when' has no date")
def test_unsorted_rows_with_holes_and_gaps_give_the_same_forecast():
    X, mean, y = series(periods=1900)
    rng = np.random.default_rng(1)
    X["when"] += pd.to_timedelta(rng.integers(0, 600, len(X)), "min")
    rows = np.flatnonzero((rng.random(1500) < 0.6) & ((X.index < 500) | (X.index > 650))[:1500])
    past = X.assign(when=X["when"].mask(X.index % 200 == 0))
    ordered, shuffled = (
        gk.AdditiveRegressor(time="when").fit(past.iloc[r], y[r]).predict(X[1500:])
        for r in (rows, rng.permutation(rows))
    )
    assert_allclose(ordered, shuffled, atol=1e-4)
    assert np.abs(ordered - mean[1500:]).mean() < 1


def test_local_time_is_right_across_changes_of_the_clocks(hourly):
    for day in ("2022-01-15", "2022-07-15"):
        when = pd.date_range(day, periods=24, freq="h", tz="America/Los_Angeles")
        assert hourly.predict(pd.DataFrame({"when": when.tz_convert("UTC")})).argmax() == 18
    twice = pd.to_datetime(["2022-11-06 01:00-07:00", "2022-11-06 01:00-08:00"], utc=True)
    effects = hourly.explain(pd.DataFrame({"when": twice}))["when (day)"]
    assert_allclose(effects, hourly.curve("when (day)", at=1)["effect"].item())


def test_calendar_features_are_those_of_the_standard_library(hourly):
    record, rng = fitted_record(hourly), np.random.default_rng(0)
    seconds = np.r_[rng.integers(0, 4_000_000_000, 3000), 1_582_876_800 + 3600 * np.arange(80)]
    found = record.compute(
        lambda rows: {j: rows.feature(j) for j in (1, 2, 3)}, 1.0 * seconds[:, None]
    )
    for i, second in enumerate(seconds.tolist()):
        local = datetime.fromtimestamp(second, ZoneInfo("America/Los_Angeles"))
        hour = local.hour + local.minute / 60 + local.second / 3600
        day = local.timetuple().tm_yday - 1 + hour / 24
        day -= calendar.isleap(local.year) * np.clip(day - 58, 0, 2) / 2
        assert_allclose(
            [found[j][i] for j in (1, 2, 3)], [hour, local.weekday() + hour / 24, day], atol=1e-9
        )


@pytest.mark.parametrize("year", [1700, 1899, 1900, 2023, 2024, 2100, 2250])
def test_new_year_is_at_the_seam_in_every_year(daily, year):
    when = [f"{year}-12-31 23:59:59", f"{year + 1}-01-01 00:00:00", "2019-01-01 00:00:00"]
    effects = daily.explain(pd.DataFrame({"when": when}))["when (year)"]
    assert_allclose(effects, effects[2], atol=1e-4)


@pytest.mark.parametrize("first", [0, 20])
def test_a_cycle_of_numbers_has_no_step_at_its_seam(first):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": rng.uniform(first, 360 - first, 2000), "speed": rng.random(2000)})
    y = X["speed"] * (np.sin(np.radians(X["wind"])) + X["wind"] / 200) + rng.normal(0, 0.2, 2000)
    X.loc[:99, "wind"], y[:100] = 0, 5
    arguments = {
        "cycles": {"wind": 360},
        "special": {"wind": [0]},
        "shapes": {"speed": "increasing"},
    }
    for shapes in (None, arguments["shapes"]):
        model = gk.AdditiveRegressor(
            **arguments | {"shapes": shapes}, interactions=[("wind", "speed")]
        )
        model.fit(X, np.abs(y) + 3 * X["speed"])
        winds = [360 - 1e-7, 1e-7, 360, 720, -360, 10, 370, -350, 0]
        found = model.explain(pd.DataFrame({"wind": winds, "speed": 0.8})).to_numpy()
        assert_allclose(found[:5], found[[0] * 5], atol=1e-6)
        assert_allclose(found[5:8], found[[5] * 3], atol=1e-9)
        assert found[-1].sum() > found[0].sum() + 2


@pytest.mark.parametrize(
    ("freq", "periods", "cycles"),
    [
        ("h", 30, []),
        ("30min", 200, ["day"]),
        ("h", 500, ["day", "week"]),
        ("B", 250, ["week"]),
        ("W", 110, ["year"]),
        ("ME", 11, []),
        ("ME", 12, ["year"]),
        ("QS", 12, ["year"]),
        ("YS", 30, []),
        ("D", 1, []),
    ],
)
def test_a_cycle_needs_a_short_step_and_a_long_span(freq, periods, cycles):
    X, _, y = series(periods=periods, freq=freq, zone="Europe/Oslo")
    model = gk.AdditiveRegressor(time="when", interactions=0).fit(X, y)
    others = ["(intercept)", "when", "when (disturbances)", "when (past seasons)"]
    found = model.explain(X).drop(columns=others, errors="ignore")
    assert list(found) == [f"when ({cycle})" for cycle in cycles]


def test_each_series_gets_its_own_level_cycles_and_slope():
    rng, X, weeks = np.random.default_rng(0), series(periods=260, freq="W")[0], np.arange(260)
    parts = []
    for shop in "abcdefghij":
        level, slope, phase = rng.normal([150, 0, 0], [20, 0.2, 2])
        mean = level + slope * weeks + 10 * np.sin(2 * np.pi * weeks / 52.18 + phase)
        parts.append(X.assign(shop=shop, y=mean + rng.normal(size=260)))

    def error(table):
        past, future = table[table.index < 210], table[table.index >= 210]
        model = gk.AdditiveRegressor(time="when", family="auto").fit(
            past.drop(columns="y"), past["y"]
        )
        return np.abs(model.predict(future) - future["y"]).mean()

    assert error(pd.concat(parts)) < 1.1 * np.mean([error(part) for part in parts])


def test_the_trend_pairs_with_no_number_or_flag():
    X, _, y = series(periods=400)
    X = X.assign(price=np.cos(X.index), sale=X.index % 3 == 0)
    model = gk.AdditiveRegressor(time="when").fit(X, y + (X["price"] + X["sale"]) * X.index / 50)
    assert not any("when" in pair for pair in model.interactions_)


def test_a_shape_of_the_trend_holds_for_ever():
    X, _, y = series(periods=600)
    X["shop"] = np.where(X.index % 2, "a", "b")
    model = gk.AdditiveRegressor(
        time="when",
        cycles={"when": ()},
        shapes={"when": "increasing"},
        interactions=[("when", "shop")],
    ).fit(X, y + 30 * (X["shop"] == "a") * np.minimum(X.index / 200, 1) + X.index / 20)
    for shop in "ab":
        rows = pd.DataFrame({"when": pd.date_range("1950", "2200", 3000), "shop": shop})
        assert np.diff(model.predict(rows)).min() >= -1e-9


def test_classifiers_take_a_time_too():
    X, mean, y = series(periods=1200)
    grades = np.digitize(y + 3 * np.random.default_rng(1).normal(size=1200), [110, 122])
    for ordinal in (False, True):
        model = gk.AdditiveClassifier(time="when", ordinal=ordinal).fit(X[:1000], grades[:1000])
        assert np.mean(model.predict(X[1000:]) == np.digitize(mean[1000:], [110, 122])) > 0.8


def test_a_saved_model_keeps_its_zone(hourly, tmp_path):
    gk.save(hourly, tmp_path / "model.json")
    X = series("2030", 9000, "h", zone="Asia/Tokyo")[0]
    assert np.array_equal(gk.load(tmp_path / "model.json").predict(X), hourly.predict(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": "price"}, "must hold plain dates"),
        ({"time": ["when"]}, "the name of one column"),
        ({"cycles": ["when"]}, "must map columns to periods"),
        ({"cycles": {"when": "quarter"}}, "among 'day', 'week', 'month' and 'year'"),
        ({"cycles": {"when": "year"}}, "spans less than one year"),
        ({"cycles": {"when": "day"}}, "less than a day apart"),
        ({"cycles": {"price": "week"}}, "a period in its own unit"),
        ({"cycles": {"price": 0}}, "a period in its own unit"),
        ({"cycles": {"shop": 7}}, "has no curve"),
        ({"cycles": {"price": 7}, "shapes": {"price": "linear"}}, "cannot have a shape"),
        ({"time": "when", "interactions": [("when", "price")]}, "holds the trend"),
        ({"time": "when", "interactions": [("when (year)", "price")]}, "names column"),
    ],
)
def test_what_cannot_be_fitted_is_refused(arguments, message):
    X, _, y = series(periods=100)
    with pytest.raises(ValueError, match=message):
        gk.AdditiveRegressor(**arguments).fit(X.assign(price=np.cos(X.index), shop="a"), y)


def test_survival_has_a_time_of_its_own():
    with pytest.raises(TypeError, match="time"):
        gk.AdditiveSurvival(time="when")
