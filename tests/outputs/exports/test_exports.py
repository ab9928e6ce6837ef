"""SQL in three real engines, and ONNX in onnxruntime, equal Python."""

import datetime as dt
import os
import sqlite3
import sys
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sqlglot
from numpy.testing import assert_allclose
from services import lacking

import glasskern as gk
from glasskern.export import pieces

TEXT, NUMBER = 'O\'Brien "a"; --', "größe $x$ %s"
LEVELS = ["O'Brien", 'a"b', "</script>", "=1+1", "größe", "back\\slash", "?"]
TYPES = {
    "id": "INTEGER", TEXT: "TEXT", NUMBER: "DOUBLE PRECISION", "income": "DOUBLE PRECISION",
    "plan": "INTEGER", "member": "BOOLEAN", "day": "TIMESTAMP",
    "at": "TIME", "years": "DOUBLE PRECISION",
}  # fmt: skip
TABLE = 'new "rows"'
pytestmark = pytest.mark.filterwarnings("ignore:Column 'day' has dates past")


def table(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            TEXT: rng.choice(LEVELS, n),
            NUMBER: rng.normal(size=n),
            "income": np.where(rng.random(n) < 0.1, -999, np.round(rng.lognormal(size=n), 1)),
            "plan": rng.choice([1, 2, 10], n),
            "member": rng.random(n) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, n), "s"),
            "at": [dt.time(*each) for each in rng.integers(0, 24, (n, 3))],
            "years": rng.uniform(0.5, 2, n),
        }
    )
    signal = (
        X[NUMBER] * (X["plan"] == 2)
        + X[TEXT].str.len() / 5
        + (X["income"] < 0)
        + X["day"].dt.year % 2 / 2
    )
    holes = X.astype(object).mask(rng.random(X.shape) < 0.05, None).assign(years=X["years"])
    return holes, signal.to_numpy() + rng.normal(size=n) / 2


PAIRS = [(NUMBER, "plan"), ("income", "day"), (TEXT, "member"), ("income", TEXT)]
SETTINGS = {
    "interactions": PAIRS,
    "categorical": ["plan"],
    "special": {"income": [-999]},
    "max_knots": 30,
}
NUMBERS = [NUMBER, "member", "day"]


def on_numbers(model, X, y):
    complete = X[NUMBERS].notna().all(axis=1).to_numpy()
    return model.fit(X.loc[complete, NUMBERS], y[complete] > 1.5)


MODELS = {
    "gaussian": lambda X, y: gk.AdditiveRegressor(**SETTINGS, shapes={NUMBER: "convex"}).fit(X, y),
    "poisson": lambda X, y: gk.AdditiveRegressor(
        **SETTINGS, family="poisson", exposure="years"
    ).fit(X, np.exp(y)),
    "offset": lambda X, y: gk.AdditiveClassifier(**SETTINGS, offset="years").fit(X, y > 1.5),
    "classes": lambda X, y: gk.AdditiveClassifier(**SETTINGS).fit(
        X, np.take(LEVELS, np.digitize(y, [1, 2]))
    ),
    "eklr": lambda X, y: on_numbers(gk.KernelLogisticClassifier(), X, y),
    "klr": lambda X, y: on_numbers(gk.KernelLogisticClassifier(kernel="tangent", width=200), X, y),
    "saturnn": lambda X, y: on_numbers(gk.SaturnnClassifier(width=200), X, y),
}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    """A model, rows with every awkward value, and what Python says of them."""
    X, y = table(400, 0)
    model = MODELS[request.param](X, y)
    rows = pd.concat([X, table(100, 1)[0]], ignore_index=True)  # Training rows lie on the knots.
    rows.loc[:4, TEXT], rows.loc[5:9, TEXT], rows.loc[10:14, "plan"] = "unseen", "", 7
    rows.loc[15:18, NUMBER], rows.loc[19:20, "income"] = [-1e4, 1e4, 40, np.nan], [-500, 1e9]
    rows.loc[21:22, "day"] = [pd.Timestamp("1950-06-01"), pd.Timestamp("2100-01-01")]
    if not hasattr(model, "special"):
        rows = rows.dropna(subset=NUMBERS).reset_index(drop=True)
    if len(getattr(model, "classes_", ())) == 2:
        return model, rows, {"prediction": model.predict_proba(rows)[:, 1]}
    shares = (
        zip(model.classes_, model.predict_proba(rows).T, strict=True)
        if request.param == "classes"
        else ()
    )
    return (
        model,
        rows,
        {"prediction": model.predict(rows)} | {f"probability_{c}": p for c, p in shares},
    )


def connect(engine):
    if engine == "sqlite":
        return sqlite3.connect(":memory:")
    if engine == "duckdb":
        return duckdb.connect()
    if "GLASSKERN_TEST_POSTGRES" not in os.environ:
        lacking("set GLASSKERN_TEST_POSTGRES to the connection string of a PostgreSQL server")
    return psycopg.connect(os.environ["GLASSKERN_TEST_POSTGRES"])


