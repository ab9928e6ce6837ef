"""Encoded values come back as cells, in the type of the table that they are for."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import glasskern as gk
from glasskern.rows.inference import numbers_only_schema
from glasskern.tables.restoring import in_type, with_missing_filled
from glasskern.tables.schema import Column, Schema

DAYS = pd.Series(pd.date_range("2024-03-29", periods=4)).dt.as_unit("s")  # Summer time starts.
IN_OSLO = DAYS.dt.tz_localize("Europe/Oslo")


def refilled(cells, schema):
    """The column after its first cell was lost, and then filled with what it held."""
    whole, holed = cells.to_frame("c"), cells.mask(cells.index == 0).to_frame("c")
    return with_missing_filled(holed, schema, schema.encode(holed), schema.encode(whole))["c"]


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        IN_OSLO,
        DAYS - DAYS[0],
        pd.Series([dt.time(9), dt.time(17, 30)]),
        pd.Series([1, 127], dtype="Int8"),
        pd.Series([1, 2], dtype=pd.ArrowDtype(pa.int32())),
        pd.Series([0.25, 0.7], dtype="float32"),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_a_column_comes_back_as_it_was(cells):
    schema = numbers_only_schema(cells.to_frame("c"), "the test")
    found = in_type(schema.columns[0].encode(cells), schema.columns[0], str(cells.dtype))
    pd.testing.assert_series_equal(found, cells)
    pd.testing.assert_series_equal(refilled(cells, schema), cells.rename("c"))


@pytest.mark.filterwarnings("ignore:Column 'c' had no time zone")
@pytest.mark.parametrize(("zone", "cells"), [("", IN_OSLO), (None, IN_OSLO), ("Europe/Oslo", DAYS)])
def test_a_filled_time_is_on_the_clock_of_the_other_cells(zone, cells):
    found = refilled(cells, Schema((Column("c", "date", zone=zone),)))
    pd.testing.assert_series_equal(found, cells.rename("c"))


@pytest.mark.parametrize(
    ("value", "asked", "found"),
    [
        (128.0, "int8", "int64"),
        (128.0, "Int8", "Int64"),
        (0.5, "int8", "float64"),
        (2.0**63, "int64", "float64"),
        (0.5, "decimal128(9, 2)[pyarrow]", "float64"),
    ],
)
def test_a_number_that_its_type_cannot_hold_keeps_its_value(value, asked, found):
    cells = in_type(np.array([value]), Column("c", "number"), asked)
    assert (cells.tolist(), str(cells.dtype)) == ([value], found)


def test_a_level_is_filled_in_where_the_column_lacks_it():
    schema = Schema((Column("c", "text", ("a", "b")),))
    for cells in pd.Series([None, "b"], dtype="category"), pd.Series([np.nan, np.nan]):
        X, levels = cells.to_frame("c"), np.array([[0.0], [1.0]])
        found = with_missing_filled(X, schema, schema.encode(X), levels)["c"]
        assert found.tolist() == ["a", "b"]
        assert (found.dtype == "category") == (cells.dtype == "category")


def test_times_from_arrow_are_drawn_in_their_unit():
    table = pd.DataFrame({"c": DAYS.astype(pd.ArrowDtype(pa.timestamp("ms")))})
    drawn = gk.PSDDensity().fit(table).sample(20, random_state=0)["c"]
    assert drawn.dtype == "datetime64[ms]"
    assert set(drawn) <= set(DAYS)
