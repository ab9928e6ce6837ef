"""Ranked reasons: Python's against a slow reading of `explain`, and SQL's against Python's."""

import built
import dask.dataframe as dd
import engines
import numpy as np
import pandas as pd
import pytest
from engines import EVERY_ENGINE
from msgspec.structs import replace
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.functions.grids import function_on
from glasskern.model.heads import LogitHead, OrdinalHead, SoftmaxHead
from glasskern.model.record import Change
from glasskern.model.terms import Term, TermProfile
from glasskern.tables.schema import Column

LINE = NumberAxis(np.array([0.0, 1.0]))


def numbers(names):
    return [Column(name, "number") for name in names]


def term(features, axes, effects, weights=None):
    effects = np.array(effects, float)
    weights = np.ones(effects.shape) if weights is None else np.array(weights, float)
    return Term(features, function_on(axes, effects), TermProfile(tuple(axes), weights, 1.0))


def with_terms(columns, terms, **changes):
    record = fitted_record(built.regressor(columns, {}))
    predictors = (replace(record.predictors[0], terms=tuple(terms)),)
    return gk.AdditiveRegressor()._adopt(replace(record, predictors=predictors, **changes))


def classifier(model, head):
    return gk.AdditiveClassifier()._adopt(replace(fitted_record(model), head=head))


def pushes_by_explain(model, X):
    pushes = pd.DataFrame(0.0, X.index, X.columns)
    for name, effects in model.explain(X).items():
        columns = {c for part in name.split(" & ") for c in X if part.split(" (")[0] == c}
        for column in columns:
            pushes[column] += effects / len(columns)
    return pushes


def assert_ranks(found, pushes):
    for (_, row), (_, own) in zip(found.iterrows(), pushes.iterrows(), strict=True):
        top = len(row) // 2
        wanted = own[own > 1e-8].sort_values(ascending=False, kind="stable").head(top)
        assert list(row.iloc[::2]) == [*wanted.index, *[None] * (top - len(wanted))]
        assert_allclose(row.iloc[1::2].astype(float).dropna(), wanted)


def assert_sql_agrees(engine, model, rows, top, types=None, adverse=None, **more):
    found = engines.by_sql(engine, model, rows, types, reasons=top, adverse=adverse, **more)
    for name, values in model.reasons(rows, top=top, adverse=adverse).items():
        if name.startswith("reason"):
            assert list(found[name]) == list(values)
        else:
            assert_allclose(found[name].astype(float), values, rtol=1e-9, atol=1e-9)


@pytest.fixture(scope="module")
def mixed():
    axis, rng = built.even_axis(5), np.random.default_rng(0)
    columns = [*numbers(["a", "it's", "c", "no term"]), Column("d", "text", ("u", "v"))]
    terms = {(j,): [axis] for j in range(3)} | {(4,): [LevelAxis(2)]}
    terms |= {(0, 4): [axis, LevelAxis(2)], (0, 1, 2): [axis] * 3}
    rows = pd.DataFrame(rng.normal(size=(40, 4)), columns=[c.name for c in columns[:4]])
    rows = rows.mask(rng.random(rows.shape) < 0.1).assign(d=rng.choice(["u", "v"], 40))
    return built.regressor(columns, terms), rows.set_axis(range(100, 140))


def test_reasons_are_the_largest_shares_of_explain(mixed):
    model, rows = mixed
    found = model.reasons(rows, top=6)
    assert found.index.equals(rows.index)
    assert list(found)[:3] == ["reason_1", "effect_1", "reason_2"]
    assert_ranks(found, model.explain(rows, by="column")[rows.columns])


@pytest.mark.parametrize(
    ("head", "adverse", "sign"),
    [
        (LogitHead(("bad", "good")), "bad", -1),
        (LogitHead((0.0, 1.0)), "1", 1),
        (LogitHead((False, True)), "false", -1),
        (OrdinalHead((1, 2, 3), (0, 1, 2), np.array([0.0, 1.0])), 3, 1),
    ],
)
def test_reasons_point_to_the_adverse_class(mixed, head, adverse, sign):
    model, rows = classifier(mixed[0], head), mixed[1]
    pushes = sign * model.explain(rows, by="column")[rows.columns]
    assert_ranks(model.reasons(rows, adverse=adverse), pushes)


def test_best_is_among_what_training_reached():
    a = term((0,), [LINE], [-1, 1, -9], [1, 1, 0])
    b = term((1,), [LINE], [-3, 1, 0])
    model = with_terms(numbers("ab"), [a, b])
    found = model.reasons(pd.DataFrame({"a": [1, 1], "b": [0.875, 0.5]}), top=2, baseline="best")
    assert found.iloc[0].tolist() == ["b", 3.5, "a", 2.0]
    assert found.iloc[1].tolist()[:3] == ["a", 2.0, "b"]


def test_best_sees_a_dip_that_an_edit_put_between_knots():
    dipped = term((0,), [NumberAxis(np.array([0, 0.5, 1]))], [0, -3, 2, 0], [1, 0, 1, 0])
    model, row = (
        with_terms(numbers("a"), [dipped], history=(Change("edit", {}),)),
        pd.DataFrame({"a": [1]}),
    )
    assert model.reasons(row).effect_1[0] == 1
    assert model.reasons(row, baseline="best").effect_1[0] == 5


