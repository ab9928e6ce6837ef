import numpy as np
import pytest
from presented import constant_scores, held_out_scores
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import glasskern as gk


def by_scikit_learn(model, X, y, weights):
    chance = model.predict_proba(X)[:, 1]
    return {
        "log-loss": metrics.log_loss(y, chance, sample_weight=weights),
        "AUC": metrics.roc_auc_score(y, chance, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, model.predict(X), sample_weight=weights),
    }


def test_a_classifier_and_a_constant_score_as_in_scikit_learn(classifier, labelled):
    weights = np.arange(200) % 3
    constant = DummyClassifier().fit(*labelled, weights)
    for scores, model in ((held_out_scores, classifier), (constant_scores, constant)):
        expected = by_scikit_learn(model, *labelled, weights)
        assert scores(classifier, *labelled, weights) == pytest.approx(expected)


def test_a_regressor_scores_as_in_scikit_learn(regressor, table):
    X, y = table
    weights, predicted = np.arange(len(y)) % 3, regressor.predict(X)
    expected = {
        "RMSE": metrics.root_mean_squared_error(y, predicted, sample_weight=weights),
        "R²": metrics.r2_score(y, predicted, sample_weight=weights),
    }
    assert held_out_scores(regressor, X, y, weights) == pytest.approx(expected)
    assert constant_scores(regressor, X, y) == pytest.approx({"RMSE": y.std(ddof=0), "R²": 0})


def test_undefined_scores_are_left_out(classifier, labelled, regressor, table):
    for scores in (held_out_scores, constant_scores):
        assert list(scores(classifier, labelled[0], ["late"] * 200)) == ["log-loss", "accuracy"]
        assert list(scores(regressor, table[0][:2], [1, 1])) == ["RMSE"]


@pytest.mark.parametrize("fitted_as", [bool, int, float])
def test_classes_match_in_any_type(fitted_as):
    X, y = np.arange(8.0)[:, None], np.repeat([0, 1], 4)
    model = gk.AdditiveClassifier().fit(X, y.astype(fitted_as))
    for given_as in (bool, int, float, str):
        assert held_out_scores(model, X, y.astype(given_as))["accuracy"] == 1


@pytest.mark.parametrize(
    ("cell", "cause"), [("lost", "holds 'lost'"), (None, "has a missing value")]
)
def test_a_strange_class_is_refused_unless_its_weight_is_zero(classifier, labelled, cell, cause):
    X, y = labelled
    y = y.where(y.index > 0, cell)
    with pytest.raises(ValueError, match=f"'arrival' {cause}"):
        held_out_scores(classifier, X, y)
    without = held_out_scores(classifier, X[1:], y[1:])
    assert held_out_scores(classifier, X, y, y.index > 0) == pytest.approx(without)
