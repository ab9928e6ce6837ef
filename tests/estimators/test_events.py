"""`events_` tells what happened to each series, in the columns that a forecast has."""

import numpy as np
import pandas as pd
import pytest

import glasskern as gk

DAYS = pd.date_range("2022", periods=300)


def shops(count, shared=0, of_one=40, of_all=0):
    """On day 200 shop 1 moves by `of_one`, and every shop by `of_all`."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": DAYS}).merge(pd.DataFrame({"shop": range(count)}), how="cross")
    y = 100 + rng.normal(size=len(X)) + shared * rng.normal(size=len(DAYS)).repeat(count)
    return X, y + (X["when"] >= DAYS[200]) * (of_all + of_one * (X["shop"] == 1))


def fitted(X, y, series="shop"):
    return gk.AdditiveRegressor(time="when", series=series, family="gaussian").fit(X, y)


@pytest.mark.parametrize("has_rows", [False, True])
@pytest.mark.parametrize("column", ["shop", "when"])
def test_a_dropped_column_takes_its_events_along(column, has_rows):
    X, y = shops(3)
    model, rows = fitted(X, y), {"X": X, "y": y} if has_rows else {}
    assert model.events_["shop"].notna().any()
    edited = gk.edit(model, column, None, reason="It is not known.", **rows)
    assert np.isfinite(edited.predict(X.drop(columns=column))).all()
    assert column not in getattr(edited, "events_", ())


@pytest.mark.parametrize("shared", [0, 3])
@pytest.mark.parametrize("count", [2, 5, 40])
def test_a_break_is_told_of_those_that_had_it(count, shared):
    own = fitted(*shops(count, shared)).events_.query("kind == 'break'")
    assert (own["shop"].astype(int).tolist(), own["when"].tolist()) == ([1], [DAYS[200]])
    assert own["effect"].item() == pytest.approx(40, abs=1.5)
    common = fitted(*shops(count, shared, of_one=0, of_all=40)).events_.query("kind == 'break'")
    assert common["shop"].isna().tolist() == [True]
    assert common["effect"].item() == pytest.approx(40, abs=3)


def test_events_have_the_columns_of_a_forecast():
    X, y = shops(4)
    X = X.assign(shop=X["shop"] // 2, item=pd.Categorical(X["shop"] % 2))
    model = fitted(X, y, ["shop", "item"])
    events, forecast = model.events_.query("kind == 'break'"), model.forecast(1)
    assert list(events)[:3] == list(forecast)[:3]
    assert events.dtypes.iloc[1:3].equals(forecast.dtypes.iloc[1:3])
    joined = events.merge(forecast, on=["shop", "item"])
    assert joined["prediction"].tolist() == pytest.approx([140], abs=2)


@pytest.mark.filterwarnings("ignore:.*(constant|same|one value)")
def test_a_model_without_states_has_no_events():
    X, y = shops(2)
    slow = gk.AdditiveRegressor(time="when", series="shop", shapes={"when": "linear"}).fit(X, y)
    for model in (slow, fitted(X, 0 * y + 1)):
        assert model.events_.empty
        assert list(model.events_) == ["shop", "when", "kind", "effect"]


def test_two_series_that_moved_unlike_each_have_their_own_break():
    breaks = fitted(*shops(2, shared=3, of_all=20)).events_.query("kind == 'break'")
    assert breaks.sort_values("shop")["effect"].tolist() == pytest.approx([20, 60], abs=2)