def test_best_takes_a_column_and_its_pair_at_one_value():
    pair = term(
        (0, 1), [LINE] * 2, [[2, 1, 0], [-1, -8, 0], [0, 0, 0]], [[1, 1, 0], [1, 0, 0], [0] * 3]
    )
    model = with_terms(numbers("ab"), [term((0,), [LINE], [-1, 1, 0], [1, 1, 0]), pair])
    # The pair's marginal means are 5/3 and −10/3 along a, and 1 and −2 along b. So but for a
    # constant, a's share is (1 + 5/3 + 2)/2 in this row, and at best (−1 − 10/3 − 1)/2, at a = 1.
    found = model.reasons(pd.DataFrame({"a": [0], "b": [1]}), top=1, baseline="best")
    assert found.iloc[0].tolist() == ["a", pytest.approx((-1 + 7 / 3) - (1 - 8 / 3))]


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_sql_gives_the_same_reasons(engine, mixed):
    model = classifier(mixed[0], LogitHead(("bad", "good")))
    assert_sql_agrees(engine, model, mixed[1], 6, {"d": "TEXT"}, "bad", explain=True)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_ties_up_to_rounding_go_to_the_earlier_column(engine, unit):
    ends = [0.3, 0.1 + 0.2, 0.3, 0.1 + 0.2 - 0.3]
    terms = [term((j,), [LINE], [0, unit * end, 0]) for j, end in enumerate(ends)]
    model = with_terms(numbers("abcd"), terms[::-1])
    rows = pd.DataFrame({name: [0.1, 0.7, 1.0] for name in "abcd"})
    assert model.reasons(rows).iloc[:, ::2].to_numpy().tolist() == [["a", "b", "c", None]] * 3
    assert_sql_agrees(engine, model, rows, 4)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
def test_the_most_reasons_of_a_hundred_columns(engine):
    names = [f"c{j}" for j in range(100)]
    model = with_terms(numbers(names), [term((j,), [LINE], [-1, 1, 0]) for j in range(100)])
    rows = pd.DataFrame(np.random.default_rng(0).random((6, 100)).round(1), columns=names)
    assert_sql_agrees(engine, model, rows, 20)


def test_survival_is_read_at_its_horizon():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y = pd.DataFrame({"days": rng.weibull(1 + (X.a > 0)) * np.exp(X.b), "died": True})
    model = gk.AdditiveSurvival(interactions=[("a", "(time)")], max_knots=6).fit(X, y)
    rows = X.head(20)
    found, best = model.reasons(rows), model.reasons(rows, baseline="best")
    assert_ranks(found, pushes_by_explain(model, rows))
    has_reason = found.effect_1.notna()
    assert has_reason.any()
    assert (best.effect_1 > found.effect_1)[has_reason].all()
    assert_sql_agrees("sqlite", model, rows, 2)


def test_cycles_count_for_their_date():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=400, freq="h")})
    X["a"] = rng.normal(size=400)
    y = np.sin(X.when.dt.hour / 24 * 2 * np.pi) + X.a + rng.normal(size=400) / 9
    model = gk.AdditiveRegressor(time="when", interactions=0, max_knots=8).fit(X, y)
    rows = X.head(24)
    effects = model.explain(rows).drop(columns="(intercept)")
    assert effects.shape[1] > 2
    pushes = pd.DataFrame({"when": effects.drop(columns="a").sum(axis=1), "a": effects.a})
    assert_ranks(model.reasons(rows), pushes)
    assert_sql_agrees("duckdb", model, rows, 2, {"when": "TIMESTAMP"})


def test_dask_gives_the_same(mixed):
    model, rows = mixed
    lazy = model.reasons(dd.from_pandas(rows, npartitions=3), baseline="best")
    pd.testing.assert_frame_equal(
        lazy.compute(scheduler="sync"), model.reasons(rows, baseline="best")
    )


def test_refusals(mixed):
    model, rows = mixed
    two = classifier(model, LogitHead(("bad", "good")))
    ordered = classifier(model, OrdinalHead((1, 2, 3), (0, 1, 2), np.array([0.0, 1.0])))
    record = fitted_record(model)
    each = tuple(replace(record.predictors[0], name=f"class {k}") for k in range(3))
    many = gk.AdditiveClassifier()._adopt(
        replace(record, predictors=each, head=SoftmaxHead((1, 2, 3)))
    )
    for refusing, arguments, words in [
        (model, {"adverse": 1}, "has none"),
        (model, {"top": 0}, "top must"),
        (model, {"baseline": "worst"}, "baseline must"),
        (two, {}, "'bad' or 'good'"),
        (two, {"adverse": "Bad"}, "one of the classes"),
        (ordered, {"adverse": 2}, "lowest or the highest"),
        (many, {"adverse": 2}, "without an order"),
    ]:
        with pytest.raises(ValueError, match=words):
            refusing.reasons(rows, **arguments)
    for arguments, words in [
        ({"adverse": "bad"}, "adverse is for reasons"),
        ({"reasons": 21, "adverse": "bad"}, "at most 20"),
        ({"reasons": 1, "adverse": "bad", "keep": "Reason_1"}, "an output column"),
    ]:
        with pytest.raises(ValueError, match=words):
            gk.to_sql(two, table="t", dialect="sqlite", **arguments)
