"""Exports read a float32 beside a step, and a time with or without a zone, as Python does."""

import datetime as dt

import built
import engines
import numpy as np
import pandas as pd
import pytest
from engines import EVERY_ENGINE, assert_equal

import glasskern as gk
from glasskern.functions.axes import NumberAxis
from glasskern.tables.schema import Column

NEW_YORK = "America/New_York"
# In winter and summer, and round the skipped and the repeated hour.
SHOWN = ["2024-01-15 09:00:00.25", "2024-07-15 09:00:00", "1975-06-01 00:00:00"]
SHOWN += [f"2024-03-10 {time}" for time in ("01:59:59", "02:30:00", "03:00:00")]
SHOWN += [f"2024-11-03 {time}" for time in ("00:59:59", "01:30:00", "02:00:00")]


@pytest.mark.parametrize("target", [*EVERY_ENGINE, "onnx"])
def test_a_float32_at_an_edge_is_in_the_band_of_its_decimal(target):
    steps = NumberAxis(np.array([0, 0.1, 0.7]), np.array([-999.9]), stepped=True)
    cycle = NumberAxis(np.array([0, 0.7, 0.9, 1]), stepped=True, period=1.0)
    columns = [Column("a", "number", special=(-999.9,)), *(Column(n, "number") for n in "bc")]
    terms = {(0,): [steps], (1,): [cycle], (0, 1): [steps, cycle], (2,): [built.even_axis(2)]}
    model = gk.edit(built.regressor(columns, terms), "c", {0.7: 5.0, 0.9: 5.0}, reason="A jump")
    values = [0.1, 0.6999, 0.7, 0.9, 0.9001, -999.9, np.nan]
    exact = pd.DataFrame({"a": values, "b": values[::-1], "c": values}).replace({"b": {-999.9: 0}})
    rows = exact.astype("float32").astype(float)
    if target == "onnx":
        found = engines.by_onnx(model, rows)
    else:
        found = engines.by_sql(target, model, rows, dict.fromkeys(rows, "REAL"))
    assert_equal(found, {"prediction": model.predict(exact)})


def of_seconds(kind, zone=None):
    """A model whose prediction moves by about 1 with each second."""
    model = built.of_one_column(Column("x", kind, zone=zone), NumberAxis(np.array([0, 2e9])))
    return gk.edit(model, "x", dict(zip(ENDS[kind], (0.0, 2e9), strict=True)), reason="A clock")


ENDS = {"date": pd.to_datetime([0, 2e9], unit="s"), "duration": pd.to_timedelta([0, 2e9], "s")}


def assert_same_seconds(engine, model, cells, stored_as, expected, zone=NEW_YORK):
    query = engines.to_sql(model, engine, keep=["id"])
    rows = pd.DataFrame({"x": [*cells, None]}, dtype=object)
    with engines.database(engine, rows, {"x": stored_as}, zone) as result:
        found = result(f"{query} ORDER BY 1")["prediction"].to_numpy(float)
    expected = model.predict(pd.DataFrame({"x": [*expected, None]}, dtype=object))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("zone", ["", "UTC", "-03:30", NEW_YORK])
@pytest.mark.parametrize("connection", [NEW_YORK, "Asia/Tokyo"])
def test_times_without_a_zone_are_on_the_clock_of_the_model(engine, zone, connection):
    model, days = of_seconds("date", zone), [each[:10] for each in SHOWN]
    assert_same_seconds(engine, model, SHOWN, "TIMESTAMP", SHOWN, connection)
    assert_same_seconds(engine, model, days, "DATE", days, connection)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Oslo"])
def test_times_with_a_zone_are_instants(engine, zone):
    cells = [f"{each}{offset}" for each in SHOWN for offset in ("-05:00", "+09:00", "Z")]
    assert_same_seconds(engine, of_seconds("date", zone), cells, "TIMESTAMPTZ", cells)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_a_model_without_a_zone_reads_the_time_that_the_connection_shows(engine):
    cells = [f"{each}+09:00" for each in SHOWN]
    assert_same_seconds(engine, of_seconds("date", ""), cells, "TIMESTAMPTZ", SHOWN, "Asia/Tokyo")


@pytest.mark.parametrize("engine", [each for each in EVERY_ENGINE if each != "sqlite"])
def test_durations(engine):
    spans = [dt.timedelta(hours=50, seconds=0.5), dt.timedelta(minutes=1)]
    cells = ["50:00:00.5", "00:01:00"]
    assert_same_seconds(engine, of_seconds("duration"), cells, "INTERVAL", spans)
