"""Rows and challengers that `validate` could misread without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import cohort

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
