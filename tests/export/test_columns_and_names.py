"""Whatever a column's type or name, SQL equals Python on the rows as the driver returns them."""

import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import built
import engines
import numpy as np
import other_engines
import pandas as pd
import pytest
import sqlglot
from engines import EVERY_ENGINE, SQL_ENGINES, assert_equal

import glasskern as gk
from glasskern.export import lowering
from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.tables.schema import Column

LARGE = 2**53
SAVED = Path(__file__).parents[1] / "storage" / "saved" / "version_2"
pytestmark = pytest.mark.filterwarnings("ignore:.*which counts as unseen")


def assert_equals_python(engine, model, cells, stored_as, n_distinct):
    """`n_distinct` is how many different predictions the cells must get."""
    query = engines.to_sql(model, engine, keep=["id"])
    rows = pd.DataFrame({"x": cells}, dtype=object)
    with engines.database(engine, rows, {"x": stored_as}) as result:
        expected = model.predict(result()[["x"]])
        assert_equal(result(f"{query} ORDER BY 1"), {"prediction": expected})
    assert len(set(expected)) == n_distinct


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("stored_as", ["REAL", "DOUBLE PRECISION"])
@pytest.mark.parametrize("was_widened", [False, True])
def test_codes_that_were_once_a_float32(engine, stored_as, was_widened):
    codes = [0.1, 0.7, 2.3]
    widened = np.float32(codes).tolist()
    column = Column("x", "code", tuple(map(str, widened if was_widened else codes)))
    cells = [*codes, *widened, 0.3, None]
    assert_equals_python(engine, built.of_one_column(column), cells, stored_as, 5)


def test_onnx_takes_codes_that_were_once_a_float32():
    model = built.of_one_column(Column("x", "code", ("2.3", "0.1", "0.7")))
    rows = pd.DataFrame({"x": np.float32([0.1, 0.7, 2.3, 0.3, np.nan])})
    assert_equal(engines.by_onnx(model, rows), {"prediction": model.predict(rows)})


@pytest.mark.parametrize("engine", [*EVERY_ENGINE, "onnx"])
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "category"])
def test_levels_stored_as_float32_equal_python(dtype, engine):
    levels, y = np.float32([0.1, 0.7, 2.3] * 30), [1.0, 2.0, 10.0] * 30
    X = pd.DataFrame({"x": pd.Series(levels).astype(dtype)})
    model = gk.AdditiveRegressor(categorical=["x"]).fit(X, y)
    if engine == "onnx":
        found = engines.by_onnx(model, pd.DataFrame({"x": levels}))
    else:
        query = engines.to_sql(model, engine, keep=["id"])
        rows = pd.DataFrame({"x": levels.tolist()}, dtype=object)
        with engines.database(engine, rows, {"x": "REAL"}) as result:
            found = result(f"{query} ORDER BY 1")
    assert_equal(found, {"prediction": model.predict(X)})
    np.testing.assert_allclose(list(found["prediction"]), y, atol=1e-3)


@pytest.mark.parametrize("engine", SQL_ENGINES)  # MySQL's driver rounds a FLOAT to six digits.
def test_numbers_and_special_codes_stored_as_real(engine):
    axis = NumberAxis(np.array([0.1, 0.1000001, 0.7]), np.array([-999.9]))
    model = built.of_one_column(Column("x", "number", special=(-999.9,)), axis)
    assert_equals_python(engine, model, [0.1, 0.3, 0.7, -999.9, None], "REAL", 5)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "onnx"])
def test_a_special_code_that_was_once_a_float32(engine):
    axis = NumberAxis(np.array([0.1, 0.7]), np.array([-999.9]))
    columns = [Column("x", "number", special=(-999.9,)), Column("z", "number")]
    model = built.regressor(columns, {(0,): [axis], (0, 1): [axis, built.even_axis(4)]})
    exact = pd.DataFrame({"x": [-999.9, 0.5], "z": 0.5})
    rows = exact.astype("float32").astype(float)
    found = (
        engines.by_onnx(model, rows) if engine == "onnx" else engines.by_sql(engine, model, rows)
    )
    assert_equal(found, {"prediction": model.predict(exact)})


@pytest.mark.parametrize("n_more", [0, 2000])
@pytest.mark.parametrize(
    ("levels", "meant"),
    [(("ab", "abcd"), "ab"), (("ab  ", "abcd"), "ab  "), (("ab", "x ", "abcd"), "ab")],
)
def test_a_char_column_of_postgres_has_its_levels_with_or_without_padding(levels, meant, n_more):
    model = built.of_one_column(Column("x", "text", (*levels, *map(str, range(n_more)))))
    rows = pd.DataFrame({"x": ["ab", "abcd", "new", "", None]}, dtype=object)
    found = engines.by_sql("postgres", model, rows, {"x": "CHAR(4)"})
    assert_equal(found, {"prediction": model.predict(rows.replace("ab", meant))})


@pytest.mark.parametrize(
    ("engine", "stored_as"),
    [
        ("duckdb", "TEXT COLLATE NOCASE"),
        ("duckdb", "TEXT COLLATE NOACCENT"),
        ("sqlite", "TEXT COLLATE NOCASE"),
        ("sqlite", "TEXT COLLATE RTRIM"),
        ("postgres", "TEXT"),
        *((e, kind) for e in other_engines.NAMED for kind in other_engines.COLLATED[e]),
    ],
)
@pytest.mark.parametrize("n_more", [0, 2000])
def test_a_collation_merges_no_levels(engine, stored_as, n_more):
    levels = ("OSLO", "Oslo", "Óslo ", *map(str, range(n_more)))
    cells = ["Oslo", "OSLO", "oslo", "Oslo ", "Óslo", "Óslo ", " ", "", None]
    assert_equals_python(
        engine, built.of_one_column(Column("x", "text", levels)), cells, stored_as, 5
    )


