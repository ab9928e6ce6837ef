"""A narrow float at a step gets what its decimal would, and no other number moves."""

import built
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glasskern as gk
from glasskern.functions.axes import NumberAxis
from glasskern.tables.schema import Column

STORES = {
    "pandas": lambda X: X.astype("float32"),
    "nullable": lambda X: X.astype("Float32"),
    "widened": lambda X: X.astype("float32").astype(float),
    "numpy": lambda X: X.to_numpy("float32"),
    "polars": lambda X: pl.from_pandas(X.astype("float32")),
    "arrow": lambda X: pa.table(X.astype("float32")),
    "dask": lambda X: dd.from_pandas(X.astype("float32"), 2),
    "float16": lambda X: X.astype("float16"),
    "numpy float16": lambda X: X.to_numpy("float16"),
}
EDGES = {"a": [0.1, 0.3, 0.7], "b": [0.9]}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 11, (400, 2)) / 10, columns=["a", "b"])
    return X, (X["a"] >= 0.7) * (1 + (X["b"] >= 0.9)) + X["a"] + rng.normal(0, 0.05, 400)


@pytest.fixture(scope="module")
def scorecard(table):
    model = gk.AdditiveRegressor(interactions=[("a", "b")]).fit(*table)
    return gk.discretize(model, *table, edges=EDGES)


@pytest.mark.parametrize("store", STORES)
def test_a_scorecard_scores_narrow_floats_as_float64(table, scorecard, store):
    found = scorecard.predict(STORES[store](table[0]))
    assert_array_equal(np.asarray(found), scorecard.predict(table[0]))


def test_a_scorecard_of_float32_rows_has_the_same_bins(table, scorecard):
    narrow, y = table[0].astype("float32"), table[1]
    model = gk.AdditiveRegressor(interactions=[("a", "b")]).fit(narrow, y)
    found = gk.discretize(model, narrow, y, edges=EDGES)
    assert_allclose(found.table()["share"], scorecard.table()["share"])
    assert_allclose(found.predict(table[0]), scorecard.predict(table[0]), atol=0.01)


@pytest.mark.parametrize("trained_on", ["float32", "float64"])
@pytest.mark.parametrize("effects", [{0.7: 9.0, 1.0: 9.0}, {0.0: 9.0, 0.3: 9.0}, {0.1: 9.0}])
def test_the_jump_of_an_edit(table, trained_on, effects):
    X, y = table
    model = gk.AdditiveRegressor(interactions=0).fit(X.astype(trained_on), y)
    edited = gk.edit(model, "a", effects, reason="A jump")
    assert_allclose(edited.predict(X.astype("float32")), edited.predict(X), atol=1e-5)
    listed = edited.curve("a").query("kind == 'value'")
    between = np.linspace(0.005, 0.995, 100)
    expected = np.interp(between, listed["value"].astype(float), listed["effect"])
    assert_allclose(edited.curve("a", at=between)["effect"], expected, atol=1e-9)


def bands(edge, values, dtype=float):
    axis = NumberAxis(np.array([-1e30, edge]), stepped=True)
    model = built.of_one_column(Column("x", "number"), axis)
    found = model.predict(pd.DataFrame({"x": np.array([1e30, *values], dtype)}))
    assert_array_equal(axis.positions(np.array(values, dtype).astype(float)), found[1:] == found[0])
    return (found[1:] == found[0]).astype(int).tolist()


def test_each_decimal_of_six_digits_is_at_its_edge_and_over_the_one_before():
    rng = np.random.default_rng(0)
    for digits, power in zip(
        *rng.integers([[-999_999], [-12]], [[999_999], [0]], (2, 60)), strict=True
    ):
        before, edge = (float(f"{digits + k}e{power}") for k in (-1, 0))
        assert bands(edge, [before, edge], "float32") == [0, 1]
        assert bands(np.nextafter(edge, np.inf), [edge], "float32") == [0]


@pytest.mark.parametrize("edge", [5 / 6, -1 / 3, 2.5e10])
def test_other_edges_that_a_float32_falls_short_of(edge):
    assert float(np.float32(edge)) < edge
    assert bands(edge, [edge], "float32") == [1]


def test_an_edge_that_came_from_a_float32():
    assert bands(float(np.float32(0.1)), [0.0999999, 0.1]) == [0, 1]


@pytest.mark.parametrize(
    ("edge", "below"),
    [
        (0.7, [0.6999, 0.69999999, np.nextafter(0.7, 0)]),
        (0.50000001, [0.5]),
        (100.4, [100.375]),
        (2.0**24 + 1, [2**24]),
        (1_704_070_800.0, [1_704_070_784]),
    ],
)
def test_a_float64_below_an_edge_stays_below(edge, below):
    assert not any(bands(edge, below))


@pytest.mark.parametrize("narrow", ["float32", "float16"])
def test_narrow_rows_get_the_edges_of_float64(table, narrow):
    X, y = table
    wide, found = (
        gk.discretize(gk.AdditiveRegressor(interactions=0).fit(rows, y), rows, y)
        for rows in (X, X.astype(narrow))
    )
    assert found.table()["value"].tolist() == wide.table()["value"].tolist()
    assert_allclose(found.predict(X), wide.predict(X), atol=1e-6)


def test_a_jump_beside_a_knot_from_a_float32_keeps_a_shape(table):
    X, y = table[0].astype("float32"), table[1]
    model = gk.AdditiveRegressor(interactions=0, shapes={"a": "increasing"}).fit(X, y)
    top = model.curve("a", at=1.0)["effect"].item()
    edited = gk.edit(model, "a", {0.7: top, 1.0: top}, reason="A jump")
    assert_allclose(edited.explain(X)["a"][table[0]["a"] >= 0.7], top)
