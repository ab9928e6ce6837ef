"""The argument `series`, the series that are found without it, and what the record keeps."""

from functools import cache

import dask.dataframe as dd
import engines
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.tables.dates import DAY


@cache
def panel():
    """Shop "a" lacks item 1, and one shop has no name."""
    rng = np.random.default_rng(0)
    parts = ["a", "O'b", None], [1, 2, 7], pd.date_range("2024-01-01", periods=30, freq="W")
    X = pd.MultiIndex.from_product(parts, names=["shop", "item", "when"]).to_frame(index=False)
    X = X[30:-4].reset_index(drop=True)
    X.insert(0, "price", rng.normal(size=len(X)))
    X["sky"], X["size"] = rng.choice(["sun", "rain"], len(X)), X["item"] * 1.5
    levels = np.repeat(rng.normal(size=8) * 5, 30)[: len(X)]
    return X, 30 + X["price"] + levels + rng.normal(size=len(X))


@cache
def fitted():
    return gk.AdditiveRegressor(time="when", series=["shop", "item"], interactions=0).fit(*panel())


def series_of(model):
    record = fitted_record(model)
    return [record.schema.names[j] for j in record.series_columns]


def test_the_timeline_has_each_series_end_and_constants():
    record = fitted_record(fitted())
    timeline = record.timeline
    assert record.features[timeline.series].levels[2:4] == ("O'b, 7", "a, 2")
    assert timeline.frequency.seconds == 7 * DAY
    assert (timeline.last_dates.max() - timeline.last_dates).tolist() == [0] * 7 + [28 * DAY]
    assert [bool(each) for each in timeline.constants] == [False, True, True, False, False, True]


@pytest.mark.parametrize(
    "kind", [gk.AdditiveRegressor, gk.HeteroscedasticRegressor, gk.MultiQuantileRegressor]
)
def test_the_fewest_categories_that_part_the_dates_are_found(kind):
    X, y = panel()
    assert series_of(kind(time="when", categorical=["item"]).fit(X, y)) == ["shop", "item"]


def test_categories_that_part_no_series_are_not_taken():
    X, y = panel()
    with pytest.warns(UserWarning, match=r"give series=\['shop', 'item'\]"):
        assert series_of(gk.AdditiveRegressor(time="when").fit(X, y)) == []
    assert series_of(gk.AdditiveRegressor(time="when").fit(X[:30], y[:30])) == []
    rng = np.random.default_rng(0)
    sales = pd.DataFrame(rng.integers(25, size=(1500, 2)), columns=["a", "b"])
    sales["when"] = pd.date_range("2024", periods=300).repeat(5)
    model = gk.AdditiveRegressor(time="when", categorical=["a", "b"], interactions=0)
    assert series_of(model.fit(sales, rng.normal(size=1500))) == []


def test_series_of_one_row_are_kept_without_a_warning():
    X = pd.DataFrame({"id": np.r_[np.zeros(60), 1:61], "when": pd.date_range("2024", periods=120)})
    model = gk.AdditiveClassifier(time="when", series="id").fit(X, np.arange(120) % 2)
    assert len(fitted_record(model).timeline.codes) == 61


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"series": "shop"}, "needs time"),
        ({"series": "when", "time": "when"}, "both the time and the series"),
        ({"series": ["shop", "shop"], "time": "when"}, "'shop' twice"),
        ({"series": "store", "time": "when"}, "series names column 'store'"),
    ],
)
def test_faulty_series_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gk.AdditiveRegressor(**arguments).fit(*panel())


@pytest.mark.filterwarnings("ignore:Column .* has (unseen|missing)")
def test_exports_and_files_work_out_the_combination(tmp_path):
    model, X = fitted(), panel()[0][::20].reset_index(drop=True)
    X.loc[0, "item"], X.loc[1, "shop"], X.loc[2, "item"] = 1, "new", 99
    record, expected = fitted_record(model), {"prediction": model.predict(X)}
    place = record.timeline.series
    codes = record.compute(lambda rows: {0: rows.feature(place)}, record.encode(X))[0]
    assert (codes == 8).tolist() == [True] * 3 + [False] * 9
    types = {"shop": "TEXT", "item": "INTEGER", "when": "TIMESTAMP", "sky": "TEXT"}
    stored = X.astype(object).where(X.notna(), None)
    for engine in ("sqlite", "duckdb"):
        engines.assert_equal(engines.by_sql(engine, model, stored, types), expected)
    in_seconds = X.assign(when=record.encode(X)[:, 3])
    engines.assert_equal(engines.by_onnx(model, in_seconds), expected)
    gk.to_excel(model, tmp_path / "model.xlsx")
    gk.save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(gk.load(tmp_path / "model.json").predict(X), model.predict(X))
    assert model.sample(X, 2, random_state=0).shape == (12, 2)


def test_reasons_share_the_combination_among_its_columns():
    model, X = fitted(), panel()[0]
    effects, reasons = model.explain(X), model.reasons(X, top=1)
    crossed = X.drop(columns="when").merge(X[["when"]], how="cross")
    pairs = model.explain(crossed).filter(like=" & (shop, item)").sum(axis=1)
    pairs = pairs.to_numpy().reshape(len(X), len(X))  # Each row's series at each row's date.
    shapley = (pairs.diagonal() + pairs.mean(axis=1) - pairs.mean(axis=0) - pairs.mean()) / 2
    share = effects["item"] + (effects["(shop, item)"] + shapley) / 2
    is_item = reasons["reason_1"] == "item"
    assert is_item.any()
    np.testing.assert_allclose(reasons["effect_1"][is_item], share[is_item])


@pytest.mark.filterwarnings("ignore:Column .* has no rows at")
def test_edits_keep_the_series_or_drop_them():
    X, y = panel()
    for rows in ({}, {"X": X[30:], "y": y[30:]}):
        edited = gk.edit(fitted(), "price", None, reason="unknown ahead", **rows)
        record = fitted_record(edited)
        assert series_of(edited) == ["shop", "item"]
        assert len(record.features[record.timeline.series].levels) == 8
        edited = gk.edit(fitted(), "item", None, reason="barred", **rows)
        assert series_of(edited) == []
        assert np.isfinite(edited.predict(X.drop(columns="item"))).all()


def test_dask_finds_the_same_timeline():
    X, y = panel()
    how = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**how, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}):
        parts = (dd.from_pandas(each, npartitions=3) for each in (X, y))
        model = gk.AdditiveRegressor(time="when", categorical=["item"], interactions=0).fit(*parts)
    ours, theirs = (fitted_record(each).timeline for each in (model, fitted()))
    assert ours.frequency.seconds == theirs.frequency.seconds
    np.testing.assert_array_equal(ours.last_dates, theirs.last_dates)
