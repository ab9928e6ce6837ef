"""An edited model remembers how it was made: its weights, its dropped columns and its loading."""

import engines
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import glasskern as gk


def patients(n=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["Age", "dose", "mass"])
    return X, rng.random(n) < expit(X["Age"] * X["dose"] + X["Age"] + X["dose"] - X["mass"])


def reopened(model, tmp_path):
    gk.save(model, tmp_path / "model.json")
    return gk.load(tmp_path / "model.json")


@pytest.fixture(scope="module")
def model():
    return gk.AdditiveClassifier(interactions=[("Age", "dose")]).fit(*patients())


def test_a_weighted_model_is_not_fitted_again_without_weights(tmp_path):
    X, y = patients()
    weights = np.where(y, 1, 9)
    fitted = gk.AdditiveClassifier(interactions=0).fit(X, y, weights)
    edited = gk.edit(fitted, "dose", {0: 0.0}, reason="A dent")
    for model in fitted, reopened(edited, tmp_path):
        with pytest.raises(ValueError, match="sample_weight"):
            gk.edit(model, "mass", None, reason="Not known in time", X=X, y=y)
    with pytest.raises(ValueError, match="sample_weight"):
        gk.discretize(reopened(fitted, tmp_path), X, y)
    for given in weights, np.ones(len(y)):
        risks = gk.discretize(fitted, X, y, sample_weight=given).predict_proba(X)[:, 1]
        assert given @ risks == pytest.approx(given @ y, rel=0.01)


@pytest.mark.parametrize("with_rows", [False, True])
@pytest.mark.parametrize("column", ["Age", "dose"])
def test_nothing_reads_a_dropped_column(model, column, with_rows, tmp_path):
    X, y = patients()
    rows, rest = {"X": X, "y": y} if with_rows else {}, X.drop(columns=column)
    barred = reopened(gk.edit(model, column, None, reason="Not allowed", **rows), tmp_path)
    assert list(barred.summary().sort_index().index) == list(rest.columns)
    risks = barred.predict_proba(rest)
    assert_allclose(barred.predict_proba(X.assign(**{column: 99.0})), risks)
    assert column not in engines.to_sql(barred, "sqlite")
    for exported in engines.by_sql("sqlite", barred, rest), engines.by_onnx(barred, rest):
        assert_allclose(np.array(exported["prediction"], float), risks[:, 1], rtol=1e-6)
    again = gk.edit(barred, "mass", {0: 0.0}, reason="A dent", X=rest, y=y)
    assert column not in again.summary().index


def test_an_array_may_hold_a_dropped_column_or_not():
    X, y = patients()
    model = gk.AdditiveClassifier(interactions=0).fit(X.to_numpy(), y)
    barred = gk.edit(model, 1, None, reason="Not allowed")
    expected = model.explain(X.to_numpy()).drop(columns=1).sum(axis=1)
    for rows in X.to_numpy(), X.to_numpy()[:, [0, 2]]:
        assert_allclose(barred.decision_function(rows), expected)


@pytest.mark.parametrize("rise", [0.5, -1])
def test_a_change_of_the_intercept_stays_through_later_edits(model, rise, tmp_path):
    X, y = patients()
    intercept = model.explain(X[:1])["(intercept)"].item()
    loaded = reopened(gk.edit(model, "(intercept)", intercept + rise, reason="Prudence"), tmp_path)
    scores = []
    for each in loaded, model:
        each = gk.edit(each, "mass", {-1: 1.0, 1: -1.0}, reason="A line", X=X, y=y)
        scores.append(gk.edit(each, "Age", None, reason="Barred", X=X, y=y).decision_function(X))
    assert_allclose(scores[0] - scores[1], rise, atol=1e-3)


def test_levels_without_rows_follow_an_edit_of_the_others():
    rng, grades = np.random.default_rng(0), pd.CategoricalDtype(list("ABCD"), ordered=True)
    X = pd.DataFrame({"shop": rng.choice(list("pqr"), 600), "grade": rng.choice(list("ABC"), 600)})
    y = rng.poisson(np.exp(2.0 * (X["shop"] == "p") + (X["grade"] == "C")))
    model = gk.AdditiveRegressor(family="poisson", shapes={"grade": "increasing"}, interactions=0)
    model = gk.edit(model.fit(X.astype({"grade": grades}), y), "grade", {"C": 3.0}, reason="Dear")
    model = gk.edit(model, "shop", dict.fromkeys("pqr", 0.0), reason="Barred")
    new = pd.DataFrame({"shop": ["new", None], "grade": "D"})
    assert_allclose(model.explain(new)[["shop", "grade"]], [[0, 3], [0, 3]], atol=1e-9)
    model = gk.edit(model, "shop", {None: 1.0}, reason="Unknown")
    assert gk.edit(model, "shop", {"p": 0.5}, reason="Dear").explain(new)["shop"][1] == 1
