"""Large models export compactly, and within every engine's limits."""

import re

import built
import engines
import numpy as np
import pandas as pd
import pytest
from engines import SQL_ENGINES, TABLE, assert_equal
from msgspec.structs import replace
from sklearn.base import clone

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.export.sql.expressions import search
from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.model.heads.classes import class_head
from glasskern.tables.schema import Column

TARGETS = [*SQL_ENGINES, "onnx"]


def scored(target, model, rows, types=None):
    if target == "onnx":
        return engines.by_onnx(model, rows)
    return engines.by_sql(target, model, rows, types)


def deepest_case(query):
    steps = [1 if word == "CASE" else -1 for word in re.findall(r"\b(CASE|END)\b", query)]
    assert sum(steps) == 0
    return np.cumsum(steps).max()


@pytest.fixture(scope="module")
def many_grids():
    """40 pairs of 34 × 34 cells, three of 98 × 98, and 20 triples of 14 × 14 × 14."""
    names = [f"c{j}" for j in range(24)]
    pairs = [(j, j + step) for step in (1, 2) for j in range(20)]
    terms = {pair: [built.even_axis(34)] * 2 for pair in pairs}
    terms |= {(j, j + 3): [built.even_axis(98)] * 2 for j in range(3)}
    terms |= {(j, j + 1, j + 2): [built.even_axis(14)] * 3 for j in range(20)}
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(1.5 * rng.normal(size=(40, 24)), columns=names)
    model = built.regressor([Column(name, "number") for name in names], terms)
    return model, rows.mask(rng.random(rows.shape) < 0.03)


@pytest.mark.parametrize("target", TARGETS)
def test_many_grids_equal_python_and_hold_each_effect_once(many_grids, target):
    model, rows = many_grids
    assert_equal(scored(target, model, rows), {"prediction": model.predict(rows)})
    n_cells = sum(term.function.effects.size for term in fitted_record(model).predictors[0].terms)
    if target == "onnx":
        assert gk.to_onnx(model).ByteSize() < 2 * 8 * n_cells
    else:  # A double takes about 20 characters.
        assert len(gk.to_sql(model, table=TABLE, dialect=target)) < 1.5 * 20 * n_cells


@pytest.fixture(scope="module")
def many_shops():
    shops, codes = [f"shop's {i}" for i in range(100_000)], range(2**53 - 1500, 2**53 + 3000, 2)
    columns = [Column("shop", "text", tuple(shops)), Column("code", "code", tuple(map(str, codes)))]
    model = built.regressor(columns, {(j,): [LevelAxis(len(columns[j].levels))] for j in (0, 1)})
    rows = pd.DataFrame(
        {
            "shop": [shops[0], shops[-1], shops[54_321], "unseen", "", None],
            "code": [codes[0], codes[-1], codes[750], 7, None, codes[749]],
        },
        dtype=object,
    )
    return model, rows


@pytest.mark.parametrize("target", TARGETS)
def test_a_hundred_thousand_levels_are_no_knots_or_cells(many_shops, target, monkeypatch):
    monkeypatch.setattr("glasskern.export.lowering.MOST_PIECES", 10)
    model, rows = many_shops
    found = scored(target, model, rows, {"shop": "TEXT", "code": "BIGINT"})
    assert_equal(found, {"prediction": model.predict(rows)})


@pytest.mark.parametrize("target", ["sqlite", "onnx"])
def test_ten_classes_with_the_pairs_of_a_default_fit_equal_python(target):
    columns = [Column(f"c{j}", "number") for j in range(26)]
    pairs = [(j, j + step) for step in (1, 2) for j in range(24)]
    terms = {pair: [built.even_axis(34)] * 2 for pair in pairs}
    terms |= {(j, j + 3): [built.even_axis(66)] * 2 for j in range(2)}
    head, records = (
        class_head(tuple(range(10))),
        [built.regressor(columns, terms, k) for k in range(10)],
    )
    named = zip(map(fitted_record, records), head.predictors, strict=True)
    predictors = tuple(replace(record.predictors[0], name=name) for record, name in named)
    record = replace(fitted_record(records[0]), head=head, predictors=predictors)
    model = gk.AdditiveClassifier()._adopt(record)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 26))).add_prefix("c")
    expected = {f"probability_{k}": p for k, p in enumerate(model.predict_proba(rows).T)}
    assert_equal(scored(target, model, rows), {"prediction": model.predict(rows), **expected})


def test_long_curves_have_a_limit_of_their_own():
    model = built.of_one_column(Column("x", "number"), built.even_axis(200_002))
    with pytest.raises(ValueError, match=r"200,000 knots in curves of over 1,000, .* has 200,001"):
        gk.to_onnx(model)


@pytest.fixture(scope="module")
def exact_kernel():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4500)})
    model = gk.KernelLogisticClassifier().fit(X, rng.logistic(size=4500) < X["x"])
    assert len(fitted_record(model).predictors[0].terms[0].function.knots) >= 4500
    return model, pd.concat([X.head(100), 2 * X.head(100)], ignore_index=True)


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_an_exact_kernel_fit_of_4500_values_runs(exact_kernel, engine):
    model, rows = exact_kernel
    assert_equal(scored(engine, model, rows), {"prediction": model.predict_proba(rows)[:, 1]})


