"""An ordered category keeps its order in every form, and takes a monotone shape."""

import itertools
import sqlite3
from contextlib import closing

import dask.dataframe as dd
import engines
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client

import glasskern as gk
from glasskern.describing.models import describe
from glasskern.estimators.base import fitted_record
from glasskern.tables.levels import common_order

SIZES = ["tiny", "small", "medium", "large", "huge"]
RISING = {"size": "increasing"}


def ordered(values, levels=SIZES):
    return pd.Categorical(values, levels, ordered=True)


def column_of(model):
    return fitted_record(model).schema.columns[0]


def sized(n=600, effects=(0, 1, 0.9, 2, 3)):
    """The effect dips a little at "medium"."""
    rng = np.random.default_rng(0)
    places, x = rng.integers(5, size=n), rng.normal(size=n)
    X = pd.DataFrame({"size": ordered(np.array(SIZES)[places]), "x": x})
    return X, np.array(effects)[places] + x + 0.3 * rng.normal(size=n)


def along_sizes(predict, **others):
    """Predictions at each size, for each combination of the other columns' values."""
    rows = itertools.product(*others.values(), SIZES)
    found = predict(pd.DataFrame(rows, columns=[*others, "size"]))
    return found.reshape(-1, len(SIZES), *found.shape[1:])


