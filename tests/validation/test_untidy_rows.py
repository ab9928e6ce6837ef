"""Rows and challengers that `validate` could misread without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import cohort
from sklearn.model_selection import KFold

import glasskern as gk


@pytest.mark.parametrize("n_copies", [3, 5, 8])
def test_copies_are_seen_beside_a_single_column_of_many_values(n_copies):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"marker": rng.normal(size=300), "sex": rng.choice(["f", "m"], 300)})
    y, rows = pd.Series(rng.random(300) < 0.5), np.tile(X.index, n_copies)
    model = gk.AdditiveClassifier(interactions=0).fit(X, y)
    assert_allclose(
        *(gk.validate(model, X.iloc[r], y.iloc[r]).scores for r in (rows, X.index)), 0.02
    )
    auc = gk.validate(model, X.iloc[rows], y.iloc[rows], cv=5).scores.loc["AUC"]
    assert auc["lower"] < 0.5 < auc["upper"]


def test_a_challengers_columns_are_read_by_their_headings():
    X, y = cohort(300)
    grades = np.take(["low", "middle", "high"], np.digitize(y["time"], [0.3, 0.7]))
    model = gk.AdditiveClassifier(interactions=0).fit(X, grades)
    own = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    scores = gk.validate(model, X, grades, against=own.iloc[:, ::-1]).scores
    assert_allclose(scores["difference"], 0, atol=1e-12)
    with pytest.raises(ValueError, match="in another order"):
        gk.validate(model, X, grades, against=own[::-1])
    model = gk.AdditiveSurvival(interactions=0).fit(X, y)
    own = pd.DataFrame(1 - model.predict_survival(X, [1, 0.5]), columns=[1, 0.5])
    scores = gk.validate(model, X, y, times=[0.5, 1], against=own).scores
    assert_allclose(scores["difference"], 0, atol=1e-9)


@pytest.mark.parametrize("order", [["low", "high"], ["low", "middle", "high"]])
def test_a_challengers_probabilities_of_ordered_classes_are_those_of_predict_proba(order):
    X, y = cohort(300)
    grades = np.take(order, np.digitize(y["time"], [0.3, 0.7][: len(order) - 1]))
    model = gk.AdditiveClassifier(ordinal=order, interactions=0).fit(X, grades)
    own = model.predict_proba(X)
    forms = [own, pd.DataFrame(own, columns=model.classes_)[order]]
    for against in [*forms, own[:, 1]] if len(order) == 2 else forms:
        scores = gk.validate(model, X, grades, against=against).scores
        assert_allclose(scores["difference"], 0, atol=1e-9)


def test_one_early_row_does_not_move_the_start():
    X, y = cohort(6000, strength=0.5, ends=np.inf)
    model = gk.AdditiveSurvival(interactions=0).fit(X, y)
    X, y = X[y["time"] > 0.5], y[y["time"] > 0.5].assign(entry=0.5)
    expected = gk.validate(model, X, y, times=1).scores
    y.iloc[0, 2] = 0
    with pytest.warns(UserWarning, match=r"before time 0\.5, so each risk is checked given"):
        assert_allclose(gk.validate(model, X, y, times=1).scores, expected)


def test_periods_of_one_subject_and_a_lost_entry_are_named():
    X, y = cohort(400)
    first = y.assign(time=y["time"] / 2, event=False, entry=0.0)
    rows, periods = pd.concat([X, X]), pd.concat([first, y.assign(entry=first["time"])])
    model = gk.AdditiveSurvival(interactions=0).fit(rows, periods)
    with pytest.warns(UserWarning, match="periods of one subject"):
        gk.validate(model, rows, periods)
    with pytest.warns(UserWarning, match="fitted with the entry 'entry', but y has none"):
        gk.validate(model, X, y)


def test_follow_up_that_depends_on_the_risk_is_named(tmp_path):
    X, y = cohort(1000, ends=np.inf)
    ends = np.where(X["a"] > 0, 0.6, 9) * np.random.default_rng(0).random(1000)
    y = y.assign(time=np.minimum(y["time"], ends), event=y["time"] <= ends)
    model = gk.AdditiveSurvival(interactions=0).fit(X, y)
    with pytest.warns(UserWarning, match="depends on their predicted risk"):
        gk.validate(model, X, y, times=0.55)
    gk.report(model, tmp_path / "report.html", X, y, times=0.55)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "depends on their predicted risk" in page
    assert 'value="0.55"' in page


def test_a_list_of_splits_is_its_splitter():
    X, y = cohort(200)
    model, folds = gk.AdditiveRegressor(interactions=0), KFold(2)
    found = (gk.validate(model, X, y["time"], cv=cv).scores for cv in (folds, list(folds.split(X))))
    assert_allclose(*found)