def run(engine, rows, query):
    def stored(cell):
        if isinstance(cell, pd.Timestamp | dt.time):
            return str(cell)
        return cell.item() if isinstance(cell, np.generic) else cell

    columns = ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in TYPES.items()
    )
    marks = ", ".join(["%s" if engine == "postgres" else "?"] * len(TYPES))
    values = [list(map(stored, row)) for row in rows.itertuples()]
    with closing(connect(engine)) as connection:
        cursor = connection.cursor()
        cursor.execute(f'CREATE TEMPORARY TABLE "new ""rows""" ({columns})')
        cursor.executemany(f'INSERT INTO "new ""rows""" VALUES ({marks})', values)
        cursor.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


def assert_equal(found, expected):
    for name, values in expected.items():
        if np.asarray(values).dtype == object:
            assert list(found[name]) == list(values)
        else:
            assert_allclose(found[name], values, rtol=1e-9, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_sql_equals_python(case, engine):
    model, rows, expected = case
    query = gk.to_sql(model, table=TABLE, dialect=engine, keep=["id", NUMBER], explain=True)
    found, terms = run(engine, rows, query).sort_values("id"), model.explain(rows)
    names = [": ".join(name) if isinstance(name, tuple) else name for name in terms]
    names = [f"{name} (effect)" if name == NUMBER else name for name in names]
    assert list(found) == ["id", NUMBER, *expected, *names]
    assert_equal(found, expected | dict(zip(names, terms.to_numpy().T, strict=True)))


def test_onnx_equals_python(case):
    model, rows, expected = case
    exported = gk.to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    seconds = {
        "day": (pd.to_datetime(rows["day"]) - pd.Timestamp(0)).dt.total_seconds(),
        "at": pd.to_timedelta(rows["at"].map(str, na_action="ignore")).dt.total_seconds(),
    }
    feed = {
        name: cells.astype(float).to_numpy()
        for name, cells in rows.drop(columns=TEXT).assign(**seconds).items()
    }
    feed[TEXT] = rows[TEXT].fillna("").to_numpy(object)
    found = session.run(list(expected), {name: feed[name] for name in model.feature_names_in_})
    assert_equal(dict(zip(expected, found, strict=True)), expected)


@pytest.fixture(scope="module")
def small():
    X, y = table(100, 0)
    return gk.AdditiveRegressor(interactions=[(NUMBER, "plan")], max_knots=4).fit(X, y), X


def test_an_absent_column_is_an_error_in_sqlite(small):
    query = gk.to_sql(small[0], table=TABLE, dialect="sqlite").replace('"income"', '"absent"')
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run("sqlite", small[1], query)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "mysql"])
def test_other_dialects_are_marked_untested(small, dialect):
    with pytest.warns(UserWarning, match="untested"):
        query = gk.to_sql(small[0], table="db.rows", dialect=dialect)
    assert "untested" in query.splitlines()[0]
    assert sqlglot.parse_one(query, dialect).named_selects == ["prediction"]


def test_refusals(small, monkeypatch):
    model, X = small
    with pytest.raises(ValueError, match=r"dialect must be one of.*sqlite"):
        gk.to_sql(model, table="t", dialect="sequel")
    with pytest.raises(ValueError, match="name of an output column"):
        gk.to_sql(model, table="t", dialect="sqlite", keep="Prediction")
    with pytest.raises(ValueError, match="PSDDensity is none"):
        gk.to_onnx(gk.PSDDensity().fit(X[["years"]]))
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\[onnx\]"):
        gk.to_onnx(model)
    monkeypatch.setattr(pieces, "MOST_PIECES", 10)
    with pytest.raises(ValueError, match="at most 10 knots"):
        gk.to_sql(model, table="t", dialect="sqlite")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "onnx"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("estimator", [gk.AdditiveClassifier, gk.KernelLogisticClassifier])
def test_a_column_of_extreme_size_equals_python(estimator, unit, engine):
    X, y = table(200, 0)
    X[NUMBER] = unit * np.random.default_rng(0).normal(size=200) + unit * y
    model = estimator().fit(X[[NUMBER]], y > 1.5)
    X[NUMBER] *= 1.1
    if engine == "onnx":
        session = onnxruntime.InferenceSession(gk.to_onnx(model).SerializeToString())
        found = {"prediction": session.run(None, {NUMBER: X[NUMBER].to_numpy()})[0]}
    else:
        query = gk.to_sql(model, table=TABLE, dialect=engine, keep=["id"])
        found = run(engine, X, query).sort_values("id")
    assert_equal(found, {"prediction": model.predict_proba(X[[NUMBER]])[:, 1]})
