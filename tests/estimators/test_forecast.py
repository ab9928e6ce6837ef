"""`forecast` builds the future's rows itself, and gives what `predict` does for them."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import glasskern as gk

WEEKS = pd.date_range("2023-01-01", periods=64, freq="W")


@cache
def shops():
    """The past, its target, and three weeks of the future. Shop 30 ends two weeks early."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": np.repeat([10, 20, 30], 64), "week": np.tile(WEEKS, 3)})
    X["price"], X["area"] = rng.uniform(1, 2, len(X)), X["shop"] * 2.5
    y = X["shop"] - 8 * X["price"] + rng.normal(size=len(X)) + 20
    ahead = np.tile(np.arange(64), 3) - np.where(X["shop"] == 30, 57, 59)
    return X[ahead <= 0], y[ahead <= 0], X[(ahead > 0) & (ahead <= 3)].reset_index(drop=True)


@cache
def fitted(*without, kind=gk.AdditiveRegressor):
    X, y, _ = shops()
    return kind(time="week", series="shop", interactions=0).fit(X.drop(columns=list(without)), y)


@pytest.mark.parametrize(
    "kind", [gk.AdditiveRegressor, gk.HeteroscedasticRegressor, gk.MultiQuantileRegressor]
)
def test_a_forecast_is_the_prediction_at_each_series_next_dates(kind, tmp_path):
    model, future = fitted(kind=kind), shops()[2]
    found = model.forecast(3, future, level=0.5)
    assert list(found) == ["shop", "week", "prediction", "lower", "upper"]
    assert_frame_equal(found[["shop", "week"]], future[["shop", "week"]])
    assert_array_equal(found["prediction"], model.predict(future))
    if kind is gk.MultiQuantileRegressor:
        expected = model.predict_quantiles(future)[:, [1, 3]]
    else:
        expected = model.predict_interval(future, 0.5)
    assert_array_equal(found[["lower", "upper"]], expected)
    gk.save(model, tmp_path / "model.json")
    assert_frame_equal(gk.load(tmp_path / "model.json").forecast(3, future, level=0.5), found)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: pd.concat([shops()[0], X, X]).sample(frac=1, random_state=0),
        lambda X: X.drop(columns="area"),
        lambda X: X.assign(area=np.nan),
        lambda X: X.sort_values("week")[["price", "shop"]],
        lambda X: X.astype({"week": str, "shop": str}),
        lambda X: X.set_index(["shop", "week"]),
        lambda X: X.to_dict("list"),
        pl.from_pandas,
    ],
)
def test_the_future_may_come_in_any_form(form):
    future = shops()[2]
    assert_frame_equal(fitted().forecast(3, form(future)), fitted().forecast(3, future))


def test_series_share_rows_that_name_none():
    prices = pd.DataFrame({"week": WEEKS, "price": np.linspace(1, 2, 64)})
    rows = shops()[2].drop(columns="price").merge(prices)
    assert_array_equal(fitted().forecast(3, prices)["prediction"], fitted().predict(rows))


def test_constants_are_remembered_and_may_be_changed():
    model, future = fitted("price"), shops()[2]
    assert_array_equal(model.forecast(3)["prediction"], model.predict(future))
    assert_frame_equal(model.forecast(3, future[:1]), model.forecast(3))
    grown = future.assign(area=np.where(future.index == 1, 70, future["area"]))
    assert_array_equal(model.forecast(3, grown[:3])["prediction"], model.predict(grown))
    with pytest.raises(ValueError, match=r"'area'.* no row for shop 10"):
        model.forecast(3, grown[1:2])


@pytest.mark.filterwarnings("ignore:Column 'shop' has unseen")
def test_a_new_series_starts_after_the_last_date():
    model = fitted("price")
    found = model.forecast(2, {"shop": [7, 8], "area": [30, 60]})
    assert found["shop"].tolist() == [10, 10, 20, 20, 30, 30, 7, 7, 8, 8]
    assert found["shop"].dtype == np.int64
    assert found["week"][-4:].tolist() == list(WEEKS[60:62]) * 2
    rows = found[-4:].assign(area=[30, 30, 60, 60])
    assert_array_equal(rows["prediction"], model.predict(rows))
    with pytest.raises(ValueError, match=r"'area' lacks a value for shop 7\. That series is new"):
        model.forecast(2, {"shop": [7]})


def test_a_series_that_has_ended_needs_no_future():
    with pytest.warns(UserWarning, match="1 series that ended early, such as shop 30"):
        assert len(fitted().forecast(3, shops()[2][:6])) == 6


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda X: None, "needs the future of column 'price'"),
        (lambda X: X.drop(index=4), "'price', 'area' has no row for shop 20 at 2024-03-03"),
        (lambda X: X[3:], "no row for shop 10"),
        (lambda X: pd.concat([X, X[:1].assign(price=9)]), "rows that differ for shop 10"),
        (lambda X: X.drop(columns=["shop", "area"]), "Without column 'shop', series share"),
        (lambda X: X.drop(columns="week")[1:], "2 rows for shop 10. Without column 'week'"),
        (lambda X: X[["price"]][:3], "end on different dates"),
        (lambda X: X.assign(price=X["price"].mask(X.index == 8)), "lacks a value for shop 30"),
        (lambda X: X.add_prefix("my "), "none of the model's columns"),
    ],
)
def test_a_future_that_is_lacking_or_ambiguous_is_refused(form, message):
    with pytest.raises(ValueError, match=message):
        fitted().forecast(3, form(shops()[2]))


