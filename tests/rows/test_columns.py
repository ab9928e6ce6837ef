"""Encoded columns that are shared with the user's frame."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.rows.columns import encoded_without_copy
from glasskern.rows.given import given_rows


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 200
    columns = {
        "double": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        "single": rng.normal(size=n).astype(np.float32),
        "whole": rng.integers(2**60, size=n),
        "nullable": pd.array(rng.choice([1, 2, None], n), "Int64"),
        "town": rng.choice(["north", "south", None], n),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=n), "s"),
    }
    return pd.DataFrame(columns)


def test_they_equal_the_matrix_and_copy_no_plain_numbers(frame):
    y, before = np.arange(len(frame)) % 3, frame.copy()
    schema = fitted_record(gk.AdditiveRegressor(interactions=0).fit(frame, y)).schema
    pd.testing.assert_frame_equal(frame, before)
    X = encoded_without_copy(schema, given_rows(frame, y, None, "A test").batches.whole.X)
    matrix = schema.encode(frame)
    assert_array_equal(np.asarray(X[y > 0]), matrix[y > 0], strict=True)
    for j, name in enumerate(frame):
        assert_array_equal(X[5:50][:, j], matrix[5:50, j], strict=True)
        assert j > 2 or np.shares_memory(X.columns[j], frame[name].to_numpy())


def test_a_special_code_is_found_in_single_precision(frame):
    frame.loc[:20, "single"] = np.float32(-99.9)
    model = gk.AdditiveRegressor(interactions=0, special={"single": [-99.9]})
    curve = model.fit(frame, np.arange(len(frame))).curve("single")
    assert curve.loc[curve["kind"] == "special", "weight"].item() == pytest.approx(21)


def test_an_array_is_not_copied():
    X = np.random.default_rng(0).normal(size=(50, 3))
    schema = fitted_record(gk.AdditiveRegressor(interactions=0).fit(X, X[:, 0])).schema
    given = given_rows(X, X[:, 0], None, "A test").batches.whole.X
    assert np.shares_memory(encoded_without_copy(schema, given), X)


def test_infinity_is_refused_by_name(frame):
    frame.loc[3, "single"] = np.inf
    with pytest.raises(ValueError, match=r"infinite value \(inf\) in column 'single'"):
        gk.AdditiveRegressor().fit(frame, np.arange(len(frame)))