FORMS = {
    "pandas": lambda X: X,
    "arrow": pa.table,
    "arrow in pandas": lambda X: pa.table(X).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda X: pl.DataFrame(
        {"size": pl.Series(X["size"].tolist(), dtype=pl.Enum(SIZES)), "x": X["x"].to_numpy()}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_levels_are_shown_in_order_and_keep_a_shape(form, tmp_path):
    X, y = sized()
    assert np.diff((y - X["x"]).groupby(X["size"], observed=True).mean()).min() < 0
    gk.save(gk.AdditiveRegressor(shapes=RISING).fit(FORMS[form](X), y), tmp_path / "m.json")
    model = gk.load(tmp_path / "m.json")
    curve = model.curve("size")
    assert curve["value"].tolist() == SIZES
    assert np.diff(curve["effect"]).min() >= 0
    np.testing.assert_allclose(
        curve["effect"] - curve["effect"][0], [0, 0.95, 0.95, 2, 3], atol=0.1
    )
    assert model.summary().loc["size", "shape"] == "increasing"
    assert model.certificate_.converged


def test_bins_are_in_the_order_of_their_edges():
    age = np.random.default_rng(0).uniform(0, 120, 400)
    X = pd.DataFrame({"band": pd.cut(age, [0, 5, 18, 100, 120])})
    model = gk.AdditiveClassifier(shapes={"band": "decreasing"}).fit(X, age + 40 * (age % 1) < 70)
    curve = model.curve("band")
    assert curve["value"].tolist() == ["(0, 5]", "(5, 18]", "(18, 100]", "(100, 120]"]
    assert np.diff(curve["effect"]).max() <= 0
    assert np.ptp(curve["effect"]) > 2


def test_a_plot_lists_the_levels_in_order():
    X, y = sized(effects=(0, 3, 1, 4, 2))
    figure = gk.plot(gk.AdditiveRegressor().fit(X, y), "size")
    texts = figure.findobj(lambda artist: getattr(artist, "get_text", str)() in SIZES)
    figure.draw_without_rendering()
    places = {text.get_text(): text.get_window_extent() for text in texts if text.get_visible()}
    along = sorted(places, key=lambda size: (-round(places[size].y1 / 5), places[size].x0))
    assert along == SIZES


@pytest.mark.filterwarnings("ignore:The data clearly contradict")
@pytest.mark.parametrize("pairs", [[("size", "x"), ("shop", "size")], "auto"])
def test_the_shape_holds_through_pairs(pairs):
    X, y = sized(1500)
    X["shop"] = np.resize(["a", "b", None], len(X))
    y = y + X["size"].cat.codes * (X["x"] - 1.5 * (X["shop"] == "b"))
    others = {"x": [-9, *np.linspace(-3, 3, 41), 9, np.nan], "shop": ["a", "b"]}
    free = gk.AdditiveRegressor(interactions=pairs).fit(X, y)
    assert np.diff(along_sizes(free.predict, **others)).min() < -1
    model = gk.AdditiveRegressor(shapes=RISING, interactions=pairs).fit(X, y)
    assert "size & x" in model.summary().index
    with pytest.warns(UserWarning, match="unseen"):
        found = along_sizes(model.predict, **others | {"shop": ["a", "b", None, "new"]})
    assert np.diff(found).min() >= 0
    assert model.certificate_.converged


def test_missing_values_and_unseen_labels_are_free_of_the_shape():
    X, y = sized()
    X["size"] = ordered(X["size"].astype(object), [*SIZES[:2], "unused", *SIZES[2:]])
    X.loc[:59, "size"], y[:60] = np.nan, X["x"][:60] - 5
    model = gk.AdditiveRegressor(shapes=RISING, interactions=0).fit(X, y)
    assert column_of(model).levels == tuple(X["size"].cat.categories)
    with pytest.warns(UserWarning, match="1 row with a level that training did not list"):
        effects = model.explain(pd.DataFrame({"size": ["tiny", None, "other"], "x": 0}))["size"]
    assert effects[1] - effects[0] == pytest.approx(-5, abs=0.15)
    assert effects[2] == 0


@pytest.mark.filterwarnings("ignore:Column 'grade' (keeps|looks like an ID|has about one row)")
@pytest.mark.parametrize("n_common", [0, 1, 40])
def test_pooling_keeps_the_order_and_a_shape_keeps_every_level(n_common):
    grades = [f"g{k}" for k in range(120, 0, -1)]
    common = grades[::3][:n_common]
    X = pd.DataFrame({"grade": ordered(grades + common * 9, grades)})
    y = X["grade"].cat.codes / 10 + np.random.default_rng(0).normal(size=len(X))
    free = gk.AdditiveRegressor().fit(X, y)
    assert column_of(free).levels == tuple(common)
    assert column_of(free).pooled == 120 - n_common
    model = gk.AdditiveRegressor(shapes={"grade": "increasing"}).fit(X, y)
    assert column_of(model).levels == tuple(grades)
    effects = model.curve("grade").query("kind == 'value'")["effect"]
    assert (np.diff(effects) >= 0).all()
    assert model.certificate_.converged


def test_ordered_numbers_are_still_codes_and_export_as_such():
    X = pd.DataFrame({"rank": ordered([3, 10, 1] * 20, [10, 1, 3])})
    model = gk.AdditiveRegressor(shapes={"rank": "increasing"}).fit(X, [7, 0, 2] * 20)
    assert column_of(model).kind == "code"
    assert model.curve("rank")["value"].tolist() == [10, 1, 3]
    new = pd.DataFrame({"rank": [1, 3, 10, 2]})
    with pytest.warns(UserWarning, match="did not list"):
        predicted = model.predict(new)
    np.testing.assert_allclose(predicted, [2, 7, 0, 3], atol=1e-3)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("t", database, index=False)
        scored = pd.read_sql(gk.to_sql(model, table="t", dialect="sqlite"), database)
    np.testing.assert_allclose(scored["prediction"], predicted, atol=1e-9)


def test_every_quantile_keeps_the_shape():
    model = gk.MultiQuantileRegressor(shapes=RISING).fit(*sized(300))
    found = along_sizes(model.predict_quantiles, x=np.linspace(-3, 3, 13))
    assert np.diff(found, axis=1).min() >= 0
    assert (found[:, -1] - found[:, 0]).min() > 2


def test_a_contradicted_order_gets_a_warning():
    with pytest.warns(UserWarning, match="contradict the shape of column 'size'"):
        gk.AdditiveRegressor(shapes={"size": "decreasing"}).fit(*sized())


@pytest.mark.parametrize("shape", ["convex", ("increasing", "concave")])
def test_levels_have_no_distances_to_bend_over(shape):
    with pytest.raises(ValueError, match="'size' is an ordered category"):
        gk.AdditiveRegressor(shapes={"size": shape}).fit(*sized())


def test_a_category_without_an_order_is_sorted_and_takes_no_shape():
    X, y = sized()
    X["size"] = X["size"].cat.as_unordered()
    assert column_of(gk.AdditiveRegressor().fit(X, y)).levels == tuple(sorted(SIZES))
    with pytest.raises(ValueError, match="has no order"):
        gk.AdditiveRegressor(shapes=RISING).fit(X, y)


def test_an_ordered_target_has_sorted_classes():
    X, _ = sized()
    model = gk.AdditiveClassifier(interactions=0).fit(X[["x"]], X["size"])
    assert model.classes_.tolist() == sorted(SIZES)


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        (["ac", "abc"], list("abc")),
        (["cd", "ab", "bc"], list("abcd")),
        (["a"], ["a"]),
        (["ab", "ba"], None),
        (["ab", "ac"], None),
        (["ab", "cd"], None),
    ],
)
def test_parts_settle_an_order_or_none(orders, expected):
    assert common_order(orders) == expected


