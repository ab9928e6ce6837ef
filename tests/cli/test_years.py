"""A time of whole years gives the model of their first days, wherever the model goes."""

import numpy as np
import pandas as pd
import pytest
from engines import assert_equal, by_onnx, by_sql
from numpy.testing import assert_allclose, assert_array_equal

import glasskern as gk
from glasskern.tables.dates import read_years

FUTURE = pd.DataFrame({"Year": [1900, 1985, 2025, 2030, 2101], "shop": "a"})


def dated(rows):
    return rows.assign(Year=pd.to_datetime(rows["Year"].astype(str), format="%Y"))


@pytest.fixture(scope="module")
def sales():
    X = pd.DataFrame({"Year": np.repeat(np.arange(1981, 2021), 2), "shop": ["a", "b"] * 40})
    return X, 2 * (X["Year"] - 1980) + np.random.default_rng(0).normal(0, 0.5, 80)


def test_each_year_is_its_first_day():
    years = np.arange(1000, 2300)
    expected = (years - 1970).astype("datetime64[Y]").astype("datetime64[s]").astype(float)
    assert_array_equal(read_years(years.astype(float), "Year"), expected)


@pytest.mark.parametrize("data", ["y.csv", "y.parquet", "y.parquet --dask"])
def test_the_commands_take_years(run, sales, small_cluster, data):
    rows = sales[0].assign(y=sales[1])
    rows.to_csv("y.csv", index=False)
    rows.to_parquet("y.parquet")
    assert "16 rows from 2013-01-01 on" in run(f"fit {data} --target y --time Year").out
    for future in (FUTURE, dated(FUTURE)):
        future.to_csv("new.csv", index=False)
        run("predict model.json new.csv --out p.csv")
        assert_allclose(pd.read_csv("p.csv")["prediction"][1:4], [10, 90, 100], atol=1)
    if data == "y.csv":
        run("report model.json y.csv")


@pytest.mark.parametrize("estimator", [gk.AdditiveRegressor, gk.MultiQuantileRegressor])
def test_python_and_the_exports_take_years(sales, estimator):
    X, y = sales
    model = estimator(time="Year").fit(X, y)
    expected = estimator(time="Year").fit(dated(X), y).predict(dated(FUTURE))
    assert_array_equal(model.predict(FUTURE), expected)
    rows = pd.concat([FUTURE, FUTURE[:1].assign(Year=None)], ignore_index=True)
    outputs = {"prediction": model.predict(rows)}
    for engine in ("sqlite", "duckdb"):
        assert_equal(by_sql(engine, model, rows, {"Year": "INTEGER", "shop": "TEXT"}), outputs)
    assert_equal(by_onnx(model, rows), outputs)


@pytest.mark.parametrize("other", [2020.5, 24, 45000, 202403])
def test_other_numbers_are_no_years(sales, other):
    X, y = sales
    with pytest.raises(ValueError, match=f"'Year' is the time.*but holds {other}"):
        gk.AdditiveRegressor(time="Year").fit(X.assign(Year=[other, *X["Year"][1:]]), y)
