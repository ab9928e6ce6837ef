"""The programs that run an export: SQL engines, onnxruntime and Chromium."""

import datetime as dt
import os
import shutil
import sqlite3
import warnings
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import onnx
import onnxruntime
import other_engines
import pandas as pd
import psycopg
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright
from selenium import webdriver
from services import lacking

import glasskern as gk

SQL_ENGINES = ["sqlite", "duckdb", "postgres"]
EVERY_ENGINE = [*SQL_ENGINES, *other_engines.NAMED]
TABLE = 'new "rows"'
# One call per row, since a call per entry takes minutes in all.
ENTER = """entries => {
    entries.forEach((text, j) => {
        const input = document.getElementById(`entry-${j}`);
        if (input.options) {
            const named = name => [...input.options].find(option => option.text === name);
            text = (named(text || "(missing)") ?? named("(any other)")).value;
        }
        input.value = text;
    });
    document.getElementById("entry-0").dispatchEvent(new Event("input", {bubbles: true}));
}"""
FIGURES = """() => [...document.querySelectorAll("%s data")].map(each => Number(each.value))"""
ANSWERS, INTERVAL = FIGURES % "#answer p:not(#interval)", FIGURES % "#interval"


def connect(engine):
    if engine == "sqlite":
        return sqlite3.connect(":memory:")
    if engine == "duckdb":
        return duckdb.connect()
    if "GLASSKERN_TEST_POSTGRES" not in os.environ:
        lacking("set GLASSKERN_TEST_POSTGRES to the connection string of a PostgreSQL server")
    return psycopg.connect(os.environ["GLASSKERN_TEST_POSTGRES"])


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _stored(cell):
    if isinstance(cell, pd.Timestamp | dt.time):
        return str(cell)
    return cell.item() if isinstance(cell, np.generic) else cell


@contextmanager
def database(engine, rows, types=None, zone="Asia/Kolkata"):
    """Gives a function from a query to its result, which is by default the table as stored.

    TABLE holds the rows, and their index as id. A column that `types` does not list holds doubles.
    `zone` is that of the connection.
    """
    types = {"id": "INTEGER"} | {name: (types or {}).get(name, "DOUBLE PRECISION") for name in rows}
    values = [list(map(_stored, row)) for row in rows.itertuples()]
    if engine in other_engines.NAMED:
        with other_engines.DATABASES[engine](TABLE, types, values, zone) as result:
            yield result
        return
    columns = ", ".join(f"{_quoted(name)} {kind}" for name, kind in types.items())
    marks = ", ".join(["%s" if engine == "postgres" else "?"] * len(types))
    with closing(connect(engine)) as connection:
        cursor = connection.cursor()
        if engine != "sqlite":
            cursor.execute(f"SET TimeZone = '{zone}'")
        cursor.execute(f"CREATE TEMPORARY TABLE {_quoted(TABLE)} ({columns})")
        cursor.executemany(f"INSERT INTO {_quoted(TABLE)} VALUES ({marks})", values)

        def result(query=None):
            cursor.execute(query or f"SELECT * FROM {_quoted(TABLE)} ORDER BY id")
            names = [each[0] for each in cursor.description]
            return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)

        yield result


def to_sql(model, dialect, table=TABLE, **more):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*translated by sqlglot")
        return gk.to_sql(model, table=table, dialect=dialect, **more)


def by_sql(engine, model, rows, types=None, keep=(), **more):
    query = to_sql(model, engine, keep=["id", *keep], **more)
    assert query.startswith("SELECT" if engine in SQL_ENGINES else "/*")
    with database(engine, rows, types) as result:
        return result(f"{query} ORDER BY 1")


def by_onnx(model, rows, **more):
    """Dates and times must be in seconds already."""
    exported = gk.to_onnx(model, **more)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    feed = {
        each.name: rows[each.name].fillna("").to_numpy(object)
        if each.type == "tensor(string)"
        else rows[each.name].astype(float).to_numpy()
        for each in session.get_inputs()
    }
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        lacking("The calculator's tests need chromium on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@contextmanager
def firefox():
    """Playwright drives only its own build of Firefox, so this takes Selenium."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (driver := shutil.which("geckodriver"))):
        lacking("The tests in a second browser need firefox and geckodriver on the PATH.")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


def _texts(row):
    return ["" if pd.isna(cell) else str(cell) for cell in row]


def enter(page, row):
    page.evaluate(ENTER, _texts(row))


def answers(page):
    return page.evaluate(ANSWERS)


def answers_for(page, rows, figures=ANSWERS):
    """`enter` and `answers` for each of the rows, in one call."""
    script = f"rows => rows.map(row => {{ ({ENTER})(row); return ({figures})(); }})"
    return page.evaluate(script, list(map(_texts, rows)))


def assert_equal(found, expected):
    for name, values in expected.items():
        if np.asarray(values).dtype == object:
            assert list(found[name]) == list(values)
        else:
            assert all(isinstance(each, float | int | np.integer) for each in found[name])
            assert_allclose(
                np.array(found[name], float), values, rtol=1e-9, atol=1e-9, err_msg=name
            )