@pytest.mark.parametrize("engine", SQL_ENGINES)
@pytest.mark.parametrize("n_knots", [511, 512, 513, 200_000])
def test_a_long_curve_equals_python(engine, n_knots):
    knots = np.arange(n_knots) / 8
    axis = NumberAxis(knots, np.array([-9.0]), straight=True)
    model = built.of_one_column(Column("x", "number", special=(-9.0,)), axis)
    near_ends = np.r_[knots[:70], knots[-70:]]
    rows = pd.DataFrame({"x": np.r_[near_ends, near_ends + 0.05, -9, -1e6, 1e6, np.nan]})
    assert_equal(scored(engine, model, rows), {"prediction": model.predict(rows)})


@pytest.mark.filterwarnings("ignore:.*untested")
@pytest.mark.parametrize("dialect", [*SQL_ENGINES, "tsql"])
def test_no_dialect_nests_more_than_ten_cases(dialect):
    columns = [Column(name, "number") for name in "abc"]
    triple = [built.even_axis(n) for n in (40, 3, 36)]
    model = built.regressor(columns, {(0,): [built.even_axis(600)], (0, 1, 2): triple})
    assert deepest_case(gk.to_sql(model, table="t", dialect=dialect)) <= 10


def test_a_search_of_any_length_is_three_cases_deep():
    """A lookup nests one search for each of three axes, and nothing else nests searches."""
    for count in (17, 257, 4097, 27_000, 200_001):
        numbers = [str(i) for i in range(count)]
        assert deepest_case(search("x", numbers[1:], numbers)) <= 3


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("has_shape", [False, True])
def test_many_quantiles_equal_python_and_never_cross(many_levels, has_shape, target):
    model, rows = many_levels[has_shape]
    names = [f"q{level}" for level in model.quantiles]
    found = scored(target, model, rows)
    assert_equal(found, dict(zip(names, np.asarray(model.predict_quantiles(rows)).T, strict=True)))
    assert (np.diff([np.array(found[name], float) for name in names], axis=0) >= 0).all()


@pytest.fixture(scope="module")
def many_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200)})
    y, levels = X["x"] + rng.normal(size=200), [k / 20 for k in range(1, 20)]
    models = (
        gk.MultiQuantileRegressor(quantiles=levels, shapes=shapes).fit(X, y)
        for shapes in (None, {"x": "increasing"})
    )
    return [(model, 2 * X) for model in models]


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_without_terms_answers_for_each_row(target):
    model, rows = built.regressor([Column("x", "number")], {}), pd.DataFrame({"x": [1.0, 2.0]})
    assert list(scored(target, model, rows)["prediction"]) == [0.5, 0.5]


def test_1200_columns_run_in_sqlite():
    columns = [Column(f"c{j}", "number") for j in range(1200)]
    model = built.regressor(columns, {(j,): [built.even_axis(4)] for j in range(1200)})
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 1200))).add_prefix("c")
    assert_equal(scored("sqlite", model, rows), {"prediction": model.predict(rows)})


@pytest.mark.parametrize("target", TARGETS)
def test_sorting_keeps_equal_values(many_levels, target):
    model, rows = many_levels[True]
    record = fitted_record(model)
    tied = [replace(p, intercept=float(k % 3), terms=()) for k, p in enumerate(record.predictors)]
    model = clone(model)._adopt(replace(record, predictors=tuple(tied)))
    names = [f"q{level}" for level in model.quantiles]
    expected = np.asarray(model.predict_quantiles(rows)).T
    assert set(expected.ravel()) == {0, 1, 2}
    assert_equal(scored(target, model, rows), dict(zip(names, expected, strict=True)))


def test_420_columns_in_210_pairs_run_in_sqlite():
    columns = [Column(f"c{j}", "number") for j in range(420)]
    terms = {(j,): [built.even_axis(3)] for j in range(420)}
    terms |= {(j, j + 1): [built.even_axis(3)] * 2 for j in range(0, 420, 2)}
    model = built.regressor(columns, terms)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 420))).add_prefix("c")
    assert_equal(scored("sqlite", model, rows), {"prediction": model.predict(rows)})


@pytest.mark.parametrize("engine", SQL_ENGINES)
def test_long_curves_are_written_narrowly_before_they_are_refused(engine, monkeypatch):
    columns = [Column(name, "number") for name in "abc"]
    model = built.regressor(columns, {(j,): [built.even_axis(311)] for j in range(3)})
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))
    monkeypatch.setattr("glasskern.export.sql.stages._MOST_COLUMNS", 4)
    assert_equal(scored(engine, model, rows), {"prediction": model.predict(rows)})
    monkeypatch.setattr("glasskern.export.sql.stages._MOST_COLUMNS", 2)
    with pytest.raises(ValueError, match="to_sql needs 3 columns"):
        gk.to_sql(model, table=TABLE, dialect=engine)