@pytest.mark.parametrize(
    ("second", "levels"),
    [(SIZES, SIZES), (SIZES[::-1], sorted(SIZES)), (SIZES[:4], sorted(SIZES))],
)
def test_arrow_chunks_may_list_their_own_levels(second, levels):
    chunks = [pa.array(ordered(own * 5, own)) for own in (["tiny", "huge"], second)]
    X = pa.table({"size": pa.chunked_array(chunks)})
    model = gk.AdditiveRegressor().fit(X, np.arange(len(X)) % 3)
    assert column_of(model).levels == tuple(levels)
    assert column_of(model).ordered == (levels == SIZES)


def test_dask_gives_the_model_of_memory(tmp_path):
    X, y = sized()
    frame = X.assign(y=y).sort_values("size", key=lambda sizes: sizes == "small", kind="stable")
    first = frame[:200].assign(size=lambda part: part["size"].cat.remove_unused_categories())
    first.to_parquet(tmp_path / "0.parquet", index=False)
    frame[200:].to_parquet(tmp_path / "1.parquet", index=False)
    expected = gk.AdditiveRegressor(shapes=RISING).fit(X, y)
    how = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**how, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}):
        lazy = dd.read_parquet(tmp_path)
        model = gk.AdditiveRegressor(shapes=RISING).fit(lazy[["size", "x"]], lazy["y"])
    assert column_of(model).levels == tuple(SIZES)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-6)


@pytest.mark.parametrize("types", [(int, float), (float, int)])
def test_bins_match_whether_their_edges_are_integers_or_floats(types):
    old, new = (
        pd.DataFrame({"band": pd.cut([-5, 30, 60] * 20, np.array([-10, 25, 50, 100], own))})
        for own in types
    )
    model = gk.AdditiveRegressor().fit(old, [1, 3, 8] * 20)
    expected, text = model.predict(old), new.astype(str)
    np.testing.assert_array_equal(model.predict(new), expected)
    np.testing.assert_array_equal(model.predict(text), expected)
    engines.assert_equal(engines.by_sql("sqlite", model, text, None), {"prediction": expected})
    engines.assert_equal(engines.by_onnx(model, text), {"prediction": expected})
    assert column_of(model).encode(pd.Series(["[25, 50)", "(25, 50.5]"])).tolist() == [3, 3]


@pytest.mark.parametrize("estimator", [gk.AdditiveRegressor, gk.MultiQuantileRegressor])
def test_a_declared_level_without_rows_is_named_as_an_exception(estimator):
    X, y = sized(200)
    seen = (X["size"] != "huge").to_numpy()
    model = estimator(shapes=RISING, interactions=0).fit(X[seen], y[seen])
    assert "never saw stand apart" in " ".join(describe(fitted_record(model)).promises)


@pytest.mark.parametrize(
    "rising",
    [
        [False, True],
        list(pd.to_datetime(["2020-01-01", "2020-02-01"])),
        ["2020-01-01", "2020-02-01"],
        list(pd.to_timedelta([2, 10], "D")),
    ],
)
def test_a_shape_refuses_a_declared_order_that_it_would_ignore(rising):
    model, y = gk.AdditiveRegressor(shapes=RISING), [1, 5] * 20
    X = pd.DataFrame({"size": ordered(rising * 20, rising)})
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=0.01)
    with pytest.raises(ValueError, match=r"'size' .* follows the natural order"):
        model.fit(pd.DataFrame({"size": ordered(rising * 20, rising[::-1])}), y)