@pytest.mark.parametrize(
    "dates",
    [
        pd.Series(np.arange(1980, 2024), dtype="int32"),
        pd.Series(pd.period_range("2019Q1", periods=44, freq="Q")),
        pd.Series(pd.period_range("2019-01", periods=44, freq="M")),
        pd.Series(pd.date_range("2020-01-31", periods=44, freq="ME", unit="s")),
        pd.Series(pd.date_range(end="2024-04-01 09:00", periods=44, tz="Europe/Berlin")),
        pd.Series(pd.date_range(end="2024-10-27 03:00", periods=44, freq="h", tz="Europe/Berlin")),
    ],
)
def test_dates_keep_their_type(dates):
    y = np.random.default_rng(0).normal(size=40)
    found = gk.AdditiveRegressor(time="t").fit(dates[:40].to_frame("t"), y).forecast(4)
    assert_series_equal(found["t"], dates[40:].reset_index(drop=True), check_names=False)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(["a", "b"], dtype="category"),
        pd.Series([False, True]),
        pd.Series([0.5, 2.0]),
        pd.Series([2**60 + 1, None], dtype="Int64"),
        pd.Series(pd.to_datetime(["2020-01-01", "2021-01-01"])),
    ],
)
def test_series_keep_their_type(labels):
    X = pd.DataFrame({"id": labels.repeat(20), "kind": "x", "t": np.tile(WEEKS[:20], 2)})
    y = np.repeat([0, 9], 20) + np.random.default_rng(0).normal(size=40) / 10
    for series in ("id", ["id", "kind"]):
        found = gk.AdditiveRegressor(time="t", series=series).fit(X, y).forecast(1)
        assert_series_equal(found["id"], labels, check_names=False)
        assert_allclose(found["prediction"], [0, 9], atol=0.5)


def test_a_classifier_forecasts_its_probabilities():
    X, y, future = shops()
    model = gk.AdditiveClassifier(time="week", series="shop").fit(X, y > 28)
    found = model.forecast(3, future)
    assert_array_equal(found["prediction"], model.predict(future))
    assert_array_equal(
        found[["probability_False", "probability_True"]], model.predict_proba(future)
    )


def test_an_edited_model_forecasts_without_an_interval():
    edited = gk.edit(fitted(), "price", None, reason="It is not known ahead.")
    with pytest.warns(UserWarning, match="no interval"):
        found = edited.forecast(3)
    assert_array_equal(found["prediction"], edited.predict(shops()[2]))
    assert found["lower"].isna().all()


def test_what_cannot_be_forecast_is_refused():
    X, y, future = shops()
    with pytest.raises(ValueError, match="Fit it with time="):
        gk.AdditiveRegressor().fit(X[["price"]], y).forecast(3)
    with pytest.raises(ValueError, match=r"0.1 and 0.9, and this model has 0.05, .*0.5 or 0.9"):
        fitted(kind=gk.MultiQuantileRegressor).forecast(3, future, level=0.8)
    for steps, message in ((0, "positive whole"), (10**6, "year 9999"), (10**9, "more than")):
        with pytest.raises(ValueError, match=message):
            fitted("price").forecast(steps)


def test_a_late_series_of_its_own_is_no_stray():
    days, late = pd.date_range("2022", periods=300), pd.date_range("2023-06", periods=5)
    X = pd.DataFrame({"shop": np.repeat(list("abc"), [300, 300, 5]), "t": [*days, *days, *late]})
    y = np.random.default_rng(0).normal(size=605)
    model = gk.AdditiveRegressor(time="t", series="shop")
    assert model.fit(X, y)._fitted.n_rows == 605
    X.loc[0, "t"] = late[0]
    with pytest.warns(UserWarning, match="has 1 row dated far"):
        assert model.fit(X, y)._fitted.n_rows == 604


def test_a_series_that_ended_long_ago_is_warned_of():
    X, y, _ = shops()
    kept = (X["shop"] != 20) | (X["week"] <= WEEKS[30])
    model = gk.AdditiveRegressor(time="week", series="shop").fit(X[kept][["shop", "week"]], y[kept])
    with pytest.warns(UserWarning, match="1 series ended .* shop 20 on 2023-07-30") as caught:
        assert model.forecast(2)["week"][2] == WEEKS[31]
    assert len(caught) == 1


def test_business_days_skip_a_holiday_that_the_future_lacks():
    rng, days = np.random.default_rng(0), pd.bdate_range("2023-06", "2024-01-05")
    X = pd.DataFrame({"t": days.drop(["2023-07-04", "2023-12-25", "2024-01-01"])})
    X["price"] = rng.uniform(size=len(X))
    model = gk.AdditiveRegressor(time="t").fit(
        X[:-10], X["price"][:-10] + rng.normal(size=len(X) - 10)
    )
    with pytest.warns(UserWarning, match="skips 2 dates .* 2023-12-25, 2024-01-01"):
        found = model.forecast(10, X[-10:])
    assert found["t"].tolist() == X["t"][-10:].tolist()
    assert_array_equal(found["prediction"], model.predict(X[-10:]))
    with pytest.raises(ValueError, match=r"no row .* predict takes any"):
        model.forecast(2, X[-5:])


@pytest.mark.parametrize("kind", [gk.HeteroscedasticRegressor, gk.MultiQuantileRegressor])
def test_series_that_were_only_found_are_pooled_without_interactions(kind):
    X, y, _ = shops()
    X = X[["week"]].assign(shop=X["shop"].astype(str))
    for interactions, has_pairs in ((0, False), ("auto", True)):
        model = kind(time="week", interactions=interactions).fit(X, y)
        assert ((0, 1) in model._fitted.predictors[0].keys) == has_pairs
        assert_allclose(model.forecast(1)["prediction"], [18, 28, 38], atol=3)