@pytest.mark.filterwarnings("ignore:Column 'x' holds codes from")
@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("stored_as", ["BIGINT", "DECIMAL(22, 2)", "TEXT", "DOUBLE PRECISION"])
def test_codes_above_2_to_the_53(engine, stored_as):
    codes = [-LARGE - 1, 3, LARGE, LARGE + 1, LARGE + 2, 10**18]
    model = built.of_one_column(Column("x", "code", tuple(map(str, codes))))
    cells = [*codes, LARGE + 3, 10**18 + 1, -LARGE, None]
    if stored_as.startswith("DECIMAL") and engine != "sqlite":
        cells = [cell and Decimal(cell) for cell in cells]
    n_distinct = 6 if stored_as == "DOUBLE PRECISION" else 8
    assert_equals_python(engine, model, cells, stored_as, n_distinct)


def test_onnx_refuses_codes_that_a_float_merges():
    model = built.of_one_column(Column("x", "code", (str(LARGE), str(LARGE + 1))))
    with pytest.raises(ValueError, match=f"'x' as float64.*{LARGE} and {LARGE + 1} apart"):
        gk.to_onnx(model)
    model = built.of_one_column(Column("x", "code", (str(LARGE + 1), str(LARGE + 101))))
    rows = pd.DataFrame({"x": [LARGE + 1, LARGE + 101, 5]})
    assert_equal(engines.by_onnx(model, rows), {"prediction": model.predict(rows)})


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_a_table_of_effects_is_read_in_any_encoding_of_sqlite(encoding):
    rows = pd.DataFrame({"x": [f"é{i}" for i in range(40)]})
    model = built.of_one_column(Column("x", "text", tuple(rows["x"])))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"PRAGMA encoding = '{encoding}'")
        rows.to_sql("t", connection)
        found = pd.read_sql(gk.to_sql(model, table="t", dialect="sqlite"), connection)
    assert_equal(found, {"prediction": model.predict(rows)})


def test_long_headings_stay_distinct_in_postgres():
    names = ["é" * 31 + "a", "b", "c", "d"]
    axis = built.even_axis(4)
    terms = {(0,): [axis], **{(0, j): [axis, axis] for j in (1, 2, 3)}}
    model = built.regressor([Column(name, "number") for name in names], terms)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 4)), columns=names)
    found = engines.by_sql("postgres", model, rows, keep=names[:1], explain=True)
    headings = ["(intercept)", *(f"{'é' * 29} ({n})" for n in (2, 3, 4, 5))]
    assert list(found) == ["id", names[0], "prediction", *headings]
    assert_equal(found, dict(zip(headings, model.explain(rows).to_numpy().T, strict=True)))


def test_columns_that_postgres_cannot_tell_apart_are_refused():
    model = built.regressor([Column("a" * 63 + end, "number") for end in "12"], {})
    with pytest.raises(ValueError, match="agree in their first 63 bytes"):
        gk.to_sql(model, table="t", dialect="postgres")


@pytest.mark.parametrize("target", [*EVERY_ENGINE, "onnx"])
def test_a_column_with_other_axes_in_two_pairs(target):
    columns = [Column("a", "number"), Column("b", "number"), Column("c", "code", ("1", "2"))]
    terms = {
        (0, 1): [built.even_axis(5), built.even_axis(4)],
        (0, 2): [NumberAxis(np.array([-0.5, 0.1, 0.2, 3])), LevelAxis(2)],
    }
    model, rng = built.regressor(columns, terms), np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"]).assign(c=[1, 2] * 25)
    found = (
        engines.by_onnx(model, rows) if target == "onnx" else engines.by_sql(target, model, rows)
    )
    assert_equal(found, {"prediction": model.predict(rows)})


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(size=100), "plan": rng.choice(["a", "b"], 100)})
    model = gk.AdditiveRegressor(interactions=[("income", "plan")], max_knots=4)
    return model.fit(X, X["income"] + rng.normal(size=100)), X


def test_an_absent_column_is_an_error_in_sqlite(small):
    model, X = small
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        engines.by_sql("sqlite", model, X[["plan"]], {"plan": "TEXT"})


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "mysql"])
def test_other_dialects_are_marked_untested(small, dialect):
    with pytest.warns(UserWarning, match="untested"):
        query = gk.to_sql(small[0], table="db.rows", dialect=dialect)
    assert "untested" in query.splitlines()[0]
    assert sqlglot.parse_one(query, dialect).named_selects == ["prediction"]


def test_refusals(small, monkeypatch):
    model, _ = small
    with pytest.raises(ValueError, match=r"dialect must be one of.*sqlite"):
        gk.to_sql(model, table="t", dialect="sequel")
    with pytest.raises(ValueError, match="name of an output column"):
        gk.to_sql(model, table="t", dialect="sqlite", keep="Prediction")
    with pytest.raises(ValueError, match=r"PSDDensity is not one.*AdditiveRegressor"):
        gk.to_onnx(gk.load(SAVED / "density.model.json"))
    kernel = gk.load(SAVED / "nonnegative_kernel.model.json")
    with pytest.raises(ValueError, match=r"NonNegativeRegressor is not one.*features=.learned"):
        gk.to_sql(kernel, table="t", dialect="sqlite")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\[onnx\]"):
        gk.to_onnx(model)
    monkeypatch.setattr(lowering, "MOST_PIECES", 10)
    with pytest.raises(ValueError, match="at most 10 knots"):
        gk.to_sql(model, table="t", dialect="sqlite")
