"""Terms of three columns, in every output of a fitted model."""

import engines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from presented import compared

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.reading.effects import Effects
from glasskern.reporting.terms.figures import shared_ranges, strongest, views_of

TRIPLES = [("a", "b", "c"), ("plan", "a", "b")]


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=list("abc"))
    X["plan"] = rng.choice(["basic", "plus", "top"], n)
    y = X["a"] * X["b"] * (4 * X["c"] + 2 * (X["plan"] == "top")) + X["a"]
    X.loc[:200, "c"] = np.nan
    return X, y + 0.2 * rng.normal(size=n)


@pytest.fixture(scope="module")
def model(data):
    return gk.AdditiveRegressor(interactions=[("a", "b"), *TRIPLES]).fit(*data)


def test_curve_explain_and_summary_agree(model, data):
    curve = model.curve(("c", "a", "b"))
    assert list(curve)[:6] == ["value", "kind", "value_2", "kind_2", "value_3", "kind_3"]
    assert set(curve["kind_3"]) == {"value", "missing"}
    assert curve["weight"].sum() == pytest.approx(len(data[0]))
    rows = curve[["value", "value_2", "value_3"]].set_axis(list("abc"), axis=1).assign(plan="top")
    reasons = model.explain(rows)
    assert_allclose(reasons["a & b & c"], curve["effect"], atol=1e-12)
    assert_allclose(reasons.sum(axis=1), model.predict(rows), atol=1e-12)
    importance = model.summary().loc["a & b & c", "importance"]
    assert importance == pytest.approx(model.explain(data[0])["a & b & c"].std(ddof=0), rel=1e-3)
    with pytest.raises(ValueError, match=r"pairs and triples are .*'a & b & c'"):
        model.curve(("a", "c"))


@pytest.mark.filterwarnings("ignore:Column 'c' has missing values")
@pytest.mark.parametrize(("triple", "held"), list(zip(TRIPLES, ["c", "plan"], strict=True)))
def test_maps_show_the_effects_at_the_values_that_they_name(model, triple, held):
    effects = Effects.of(fitted_record(model))
    key = effects.find(triple)
    views = views_of(effects, key, 1)
    named = [view.held.removeprefix(f"where {held} is ") for view in views]
    if held == "c":
        assert named[-1] == "missing"
        named = [float(text.replace("−", "-")) for text in named[:-1]]
        assert_allclose(named, [-0.8, 0, 0.8], atol=0.15)
        named.append(np.nan)
    else:
        assert named == ["basic", "plus", "top"]
    for view, value in zip(views, named, strict=True):
        a, b = np.meshgrid(view.across.strips[0].points, view.up.strips[0].points, indexing="ij")
        rows = pd.DataFrame({"a": a.ravel(), "b": b.ravel(), "c": 0, "plan": "top", held: value})
        expected = model.explain(rows)[effects.name(key)]
        assert_allclose(view.patches[0, 0].effects.ravel(), expected, atol=0.01)
    assert len(set(shared_ranges(views))) == 1
    titles = [axes.get_label() for axes in gk.plot(model, triple).axes]
    assert titles.count(effects.name(key)) == len(views)


def test_the_overview_has_the_strongest_map(model):
    effects = Effects.of(fitted_record(model))
    assert strongest(views_of(effects, effects.find(TRIPLES[1]), 1)).held == "where plan is top"
    assert [axes.get_label() for axes in gk.plot(model).axes].count("a & b & c") == 1


def test_comparisons_cross_all_three_columns(model, data):
    X, y = data
    found = next(each for each in compared(model, X, y).terms if each.title == "a & b & c")
    assert len(found.labels) == 2 * 2 * 3
    rows = (X["a"] < X["a"].median()) & (X["b"] < X["b"].median()) & X["c"].isna()
    assert found.labels[2].endswith("& missing")
    assert found.actual[2] == pytest.approx(y[rows].mean())


def test_the_report_the_file_and_the_exports(model, data, tmp_path):
    rows, path = data[0].iloc[195:205], tmp_path / "report.html"
    gk.report(model, path, *data)
    text = path.read_text()
    assert "for each pair and triple below" in text
    assert "the smoothing and the pairs and triples that" in text
    assert "where plan is top" in text
    gk.save(model, tmp_path / "model.json")
    loaded = gk.load(tmp_path / "model.json")
    assert (loaded.confidence_interval(rows) == model.confidence_interval(rows)).all()
    pd.testing.assert_frame_equal(loaded.curve(TRIPLES[1]), model.curve(TRIPLES[1]))
    expected = {"prediction": model.predict(rows)}
    engines.assert_equal(engines.by_sql("sqlite", model, rows), expected)
    engines.assert_equal(engines.by_onnx(model, rows), expected)
    with engines.chromium() as browser:
        page = browser.new_page()
        page.goto(path.as_uri())
        for row, value in zip(rows.itertuples(index=False), expected["prediction"], strict=True):
            engines.enter(page, row)
            assert engines.answers(page) == [pytest.approx(value, abs=1e-9)]
