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
